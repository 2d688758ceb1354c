"""Complex values from the columns or arrays that hold their parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.numerals import is_complex
from echobench.io.scans.names import labels_rows, meaning, value_part, value_words
from echobench.io.scans.source import some
from echobench.io.tables import TextTable

RENAME = "Rename them in the file, or with --columns"


def from_polar(
    size: NDArray[Any], phase: NDArray[Any], size_name: str, phase_name: str
) -> NDArray[Any]:
    """The names tell the units."""
    phase_words = value_words(phase_name.replace("°", " deg"))
    if not {"deg", "degrees", "rad", "radians"} & set(phase_words):
        raise InputError(f"the phase has no unit: call {phase_name.strip()} phase_deg or phase_rad")
    if "db" in value_words(size_name):
        size = 10 ** (size / 20)
    elif size.min() < 0:
        raise InputError(f"{size_name.strip()} is negative: if it is in dB, call it mag_db")
    in_radians = {"rad", "radians"} & set(phase_words)
    return np.asarray(size * np.exp(1j * (phase if in_radians else np.radians(phase))))


def value_columns(table: TextTable, parameter: str | None, pulsed: bool) -> dict[str, int]:
    """The columns of a long table that make up its values, by their part."""
    header = table.header
    others = [i for i, name in enumerate(header) if not (meaning(name)[0] or labels_rows(name))]
    others = [i for i in others if value_part(header[i]) != "point"]
    if parameter:
        others = [i for i in others if set(value_words(parameter)) <= set(value_words(header[i]))]
    if len(others) == 1 and (pulsed or is_complex(table.cells(others[0])[0])):
        return {"complex": others[0]}
    parts: dict[str, int] = {}
    for i in others:
        if (part := value_part(header[i])) and parts.setdefault(part, i) != i:
            raise InputError(
                f"{table.path} has both {header[parts[part]]} and {header[i]}: "
                "choose with --parameter, or rename one with --columns"
            )
    for needed in ("real", "imaginary"), ("size", "phase"), ("complex",):
        if all(part in parts for part in needed):
            return {part: parts[part] for part in needed}
    found = f"{table.path} has the columns {some(header, 12)}"
    if pulsed:
        raise InputError(f"{found}: name that of the signal with --parameter")
    whose = f"{parameter} needs" if parameter else "it needs"
    raise InputError(f"{found}: {whose} re and im, or mag (or mag_db) and phase_deg. {RENAME}")


def values_in(table: TextTable, columns: dict[str, int]) -> NDArray[Any]:
    first, *second = (table.numbers(column) for column in columns.values())
    if "phase" in columns:
        return from_polar(first, second[0], *(table.header[i] for i in columns.values()))
    return np.asarray(first + 1j * second[0]) if second else first
