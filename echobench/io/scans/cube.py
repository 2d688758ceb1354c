"""A scan held as one array, whose axes are stated or evident from the arrays beside it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations

import numpy as np

from echobench.errors import InputError
from echobench.io.arrays import reading
from echobench.io.scans.aperture import Aperture
from echobench.io.scans.contents import Contents
from echobench.io.scans.names import meaning
from echobench.io.scans.pulsed import from_pulses
from echobench.io.scans.rows import Rows, from_rows
from echobench.io.scans.source import Blocks, Source
from echobench.io.tables import words
from echobench.process.numerics import slices

BLOCK_BYTES = 16_000_000
ROLES = ("x", "y", "z", "point", "frequency", "time", "complex")


@dataclass(frozen=True)
class Cube(Contents):
    def source(self) -> Source:
        self.settings.refuse("choose an array with --data", "parameter")
        self.settings.refuse("it is for folders of Touchstone files", "names")
        if long_table := self._long_table():
            return long_table
        roles = self._roles()
        sizes = {role: n for role, n in zip(roles, self.data.shape, strict=True) if role}
        for role, n in ({self.swept: 1} | sizes).items():
            if (given := {"complex": 2, **self._lengths}.get(role, n)) != n:
                raise self.unclear(
                    f"the {self._own(role)} axis of {self.name} has {n:,} values, not {given:,}: "
                    "check --axes"
                )
        samples = self.samples
        if samples is None:
            samples = self.stated_samples(sizes.get(self.swept, 1))
        spatial = {role: n for role, n in sizes.items() if role not in (self.swept, "complex")}
        places = self._aperture.places(spatial)
        if len(places.positions_m) != (count := math.prod(spatial.values())):
            raise self.unclear(
                f"{self.name} has {count:,} points, not {len(places.positions_m):,}: check --shape"
            )
        named = [f"{n} {self._own(role)}" for role, n in sizes.items()]
        layout = (" by " if self._own("y") == "x" else " x ").join(named)
        notes = [f"{self.name} is read as {layout or 'one value'}"]
        blocks = partial(self._blocks, roles)
        if self.swept == "time":
            return from_pulses(samples, places, blocks, self.settings, notes)
        if self.data.dtype.kind != "c" and "complex" not in roles:
            notes.append("its values are real: without phase, a scan focuses poorly")
        if "z" in spatial and not self.settings.z and (self.settings.step_along("z") or 0) > 0:
            notes.append("rows are taken to run upwards: if not, give --step as in 2mm:-2mm")
        return Source(samples, places, blocks(), notes)

    @cached_property
    def _swept_axes(self) -> list[str]:
        return [] if self.samples is not None and len(self.samples) == 1 else [self.swept]

    @cached_property
    def _aperture(self) -> Aperture:
        inner = len(self._swept_axes) + ("complex" in words(self.settings.axes or ""))
        return Aperture(self, len(self.data.long_shape) - inner)

    @cached_property
    def _lengths(self) -> dict[str, int]:
        """Of the axes that other arrays or the options give a length."""
        lengths = {axis: len(values) for axis, values in self._aperture.lines.items()}
        if self.samples is not None:
            lengths[self.swept] = len(self.samples)
        if self._aperture.listed:
            lengths["point"] = len(self._aperture.listed[0].positions_m)
        return lengths

    def _own(self, role: str) -> str:
        """Messages call an axis what the file calls it."""
        return role if self._aperture.listed else self._aperture.own_axes.get(role, role)

    def _long_table(self) -> Source | None:
        """Columns of a table may be saved as arrays, each with one value to a row."""
        samples, shape = self.samples, self.data.long_shape
        if samples is None or shape != samples.shape or self.settings.axes:
            return None
        if not (columns := Aperture(self, 1).point_by_point()):
            return None

        with reading(self.path):
            values = self.data.whole().ravel()
        rows = Rows(columns, samples, values, lambda row: f"element {row + 1} of {self.name}")
        return from_rows(self.path, lambda: iter([rows]), self.swept, self.settings)

    def _roles(self) -> list[str]:
        """The meaning of each axis. An axis of length one needs none."""
        name, shape, lengths = self.name, self.data.shape, self._lengths
        long = [i for i, n in enumerate(shape) if n > 1]
        listed = self._aperture.listed
        if self.settings.axes:
            options = [self._stated_roles(len(long))]
        elif (
            words(name)[0] == "sweeps"
            and len(shape) == 2
            and "point" in lengths
            and listed
            and len(listed[1]) == 1
        ):
            options = [["point", self.swept]]
        elif (labelled := _labelled(self.data.dimensions)) and self.swept in (
            *labelled,
            "frequency",
        ):
            options = [labelled]
        elif listed and len(listed[1]) == 2 and self._aperture.dimensions > 1:
            options = self._around_mesh(listed[1])
        else:
            options = _fitting(list(self.data.long_shape), self._swept_axes, lengths)
        if not options and lengths:
            known = ", ".join(f"{n:,} for {self._own(role)}" for role, n in lengths.items())
            raise self.unclear(
                f"{name} does not fit the lengths {known}: check them, or give --axes"
            )
        if len(options) != 1:
            options.sort(key=lambda each: self.swept in each[1:-1])
            guesses = " or ".join(",".join(map(self._own, each)) for each in options[:4])
            guesses = guesses or f"z,y,{self.swept}"
            raise self.unclear(f"say what the axes of {name} are, as in --axes {guesses}")
        placed = range(len(shape)) if len(options[0]) == len(shape) else long
        by_axis = dict(zip(placed, options[0], strict=True))
        return [by_axis.get(axis, "") for axis in range(len(shape))]

    def _stated_roles(self, long: int) -> list[str]:
        stated = _labelled(tuple(words(self.settings.axes or "")))
        if not stated or {"frequency", "time"} & set(stated) - {self.swept}:
            raise InputError(
                f"--axes takes each of {', '.join(ROLES)} at most once, with two of x, y and z "
                f"at most, and with {self.swept} here: correct {self.settings.axes}"
            )
        spans = [text for text in (self.settings.y, self.settings.z) if text and ":" in text]
        if spans and "x" in words(self.settings.axes or ""):
            raise InputError("--y and --z give the ends of y and z: use those names in --axes too")
        if len(stated) not in (len(self.data.shape), long):
            raise self.unclear(
                f"--axes names {len(stated)} axes, and {self.name} has {long}: name each one"
            )
        return stated

    def _around_mesh(self, mesh: tuple[int, ...]) -> list[list[str]]:
        """A mesh has its axes in the order of the sweeps', unless they fit only the other way."""
        shape, options = list(self.data.long_shape), []
        for rows, columns in mesh, mesh[::-1]:
            fitting = _fitting(shape, self._swept_axes, self._lengths | {"z": rows, "y": columns})
            in_order = [roles for roles in fitting if {"y", "z"} <= set(roles)]
            options += [roles for roles in in_order if roles.index("z") < roles.index("y")]
        return [list(roles) for roles in dict.fromkeys(map(tuple, options))]

    def _blocks(self, roles: list[str]) -> Blocks:
        """Slices along the axis of the scan that is slowest in the file."""
        data = self.data
        inner = [roles.index(role) for role in (self.swept, "complex") if role in roles]
        outer = [axis for axis in range(len(roles)) if axis not in inner]
        points = np.arange(math.prod(data.shape[axis] for axis in outer))
        points = points.reshape([data.shape[axis] for axis in outer])
        long = [axis for axis in outer if data.shape[axis] > 1]
        along = long[-1 if data.column_major else 0] if long else 0
        length = data.shape[along] if long else 1
        for part in slices(length, BLOCK_BYTES * length // (data.size * data.dtype.itemsize)):
            with reading(self.path):
                block = data.part(along, part if long else slice(None)).transpose(outer + inner)
            if "complex" in roles:
                block = block[..., 0] + 1j * block[..., 1]
            rows = points.take(range(length)[part], outer.index(along)) if long else points
            yield rows.ravel(), block.reshape(rows.size, -1)


def _role(name: str) -> str:
    role = meaning(name)[0] or name.lower().removesuffix("s")
    return role if role in ROLES else "point" if role == "positions" else ""


def _labelled(dimensions: tuple[str, ...]) -> list[str]:
    """The roles of named axes, if all are known. Beside an x, a y becomes z."""
    roles = list(map(_role, dimensions))
    renamed = {"x": "y", "y": "z"} if "x" in roles else {}
    roles = [renamed.get(role, role) for role in roles]
    return roles if all(roles) and len(set(roles)) == len(roles) else []


def _fitting(shape: list[int], swept: list[str], lengths: Mapping[str, int]) -> list[list[str]]:
    """Each way to name the axes that agrees with the known lengths."""
    lone_line = [axis for axis in "yz" if axis in lengths]
    choices = {0: [], 1: lone_line if len(lone_line) == 1 else ["point"], 2: ["z", "y"]}
    spatial = choices.get(len(shape) - len(swept))
    options = [] if spatial is None else map(list, permutations(spatial + swept))
    # A role whose length is not known fits any axis.
    return [roles for roles in options if list(map(lengths.get, roles, shape)) == shape]
