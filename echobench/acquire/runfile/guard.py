"""A writer for scans, which outlives whatever another program does to the run's file.

An open file survives being replaced, moved or deleted, but not being cut short or overwritten.
So every write also goes to a spare copy on the same disk. The system removes the spare when the
process ends, however it ends.
"""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import cycle
from typing import IO

import numpy as np

from echobench.acquire.runfile.layout import SPARE_DISK_BYTES
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.rescue import rescue
from echobench.acquire.runfile.writer import Piece, RunWriter, read_at, write_pieces
from echobench.errors import EchobenchError

WATCH_SECONDS = 0.2
BLOCK_BYTES = 2**20
BLOCKS_AT_THE_END = 4


class GuardedWriter(RunWriter):
    """Calls `on_lost` with the cause, once and on any thread. `close` then raises RunLost."""

    def __init__(self, run: Run, on_lost: Callable[[str], None]) -> None:
        super().__init__(run)
        self._path, self._on_lost = run.path.absolute(), on_lost
        self._identity = os.fstat(self._file.fileno())
        self._turn = threading.Lock()
        self._loss = ""
        self._spoilt = False
        """The open file is no longer the run. It is someone else's now, and is left alone."""
        self._behind_spare = False
        """A write has failed, so a difference from the spare is not another program's doing."""
        header = _read(self._file, 0, min(extent.offset for extent in run.extents.values()))
        self._marks: list[Piece] = [(0, header)]
        """What the file must hold: its header, and a sign of the newest write."""
        self._blocks = cycle(range(0, self._identity.st_size, BLOCK_BYTES))
        self._spare: IO[bytes] | None = None
        self._make_spare()
        self._watcher = threading.Thread(target=self._keep_watching, daemon=True)
        self._watcher.start()

    @property
    def has_spare(self) -> bool:
        """False if the disk has no room for one."""
        return self._spare is not None

    def is_sound(self, blocks: int = 0) -> bool:
        """Whether the run's name still leads to all that was written, comparing so many blocks."""
        with self._turn:
            fault = self._inspect(self._marks, blocks)
        if fault := fault or self._name_fault():
            self._lose(fault)
        return not self._loss

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        if self.is_sound(BLOCKS_AT_THE_END):
            self._drop_spare()
            return super().close()
        if self._spare:
            self._release()  # A deleted file keeps its disk space while open. The rescue needs it.
        try:
            raise rescue(self._spare or self._file, self._path, self._loss)
        finally:
            self._drop_spare()
            self._release()

    def _store(self, pieces: list[Piece], mark: Piece) -> None:
        with self._turn:
            if self._spare:
                try:
                    write_pieces(self._spare, pieces)
                except OSError:
                    self._drop_spare()
            # Looked at before each write, which would hide a cut and damage another's file.
            fault = self._inspect(self._marks[-1:])
            if not self._spoilt:
                try:
                    super()._store(pieces, mark)
                except EchobenchError:
                    self._behind_spare = True
                    raise
                self._marks[1:] = [mark]
        if fault:
            self._lose(fault)

    def _inspect(self, marks: list[Piece], blocks: int = 0) -> str:
        """What has happened to the open file, if that is news."""
        if self._spoilt:
            return ""
        fault = ""
        try:
            if self._file.seek(0, os.SEEK_END) < self._identity.st_size:
                fault = "was cut short or overwritten"
            for offset, data in marks:
                if _read(self._file, offset, len(data)) != data:
                    fault = fault or "was overwritten"
            for _ in range(blocks):
                if self._differs_from_spare(next(self._blocks)):
                    fault = fault or "was overwritten"
        except OSError as error:
            fault = f"became unreadable ({error.strerror})"
        self._spoilt = bool(fault)
        return fault

    def _differs_from_spare(self, offset: int) -> bool:
        if not self._spare or self._behind_spare:
            return False
        ours, found = (_read(file, offset, BLOCK_BYTES) for file in (self._spare, self._file))
        if ours == found:
            return False
        # Rows that are not measured yet are 0 in the spare, and may hold anything in the run.
        wanted = np.frombuffer(ours, np.uint8)
        held = np.frombuffer(found.ljust(len(ours), b"\0"), np.uint8, len(ours))
        return bool(((wanted != held) & (wanted != 0)).any())

    def _name_fault(self) -> str:
        try:
            return "" if os.path.samestat(self._path.stat(), self._identity) else "was replaced"
        except (FileNotFoundError, NotADirectoryError):
            return "was moved or deleted"
        except OSError:
            return ""  # A share that is slow to answer says nothing about the name.

    def _lose(self, fault: str) -> None:
        if not self._loss:
            self._loss = f"{self.run.path} {fault} in mid-scan"
            self._on_lost(self._loss)

    def _keep_watching(self) -> None:
        while not self._closing.wait(WATCH_SECONDS) and self.is_sound(blocks=1):
            pass

    def _make_spare(self) -> None:
        size, folder = self._identity.st_size, self._path.resolve().parent
        try:
            if shutil.disk_usage(folder).free < size + SPARE_DISK_BYTES:
                return
            # It has a name only on Windows, where sync tools pass over names like this.
            spare = tempfile.TemporaryFile(buffering=0, prefix="~", suffix=".tmp", dir=folder)  # noqa: SIM115
            self._spare = spare
            for start, stop in _filled_spans(self.run, size):
                for offset in range(start, stop, BLOCK_BYTES):
                    data = _read(self._file, offset, min(BLOCK_BYTES, stop - offset))
                    write_pieces(spare, [(offset, data)])
            spare.truncate(size)
        except OSError:
            self._drop_spare()

    def _drop_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            with suppress(OSError):
                spare.close()


def _filled_spans(run: Run, size: int) -> Iterator[tuple[int, int]]:
    """The whole file, less the rows after the last finished one of each table."""
    gaps = []
    for table, names in run.tables.items():
        rows = int(run.done(table).max(initial=-1)) + 1
        for extent in (run.extents[name] for name in names):
            gaps.append((extent.offset_of(rows), extent.offset_of(extent.shape[0])))
    start = 0
    for gap_start, gap_stop in sorted(gaps):
        yield start, gap_start
        start = gap_stop
    yield start, size


def _read(file: IO[bytes], offset: int, count: int) -> bytes:
    return read_at(file.fileno(), count, offset)
