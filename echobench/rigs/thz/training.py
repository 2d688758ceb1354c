"""Random simulated scans, for training the built-in models and for testing them.

A trial depends on nothing but its seed, and so do its specimens: trials of different seeds share
no specimen, and none has a specimen of the built-in scenes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from echobench.acquire.progressive import passes
from echobench.analysis.recognizer import training_set
from echobench.analysis.result import Detection
from echobench.classify.dataset import Dataset
from echobench.process.detect.growing import GrowingVolume, SearchVolume
from echobench.process.numerics import Floats
from echobench.process.sar.settings import ImageSettings
from echobench.rigs.thz.methods import METHODS
from echobench.rigs.thz.settings import ThzSettings
from echobench.simulators.thz import settings
from echobench.simulators.thz.objects import Truth, truth, truth_of
from echobench.simulators.thz.settings import TAUGHT_KINDS, UNTAUGHT_KINDS, Kind, Scene, SceneObject
from echobench.simulators.thz.world import World
from echobench.spread import Progress

TRAINING_SEEDS = range(1_000, 1_160)
# Seeds from 1,160 to 12,199 have served for tuning.
TEST_SEEDS = range(13_000, 13_200)

STEP, GAP, MARGIN, LEAST_SIDE, WIDEST_SCENE = 1e-3, 12e-3, 15e-3, 0.12, 0.3
LEAST_POSITIONS = 2_500
# As the simulated benches state it.
ANTENNA_REACH_M = 0.03
MOST_TILT = math.radians(15)
# The kinds that are most alike get the most examples.
TRAINING_SHARES = 0.11, 0.33, 0.3, 0.15, 0.11
UNTAUGHT_SHARE = 0.2

SLACK_M = 4e-3


@dataclass(frozen=True, eq=False)
class Trial:
    seed: int
    scene: Scene
    frequencies_hz: Floats
    positions_m: Floats
    """Of the antenna among the objects: the first passes of a progressive scan in 1 mm steps."""
    conditions: tuple[str, ...]

    @property
    def truth(self) -> list[Truth]:
        return truth(self.scene)

    def view(self) -> SearchVolume | None:
        """Measure it, and form its volume as for any run with no settings."""
        sign = -1 if self.scene.stages_carry == "scene" else 1
        world = World(self.scene, self.seed)
        sweeps = world.sweeps(sign * self.positions_m, self.frequencies_hz, 10e3)
        stated = ImageSettings(antenna_reach=ANTENNA_REACH_M)
        volume = GrowingVolume(sweeps.__getitem__, self.frequencies_hz, self.positions_m, stated)
        volume.add(np.arange(len(sweeps)))
        return volume.view()


def trial(seed: int, kinds: tuple[Kind, ...] | None = None, specimen: int | None = None) -> Trial:
    """Up to four objects in random poses, with noise and clutter, on an aperture cut to size."""
    rng = np.random.default_rng(seed)
    if kinds is None and seed in TRAINING_SEEDS:
        kinds = tuple(rng.choice(TAUGHT_KINDS, rng.integers(2, 5), p=TRAINING_SHARES).tolist())
    elif kinds is None:
        untaught = rng.random(rng.integers(5)) < UNTAUGHT_SHARE
        pools = [UNTAUGHT_KINDS if each else TAUGHT_KINDS for each in untaught]
        kinds = tuple(pool[rng.integers(len(pool))] for pool in pools)
    specimens = [10 * seed + n if specimen is None else specimen for n in range(len(kinds))]
    objects = _arranged(rng, list(zip(kinds, specimens, strict=True)))
    chances = {"cropped": 0.2, "defocused": 0.2, "220-330 GHz": 0.25, "inverse": 0.2}
    conditions = [name for name, chance in chances.items() if rng.random() < chance]
    conditions += ["rotated"] * any(each.rotation for each in objects)
    conditions += ["tilted"] * any(each.tilt[0] for each in objects)
    lower = "220-330 GHz" in conditions
    scene = Scene(
        objects=objects,
        antenna=settings.Antenna(size=2.9e-3 if lower else 1.93e-3),
        # An RMS phase error of 30 to 50 degrees at 412 GHz.
        flatness=rng.uniform(30e-6, 50e-6) if "defocused" in conditions else 5e-6,
        stages_carry="scene" if "inverse" in conditions else "antenna",
        room=seed,
    )
    frequencies = np.linspace(220e9, 330e9, 1501) if lower else np.linspace(325e9, 500e9, 2401)
    positions = _aperture(rng, objects, "cropped" in conditions)
    return Trial(seed, scene, frequencies, positions, tuple(conditions))


def varied_objects(method: str, progress: Progress, cluster: str | None) -> Dataset:
    return training_set(partial(_examples, method), TRAINING_SEEDS, progress, cluster)


def _examples(method: str, seed: int) -> Dataset:
    chosen = trial(seed)
    return labelled(chosen.view(), chosen.truth, method)


def labelled(view: SearchVolume | None, truths: list[Truth], method: str) -> Dataset:
    """What the method finds on each real thing, labelled from the truth."""
    outlines = METHODS[method].find(view, ThzSettings())
    pairs = main_detections(METHODS[method].detections(outlines, ThzSettings()), truths)
    kinds = [truths[owner].kind for owner in pairs]
    specimens = [f"simulated {truths[owner].kind} {truths[owner].specimen}" for owner in pairs]
    return Dataset.of([outlines[number] for number in pairs.values()], kinds, specimens, True)


def _outline(item: SceneObject) -> Floats:
    """The corners of its front face in y and z, in order."""
    return truth_of(item).corners_m[[0, 1, 3, 2], 1:]


def _apart(one: Floats, other: Floats) -> bool:
    sides = np.vstack([np.diff(one[:3], axis=0), np.diff(other[:3], axis=0)])
    directions = sides.T / np.linalg.norm(sides, axis=1)
    a, b = one @ directions, other @ directions
    return bool(np.maximum(a.min(0) - b.max(0), b.min(0) - a.max(0)).max() >= GAP)


def _arranged(rng: np.random.Generator, wanted: list[tuple[Kind, int]]) -> tuple[SceneObject, ...]:
    """Close together. What fits in an empty box goes in half the time; what has no room is left."""
    distance = rng.uniform(0.8, 1.2)
    placed: list[SceneObject] = []
    hidden: dict[SceneObject, SceneObject] = {}
    for kind, specimen in sorted(wanted, key=lambda each: each[0] != "box"):
        item = SceneObject(kind=kind, specimen=specimen)
        box = next((each for each in placed if each.kind == "box" and each not in hidden), None)
        if box and rng.random() < 0.5 and (inside := _boxed(rng, item, box)):
            hidden[box] = inside
            continue
        angle, heading = rng.uniform(0, MOST_TILT) * (rng.random() < 0.5), rng.uniform(0, math.tau)
        pose = {
            "rotation": rng.uniform(-math.pi, math.pi) * (rng.random() < 0.6),
            "tilt": (angle * math.cos(heading), angle * math.sin(heading)),
        }
        x = distance + rng.uniform(-0.015, 0.015)
        for reach in np.linspace(0, 0.22, 120):
            heading = rng.uniform(0, math.tau)
            position = x, reach * math.cos(heading), reach * math.sin(heading)
            posed = item.model_copy(update=pose | {"position": position})
            outlines = [_outline(each) for each in (posed, *placed)]
            fits = not placed or np.ptp(np.vstack(outlines), axis=0).max() <= WIDEST_SCENE
            if fits and all(_apart(outlines[0], each) for each in outlines[1:]):
                placed.append(posed)
                break
    return *placed, *hidden.values()


def _boxed(rng: np.random.Generator, item: SceneObject, box: SceneObject) -> SceneObject | None:
    around = truth_of(box)
    room = np.array(around.size_m) - truth_of(item).size_m - (17e-3, 2 * GAP, 2 * GAP)
    if room.min() < 0:
        return None
    offset = np.array([15e-3, 0, 0]) + room * (rng.random(3) - (0, 0.5, 0.5))
    position = tuple(around.centre_m + around.axes @ offset)
    pose = {"position": position, "rotation": box.rotation, "tilt": box.tilt}
    return item.model_copy(update=pose)


def _aperture(rng: np.random.Generator, objects: tuple[SceneObject, ...], cropped: bool) -> Floats:
    """Cropping cuts 10 to 30 % off the object that lies farthest to one side."""
    outlines = np.array([_outline(each) for each in objects] or np.zeros((1, 1, 2)))
    low, high = outlines.min(axis=(0, 1)) - MARGIN, outlines.max(axis=(0, 1)) + MARGIN
    spare = np.maximum(LEAST_SIDE - (high - low), 0)
    low, high = low - spare / 2, high + spare / 2
    if cropped:
        along = outlines[:, :, (axis := rng.integers(2))]
        high[axis] = (along.max(axis=1) - rng.uniform(0.1, 0.3) * np.ptp(along, axis=1)).max()
        low[axis] = min(low[axis], high[axis] - LEAST_SIDE)
    routes = passes(np.ones(np.round((high - low) / STEP).astype(int) + 1, bool))
    cells = np.concatenate(routes[:3])
    if len(cells) < LEAST_POSITIONS:
        rest = rng.permutation(routes[3])[: LEAST_POSITIONS - len(cells)]
        cells = np.concatenate([cells, rest])
    return np.column_stack([np.zeros(len(cells)), np.round(low / STEP) * STEP + STEP * cells])


def owners(objects: Sequence[Detection], truths: Sequence[Truth]) -> list[int | None]:
    """For each object, the smallest real thing in whose body its centre lies, if any."""

    def holds(thing: Truth, found: Detection) -> bool:
        centre = np.array([found["x_m"], found["y_m"], found["z_m"]])
        offset = (centre - thing.centre_m) @ thing.axes
        half = np.array(thing.size_m) / 2
        return bool((np.abs(offset - (half[0], 0, 0)) <= half + SLACK_M).all())

    by_size = sorted(range(len(truths)), key=lambda number: np.prod(truths[number].size_m))
    return [next((n for n in by_size if holds(truths[n], found)), None) for found in objects]


def main_detections(objects: Sequence[Detection], truths: Sequence[Truth]) -> dict[int, int]:
    """The number of the largest object found on each real thing that was found at all."""
    areas = [np.prod(found["size_m"][1:]) for found in objects]
    pairs = sorted(enumerate(owners(objects, truths)), key=lambda pair: areas[pair[0]])
    return {thing: n for n, thing in pairs if thing is not None}
