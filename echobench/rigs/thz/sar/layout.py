"""Picks the points of a run that make one place, one line or one plane of its scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from echobench.acquire.logbook import stored_poses
from echobench.acquire.runfile.reader import Indices
from echobench.errors import InputError
from echobench.process.numerics import Floats
from echobench.process.rasters import Stops, fits_a_raster, stops_of
from echobench.rigs.thz.sar.run import SarRun
from echobench.rigs.thz.sar.unfocused_settings import Place
from echobench.units import ANGLE, LENGTH

COLUMNS = {"y": 1, "z": 2, "x": 0, "rotation": 3}
"""Of a pose, in the order in which a plot takes its axes."""
NEAR_ENOUGH = 1e-6


@dataclass(frozen=True)
class Layout:
    """Where a run's points lie along each axis that moved."""

    poses: Floats
    stops: dict[str, Stops]
    finished: Indices

    @classmethod
    def of(cls, sar: SarRun, finished: Indices) -> Self:
        """Places are the stages' own, but with x, y and z reversed if they moved the scene."""
        poses = stored_poses(sar.run)
        if "receivers_m" in sar.run.extents:
            poses[:, :3] = (poses[:, :3] + sar.run.constant("receivers_m")) / 2
        poses[:, :3] *= -1 if sar.geometry.inverse else 1
        moved = [name for name, i in COLUMNS.items() if np.ptp(poses[:, i]) > NEAR_ENOUGH]
        stops = stops_of(poses[:, [COLUMNS[name] for name in moved]]) if moved else []
        return cls(poses, dict(zip(moved, stops, strict=True)), finished)

    def nearest(self, place: Place) -> int:
        """The finished point at `place`. Along axes that it leaves open, the most central one."""
        stated = place.model_dump(exclude_none=True)
        everywhere = np.arange(len(self.poses))
        if self.stops and not fits_a_raster(list(self.stops.values())):
            for name, value in stated.items():
                self._stop_at(name, value)
            return self._closest(self.finished, stated)
        return self._closest(self._measured(self._at(everywhere, stated), stated), stated)

    def cut(self, along: Sequence[str], place: Place) -> "Cut":
        """The points along these axes, with the others at `place`, or where most is measured."""
        stated = place.model_dump(exclude_none=True)
        if both := stated.keys() & set(along):
            raise InputError(f"the plot runs along {min(both)}, so that cannot be held: crop it")
        if still := set(along) - self.stops.keys() - {"point"}:
            moved = ", ".join(self.stops) or "no axis"
            raise InputError(f"{min(still)} stood still in this scan, which moved along {moved}")
        points = self._at(np.arange(len(self.poses)), stated)
        self._measured(points, stated)
        if "point" in along or not self.stops or not fits_a_raster(list(self.stops.values())):
            return Cut(self, points, (), tuple(along))
        for name in [name for name in self.stops if name not in (*along, *stated)]:
            values, indices = self.stops[name]
            counts = np.bincount(indices[np.intersect1d(points, self.finished)])
            good = np.flatnonzero(counts >= 0.75 * counts.max())
            central = good[np.abs(values[good] - (values[0] + values[-1]) / 2).argmin()]
            points = points[indices[points] == central]
        return Cut(self, points, tuple(along), tuple(along))

    def describe(self, point: int, without: Sequence[str] = ()) -> str:
        """Such as "y = 3 mm, z = 0 mm"."""
        held = [name for name in self.stops if name not in without]
        return _spelt(
            {name: self.stops[name].values[self.stops[name].indices[point]] for name in held}
        )

    def _at(self, points: Indices, stated: Mapping[str, float]) -> Indices:
        for name, value in stated.items():
            stop = self._stop_at(name, value)
            points = points[self.stops[name].indices[points] == stop] if stop >= 0 else points
        return points

    def _stop_at(self, name: str, value: float) -> int:
        """The nearest stop, or -1 if the axis stood still. Outside the scan there is none."""
        moved = name in self.stops
        values = self.stops[name].values if moved else self.poses[:1, COLUMNS[name]]
        spare = np.diff(values).min() / 2 if moved else NEAR_ENOUGH
        if not values[0] - spare <= value <= values[-1] + spare:
            ends = dict.fromkeys(_with_unit(name, values[end]) for end in (0, -1))
            raise InputError(f"{_spelt({name: value})} is outside the scan: {' to '.join(ends)}")
        return int(np.abs(values - value).argmin()) if moved else -1

    def _measured(self, points: Indices, stated: Mapping[str, float]) -> Indices:
        if not len(measured := np.intersect1d(points, self.finished)):
            raise InputError(f"no sound point has been measured at {_spelt(stated)}")
        return measured

    def _closest(self, points: Indices, stated: Mapping[str, float]) -> int:
        distances = np.zeros(len(points))
        for name, (values, indices) in self.stops.items():
            wanted = stated.get(name, (values[0] + values[-1]) / 2)
            distances += np.square(values[indices[points]] - wanted)
        return int(points[distances.argmin()])


@dataclass(frozen=True)
class Cut:
    """Some of the planned points, on a raster along `axes`, or else by their numbers."""

    layout: Layout
    points: Indices
    axes: tuple[str, ...]
    asked: tuple[str, ...]

    @property
    def finished(self) -> Indices:
        return np.intersect1d(self.points, self.layout.finished)

    @property
    def where(self) -> str:
        return self.layout.describe(self.points[0], self.axes) if self.axes else ""

    @property
    def scattered_over(self) -> str:
        """The coordinates of a map whose points lie on no raster."""
        names = self.asked if not self.axes and len(self.asked) == 2 else ()
        return " ".join(map(_coordinate_name, names))

    def labelled(self, values: NDArray[Any], *inner: str) -> xr.DataArray:
        """`values` has a row for each finished point. The others read as NaN."""
        stops, coords = self.layout.stops, dict[str, Any]()
        if self.axes:
            dims = list(map(_coordinate_name, self.axes))
            cells = tuple(stops[name].indices[self.finished] for name in self.axes)
            shape = [len(stops[name].values) for name in self.axes]
            for name, dim in zip(self.axes, dims, strict=True):
                coords[dim] = dim, stops[name].values, _units(name)
        else:
            dims, shape = ["point"], [len(self.points)]
            cells = (np.searchsorted(self.points, self.finished),)
            coords["point"] = self.points
            for name in stops:
                places = self.layout.poses[self.points, COLUMNS[name]]
                coords[_coordinate_name(name)] = "point", places, _units(name)
        filled = np.full((*shape, *values.shape[1:]), np.nan, values.dtype)
        filled[cells] = values
        return xr.DataArray(filled, coords, [*dims, *inner])


def _coordinate_name(axis: str) -> str:
    return f"{axis}_{_units(axis)['units']}"


def _units(axis: str) -> dict[str, str]:
    return {"units": "rad" if axis == "rotation" else "m"}


def _with_unit(axis: str, value: float) -> str:
    return (ANGLE if axis == "rotation" else LENGTH).format(round(value, 9), 5)


def _spelt(place: Mapping[str, float]) -> str:
    return ", ".join(f"{axis} = {_with_unit(axis, value)}" for axis, value in place.items())
