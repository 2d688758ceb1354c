"""Work that must not hold up the window."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

T = TypeVar("T")


class Courier(QObject):
    """Carries calls from any thread to the window's, in order, for as long as it exists."""

    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[..., object], *arguments: Any) -> None:
        with suppress(RuntimeError):
            self._posted.emit(lambda: call(*arguments))

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


class Errand(Courier):
    """One piece of work at a time, on a thread. Only the latest one that was asked for counts."""

    def __init__(self, parent: QObject, on_failure: Callable[[Exception], object]) -> None:
        super().__init__(parent)
        self.busy, self._on_failure = False, on_failure
        self._next: tuple[Callable[[], Any], Callable[[Any], object]] | None = None

    def run(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        self._next = work, then
        if not self.busy:
            self.busy, self._next = True, None
            threading.Thread(target=self._work, args=(work, then), daemon=True).start()

    def _work(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        try:
            self.post(self._finish, then, work())
        except Exception as error:
            self.post(self._finish, self._on_failure, error)

    def _finish(self, then: Callable[[Any], object], outcome: Any) -> None:
        self.busy = False
        if self._next:
            self.run(*self._next)
        else:
            then(outcome)
