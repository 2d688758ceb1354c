"""Runs the user's own command when a scan ends or needs a person."""

import os
import subprocess
import threading
from pathlib import Path

from echobench.acquire.control import Event


def notify(command: str, run: str | Path, event: Event) -> None:
    """The scan does not wait for the command. Details travel in the environment, as plain text."""
    details = {
        "ECHOBENCH_EVENT": "failed" if event.get("failed") else event["kind"],
        "ECHOBENCH_MESSAGE": event["message"].replace("\0", ""),
        "ECHOBENCH_RUN": str(run),
    }
    # Its output goes to stderr, because stdout may be promised to one JSON object.
    child = subprocess.Popen(
        command, shell=True, env=os.environ | details, stdin=subprocess.DEVNULL, stdout=2
    )
    threading.Thread(target=child.wait, daemon=True).start()
