"""A scan in a CSV file: one row to a position and frequency, or else a bare matrix."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.formats.arrays import Stored
from echobench.acquire.formats.text import Table, words
from echobench.errors import InputError
from echobench.rigs.thz.sources.cube import Cube, hertz_in, stated_frequencies
from echobench.rigs.thz.sources.places import from_table
from echobench.rigs.thz.sources.settings import ImportSettings, Source, meaning, some
from echobench.units import FREQUENCY

SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_PARTS = {
    "real": {"re", "real", "i"},
    "imaginary": {"im", "imag", "imaginary", "q"},
    "phase": {"phase", "angle", "ang", "deg", "rad"},
    "size": {"mag", "magnitude", "abs", "amplitude", "db"},
    "complex": {"value", "sweep", "sweeps", "s11", "s21", "s12", "s22"},
}


def read_sheet(path: Path, settings: ImportSettings) -> Source:
    table = Table.read(path)
    meant = [meaning(name) for name in table.header]
    if not any(role for role, _ in meant):
        matrix = np.column_stack([table.numbers(i) for i in range(len(table.columns))])
        return Cube(path, {"the table": Stored.of(matrix)}, settings).source()

    values, places = _values(table, settings.parameter), from_table(table, settings)
    swept = [
        hertz_in(table, i, unit, settings)
        for i, (role, unit) in enumerate(meant)
        if role == "frequency"
    ]
    swept = swept or [stated_frequencies(settings, 1).repeat(len(values))]
    if len(swept) > 1:
        raise InputError(f"{path} has two columns of frequencies")
    frequencies, columns = np.unique(swept[0], return_inverse=True)
    numbered = [i for i, name in enumerate(table.header) if words(name) == ["point"]]
    keys = np.column_stack([places.keys, *(table.numbers(i) for i in numbered)])
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    # Points keep the order in which the table first names them.
    rows, first = np.argsort(np.argsort(first))[inverse], np.sort(first)

    cells, counts = np.unique(rows * len(frequencies) + columns, return_counts=True)
    if counts.max() > 1 or len(cells) < len(first) * len(frequencies):
        gap = np.append(cells != np.arange(len(cells)), True).argmax()
        doubled = counts.max() > 1
        row, column = divmod(int(cells[counts.argmax()] if doubled else gap), len(frequencies))
        raise InputError(
            f"{path} has {'two rows' if doubled else 'no row'} for "
            f"{places.describe(first[row])} at {FREQUENCY.format(frequencies[column], 9)}"
        )
    sweeps = np.empty((len(first), len(frequencies)), complex)
    sweeps[rows, columns] = values
    return Source(frequencies, places[first], iter([(np.arange(len(first)), sweeps)]))


def _values(table: Table, parameter: str | None) -> NDArray[Any]:
    parts: dict[str, int] = {}
    for i, name in enumerate(table.header):
        said = set(words(name))
        part = next((part for part, names in _PARTS.items() if said & names), None)
        if not part or meaning(name)[0] or (parameter and parameter.lower() not in said):
            continue
        if part in parts:
            raise InputError(
                f"{table.path} has both {table.header[parts[part]]} and {name}: "
                "choose with --parameter"
            )
        parts[part] = i
    if {"real", "imaginary"} <= parts.keys():
        return np.asarray(table.numbers(parts["real"]) + 1j * table.numbers(parts["imaginary"]))
    if {"size", "phase"} <= parts.keys():
        size, phase = (table.numbers(parts[part]) for part in ("size", "phase"))
        size_words, phase_words = (words(table.header[parts[part]]) for part in ("size", "phase"))
        if (
            not {"deg", "degrees", "rad"} & set(phase_words)
            and "°" not in table.header[parts["phase"]]
        ):
            raise InputError(f"{table.path}: the phase has no unit: call it phase_deg or phase_rad")
        if "db" not in size_words and size.min() < 0:
            raise InputError(f"{table.path}: a magnitude is negative: if in dB, call it mag_db")
        size = 10 ** (size / 20) if "db" in size_words else size
        return np.asarray(
            size * np.exp(1j * (phase if "rad" in phase_words else np.radians(phase)))
        )
    if "complex" in parts:
        return table.numbers(parts["complex"])
    raise InputError(
        f"{table.path} has the columns {some(table.header, 12)}: "
        "it needs re and im, or mag (or mag_db) and phase_deg"
    )
