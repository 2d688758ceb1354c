"""The process that does one job for the window: see `background.Job`. It loads no Qt."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

from echobench.errors import EchobenchError
from echobench.notes import collecting_notes
from echobench.workflows.lines import LOG_NAME, failure_message, state_folder

ENDINGS = "done", "failed"


def start() -> subprocess.Popen[bytes]:
    flags = "CREATE_NO_WINDOW", "BELOW_NORMAL_PRIORITY_CLASS"
    with (state_folder() / LOG_NAME).open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # A session of its own would get a full share of the processor on Linux, however nice.
            process_group=0,
            creationflags=sum(getattr(subprocess, flag, 0) for flag in flags),
        )


def attend(child: subprocess.Popen[bytes], call: bytes, hear: Callable[[str, Any], None]) -> None:
    """Hand over the call, and pass on "progress" and "notes", then "done" or "failed"."""
    kind = "progress"
    with suppress(OSError), child, suppress(EOFError, pickle.UnpicklingError):
        assert child.stdin
        assert child.stdout
        child.stdin.write(call)
        child.stdin.close()
        while kind not in ENDINGS:
            kind, values = pickle.load(child.stdout)
            hear(kind, values)
    if kind not in ENDINGS:
        cause = f"the work ended unexpectedly (status {child.returncode}): memory may have run out"
        hear("failed", [failure_message(EchobenchError(cause))])


def main() -> None:
    if nice := getattr(os, "nice", None):
        nice(10)
    # Whatever a library prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def tell(kind: str, *values: Any) -> None:
        # With the window closed, a file that is being written is still finished.
        with suppress(OSError):
            answers.write(pickle.dumps((kind, values)))
            answers.flush()

    try:
        name, arguments, options, watched = pickle.load(sys.stdin.buffer)
        options |= {"progress": partial(tell, "progress")} if watched else {}
        with collecting_notes() as notes:
            answer = resolve_name(name)(*arguments, **options)
        if notes:
            tell("notes", notes)
        tell("done", answer)
    except Exception as error:
        tell("failed", failure_message(error))


if __name__ == "__main__":
    main()
