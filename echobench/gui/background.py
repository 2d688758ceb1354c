"""Work that must not hold up the window."""

import pickle
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from echobench.gui import worker
from echobench.workflows.lines import Message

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
    """Light work on a thread, a piece at a time. Only the latest that was asked for counts."""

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


class Job(Courier):
    """Heavy work, in a process of its own: on a thread it could keep the interpreter from STOP.

    With `on_progress`, the function is given a `progress` that calls it. `on_notes` gets what
    the function had to tell the user, such as that damaged points were left out.
    """

    def __init__(
        self,
        parent: QObject,
        on_failure: Callable[[Message], object],
        on_progress: Callable[..., object] | None = None,
        on_notes: Callable[[list[str]], object] | None = None,
    ) -> None:
        super().__init__(parent)
        self._on_failure, self._on_progress, self._on_notes = on_failure, on_progress, on_notes
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def busy(self) -> bool:
        return self._child is not None

    def run(
        self, then: Callable[[Any], object], function: str, /, *arguments: Any, **options: Any
    ) -> None:
        """`function` is named as "module:name". A call that is still under way is cancelled."""
        self.cancel()
        call = pickle.dumps((function, arguments, options, bool(self._on_progress)))
        self._child = child = worker.start()
        hear = partial(self.post, self._hear, child, then)
        threading.Thread(target=worker.attend, args=(child, call, hear), daemon=True).start()

    def cancel(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _hear(self, child: object, then: Callable[[Any], object], kind: str, values: Any) -> None:
        if child is not self._child:
            return
        if kind not in worker.ENDINGS:
            if listener := self._on_progress if kind == "progress" else self._on_notes:
                listener(*values)
            return
        self._child = None
        (then if kind == "done" else self._on_failure)(*values)
