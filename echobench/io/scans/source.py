"""What reading a foreign scan gives, whatever its format, and how that is told to people."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.numerics import Floats, Integers
from echobench.units import FREQUENCY, LENGTH

Blocks = Iterator[tuple[Integers, NDArray[Any]]]
"""Points, and their sweeps."""


@dataclass(frozen=True)
class Places:
    positions_m: Floats
    receivers_m: Floats | None = None
    notes: list[str] = field(default_factory=list)
    angles_rad: Floats | None = None
    """Of a turntable."""

    def __getitem__(self, rows: Any) -> "Places":
        receivers = None if self.receivers_m is None else self.receivers_m[rows]
        angles = None if self.angles_rad is None else self.angles_rad[rows]
        return Places(self.positions_m[rows], receivers, self.notes, angles)

    @property
    def has_own_receivers(self) -> bool:
        receivers = self.receivers_m
        return receivers is not None and not np.array_equal(receivers, self.positions_m)

    @property
    def antennas(self) -> list[Floats]:
        return [each for each in (self.positions_m, self.receivers_m) if each is not None]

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
    pulsed: bool = False
    delays_s: tuple[float, float] | None = None
    """Between which echoes may come, if a record in time shows that."""
    parameters: Sequence[str] = ()
    """What the files call the sweeps. Those of several stand side by side in each block."""
    attributes: Mapping[str, str | int] = field(default_factory=dict)
    """What the files know of the run, if echobench exported them."""

    def above_zero(self) -> "Source":
        """Without 0 Hz, which field solvers and Fourier transforms add, and which holds no echo."""
        frequencies = self.frequencies_hz
        if frequencies.min() < 0 or not 0 < frequencies.max() < 1e16:
            raise InputError(
                f"its frequencies run from {frequencies.min():g} to {frequencies.max():g} Hz: "
                "check their unit, or give those of the waves with --frequencies"
            )
        if frequencies.all():
            return self
        kept = frequencies > 0
        blocks = ((points, block[:, kept]) for points, block in self.blocks)
        notes = [*self.notes, "0 Hz is left out"]
        return replace(self, frequencies_hz=frequencies[kept], blocks=blocks, notes=notes)


def require_finite(points: Integers, block: NDArray[Any], places: Places) -> None:
    if not (finite := np.isfinite(block).all(axis=1)).all():
        point = points[finite.argmin()]
        raise InputError(
            f"sweep {point} ({places.describe(point)}) holds a value that is NaN, infinite or "
            "too large: mend it, or save the scan without that point"
        )


def describe_sweep(frequencies: Floats) -> str:
    first, last = (FREQUENCY.format(end, 9) for end in (frequencies.min(), frequencies.max()))
    return f"{len(frequencies):,} frequencies from {first} to {last}" if first != last else first


def some(names: Iterable[object], most: int = 5) -> str:
    listed = list(map(str, names))
    return ", ".join(listed[:most]) + f" and {len(listed) - most:,} more" * (len(listed) > most)
