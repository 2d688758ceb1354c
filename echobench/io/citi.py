"""CITIfiles, as HP, Agilent and Keysight analysers and simulators save them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.files import head, read_text
from echobench.io.traces import MAX_BYTES, Traces, from_pairs, joined, ports_of, standard_name

SUFFIXES = (".cti", ".citi", ".cit", ".d1", ".d2")
FORMS = {"RI": "ri", "MAGANGLE": "ma", "MA": "ma", "DBANGLE": "db", "DB": "db"}
_AGAIN = "correct it, or save the file again"
Lines = Iterator[tuple[int, str]]
Rows = NDArray[np.float64]


@dataclass
class _Package:
    """A file has one or more. Its blocks of numbers come in the order of its declarations."""

    name: str = ""
    variables: list[tuple[str, int]] = field(default_factory=list)
    """Each one's name and count."""
    lists: list[Rows] = field(default_factory=list)
    arrays: list[tuple[str, str]] = field(default_factory=list)
    """Each one's name and form."""
    blocks: list[tuple[int, Rows]] = field(default_factory=list)
    """Each one's first line and numbers."""


def is_citi(path: Path) -> bool:
    """By its name, or else by its first word, since some are saved as .txt or .dat."""
    with suppress(OSError):  # Whoever reads it will say why it cannot be read.
        return path.suffix.lower() in SUFFIXES or head(path, 8) == b"CITIFILE"
    return False


def read_citi(path: Path, wanted: Sequence[str] = ()) -> Traces:
    """`wanted` are parameters, which choose among packages that are swept differently."""
    packages = [each for each in _packages(path) if each.arrays]
    if not packages:
        raise InputError(f"{path} declares no DATA, as a CITIfile does: {_AGAIN}")
    return joined([(each.name, _traces(each, path)) for each in packages], wanted)


def _packages(path: Path) -> list[_Package]:
    text = read_text(path, MAX_BYTES).rstrip("\x1a")
    stripped = (line.partition("!")[0].strip() for line in re.split(r"\r\n?|\n", text))
    lines = ((n, line) for n, line in enumerate(stripped, 1) if line and line[0] != "#")
    packages = [_Package()]
    for number, line in lines:
        package, (keyword, *rest) = packages[-1], line.split()
        match keyword.upper(), rest:
            case "CITIFILE", _:
                packages.append(_Package())
            case "NAME", [name, *_]:
                package.name = name
            case "VAR", [name, _, count] if re.fullmatch(r"\d{1,9}", count, re.ASCII):
                package.variables.append((name, int(count)))
            case "DATA", [*name_parts, form] if name_parts:
                package.arrays.append((standard_name("".join(name_parts)), form.upper()))
            case "VAR_LIST_BEGIN", _:
                package.lists.append(_block(lines, "VAR_LIST_END", number, path).ravel())
            case "SEG_LIST_BEGIN", _:
                segments = _block(lines, "SEG_LIST_END", number, path)
                package.lists.append(_spread(segments, len(text), f"{path}, line {number}"))
            case "BEGIN", _:
                package.blocks.append((number, _block(lines, "END", number, path)))
            case "VAR" | "DATA", _:
                raise InputError(f"{path}, line {number}: {line[:40]!r} is incomplete: {_AGAIN}")
    return packages


def _block(lines: Lines, end: str, first: int, path: Path) -> Rows:
    rows: list[list[float]] = []
    for number, line in lines:
        if line.upper() == end:
            return np.array(rows, ndmin=2)
        try:
            rows.append(
                [float(cell) for cell in line.upper().replace(",", " ").removeprefix("SEG").split()]
            )
        except ValueError:
            rows.append([])
        if not rows[-1] or len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"{path}, line {number}: {line[:40]!r} is no row of numbers like the rest: {_AGAIN}"
            )
    raise InputError(f"{path}, line {first}: no {end} follows, so it is cut short: save it again")


def _spread(segments: Rows, most: int, where: str) -> Rows:
    """Each segment is a start, a stop and a count."""
    if segments.shape[1] != 3 or not (segments[:, 2].min() >= 1 and segments[:, 2].sum() <= most):
        raise InputError(f"{where}: its segments do not fit the file: {_AGAIN}")
    return np.concatenate([np.linspace(start, stop, int(n)) for start, stop, n in segments])


def _traces(package: _Package, path: Path) -> Traces:
    names = [name for name, _ in package.variables]
    swept = next((i for i, name in enumerate(names) if name.lower().startswith("freq")), None)
    if swept is None or len(package.lists) != len(names):
        raise InputError(
            f"{path} lists no frequencies under VAR FREQ: save a sweep over frequency, with them"
        )
    frequencies = package.lists[swept]
    for (name, count), listed in zip(package.variables, package.lists, strict=True):
        if count != len(listed):
            raise InputError(f"{path}: VAR {name} has {len(listed)} values, not {count}: {_AGAIN}")
        if count > 1 and name != names[swept]:
            raise InputError(f"{path} also sweeps {name}: save each of its values in its own file")
    if len(package.blocks) != len(package.arrays):
        found = f"{len(package.arrays)} DATA arrays and holds {len(package.blocks)}"
        raise InputError(f"{path} declares {found}: {_AGAIN}")
    traces = []
    for (name, form), (line, rows) in zip(package.arrays, package.blocks, strict=True):
        if len(rows) != len(frequencies) or not 1 <= rows.shape[1] <= 2:
            raise InputError(
                f"{path}, line {line}: {name} has {len(rows)} rows of {rows.shape[1]} numbers, "
                f"for {len(frequencies)} frequencies: {_AGAIN}"
            )
        if form in FORMS and rows.shape[1] == 2:
            traces.append((name, from_pairs(rows[:, 0], rows[:, 1], FORMS[form])))
    # Simulators add their ports' impedances and propagation constants.
    traces = [each for each in traces if ports_of(each[0])] or traces
    if not traces:
        raise InputError(f"{path}: {package.arrays[0][0]} has no phase: save it in the form RI")
    found_names, values = zip(*traces, strict=True)
    return Traces.checked(path, frequencies, found_names, np.column_stack(values))
