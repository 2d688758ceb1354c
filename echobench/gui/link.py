"""The window's lines to the bench's process, and to a scan that another process runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from echobench.acquire.bench import Bench
from echobench.gui.background import Dispatcher
from echobench.gui.worker import log_file
from echobench.ipc.line import Line
from echobench.ipc.messages import Closed, Failure, Message
from echobench.ipc.worker import Worker
from echobench.workflows.bench_messages import JOBS, BenchStatus, Connect, LiveReading, ScanStarted
from echobench.workflows.remote import RunningScan, ScanStatus, Steer, watch


class BenchLink(Dispatcher):
    """No method waits. `status` is as `bench_host` last reported it."""

    changed = Signal()
    failed = Signal(object)
    reading = Signal(object)
    scan_started = Signal(str)
    closed = Signal()
    """The bench's process has ended."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.bench: Bench | None = None
        self.status = BenchStatus()
        self.begun: Path | None = None
        """The run that the bench's last job has begun, if any."""
        self.watched: RunningScan | None = None
        self._line: Line | None = None
        self._watching: Line | None = None
        self._watched_scan: ScanStatus | None = None
        self._next_bench: Callable[[], None] | None = None
        self._first_order: Message | None = None
        self._leaving = False

    @property
    def activity(self) -> str:
        if self._leaving:
            return "connecting" if self._next_bench else "disconnecting"
        return self.status.activity

    @property
    def scan(self) -> ScanStatus | None:
        """The status of the scan that the window steers, if there is one."""
        return self.status.scan or self._watched_scan

    @property
    def busy(self) -> bool:
        """Whether the bench is moving or measuring for this window, or is about to."""
        return bool(self._first_order) or self.activity in JOBS.values()

    @property
    def free(self) -> bool:
        """Whether a scan may begin: the bench is not busy, and no other scan is watched."""
        return not (self.busy or self.scan or self.watched)

    def open(self, bench: Bench, speed: float | None) -> None:
        """Connect, once the last bench's process has let go of its instruments."""
        if self._line:
            self.close()
            self._next_bench, self.bench = partial(self.open, bench, speed), bench
            self.changed.emit()
            return
        request = Connect(bench.to_table(), speed)
        self._line = Worker("echobench.workflows.bench_host:hold", request, log=log_file())
        self._line.listen(partial(self.post, self._hear))
        self.bench = bench
        self._update(BenchStatus("connecting"))

    def close(self) -> None:
        """A scan goes on to its end. Anything else is halted, and the bench is made safe."""
        self._next_bench = self._first_order = self.bench = None
        if self._line:
            self._leaving = True
            self._line.hang_up()
            self.changed.emit()

    def order(self, order: Message) -> None:
        """Give the bench a job: now, or as soon as it is connected."""
        if self.activity == "connecting":
            self._first_order = order
            self.changed.emit()
        else:
            self._send(order)

    def steer(self, order: Steer) -> None:
        if line := self._line if self.status.scan else self._watching:
            line.send(order)

    def halt(self) -> None:
        for line in self._line, self._watching:
            if line:
                line.send(Steer("halt"))
        self._first_order = None
        self.changed.emit()

    def watch(self, scan: RunningScan) -> None:
        self.stop_watching()
        self._watching, self.watched = watch(scan), scan
        self._watching.listen(partial(self.post, self._overhear, self._watching))

    def stop_watching(self) -> None:
        if self._watching:
            self._watching.send(Closed(0))
        self.watched = self._watching = self._watched_scan = None
        self.changed.emit()

    def _send(self, order: Message) -> None:
        """A job counts as begun at once, so that a double click cannot order it twice."""
        if self._line and self._line.send(order) and type(order) in JOBS:
            self.begun = None
            self._update(replace(self.status, activity=JOBS[type(order)]))

    def _overhear(self, line: Line, message: Message) -> None:
        match message:
            case ScanStatus() if line is self._watching:
                self._watched_scan = message
                self.changed.emit()
            case Closed() if line is self._watching:
                self.stop_watching()

    def _hear(self, message: Message) -> None:
        match message:
            case BenchStatus() if not self._leaving:
                self._update(message)
                if self.activity == "idle" and (order := self._first_order):
                    self._first_order = None
                    self._send(order)
            case LiveReading(arrays):
                self.reading.emit(arrays)
            case ScanStarted(run):
                self.begun = Path(run)
                self.scan_started.emit(run)
            case Failure():
                self.failed.emit(message)
            case Closed(exit_status):
                self._ended(exit_status)

    def _ended(self, exit_status: int) -> None:
        self._line, self._leaving = None, False
        following, self._next_bench = self._next_bench, None
        if exit_status:
            cause = f"the bench's process ended unexpectedly (status {exit_status})"
            self.failed.emit(Failure(cause, ["NotSafe"]))
        if following:
            following()
            return
        self.bench = self._first_order = None
        self._update(BenchStatus())
        self.closed.emit()

    def _update(self, status: BenchStatus) -> None:
        self.status = status
        self.changed.emit()
