"""Reads a run, finished or still being written."""

import json
import math
import zlib
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from echobench import notebook
from echobench.acquire.event import Event
from echobench.acquire.runfile import layout
from echobench.acquire.runfile.layout import EVENTS, POINTS, Extent, flag_names
from echobench.acquire.runfile.structure import arrays_in, attribute, attributes_of
from echobench.errors import InputError
from echobench.model import parse_toml

BLOCK_BYTES = 4_000_000
Indices = NDArray[np.intp]


class DamagedPoint(InputError):
    """A row's checksum does not hold."""


class Run:
    """A run file to read. It is not held open, so any thread always sees the newest rows."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.extents: dict[str, Extent] = {}
        self.tables: dict[str, list[str]] = {}
        self._constant_checksums: dict[str, int] = {}
        if not self.path.is_file():
            raise InputError(f"there is no file {path}")
        try:
            if not h5py.is_hdf5(path):
                raise InputError(f"{path} is not a run file: a scan from elsewhere needs `import`")
            with h5py.File(path, "r", locking=False) as file:
                self.attributes: dict[str, Any] = attributes_of(file)
                self._read_structure(file)
        except InputError:
            raise
        except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{path} is not a run file, or is damaged ({error})") from None

    def __repr__(self) -> str:
        origin = "simulated" if self.simulated else "measured"
        points = f"{len(self.done()):,} of {len(self):,} points"
        return f"<Run {self.path}: {self.rig}, {origin}, {points}>"

    def _repr_html_(self) -> str:
        arrays = [
            {"array": name, "shape": self.extents[name].shape, "type": self.extents[name].dtype}
            for name in self.tables[POINTS]
        ]
        return notebook.lines(repr(self).strip("<>")) + notebook.table(arrays)

    @classmethod
    def of(cls, source: "Run | str | Path") -> "Run":
        return source if isinstance(source, Run) else cls(source)

    def stored(self, name: str) -> dict[str, Any]:
        """The run's "plan" or "bench" as an unchecked table: empty if the run was imported."""
        return parse_toml(str(self.attributes.get(name, "")), f"the {name} in {self.path}")

    @property
    def rig(self) -> str:
        return str(self.attributes["rig"])

    @property
    def simulated(self) -> bool:
        return bool(self.attributes["simulated"])

    def __len__(self) -> int:
        return self.extents["done"].shape[0]

    def read(self, name: str, rows: Indices | slice = slice(None)) -> NDArray[Any]:
        """Rows of an array as they are stored, finished or not."""
        if name not in self.extents:
            raise InputError(f"{self.path} has no array {name}")
        extent = self.extents[name]
        if isinstance(rows, slice):
            span = range(extent.shape[0])[rows]
            stretches = [(span.start, len(span))] if span.step == 1 else [(row, 1) for row in span]
        else:
            rows = np.asarray(rows, None if len(rows) else np.intp)
            if rows.dtype.kind not in "iu" or ((rows < 0) | (rows >= extent.shape[0])).any():
                raise InputError(f"rows of {name} are numbered from 0 to {extent.shape[0] - 1}")
            stretches = _stretches(rows.astype(np.intp))
        values = np.empty((sum(n for _, n in stretches), *extent.shape[1:]), extent.dtype)
        with self.path.open("rb") as file:
            filled = 0
            for first, count in stretches:
                file.seek(extent.offset_of(first))
                part = values[filled : (filled := filled + count)]
                if file.readinto(part.reshape(-1).view(np.uint8).data) != part.nbytes:
                    raise InputError(f"{self.path} is cut short")
        return values

    def constant(self, name: str) -> NDArray[Any]:
        values = self.read(name)
        if layout.checksum(0, [values]) != self._constant_checksums.get(name):
            raise InputError(f"{name} in {self.path} is damaged")
        return values

    def check_constants(self) -> None:
        for name in self._constant_checksums:
            self.constant(name)

    def done(self, table: str = POINTS) -> Indices:
        """The rows that are marked as finished."""
        return np.flatnonzero(self.read(flag_names(table)[1]))

    def intact(self, rows: Indices | None = None, table: str = POINTS) -> Indices:
        """Of `rows` (by default all that are done), those whose checksums hold."""
        rows = self.done(table) if rows is None else rows
        row_bytes = sum(self.extents[name].row_bytes for name in self.tables[table])
        size = max(1, BLOCK_BYTES // (1 + row_bytes))
        blocks = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.compress([ok for block in blocks for ok in self.checked(block, table)[1]], rows)

    def checked(
        self, rows: Indices, table: str = POINTS
    ) -> tuple[dict[str, NDArray[Any]], list[bool]]:
        """These rows of each of the table's arrays, and whether each row's checksum holds."""
        arrays = {name: self.read(name, rows) for name in self.tables[table]}
        checksums = self.read(flag_names(table)[0], rows).tolist()
        return arrays, [
            layout.row_checksum(row, [array[i : i + 1] for array in arrays.values()]) == stored
            for i, (row, stored) in enumerate(zip(rows.tolist(), checksums, strict=True))
        ]

    def events(self) -> list[Event]:
        """The log. Lines that were torn or damaged are left out."""
        events = []
        for line in self.log_bytes().splitlines():
            stored, _, text = line.partition(b" ")
            if stored == b"%08x" % zlib.crc32(text):
                with suppress(ValueError, RecursionError):
                    events.append(json.loads(text))
        return [Event.from_json(event) for event in events if isinstance(event, dict)]

    def log_bytes(self) -> bytes:
        parts: list[bytes] = []
        for start in range(0, self.extents[EVENTS].shape[0], 2**16):
            part = self.read(EVENTS, slice(start, start + 2**16))
            if not part.any():
                break
            parts.append(part.tobytes())
        return b"".join(parts).rstrip(b"\0")

    def _read_structure(self, file: h5py.File) -> None:
        self._read_arrays(file)
        for table in self.tables.keys() | {POINTS}:
            names = *flag_names(table), *self.tables[table]
            if len({self.extents[name].shape[0] for name in names}) != 1:
                raise ValueError(f"the arrays of {table} differ in length")

    def _read_arrays(self, file: h5py.File, only: Container[str] | None = None) -> None:
        if "format_version" not in self.attributes or not file.id.links.exists(b"done"):
            raise InputError(f"{self.path} is not a run file")
        if (version := int(self.attributes["format_version"])) > layout.FORMAT_VERSION:
            raise InputError(f"{self.path} has format {version}: upgrade echobench to open it")
        size = self.path.stat().st_size
        for name, array, offset in arrays_in(file, only):
            shape, dtype = array.shape, array.dtype
            if dtype.kind not in "biufc" or not shape:
                continue
            if offset + math.prod(shape) * dtype.itemsize > size:
                raise InputError(f"{self.path} is cut short")
            self.extents[name] = Extent(offset, shape, dtype)
            if h5py.h5a.exists(array, b"crc32"):
                self._constant_checksums[name] = int(attribute(array, b"crc32"))
            if h5py.h5a.exists(array, b"covers"):
                table = name.removesuffix("checksum").rstrip("_") or POINTS
                self.tables[table] = str(attribute(array, b"covers")).split()
        self.extents[EVENTS], self.rig, self.simulated


@dataclass(frozen=True)
class Rows:
    """Chosen rows of one array, read when sliced, so that a run need not fit in memory."""

    run: Run
    name: str
    indices: Indices
    correct: Callable[[NDArray[Any], Indices], NDArray[Any]] | None = None
    verify: bool = False
    """Raise DamagedPoint on reading one, which saves a pass over the file to look for them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.indices), *self.run.extents[self.name].shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.run.extents[self.name].dtype

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, part: slice) -> NDArray[Any]:
        rows = self.indices[part]
        if self.verify:
            arrays, sound = self.run.checked(rows)
            if not all(sound):
                point = rows[sound.index(False)]
                raise DamagedPoint(f"point {point} of {self.run.path} is damaged")
            values = arrays[self.name]
        else:
            values = self.run.read(self.name, rows)
        return self.correct(values, rows) if self.correct else values


def is_run(path: Path) -> bool:
    """For finding the runs in a folder. One that is still being made does not count."""
    if path.suffix in (".draft", ".importing") or not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r", locking=False) as file:
        return "done" in file


def may_be_run(path: Path) -> bool:
    """An image or a calibration is none, but a file that will not open may have been one."""
    try:
        return is_run(path) or not path.stat().st_size
    except (OSError, RuntimeError):
        return True


def _stretches(rows: Indices) -> list[tuple[int, int]]:
    """The first row and the length of each run of consecutive rows."""
    starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
    return list(zip(rows[starts].tolist(), np.diff(starts, append=len(rows)).tolist(), strict=True))
