"""A scan held as one array, whose axes are stated or evident from the arrays beside it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.arrays import Array, reading
from echobench.io.scans import places as where
from echobench.io.scans.names import frequency_columns, meaning
from echobench.io.scans.settings import GRID_OPTIONS, ImportSettings
from echobench.io.scans.source import Blocks, Places, Source, some
from echobench.io.tables import TextTable, words
from echobench.process.numerics import Floats, slices

BLOCK_BYTES = 16_000_000
ROLES = ("y", "z", "point", "frequency", "complex")
_PARTS = {"real": "imag", "re": "im", "i": "q"}


@dataclass(frozen=True)
class Cube:
    path: Path
    arrays: Mapping[str, Array]
    settings: ImportSettings

    def source(self) -> Source:
        self.settings.refuse("choose an array with --data", "parameter")
        self.settings.refuse("it is for folders of Touchstone files", "names")
        name, data = self._data()
        frequencies, listed = self._frequencies(), self._listed()
        if listed:
            self.settings.refuse("the positions are listed", *GRID_OPTIONS)
        lines = {} if listed else self._lines()
        lengths = {axis: len(values) for axis, values in lines.items()}
        if frequencies is not None:
            lengths["frequency"] = len(frequencies)
        if listed:
            lengths["point"] = len(listed.positions_m)
        roles = self._roles(name, data, lengths)
        sizes = {role: n for role, n in zip(roles, data.shape, strict=True) if role}
        for role, n in ({"frequency": 1} | sizes).items():
            if (given := {"complex": 2, **lengths}.get(role, n)) != n:
                raise self._unclear(f"the {role} axis of {name} has {n:,} values, not {given:,}")
        if frequencies is None:
            frequencies = self.settings.stated_frequencies(sizes.get("frequency", 1))
        spatial = {role: n for role, n in sizes.items() if role not in ("frequency", "complex")}
        places = listed or self._grid(spatial, lines)
        if len(places.positions_m) != (count := math.prod(spatial.values())):
            raise self._unclear(f"{name} has {count:,} points, not {len(places.positions_m):,}")
        notes = [f"{name} is read as {' x '.join(f'{n} {role}' for role, n in sizes.items())}"]
        if data.dtype.kind != "c" and "complex" not in roles:
            notes.append("its values are real: without phase, a scan focuses poorly")
        return Source(frequencies, places, self._blocks(data, roles), notes)

    def _unclear(self, cause: str) -> InputError:
        with reading(self.path):
            found = some((f"{name} {array}" for name, array in self.arrays.items()), 12)
        return InputError(f"{self.path}: {cause}. Found {found or 'no array of numbers'}")

    def _named(self, name: str) -> str | None:
        """The array that a person means by `name`."""
        found = [each for each in self.arrays if words(each) == words(name)]
        return name if name in self.arrays else found[0] if len(found) == 1 else None

    def _meant(self, role: str) -> str | None:
        found = [name for name in self.arrays if meaning(name)[0] == role]
        # An array is often there twice, under its own name and as its dimension's coordinate.
        copies = [self._values(name)[0] for name in found] if len(found) > 1 else []
        if not all(np.array_equal(each, copies[0]) for each in copies):
            option = "frequencies" if role == "frequency" else role
            raise self._unclear(f"{' and '.join(found)} may both be {role}: give --{option}")
        return found[0] if found else None

    def _values(self, name: str) -> tuple[NDArray[Any], str, str]:
        """The array, its unit, and its name for messages."""
        with reading(self.path):
            values = self.arrays[name].whole()
        return values, self.arrays[name].units or meaning(name)[1], f"{name} in {self.path}"

    def _data(self) -> tuple[str, Array]:
        options = [[name] for name, each in self.arrays.items() if each.dtype.kind == "c"]
        for name in self.arrays:
            if other := self._named(" ".join(_PARTS.get(word, word) for word in words(name))):
                options += [[name, other]] * (other != name)
        unknown = (name for name in self.arrays if not meaning(name)[0])
        options = options or [[name] for name in unknown if self.arrays[name].size > 1]
        options = [each for each in options if words(each[0])[:1] == ["sweeps"]] or options
        if self.settings.data:
            options = [[self._named(name.strip()) or "" for name in self.settings.data.split(",")]]
        if len(options) != 1 or not all(options[0]) or len(options[0]) > 2:
            raise self._unclear("say which array holds the sweeps, with --data")
        real, *rest = (self.arrays[name] for name in options[0])
        if not rest:
            return options[0][0], real
        if rest[0].shape != real.shape:
            raise self._unclear(f"{' and '.join(options[0])} differ in shape")

        def part(axis: int, rows: slice) -> NDArray[Any]:
            return np.asarray(real.part(axis, rows) + 1j * rest[0].part(axis, rows))

        return " + j ".join(options[0]), replace(real, dtype=np.dtype(complex), part=part)

    def _frequencies(self) -> Floats | None:
        """None if only their ends are known."""
        stated = self.settings.frequencies
        if name := self._named(stated) if stated else self._meant("frequency"):
            return self.settings.hertz(*self._values(name)).ravel()
        if not stated:
            raise self._unclear("it has no frequencies: give --frequencies, such as 22GHz:22.5GHz")
        if not (file := self._file(stated)):
            return None if ":" in stated else self.settings.stated_frequencies(1)
        table = TextTable.read(file)
        units = frequency_columns(table.header) or dict.fromkeys(range(len(table.columns)), "")
        if len(units) > 1 < len(table.lines):
            raise InputError(f"{file} must have one column or one row of frequencies")
        return np.concatenate([self.settings.hertz_in(table, i, unit) for i, unit in units.items()])

    def _file(self, name: str) -> Path | None:
        return next((p for p in (Path(name), self.path.parent / name) if p.is_file()), None)

    def _list(self, name: str) -> Floats:
        values, unit, what = self._values(name)
        values = np.atleast_2d(values)
        values = values.T if values.shape[-1] not in (2, 3) else values
        if values.ndim != 2 or values.shape[1] not in (2, 3):
            raise self._unclear(f"{name} must be shaped (points, 3), or (points, 2) for y and z")
        return np.pad(self.settings.metres(values, unit, what), [(0, 0), (3 - values.shape[1], 0)])

    def _listed(self) -> Places | None:
        stated = self.settings.positions
        if name := self._named(stated) if stated else self._meant("positions"):
            receivers = self._meant("receivers")
            places = Places(self._list(name), self._list(receivers) if receivers else None)
        elif stated:
            if not (file := self._file(stated)):
                raise self._unclear(f"there is no array or file {stated}")
            places = where.assemble(where.coordinates(TextTable.read(file), self.settings))
        elif self.settings.channels:
            raise InputError("--channels numbers the antennas that --positions lists: give both")
        else:
            return None
        return self._paired(places, self.settings.channels) if self.settings.channels else places

    def _paired(self, antennas: Places, channels: str) -> Places:
        if name := self._named(channels):
            pairs = self._values(name)[0]
        else:
            pairs = TextTable.read(self._file(channels) or Path(channels)).matrix()
        count, first = len(antennas.positions_m), int(pairs.min() != 0)
        if pairs.shape[1:] != (2,) or not np.isin(pairs, np.arange(count) + first).all():
            raise InputError(f"{channels} must have two columns of antenna numbers, up to {count}")
        if first and pairs.max() < count:
            raise InputError(
                f"{channels} may count from 0 or from 1: list only the antennas that it uses"
            )
        senders, receivers = antennas.positions_m[pairs.T.astype(int) - first]
        return Places(senders, receivers, [f"antennas are numbered from {first}"])

    def _lines(self) -> dict[str, Floats]:
        """The coordinates along y and z that the file holds."""
        names = {axis: self._meant(axis) for axis in "xyz"}
        names = {a: name for a, name in names.items() if name and self.arrays[name].size > 1}
        if "x" in names and "z" not in names:
            names = {"y": names["x"], "z": names.get("y")}
        elif "x" in names and not self.settings.y:
            raise self._unclear("say which arrays span the scan's plane, with --y and --z")
        lines = {}
        for axis in "yz":
            stated = getattr(self.settings, axis)
            if not stated and self.settings.step:
                continue
            if name := self._named(stated) if stated else names.get(axis):
                lines[axis] = np.squeeze(self.settings.metres(*self._values(name)))
                if lines[axis].ndim != 1:
                    raise self._unclear(f"{name} is not a list: give --{axis} FIRST:LAST or --step")
        return lines

    def _roles(self, name: str, data: Array, lengths: Mapping[str, int]) -> list[str]:
        """The meaning of each axis. An axis of length one needs none."""
        long = [i for i, n in enumerate(data.shape) if n > 1]
        if self.settings.axes:
            stated = [_role(word) for word in words(self.settings.axes)]
            if "" in stated or len(set(stated)) < len(stated):
                raise InputError(f"--axes takes each of {', '.join(ROLES)} at most once")
            if len(stated) not in (len(data.shape), len(long)):
                raise self._unclear(f"--axes names {len(stated)} axes, and {name} has {len(long)}")
            options = [stated]
        elif words(name)[0] == "sweeps" and len(data.shape) == 2 and "point" in lengths:
            options = [["point", "frequency"]]
        elif (labelled := _labelled(data.dimensions)) and all(labelled):
            options = [labelled]
        else:
            options = _fitting([data.shape[i] for i in long], lengths)
        if not options and lengths:
            known = ", ".join(f"{n:,} for {role}" for role, n in lengths.items())
            raise self._unclear(
                f"{name} does not fit the lengths {known}: check them, or give --axes"
            )
        if len(options) != 1:
            options.sort(key=lambda each: "frequency" in each[1:-1])
            guesses = " or ".join(",".join(each) for each in options[:4]) or "z,y,frequency"
            raise self._unclear(f"say what the axes of {name} are, as in --axes {guesses}")
        placed = range(len(data.shape)) if len(options[0]) == len(data.shape) else long
        by_axis = dict(zip(placed, options[0], strict=True))
        return [by_axis.get(axis, "") for axis in range(len(data.shape))]

    def _grid(self, spatial: Mapping[str, int], lines: Mapping[str, Floats]) -> Places:
        if "point" not in spatial:
            axes = {
                axis: lines[axis] if axis in lines else where.stated_axis(axis, n, self.settings)
                for axis, n in spatial.items()
            }
            return where.grid(axes or {"y": np.zeros(1)}, self.settings)
        if {len(values) for values in lines.values()} == {spatial["point"]}:
            return where.assemble(lines)
        found = f"{self.path} has {spatial['point']:,} points and no positions"
        return where.stated_grid(where.stated_shape(self.settings, found), self.settings)

    def _blocks(self, data: Array, roles: list[str]) -> Blocks:
        """Slices along the axis of the scan that is slowest in the file."""
        inner = [roles.index(role) for role in ("frequency", "complex") if role in roles]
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
    meant = [meaning(name)[0] for name in dimensions]
    renamed = {"x": "y", "y": "z"} if "x" in meant and "z" not in meant else {}
    roles = [renamed.get(axis) or _role(name) for axis, name in zip(meant, dimensions, strict=True)]
    return roles if len(set(roles)) == len(roles) else []


def _fitting(shape: list[int], lengths: Mapping[str, int]) -> list[list[str]]:
    """Each way to name the axes that agrees with the known lengths."""
    swept = ["frequency"] * (lengths.get("frequency") != 1)
    count = len(shape) - len(swept)
    lone_line = [axis for axis in "yz" if axis in lengths]
    spatial = {0: [], 1: lone_line if len(lone_line) == 1 else ["point"], 2: ["z", "y"]}.get(count)
    options = [] if spatial is None else map(list, permutations(spatial + swept))
    # A role whose length is not known fits any axis.
    return [roles for roles in options if list(map(lengths.get, roles, shape)) == shape]
