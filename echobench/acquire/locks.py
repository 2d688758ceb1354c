"""One writer to a run, one program to an instrument. The system frees a dead process's locks."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from echobench.errors import EchobenchError, InputError


def lock_run(path: Path) -> AbstractContextManager[None]:
    real = path.resolve()
    return _hold(real.with_name(real.name + ".lock"), f"another program is writing {path}")


def lock_instrument(role: str, address: str) -> AbstractContextManager[None]:
    # TCPIP0::HOST::inst0::INSTR and TCPIP::HOST::5025::SOCKET are one instrument. But a port tells
    # simulators and tunnels on this PC apart, and a GPIB address the instruments on a gateway.
    place = address.strip().lower().replace("localhost", "127.0.0.1")
    if visa := re.match(r"tcpip\d*::([^:]+)::([^:]*)", place):
        place = visa[1] + (f":{visa[2]}" if visa[1][:4] == "127." or "gpib" in visa[2] else "")
    name = f"echobench-{hashlib.sha256(place.encode()).hexdigest()[:16]}.lock"
    return _hold(Path(tempfile.gettempdir(), name), f"{role}: another program is using {address}")


@contextmanager
def _hold(path: Path, taken: str) -> Iterator[None]:
    lock = FileLock(path, timeout=0, mode=0o666, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise EchobenchError(taken) from None
    except OSError as error:
        raise InputError(f"cannot write in {path.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        # Windows refuses while the file is open, and filelock then removes it on release.
        with suppress(OSError):
            path.unlink()
        lock.release()
