"""Lets this user's other processes watch, pause and stop a scan.

A scan listens on 127.0.0.1, and leaves its port and a random token in a file that only the user
can read. Until someone connects, that takes one sleeping thread.
"""

import json
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self

from filelock import FileLock, Timeout

from echobench.acquire.control import Control, State
from echobench.acquire.runfile.reader import Run
from echobench.errors import EchobenchError
from echobench.ipc.line import Line
from echobench.ipc.messages import Message
from echobench.ipc.worker import state_folder
from echobench.parsing import read_json

HOST = "127.0.0.1"
STATUS_SECONDS, GREETING_SECONDS = 0.1, 5.0


class Steer(Message):
    action: Literal["pause", "unpause", "stop", "halt"]
    """A method of `Control`."""


class ScanStatus(Message):
    state: State
    pausing: bool
    stopping: bool
    done: int
    total: int
    seconds_left: float

    @classmethod
    def of(cls, control: Control) -> Self:
        stopping = bool(control.stop_reason)
        return cls(control.state, control.pausing.is_set(), stopping, *control.progress)


class RunningScan(NamedTuple):
    run: str
    port: int
    token: str


@contextmanager
def open_to_watchers(run: Run, control: Control) -> Iterator[None]:
    with ExitStack() as stack:
        # A scan that cannot be watched is better than none.
        with suppress(OSError):
            server = stack.enter_context(socket.create_server((HOST, 0)))
            stack.callback(_shut, server)
            port = server.getsockname()[1]
            scan = RunningScan(str(run.path.resolve()), port, secrets.token_hex())
            _post(scan, stack)
            stack.callback((ended := threading.Event()).set)
            _start(_accept, server, scan.token.encode(), control, ended)
        yield


def running_scans() -> list[RunningScan]:
    """This user's scans on this PC. The files that a killed scan left behind are removed."""
    scans = []
    for path in sorted(state_folder().glob("scan-*.json")):
        with suppress(OSError, ValueError, TypeError):
            try:
                FileLock(path.with_suffix(".lock"), timeout=0).acquire().lock.release()
            except Timeout:
                scans.append(RunningScan(**read_json(path)))
            else:
                _remove(path)
    return scans


def watch(scan: RunningScan) -> Line:
    """The line brings a `ScanStatus` again and again. Send `Steer`: all else ends the watch."""
    try:
        connection = socket.create_connection((HOST, scan.port), GREETING_SECONDS)
        connection.sendall(scan.token.encode())
    except OSError:
        raise EchobenchError(f"the scan of {scan.run} has ended") from None
    # The connection stays open until the line is closed too.
    with connection:
        return _line(connection)


def _post(scan: RunningScan, stack: ExitStack) -> None:
    """The lock, which dies with this process, tells a live file from a stale one."""
    path = state_folder() / f"scan-{os.getpid()}-{scan.port}.json"
    stack.callback(_remove, path)
    stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        json.dump(scan._asdict(), file)


def _remove(file: Path) -> None:
    for path in file, file.with_suffix(".lock"):
        with suppress(OSError):
            path.unlink()


def _accept(server: socket.socket, token: bytes, control: Control, ended: threading.Event) -> None:
    with suppress(OSError):
        while True:
            _start(_serve, server.accept()[0], token, control, ended)


def _serve(peer: socket.socket, token: bytes, control: Control, ended: threading.Event) -> None:
    with peer, suppress(OSError):
        peer.settimeout(GREETING_SECONDS)
        if not secrets.compare_digest(peer.recv(len(token)), token):
            return
        line = _line(peer)

        def obey(order: Message) -> None:
            match order:
                case Steer("pause" | "unpause" | "stop" | "halt" as action):
                    getattr(control, action)()
                case _:
                    _shut(peer)

        line.listen(obey)
        while line.send(ScanStatus.of(control)):
            if ended.wait(STATUS_SECONDS):
                break
        _shut(peer)


def _line(connection: socket.socket) -> Line:
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Line(connection.makefile("rb"), connection.makefile("wb"))


def _shut(connection: socket.socket) -> None:
    """Wakes the thread that waits on it."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _start(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
