"""The traces of one position in a CSV file, as Keysight, R&S and other analysers save them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.files import open_text, read_text
from echobench.io.numerals import is_complex
from echobench.io.scans.names import COORDINATES, DECIBELS, meaning
from echobench.io.scans.settings import ImportSettings
from echobench.io.scans.source import some
from echobench.io.table_layout import COMMENT, Layout
from echobench.io.tables import Dialect, TextTable, words
from echobench.io.traces import MAX_BYTES, Traces, from_pairs, joined, standard_name

SUFFIXES = (".csv", ".dat", ".txt", ".tsv", ".prn")
TOP_LINES, SAMPLE_ROWS = 200, 12
_BEGIN = re.compile(r'^[ \t]*"?begin\b[ _]?([^\s,;"]*).*', re.IGNORECASE | re.MULTILINE)
_END = re.compile(r'^[ \t]*"?end\b.*', re.IGNORECASE | re.MULTILINE)
_ROW = re.compile(r'[\s,;]*"?\s*[-+]?[.,]?\d')
_COMMENT = re.compile(rf'\s*"?(?:{COMMENT})')
_SETTING = re.compile(r'[,;\t]\s*"?[-+]?[.,]?\d')
# A FieldFox names its columns in comments.
_FIELDFOX = re.compile(r"(?i)! ?DATA (freq[^,\n]*)(,.*)\n! ?FREQ UNIT (\w+).*(\n(?:!.*\n)*)BEGIN")
_PARAMETER = re.compile(r"(?<![a-z0-9])s(\d\d|\d+[_,]\d+|[(\[]\d+,\d+[)\]])(?!\d)", re.IGNORECASE)
_PARTS = {
    "db": "db|logm|mlog",
    "magnitude": "linmag|linm|mlin|magnitude|mag|abs|amplitude|amp",
    "real": "real|re",
    "imaginary": "imaginary|imag|im",
    "degrees": "degrees?|deg",
    "radians": "radians?|rad",
    "phase": "phase|angle|ang",
}
_ANY_PART = re.compile(rf"(?i)(?<![a-z])(?:{'|'.join(_PARTS.values())}|log|lin|u)(?![a-z])|°")
_FORMS = {("real", "imaginary"): "ri", ("db", "angle"): "db", ("magnitude", "angle"): "ma"}
_SAVE_AGAIN = "save the traces as real and imaginary parts, or as Touchstone"
_NAME_THEM = (
    "if they are one trace's two parts, name them with --columns, as f_hz,re,im or f_hz,db,deg or "
    f"f_hz,mag,deg. Otherwise {_SAVE_AGAIN}"
)


class _Column(NamedTuple):
    number: int
    part: str
    trace: str
    """Its heading without the part, such as Trc1_S21."""
    parameter: str


def is_trace_table(path: Path, dialect: Dialect) -> bool:
    """Whether it has frequencies and traces, and is neither a table of positions nor a matrix."""
    with open_text(path) as file:
        top = "".join(islice(iter(lambda: file.readline(100_000), ""), TOP_LINES))
    try:
        _, table = next(_tables(top, path, dialect))
    except InputError:
        return False
    header = table.header
    if any(meaning(name)[0] in COORDINATES for name in header) or not stimulus_columns(header):
        return False
    return any(part_of(name) or _PARAMETER.search(name) or "Formatted" in name for name in header)


def tables_in(path: Path, dialect: Dialect) -> list[tuple[str, TextTable]]:
    """Each has a title. A Keysight file has one for each channel, between BEGIN and END."""
    return list(_tables(read_text(path, MAX_BYTES), path, dialect))


def read_trace_table(path: Path, settings: ImportSettings) -> Traces:
    tables = tables_in(path, settings.dialect)
    blocks = [(title, _traces(table, settings)) for title, table in tables]
    return joined(blocks, settings.parameters)


def _tables(text: str, path: Path, dialect: Dialect) -> Iterator[tuple[str, TextTable]]:
    text = _FIELDFOX.sub(r"\4BEGIN\n\1 \3\2", re.sub(r"\r\n?", "\n", text).rstrip("\x1a"))
    lines_before, found = 0, False
    parts = _END.split(text)
    for count, part in enumerate(parts, 1):
        begin = _BEGIN.search(part)
        skipped = lines_before + (part.count("\n", 0, begin.end()) if begin else 0)
        lines = [""] * skipped + part[begin.end() if begin else 0 :].split("\n")
        if table := _table(lines, path, dialect):
            found = True
            yield (begin and begin[1].removesuffix("_DATA")) or f"CH{count}", table
            if begin and count == len(parts):
                raise InputError(f"{path} is cut short, for its BEGIN has no END: save it again")
        lines_before += part.count("\n")
    if not found:
        raise InputError(f"{path} has no row of numbers: save the trace again")


def _table(lines: list[str], path: Path, dialect: Dialect) -> TextTable | None:
    filled = [n for n, line in enumerate(lines) if line.strip(" \t,;")]
    # A title may begin with a date, but then no row follows it.
    pairs = zip(filled, [*filled[1:], *filled[-1:]], strict=True)
    first = next((n for n, m in pairs if _ROW.match(lines[n]) and _ROW.match(lines[m])), None)
    if first is None:
        return None
    # The header is the last line of words above the rows, or the last two if one holds units.
    above = [n for n in filled if n < first and re.search(r"[^\W\d_]", lines[n])]
    names = [n for n in above[-2:-1] if not (_COMMENT.match(lines[n]) or _SETTING.search(lines[n]))]
    rows = [n for n in filled if n >= first and not _COMMENT.match(lines[n])]
    kept = {*names, *above[-1:], *rows}
    lines = [line if n in kept else "" for n, line in enumerate(lines)]
    layout = Layout.of(path, lines[: first + SAMPLE_ROWS], dialect)
    return TextTable(
        path, layout, "\n".join([*lines[layout.first_line - 1 :], ""]), layout.first_line
    )


def stimulus_columns(header: list[str]) -> dict[int, str]:
    """Their numbers, each with its unit. Anritsu has one for each trace, as in FREQ1.GHZ."""
    named = {
        i: meaning(re.sub(r"(?i)stimulus|(?<=freq)\d+", _plain, h)) for i, h in enumerate(header)
    }
    return {i: unit for i, (role, unit) in named.items() if role == "frequency"}


def _plain(found: re.Match[str]) -> str:
    return "" if found[0].isdigit() else "freq"


def _spaced(heading: str) -> str:
    """With its part as a word by itself. Older R&S analysers write reTrc1_S21."""
    return re.sub(r"^(re|im|db|mag|ang)(?=Trc|Mem)", r"\1:", DECIBELS.sub(" db ", heading))


def part_of(heading: str) -> str:
    """R&S calls degrees `ang`."""
    text = re.sub(r"(?i)^ang:|°", " deg ", _spaced(heading))
    found = (
        part
        for part, names in _PARTS.items()
        if re.search(rf"(?i)(?<![a-z])({names})(?![a-z])", text)
    )
    return next(found, "")


def _traces(table: TextTable, settings: ImportSettings) -> Traces:
    path, header = table.path, table.header
    if not (units := stimulus_columns(header)):
        found = f"the columns {some(header, 8)}" if header else f"{table.shape[1]} unnamed columns"
        raise InputError(
            f"{path} has {found}, and no frequency or time. Name them with --columns, "
            "as f_hz,re,im or f_hz,db,deg or f_hz,mag,deg, or as time_ps,signal"
        )
    frequencies, *others = (settings.hertz_in(table, i, unit) for i, unit in units.items())
    if not all(np.array_equal(each, frequencies) for each in others):
        raise InputError(f"{path} has traces at different frequencies: save one channel to a file")
    columns = [_column(i, name) for i, name in enumerate(header) if i not in units]
    pairs = _pairs(columns)
    # NumPy and MATLAB write both parts in one cell.
    whole = [each for each in columns if not pairs and is_complex(table.cells(each.number)[-1])]
    if not (pairs or whole):
        # To rename columns that say what they are would make a phase of something else.
        remedy = _SAVE_AGAIN if any(c.part or c.parameter for c in columns) else _NAME_THEM
        raise InputError(
            f"{path} has the columns {some(header, 8)}, and no trace with a phase: {remedy}"
        )
    # A trace goes by its S-parameter, unless another has the same.
    firsts = whole or [first for first, _ in pairs]
    counts = Counter(first.parameter for first in firsts)
    names = [a.parameter if a.parameter and counts[a.parameter] == 1 else a.trace for a in firsts]
    traces = [table.numbers(each.number) for each in whole]
    values = np.column_stack(traces or [_values(table, *pair) for pair in pairs]).astype(complex)
    return Traces.checked(path, frequencies, [_or_trace(name) for name in names], values)


def _or_trace(name: str) -> str:
    """For columns called only re and im, or REAL1 and IMAG1."""
    return name if name.strip("0123456789") else f"trace{name}"


def _column(number: int, heading: str) -> _Column:
    trace = re.sub(r"\(\W*\)|\[\W*\]", "", _ANY_PART.sub("", _spaced(heading))).strip(" :_-/.")
    parameter = _PARAMETER.search(heading)
    return _Column(
        number, part_of(heading), trace, standard_name(parameter[0]) if parameter else ""
    )


def _pairs(columns: list[_Column]) -> list[tuple[_Column, _Column]]:
    """The two parts of a trace; or else two traces of a parameter, as magnitude and phase."""
    pairs: list[tuple[_Column, _Column]] = []
    for key in "trace", "parameter":
        for name in dict.fromkeys(getattr(each, key) for each in columns):
            alike = [each for each in columns if getattr(each, key) == name]
            for parts in _FORMS if name or key == "trace" else ():
                firsts, seconds = ([c for c in alike if _kind(c) == part] for part in parts)
                if firsts and len(firsts) == len(seconds):
                    pairs += zip(firsts, seconds, strict=True)
                    columns = [each for each in columns if each not in alike]
                    break
    return pairs


def _kind(column: _Column) -> str:
    return "angle" if column.part in ("degrees", "radians", "phase") else column.part


def _values(table: TextTable, first: _Column, second: _Column) -> NDArray[Any]:
    a, b = (table.numbers(column.number).real for column in (first, second))
    if second.part == "phase":
        raise InputError(
            f"{table.path}: {table.header[second.number]} has no unit: name all columns with "
            "--columns, and this one deg or rad, as in f_hz,db,deg"
        )
    if first.part == "magnitude" and a.min() < 0:
        cause = "is a negative magnitude: if it is in dB, say so with --columns, as in f_hz,db,deg"
        raise table.wrong(int(a.argmin()), first.number, cause)
    # An analyser fills the second column with zeros if the trace's format has only one.
    if a.any() and not b.any() and len(b) > 2 and not words(first.trace):
        raise InputError(
            f"{table.path}: {table.header[second.number]} is zero throughout, so the trace has no "
            "phase: save it in the polar or Smith format, or as Touchstone"
        )
    b = np.degrees(b) if second.part == "radians" else b
    return from_pairs(a, b, _FORMS[first.part, _kind(second)])
