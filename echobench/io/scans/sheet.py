"""A scan in a CSV file: one row to a position and frequency, or else a bare matrix."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.arrays import Array
from echobench.io.scans.cube import Cube
from echobench.io.scans.names import frequency_columns, meaning, value_part
from echobench.io.scans.places import assemble, coordinates
from echobench.io.scans.settings import GRID_OPTIONS, ImportSettings
from echobench.io.scans.source import Places, Source, some
from echobench.io.tables import TextTable, words
from echobench.process.numerics import Complexes, Floats, Integers
from echobench.units import FREQUENCY

SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
PIECE_ROWS = 2_000_000


def read_sheet(path: Path, settings: ImportSettings) -> Source:
    """Rows may come in any order, so all their numbers are held."""
    pieces = TextTable.pieces(path, PIECE_ROWS)
    first = next(pieces)
    if not any(meaning(name)[0] for name in first.header):
        matrix = np.vstack([table.matrix() for table in chain([first], pieces)])
        return Cube(path, {"the table": Array.of(matrix)}, settings).source()

    settings.refuse("it is for arrays", "data", "axes", "channels")
    settings.refuse(f"{path.name} has columns of positions", "positions", *GRID_OPTIONS)
    points: dict[tuple[float, ...], int] = {}
    parts = [_parsed(table, settings, points) for table in chain([first], pieces)]
    roles = [*coordinates(first, settings)]
    places = assemble(dict(zip(roles, np.array(list(points)).T, strict=False)))
    frequencies = np.unique(np.concatenate([np.unique(swept) for _, swept, _ in parts]))
    cells = np.concatenate(
        [rows * len(frequencies) + np.searchsorted(frequencies, swept) for rows, swept, _ in parts]
    )
    _require_each_once(np.sort(cells), path, places, frequencies)
    sweeps = np.empty((len(points), len(frequencies)), np.complex64)
    sweeps.flat[cells] = np.concatenate([values for *_, values in parts])
    return Source(frequencies, places, iter([(np.arange(len(points)), sweeps)]))


def _parsed(
    table: TextTable, settings: ImportSettings, points: dict[tuple[float, ...], int]
) -> tuple[Integers, Floats, Complexes]:
    """Each row's point, frequency and value. New places are added to `points`, in order."""
    with np.errstate(over="ignore"):
        values = _values(table, settings.parameter).astype(np.complex64)
    units = frequency_columns(table.header)
    swept = [settings.hertz_in(table, column, unit) for column, unit in units.items()]
    if len(swept) > 1:
        raise InputError(f"{table.path} has two columns of frequencies")
    if swept:
        settings.refuse(f"{table.path.name} has a column of frequencies", "frequencies")
    # A column of point numbers tells repeated positions apart.
    numbered = [table.numbers(i) for i, name in enumerate(table.header) if words(name) == ["point"]]
    columns = *coordinates(table, settings).values(), *numbered
    keys = zip(*(each.tolist() for each in columns), strict=True)
    rows = np.array([points.setdefault(key, len(points)) for key in keys])
    return rows, swept[0] if swept else settings.stated_frequencies(1).repeat(len(rows)), values


def _require_each_once(cells: Integers, path: Path, places: Places, frequencies: Floats) -> None:
    wrong = np.flatnonzero(cells != np.arange(len(cells)))
    if len(wrong) or len(cells) < len(places.positions_m) * len(frequencies):
        at = int(wrong[0]) if len(wrong) else len(cells)
        doubled = at < len(cells) and bool(cells[at] < at)
        row, column = divmod(at - doubled, len(frequencies))
        raise InputError(
            f"{path} has {'two rows' if doubled else 'no row'} for "
            f"{places.describe(row)} at {FREQUENCY.format(frequencies[column], 9)}"
        )


def _values(table: TextTable, parameter: str | None) -> NDArray[Any]:
    parts: dict[str, int] = {}
    for i, name in enumerate(table.header):
        part = value_part(name)
        of_another = parameter and parameter.lower() not in words(name)
        if part in ("", "point") or meaning(name)[0] or of_another:
            continue
        if part in parts:
            other = table.header[parts[part]]
            raise InputError(f"{table.path} has both {other} and {name}: choose with --parameter")
        parts[part] = i
    if {"real", "imaginary"} <= parts.keys():
        return np.asarray(table.numbers(parts["real"]) + 1j * table.numbers(parts["imaginary"]))
    if {"size", "phase"} <= parts.keys():
        return _from_polar(table, parts["size"], parts["phase"])
    if "complex" in parts:
        return table.numbers(parts["complex"])
    raise InputError(
        f"{table.path} has the columns {some(table.header, 12)}: "
        "it needs re and im, or mag (or mag_db) and phase_deg"
    )


def _from_polar(table: TextTable, size_column: int, phase_column: int) -> NDArray[Any]:
    size, phase = table.numbers(size_column), table.numbers(phase_column)
    phase_words = words(table.header[phase_column].replace("°", " deg"))
    if not {"deg", "degrees", "rad"} & set(phase_words):
        raise InputError(f"{table.path}: the phase has no unit: call it phase_deg or phase_rad")
    if "db" in words(table.header[size_column]):
        size = 10 ** (size / 20)
    elif size.min() < 0:
        raise InputError(f"{table.path}: a magnitude is negative: if in dB, call it mag_db")
    return np.asarray(size * np.exp(1j * (phase if "rad" in phase_words else np.radians(phase))))
