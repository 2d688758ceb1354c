"""What a user must hear although nothing failed, such as that damaged points were left out.

Notes go to the logger "echobench", and so to stderr unless a script sets up logging otherwise.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from echobench.files import printable

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def tell(*notes: str) -> None:
    collected = _collected.get()
    for note in map(printable, notes):
        if collected is None:
            logging.getLogger("echobench").warning(note)
        elif note not in collected:
            collected.append(note)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """For a caller that shows the notes of this thread itself."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
