"""A campaign taken one scan at a time, for a front end that does the measuring itself.

It keeps the same folder as `run_campaign`, so either can go on where the other stopped.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from echobench.acquire.bench import Bench
from echobench.acquire.campaign import Scan
from echobench.acquire.locks import lock_run
from echobench.workflows.campaign_folder import MANIFEST, Index, claim
from echobench.workflows.campaigns import _bench_for, check_campaign
from echobench.workflows.runs import info


class Turn(NamedTuple):
    number: int
    scan: Scan
    path: Path
    bench: Bench
    set_up: str
    """What the operator must do first."""


class Queue:
    """Refuses at once if the bench forbids any scan. It holds the folder until it is closed."""

    def __init__(self, scans: Sequence[Scan], bench: Bench, folder: Path) -> None:
        claim(folder, scans, bench, check_campaign(scans, bench).disk_bytes)
        self.scans, self.bench, self.folder = scans, bench, folder
        self._index, self._number, self._held = Index(folder, scans), 0, ExitStack()
        self._held.enter_context(lock_run(folder / MANIFEST))

    def next(self) -> Turn | None:
        """The first later scan that is not complete."""
        set_up = ""
        for number, scan in enumerate(self.scans[self._number :], self._number + 1):
            # After a break, the operator is asked again for the set-up that was last due.
            path, set_up = self.folder / scan.file_name(number), scan.prompt or set_up
            if not (path.exists() and info(path, verify=True)["complete"]):
                self._number = number
                return Turn(number, scan, path, _bench_for(scan, self.bench, number), set_up)
        return None

    def note(self) -> None:
        """Bring the index up to date with the present scan."""
        self._index.update(max(self._number, 1))

    def close(self) -> None:
        self._held.close()
