"""Weka's ARFF tables: numeric and nominal attributes, with the class last.

liac-arff reads them. SciPy's reader takes neither escapes nor accents in a label. Neither writes
them here: liac-arff leaves a label such as `?` or `{a}` unquoted, which Weka then misreads.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import arff
import numpy as np

from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix
from echobench.errors import InputError
from echobench.files import read_text

MAX_BYTES = 1_000_000_000
LARGEST = 1e29
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,{}%'"]+|[{}'"]""")
_ESCAPES = {"\\": "\\\\", "'": "\\'", "%": "\\%", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_CAUSES = {
    arff.BadDataFormat: "does not have one value for each attribute",
    arff.BadNumericalValue: "has a value that is not a number",
    arff.BadNominalValue: "has a value that its attribute does not list",
    arff.BadAttributeName: "repeats the name of an attribute",
    arff.BadAttributeType: "needs a name, then numeric or {its, values}",
    arff.BadLayout: "is out of place or badly quoted: @relation, @attribute and @data come in turn",
}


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
    attributes, rows = _parsed(path)
    if len(attributes) < 2 or not isinstance(classes := attributes[-1][1], list):
        raise InputError(f"{path} needs attributes, and last a class such as {{wood, iron}}")
    rows = rows[~np.isnan(rows[:, -1])]
    if not len(rows):
        raise InputError(f"{path} has no row with a class after @data")
    columns: dict[str, Matrix] = {}
    for (name, kind), values in zip(attributes[:-1], rows.T, strict=False):
        if isinstance(kind, list):
            columns |= {f"{name}={each}": values == kind.index(each) for each in sorted(kind)}
        elif (np.abs(values) > LARGEST).any():
            raise InputError(f"{path}: {name} has a value that is infinite or over {LARGEST:g}")
        else:
            columns[name] = values
    table = np.column_stack([*columns.values()]).astype(np.float32)
    return ArffTable(tuple(columns), table, np.array(classes)[rows[:, -1].astype(int)])


def _parsed(path: Path) -> tuple[list[tuple[str, str | list[str]]], Matrix]:
    """Each attribute's name and kind, and the rows, with a nominal value as its number."""
    without_remarks = partial(re.sub, r"(?im)^[ \t]*(%|@relation).*", "")
    text, number, line = read_text(path, MAX_BYTES, without_remarks), 0, ""

    def lines() -> Iterator[str]:
        nonlocal number, line
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):  # noqa: B007
            yield _standard(line)

    try:
        file = arff.load(lines(), encode_nominal=True, return_type=arff.DENSE_GEN)
        rows = [np.array(row, float) for row in file["data"]]
    except (arff.ArffException, ValueError, csv.Error) as error:
        cause = _CAUSES.get(type(error), "is not valid ARFF")
        raise InputError(f"{path}, line {number}: {line.strip()[:60]!r} {cause}") from None
    return file["attributes"], np.reshape(rows, (-1, len(file["attributes"])))


def _standard(line: str) -> str:
    """Weka, unlike liac-arff, takes spaces for commas, a comment last, and 1.5 as an integer."""
    tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    match tokens:
        case [keyword, name, "{", *choices, "}"] if "?" not in choices:
            return f"{keyword} {name} {{{','.join(choices)}}}"
        case [keyword, name, kind] if keyword.lower() == "@attribute":
            numeric = kind.lower() in ("numeric", "real", "integer")
            return f"{keyword} {name} {'numeric' if numeric else 'unknown'}"
        case ["{", *pairs, "}"]:
            return f"{{{','.join(map(' '.join, zip(pairs[::2], pairs[1::2], strict=True)))}}}"
    return (" " if line.lstrip().startswith("@") else ",").join(tokens)


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z0-9_-]+", text)
    return text if plain else f"'{text.translate(str.maketrans(_ESCAPES))}'"
