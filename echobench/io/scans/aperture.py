"""Antenna positions from the arrays beside the sweeps: lists, meshes, or the lines of a grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echobench.errors import InputError
from echobench.io.scans import places as where
from echobench.io.scans.contents import Contents
from echobench.io.scans.names import COORDINATES, meaning
from echobench.io.scans.settings import GRID_OPTIONS
from echobench.io.scans.source import Places
from echobench.process.numerics import Floats


@dataclass(frozen=True)
class Aperture:
    contents: Contents
    dimensions: int
    """How many axes of the sweeps belong to the positions."""

    @cached_property
    def names(self) -> dict[str, str]:
        """The arrays of coordinates, by the axis that each runs along."""
        contents, settings = self.contents, self.contents.settings
        stated = {axis: getattr(settings, axis) for axis in "yz" if getattr(settings, axis)}
        chosen = {axis: name for axis, text in stated.items() if (name := contents.named(text))}
        for axis, text in stated.items():
            if axis not in chosen and text[0].isalpha():
                raise contents.unclear(f"there is no array {text}: correct --{axis}")
        if len(stated) - len(chosen) == 2 or (settings.step and not chosen):
            return {}
        # An array such as y gives way to one of another name that --y chooses.
        displaced = [axis for axis, name in chosen.items() if meaning(name)[0] not in COORDINATES]
        open_axes = [axis for axis in COORDINATES if axis not in displaced]
        taken = {meaning(name)[0]: name for name in chosen.values()}
        own = {
            axis: name for axis in open_axes if (name := taken.get(axis) or contents.meant(axis))
        }
        if not chosen:
            return own
        receivers = {axis: name for axis, name in own.items() if axis not in "xyz"}
        return chosen | receivers | self._left_over(own, chosen, stated)

    def _left_over(
        self, own: dict[str, str], chosen: dict[str, str], stated: dict[str, str]
    ) -> dict[str, str]:
        """Coordinates that --y and --z do not name take the axes that those leave free."""
        contents = self.contents
        free = [axis for axis in "zy" if axis not in stated and not contents.settings.step]
        left = [own[axis] for axis in "zyx" if axis in own and own[axis] not in chosen.values()]
        left = [name for name in left if np.ptp(contents.values(name)[0])]
        found = dict(zip(free, left, strict=False))
        shape = contents.arrays[next(iter(chosen.values()))].long_shape
        for name in left[len(free) :]:
            if contents.arrays[name].long_shape == shape and len(shape) >= self.dimensions:
                found["x"] = name
        return found

    @cached_property
    def _varying(self) -> dict[str, Floats]:
        """The coordinates in m that are not the same everywhere, without axes of length one."""
        found = {}
        for axis, name in self.names.items():
            values, unit, what = self.contents.values(name)
            if np.ptp(values) != 0:
                found[axis] = np.squeeze(self.contents.settings.metres(values, unit, what))
        # A mesh over frequency as well repeats itself along that axis.
        if found and all(values.ndim == self.dimensions + 1 for values in found.values()):
            for inner in range(self.dimensions + 1):
                if not any(np.ptp(values, inner).any() for values in found.values()):
                    return {a: np.moveaxis(values, inner, 0)[0] for a, values in found.items()}
        return found

    @cached_property
    def _constant(self) -> dict[str, float]:
        """One with no unit is left out, since it would only shift the image."""
        settings, found = self.contents.settings, {}
        for axis in self.names.keys() - self._varying.keys():
            values, unit, what = self.contents.values(self.names[axis])
            # A lone x may as well be the target's.
            if (unit or settings.unit) and (axis != "x" or values.size > 1):
                found[axis] = float(settings.metres(values, unit, what).flat[0])
        return found

    @cached_property
    def listed(self) -> tuple[Places, tuple[int, ...]] | None:
        """If each point has a position of its own: the positions, and the shape of their arrays."""
        contents, settings = self.contents, self.contents.settings
        name = contents.named(settings.positions) if settings.positions else None
        name = name if settings.positions else contents.meant("positions")
        turned = contents.meant("rotation")
        turned = turned if turned and contents.fits(turned) else None
        if name or settings.positions:
            settings.refuse("the positions are listed", *GRID_OPTIONS)
            columns = self._columns(name, "") if name else self._table(settings.positions or "")
            if name and (receivers := contents.meant("receivers")):
                columns |= self._columns(receivers, "receiver ")
        elif settings.channels:
            raise InputError("--channels numbers the antennas that --positions lists: give both")
        elif not (columns := self.point_by_point()) and not turned:
            return None
        if turned:
            columns["rotation"] = where.radians(*contents.values(turned)).squeeze()
            if any(each.shape != columns["rotation"].shape for each in self._varying.values()):
                raise contents.unclear(
                    f"save {turned} and the positions with one value for each point, as meshgrid "
                    "gives them"
                )
        settings.refuse("each point has its position", "shape", "order")
        shapes = {values.shape for values in columns.values()}
        if len(shapes) > 1:
            raise contents.unclear("the positions and the receivers differ in number: mend them")
        # Only an export of a run has a readback, and its x is range.
        settled = settings.y or settings.z or "readback_m" in contents.arrays
        plane = settings.plane or ("yz" if settled else None)
        places = where.assemble({axis: each.ravel() for axis, each in columns.items()}, plane)
        if settings.channels:
            places = where.paired(places, contents.channels(settings.channels), settings.channels)
            return places, (len(places.positions_m),)
        return places, shapes.pop()

    def point_by_point(self) -> dict[str, Floats]:
        shapes = {values.shape for values in self._varying.values()}
        if len(shapes) != 1:
            return {}
        shape = shapes.pop()
        one_each = self.dimensions < 2 and shape[0] in self.contents.data.shape
        spans = [text for text in (self.contents.settings.y, self.contents.settings.z) if text]
        if (len(shape) == 1 and not one_each) or not all(map(self.contents.named, spans)):
            return {}
        return self._varying | {axis: np.full(shape, at) for axis, at in self._constant.items()}

    def _columns(self, name: str, prefix: str) -> dict[str, Floats]:
        values, unit, what = self.contents.values(name)
        values = np.atleast_2d(np.squeeze(values))
        if values.shape[-1] in (2, 3):
            values = np.moveaxis(values, -1, 0)
        if values.ndim > 3 or len(values) not in (2, 3):
            raise self.contents.unclear(
                f"{name} lists no positions: save it as (points, 3), or (points, 2) for y and z"
            )
        metres = self.contents.settings.metres(values, unit, what)
        return {prefix + a: each for a, each in zip("xyz"[-len(values) :], metres, strict=True)}

    def _table(self, name: str) -> dict[str, Floats]:
        if not (file := self.contents.file(name)):
            raise self.contents.unclear(f"there is no array or file {name}: correct --positions")
        return where.coordinates(self.contents.settings.table(file), self.contents.settings)

    @cached_property
    def own_axes(self) -> dict[str, str]:
        """The file's name for the y and the z of a grid."""
        moving = [axis for axis in "xyz" if axis in self._varying]
        if len(moving) == 3:
            moving = [axis for axis in moving if self.contents.fits(self.names[axis])]
        if len(moving) == 3:
            raise self.contents.unclear("say which arrays span the scan's plane, with --y and --z")
        if "x" not in moving:
            return {"y": "y", "z": "z"}
        return {"y": "x", "z": "z" if "z" in moving else "y"}

    @cached_property
    def lines(self) -> dict[str, Floats]:
        """The coordinates along y and z of a grid, where the file holds them."""
        if self.listed:
            return {}
        settings, lines = self.contents.settings, {}
        for axis, own in self.own_axes.items():
            stated = getattr(settings, axis)
            if own in self._varying and (not stated or self.contents.named(stated)):
                lines[axis] = self._varying[own]
        odd = [axis for axis, each in self._varying.items() if each.ndim > 1 or axis not in "xyz"]
        if odd:
            raise self.contents.unclear(
                f"{self.names[odd[0]]} is not shaped like the other positions: "
                "save them alike, with one value for each point"
            )
        return lines

    def places(self, spatial: dict[str, int]) -> Places:
        """In the order of the sweeps, whose axes other than frequency are `spatial`."""
        if self.listed:
            return self._arranged(spatial, *self.listed)
        settings = self.contents.settings
        settings.refuse("--axes, --y and --z lay out a grid", "plane")
        if "point" in spatial:
            sides = [f"{self.own_axes[axis]}={len(each)}" for axis, each in self.lines.items()]
            if len(sides) == 2 and not settings.shape:
                raise self.contents.unclear(
                    f"say in which order the points of {self.contents.name} fill the grid, slowest "
                    f"axis first: --shape {sides[1]},{sides[0]} or --shape {','.join(sides)}"
                )
            found = f"{self.contents.name} has {spatial['point']:,} points and no position for each"
            spatial = where.stated_shape(
                settings, found, f"a line as --shape y={spatial['point']}, "
            )
        for axis, values in self.lines.items():
            if spatial.get(axis) != len(values):
                raise self.contents.unclear(
                    f"{self.names[self.own_axes[axis]]} has {len(values):,} values, and "
                    f"{self.contents.name} has no such axis: check --axes and --shape"
                )
        axes = {
            axis: self.lines[axis] if axis in self.lines else where.stated_axis(axis, n, settings)
            for axis, n in spatial.items()
        }
        for axis, own in self.own_axes.items():
            if spatial.get(axis, 1) == 1 and own in self._constant and not getattr(settings, axis):
                axes[axis] = np.array([self._constant[own]])
        places = where.grid(axes or {"y": np.zeros(1)}, settings)
        if self.own_axes["y"] == "x":
            places.notes.append(where.plane_note("x" + self.own_axes["z"]))
        return places

    def _arranged(self, spatial: dict[str, int], places: Places, shape: tuple[int, ...]) -> Places:
        wanted = tuple(n for n in spatial.values() if n > 1)
        rows = np.arange(len(places.positions_m))
        if len(shape) == 2 and wanted in (shape, shape[::-1]):
            return places if wanted == shape else places[rows.reshape(shape).T.ravel()]
        if len(shape) == 2 or math.prod(wanted) != len(rows):
            raise self.contents.unclear(
                f"{self.contents.name} has {' x '.join(map(str, wanted or [1]))} points, and the "
                f"positions are {' x '.join(map(str, shape))}: save them in the same shape"
            )
        if len(wanted) == 2 and self.contents.data.column_major and "point" not in spatial:
            # MATLAB's X(:) runs down the columns, and a loop's list may run along the rows.
            def straying(grid: np.ndarray) -> float:
                along = {axis: 1 - i for i, axis in enumerate(spatial)}
                y, z = places.positions_m[:, 1][grid], places.positions_m[:, 2][grid]
                return float(np.ptp(y, along["y"]).mean() + np.ptp(z, along["z"]).mean())

            return places[
                min(rows.reshape(wanted), rows.reshape(wanted[::-1]).T, key=straying).ravel()
            ]
        return places
