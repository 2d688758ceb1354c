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
from typing import NamedTuple

from filelock import FileLock, Timeout

from echobench.acquire.control import Control
from echobench.acquire.runfile.reader import Run
from echobench.errors import EchobenchError
from echobench.parsing import read_json
from echobench.workflows.lines import Line, Message, state_folder

HOST = "127.0.0.1"
STATUS_SECONDS, GREETING_SECONDS = 0.1, 5.0
ORDERS = "pause", "unpause", "stop", "halt"


def scan_status(control: Control) -> Message:
    return {
        "state": control.state,
        "progress": list(control.progress),
        "pausing": control.pausing.is_set(),
        "stopping": bool(control.stop_reason),
    }


class Notice(NamedTuple):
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
            notice = Notice(str(run.path.resolve()), server.getsockname()[1], secrets.token_hex())
            _post(notice, stack)
            stack.callback((ended := threading.Event()).set)
            _start(lambda: _accept(server, notice.token, control, ended))
        yield


def running_scans() -> list[Notice]:
    """This user's scans on this PC. Notices that a killed scan left behind are removed."""
    notices = []
    for path in sorted(state_folder().glob("scan-*.json")):
        with suppress(OSError, ValueError, TypeError):
            try:
                FileLock(path.with_suffix(".lock"), timeout=0).acquire().lock.release()
            except Timeout:
                notices.append(Notice(**read_json(path)))
            else:
                _remove(path)
    return notices


def watch(notice: Notice, on_message: Callable[[Message], None]) -> Line:
    """`on_message` gets each status on a thread, and {"kind": "closed"} when the scan is over.

    Send {"do": order} on the line, with one of ORDERS; any other ends the watch.
    """
    try:
        connection = socket.create_connection((HOST, notice.port), GREETING_SECONDS)
        connection.sendall(notice.token.encode())
    except OSError:
        raise EchobenchError(f"the scan of {notice.run} has ended") from None
    line = _line(connection)

    def listen() -> None:
        with connection:
            for message in line:
                on_message(message)
            line.hang_up()
        on_message({"kind": "closed"})

    _start(listen)
    return line


def _post(notice: Notice, stack: ExitStack) -> None:
    """The lock, which dies with this process, tells a live notice from a stale one."""
    path = state_folder() / f"scan-{os.getpid()}-{notice.port}.json"
    stack.callback(_remove, path)
    stack.enter_context(FileLock(path.with_suffix(".lock"), timeout=0))
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        json.dump(notice._asdict(), file)


def _remove(notice: Path) -> None:
    for path in notice, notice.with_suffix(".lock"):
        with suppress(OSError):
            path.unlink()


def _accept(server: socket.socket, token: str, control: Control, ended: threading.Event) -> None:
    with suppress(OSError):
        while True:
            arguments = server.accept()[0], token.encode(), control, ended
            threading.Thread(target=_serve, args=arguments, daemon=True).start()


def _serve(peer: socket.socket, token: bytes, control: Control, ended: threading.Event) -> None:
    with peer, suppress(OSError):
        peer.settimeout(GREETING_SECONDS)
        if not secrets.compare_digest(peer.recv(len(token)), token):
            return
        line = _line(peer)

        def obey() -> None:
            for order in line:
                if order.get("do") not in ORDERS:
                    break
                getattr(control, order["do"])()
            _shut(peer)

        _start(obey)
        while line.send({"kind": "status", "scan": scan_status(control)}):
            if ended.wait(STATUS_SECONDS):
                break
        line.hang_up()
        _shut(peer)


def _line(connection: socket.socket) -> Line:
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Line(connection.makefile("rb"), connection.makefile("wb"))


def _shut(connection: socket.socket) -> None:
    """Wakes the thread that waits on it."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _start(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
