"""A scan in a CSV file: one row to a position and frequency or time, or else a matrix."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from echobench.errors import InputError
from echobench.io.scans.matrix import is_matrix, read_matrix
from echobench.io.scans.names import columns_of
from echobench.io.scans.places import coordinates
from echobench.io.scans.rows import Rows, from_rows
from echobench.io.scans.settings import GRID_OPTIONS, ImportSettings
from echobench.io.scans.source import Source
from echobench.io.scans.values import value_columns, values_in
from echobench.io.tables import TextTable, words

SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
PIECE_BYTES = 4_000_000


def read_sheet(path: Path, settings: ImportSettings, stack: ExitStack) -> Source:
    """The sweeps can be read until `stack` is closed."""
    pieces = partial(TextTable.pieces, path, PIECE_BYTES, settings.dialect)
    first = next(pieces())
    if is_matrix(first.header):
        return read_matrix(pieces(), settings, stack)

    settings.refuse("it is for arrays", "data", "axes", "channels", "header", "index")
    laid_out = "positions", *GRID_OPTIONS, "times", "sample_rate"
    settings.refuse(f"{path.name} has a row for each position and frequency or time", *laid_out)
    # Beside a frequency, a time is the clock's.
    in_frequency = columns_of("frequency", first.header) or settings.frequencies
    swept = "time" if columns_of("time", first.header) and not in_frequency else "frequency"
    units = columns_of(swept, first.header)
    if len(units) > 1:
        names = " and ".join(first.header[column] for column in units)
        raise InputError(f"{path}: {names} may both be the {swept}: rename one with --columns")
    if units:
        settings.refuse(f"{path.name} has a column of frequencies", "frequencies")
    parts = value_columns(first, settings.parameter, swept == "time")
    if swept == "time" and len(parts) > 1:
        raise InputError(f"{path} has complex values and no frequency: give --frequencies")
    numbered = [i for i, name in enumerate(first.header) if words(name) == ["point"]]
    to_si = settings.seconds_in if swept == "time" else settings.hertz_in

    def rows_of(table: TextTable) -> Rows:
        keys = coordinates(table, settings, *parts.values())
        if numbered:
            keys["point"] = table.numbers(numbered[0])
        if units:
            samples = to_si(table, *next(iter(units.items())))
        else:
            samples = np.repeat(settings.stated_frequencies(1), table.shape[0])
        values = values_in(table, parts)
        return Rows(keys, samples, values, lambda row: f"line {table.lines[row]}")

    def read() -> Iterator[Rows]:
        return map(rows_of, pieces())

    if {"frequencies_hz", "sweeps_real"} <= set(first.header):  # An export, whose x is range.
        settings = settings.model_copy(update={"plane": settings.plane or "yz"})
    return from_rows(path, read, swept, settings)
