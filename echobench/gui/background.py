"""Work that must not hold up the window."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from echobench.errors import EchobenchError
from echobench.gui.worker import Call, Done, JobProgress, log_file
from echobench.ipc.messages import Closed, Failure, Message
from echobench.ipc.worker import Worker

T = TypeVar("T")
Then = Callable[..., object]
"""Called on the window's thread."""
Listener = Then | None


class Dispatcher(QObject):
    """Carries calls from any thread to the window's, in order, for as long as it exists."""

    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Then, *arguments: Any) -> None:
        with suppress(RuntimeError):
            self._posted.emit(lambda: call(*arguments))

    def _deliver(self, call: Then) -> None:
        call()


class ThreadJob(Dispatcher):
    """Light work on a thread, a piece at a time. Only the latest that was asked for counts."""

    def __init__(self, parent: QObject, on_failure: Callable[[Exception], object]) -> None:
        super().__init__(parent)
        self.busy, self._on_failure = False, on_failure
        self._next: tuple[Callable[[], Any], Then] | None = None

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

    def _finish(self, then: Then, outcome: Any) -> None:
        self.busy = False
        if self._next:
            self.run(*self._next)
        else:
            then(outcome)


class Job(Dispatcher):
    """Heavy work, in a process of its own: on a thread it could keep the interpreter from STOP.

    With `on_progress`, the function is given a `progress` that calls it. `on_notes` gets what
    the function had to tell the user, such as that damaged points were left out.
    """

    def __init__(
        self,
        parent: QObject,
        on_failure: Then,
        on_progress: Listener = None,
        on_notes: Listener = None,
    ) -> None:
        super().__init__(parent)
        self._on_failure, self._on_progress, self._on_notes = on_failure, on_progress, on_notes
        self._worker: Worker | None = None

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def run(self, then: Then, function: str, /, *arguments: Any, **options: Any) -> None:
        """`function` is named as "module:name". A call that is still under way is cancelled.

        The arguments and the answer are what a message can hold. A `Run` comes back as its path.
        """
        self.cancel()
        call = Call(function, list(arguments), options, bool(self._on_progress))
        self._worker = Worker("echobench.gui.worker:work", call, background=True, log=log_file())
        self._worker.listen(partial(self.post, self._hear, self._worker, then))

    def cancel(self) -> None:
        if self._worker:
            self._worker.process.kill()
        self._worker = None

    def _hear(self, worker: Worker, then: Then, message: Message) -> None:
        if worker is not self._worker:
            return
        if not isinstance(message, JobProgress):
            self._worker = None
        match message:
            case JobProgress(values) if self._on_progress:
                self._on_progress(*values)
            case Done(answer, notes):
                if notes and self._on_notes:
                    self._on_notes(notes)
                then(answer)
            case Failure():
                self._on_failure(message)
            case Closed(status):
                cause = f"the work ended unexpectedly (status {status}): memory may have run out"
                self._on_failure(Failure.of(EchobenchError(cause)))
