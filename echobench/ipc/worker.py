"""Starts a function in a process of its own, with a line to it."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from platformdirs import user_state_path

from echobench.ipc.line import Line
from echobench.ipc.messages import Message


class Worker(Line):
    """Calls `function(line, request)` there. If that raises, a `Failure` comes back.

    `function` is named as "module:name". Ctrl-C does not reach it, and it outlives whatever ends
    this process: all it notices is that its line goes dead. A `background` worker has a low
    priority. Its stderr is ours, or the file `log`.
    """

    def __init__(
        self, function: str, request: Message, background: bool = False, log: Path | None = None
    ) -> None:
        flags = ["CREATE_NEW_PROCESS_GROUP", "CREATE_NO_WINDOW"]
        if background:
            flags.append("BELOW_NORMAL_PRIORITY_CLASS")
        niceness = 10 if background else 0
        with log.open("ab") if log else nullcontext() as stderr:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "echobench.ipc", function, str(niceness)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                # On Linux a session gets a full share of the processor, however nice it is.
                start_new_session=not background,
                process_group=0 if background else None,
                creationflags=sum(getattr(subprocess, flag, 0) for flag in flags),
            )
        super().__init__(self.process.stdout, self.process.stdin)
        self.send(request)

    def close(self, patience_s: float | None = None) -> int:
        """Wait for the process to end. It is killed once `patience_s` has passed."""
        super().close()
        try:
            return self.process.wait(patience_s)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


def state_folder() -> Path:
    """Where the window's settings and log and the addresses of running scans are kept."""
    folder = Path(os.environ.get("ECHOBENCH_HOME") or user_state_path("echobench", False))
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder
