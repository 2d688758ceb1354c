"""Text tables as spreadsheets and people save them. pandas reads them, a piece at a time."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.files import open_text
from echobench.io import numerals
from echobench.io.table_layout import COMMENT, Dialect, Layout, words
from echobench.parsing import require_within
from echobench.units import Kind

__all__ = ["Dialect", "TextTable", "words"]

MAX_TEXT_BYTES = 500_000_000
"""Of a table that is read whole."""
MAX_LINE_BYTES = 50_000_000
SAMPLE_LINES = 200
SAMPLE_BYTES = 2_000_000
_AS_FOUND = Dialect()


@dataclass(frozen=True)
class TextTable:
    """Columns of cells, without titles, comments and empty rows or columns."""

    path: Path
    layout: Layout
    text: str
    """Its lines, of which all but the table's rows are made blank."""
    first_line: int

    @classmethod
    def read(cls, path: Path, dialect: Dialect = _AS_FOUND) -> "TextTable":
        if path.is_file():
            require_within(MAX_TEXT_BYTES, path.stat().st_size, path)
        return next(cls.pieces(path, -1, dialect))

    @classmethod
    def pieces(cls, path: Path, size: int, dialect: Dialect = _AS_FOUND) -> Iterator["TextTable"]:
        """The table in whole rows, about `size` characters at a time."""
        with open_text(path) as file:
            top = _top(file)
            try:
                layout = Layout.of(path, top, dialect)
            except csv.Error as error:
                raise InputError(f"{path} is not a table ({error}): save it as CSV") from None
            again = re.escape(layout.header_line) or "$"
            no_row = re.compile(rf'\n[ \t]*(?:"?(?:{COMMENT}).*|{again}[ \t]*|[ \t,;|"]+)(?=\n)')
            line, text = layout.first_line, "".join(top[layout.first_line - 1 :])
            while text := text + file.read(size) + file.readline(MAX_LINE_BYTES):
                rows = no_row.sub("\n", f"\n{text}\n")[1:]
                if rows.strip():
                    yield cls(path, layout, rows, line)
                line, text = line + text.count("\n"), ""

    @property
    def header(self) -> list[str]:
        """Empty if the table has none."""
        return self.layout.header

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._parsed), len(self.layout.kept)

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        return [self.cells(column) for column in range(self.shape[1])]

    def cells(self, column: int) -> tuple[str, ...]:
        codes, distinct = self._distinct(column)
        return tuple(np.array(distinct, object)[codes])

    @cached_property
    def lines(self) -> list[int]:
        """The number of each row's line in the file."""
        return [line for line, _ in self._rows()]

    def numbers(self, column: int) -> NDArray[Any]:
        """Real, or complex if cells are written as 1+2i or 1+2j."""
        if self._is_plain(parsed := self._parsed[self.layout.kept[column]].to_numpy()):
            return np.asarray(parsed, float)
        codes, distinct = self._distinct(column)
        values = numerals.read_all_complex(distinct)
        if values is None:
            values = self._read(column, codes, distinct)
        return (values if values.imag.any() else values.real)[codes]

    def matrix(self, columns: Sequence[int] | None = None) -> NDArray[Any]:
        columns = range(self.shape[1]) if columns is None else columns
        frame = self._parsed[[self.layout.kept[column] for column in columns]]
        parsed = frame.to_numpy()
        if self._is_plain(parsed):
            return np.asarray(parsed, float)
        if (values := numerals.read_all_complex(parsed.ravel().tolist())) is not None:
            return (values if values.imag.any() else values.real).reshape(parsed.shape)
        return np.column_stack([self.numbers(column) for column in columns])

    def has_units(self, column: int) -> bool:
        if self._parsed[self.layout.kept[column]].dtype.kind in "if":
            return False
        return any(numerals.split_unit(cell)[1] for cell in self._distinct(column)[1])

    def quantities(self, column: int, kind: Kind, unit: str = "") -> NDArray[np.float64]:
        """In SI, from cells that carry their own unit, such as `1mm`, or else have `unit`."""
        codes, distinct = self._distinct(column)
        bare, units = zip(*map(numerals.split_unit, distinct), strict=True)
        values = self._read(column, codes, bare).real
        for code, number in enumerate(values.tolist()):
            try:
                values[code] = kind.parse(f"{number} {units[code] or unit}")
            except InputError as error:
                line = self.lines[int(np.argmax(codes == code))]
                raise InputError(f"{self.path}, line {line}: {error}") from None
        return values[codes]

    def wrong(self, row: int, column: int, cause: str) -> InputError:
        name = (self.header and self.header[column]) or f"column {column + 1}"
        cell = self.cells(column)[row][:40]
        return InputError(f"{self.path}, line {self.lines[row]}, {name}: {cell!r} {cause}")

    def _frame(self, **options: Any) -> Any:
        import pandas as pd

        return pd.read_csv(
            io.BytesIO(self.text.replace("\0", "\ufffd").encode()),  # pandas ends a cell at a NUL.
            sep=self.layout.separator,
            names=range(self.layout.room + 1),
            skipinitialspace=True,
            low_memory=False,
            **options,
        )

    @cached_property
    def _parsed(self) -> Any:
        """pandas is told of no thousands mark, since it would then read `1.5` as 15."""
        import pandas as pd

        decimal, kept = self.layout.decimal or ".", self.layout.kept
        try:
            frame = self._frame(decimal=decimal, keep_default_na=False, na_values=[""])
        except pd.errors.ParserError:
            raise self._ragged() from None
        # A first row with too many cells gives them to the index.
        if not isinstance(frame.index, pd.RangeIndex) or frame.drop(columns=kept).count().any():
            raise self._ragged()
        return frame

    @cached_property
    def _written(self) -> Any:
        return self._frame(dtype=object, na_filter=False)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        lines = self.text.split("\n")
        reader = csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True)
        return ((self.first_line + reader.line_num - 1, row) for row in reader if row)

    def _ragged(self) -> InputError:
        kept, remedy = set(self.layout.kept), "correct the line, or give --separator"
        try:
            for line, row in self._rows():
                filled = {i for i, cell in enumerate(row) if cell}
                if filled - kept or len(row) > self.layout.room + 1:
                    found = f"{len(row)} cells, where other rows have {len(kept)}"
                    return InputError(f"{self.path}, line {line}: {found}: {remedy}")
        except csv.Error:
            pass
        line = self.first_line + self.text[: self.text.rfind('"')].count("\n")
        return InputError(f"{self.path}, line {line}: a quotation mark is never closed: remove it")

    def _is_plain(self, values: NDArray[Any]) -> bool:
        """Whether pandas has read every cell, and none could mean something else."""
        sure = values.dtype.kind == "i" or (values.dtype.kind == "f" and self.layout.decimal)
        return bool(sure and np.isfinite(values).all())

    def _distinct(self, column: int) -> tuple[NDArray[np.intp], list[str]]:
        """Positions and frequencies come again and again, and each is read only once."""
        cells = self._parsed[self.layout.kept[column]]
        if cells.dtype.kind != "O" or cells.hasnans:
            cells = self._written[self.layout.kept[column]]
        codes, distinct = cells.factorize()
        return codes, [str(cell).strip() for cell in distinct.tolist()]

    def _read(self, column: int, codes: NDArray[np.intp], cells: Sequence[str]) -> NDArray[Any]:
        def wrong(code: int, cause: str) -> InputError:
            return self.wrong(int(np.argmax(codes == code)), column, cause)

        decimal = ""
        values = np.empty(len(cells), complex)
        for code, cell in enumerate(cells):
            if not decimal and (mark := numerals.doubtful_mark(cell)):
                decimal = self._decimal(cells, mark)
                if not decimal:
                    remedy = "give --decimal point or --decimal comma"
                    raise wrong(code, f"may have thousands or decimals: {remedy}")
            try:
                values[code] = numerals.read_number(cell, decimal)
            except ValueError:
                if re.fullmatch(r"\([\d.,]+\)", cell):
                    raise wrong(code, "may be negative: write it without brackets") from None
                raise wrong(code, "is not a number: correct it, or remove the line") from None
        if not np.isfinite(values).all():
            raise wrong(int(np.isfinite(values).argmin()), "is too large: correct it")
        return values

    def _decimal(self, cells: Sequence[str], doubtful: str) -> str:
        """The decimal mark of a column with a cell such as `1.500`, if anything shows it."""
        if len(own := numerals.decimal_marks(cells)) == 1:
            return own.pop()
        if self.layout.decimal:
            return self.layout.decimal
        if self._marks:
            return next(iter(self._marks)) if len(self._marks) == 1 else ""
        # Semicolons come with decimal commas, and whoever writes 1.500 for 1.5 writes 2.000 for 2.
        whole = any(cell.lstrip("+-").isdigit() for cell in cells)
        separator = self.layout.separator
        in_doubt = doubtful == "," or separator == ";" or (whole and separator != ",")
        return "" if in_doubt else "."

    @cached_property
    def _marks(self) -> set[str]:
        distinct = (self._distinct(column)[1] for column in range(self.shape[1]))
        return numerals.decimal_marks(chain.from_iterable(distinct))


def _top(file: TextIO) -> list[str]:
    """The first lines: fewer if they are long, but enough to tell a header from the rows."""
    lines: list[str] = []
    size = 0
    for line in islice(iter(lambda: file.readline(MAX_LINE_BYTES), ""), SAMPLE_LINES):
        lines.append(line)
        size += len(line)
        if size > SAMPLE_BYTES and len(lines) > 4:
            break
    return lines
