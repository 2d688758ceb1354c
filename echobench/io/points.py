"""A list of points to measure, from a table as people save it."""

import re
from pathlib import Path

import numpy as np

from echobench.acquire.aperture import Coordinates
from echobench.acquire.plan import MAX_POINTS
from echobench.errors import InputError
from echobench.io.numerals import starts_as_number
from echobench.io.tables import TextTable, words
from echobench.parsing import shortened
from echobench.process.numerics import Floats
from echobench.units import ANGLE, LENGTH

_ROTATION = "rotation", "rot", "angle", "turntable", "theta", "phi", "θ", "φ"
_COLUMN = re.compile(
    rf"(?:pos|position)?(?P<axis>[xyz]|{'|'.join(_ROTATION)})(?:pos|position|axis|angle)?"
    r"(?P<unit>|[nucm]?m|in|inch(?:es)?|deg(?:rees?)?|m?rad(?:ians?)?)"
)
_LONG_UNITS = re.compile(r"(?<=in)ch(es)?|(?<=deg)rees?|(?<=rad)ians?")
_REMARKS = {"", "n", "no", "nr", "index", "id", "point", "number", "name", "label", "note", "notes"}
_REMARKS |= {"comment", "comments", "remark", "remarks"}
_EXAMPLE = "such as y_mm, z_mm and rotation_deg"


def read_points(path: Path) -> Coordinates:
    """The header names the axes. Units are in the header or in the cells: none is guessed."""
    table = TextTable.read(path)
    if len(table.lines) > MAX_POINTS:
        raise InputError(f"{path} has over {MAX_POINTS:,} points")
    columns: Coordinates = {}
    for number, name in enumerate(table.header):
        spelling = "".join(words(name.replace("°", " deg").replace("º", " deg")))
        named = _COLUMN.fullmatch(spelling)
        if not named:
            # An axis by an unknown name would stand still all night.
            if spelling not in _REMARKS and starts_as_number(table.cells(number)[0]):
                raise InputError(
                    f"{path}: the column {shortened(name, 60)!r} is no axis: name the columns "
                    f"after their axes and units, {_EXAMPLE}, and take other numbers out"
                )
            continue
        axis = "rotation" if named["axis"] in _ROTATION else named["axis"]
        if axis in columns:
            raise InputError(f"{path} has two columns for {axis}")
        columns[axis] = _values(table, number, axis, _LONG_UNITS.sub("", named["unit"]))
    if not columns:
        raise InputError(f"{path} needs a header that names its axes and units, {_EXAMPLE}")
    return columns


def _values(table: TextTable, column: int, axis: str, unit: str) -> Floats:
    kind = ANGLE if axis == "rotation" else LENGTH
    if table.has_units(column):
        return table.quantities(column, kind, unit).round(12)
    size = kind.size_of(unit)
    if size is None:
        raise InputError(
            f"{table.path}: the column for {axis} needs the unit of {kind.name}: "
            f"call it {axis}_{kind.shown_in[-1]}, say"
        )
    numbers = table.numbers(column)
    if np.iscomplexobj(numbers):
        raise table.wrong(int(np.flatnonzero(numbers.imag)[0]), column, "is not a real number")
    return np.asarray(numbers * size).round(12)
