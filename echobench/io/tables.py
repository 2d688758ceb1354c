"""Text tables as spreadsheets and people save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.files import read_text
from echobench.units import NUMBER, THOUSANDS_OR_DECIMAL, Kind

MAX_TEXT_BYTES = 500_000_000
SAMPLE_ROWS = 200
_STARTS_AS_NUMBER = re.compile(r"\(?[+−-]?[.,]?\d")
# A mark is surely one of thousands if it comes again, or another follows it.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.'])\d{3}(?:\1\d{3})*(?:\1\d{3}|(?!\1)[.,]\d+)")
_UNIT = re.compile(r"|[numc]?m|in|[kmgt]?hz|db|deg|rad")
_AXIS = re.compile(r"[xyz](?![a-z])", re.IGNORECASE)
_COMMENT = re.compile(r"```|[%!]|#(?![A-Z/0]+[!?]$|N/A$)")
_SPELLING = str.maketrans({"−": "-", "μ": "u"})


def words(name: str) -> list[str]:
    """`Y (µm)`, `y_um` and `y/UM` all give ["y", "um"]."""
    return re.findall(r"[^\W_]+", name.casefold().translate(_SPELLING))


@dataclass(frozen=True)
class TextTable:
    """Columns of cells, without titles, comments and empty rows or columns."""

    path: Path
    header: list[str]
    """Empty if the table has none."""
    columns: list[tuple[str, ...]]
    lines: list[int]

    @classmethod
    def read(cls, path: Path) -> "TextTable":
        return next(cls.pieces(path, None))

    @classmethod
    def pieces(cls, path: Path, length: int | None) -> Iterator["TextTable"]:
        """The table `length` rows at a time: as cells, text takes ten times its size."""
        rows = _rows(path)
        top = list(islice(rows, SAMPLE_ROWS))
        width, first = _body([cells for _, cells in top])
        if not width:
            raise InputError(f"{path} has no row of numbers")
        header = _header([cells for _, cells in top[:first] if len(cells) >= width], width)
        width, kept = max(width, len(header)), None
        body = (row for row in chain(top[first:], rows) if row[1] != header)
        while piece := list(islice(body, length)):
            for line, cells in piece:
                if len(cells) > width or (len(cells) < width and not header):
                    found = f"{len(cells)} cells, where other rows have {width}"
                    raise InputError(f"{path}, line {line}: {found}")
                cells += [""] * (width - len(cells))
            columns = list(zip(*(cells for _, cells in piece), strict=True))
            kept = kept or [i for i in range(width) if any(columns[i]) or (header and header[i])]
            names = header and [header[i] for i in kept]
            yield cls(path, names, [columns[i] for i in kept], [line for line, _ in piece])

    def numbers(self, column: int) -> NDArray[Any]:
        """Real, or complex if cells are written as 1+2i or 1+2j."""
        try:
            values: NDArray[Any] = np.array(self.columns[column], float)
        except ValueError:
            values = np.array(list(self._typed(column)))
            values = values if values.imag.any() else values.real
        if not np.isfinite(values).all():
            raise self.wrong(int(np.isfinite(values).argmin()), column, "is not a finite number")
        return values

    def matrix(self) -> NDArray[Any]:
        return np.column_stack([self.numbers(column) for column in range(len(self.columns))])

    def has_units(self, column: int) -> bool:
        endings = {cell[-1:] for cell in self.columns[column]} - set("ijIJ")
        return any(ending.isalpha() for ending in endings)

    def quantities(self, column: int, kind: Kind, unit: str = "") -> NDArray[np.float64]:
        """In SI, from cells that carry their own unit, such as `1mm`, or else have `unit`."""
        values = []
        for row, cell in enumerate(self.columns[column]):
            try:
                values.append(kind.parse(cell + unit * (not cell[-1:].isalpha())))
            except InputError as error:
                raise InputError(f"{self.path}, line {self.lines[row]}: {error}") from None
        return np.array(values)

    def wrong(self, row: int, column: int, cause: str) -> InputError:
        name = self.header[column] if self.header else f"column {column + 1}"
        cell = self.columns[column][row][:40]
        return InputError(f"{self.path}, line {self.lines[row]}, {name}: {cell!r} {cause}")

    def _typed(self, column: int) -> Iterator[complex]:
        for row, cell in enumerate(self.columns[column]):
            if THOUSANDS_OR_DECIMAL.fullmatch(cell) and not self._commas_are_decimal:
                raise self.wrong(row, column, "may have thousands or decimals: use a point")
            if NUMBER.fullmatch(cell):
                yield float(cell.replace(",", "."))
                continue
            plain = unicodedata.normalize("NFKC", cell).lower().translate(_SPELLING)
            if grouped := _GROUPED.fullmatch(plain):
                plain = plain.replace(grouped[1], "")
            plain = "".join(plain.split()).replace(",", ".")
            if re.fullmatch(r"\([^ij]*\)", plain):
                raise self.wrong(row, column, "may be negative: write it without brackets")
            try:
                yield complex(re.sub(r"\*?i(?=\)?$)", "j", plain))
            except ValueError:
                raise self.wrong(row, column, "is not a number") from None

    @cached_property
    def _commas_are_decimal(self) -> bool:
        """Whether some number in the table has a comma that cannot mark thousands."""
        with_commas = (cell.lower() for cell in chain(*self.columns) if "," in cell)
        numbers = filter(NUMBER.fullmatch, with_commas)
        return not all(map(THOUSANDS_OR_DECIMAL.fullmatch, numbers))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that is neither empty nor a comment."""
    # StringIO would take four bytes to a character.
    lines = io.TextIOWrapper(io.BytesIO(read_text(path, MAX_TEXT_BYTES).encode()), "utf-8")
    separator = _separator([line for line in islice(lines, SAMPLE_ROWS) if line.strip()])
    lines.seek(0)
    try:
        yield from _cells(lines, separator)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from None


def _cells(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        # A comment above the first numbers may be the header, as NumPy writes it.
        if cells and _COMMENT.match(cells[0]):
            cells[0] = cells[0].lstrip("#%!` ")
            if reader.line_num > 20 or _has_numbers(cells) or len(cells) < 2:
                continue
            cells = cells[1:] if separator == " " and not cells[0] else cells
        if cells:
            yield reader.line_num, cells


def _separator(sample: list[str]) -> str:
    """The first that splits most rows of numbers. A comma also marks decimals, so it comes late."""
    tail = [line.strip() for line in sample[len(sample) // 2 :]]
    for separator in "\t;|":
        if 2 * sum(separator in line for line in tail) > len(tail):
            return separator
    spaced = any(re.search(r"[^,\s] +[+-]?[.\d]", line) for line in tail)
    numeric = all(NUMBER.fullmatch(word.lower()) for line in tail for word in line.split()[1:])
    return " " if spaced and numeric else ","


def _header(above: list[list[str]], width: int) -> list[str]:
    """The last full row above the numbers, or the last two if one holds units."""
    if len(above) > 1 and all(_UNIT.fullmatch("".join(words(cell))) for cell in above[-1]):
        pairs = zip_longest(*above[-2:], fillvalue="")
        return [a if words(b) in ([], words(a)[-1:]) else f"{a} {b}" for a, b in pairs]
    return above[-1] if above and sum(map(bool, above[-1])) >= min(width, 2) else []


def _has_numbers(cells: list[str]) -> bool:
    return any(_STARTS_AS_NUMBER.match(cell) for cell in cells)


def _body(rows: list[list[str]]) -> tuple[int, int]:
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
