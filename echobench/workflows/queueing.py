"""A campaign taken one scan at a time, for a front end that does the measuring itself.

It keeps the same folder as `run_campaign`, so either can go on where the other stopped.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from echobench.acquire.bench import Bench
from echobench.acquire.campaign import Scan
from echobench.acquire.locks import lock_run
from echobench.workflows.campaign_folder import MANIFEST, Index, claim
from echobench.workflows.campaigns import Turn, check_campaign, turns


class Queue(ExitStack):
    """Refuses at once if the bench forbids any scan. It holds the folder until it is closed."""

    def __init__(self, scans: Sequence[Scan], bench: Bench, folder: Path) -> None:
        super().__init__()
        claim(folder, scans, bench, check_campaign(scans, bench).disk_bytes)
        self.bench, self.folder, self.index = bench, folder, Index(folder, scans)
        self._turns = turns(scans, bench, folder)
        self.enter_context(lock_run(folder / MANIFEST))

    def next(self) -> Turn | None:
        """The first later scan that is not complete. Once it is measured, update the `index`."""
        return next((turn for turn in self._turns if not turn.complete), None)
