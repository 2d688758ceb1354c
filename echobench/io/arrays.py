"""The named arrays in .npy, .npz, .mat and HDF5 files, read in parts where the format allows.

Nothing is unpickled, and each claimed size is checked against the file before anything is read.
"""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from echobench.errors import InputError

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".nc")
MAX_BYTES = 1e12
MAX_LOADED_BYTES = 4e9
MAX_ARRAYS = 10_000
# Deflate packs at most 1032 to 1.
MAX_COMPRESSION = 1100
_DAMAGE = OSError, ValueError, EOFError, TypeError, LookupError, RuntimeError, MemoryError


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    part: Callable[[int, slice], NDArray[Any]]
    """Reads a slice along one axis."""
    column_major: bool = False
    units: str = ""
    dimensions: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Array":
        return cls(values.shape, values.dtype, partial(_take, values))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def whole(self) -> NDArray[Any]:
        _require_loadable(self.size * self.dtype.itemsize)
        return self.part(0, slice(None))

    def __str__(self) -> str:
        if self.size == 1:
            return f"= {self.whole().item():g}"
        return f"({' x '.join(map(str, self.shape))}{', complex' * (self.dtype.kind == 'c')})"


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
                arrays = _mat(file, path.stat().st_size)
            else:
                raise InputError("it is not a NumPy, MATLAB or HDF5 file")
        yield {name: each for name, each in arrays.items() if each.size}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file raises into one line."""
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from None


def require_backed(dataset: h5py.Dataset) -> None:
    """Refuses a dataset that claims far more than is stored, or that points at other files."""
    if dataset.is_virtual or dataset.external:
        raise InputError(f"{dataset.name} is stored in other files")
    room = MAX_COMPRESSION * dataset.id.get_storage_size() + 2**24
    _require_backed(dataset.name, dataset.shape, dataset.dtype, room)


def _require_backed(name: str, shape: tuple[int, ...], dtype: np.dtype[Any], room: float) -> None:
    if not 0 <= math.prod(shape) * dtype.itemsize <= min(room, MAX_BYTES):
        claim = " x ".join(f"{n:,}" for n in shape)
        limit = "the file holds" if room < MAX_BYTES else f"{MAX_BYTES / 1e9:g} GB"
        raise InputError(f"{name} claims to be {claim}, which is more than {limit}")


def _require_loadable(size: float) -> None:
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{size / 1e9:.1f} GB would have to be read at once, and the limit is "
            f"{MAX_LOADED_BYTES / 1e9:g}: save it as .npy, HDF5 or MATLAB v7.3"
        )


def _take(values: Any, axis: int, part: slice) -> NDArray[Any]:
    return np.array(values[(*[slice(None)] * axis, part)] if values.shape else values[()])


def _npy_header(file: IO[bytes], name: str, end: int) -> tuple[tuple[int, ...], bool, Any]:
    old = npy.read_magic(file) == (1, 0)
    shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if not dtype.hasobject:
        _require_backed(name, shape, dtype, end - file.tell())
    return shape, fortran, dtype


def _npy(file: IO[bytes], path: Path) -> dict[str, Array]:
    """`np.save` can put several arrays in one file, one after another."""

    def part(layout: tuple[Any, ...], axis: int, rows: slice) -> NDArray[Any]:
        # Each part has a map of its own, so that the pages read do not stay resident.
        return _take(np.memmap(path, *layout), axis, rows)

    arrays, end = {}, path.stat().st_size
    for number in range(MAX_ARRAYS):
        name = f"arr_{number}"
        shape, fortran, dtype = _npy_header(file, name, end)
        if dtype.hasobject:
            raise InputError("it holds pickled objects, which could run code: save plain arrays")
        if dtype.kind in "iufc":
            layout = dtype, "r", file.tell(), shape, "F" if fortran else "C"
            arrays[name] = Array(shape, dtype, partial(part, layout), fortran)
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
            _require_loadable((last - first) * width)
            file.seek(start + first * width)
            values = np.frombuffer(file.read((last - first) * width), dtype)
            values = values.reshape(last - first, *stored[1:]) if shape else values.reshape(())
            return values.T if fortran else values

        whole = cache(lambda: slab(slice(None)))

        def part(axis: int, rows: slice) -> NDArray[Any]:
            slowest = len(shape) - 1 if fortran else 0
            return slab(rows) if axis == slowest else _take(whole(), axis, rows)

        return Array(shape, dtype, part, fortran) if dtype.kind in "iufc" else None

    members = [info for info in archive.infolist()[:MAX_ARRAYS] if info.filename.endswith(".npy")]
    return {info.filename[:-4]: each for info in members if (each := member(info))}


def _hdf5(file: h5py.File) -> dict[str, Array]:
    arrays: dict[str, Array] = {}

    def part(dataset: h5py.Dataset, matlab: bool, axis: int, rows: slice) -> NDArray[Any]:
        values = _take(dataset, dataset.ndim - 1 - axis if matlab else axis, rows)
        if names := values.dtype.names:
            real, imaginary = sorted(names, key=lambda name: name.lower().startswith("i"))
            values = values[real] + 1j * values[imaginary]
        return values.T if matlab else values

    def visit(name: str, dataset: Any) -> bool | None:
        if not isinstance(dataset, h5py.Dataset) or dataset.shape is None or name.startswith("#"):
            return None
        matlab, dtype = _text(dataset, "MATLAB_class"), dataset.dtype
        if sorted(field.lower()[:1] for field in dtype.names or ()) == ["i", "r"]:
            dtype = np.dtype(complex)
        bare = "not a netCDF variable" in _text(dataset, "NAME")
        if dtype.kind in "iufc" and matlab != "char" and not bare:
            require_backed(dataset)
            # MATLAB is column-major, so its axes lie reversed in the file.
            shape = dataset.shape[::-1] if matlab else dataset.shape
            read = partial(part, dataset, bool(matlab))
            units = _text(dataset, "units" if "units" in dataset.attrs else "unit")
            arrays[name] = Array(shape, dtype, read, bool(matlab), units, dimensions(dataset))
        return len(arrays) >= MAX_ARRAYS or None

    file.visititems(visit)
    return arrays


def dimensions(dataset: h5py.Dataset) -> tuple[str, ...]:
    """The names of the dataset's axes, if they all have one."""
    names = [axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in dataset.dims]
    return tuple(names) if all(names) else ()


def _text(dataset: h5py.Dataset, attribute: str) -> str:
    value = dataset.attrs.get(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")


def _mat(file: IO[bytes], size: int) -> dict[str, Array]:
    from scipy.io import matlab

    def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
        for name, value in table.items():
            if isinstance(value, dict):
                yield from flattened(value, f"{prefix}{name}/")
            elif isinstance(value, np.ndarray | int | float | complex):
                array = Array.of(np.asarray(value))
                if array.dtype.kind in "iufc":
                    yield prefix + name, array

    try:
        listed = [each for each in matlab.whosmat(file) if each[2] != "sparse"]
        for name, shape, _ in listed:
            _require_backed(name, shape, np.dtype("u1"), MAX_COMPRESSION * size)
        _require_loadable(4 * sum(math.prod(shape) for _, shape, _ in listed))
        return dict(flattened(matlab.loadmat(file, simplify_cells=True)))
    except matlab.MatReadError as error:
        raise InputError(str(error)) from None
