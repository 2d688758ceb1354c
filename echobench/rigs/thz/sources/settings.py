"""What a person can say about a foreign scan, and what reading one gives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.formats.text import unit_size, words
from echobench.errors import InputError
from echobench.model import Model
from echobench.process.sar.scan import Floats, Integers
from echobench.units import FREQUENCY, LENGTH, Kind

Blocks = Iterator[tuple[Integers, NDArray[Any]]]
"""Points, and their sweeps."""

_LENGTH_UNIT = "(|nm|um|mm|cm|m|in)"
_POSITION = re.compile(
    rf"(?:(rx|receivers?)|tx|transmitter|pos|positions?)?([xyz])(?:pos|position|axis|s)?{_LENGTH_UNIT}"
)
_FREQUENCY = re.compile(r"(?:f|freqs?|frequency|frequencies)(|[kmgt]?hz)")
_LIST = re.compile(rf"(?:(positions?|pos)|receivers?){_LENGTH_UNIT}")
_PARTS = {
    "real": {"re", "real", "i"},
    "imaginary": {"im", "imag", "imaginary", "q"},
    "phase": {"phase", "angle", "ang", "deg", "rad"},
    "size": {"mag", "magnitude", "abs", "amplitude", "db"},
    "point": {"point"},
    "complex": {"value", "sweep", "sweeps", "s11", "s21", "s12", "s22"},
}
# No wave that this rig images is slower, so a bare number this large can only be in Hz.
_SURELY_HZ = 1e8


class ImportSettings(Model):
    """Whatever the files make evident can be left out."""

    parameter: str | None = None
    """Which S-parameter, such as S21."""
    data: str | None = None
    """The array of sweeps, or its real and imaginary parts as RE,IM."""
    axes: str | None = None
    """The array's axes in order, from y, z, point, frequency and complex."""
    frequencies: str | None = None
    """FIRST:LAST such as 22GHz:22.5GHz, one frequency, an array's name or a file."""
    frequency_unit: str | None = None
    """Of frequencies that are bare numbers."""
    positions: str | None = None
    """A table or an array of positions. For a folder, positions.csv by default."""
    channels: str | None = None
    """A table or an array of (transmitter, receiver) numbers, which refer to the positions."""
    names: str | None = None
    """How file names hold positions, such as scan_{z}_{y}."""
    shape: str | None = None
    """The grid of numbered files or listed points, slowest axis first, such as z=11,y=21."""
    order: Literal["raster", "snake"] | None = None
    """In a snake, every other row runs backwards."""
    y: str | None = None
    """FIRST:LAST such as -50mm:50mm, or an array's name."""
    z: str | None = None
    """As y."""
    step: str | None = None
    """Between neighbours, such as 2mm, or 2mm:3mm for y and z. The grid starts at the origin."""
    unit: str | None = None
    """Of positions that are bare numbers."""
    irregular: bool = False
    """Allow gaps in the grid, repeated positions, and files that have no position."""

    def step_along(self, axis: str) -> float | None:
        steps = [LENGTH.parse(part) for part in self.step.split(":")] if self.step else [None]
        if 0 in steps or len(steps) > 2:
            raise InputError(f"--step takes one length or two, neither zero, not {self.step}")
        return steps[-1 if axis == "z" else 0]

    def metres(self, values: Any, unit: str, what: str) -> Floats:
        if not (unit := unit or self.unit or ""):
            raise InputError(f"{what} has no unit: give --unit, such as mm")
        return _scaled(values, LENGTH, unit, what)

    def hertz(self, values: Any, unit: str, what: str) -> Floats:
        if not (unit := unit or self.frequency_unit or "") and np.abs(values).max() < _SURELY_HZ:
            raise InputError(
                f"{what} runs from {np.min(values):g} to {np.max(values):g} with no unit: "
                "give --frequency-unit, such as GHz"
            )
        return _scaled(values, FREQUENCY, unit or "Hz", what)


def _scaled(values: Any, kind: Kind, unit: str, what: str) -> Floats:
    if (size := unit_size(kind, unit)) is None:
        raise InputError(f"{unit!r} is not a unit for {what}: use {', '.join(kind.units)}")
    if np.iscomplexobj(values):
        raise InputError(f"{what} must hold real numbers")
    numbers = np.asarray(values, float)
    # Dividing by 1000 gives the float nearest to the true value, unlike multiplying by 0.001.
    return np.asarray(numbers / round(1 / size) if size < 0.02 else numbers * size)


def meaning(name: str) -> tuple[str, str]:
    """What a column or an array is by its name, and its unit: `Y (mm)` gives ("y", "mm")."""
    # The slash is a unit's in `y/mm`, and a group's in `scan/y`.
    for candidate in ("".join(words(each)) for each in (name, name.rpartition("/")[2])):
        if match := _POSITION.fullmatch(candidate):
            return "receiver " * bool(match[1]) + match[2], match[3]
        if match := _FREQUENCY.fullmatch(candidate):
            return "frequency", match[1]
        if match := _LIST.fullmatch(candidate):
            return "positions" if match[1] else "receivers", match[2]
    return "", ""


def value_part(name: str) -> str:
    """What a column of a long table holds, such as "real" for `S11 (re)`, or else nothing."""
    return next((part for part, names in _PARTS.items() if names & set(words(name))), "")


def some(names: Iterable[object], most: int = 5) -> str:
    listed = list(map(str, names))
    return ", ".join(listed[:most]) + f" and {len(listed) - most:,} more" * (len(listed) > most)


@dataclass(frozen=True)
class Places:
    positions_m: Floats
    receivers_m: Floats | None = None
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, rows: Any) -> "Places":
        receivers = None if self.receivers_m is None else self.receivers_m[rows]
        return Places(self.positions_m[rows], receivers, self.notes)

    @property
    def keys(self) -> Floats:
        """Rows that are equal where two points are the same to a nanometre."""
        both = [self.positions_m] + ([] if self.receivers_m is None else [self.receivers_m])
        return np.asarray(np.round(np.hstack(both), 9) + 0.0)

    def describe(self, row: int) -> str:
        return ", ".join(
            f"{axis} = {LENGTH.format(value, 6)}"
            for axis, value in zip("xyz", self.positions_m[row], strict=True)
            if value or axis != "x"
        )


@dataclass(frozen=True)
class Source:
    frequencies_hz: Floats
    places: Places
    blocks: Blocks
    """Read only when iterated."""
    notes: list[str] = field(default_factory=list)
    """How the files were understood."""
