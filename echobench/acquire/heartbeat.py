"""Whether a scan is writing a run now, seen from any process of any PC.

On one PC the run's lock decides, since the system frees it when its holder dies. Not every shared
drive passes locks on, so a scan also rewrites a small file beside its run every second.
"""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from echobench.acquire.control import Control
from echobench.acquire.locks import is_run_locked
from echobench.files import head
from echobench.model import Model
from echobench.parsing import load_json

BEAT_S = 1.0
BEAT_BYTES = 512
FRESH_S = 15.0
"""A beat may take this long to show on another PC."""
WATCH_S = 3.0
CLOCKS_DIFFER_S = 86_400.0
"""At most. A wrong time zone comes near this."""


class Beat(Model):
    """A scan's last sign of life."""

    host: str
    pid: int
    unix_time_s: float
    state: str
    """One of the states of `Control`, or "suspended"."""
    seconds_left: float | None = None

    @property
    def age_s(self) -> float:
        return abs(time.time() - self.unix_time_s)

    @property
    def is_local(self) -> bool:
        return self.host == socket.gethostname()


@contextmanager
def beating(run: Path, control: Control) -> Iterator[None]:
    """A scan goes on even if its beats cannot be written."""
    path, ended = _beat_file(run), threading.Event()

    def keep_beating() -> None:
        _write(path, control)
        while not ended.wait(BEAT_S):
            _write(path, control)

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        with suppress(OSError):
            path.unlink()


def live_scans(runs: Sequence[Path]) -> dict[Path, Beat]:
    """The runs that a scan holds now, each with the scan's state.

    An old beat of another PC may only seem so by that PC's clock. It is watched for a few seconds.
    """
    beats = {run: _read(_beat_file(run)) for run in runs}
    elsewhere = {run: beat for run, beat in beats.items() if beat and not beat.is_local}
    live = {run: beat for run, beat in elsewhere.items() if beat.age_s < FRESH_S}
    doubtful = [run for run, beat in elsewhere.items() if FRESH_S <= beat.age_s < CLOCKS_DIFFER_S]
    deadline = time.monotonic() + WATCH_S
    while set(doubtful) - live.keys() and time.monotonic() < deadline:
        time.sleep(BEAT_S / 10)
        for run in doubtful:
            if (now := _read(_beat_file(run))) and now != beats[run]:
                live[run] = now
    for run, beat in beats.items():
        if run not in live and is_run_locked(run):
            live[run] = _of_lock_holder(beat)
    return live


def _of_lock_holder(beat: Beat | None) -> Beat:
    import psutil

    if beat and beat.is_local:
        with suppress(psutil.Error):
            if psutil.Process(beat.pid).status() == psutil.STATUS_STOPPED:
                return beat.model_copy(update={"state": "suspended"})
        if beat.age_s < FRESH_S:
            return beat
    # A resumed scan has the lock while it connects and homes, before its first beat.
    return Beat(host="", pid=0, unix_time_s=time.time(), state="running")


def _beat_file(run: Path) -> Path:
    real = run.resolve()
    return real.with_name(f"{real.name}.alive")


def _write(path: Path, control: Control) -> None:
    beat = {"host": socket.gethostname(), "pid": os.getpid(), "unix_time_s": time.time()}
    left = control.progress.seconds_left if control.progress.total else None
    text = json.dumps(beat | {"state": control.state, "seconds_left": left})
    # Written over in one piece and never emptied, so that a reader always finds a whole beat.
    with suppress(OSError), path.open("r+b" if path.exists() else "wb") as file:
        file.write(text.encode().ljust(BEAT_BYTES))


def _read(path: Path) -> Beat | None:
    try:
        return Beat.parse(load_json(head(path, BEAT_BYTES), str(path)), str(path))
    except (OSError, ValueError):
        return None
