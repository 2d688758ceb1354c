"""Simulated pings straight from the physics: the paper's campaign, and the built-in model's set."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from echobench.classify.dataset import Dataset
from echobench.process.sonar.chirp import USUAL_AMPLITUDE_V, Real, Sweep
from echobench.rigs.sonar.examples import NO_TARGET, Passes, SonarScan
from echobench.rigs.sonar.plan import SonarPlan
from echobench.simulators.sonar.settings import Air, Scene, Target
from echobench.simulators.sonar.world import World
from echobench.spread import Progress

TARGETS = {
    f"{shape}-{radius}": Target.build(shape=shape, radius=radius / 1000, position=(0.5, 0.0, 0.0))
    for shape in ("disc", "cylinder", "hemisphere")
    for radius in (30, 50)
}
CHIRPS = {"wideband": Sweep(150e3, 20e3, 1e-3), "narrowband": Sweep(52e3, 48e3, 1e-3)}
BIAS_V, FULL_SCALE_V, DELAY_S, OFFSET_M = 200.0, 5.0, 26e-6, 0.02
PAPER_SCENE = Scene(noise=0.001, flutter=1.5, wobble=0.05, clutter=0)
"""An anechoic chamber, with variation at which the paper's method scores much as it did."""
SCENES = 10_500


def paper_plan(sweep: Sweep, **changes: Any) -> SonarPlan:
    """14 ranges by 7 places across the beam by 9 angles."""
    chirp = dict(zip(("start", "stop", "duration"), sweep, strict=True))
    grid = {
        "x": {"start": "0 m", "stop": "1.3 m", "step": "0.1 m"},
        "y": {"start": "-0.15 m", "stop": "0.15 m", "step": "0.05 m"},
        "rotation": {"start": "-60 deg", "stop": "60 deg", "step": "15 deg"},
    }
    table = {"target_range": 0.5, "chirp": {**chirp, "amplitude": USUAL_AMPLITUDE_V}, "grid": grid}
    return SonarPlan.build(**table | changes)


def scan_of(plan: SonarPlan) -> SonarScan:
    sonar = plan.sonar._replace(delay_s=DELAY_S, offset_m=OFFSET_M)
    return SonarScan(plan, sonar, plan.poses(), FULL_SCALE_V)


def record(world: World, plans: Sequence[SonarPlan], pose: Any = (0, 0, 0, 0)) -> Real:
    """(plan, sample), as the DAQ would convert them. The plans differ only in their chirps."""
    rate, step = plans[0].listen.rate, FULL_SCALE_V / 32768
    swings = [plan.chirp.amplitude * plan.chirp.sweep.waveform(rate) for plan in plans]
    drives = [BIAS_V + np.append(swing, 0) for swing in swings]
    volts = world.listen(drives, rate, plans[0].samples, pose)
    return np.asarray(np.rint(volts / step).clip(-32768, 32767) * step, np.float32)


def paper_campaign(
    seed: int = 0, scene: Scene = PAPER_SCENE, **changes: Any
) -> Iterator[tuple[SonarScan, Real]]:
    """Each target with each chirp, and its recordings."""
    for number, (label, target) in enumerate(TARGETS.items()):
        plans = [paper_plan(sweep, label=label, **changes) for sweep in CHIRPS.values()]
        world = World(scene.model_copy(update={"targets": (target,)}), 100 * seed + number)
        pings = np.stack([record(world, plans, pose) for pose in plans[0].poses()], axis=1)
        yield from zip(map(scan_of, plans), pings, strict=True)


def varied_pings(scenes: int, seed: int, progress: Progress = lambda done, total: None) -> Dataset:
    """Random poses, air, levels and rooms, each heard with both chirps when it is asked for.

    Two targets in five have a neighbour, which is kept out of the example by its range gate.
    """
    rng, names = np.random.default_rng(seed), [*TARGETS, NO_TARGET]
    labels = [names[number % len(names)] for number in range(scenes)]
    ranges = rng.uniform(0.35, 2.1, scenes)
    gaps = rng.choice([-1, 1], scenes) * rng.uniform(0.1, 0.25, scenes)
    gaps[(rng.random(scenes) < 0.6) | (ranges + gaps < 0.35) | (np.array(labels) == NO_TARGET)] = 0
    plans = [paper_plan(sweep, grid={}) for sweep in CHIRPS.values()]

    @lru_cache(maxsize=1)
    def both_chirps(number: int) -> Real:
        scene = _random_scene(labels[number], ranges[number], gaps[number], [seed, number])
        progress(number + 1, scenes)
        return record(World(scene, scenes * seed + number), plans)

    scene, chirp = np.divmod(np.arange(2 * scenes), 2)
    pings = Passes(lambda row: both_chirps(scene[row])[chirp[row]], np.arange(2 * scenes))
    starts, stops, _ = np.array(list(CHIRPS.values()))[chirp].T
    beside, gaps_m = (ranges + gaps / 2)[scene], gaps[scene]
    facts = {"chirp_start_hz": starts, "chirp_stop_hz": stops, "range_m": ranges[scene]}
    facts["nearest_m"] = np.where(gaps_m < 0, beside, 0)
    facts["farthest_m"] = np.where(gaps_m > 0, beside, np.inf)
    return scan_of(plans[0]).dataset(pings, np.array(labels)[scene], scene % 10, **facts)


def _random_scene(label: str, range_m: float, gap_m: float, seed: list[int]) -> Scene:
    rng = np.random.default_rng(seed)

    def placed(name: str, distance: float) -> Target:
        """So that its strongest echo comes from about that far."""
        target = TARGETS[name]
        distance += target.radius * {"disc": 0, "cylinder": 1, "hemisphere": -1.4}[target.shape]
        y = rng.uniform(-0.16, 0.16) * min(2 * distance, 1) * rng.random() ** 0.3
        z = rng.normal(0, 0.01)
        yaw = rng.uniform(-1.15, 1.15) if rng.random() < 0.8 else rng.normal(0, 0.1)
        position = (np.sqrt(distance**2 - y**2), y, z)
        return target.model_copy(update={"position": position, "yaw": yaw})

    targets = [placed(label, range_m)] if label != NO_TARGET else []
    if gap_m:
        targets.append(placed(rng.choice(list(TARGETS)), range_m + gap_m))
    return Scene(
        targets=tuple(targets),
        air=Air(temperature=rng.uniform(15, 28), humidity=rng.uniform(30, 70)),
        gain=rng.normal(40, 1),
        noise=0.0005 * 2 ** rng.uniform(-1.5, 1),
        wobble=0.01,
        mount_reflection=rng.uniform(0.1, 0.5),
        clutter=int(rng.integers(0, 8)),
    )
