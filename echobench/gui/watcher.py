"""Keeps an eye out for scans that other processes run, and for a run that nobody finishes."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from echobench.errors import EchobenchError
from echobench.gui.feed import Feed
from echobench.gui.link import BenchLink
from echobench.gui.notices import Choices, Notices, nothing
from echobench.gui.widgets import Action
from echobench.workflows.remote import RunningScan, running_scans
from echobench.workflows.streams import is_part

LOOK_AROUND_MS = 700


class Watcher(QObject):
    def __init__(self, link: BenchLink, feed: Feed, notices: Notices, resume: Action) -> None:
        super().__init__(link)
        self._link, self._feed, self._notices, self._resume = link, feed, notices, resume
        self._announced: set[RunningScan] = set()
        self._offer = self._last_look = ""
        self.followed: Path | None = None
        """The last run that was watched."""
        self.timer = QTimer(self, interval=LOOK_AROUND_MS)
        self.timer.timeout.connect(self.look_around)
        self.timer.start()
        link.scan_started.connect(self._show)

    @property
    def resumable(self) -> bool:
        """A stream's last file is short by nature, and an imported or replayed run has no bench."""
        feed, run = self._feed, self._feed.run
        if not (run and feed.plan) or run.attributes.get("replayed") or is_part(run.path):
            return False
        return feed.points_done < len(run) and self._link.free

    def watch(self, scan: RunningScan) -> None:
        try:
            self._link.watch(scan)
        except EchobenchError as error:
            self._notices.say("watch", str(error))
            return
        self._notices.dismiss("watch")
        self.followed = Path(scan.run)
        self._show(scan.run)

    def look_around(self) -> None:
        others = running_scans() if self._link.free else []
        if not others:
            self._notices.dismiss("watch")
        for scan in others:
            if self._shows(scan.run) or self._is_sequel(Path(scan.run)):
                self.watch(scan)
                return
            if scan not in self._announced:
                self._announced.add(scan)
                choices: Choices = {"Watch": partial(self.watch, scan), "Not now": nothing}
                advice = "Watch it to see it, and to pause or stop it from here."
                self._notices.say("watch", f"A scan is running: {scan.run}", advice, choices)
        self._offer_to_resume()

    def _offer_to_resume(self) -> None:
        offer, run = "", self._feed.run
        if run and self.resumable:
            offer = f"{run.path.name} has {self._feed.points_done:,} of {len(run):,} points."
        # Only if it holds for two looks: the last points of a scan take a moment to be read.
        steady, self._last_look = offer == self._last_look, offer
        offer = offer if steady else ""
        if offer != self._offer:
            self._offer = offer
            self._notices.dismiss("resume")
            if offer:
                advice = "Resuming moves the axes, and measures the rest."
                choices = {"Resume": self._resume, "Not now": nothing}
                self._notices.say("resume", offer, advice, choices)

    def _is_sequel(self, run: Path) -> bool:
        """A campaign or a stream goes on in the folder of the run that was being watched."""
        return bool((last := self.followed) and last.parent == run.parent and self._shows(last))

    def _shows(self, run: str | Path) -> bool:
        return bool(self._feed.run and self._feed.run.path.resolve() == Path(run).resolve())

    def _show(self, run: str) -> None:
        if not self._shows(run):
            self._feed.open(Path(run))
