"""Output that may go nowhere: a scan outlives `| head`, a closed terminal and a full log disk."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO


class _Unbreakable:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._try(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError:
            # What is still in the buffer would fail again at exit, and change the exit status.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def outlive_readers() -> None:
    """From now on, a failed write to stdout or stderr is dropped."""
    for name in "stdout", "stderr":
        # A stream that was closed before the program started is None.
        setattr(sys, name, _Unbreakable(getattr(sys, name) or io.StringIO()))
