"""Where the numbers of a text table begin, and what its columns are called."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from echobench.errors import InputError
from echobench.io.numerals import decimal_marks, is_number, split_unit, starts_as_number

COMMENT = r"```|[%!]|#(?![A-Z/0]+[!?]|N/A\b)"
"""How a comment begins. A spreadsheet's `#REF!` is none."""
_UNIT = re.compile(r"|[numc]?m|in|[kmgt]?hz|[fpnum]?s|db|deg|rad|m?v|[pn]a|au")
_AXIS = re.compile(r"[xyz](?![a-z])", re.IGNORECASE)
_SPELLING = str.maketrans({"−": "-", "μ": "u"})
Rows = Sequence[list[str]]


def words(name: str) -> list[str]:
    """`Y (µm)`, `y_um` and `y/UM` all give ["y", "um"]."""
    return re.findall(r"[^\W_]+", name.casefold().translate(_SPELLING))


@dataclass(frozen=True)
class Dialect:
    """What a person says of a table. What is left empty is taken from the table."""

    separator: str = ""
    decimal: str = ""
    columns: tuple[str, ...] = ()
    """In place of the header."""


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    """Empty unless it is stated, or the first rows prove one mark and not the other."""
    header: list[str]
    header_line: str
    """As it is written, since a logger may repeat it."""
    kept: list[int]
    """The columns that are not empty."""
    room: int
    """The most cells in a row, with the empty ones at its end."""
    first_line: int

    @classmethod
    def of(cls, path: Path, top: Sequence[str], dialect: Dialect) -> "Layout":
        """From the first lines of the file."""
        separator = dialect.separator or _separator([line for line in top if line.strip()])
        numbered = {n: cells for n, line in enumerate(top) if (cells := _cells(line, separator))}
        lines, rows = list(numbered), list(numbered.values())
        width, first = _body(rows)
        if not width:
            remedy = "check that the scan was saved"
            if len(top) > 100:
                remedy = f"remove the {len(top)} or more lines above them"
            raise InputError(f"{path} has no row of numbers: {remedy}")
        header = _header(rows[:first], width)
        if not header and _has_corner(rows[first:]):
            header, first = rows[first], first + 1
        header_line = top[lines[first - 1]].strip() if header else ""
        body = rows[first:]
        above = rows[first - 1] if first and not header else []
        if len(above) == width - 1 > 0 and not _has_numbers(above) and _are_row_names(body):
            header = ["", *above]  # R gives its row names no heading.
        elif sum(bool(_AXIS.match(cell)) for cell in above) > 1 and not dialect.columns:
            raise InputError(
                f"{path}, line {lines[first - 1] + 1}: the header has {len(above)} cells and the "
                f"rows have {width}: put numbers with commas in quotes, or name each with --columns"
            )
        width = max(width, len(header))
        filled = {i for row in [header, *body] for i, cell in enumerate(row[:width]) if cell}
        kept = sorted(filled)
        names = header and [[*header, *[""] * width][i] for i in kept]
        if dialect.columns:
            names = _renamed(path, names or [f"V{i + 1}" for i in kept], dialect.columns)
        marks = decimal_marks(chain.from_iterable(row[:50] for row in body))
        decimal = dialect.decimal or (marks.pop() if len(marks) == 1 else "")
        room = max(len(split(line, separator)) for line in top[lines[first] :])
        return cls(separator, decimal, names, header_line, kept, max(room, width), lines[first] + 1)


def split(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _cells(line: str, separator: str) -> list[str]:
    """Without the empty ones at the end. A comment has none, unless it could be a header."""
    commented = re.match(rf'[\s"]*(?:{COMMENT})', line)
    cells = split(line.lstrip("#%!` ") if commented else line, separator)
    while cells and not cells[-1]:
        cells.pop()
    if separator == " " and not _has_numbers(cells):
        cells = _with_units_joined(cells)
    return [] if commented and (_has_numbers(cells) or len(cells) < 2) else cells


def _with_units_joined(cells: list[str]) -> list[str]:
    """Field solvers write `x [mm]  y [mm]`, where each unit belongs to the name before it."""
    joined: list[str] = []
    for cell in cells:
        if joined and cell[:1] in ("(", "[") and joined[-1][-1:] not in (")", "]"):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _separator(sample: list[str]) -> str:
    """Commas and spaces also stand within numbers, so they come last."""
    # Some analysers line up their columns with a tab after each comma.
    tail = [re.sub(r"([,;])\t", r"\1 ", line) for line in sample[len(sample) // 2 :]]
    for separator in "\t;|":
        if 2 * sum(separator in line.strip() for line in tail) > len(tail):
            return separator

    def share_of_numbers(separator: str) -> float:
        cells = [cell for line in tail[-20:] for cell in _cells(line, separator)]
        return sum(map(is_number, cells)) / max(len(cells), 1)

    return max(", ", key=share_of_numbers)


def _has_numbers(cells: list[str]) -> bool:
    return any(map(starts_as_number, cells))


def _body(rows: Rows) -> tuple[int, int]:
    """The usual width of the rows that hold numbers, and the first of those rows."""
    numeric = [i for i, cells in enumerate(rows) if _has_numbers(cells)]
    if not numeric:
        return 0, 0
    width = Counter(len(rows[i]) for i in reversed(numeric)).most_common(1)[0][0]
    # A title such as `Points;21;21` looks like data, but stands above a header that names an axis.
    headers = (i for i in range(numeric[-1]) if i not in numeric and len(rows[i]) >= width)
    start = next((i for i in headers if any(map(_AXIS.match, rows[i]))), 0)
    first = next((i for i in numeric if i >= start and len(rows[i]) == width), numeric[-1])
    # Rows of numbers straight above belong to the table, even if they are short of a cell.
    while first - 1 in numeric and 2 * sum(_has_numbers([c]) for c in rows[first - 1]) > width:
        first -= 1
    return width, first


def _header(above: Rows, width: int) -> list[str]:
    """The last full row above the numbers, or the last two if one holds units."""
    above = [cells for cells in above if len(cells) >= width]
    if len(above) > 1 and all(_UNIT.fullmatch("".join(words(cell))) for cell in above[-1]):
        pairs = zip_longest(*above[-2:], fillvalue="")
        return [a if words(b) in ([], words(a)[-1:]) else f"{a} {b}" for a, b in pairs]
    return above[-1] if above else []


def _renamed(path: Path, names: list[str], stated: Sequence[str]) -> list[str]:
    """After a last `...`, the columns keep their names."""
    if stated[-1] == "..." and len(stated) <= len(names):
        return [*stated[:-1], *names[len(stated) - 1 :]]
    if len(stated) != len(names):
        raise InputError(
            f"{path} has {len(names)} columns, and --columns names {len(stated)}: name each one"
        )
    return list(stated)


def _has_corner(rows: Rows) -> bool:
    """Whether the first row is a header of numbers, such as `,0,1,2` or `y_mm,75e9,76e9`."""
    if len(rows) < 2 or not _has_numbers(rows[1][:1]):
        return False
    has_units = [bool(split_unit(cells[-1])[1]) for cells in rows[:2]]
    return not _has_numbers(rows[0][:1]) or (has_units == [True, False] and len(rows[0]) > 2)


def _are_row_names(body: Rows) -> bool:
    names = [cells[0] for cells in body]
    return names == [str(n + 1) for n in range(len(names))] or not _has_numbers(names)
