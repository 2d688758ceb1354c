"""Making instruments safe, also when some of them have frozen."""

import threading
import time
from collections.abc import Iterable
from typing import Any

from echobench.errors import EchobenchError
from echobench.instruments.device import Device
from echobench.instruments.errors import InstrumentError
from echobench.instruments.stage import Stage
from echobench.instruments.transcript import ReplayMismatch, TranscriptEnded

TRIES = 3
HEAD_START_SECONDS = 0.3
"""After a halt: how long one instrument may keep the next from its turn."""
PATIENCE_SECONDS = 3.5
"""After a halt: how long an instrument gets. It leaves a second try after the usual timeout."""


class NotSafe(EchobenchError):
    """An instrument could not be told to stop or to switch off."""

    exit_at_once = True


def make_safe(device: Device[Any], given_up: threading.Event | None = None) -> Exception | None:
    """Try a few times, and return the last failure if none succeeds."""
    failure: Exception | None = None
    for _ in range(TRIES):
        try:
            if failure:
                device.link.open()
            device.make_safe()
        except TranscriptEnded:
            return None
        except ReplayMismatch:
            raise
        except Exception as error:  # Also a bug in one driver must not keep RF on.
            failure = error
        else:
            return None
        if given_up and given_up.is_set():
            break
    return failure


class Attempt(threading.Thread):
    """Makes one instrument safe on a thread, so that nobody has to wait for a frozen one."""

    def __init__(self, role: str, device: Device[Any]) -> None:
        super().__init__(daemon=True)
        self._device, self._began = device, time.monotonic()
        self._given_up = threading.Event()
        self.failure: Exception | None = InstrumentError(role, "no answer")
        self.start()

    def run(self) -> None:
        self.failure = make_safe(self._device, self._given_up)

    def give_head_start(self, hurry: threading.Event) -> None:
        self._wait(hurry, HEAD_START_SECONDS)

    def finish(self, hurry: threading.Event) -> Exception | None:
        self._wait(hurry, PATIENCE_SECONDS + self._device.seconds_to_make_safe)
        self._given_up.set()
        return self.failure

    def _wait(self, hurry: threading.Event, seconds: float) -> None:
        """Until it is done, but in a hurry only until so many seconds after it began."""
        while self.is_alive():
            if hurry.is_set() and time.monotonic() > self._began + seconds:
                return
            self.join(0.02)


def require_safe(outcomes: Iterable[tuple[Device[Any], Exception | None]]) -> None:
    failures = [
        f"{failure}, so {_danger(device)}" for device, failure in outcomes if failure is not None
    ]
    if failures:
        raise NotSafe(f"check the bench, it could not be made safe ({'; '.join(failures)})")


def _danger(device: Device[Any]) -> str:
    if isinstance(device, Stage):
        return f"the axes on {device.role} may still be moving"
    return f"the output of {device.role} may still be on"
