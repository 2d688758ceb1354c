"""Analysis that follows a run in a process of its own, so that it can slow or stop no scan."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from echobench.acquire.runfile.reader import Run
from echobench.ipc.messages import Closed, Failure, Message
from echobench.ipc.worker import Worker

if TYPE_CHECKING:
    from echobench.analysis.result import Result


class Analyse(Message):
    run: Path
    model: str | Path | None
    method: str | None
    settings: Mapping[str, Any] | None
    until_stable: bool
    keep: bool


class Analysed(Message):
    result: "Result"


class Stable(Message):
    reason: str


class LiveAnalysis:
    """Follows `run`, finished or growing, until closed. No method blocks; any thread may call.

    `model`, `method` and `settings` are those of `recognize`; to change them, start another.
    `on_stable` turns the plan's stop rule on, and is called with its reason. `on_error` is
    called when the analysis has ended for good. Both run on a thread of this object. With `keep`,
    the settings are kept for the run once they have given a result.
    """

    def __init__(
        self,
        run: Run | str | Path,
        model: str | Path | None = None,
        method: str | None = None,
        settings: Mapping[str, Any] | None = None,
        on_stable: Callable[[str], None] | None = None,
        on_error: Callable[[str], None] | None = None,
        keep: bool = False,
    ) -> None:
        self.error = ""
        """Why the last update failed. The next good one clears it."""
        self.finished = threading.Event()
        """Set once nothing more will come: the whole run is analysed, or analysis has failed."""
        self._newest: list[Result] = []
        self._on_stable, self._on_error = on_stable, on_error
        self._complete = self._closed = False
        path = run.path if isinstance(run, Run) else Path(run)
        request = Analyse(path, model and str(model), method, settings, bool(on_stable), keep)
        self._worker = Worker("echobench.analysis.live_worker:analyse", request, background=True)
        self._reader = self._worker.listen(self._hear)

    def poll(self) -> "Result | None":
        """The newest result, if there is one that has not been taken yet."""
        with suppress(IndexError):
            return self._newest.pop()
        return None

    def close(self) -> None:
        self._closed = True
        # It writes only whole files, so there is nothing for it to finish.
        self._worker.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._reader.join()

    def _hear(self, message: Message) -> None:
        match message:
            case Analysed(result):
                self.error = ""
                self._newest[:] = [result]
                self._complete = result.points_used == result.points_total
            case Stable(reason) if self._on_stable:
                self._on_stable(reason)
            case Failure(text, types):
                known = "EchobenchError" in types
                self.error = text if known else f"the analysis failed ({types[0]}: {text})"
            case Closed(status):
                if (status or self.error) and not (self._complete or self._closed):
                    self.error = self.error or f"the analysis process ended with status {status}"
                    if self._on_error:
                        self._on_error(self.error)
                self.finished.set()
