"""An array in a file, which is read in parts, and only once its claimed size has been checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError

MAX_BYTES = 1e12
MAX_LOADED_BYTES = 4e9
# Deflate packs at most 1032 to 1.
MAX_COMPRESSION = 1100
SAVE_AGAIN = "copy or save it again"


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    part: Callable[[int, slice], NDArray[Any]]
    """Reads a slice along one axis."""
    column_major: bool = False
    units: str = ""
    dimensions: tuple[str, ...] = ()
    flaw: str = ""
    """Why it cannot be read, and what to do about it."""

    @classmethod
    def of(cls, values: NDArray[Any], column_major: bool = False) -> "Array":
        return cls(values.shape, values.dtype, partial(take, values), column_major)

    @classmethod
    def mapped(
        cls,
        file: Any,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        at: int = 0,
        fortran: bool = False,
    ) -> "Array":
        """The numbers from byte `at` of a file, which is open or named by its path."""

        def part(axis: int, rows: slice) -> NDArray[Any]:
            # Each part has a map of its own, so that the pages read do not stay resident.
            return take(np.memmap(file, dtype, "r", at, shape, "F" if fortran else "C"), axis, rows)

        return cls(shape, dtype, part, fortran)

    @classmethod
    def flawed(cls, shape: tuple[int, ...], dtype: np.dtype[Any], flaw: str) -> "Array":
        def part(axis: int, rows: slice) -> NDArray[Any]:
            raise InputError(f"an array {flaw}")

        return cls(shape, dtype, part, flaw=flaw)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def long_shape(self) -> tuple[int, ...]:
        """Without the axes of length one."""
        return tuple(n for n in self.shape if n > 1)

    @property
    def real(self) -> "Array":
        def part(axis: int, rows: slice) -> NDArray[Any]:
            return self.part(axis, rows).real

        return replace(self, dtype=np.empty(0, self.dtype).real.dtype, part=part)

    def whole(self) -> NDArray[Any]:
        require_loadable(self.size * self.dtype.itemsize)
        return self.part(0, slice(None))

    def __str__(self) -> str:
        if self.flaw:
            return "(unreadable)"
        if self.size == 1:
            return f"= {self.whole().item():g}"
        return f"({' x '.join(map(str, self.shape))}{', complex' * (self.dtype.kind == 'c')})"


def require_backed(dataset: h5py.Dataset) -> None:
    """Refuses a dataset that claims far more than is stored, or that points at other files."""
    if dataset.is_virtual or dataset.external:
        raise InputError(f"{dataset.name} is stored in other files: copy it into this one")
    room = MAX_COMPRESSION * dataset.id.get_storage_size() + 2**24
    require_room(dataset.name, dataset.shape, dataset.dtype, room)


def require_room(name: str, shape: tuple[int, ...], dtype: np.dtype[Any], room: float) -> None:
    if not 0 <= math.prod(shape) * dtype.itemsize <= min(room, MAX_BYTES):
        claim = " x ".join(f"{n:,}" for n in shape)
        limit = "the file holds" if room < MAX_BYTES else f"{MAX_BYTES / 1e9:g} GB"
        raise InputError(f"{name} claims to be {claim}, which is more than {limit}: {SAVE_AGAIN}")


def require_loadable(size: float) -> None:
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{size / 1e9:.1f} GB would have to be read at once, and the limit is "
            f"{MAX_LOADED_BYTES / 1e9:g}: save it as .npy, HDF5 or MATLAB v7.3"
        )


def take(values: Any, axis: int, part: slice) -> NDArray[Any]:
    return np.array(values[(*[slice(None)] * axis, part)] if values.shape else values[()])


def from_dataset(dataset: h5py.Dataset, matlab: bool) -> Array | None:
    """MATLAB is column-major, so its axes lie reversed in the file."""

    def part(axis: int, rows: slice) -> NDArray[Any]:
        values = take(dataset, dataset.ndim - 1 - axis if matlab else axis, rows)
        if names := values.dtype.names:
            real, imaginary = sorted(names, key=lambda name: name.lower().startswith("i"))
            values = values[real] + 1j * values[imaginary]
        return values.T if matlab else values

    dtype = dataset.dtype
    if sorted(field.lower()[:1] for field in dtype.names or ()) == ["i", "r"]:
        dtype = np.dtype(complex)
    bare = not matlab and "not a netCDF variable" in attribute(dataset, "NAME")
    if dataset.shape is None or dtype.kind not in "iufc" or bare:
        return None
    require_backed(dataset)
    return Array(dataset.shape[::-1] if matlab else dataset.shape, dtype, part, matlab)


def attribute(dataset: h5py.HLObject, name: str) -> str:
    value = dataset.attrs.get(name)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")
