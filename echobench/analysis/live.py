"""Analysis that follows a run in a process of its own, so that it can slow or stop no scan."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

import numpy as np

from echobench.acquire.runfile.reader import Run

if TYPE_CHECKING:
    from echobench.analysis.result import Result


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
        self._on_stable, self._on_error, self._closed = on_stable, on_error, False
        request = {
            "run": str(run.path if isinstance(run, Run) else run),
            "model": model and str(model),
            "method": method,
            "settings": dict(settings or {}),
            "judge": bool(on_stable),
            "keep": keep,
        }
        flags = "CREATE_NEW_PROCESS_GROUP", "BELOW_NORMAL_PRIORITY_CLASS"
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "echobench.analysis.live_worker", json.dumps(request)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A session of its own would get a full share of the processor on Linux, however nice.
            process_group=0,
            creationflags=sum(getattr(subprocess, flag, 0) for flag in flags),
        )
        self._reader = threading.Thread(target=self._read, name="live analysis", daemon=True)
        self._reader.start()

    def poll(self) -> "Result | None":
        """The newest result, if there is one that has not been taken yet."""
        with suppress(IndexError):
            return self._newest.pop()
        return None

    def close(self) -> None:
        self._closed = True
        # It writes only whole files, so there is nothing for it to finish.
        self._child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._reader.join()

    def _read(self) -> None:
        from echobench.analysis.result import Detection, Result

        complete = False
        with self._child as child:
            assert child.stdout
            for message, arrays in receive(child.stdout):
                self.error = message.get("error", "")
                if "result" in message:
                    objects = list(map(Detection.from_json, message["result"].pop("objects")))
                    self._newest[:] = [result := Result(objects, arrays, **message["result"])]
                    complete = result.points_used == result.points_total
                if "stable" in message and self._on_stable:
                    self._on_stable(message["stable"])
        if not (complete or self._closed or (child.returncode == 0 and not self.error)):
            self.error = self.error or f"the analysis process ended with status {child.returncode}"
            if self._on_error:
                self._on_error(self.error)
        self.finished.set()


def send(pipe: IO[bytes], message: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """A line of JSON, and then the bytes of each array."""
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    layout = {name: (array.shape, array.dtype.str) for name, array in plain.items()}
    pipe.write(json.dumps([message, layout], default=lambda value: value.tolist()).encode() + b"\n")
    for array in plain.values():
        pipe.write(array.reshape(-1).view(np.uint8).data)
    pipe.flush()


def receive(pipe: Any) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    while (line := pipe.readline()).endswith(b"\n"):
        message, layout = json.loads(line)
        arrays = {name: np.empty(shape, dtype) for name, (shape, dtype) in layout.items()}
        for array in arrays.values():
            if pipe.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
                return
        yield message, arrays
