"""Where a run's arrays lie in its file."""

import glob
import math
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from echobench.acquire.plan import Column, Constant
from echobench.errors import InputError
from echobench.files import DRAFT_NAME_LENGTH, draft_name, printable, require_folder_of, require_new

FORMAT_VERSION = 1
POINTS, EVENTS = "point", "events"
LEAST_LOG_BYTES = 2**20
SPARE_DISK_BYTES = 50_000_000
# netCDF's own wording, which tells xarray that a dimension has no values of its own.
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable.{:10d}"


@dataclass(frozen=True)
class RowTable:
    """Arrays that are written a row at a time, under one checksum and one `done` flag."""

    length: int
    columns: Mapping[str, Column]


@dataclass(frozen=True)
class Extent:
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @cached_property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def offset_of(self, row: int) -> int:
        return self.offset + row * self.row_bytes


def flag_names(table: str) -> tuple[str, str]:
    prefix = "" if table == POINTS else f"{table}_"
    return f"{prefix}checksum", f"{prefix}done"


def checksum(seed: int, values: Iterable[NDArray[Any]]) -> int:
    for value in values:
        seed = zlib.crc32(value, seed)  # type: ignore[arg-type]
    return seed


def row_checksum(index: int, values: Iterable[NDArray[Any]]) -> int:
    """Seeded with the row's number, so that a row in the wrong place does not pass."""
    return checksum(index + 1, values)


def row_checksums(indices: NDArray[np.intp], rows: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """`row_checksum` of many at once, from the (row, byte) of their columns side by side."""
    each = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    return np.fromiter(map(zlib.crc32, each, (indices + 1).tolist()), "<u4")


def require_room(path: Path, size: int) -> None:
    require_folder_of(path)
    if (free := shutil.disk_usage(path.parent).free) < size + SPARE_DISK_BYTES:
        raise InputError(
            f"too little disk space for {path}: it needs {_amount(size)}, with another "
            f"{_amount(SPARE_DISK_BYTES)} left for the system, and only {_amount(free)} is free"
        )


def _amount(size: int) -> str:
    for unit, factor in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= factor:
            return f"{round(size / factor, 2):g} {unit}"
    return f"{size} bytes"


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A draft to write, which gets the name `path` when it is whole, if that name is still free."""
    # One that a kill has left is as large as a run. A name that was shortened may be another's.
    if len(path.name) < DRAFT_NAME_LENGTH:
        for stale in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 12}.draft"):
            stale.unlink()
    draft = draft_name(path)
    try:
        yield draft
        require_new(path)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Blueprint:
    tables: Mapping[str, RowTable]
    constants: Mapping[str, Constant]

    def columns(self) -> dict[str, tuple[dict[str, int], Column]]:
        """Every array that is filled in later, with all its dimensions."""
        log = {"event_byte": LEAST_LOG_BYTES + 128 * self.tables[POINTS].length}
        columns = {EVENTS: (log, Column({}, np.uint8))}
        for name, table in self.tables.items():
            flags = zip(flag_names(name), (Column({}, "<u4"), Column({}, bool)), strict=True)
            for key, column in (*flags, *table.columns.items()):
                columns[key] = {name: table.length, **column.dimensions}, column
        return columns

    @property
    def size(self) -> int:
        return sum(constant.values.nbytes for constant in self.constants.values()) + sum(
            math.prod(dimensions.values()) * np.dtype(column.dtype).itemsize
            for dimensions, column in self.columns().values()
        )

    def check_room(self, path: Path) -> None:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already: choose another name, or resume it")
        require_room(path, self.size)

    def create(self, path: Path, attributes: Mapping[str, str | int]) -> None:
        """The file gets its name only when it is whole and its disk space is reserved."""
        self.check_room(path)
        given = {k: printable(v) if isinstance(v, str) else v for k, v in attributes.items()}
        try:
            with drafting(path) as draft:
                with h5py.File(draft, "w", locking=False) as file:
                    self._build(file)
                    file.attrs.update(
                        {"id": uuid.uuid4().hex, **given},
                        format_version=FORMAT_VERSION,
                        created=datetime.now(UTC).isoformat(timespec="seconds"),
                        echobench_version=version("echobench"),
                    )
                with draft.open("r+b") as plain:
                    # Windows reserves a file's whole length by itself.
                    if reserve := getattr(os, "posix_fallocate", None):
                        reserve(plain.fileno(), 0, draft.stat().st_size)
                    os.fsync(plain.fileno())
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise InputError(f"cannot create {path}: {cause}") from None

    def _build(self, file: h5py.File) -> None:
        def attach(dataset: h5py.Dataset, dimensions: Iterable[str], units: str) -> None:
            dataset.attrs["units"] = units
            for axis, name, size in zip(dataset.dims, dimensions, dataset.shape, strict=True):
                if name not in file:
                    scale = file.create_dataset(name, (size,), "u1")
                    scale.make_scale(_BARE_DIMENSION.format(size))
                axis.attach_scale(file[name])

        for name, constant in self.constants.items():
            values = np.ascontiguousarray(constant.values)
            dataset = file.create_dataset(name, data=values)
            dataset.attrs["crc32"] = checksum(0, [values])
            attach(dataset, constant.dimensions, constant.units)
        # Small arrays go first: Windows fills the gap up to any write that is far into a file.
        by_size = sorted(self.columns().items(), key=lambda item: math.prod(item[1][0].values()))
        for name, (dimensions, column) in by_size:
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            shape = tuple(dimensions.values())
            fill = "alloc" if math.prod(shape) <= 2**16 else "never"
            dataset = file.create_dataset(name, shape, column.dtype, dcpl=early, fill_time=fill)
            attach(dataset, dimensions, column.units)
        for name, table in self.tables.items():
            file[flag_names(name)[0]].attrs["covers"] = " ".join(table.columns)
