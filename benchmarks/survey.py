"""Whether a surveyed plan loses or invents objects, on simulated scenes drawn afresh.

    python benchmarks/survey.py [SCENES] [FIRST_SEED]

Each scene is surveyed, and searched with the sweep and the range that the survey chose. Where that
finds anything but the real objects, the scene is searched with the full sweep too, as a run with no
survey is. Only what the full sweep does not get wrong as well counts against the survey.
"""

import secrets
import sys
import time
from dataclasses import replace

import numpy as np

from echobench.acquire.scene import StatedScene
from echobench.errors import InputError
from echobench.instruments.vna import Sweep, VnaSettings
from echobench.process.detect.growing import GrowingVolume
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.survey.choosing import spread_places, window_of
from echobench.process.survey.hearing import Heard
from echobench.rigs.thz import training
from echobench.rigs.thz.methods import METHODS
from echobench.rigs.thz.settings import ThzSettings
from echobench.rigs.thz.survey.planning import PLACES, Channel, choose
from echobench.simulators.thz.world import World

ANALYSER = VnaSettings.model_construct(antenna_reach=training.ANTENNA_REACH_M)
SMALL = "usb-stick", "key", "coin", "pen", "phone", "calculator", "scissors"


def drawn(seed):
    """One to three objects. Half the rooms are loud. One object may stand before or behind."""
    rng = np.random.default_rng([seed, 1])
    trial = training.trial(seed, tuple(rng.choice(SMALL, rng.integers(1, 4)).tolist()))
    objects = list(trial.scene.objects)
    if len(objects) > 1 and rng.random() < 0.5:
        x, y, z = objects[-1].position
        objects[-1] = objects[-1].model_copy(
            update={"position": (x + rng.uniform(-0.15, 0.15), y, z)}
        )
    clutter = rng.uniform(-62, -50) if rng.random() < 0.5 else -70.0
    scene = trial.scene.model_copy(update={"objects": tuple(objects), "clutter_level": clutter})
    return replace(trial, scene=scene)


def mistakes(trial, view):
    """Which real things are lost in this view, and how many objects are invented."""
    method, settings = METHODS["default"], ThzSettings()
    found = method.detections(method.find(view, settings), settings) if view else []
    owners = training.owners(found, trial.truth)
    return set(range(len(trial.truth))) - set(owners), owners.count(None)


def surveyed(trial):
    """What the survey chooses, and the view that the chosen plan gives."""
    world, positions, long = World(trial.scene, trial.seed), trial.positions_m, trial.frequencies_hz
    sign = -1 if trial.scene.stages_carry == "scene" else 1
    places = positions[spread_places(positions, PLACES)[0]]
    scan = SarScan.checked(world.sweeps(sign * places, long, 10e3), long, places, None, 1.0)
    full = Sweep(start=long[0], stop=long[-1], points=len(long), if_bandwidth=10e3)
    choice = choose([Channel("S11", scan, 0.0, False)], StatedScene(), full, positions, ANALYSER)

    short = choice.sweep.frequencies
    sweeps = world.sweeps(sign * positions, short, choice.sweep.if_bandwidth)
    window = window_of(choice.range, np.linalg.norm(np.ptp(positions, axis=0)))
    notch = Heard.of(scan, 0.0, ANALYSER.antenna_reach).notch(
        window, SarScan.blank(short, places, None, 1.0)
    )
    sweeps = notch(sweeps) if notch else sweeps
    stated = ImageSettings(range=choice.range, delay=0.0, conjugate=False, background="none")
    volume = GrowingVolume(sweeps.__getitem__, short, positions, stated)
    volume.add(np.arange(len(sweeps)))
    return choice, full.shortest_time / choice.sweep.shortest_time, volume.view()


def main(scenes=100, first=None):
    first = 100_000 + secrets.randbelow(10**8) if first is None else first
    print(f"Seeds {first} to {first + scenes - 1}")
    began, gains, points = time.process_time(), [], []
    totals = dict.fromkeys(
        ["objects", "loud rooms", "refused", "lost", "invented", "wrong in both"], 0
    )
    for seed in range(first, first + scenes):
        trial = drawn(seed)
        totals["objects"] += len(trial.truth)
        totals["loud rooms"] += trial.scene.clutter_level > -70
        try:
            choice, gain, view = surveyed(trial)
        except InputError as error:
            totals["refused"] += 1
            print(f"{seed}: refused: {error}")
            continue
        gains.append(gain)
        points.append(choice.sweep.points)
        lost, invented = mistakes(trial, view)
        if lost or invented:
            try:
                lost_anyway, invented_anyway = mistakes(trial, trial.view())
            except InputError:
                lost_anyway, invented_anyway = set(), 0
            worse = len(lost - lost_anyway), max(invented - invented_anyway, 0)
            totals["lost"] += worse[0]
            totals["invented"] += worse[1]
            totals["wrong in both"] += not any(worse)
            print(
                f"{seed}: lost {len(lost)} and invented {invented}; "
                f"with the full sweep {len(lost_anyway)} and {invented_anyway}"
            )
    print(", ".join(f"{name}: {count}" for name, count in totals.items()))
    for name, values in ("frequencies", points), ("times as short a sweep", gains):
        print(f"{name}: {min(values):.0f} to {max(values):.0f}, median {np.median(values):.0f}")
    print(f"{time.process_time() - began:.0f} CPU-seconds")
    return totals["lost"] + totals["invented"]


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
