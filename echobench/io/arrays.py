"""The named arrays in .npy, .npz, .mat and HDF5 files, read in parts where the format allows.

Nothing is unpickled, and each claimed size is checked against the file before anything is read.
"""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io import matlab
from echobench.io.stored import (
    MAX_COMPRESSION,
    SAVE_AGAIN,
    Array,
    attribute,
    from_dataset,
    require_backed,
    require_loadable,
    require_room,
    take,
)

__all__ = ["Array", "dimensions", "open_arrays", "reading", "require_backed"]

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".nc")
MAX_ARRAYS = 10_000
_DAMAGE = OSError, ValueError, EOFError, TypeError, LookupError, RuntimeError, MemoryError


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Array]]:
    """The file's arrays of numbers. They can be read until the context ends."""
    with ExitStack() as stack:
        with reading(path):
            file = stack.enter_context(path.open("rb"))
            magic = file.read(6)
            file.seek(0)
            if magic == npy.MAGIC_PREFIX:
                arrays = _npy(file, path)
            elif magic.startswith(b"PK"):
                arrays = _npz(stack.enter_context(zipfile.ZipFile(file)), stack)
            elif h5py.is_hdf5(path):
                arrays = _hdf5(stack.enter_context(h5py.File(path, "r", locking=False)))
            elif path.suffix.lower() == ".mat":
                arrays = matlab.read_before_73(file, path.stat().st_size)
            else:
                raise InputError(
                    "it is not a NumPy, MATLAB or HDF5 file: save it as one, or as .csv"
                )
        yield {name: each for name, each in arrays.items() if each.size}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file raises into one line."""
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        if not isinstance(error, InputError | FileNotFoundError | PermissionError):
            cause = f"it is damaged or cut short ({cause}): {SAVE_AGAIN}"
        raise InputError(f"cannot read {path}: {cause}") from None


def _npy_header(file: IO[bytes], name: str, end: int) -> tuple[tuple[int, ...], bool, Any]:
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if not dtype.hasobject:
        require_room(name, shape, dtype, end - file.tell())
    return shape, fortran, dtype


def _npy(file: IO[bytes], path: Path) -> dict[str, Array]:
    """`np.save` can put several arrays in one file, one after another."""

    arrays, end = {}, path.stat().st_size
    for number in range(MAX_ARRAYS):
        name = f"arr_{number}"
        shape, fortran, dtype = _npy_header(file, name, end)
        if dtype.hasobject:
            raise InputError("it holds pickled objects, which could run code: save plain arrays")
        if dtype.kind in "iufc":
            arrays[name] = Array.mapped(path, dtype, shape, file.tell(), fortran)
        if file.seek(math.prod(shape) * dtype.itemsize, 1) >= end:
            break
    return arrays


def _npz(archive: zipfile.ZipFile, stack: ExitStack) -> dict[str, Array]:
    def member(info: zipfile.ZipInfo) -> Array | None:
        file = stack.enter_context(archive.open(info))
        room = min(info.file_size, MAX_COMPRESSION * info.compress_size)
        shape, fortran, dtype = _npy_header(file, info.filename, room)
        start, stored = file.tell(), (shape[::-1] if fortran else shape) or (1,)

        def slab(rows: slice) -> NDArray[Any]:
            first, last, _ = rows.indices(stored[0])
            width = math.prod(stored[1:]) * dtype.itemsize
            require_loadable((last - first) * width)
            file.seek(start + first * width)
            values = np.frombuffer(file.read((last - first) * width), dtype)
            values = values.reshape(last - first, *stored[1:]) if shape else values.reshape(())
            return values.T if fortran else values

        whole = cache(lambda: slab(slice(None)))

        def part(axis: int, rows: slice) -> NDArray[Any]:
            slowest = len(shape) - 1 if fortran else 0
            return slab(rows) if axis == slowest else take(whole(), axis, rows)

        return Array(shape, dtype, part, fortran) if dtype.kind in "iufc" else None

    members = [info for info in archive.infolist()[:MAX_ARRAYS] if info.filename.endswith(".npy")]
    return {info.filename[:-4]: each for info in members if (each := member(info))}


def _hdf5(file: h5py.File) -> dict[str, Array]:
    if any("MATLAB_class" in each.attrs for each in islice(file.values(), 100) if each):
        return matlab.read_73(file)
    arrays: dict[str, Array] = {}

    def visit(name: str, dataset: Any) -> bool | None:
        if isinstance(dataset, h5py.Dataset) and (array := from_dataset(dataset, matlab=False)):
            stated = (key for key in dataset.attrs if key.lower() in ("units", "unit"))
            units = attribute(dataset, max(stated, key=len, default="units"))
            arrays[name] = replace(array, units=units, dimensions=dimensions(dataset))
        return len(arrays) >= MAX_ARRAYS or None

    file.visititems(visit)
    # A scanner may keep the time between its samples here.
    numbers = {name: file.attrs[name] for name in ("dt", "fs") if name in file.attrs}
    return {
        name: Array.of(np.array(v)) for name, v in numbers.items() if isinstance(v, np.number)
    } | arrays


def dimensions(dataset: h5py.Dataset) -> tuple[str, ...]:
    """The names of the dataset's axes, if they all have one."""
    names = [axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in dataset.dims]
    return tuple(names) if all(names) else ()
