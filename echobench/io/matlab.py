"""The arrays in a MATLAB file, also those within structs and cell arrays.

A field is called `scan/y`. Cells of one shape are stacked, and so are the fields of a struct array:
3 x 4 cells of 21 values each give one array of 3 x 4 x 21.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import IO, Any, TypeAlias

import h5py
import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.stored import (
    MAX_COMPRESSION,
    SAVE_AGAIN,
    Array,
    attribute,
    from_dataset,
    require_backed,
    require_loadable,
    require_room,
)

MAX_SEPARATE_CELLS = 20
_NO_SWEEPS = "string", "datetime", "duration"
_OBJECT = Array.flawed(
    (2,), np.dtype(float), "is a MATLAB table or other object: save its numbers as plain arrays"
)


@dataclass(frozen=True)
class _Cells:
    shape: tuple[int, ...]
    members: Sequence["Node"]
    """With the last axis fastest."""


Node: TypeAlias = Array | _Cells | dict[str, "Node"] | None


def read_before_73(file: IO[bytes], size: int) -> dict[str, Array]:
    from scipy.io import matlab

    def node(value: Any) -> Node:
        if isinstance(value, matlab.MatlabOpaque):
            return None if any(kind in str(value) for kind in _NO_SWEEPS) else _OBJECT
        if not isinstance(value, np.ndarray) or isinstance(value, matlab.MatlabFunction):
            return None
        if fields := value.dtype.names:
            records = [{name: node(record[name]) for name in fields} for record in value.flat]
            return _Cells(value.shape, records)
        if value.dtype.hasobject:
            return _Cells(value.shape, [node(cell) for cell in value.flat])
        return Array.of(np.squeeze(value), True) if value.dtype.kind in "iufc" else None

    variables: dict[str, Node] = {}
    try:
        require_loadable(size)
        # SciPy cannot list a file that has an object in it, so each variable is taken by itself.
        is_4 = matlab.matfile_version(file)[0] == 0
        parts = [("all", file)] if is_4 else matlab.varmats_from_mat(file)
        plain = [part for name, part in parts if name not in ("", "None")]
        listed = [each for part in plain for each in matlab.whosmat(part) if each[2] != "sparse"]
        for name, shape, _ in listed:
            require_room(name, shape, np.dtype("u1"), MAX_COMPRESSION * size)
        require_loadable(4 * sum(math.prod(shape) for _, shape, _ in listed))
        for part in (part for name, part in parts if name):
            for name, value in matlab.loadmat(part).items():
                own_name = value[0][0].decode() if name == "None" else name
                variables[own_name] = node(value)
            part.close()
    except matlab.MatReadError as error:
        raise InputError(f"{error}: {SAVE_AGAIN}") from None
    return _named(variables)


def read_73(file: h5py.File) -> dict[str, Array]:
    """Cells hold references. A struct array is a group whose fields do."""

    @cache
    def node(item: Any) -> Node:
        kind = attribute(item, "MATLAB_class")
        if isinstance(item, h5py.Group):
            fields = {name: node(item[name]) for name in item if not name.startswith("#")}
            return None if "MATLAB_sparse" in item.attrs else fields
        if "MATLAB_object_decode" in item.attrs:
            return None if kind in _NO_SWEEPS else _OBJECT
        if item.attrs.get("MATLAB_empty") or kind in ("char", "logical"):
            return None
        if not h5py.check_ref_dtype(item.dtype):
            return from_dataset(item, matlab=True)
        require_backed(item)
        references = item[()].T
        return _Cells(references.shape, [node(file[each]) for each in references.flat])

    return _named(node(file))


def _named(variables: Node) -> dict[str, Array]:
    return {name.removeprefix("/"): each for name, each in _flattened(variables).items()}


def _flattened(node: Node) -> dict[str, Array]:
    """Each array within `node`, by what follows the node's own name in its name."""
    if node is None or isinstance(node, Array):
        return {"": node} if node and node.size else {}
    if isinstance(node, dict):
        inner = {name: _flattened(each) for name, each in node.items()}
        return {f"/{name}{rest}": a for name in inner for rest, a in inner[name].items()}
    members = [_flattened(each) for each in node.members]
    if len(members) == 1:
        return members[0]
    arrays = {}
    for rest in dict.fromkeys(name for each in members for name in each):
        cells = [each.get(rest) for each in members]
        shapes = [cell.long_shape if cell else None for cell in cells]
        usual, count = Counter(filter(lambda shape: shape is not None, shapes)).most_common(1)[0]
        held = [cell for cell in cells if cell]
        dtype = np.result_type(*{cell.dtype for cell in held})
        if count == len(cells):
            arrays[rest] = _stacked(tuple(n for n in node.shape if n > 1), held, dtype)
        elif 2 * count <= len(cells) <= MAX_SEPARATE_CELLS:
            arrays |= {f"{{{i + 1}}}{rest}": cell for i, cell in enumerate(cells) if cell}
        else:
            odd = next(i for i, shape in enumerate(shapes) if shape != usual)
            place = ",".join(str(i + 1) for i in np.unravel_index(odd, node.shape))
            flaw = (
                f"is a cell or struct array whose element {{{place}}} is {cells[odd] or 'empty'}, "
                "unlike the others: give all the same size"
            )
            arrays[rest] = Array.flawed((*node.shape, *(usual or ())), dtype, flaw)
    return arrays


def _stacked(outer: tuple[int, ...], cells: list[Array], dtype: np.dtype[Any]) -> Array:
    inner = cells[0].long_shape
    numbers = np.arange(len(cells)).reshape(outer)

    def within(cell: Array, axis: int, rows: slice) -> NDArray[Any]:
        stored_axis = [i for i, n in enumerate(cell.shape) if n > 1][axis]
        return cell.part(stored_axis, rows).reshape(*inner[:axis], -1, *inner[axis + 1 :])

    def part(axis: int, rows: slice) -> NDArray[Any]:
        if axis >= len(outer):
            chosen, parts = numbers, [within(cell, axis - len(outer), rows) for cell in cells]
        else:
            chosen = numbers.take(range(outer[axis])[rows], axis)
            parts = [cells[number].whole().reshape(inner) for number in chosen.flat]
        return np.array(parts, dtype).reshape(*chosen.shape, *parts[0].shape)

    return Array((*outer, *inner), dtype, part, column_major=True)
