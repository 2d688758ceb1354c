"""What a person can say about a foreign scan."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from echobench import units
from echobench.acquire.scene import StatedScene
from echobench.errors import InputError
from echobench.io.tables import Dialect, TextTable
from echobench.io.traces import ports_of
from echobench.model import Quantity
from echobench.process.numerics import Floats
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.units import FREQUENCY, LENGTH, Kind

GRID_OPTIONS = "names", "shape", "order", "y", "z", "step"
TIME_OPTIONS = "times", "sample_rate", "time_unit", "time_zero", "band"
TIME = replace(units.DURATION, units={"fs": 1e-15, **units.DURATION.units})
TIME = replace(TIME, shown_in=("ps", *TIME.shown_in))
WAVE_SPEED = Kind(
    "a wave speed", {"m/s": 1, "km/s": 1e3, "mm/us": 1e3, "cm/ns": 1e7, "m/ns": 1e9}, ("m/s",)
)
MARKS = {"comma": ",", "point": ".", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
# No sweep of frequencies is slower, so a bare number this large can only be in Hz.
SURELY_HZ = 1e8
# No record of a pulse is this short in any other unit.
_SURELY_S = 1e-3


class ImportSettings(StatedScene):
    """Whatever the files make evident can be left out."""

    parameter: str | None = None
    """Which S-parameter, such as S21. Of an analyser's files there may be several, as S11 S21."""
    data: str | None = None
    """The array of sweeps, or its real and imaginary parts as RE,IM."""
    axes: str | None = None
    """The array's axes in order, from x, y, z, point, frequency, time and complex."""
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
    plane: Literal["xy", "xz", "yz"] | None = None
    """The file's axes that become y and z. With yz, all three keep their names."""
    irregular: bool = False
    """Allow gaps in the grid, repeated positions, and files that have no position."""
    times: str | None = None
    """Of a pulse's samples: FIRST:LAST, an array's name or a file. With a rate, only the first."""
    sample_rate: str | None = None
    """Of a pulse's samples, such as 100MHz, or an array's name."""
    time_unit: str | None = None
    """Of times that are bare numbers."""
    time_zero: Annotated[float, Quantity(TIME)] | None = None
    """The time, on the file's axis, of an echo from the antenna itself. By default it is 0 s."""
    band: str | None = None
    """LOW:HIGH, the frequencies to keep of a pulse. By default, those that hold its power."""
    speed: Annotated[float, Field(ge=1, le=SPEED_OF_LIGHT), Quantity(WAVE_SPEED)] | None = None
    """Of the waves in the medium, such as 1480 m/s. Sound needs it."""
    separator: Literal["comma", "semicolon", "tab", "space", "bar"] | None = None
    """Between the cells of a table."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where a table's 1.500 or 1,500 is in doubt."""
    thousands: Literal["point", "comma"] | None = None
    """The mark between thousands. The other one is then the decimal mark."""
    columns: str | None = None
    """A table's columns, such as y_mm,z_mm,f_ghz,re,im. A last ... stands for a matrix."""
    header: bool | None = None
    """Whether the first row of numbers labels the columns of a matrix."""
    index: bool | None = None
    """Whether the first column labels the rows of a matrix."""

    @field_validator("separator", "decimal", "thousands", mode="before")
    @classmethod
    def _by_name(cls, mark: object) -> object:
        return {written: name for name, written in MARKS.items()}.get(str(mark), mark)

    @field_validator("parameter", mode="before")
    @classmethod
    def _one_or_a_list(cls, given: object) -> object:
        return " ".join(map(str, given)) if isinstance(given, list | tuple) else given

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise InputError(f"--decimal and --thousands are both the {self.decimal}: give one")
        if self.frequencies and (self.times or self.sample_rate):
            raise InputError("a sweep is in frequency or in time: leave out --frequencies")
        if self.speed and (self.permittivity or self.surface is not None):
            raise InputError(
                "--speed is of the whole medium: leave out --permittivity and --surface"
            )
        return self

    @property
    def parameters(self) -> list[str]:
        """A trace's own name may have spaces in it, and S12,3 is one parameter."""
        named = re.split(r"[\s,]+(?=[Ss])", (self.parameter or "").strip())
        several = all(map(ports_of, named))
        return named if several else [self.parameter] if self.parameter else []

    @property
    def dialect(self) -> Dialect:
        decimal = self.decimal or {"point": "comma", "comma": "point"}.get(self.thousands or "")
        columns = tuple(map(str.strip, self.columns.split(","))) if self.columns else ()
        return Dialect(MARKS.get(self.separator or "", ""), MARKS.get(decimal or "", ""), columns)

    def table(self, path: Path) -> TextTable:
        return TextTable.read(path, self.dialect)

    def refuse(self, why: str, *names: str) -> None:
        """An option that changed nothing would seem to have been obeyed."""
        for name in names:
            if getattr(self, name):
                option = name.replace("_", "-")
                raise InputError(f"--{option} has no use here: {why}. Leave it out")

    def step_along(self, axis: str) -> float | None:
        steps = [LENGTH.parse(part) for part in self.step.split(":")] if self.step else [None]
        if 0 in steps or len(steps) > 2:
            raise InputError(f"--step takes one length or two, neither zero, not {self.step}")
        return steps[-1 if axis == "z" else 0]

    def metres(self, values: Any, unit: str, what: str) -> Floats:
        if not (unit := unit or self.unit or ""):
            raise InputError(
                f"{what} has no unit: give --unit, such as mm or m. "
                f"It runs from {np.min(values):g} to {np.max(values):g}"
            )
        return _scaled(values, LENGTH, unit, what)

    def hertz(self, values: Any, unit: str, what: str, surely: float = SURELY_HZ) -> Floats:
        if not (unit := unit or self.frequency_unit or "") and np.abs(values).max() < surely:
            raise InputError(f"{_unitless(values, what)}: give --frequency-unit, such as GHz")
        return _scaled(values, FREQUENCY, unit or "Hz", what)

    def seconds(self, values: Any, unit: str, what: str) -> Floats:
        if not (unit := unit or self.time_unit or "") and np.abs(values).max() > _SURELY_S:
            raise InputError(f"{_unitless(values, what)}: give --time-unit, such as ps or us")
        return _scaled(values, TIME, unit or "s", what)

    def metres_in(self, table: TextTable, column: int, unit: str) -> Floats:
        if table.has_units(column):
            return table.quantities(column, LENGTH, unit or self.unit or "")
        name = table.header[column] if table.header else f"column {column + 1}"
        return self.metres(table.numbers(column), unit, f"{name} in {table.path}")

    def hertz_in(self, table: TextTable, column: int, unit: str) -> Floats:
        if table.has_units(column):
            return table.quantities(column, FREQUENCY, unit or self.frequency_unit or "")
        return self.hertz(table.numbers(column), unit, f"the frequency in {table.path}")

    def seconds_in(self, table: TextTable, column: int, unit: str) -> Floats:
        if table.has_units(column):
            return table.quantities(column, TIME, unit or self.time_unit or "")
        return self.seconds(table.numbers(column), unit, f"the time in {table.path}")

    def stated_frequencies(self, count: int) -> Floats:
        if not self.frequencies:
            raise InputError("the frequency is not in the file: give --frequencies, such as 44GHz")
        ends = [FREQUENCY.parse(end) for end in self.frequencies.split(":")]
        if len(ends) != min(count, 2):
            form = "FIRST:LAST" if count > 1 else "one frequency"
            raise InputError(
                f"the scan has {count} frequencies, unlike {self.frequencies}: give {form}"
            )
        return np.linspace(ends[0], ends[-1], count)


def _unitless(values: Any, what: str) -> str:
    return f"{what} runs from {np.min(values):g} to {np.max(values):g} with no unit"


def _scaled(values: Any, kind: Kind, unit: str, what: str) -> Floats:
    if (size := kind.size_of(unit)) is None:
        raise InputError(f"{unit!r} is not a unit for {what}: use {', '.join(kind.units)}")
    if np.iscomplexobj(values):
        raise InputError(f"{what} is complex, and so cannot be {kind.name}: choose another")
    numbers = np.asarray(values, float)
    if not np.isfinite(numbers).all():
        raise InputError(f"{what} holds a value that is NaN or infinite: correct it")
    # Dividing by 1000 gives the float nearest to the true value, unlike multiplying by 0.001.
    return np.asarray(numbers / round(1 / size) if size < 0.02 else numbers * size)
