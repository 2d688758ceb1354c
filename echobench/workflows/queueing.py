"""A campaign taken one scan at a time, for a front end that does the measuring itself.

It keeps the same folder as `run_campaign`, so either can go on where the other stopped.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.campaign import Scan
from echobench.acquire.locks import lock_run
from echobench.workflows.campaign_folder import MANIFEST, Index, claim
from echobench.workflows.campaigns import Turn, check_campaign, turns


class Queue:
    """Refuses at once if the bench forbids any scan. It holds the folder until it is closed."""

    def __init__(self, scans: Sequence[Scan], bench: Bench, folder: Path) -> None:
        claim(folder, scans, bench, check_campaign(scans, bench).disk_bytes)
        self.scans, self.bench, self.folder = scans, bench, folder
        self._index, self._number, self._held = Index(folder, scans), 0, ExitStack()
        self._turns = turns(scans, bench, folder)
        self._held.enter_context(lock_run(folder / MANIFEST))

    def next(self) -> Turn | None:
        """The first later scan that is not complete."""
        turn = next((turn for turn in self._turns if not turn.complete), None)
        self._number = turn.number if turn else self._number
        return turn

    def note(self) -> dict[str, Any]:
        """Bring the index up to date with the present scan, and return its row."""
        return self._index.update(max(self._number, 1))

    def close(self) -> None:
        self._held.close()
