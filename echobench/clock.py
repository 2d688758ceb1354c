"""Bench time. Every wait, timeout and timestamp of a scan comes from one of these clocks."""

import mmap
import struct
import threading
import time
from pathlib import Path
from typing import Protocol

_SECONDS = struct.Struct("d")


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since some fixed moment."""

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        """Wait, but no longer than until `wake` is set."""


class RealClock:
    """Wall time, or `speed` times as fast. Processes on one PC read the same value."""

    def __init__(self, speed: float = 1.0) -> None:
        self.speed = speed

    def now(self) -> float:
        return time.perf_counter() * self.speed

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        end = time.perf_counter() + seconds / self.speed
        # Short naps, because Event.wait rounds up to 16 ms on Windows and time.sleep does not.
        while (left := end - time.perf_counter()) > 0 and not (wake and wake.is_set()):
            time.sleep(min(left, 0.01))


class VirtualClock:
    """Instant time: a number in a file that the simulator and its client both advance.

    They take turns, because each command is answered before the next wait, so no lock is needed.
    """

    def __init__(self, path: Path) -> None:
        with path.open("a+b") as file:
            file.truncate(_SECONDS.size)
            self._shared = mmap.mmap(file.fileno(), _SECONDS.size)

    def now(self) -> float:
        return float(_SECONDS.unpack_from(self._shared)[0])

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        if seconds > 0:
            # One whole write: pack_into zeroes its target first, which the other side could see.
            self._shared[:] = _SECONDS.pack(self.now() + seconds)

    def close(self) -> None:
        self._shared.close()
