"""The errors that users see. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class EchobenchError(Exception):
    """Something failed; commands exit with `exit_status`."""

    exit_status = 1
    exit_at_once = False
    """Whether commands skip the libraries' clean-up, which would wait for a frozen instrument."""


class InputError(EchobenchError, ValueError):
    """A file, option or argument is wrong, and nothing was done with it."""

    exit_status = 2


@contextmanager
def naming(source: object) -> Iterator[None]:
    """A command may read many files, so each refusal says which one it is about."""
    try:
        yield
    except InputError as error:
        if str(source) in str(error):
            raise
        raise InputError(f"{source}: {error}") from None
