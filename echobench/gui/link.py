"""The window's lines to the bench's process, and to a scan that another process runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from echobench.acquire.bench import Bench
from echobench.gui.background import Courier
from echobench.workflows import remote
from echobench.workflows.bench_host import JOBS
from echobench.workflows.lines import Line, Message, spawn

OFFLINE: Message = {
    "activity": "offline",
    "live": False,
    "identities": {},
    "simulated": False,
    "faults": {},
    "position": {},
    "unreferenced": [],
    "question": "",
    "scan": None,
}


class BenchLink(QObject):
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
        self.status = OFFLINE
        self.watched: remote.Notice | None = None
        self._line: Line | None = None
        self._watching: Line | None = None
        self._watched_scan: Message | None = None
        self._next_bench: Callable[[], None] | None = None
        self._first_order: Message | None = None
        self._leaving, self._courier = False, Courier(self)

    @property
    def activity(self) -> str:
        if self._leaving:
            return "connecting" if self._next_bench else "disconnecting"
        return str(self.status["activity"])

    @property
    def scan(self) -> Message | None:
        """The status of the scan that the window steers, if there is one."""
        return self.status["scan"] or self._watched_scan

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
        request = {"bench": bench.to_table(), "speed": speed}
        hear = partial(self._courier.post, self._hear)
        self._line, self.bench = spawn("echobench.workflows.bench_host", request, hear), bench
        self._update({**OFFLINE, "activity": "connecting"})

    def close(self) -> None:
        """A scan goes on to its end. Anything else is halted, and the bench is made safe."""
        self._next_bench = self._first_order = self.bench = None
        if self._line:
            self._leaving = True
            self._line.hang_up()
            self.changed.emit()

    def order(self, name: str, **arguments: Any) -> None:
        """Give the bench a job: now, or as soon as it is connected."""
        order = {"do": name, **arguments}
        if self.activity == "connecting":
            self._first_order = order
            self.changed.emit()
        else:
            self._send(order)

    def steer(self, order: str) -> None:
        """Pause, unpause or stop the scan."""
        if line := self._line if self.status["scan"] else self._watching:
            line.send({"do": order})

    def halt(self) -> None:
        for line in self._line, self._watching:
            if line:
                line.send({"do": "halt"})
        self._first_order = None
        self.changed.emit()

    def watch(self, notice: remote.Notice) -> None:
        self.stop_watching()
        self._watching = remote.watch(notice, partial(self._courier.post, self._overhear, notice))
        self.watched = notice

    def stop_watching(self) -> None:
        if self._watching:
            self._watching.send({"do": "leave"})
        self.watched = self._watching = self._watched_scan = None
        self.changed.emit()

    def _send(self, order: Message) -> None:
        """A job counts as begun at once, so that a double click cannot order it twice."""
        if self._line and self._line.send(order) and order["do"] in JOBS:
            self._update({**self.status, "activity": JOBS[order["do"]]})

    def _overhear(self, notice: remote.Notice, message: Message) -> None:
        if notice is self.watched and message["kind"] == "closed":
            self.stop_watching()
        elif notice is self.watched:
            self._watched_scan = message["scan"]
            self.changed.emit()

    def _hear(self, message: Message) -> None:
        match message["kind"]:
            case "status" if not self._leaving:
                self._update(message)
                if self.activity == "idle" and (order := self._first_order):
                    self._first_order = None
                    self._send(order)
            case "reading":
                self.reading.emit(message["arrays"])
            case "started":
                self.scan_started.emit(message["run"])
            case "failure":
                self.failed.emit(message)
            case "closed":
                self._ended(message["status"])

    def _ended(self, exit_status: int) -> None:
        self._line, self._leaving = None, False
        following, self._next_bench = self._next_bench, None
        if exit_status:
            cause = f"the bench's process ended unexpectedly (status {exit_status})"
            self.failed.emit({"message": cause, "types": ["NotSafe"]})
        if following:
            following()
            return
        self.bench = self._first_order = None
        self._update(OFFLINE)
        self.closed.emit()

    def _update(self, status: Message) -> None:
        self.status = status
        self.changed.emit()
