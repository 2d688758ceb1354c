"""What a person can say about a foreign scan."""

from typing import Any, Literal

import numpy as np

from echobench.acquire.scene import StatedScene
from echobench.errors import InputError
from echobench.io.tables import TextTable
from echobench.process.numerics import Floats
from echobench.units import FREQUENCY, LENGTH, Kind

GRID_OPTIONS = "names", "shape", "order", "y", "z", "step"
# No wave that this rig images is slower, so a bare number this large can only be in Hz.
_SURELY_HZ = 1e8


class ImportSettings(StatedScene):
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

    def refuse(self, why: str, *names: str) -> None:
        """An option that changed nothing would seem to have been obeyed."""
        for name in names:
            if getattr(self, name):
                raise InputError(f"--{name.replace('_', '-')} has no use here: {why}")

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

    def hertz_in(self, table: TextTable, column: int, unit: str) -> Floats:
        if table.has_units(column):
            return table.quantities(column, FREQUENCY, unit or self.frequency_unit or "")
        return self.hertz(table.numbers(column), unit, f"the frequency in {table.path}")

    def stated_frequencies(self, count: int) -> Floats:
        if not self.frequencies:
            raise InputError("the frequency is not in the file: give --frequencies, such as 44GHz")
        ends = [FREQUENCY.parse(end) for end in self.frequencies.split(":")]
        if len(ends) != min(count, 2):
            raise InputError(f"the scan has {count} frequencies, unlike {self.frequencies}")
        return np.linspace(ends[0], ends[-1], count)


def _scaled(values: Any, kind: Kind, unit: str, what: str) -> Floats:
    if (size := kind.size_of(unit)) is None:
        raise InputError(f"{unit!r} is not a unit for {what}: use {', '.join(kind.units)}")
    if np.iscomplexobj(values):
        raise InputError(f"{what} must hold real numbers")
    numbers = np.asarray(values, float)
    # Dividing by 1000 gives the float nearest to the true value, unlike multiplying by 0.001.
    return np.asarray(numbers / round(1 / size) if size < 0.02 else numbers * size)
