"""Antenna positions from a table, from file names, or from a stated grid."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.scans.names import COORDINATES, labels_rows, meaning, value_part
from echobench.io.scans.plane import scan_plane
from echobench.io.scans.settings import ImportSettings
from echobench.io.scans.source import Places, some
from echobench.io.tables import TextTable, words
from echobench.process.numerics import Floats
from echobench.process.sar.scan import Lattice
from echobench.units import ANGLE, LENGTH

_VALUE = r"[-+mp]?\d+(?:[.,p]\d+)?(?: ?(?:[nuμc]m|mm|m(?![a-z])|in(?![a-z])))?"
_NUMBER = re.compile(r"(port|ant|antenna|element|point)(no|nr|number|id)?|no?|nr|number|id")
_IN_NAME = re.compile(rf"(?:(?<![a-z])|(?<=\d[nuμcm]m))([xyz])[=_ ]?({_VALUE})")


def assemble(columns: Mapping[str, Floats], plane: str | None = None) -> Places:
    """From coordinates by name. `plane` names the two that become y and z, if that is stated."""
    zeros = np.broadcast_to(0.0, len(next(iter(columns.values()))))
    senders = [columns.get(axis, zeros) for axis in "xyz"]
    antennas = [np.column_stack(senders)]
    if any(name.startswith("receiver") for name in columns):
        pairs = zip("xyz", senders, strict=True)
        antennas.append(np.column_stack([columns.get(f"receiver {a}", same) for a, same in pairs]))
    if not plane and not np.ptp(columns.get("rotation", 0)):
        plane = "xy" if "z" not in columns and np.ptp(senders[0]) else scan_plane(antennas[0])
        if plane != "yz" and "z" in columns:
            plane = scan_plane(np.vstack(antennas))  # Its receivers may surround the scene.
    notes = []
    if plane and plane != "yz":
        # A gantry's height says nothing of the distance to the scene, so range counts from there.
        order = {"xy": [2, 0, 1], "xz": [1, 0, 2]}[plane]
        origin = np.array([np.median(senders[order[0]]), 0, 0])
        antennas, notes = [each[:, order] - origin for each in antennas], [plane_note(plane)]
    receivers = antennas[1] if len(antennas) > 1 else None
    return Places(antennas[0], receivers, notes, columns.get("rotation"))


def radians(angles: Floats, unit: str, what: str) -> Floats:
    if (
        not (size := ANGLE.size_of(unit))
        or np.iscomplexobj(angles)
        or not np.isfinite(angles).all()
    ):
        raise InputError(f"{what} must hold finite angles, in deg or rad")
    return np.asarray(angles.astype(float) * size)


def plane_note(plane: str) -> str:
    return f"{plane[0]} and {plane[1]} are taken as the plane of the scan, here y and z"


def coordinates(table: TextTable, settings: ImportSettings, *skip: int | None) -> dict[str, Floats]:
    """`skip` are columns that are known to hold something else."""
    named = {i: meaning(name) for i, name in enumerate(table.header)} or _unheaded(table, skip)
    columns: dict[str, Floats] = {}
    for i, (role, unit) in named.items():
        if role in columns:
            raise InputError(f"{table.path} has two columns for {role}: rename one with --columns")
        if role in COORDINATES:
            columns[role] = settings.metres_in(table, i, unit)
        elif role == "rotation":
            columns[role] = radians(table.numbers(i), unit, f"{table.header[i]} in {table.path}")
    unread = [name for i, name in enumerate(table.header) if not named[i][0] and i not in skip]
    unread = [name for name in unread if not labels_rows(name)]
    # One axis makes a line scan, unless another column could be the second by another name.
    second = len(columns) == 1 and not all(map(value_part, unread))
    if second or not columns or any(words(name)[:1] in (["x"], ["y"], ["z"]) for name in unread):
        raise InputError(
            f"{table.path} has the columns {some(table.header, 12)}: call the positions y_mm and "
            "z_mm, or use another unit in their place, and a turntable's angle rotation_deg. "
            "--columns renames them, and - skips one"
        )
    return columns


def numbered(table: TextTable, settings: ImportSettings) -> Places:
    """The places of ports or numbered files, in the order of a column that numbers them, if any."""
    titles = ["".join(words(name)) for name in table.header]
    column = next((i for i, title in enumerate(titles) if _NUMBER.fullmatch(title)), None)
    places = assemble(coordinates(table, settings, column), settings.plane)
    cells = () if column is None else table.cells(column)
    numbers = [int(found[0]) for cell in cells if (found := re.search(r"\d{1,9}", cell))]
    # Names such as Tx1 and Rx1 are no numbering.
    return places[np.argsort(numbers)] if len(set(numbers)) == table.shape[0] else places


def _unheaded(table: TextTable, skip: Sequence[int | None]) -> dict[int, tuple[str, str]]:
    """Without a header, two columns are y and z, and three are x, y and z."""
    rest = [i for i in range(table.shape[1]) if i not in skip]
    remedy = "give it a header, such as file,y_mm,z_mm, or name its columns with --columns"
    if len(rest) not in (2, 3):
        raise InputError(f"{table.path} has {table.shape[1]} columns and no header: {remedy}")
    if _counts([cells[0] for cells in table.columns], 0):
        raise InputError(
            f"{table.path}, line {table.lines[0]} may number the columns, as pandas does: "
            "give the table a header such as y_mm,z_mm, in place of that line if so"
        )
    if len(rest) == 3 and table.shape[0] > 2 and _counts(table.columns[rest[0]], 0, 1):
        raise InputError(f"{table.path}, column {rest[0] + 1} may number the rows: {remedy}")
    return {i: (axis, "") for i, axis in zip(rest, "xyz"[-len(rest) :], strict=True)}


def _counts(cells: Sequence[str], *starts: int) -> bool:
    return any(list(cells) == [str(start + n) for n in range(len(cells))] for start in starts)


def first_number(pairs: NDArray[Any], count: int, name: str) -> int:
    """Of the antennas in (channel, 2) `pairs`. They count from 1, unless the list has a 0."""
    first = int(pairs.min() != 0)
    if pairs.shape[1:] != (2,) or not np.isin(pairs, np.arange(count) + first).all():
        raise InputError(
            f"{name} is no list of channels: give two columns of antenna numbers, up to {count}"
        )
    return first


def paired(antennas: Places, pairs: NDArray[Any], name: str) -> Places:
    """`pairs` is (channel, 2): the numbers of a transmitter and a receiver among `antennas`."""
    count = len(antennas.positions_m)
    first = first_number(pairs, count, name)
    if first and pairs.max() < count:
        raise InputError(f"{name} may count from 0 or from 1: list only the antennas that it uses")
    senders, receivers = antennas.positions_m[pairs.T.astype(int) - first]
    return Places(senders, receivers, [*antennas.notes, f"antennas are numbered from {first}"])


def from_names(files: Sequence[Path], settings: ImportSettings) -> dict[Path, dict[str, str]]:
    """The coordinates, as typed, in each name that has some."""
    stems = {file: file.stem.casefold() for file in files}
    if not settings.names:
        return {file: found for file in files if (found := dict(_IN_NAME.findall(stems[file])))}
    pattern = re.escape(
        re.sub(r"\.(s\d+p|ts|csv|tsv|dat|txt|prn|ci?ti?)$", "", settings.names.casefold())
    )
    pattern = re.sub(r"\\\{([xyz])\\\}", lambda match: f"(?P<{match[1]}>{_VALUE})", pattern)
    with suppress(re.error):
        compiled = re.compile(pattern.replace(r"\*", ".*?"))
        if compiled.groups:
            return {file: m.groupdict() for file in files if (m := compiled.fullmatch(stems[file]))}
    raise InputError(f"--names takes a name with {{y}} and {{z}} in it once, not {settings.names}")


def from_typed(typed: Mapping[Path, Mapping[str, str]], settings: ImportSettings) -> Places:
    """Bare numbers count steps if there is a step, or else have the stated unit."""
    columns = {}
    for axis in sorted({axis for found in typed.values() for axis in found}):
        if lacking := [file.name for file, found in typed.items() if axis not in found]:
            raise InputError(
                f"no {axis} is in the name of {some(lacking)}, unlike the others: rename it"
            )
        texts = [found[axis] for found in typed.values()]
        example = next(iter(typed)).name
        if not settings.names and all(text[0] == "-" for text in texts):
            raise InputError(
                f"the - after {axis} in {example} may be a minus or a dash: "
                "show which with --names, such as y{y}_z{z} or y-{y}_z-{z}"
            )
        texts = [re.sub(r"^m", "-", re.sub(r"(?<=\d)[p,]", ".", t)).lstrip("p") for t in texts]
        step, unit = settings.step_along(axis), settings.unit or ""
        if not (step or unit or all(text[-1].isalpha() for text in texts)):
            raise InputError(
                f"the {axis} in names such as {example} has no unit: give --unit, such as mm, "
                "or --step if it counts steps"
            )
        columns[axis] = np.array([_length(text, step, unit) for text in texts])
    return assemble(columns, settings.plane)


def _length(text: str, step: float | None, unit: str) -> float:
    if text[-1].isalpha():
        return LENGTH.parse(text)
    return float(text) * step if step else LENGTH.parse(text + unit)


def first_gap(places: Places) -> str:
    """The first empty place of a grid that is mostly full, or else nothing."""
    y, z = (Lattice.fit(places.positions_m[:, axis], 1e-8) for axis in (1, 2))
    if not (y and z) or y.size * z.size > 2 * len(y.indices):
        return ""
    empty = np.ones((z.size, y.size), bool)
    empty[z.indices, y.indices] = False
    if not empty.any():
        return ""
    row, column = np.argwhere(empty)[0]
    place = np.array([[0, y.origin + y.step * column, z.origin + z.step * row]]).round(9)
    return Places(place).describe(0) + f" and {empty.sum() - 1:,} more" * bool(empty.sum() > 1)


def stated_shape(settings: ImportSettings, found: str, also: str = "") -> dict[str, int]:
    """The grid of points that come as a plain list."""
    pairs = re.findall(r"([xyz])\s*=\s*([1-9]\d{0,7})\b", (settings.shape or "").lower())
    renamed = {"x": "y", "y": "z"} if "x" in dict(pairs) and not (settings.y or settings.z) else {}
    shape = {renamed.get(axis, axis): int(count) for axis, count in pairs}
    if not shape or "x" in shape or len(shape) != (settings.shape or "").count("="):
        raise InputError(
            f"{found}: give a table with --positions, {also}or a grid such as "
            "--shape z=11,y=21 --step 1mm --order snake"
        )
    if min(shape.values()) > 1 < len(shape) and not settings.order:
        raise InputError("say whether every other row runs backwards: --order snake or raster")
    return shape


def stated_axis(axis: str, count: int, settings: ImportSettings) -> Floats:
    span, step = getattr(settings, axis), settings.step_along(axis)
    if span:
        ends = [LENGTH.parse(end) for end in span.split(":")]
        if len(ends) != 2 and count > 1:
            raise InputError(f"--{axis} takes FIRST:LAST, such as -50mm:50mm, not {span}")
        return np.linspace(ends[0], ends[-1], count)
    if step is None and count > 1:
        raise InputError(f"{axis} has {count} points and no scale: give --step or --{axis}")
    return np.arange(count, dtype=np.float64) * (step or 0.0)


def grid(axes: Mapping[str, Floats], settings: ImportSettings) -> Places:
    """Every combination, with the first axis slowest."""
    if math.prod(map(len, axes.values())) > 1e8:
        raise InputError("the grid has over 100,000,000 points: check --shape and --axes")
    meshes = [mesh.copy() for mesh in np.meshgrid(*axes.values(), indexing="ij")]
    if settings.order == "snake" and len(meshes) == 2:
        meshes[1][1::2] = meshes[1][1::2, ::-1]
    return assemble({axis: mesh.ravel() for axis, mesh in zip(axes, meshes, strict=True)})


def stated_grid(shape: Mapping[str, int], settings: ImportSettings) -> Places:
    return grid({axis: stated_axis(axis, n, settings) for axis, n in shape.items()}, settings)


def first_repeat(places: Places) -> tuple[int, int] | None:
    """The first two rows that are at the same place, to a nanometre."""
    angles = [] if places.angles_rad is None else [places.angles_rad]
    keys = np.column_stack([*places.antennas, *angles]).round(9) + 0.0
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    again = np.flatnonzero(first[inverse] != np.arange(len(inverse)))
    return (int(first[inverse[again[0]]]), int(again[0])) if len(again) else None
