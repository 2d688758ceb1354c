"""A table that is a matrix of samples, perhaps with labels above it and to its left."""

import re
import string
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io import numerals
from echobench.io.arrays import Array
from echobench.io.scans.cube import Cube
from echobench.io.scans.names import COORDINATES, labels_rows, meaning, value_part
from echobench.io.scans.places import radians
from echobench.io.scans.settings import SURELY_HZ, TIME, ImportSettings
from echobench.io.scans.source import Source, some
from echobench.io.tables import TextTable
from echobench.units import ANGLE, FREQUENCY, LENGTH, Kind

NAME = "the table"
Labels = Literal["counter", "likely", "no"]
_KINDS = {"frequency": FREQUENCY, "time": TIME, "rotation": ANGLE}
_KINDS |= dict.fromkeys(COORDINATES, LENGTH)
_NAME_THEM = "--columns, such as y_mm,z_mm,f_ghz,re,im or y_mm,z_mm,... before a matrix"


def is_matrix(header: list[str]) -> bool:
    """Otherwise the header names a position, or the parts of a value, in each row."""
    if "".join(header).strip() in string.ascii_uppercase:  # A spreadsheet's own letters, or none.
        return True
    series = _series(header)
    numbered = set(chain(*series))
    others = [name for i, name in enumerate(header) if i not in numbered]
    parts, roles = set(map(value_part, others)), {meaning(name)[0] for name in others} - {""}
    if {"real", "imaginary"} <= parts or {"size", "phase"} <= parts:
        return False
    return not roles or (bool(series) and not ("frequency" in roles and roles & {*COORDINATES}))


def _series(header: list[str]) -> list[list[int]]:
    """The columns that are named alike but for a number, such as V1, V2, V3 or 75e9, 76e9.

    There may be a second series, if it holds the imaginary parts of the first.
    """
    alike = defaultdict[str, list[int]](list)
    for i, name in enumerate(header):
        if numerals.is_number(name):
            alike[""].append(i)
        elif re.search(r"\d", name):
            alike[re.sub(r"-?[\d.]+", "0", name)].append(i)
    long = [columns for pattern, columns in alike.items() if len(columns) > 2 or not pattern]
    long.sort(key=lambda columns: value_part(header[columns[0]]), reverse=True)
    parts = [value_part(header[columns[0]]) for columns in long]
    if len(long) != 1 and not (parts == ["real", "imaginary"] and len(long[0]) == len(long[1])):
        return []
    parameters = [re.search(r"(?i)s[1-4][1-4]", header[i]) for i in long[0]]
    different = {match[0] for match in parameters if match}
    return [] if all(parameters) and len(different) > 1 else long


def read_matrix(pieces: Iterator[TextTable], settings: ImportSettings, stack: ExitStack) -> Source:
    """The matrix goes through a temporary file, so that it need not fit in memory."""
    settings.refuse("a table holds one matrix", "data")
    first = next(pieces)
    body, labels, skip = _parts(first, settings)
    imaginary = _series(first.header)[1:]
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    beside: dict[str, list[NDArray[Any]]] = {name: [] for name in labels}
    count, is_complex, heading = 0, False, first.matrix(body)[0]
    for table in chain([first], pieces):
        values = table.matrix(body) + (1j * table.matrix(imaginary[0]) if imaginary else 0)
        # A script that appends to the file writes the header again each time.
        rows = (values != heading).any(axis=1) if skip else slice(None)
        with np.errstate(over="ignore"):
            block = values[rows].astype(np.complex64)
        file.write(block.tobytes())
        count, is_complex = count + len(block), is_complex or bool(block.imag.any())
        for name, column in labels.items():
            beside[name].append(_label_column(table, column, name, settings)[rows])
    file.flush()
    if not count:
        raise InputError(f"{first.path} has no row below its header: leave out --header")
    matrix = Array.mapped(file, np.dtype(np.complex64), (count, len(body)))
    arrays = {NAME: matrix if is_complex else matrix.real}
    for name, parts in beside.items():
        if meaning(name)[0]:
            arrays[name] = replace(
                Array.of(np.concatenate(parts)), units=_si(_KINDS[meaning(name)[0]])
            )
        else:
            arrays |= _named_labels(name, np.concatenate(parts))
    arrays |= _header_labels(first, body, skip)
    # Other tables, such as one of positions, have their own separator and columns.
    rest = settings.model_copy(update={"data": NAME, "separator": None, "columns": None})
    source = Cube(first.path, arrays, rest).source()
    if skip:
        source.notes.append(f"line {first.lines[0]} labels the columns, and holds no echoes")
    if "index" in labels:
        source.notes.append("the first column labels the rows, and holds no echoes")
    return source


def _parts(table: TextTable, settings: ImportSettings) -> tuple[list[int], dict[str, int], int]:
    """The matrix's columns, the columns of labels by name, and how many rows head it."""
    header, series = table.header, _series(table.header)
    body = series[0] if series else list(range(table.shape[1]))
    row_names = not any(map(numerals.is_number, table.cells(0)))
    if body[0] == 0 and len(body) > 1 and (row_names or (header and labels_rows(header[0]))):
        body = body[1:]
    within = set(chain(body, *series))
    beside = {name: i for i, name in enumerate(header) if i not in within and not labels_rows(name)}
    labels = {name: i for name, i in beside.items() if meaning(name)[0] in _KINDS}
    swept = any(meaning(name)[0] in ("frequency", "time") for name in labels)
    if len(beside) > 1 and len(labels) < 2 and not swept:
        raise InputError(
            f"{table.path} has the columns {some(beside)} beside its matrix: name the positions "
            "with --columns, such as y_mm,z_mm,... (a - skips one)"
        )
    if 0 not in within and not labels and not row_names:
        labels = {"index": 0}
    values = table.matrix(body)
    if not (settings.header or settings.columns):
        _require_ordered(table, [header[i] for i in body if header])

    skip = bool(settings.header) and not header
    if settings.header is None and not header:
        above = _judge(values[0], values[1:])
        if min(values.shape) > 2 and _judge(values[1:, 0], values[1:, 1:]) != "no":
            with_corner = _judge(values[0, 1:], values[1:, 1:])
            above = above if with_corner == "no" else with_corner
        if above == "likely":
            raise InputError(
                f"{table.path}, line {table.lines[0]}: {_shown(values[0])} may label the columns: "
                "give --header, or --no-header if they are echoes"
            )
        skip = above == "counter"
    values = values[int(skip) :]
    open_question = body[0] == 0 and settings.index is not False and len(body) > 1 and len(values)
    if open_question and _has_index(table, values, settings):
        body, labels = body[1:], {"index": 0}
    return body, labels, int(skip)


def _require_ordered(table: TextTable, labels: list[str]) -> None:
    """A row of echoes whose first cell is spoilt looks like a header with a corner."""
    if labels and all(map(numerals.is_number, labels)):
        values = _numbers_in(table, labels)
        steps = np.diff(values.real)
        if values.imag.any() or not ((steps > 0).all() or (steps < 0).all()):
            raise InputError(
                f"{table.path}, line {table.first_line - 1} begins with {table.header[0]!r}: "
                "correct that if the line holds echoes, or give --header if it labels the columns"
            )


def _numbers_in(table: TextTable, header: list[str]) -> NDArray[Any]:
    bare = [numerals.split_unit(cell)[0] for cell in header]
    marks = numerals.decimal_marks(bare)
    decimal = marks.pop() if len(marks) == 1 else table.layout.decimal or "."
    try:
        return np.array([numerals.read_number(cell, decimal) for cell in bare])
    except ValueError as error:
        raise InputError(f"{table.path}: {error} in its header is no number: correct it") from None


def _has_index(table: TextTable, values: NDArray[Any], settings: ImportSettings) -> bool:
    for column in range(1, min(4, values.shape[1] - 1)):
        if len(values) > 5 and _is_regular(values[:, column]):
            raise InputError(
                f"{table.path}, column {column + 1}: {_shown(values[:, column])} look like "
                f"positions or frequencies: give {_NAME_THEM}; or --no-index if all are echoes"
            )
    beside = "counter" if settings.index else _judge(values[:, 0], values[:, 1:])
    # Rows that pandas has appended one by one all have the index 0.
    if beside == "no" and values[:, 1:].imag.any() and set(table.cells(0)[-len(values) :]) == {"0"}:
        beside = "likely"
    if beside == "likely":
        raise InputError(
            f"{table.path}, column 1: {_shown(values[:, 0])} may label the rows: give --index if "
            f"all else is echoes, --no-index if these are too, or {_NAME_THEM}"
        )
    return beside == "counter"


def _judge(edge: NDArray[Any], rest: NDArray[Any]) -> Labels:
    """Whether the first row or column of a matrix is labels, going by how unlike the rest it is."""
    if edge.imag.any() or not rest.size:
        return "no"
    edge, steps = edge.real, np.diff(edge.real)
    whole = not (edge % 1).any() and bool((rest.real % 1).any())
    unlike = bool(rest.imag.any()) or whole
    if edge[0] in (0, 1) and (steps == 1).all():
        return "counter" if len(edge) > (1 if unlike else 7) else "likely"
    if not steps.any():
        return "no"
    ordered = len(edge) > 7 and ((steps > 0).all() or (steps < 0).all())
    return "likely" if unlike or ordered or _is_regular(edge) else "no"


def _is_regular(values: NDArray[Any]) -> bool:
    """An axis of a raster takes up to three different steps: on, back, and none."""
    steps = np.diff(values.real)
    if values.imag.any() or not steps.any():
        return False
    usual = np.median(np.abs(steps[steps != 0]))
    return len(np.unique(np.rint(10 * steps / usual))) <= min(3, len(steps) // 2)


def _shown(values: NDArray[Any]) -> str:
    return ", ".join(f"{value:g}" for value in values[:4].real) + ", ..." * (len(values) > 4)


def _si(kind: Kind) -> str:
    return next(unit for unit, size in kind.units.items() if size == 1)


def _label_column(table: TextTable, column: int, name: str, settings: ImportSettings) -> Any:
    """In SI, if its name says what it holds."""
    role, unit = meaning(name)
    if not role:
        return np.zeros(table.shape[0]) if table.has_units(column) else table.numbers(column)
    if role == "rotation":
        return radians(table.numbers(column), unit, f"{name} in {table.path}")
    read = {"frequency": settings.hertz_in, "time": settings.seconds_in}.get(role)
    return (read or settings.metres_in)(table, column, unit)


def _named_labels(name: str, values: NDArray[Any]) -> dict[str, Array]:
    """Options such as --y can then name them."""
    return {"frequency" if values.real.min() >= SURELY_HZ else name: Array.of(values)}


def _header_labels(table: TextTable, body: list[int], skip: int) -> dict[str, Array]:
    if skip:
        return _named_labels("header", table.matrix(body)[0].real)
    cells = [table.header[i] for i in body] if table.header else []
    if not cells or not all(map(numerals.is_number, cells)):
        return {}
    units = [numerals.split_unit(cell)[1] for cell in cells]
    values = _numbers_in(table, cells).real
    for name, kind in ("frequency", FREQUENCY), ("time", TIME), ("header", LENGTH):
        sizes = [kind.size_of(unit) for unit in units]
        if all(sizes):
            return {name: replace(Array.of(values * np.array(sizes)), units=_si(kind))}
    return _named_labels("header", values)
