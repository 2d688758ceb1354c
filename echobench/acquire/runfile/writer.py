"""Fills in a run: the row, then its checksum, then `done`. Hold the run's lock meanwhile."""

import json
import os
import sys
import threading
import zlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import IO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echobench.acquire.event import Event
from echobench.acquire.runfile.layout import EVENTS, POINTS, flag_names, row_checksum, row_checksums
from echobench.acquire.runfile.reader import Run
from echobench.errors import EchobenchError, InputError

SYNC_SECONDS = 0.5
LAST_WORDS_BYTES = 16_384
Piece = tuple[int, bytes]
"""An offset in the file, and the bytes that belong there."""


if sys.platform == "win32":

    def read_at(descriptor: int, count: int, offset: int) -> bytes:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, count)

    def write_at(descriptor: int, data: bytes, offset: int) -> int:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.write(descriptor, data)

else:
    # One system call in place of two. Those calls are much of the engine's time for a point.
    read_at, write_at = os.pread, os.pwrite


def write_pieces(file: IO[bytes], pieces: list[Piece]) -> None:
    descriptor = file.fileno()
    for offset, data in pieces:
        written = 0
        while written < len(data):
            written += write_at(descriptor, data[written:], offset + written)


class RunWriter:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._log_end = len(run.log_bytes())
        try:
            self._file = run.path.open("r+b", buffering=0)
        except OSError as error:
            raise InputError(f"cannot write {run.path}: {error.strerror}") from None
        self._dirty = False
        self._failure: OSError | None = None
        self._closing = threading.Event()
        self._syncer = threading.Thread(target=self._keep_syncing, daemon=True)
        self._syncer.start()

    def write(self, index: int, row: Mapping[str, ArrayLike], table: str = POINTS) -> None:
        extents, values = self.run.extents, []
        pieces: list[Piece] = []
        for name in self.run.tables[table]:
            extent = extents[name]
            value = np.asarray(row[name], extent.dtype, order="C")
            if value.shape != extent.shape[1:] or not 0 <= index < extent.shape[0]:
                raise ValueError(f"row {index} of {name} {extent.shape} cannot be {value.shape}")
            values.append(value.reshape(-1))
            pieces.append((extent.offset_of(index), value.tobytes()))
        checksum, done = flag_names(table)
        mark = extents[checksum].offset_of(index), row_checksum(index, values).to_bytes(4, "little")
        self._store([*pieces, mark, (extents[done].offset_of(index), b"\1")], mark)

    def write_block(self, points: NDArray[np.intp], block: Mapping[str, ArrayLike]) -> None:
        """As `write` for each of `points`. Those that follow each other are written at once."""
        extents = self.run.extents
        stored: dict[str, NDArray[np.integer]] = {}
        for name in self.run.tables[POINTS]:
            extent = extents[name]
            values = np.asarray(block[name], extent.dtype, order="C")
            inside = points.min() >= 0 and points.max() < extent.shape[0]
            if values.shape != (len(points), *extent.shape[1:]) or not inside:
                raise ValueError(f"these rows of {name} {extent.shape} cannot be {values.shape}")
            stored[name] = values.reshape(len(points), -1).view(np.uint8)
        checksum, done = flag_names(POINTS)
        stored[checksum] = row_checksums(points, np.hstack(list(stored.values())))
        stored[done] = np.ones(len(points), np.uint8)
        breaks = np.flatnonzero(np.diff(points) != 1) + 1
        for start, stop in pairwise([0, *breaks.tolist(), len(points)]):
            pieces = [
                (extents[name].offset_of(int(points[start])), values[start:stop].tobytes())
                for name, values in stored.items()
            ]
            self._store(pieces, pieces[-2])

    def unmark(self, index: int) -> None:
        self._put("done", index, b"\0")

    def log(self, event: Event) -> Event:
        """A log that is nearly full keeps its last room for starts and ends."""
        event = replace(event, message=event.message[:1000])
        text = json.dumps(dict(event)).encode()
        # A line begins with its line break, which also closes one that was torn.
        line = b"\n%08x %b" % (zlib.crc32(text), text)
        room = self.run.extents[EVENTS].shape[0] - self._log_end - len(line)
        if room >= (0 if event.kind in ("start", "end") else LAST_WORDS_BYTES):
            self._put(EVENTS, self._log_end, line)
            self._log_end += len(line)
        return event

    def close(self) -> None:
        self._release()
        if self._failure:
            raise self._unwritable(self._failure)

    def _release(self) -> None:
        self._closing.set()
        self._syncer.join()
        self._sync()
        try:
            self._file.close()
        except OSError as error:  # A share may report a failed write only now.
            self._failure = error

    def _put(self, name: str, index: int, data: bytes) -> None:
        piece = self.run.extents[name].offset_of(index), data
        self._store([piece], piece)

    def _store(self, pieces: list[Piece], mark: Piece) -> None:
        """`mark` is a short one of the pieces, by which this write can be told from others."""
        try:
            if failure := self._failure:
                self._failure = None
                raise failure
            write_pieces(self._file, pieces)
        except OSError as error:
            raise self._unwritable(error) from None
        self._dirty = True

    def _keep_syncing(self) -> None:
        while not self._closing.wait(SYNC_SECONDS):
            self._sync()

    def _sync(self) -> None:
        if self._dirty:
            self._dirty = False
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                self._failure = error

    def _unwritable(self, error: OSError) -> EchobenchError:
        return EchobenchError(f"cannot write {self.run.path}: {error.strerror}")
