"""Numbers as any country writes them: `1.234,5`, `1'234.5`, `1 234,5`, `0,1-0,2i`."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SPELLING = str.maketrans({"−": "-", "–": "-", "’": "'", "ʼ": "'"})  # noqa: RUF001
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[ed][+-]?\d+)?")
# Only India groups by twos, and only with commas.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(?:,\d\d)+(?=,))?([,.' _])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?"
)
_START = re.compile(r"\(?[+-]?[.,]?\d")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_COMPLEX = re.compile(r"\(?[-+\d.,e ]*\d[.,]? ?\*?[ij]\)?")
_WITH_UNIT = re.compile(r"(.*\d\.?) ?((?![ij]$)[^\W\d_]{1,3}|°)")
OTHER_MARK = {".": ",", ",": "."}


def _tidy(cell: str) -> str:
    """NFKC turns each kind of space into the plain one."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_SPELLING)
    return cell.lower()


def split_unit(cell: str) -> tuple[str, str]:
    """`1.5 mm` gives ("1.5", "mm"), and `1.5` gives ("1.5", "")."""
    match = _WITH_UNIT.fullmatch(_tidy(cell))
    return (match[1], match[2]) if match else (cell, "")


def is_number(cell: str) -> bool:
    """With or without a unit."""
    text = _tidy(split_unit(cell)[0])
    return any(form.fullmatch(text) for form in (_PLAIN, _GROUPED, _COMPLEX))


def is_complex(cell: str) -> bool:
    return bool(_COMPLEX.fullmatch(_tidy(cell)))


def starts_as_number(cell: str) -> bool:
    return bool(_START.match(_tidy(cell)))


def doubtful_mark(cell: str) -> str:
    """The mark in `1.500` or `1,500`, which may stand for thousands or decimals; else nothing."""
    match = _EITHER.fullmatch(_tidy(cell))
    return match[1] if match else ""


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that the cells prove. `0,5` proves the comma, and so does `1.500.000`."""
    marks: set[str] = set()
    for cell in cells:
        text = _tidy(split_unit(cell)[0])
        if _EITHER.fullmatch(text):
            continue
        if (grouped := _GROUPED.fullmatch(text)) and grouped[1] in OTHER_MARK:
            marks.add(OTHER_MARK[grouped[1]])
        elif is_number(text):
            marks.update(mark for mark in OTHER_MARK if mark in text)
    return marks


def read_number(cell: str, decimal: str) -> complex:
    """`decimal` settles a doubtful mark. Whatever is no number raises ValueError."""
    text = _tidy(cell)
    if _COMPLEX.fullmatch(text):
        text = text.replace(" ", "").replace("*", "").replace("+-", "-")
        return complex(text.replace(",", ".").replace("i", "j"))
    grouped = _GROUPED.fullmatch(text)
    if grouped and not (grouped[1] == decimal and _EITHER.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text):
        raise ValueError(cell)
    return float(text.replace(",", ".").replace("d", "e"))


def read_all_complex(cells: Sequence[Any]) -> NDArray[np.complex128] | None:
    """At once, if each is written as programs write them: `1+2i` or `(1+2j)`. Otherwise None."""
    try:
        text = "\n".join(cells).replace("i", "j")
        values = np.array(list(map(complex, text.split("\n"))))
    except (TypeError, ValueError):
        return None
    each_once = len(re.findall(r"j(?<=\dj)", text)) == len(values) == len(cells)
    return values if each_once and np.isfinite(values).all() else None
