"""Weka's ARFF tables: numeric and nominal attributes, with the class last.

SciPy's reader takes neither escapes nor accents in a nominal value, and labels may have both.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix
from echobench.errors import InputError
from echobench.files import read_text

MAX_BYTES = 1_000_000_000
LARGEST = 1e29
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,{}%'"]+|[{}'"]""")
_ESCAPES = {"\\": "\\\\", "'": "\\'", "%": "\\%", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
Choices = dict[str, int] | None
"""Of a nominal attribute, with their numbers."""


class ArffTable(NamedTuple):
    attributes: Sequence[str]
    values: Matrix
    """(row, column). A missing value is NaN. A nominal attribute has a column to a value."""
    labels: Names


def write_arff(path: Path, table: ArffTable, classes: Sequence[str]) -> None:
    """Tables that Weka is to use together need the same `classes`."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("@relation materials\n\n")
        file.writelines(f"@attribute {_quoted(name)} numeric\n" for name in table.attributes)
        file.write(f"@attribute material {{{','.join(map(_quoted, classes))}}}\n\n@data\n")
        numbers = "%.9g," * len(table.attributes)
        for row, label in zip(table.values, table.labels.tolist(), strict=True):
            file.write(f"{(numbers % tuple(row.tolist())).replace('nan', '?')}{_quoted(label)}\n")


def read_arff(path: Path) -> ArffTable:
    """Rows with no class are left out, as Weka leaves them out."""
    attributes: list[tuple[str, Choices]] = []
    rows, in_data = [], False
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path, MAX_BYTES)), 1):
        if not (tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]):
            continue
        try:
            if in_data:
                rows.append(_row(tokens, attributes))
            elif (keyword := tokens[0].lower()) == "@attribute":
                attributes.append(_attribute(tokens[1:]))
            elif not (in_data := keyword == "@data") and keyword != "@relation":
                raise ValueError(f"{tokens[0][:40]!r} is not @relation, @attribute or @data")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if len(attributes) < 2 or not (classes := attributes[-1][1]):
        raise InputError(f"{path} needs attributes, and last a class such as {{wood, iron}}")
    if not (rows := [row for row in rows if not np.isnan(row[-1])]):
        raise InputError(f"{path} has no row with a class after @data")
    values = np.array(rows)
    labels = np.array(list(classes))[values[:, -1].astype(int)]
    columns = [
        each
        for (name, choices), column in zip(attributes[:-1], values.T, strict=False)
        for each in (
            [(f"{name}={choice}", column == n) for choice, n in sorted(choices.items())]
            if choices
            else [(name, column)]
        )
    ]
    names, numbers = zip(*columns, strict=True)
    return ArffTable(names, np.column_stack(numbers).astype(np.float32), labels)


def _attribute(tokens: list[str]) -> tuple[str, Choices]:
    match tokens:
        case [name, "{", *choices, "}"]:
            return _text(name), {c: n for n, c in enumerate(dict.fromkeys(map(_text, choices)))}
        case [name, kind] if kind.lower() in ("numeric", "real", "integer"):
            return _text(name), None
    raise ValueError("an attribute needs a name, then numeric or {its, values}")


def _row(tokens: list[str], attributes: list[tuple[str, Choices]]) -> Matrix:
    if tokens[0] == "{":
        raise ValueError("sparse rows are not read: use Weka's SparseToNonSparse filter")
    if len(tokens) != len(attributes):
        raise ValueError(f"it has {len(tokens)} values for {len(attributes)} attributes")
    return np.array([_value(t, *each) for t, each in zip(tokens, attributes, strict=True)], "f4")


def _value(token: str, name: str, choices: Choices) -> float:
    if token == "?":
        return math.nan
    try:
        value = float(_text(token)) if choices is None else choices[_text(token)]
    except (ValueError, KeyError):
        value = math.inf
    if abs(value) > LARGEST:
        raise ValueError(f"{token[:40]} is not a value that {name} can have")
    return value


def _text(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) == 1:
        raise ValueError("a quotation mark is not closed")
    return re.sub(r"\\(.)", lambda match: _UNESCAPED.get(match[1], match[1]), token[1:-1])


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z0-9_-]+", text)
    return text if plain else f"'{text.translate(str.maketrans(_ESCAPES))}'"
