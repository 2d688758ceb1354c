"""Looks into an HDF5 file by h5py's low-level calls.

Its usual objects take twice as long, and that is most of the time of listing a folder of runs.
"""

from collections.abc import Container, Iterator
from typing import Any

import h5py
import numpy as np

_TEXT = h5py.string_dtype()
_TEXT_TYPE = h5py.h5t.py_create(_TEXT)


def arrays_in(file: h5py.File, only: Container[str] | None) -> Iterator[tuple[str, Any, int]]:
    """The name, the handle and the offset of each array that lies in one piece in this file."""
    links: list[tuple[bytes, int]] = []
    file.id.links.iterate(lambda name, link: links.append((name, link.type)), info=True)
    for name, kind in links:
        if kind == h5py.h5l.TYPE_HARD and (only is None or name.decode() in only):
            array = h5py.h5o.open(file.id, name)
            if isinstance(array, h5py.h5d.DatasetID) and (offset := array.get_offset()) is not None:
                yield name.decode(), array, offset


def attributes_of(file: h5py.File) -> dict[str, Any]:
    """The same as `dict(file.attrs)`."""
    names: list[bytes] = []
    h5py.h5a.iterate(file.id, names.append)
    return {name.decode(): attribute(file.id, name) for name in names}


def attribute(holder: Any, name: bytes) -> Any:
    stored = h5py.h5a.open(holder, name)
    kind = stored.get_type()
    if stored.shape == () and isinstance(kind, h5py.h5t.TypeStringID) and kind.is_variable_str():
        stored.read(text := np.empty((), _TEXT), _TEXT_TYPE)
        return text.item().decode(errors="surrogateescape")
    if stored.shape == () and isinstance(kind, h5py.h5t.TypeIntegerID):
        stored.read(number := np.empty((), np.int64), h5py.h5t.NATIVE_INT64)
        return number[()]
    return h5py.AttributeManager(h5py.HLObject(holder))[name]
