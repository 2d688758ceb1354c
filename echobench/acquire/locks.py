"""One writer to a run, one program to an instrument. The system frees a dead process's locks."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from echobench.acquire.addresses import places
from echobench.errors import EchobenchError, InputError

CLEAN_UP_SECONDS = 30.0
LOOK_SECONDS = 0.2
"""A writer waits this long, since `is_run_locked` holds the lock for an instant."""


class Taken(EchobenchError):
    """Another program holds the lock."""


def lock_run(path: Path) -> AbstractContextManager[None]:
    return _hold(_lock_file(path), f"another program is writing {path}", LOOK_SECONDS)


def is_run_locked(path: Path) -> bool:
    """It only reads, so it works in a folder that is not the user's, and disturbs no holder."""
    try:
        file = _lock_file(path).open("rb")
    except OSError:
        return False
    with file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError | PermissionError)
    return False


def _lock_file(path: Path) -> Path:
    real = path.resolve()
    return real.with_name(real.name + ".lock")


@contextmanager
def lock_instrument(role: str, address: str, cleaning_up: bool = False) -> Iterator[None]:
    """For every user and shell of this PC, under any spelling of the address.

    Whoever is only `cleaning_up` after a killed scan is waited for. Any other holder is refused.
    """
    taken = f"{role}: another program is using {address}"
    with ExitStack() as held:
        for place in sorted(places(address)):
            name = f"echobench-{hashlib.sha256(place.encode()).hexdigest()[:16]}"
            with ExitStack() as passing:
                gate = _hold(_shared_folder() / f"{name}.gate", taken, CLEAN_UP_SECONDS)
                (held if cleaning_up else passing).enter_context(gate)
                held.enter_context(_hold(_shared_folder() / f"{name}.lock", taken))
        yield


def _shared_folder() -> Path:
    """Not the temporary folder, which differs between users, shells and batch jobs."""
    # In /tmp itself, which is sticky, what one user's killed scan leaves would lock others out.
    folder = Path(os.environ["PUBLIC"] if sys.platform == "win32" else "/tmp", "echobench-locks")
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o777)
    return folder


@contextmanager
def _hold(path: Path, taken: str, timeout: float = 0) -> Iterator[None]:
    lock = FileLock(path, timeout=timeout, mode=0o666, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise Taken(taken) from None
    except OSError as error:
        raise InputError(f"cannot write in {path.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        # Windows refuses while the file is open, and filelock then removes it on release.
        with suppress(OSError):
            path.unlink()
        lock.release()
