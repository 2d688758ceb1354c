"""Output that may go nowhere: a scan outlives `| head`, a closed terminal and a full log disk."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO


class Unbreakable:
    """A text stream that drops what it cannot write."""

    def __init__(self, stream: TextIO | None) -> None:
        # A stream that was closed before the program started is None.
        self._stream = stream or io.StringIO()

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


@contextmanager
def unbreakable_output() -> Iterator[None]:
    """A callback's `print` cannot fail, so what follows it, such as an interlock, still runs."""
    with redirect_stdout(Unbreakable(sys.stdout)), redirect_stderr(Unbreakable(sys.stderr)):
        yield
