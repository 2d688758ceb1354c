"""A two-way line between two of our processes, for JSON and arrays."""

import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from platformdirs import user_state_path

from echobench.analysis.live import receive, send
from echobench.errors import EchobenchError

Message = dict[str, Any]
LOG_NAME = "window.log"


class Line:
    """Any thread may send. The two directions are independent, so an order never waits."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing, self._turn = incoming, outgoing, threading.Lock()

    def send(self, message: Message, arrays: Mapping[str, Any] | None = None) -> bool:
        """False if the other end has gone. `arrays` arrive under the message's key "arrays"."""
        with self._turn, suppress(OSError, ValueError):
            send(self._outgoing, message, arrays or {})
            return True
        return False

    def __iter__(self) -> Iterator[Message]:
        """Until the other end goes, or sends something else."""
        with self._incoming, suppress(OSError, ValueError, TypeError):
            for message, arrays in receive(self._incoming):
                yield {**message, "arrays": arrays} if arrays else dict(message)

    def hang_up(self) -> None:
        with self._turn, suppress(OSError):
            self._outgoing.close()


def state_folder() -> Path:
    """Where the window's settings and log and the notices of scans are kept."""
    folder = Path(os.environ.get("ECHOBENCH_HOME") or user_state_path("echobench", False))
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def spawn(module: str, request: Message, on_message: Callable[[Message], None]) -> Line:
    """Run `module` in a process of its own, and send it `request`.

    `on_message` is called on a thread, lastly with {"kind": "closed", "status": exit status}.
    """
    # With no tie to our terminal or process group, it outlives whatever ends this process.
    flags = "CREATE_NEW_PROCESS_GROUP", "CREATE_NO_WINDOW"
    with (state_folder() / LOG_NAME).open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            creationflags=sum(getattr(subprocess, flag, 0) for flag in flags),
        )
    assert child.stdin
    assert child.stdout
    line = Line(child.stdout, child.stdin)
    line.send(request)

    def listen() -> None:
        for message in line:
            on_message(message)
        line.hang_up()
        on_message({"kind": "closed", "status": child.wait()})

    threading.Thread(target=listen, daemon=True).start()
    return line


def serve_parent(work: Callable[[Line, Message, Iterator[Message]], None]) -> None:
    """The main function of a spawned module. `work` gets the request and the later messages."""
    line = Line(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    # Only messages may reach the parent, whatever a library prints.
    os.dup2(2, 1)
    messages = iter(line)
    try:
        if request := next(messages, None):
            work(line, request, messages)
    except Exception as error:
        line.send(failure_message(error))
    sys.stderr.flush()
    # A thread that still waits for messages would keep the interpreter from closing their pipe.
    os._exit(0)


def failure_message(error: BaseException) -> Message:
    if not isinstance(error, EchobenchError | OSError):
        traceback.print_exception(error)
    types = [kind.__name__ for kind in type(error).__mro__]
    return {"kind": "failure", "message": str(error) or repr(error), "types": types}
