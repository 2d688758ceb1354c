"""Labelled clips straight from the physics, without the wire."""

import math
from typing import Any

import numpy as np

from echobench.classify.dataset import Dataset
from echobench.instruments.depth import INVALID, SATURATED
from echobench.process.tof.lens import Lens
from echobench.rigs.tof.examples import Example, to_clip, to_dataset
from echobench.rigs.tof.methods.default import FRAMES
from echobench.rigs.tof.plan import Region, TofPlan
from echobench.simulators.tof.sensor import SENSORS
from echobench.simulators.tof.settings import Panel, Scene
from echobench.simulators.tof.world import record
from echobench.spread import Progress

WOODS, FABRICS = ("fir", "plywood"), ("white-fabric", "dark-fabric")
MATERIALS = "iron", *WOODS, "plastic", "polystyrene", "reflective", *FABRICS, "aluminium", "glass"
"""The paper's ten."""
PAPER_CAMERA = "fotonic-e70"
# Each lens as its field of view gives it: analysis is not told the simulator's own.
FIELD_OF_VIEW_DEG = {"o3d303": 60, PAPER_CAMERA: 70}
SPECIMENS, VIEWS = 150, 6
"""Of each material, for the built-in model."""


def simulate_example(
    panel: Panel, shutter_s: float, frames: int, seed: int, part: Region | None = None, **scene: Any
) -> Example:
    """`scene` holds further keys of `[simulation.tof]`. `part` is by default the paper's region."""
    setting = Scene(panels=(panel,), **scene)
    shape = SENSORS[setting.camera].rows, SENSORS[setting.camera].columns
    region = part or TofPlan(resolution=shape).interest
    taken = record(setting, shutter_s, frames, seed, region.slices)
    flags = INVALID * (taken.weak | taken.saturated) | SATURATED * taken.saturated
    lens = Lens.spanning(shape, math.radians(FIELD_OF_VIEW_DEG[setting.camera]))
    lens = lens.cropped(region.top, region.left)
    clip = to_clip(taken.distance_mm, taken.amplitude, flags, active_brightness=True)
    return Example(clip, lens, shutter_s, panel.distance, panel.angle)


def anywhere(material: str, specimen: int, frames: int, random: np.random.Generator) -> Example:
    """A small clip of a specimen, in any part of an O3D303's picture, pose, light and shutter."""
    size, sensor = 12, SENSORS["o3d303"]
    top, left = (int(random.integers(n - size + 1)) for n in (sensor.rows, sensor.columns))
    right, down, ahead = sensor.rays[top + size // 2, left + size // 2].tolist()
    distance = math.exp(random.uniform(math.log(0.6), math.log(3.0 if material == "wall" else 2.2)))
    panel = Panel.build(
        material=material,
        specimen=specimen,
        distance=distance,
        size=(2.0, 2.0),
        angle=random.triangular(-0.7, 0, 0.7),
        tilt=random.triangular(-0.3, 0, 0.3),
        offset=(distance * right / ahead, -distance * down / ahead),
    )
    shutter_s = math.exp(random.uniform(math.log(1.5e-3), math.log(10e-3)))
    seed, region = int(random.integers(2**32)), Region(top=top, left=left, height=size, width=size)
    room = {"wall": distance + random.uniform(0.3, 1.5), "ambient": random.uniform(0, 1)}
    return simulate_example(panel, shutter_s, frames, seed, region, **room)


def varied_clips(progress: Progress) -> Dataset:
    names = [(name, number) for name in (*MATERIALS, "wall") for number in range(SPECIMENS)]
    random, examples = np.random.default_rng(0), []
    for done, (name, number) in enumerate(names, 1):
        examples += [anywhere(name, number, FRAMES, random) for _ in range(VIEWS)]
        progress(done, len(names))
    labels, groups = [name for name, _ in names], [f"{name} {n}" for name, n in names]
    return to_dataset(examples, np.repeat(labels, VIEWS), np.repeat(groups, VIEWS))
