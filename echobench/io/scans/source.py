"""What reading a foreign scan gives, whatever its format, and how that is told to people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from echobench.process.numerics import Floats, Integers
from echobench.units import FREQUENCY, LENGTH

Blocks = Iterator[tuple[Integers, NDArray[Any]]]
"""Points, and their sweeps."""


@dataclass(frozen=True)
class Places:
    positions_m: Floats
    receivers_m: Floats | None = None
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, rows: Any) -> "Places":
        receivers = None if self.receivers_m is None else self.receivers_m[rows]
        return Places(self.positions_m[rows], receivers, self.notes)

    def describe(self, row: int) -> str:
        place = zip("xyz", self.positions_m[row], strict=True)
        shown = [(axis, value) for axis, value in place if value or axis != "x"]
        return ", ".join(f"{axis} = {LENGTH.format(value, 6)}" for axis, value in shown)


@dataclass(frozen=True)
class Source:
    frequencies_hz: Floats
    places: Places
    blocks: Blocks
    """Read only when iterated."""
    notes: list[str] = field(default_factory=list)
    """How the files were understood."""


def describe_sweep(frequencies: Floats) -> str:
    first, last = (FREQUENCY.format(frequencies[end], 9) for end in (0, -1))
    return f"{len(frequencies):,} frequencies from {first} to {last}" if first != last else first


def some(names: Iterable[object], most: int = 5) -> str:
    listed = list(map(str, names))
    return ", ".join(listed[:most]) + f" and {len(listed) - most:,} more" * (len(listed) > most)
