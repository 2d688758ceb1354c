"""Clips (see `process.tof`) from runs, from the simulator and from plain arrays."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.damage import require_points, sound_points
from echobench.acquire.runfile.reader import Indices, Run
from echobench.classify.dataset import Dataset
from echobench.errors import InputError
from echobench.instruments.depth import DOUBTFUL, INVALID, SATURATED, CameraSettings
from echobench.process.tof.lens import Lens, Raster
from echobench.rigs.lookup import bench_of, plan_of
from echobench.rigs.tof.plan import Region, TofPlan
from echobench.rigs.tof.rig import camera_of

DIM = 20
"""With active brightness, a reading of a lower amplitude than this is left out."""
ASSUMED_SHUTTER_S, ASSUMED_FOCAL_PX = 5e-3, 152.0
"""For arrays that say neither."""


class Example(NamedTuple):
    """A clip of one material. The other fields are the extras of a data set, and of an .npz."""

    clip: Raster
    lens: Lens
    shutter_s: float
    distance_m: float = 0.0
    angle_rad: float = 0.0
    active_brightness: bool = True


def to_clip(
    distance_mm: NDArray[Any], amplitude: NDArray[Any], flags: NDArray[Any], active_brightness: bool
) -> Raster:
    clip = np.stack([distance_mm, amplitude], axis=-1, dtype=np.float32)
    clip[..., 0] /= 1000
    left_out = flags & INVALID > 0
    if active_brightness:
        left_out |= (flags & DOUBTFUL > 0) | (amplitude < DIM)
    clip[..., 0][left_out], clip[..., 1][flags & SATURATED > 0] = np.nan, np.nan
    return clip


def lens_of(camera: CameraSettings, shape: tuple[int, int]) -> Lens:
    if camera.lens:
        return Lens(*camera.lens.focal_px, *camera.lens.centre_px, *camera.lens.distortion)
    return Lens.spanning(shape, camera.field_of_view)


class TofRun:
    """A ToF run. Pixels are counted from the corner of what it stores."""

    def __init__(self, run: Run) -> None:
        self.run, self.plan = run, (plan := plan_of(run, TofPlan))
        lens = lens_of(camera_of(bench_of(run)), plan.resolution)
        self.lens = lens.cropped(plan.stored.top, plan.stored.left)

    def finished(self, frames: int) -> Indices:
        """The first undamaged points, with so many frames between them at most."""
        first = self.run.done()[: max(frames // self.plan.block, 1)]
        points = sound_points(self.run, first)
        require_points(self.run, len(points))
        return points

    def clip(self, points: Indices, region: Region | None = None) -> tuple[Raster, float]:
        """The frames and their shutter. After a resume an automatic shutter may differ, so
        amplitudes are scaled to that of the last frame."""
        window = (slice(None), *(region.slices if region else ()))
        shutters = self.run.read("shutter_s", points).ravel()
        parts = []
        for some in np.array_split(points, math.ceil(len(shutters) / 60)):
            images = (self.run.read(name, some) for name in ("distance_mm", "amplitude", "flags"))
            distance, amplitude, flags = (x.reshape(-1, *x.shape[2:])[window] for x in images)
            parts.append(to_clip(distance, amplitude, flags, self.plan.active_brightness))
        clip = np.concatenate(parts)
        if np.ptp(shutters):
            clip[..., 1] *= (shutters[-1] / shutters)[:, None, None]
        return clip, float(shutters[-1])

    def example(self, points: Indices, region: Region) -> Example:
        clip, shutter_s = self.clip(points, region)
        lens, plan = self.lens.cropped(region.top, region.left), self.plan
        return Example(clip, lens, shutter_s, *plan.pose, plan.active_brightness)


def to_dataset(examples: list[Example], labels: Any = "", groups: Any = "") -> Dataset:
    extras = {name: [getattr(each, name) for each in examples] for name in Example._fields[1:]}
    return Dataset.of([each.clip for each in examples], labels, groups, **extras)


def examples_in(data: Dataset) -> Iterator[Example]:
    """Checks what may have come from anywhere. A distance of 0 or less is an invalid reading."""
    for row, signals in enumerate(data.signals):
        if np.ndim(signals) != 4 or signals.shape[3] != 2 or np.iscomplexobj(signals):
            raise InputError(
                "ToF signals are (examples, frames, rows, columns, 2), with distance in m and "
                f"amplitude, but an example here is {np.shape(signals)}"
            )
        clip = np.array(signals, np.float32)
        clip[np.isinf(clip)] = np.nan
        clip[..., 0][clip[..., 0] <= 0] = np.nan
        assumed_lens = Lens.pinhole(clip.shape[1:], ASSUMED_FOCAL_PX)
        facts = {"lens": assumed_lens, "shutter_s": ASSUMED_SHUTTER_S}
        for name in data.extras.keys() & set(Example._fields[1:]):
            value, wanted = data.extras[name][row], (len(Lens._fields),) * (name == "lens")
            numeric = value.dtype.kind in "biuf"
            if not (numeric and value.shape == wanted and np.isfinite(value).all()):
                raise InputError(f"{name} must be finite numbers shaped {(len(data), *wanted)}")
            facts[name] = Lens(*value.tolist()) if wanted else value.item()
        example = Example(clip, **facts)  # type: ignore[arg-type]
        if min(example.shutter_s, *example.lens[:2]) <= 0:
            raise InputError("shutter_s and a lens's focal lengths must be above 0")
        yield example
