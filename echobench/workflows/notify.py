"""Runs the user's own command when a scan ends or needs a person."""

import os
import sys
import threading
from pathlib import Path
from subprocess import DEVNULL, Popen

from echobench.acquire.event import Event


def notify(command: str, run: str | Path, event: Event) -> None:
    """The scan does not wait for the command. Details travel in the environment, as plain text."""
    environment = os.environ | {
        "ECHOBENCH_EVENT": "failed" if event.failed else event.kind,
        "ECHOBENCH_MESSAGE": event.message.replace("\0", ""),
        "ECHOBENCH_RUN": str(run),
    }
    try:
        # Its output goes to stderr, because stdout may be promised to one JSON object. It keeps
        # ignoring SIGPIPE as we do, so that printing into a closed pipe does not end it.
        child = Popen(
            command, shell=True, env=environment, stdin=DEVNULL, stdout=2, restore_signals=False
        )
    except (OSError, ValueError) as error:
        print(f"warning: the --notify command did not start: {error}", file=sys.stderr)
        return
    threading.Thread(target=child.wait, daemon=True).start()
