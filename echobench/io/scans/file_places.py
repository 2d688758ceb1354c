"""Where each file of a folder was measured: by a table, by its name, or by its number."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from echobench.errors import InputError
from echobench.io.scans import places as where
from echobench.io.scans.settings import GRID_OPTIONS, ImportSettings
from echobench.io.scans.source import Places, some
from echobench.io.tables import TextTable, words
from echobench.io.touchstone import is_touchstone

TABLE = "positions.csv"
_ALLOW = "or allow it with --irregular"


def positions_table(folder: Path, settings: ImportSettings) -> Path | None:
    if not settings.positions:
        return next((path for path in folder.iterdir() if path.name.lower() == TABLE), None)
    for path in folder / settings.positions, Path(settings.positions):
        if path.is_file():
            return path
    raise InputError(f"there is no table {settings.positions}: correct --positions")


def place_files(
    folder: Path, files: list[Path], settings: ImportSettings
) -> tuple[list[Path], Places]:
    """Those of `files` that have a position, and the positions."""
    table = positions_table(folder, settings)
    if table and (settings.positions or not (settings.names or settings.shape)):
        used, places = _listed(files, settings.table(table), settings)
        settings.refuse(f"{table.name} gives the positions", *GRID_OPTIONS)
        why = f"not listed in {table.name}"
    elif not settings.shape and (typed := where.from_names(files, settings)):
        used, places = list(typed), where.from_typed(typed, settings)
        settings.refuse("the files' names give the positions", "order", "y", "z")
        why = "named without a position"
        if not settings.irregular and (gap := where.first_gap(places)):
            raise InputError(f"{folder} has no file for {gap}: add it, {_ALLOW}")
    elif settings.names:
        raise InputError(
            f"no file is named like {settings.names}: found {some(_names(files), 3)}. "
            "Correct --names"
        )
    else:
        found = f"{folder} has {len(files):,} files ({some(_names(files), 3)}) and no {TABLE}"
        shape = where.stated_shape(settings, found, "a pattern such as --names scan_{z}_{y}, ")
        _check_numbering(files, math.prod(shape.values()))
        return files, where.stated_grid(shape, settings)
    if not settings.irregular and (twins := where.first_repeat(places)):
        names = " and ".join(used[row].name for row in twins)
        raise InputError(f"{names} are both at {places.describe(twins[0])}: remove one, {_ALLOW}")
    if spare := _names(sorted(set(files) - set(used))):
        if not settings.irregular:
            raise InputError(f"{some(spare)}: in {folder} but {why}. Move it out, {_ALLOW}")
        places.notes.append(f"left out, as {why}: {some(spare)}")
    return used, places


def _listed(
    files: list[Path], table: TextTable, settings: ImportSettings
) -> tuple[list[Path], Places]:
    titles = ["".join(words(name)) for name in table.header]
    named = [i for i, title in enumerate(titles) if re.match("file|name$", title)]
    endings = tuple({file.suffix.lower() for file in files})
    named += [i for i, cells in enumerate(table.columns) if cells[0].lower().endswith(endings)]
    if not named:
        places = where.numbered(table, settings)
        _check_numbering(files, len(table.lines))
        note = f"{table.path.name} has no column `file`: its rows follow the numbering"
        places.notes.append(note)
        return files, places
    column = named[0]
    places = where.assemble(where.coordinates(table, settings, column), settings.plane)
    exact, loose = {file.name: file for file in files}, dict[str, list[Path]]()
    for file in files:
        loose.setdefault(_key(file.name, endings), []).append(file)
    used, missing = dict[Path, int](), []
    for cell, line in zip(table.columns[column], table.lines, strict=True):
        name = PureWindowsPath(cell).name
        found = [exact[name]] if name in exact else loose.get(_key(name, endings), [])
        if not found:
            missing.append(cell or f"a file with no name (line {line})")
        elif len(found) > 1:
            choices = " or ".join(_names(found))
            raise InputError(
                f"{table.path}, line {line}: {cell} may be {choices}: write the whole name"
            )
        elif used.setdefault(found[0], line) != line:
            lines = f"lines {used[found[0]]} and {line}"
            raise InputError(f"{table.path} lists {cell} twice, on {lines}: remove one")
    if missing:
        raise InputError(
            f"{some(missing)}: listed in {table.path} but missing from the folder. "
            "Add it, or remove its row"
        )
    return list(used), places


def _check_numbering(files: list[Path], count: int) -> None:
    """Files that are placed by their order must have one counter, with no gap and no repeat."""
    pieces = [in_number_order(file.stem) for file in files]
    usual = Counter(tuple(each[::2]) for each in pieces).most_common(1)[0][0]
    if odd := [f for f, each in zip(files, pieces, strict=True) if tuple(each[::2]) != usual]:
        raise InputError(f"{some(_names(odd))}: named unlike the other files. Move it out")
    counters = [list(map(int, each)) for each in zip(*(p[1::2] for p in pieces), strict=True)]
    counters = [each for each in counters if len(set(each)) > 1]
    if len(counters) != 1 and len(files) > 1:
        raise InputError(
            f"names such as {files[0].name} have no single counter to put them in order: "
            f"give --names, such as scan_{{z}}_{{y}}, or list them in a column `file` of {TABLE}"
        )
    for i, step in enumerate(np.diff(counters[0]) if counters else ()):
        before, after = files[i].name, files[i + 1].name
        if step == 0:
            raise InputError(f"{before} and {after} have the same number: move one out")
        if step > 1 and len(files) != count:
            lacking = counters[0][i] + 1
            raise InputError(
                f"number {lacking} is missing, between {before} and {after}: add its file, or "
                f"list the files and their positions in {TABLE}"
            )
    if len(files) != count:
        ends = f"from {files[0].name} to {files[-1].name}"
        raise InputError(
            f"there are {count:,} positions and {len(files):,} files, {ends}: "
            "add or remove files, or correct --shape or the table of positions"
        )


def in_number_order(name: str) -> list[str | int]:
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def _key(name: str, endings: tuple[str, ...]) -> str:
    """Spreadsheets drop leading zeros, and people drop the ending and mind no case."""
    stem = Path(name).stem if name.lower().endswith(endings) or is_touchstone(Path(name)) else name
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", stem.casefold())


def _names(files: Sequence[Path]) -> list[str]:
    return [file.name for file in files]
