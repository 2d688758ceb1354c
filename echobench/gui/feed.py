"""The run on show: its points, its log and its analysis, as they come."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from echobench.acquire.logbook import stored_poses
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.analysis.live import LiveAnalysis
from echobench.analysis.result import Result
from echobench.analysis.settings import VIEW_SETTINGS, Kept, settings_file
from echobench.errors import InputError
from echobench.gui.background import ThreadJob
from echobench.gui.notices import Notices, nothing
from echobench.gui.path_map import Route
from echobench.rigs.lookup import stored_plan
from echobench.rigs.rig import find_rig
from echobench.workflows.tail import News, Tail

POLL_MS = 150
BAD_FILE = "Choose a run (.h5), a plan or a bench (.toml). Other data must be imported first."
Opened = tuple[Run, Plan | None, Route, Tail, int, dict[str, Any]]


class Feed(QObject):
    """Files are read on threads, so that a slow disk or share never holds up the window."""

    opened = Signal(object)
    news = Signal(object)
    analysed = Signal(object)
    analysis_changed = Signal()

    def __init__(self, parent: QObject, notices: Notices) -> None:
        super().__init__(parent)
        self.run: Run | None = None
        self.plan: Plan | None = None
        self.route: Route | None = None
        self.result: Result | None = None
        self.points_done, self.history = 0, 1
        self.model: str | None = None
        self.settings: dict[str, Any] = {}
        self.kept: dict[str, Any] = {}
        """The choices that were kept for the run when it was opened."""
        self._named: set[str] = set()
        self.analysis: LiveAnalysis | None = None
        self._tail: Tail | None = None
        self._ended = False
        self._notices, self._complaint = notices, ("", False)
        self._opening = ThreadJob(self, lambda error: notices.fail("file", error, BAD_FILE))
        self._reading = ThreadJob(self, self._unreadable)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    @property
    def choices(self) -> dict[str, Any]:
        """The run's own settings that are in force: the form's, and kept ones that it lacks."""
        others = self.result.summary.get("kept_settings", {}) if self.result else {}
        given = {k: v for k, v in self.settings.items() if k not in VIEW_SETTINGS and v is not None}
        return others | given

    def open(self, path: Path) -> None:
        def read() -> Opened:
            run = Run(path)
            find_rig(run.rig)
            plan = stored_plan(run) if "plan" in run.attributes else None
            try:
                kept = Kept.beside(run).chosen
            except InputError:
                kept = {}  # The run still opens, and its analysis says what is wrong.
            return run, plan, Route(stored_poses(run)), Tail(run, plan), len(run.done()), kept

        self._opening.run(read, self._show)

    def close(self) -> None:
        self._end_analysis()
        self.run = self.plan = self.route = self.result = self._tail = None
        self._notices.dismiss("analysis", "resume")

    def analyse(self) -> None:
        """Begin again, with the present model and settings."""
        self._end_analysis()
        self._notices.dismiss("analysis")
        self._complaint = "", False
        if self.run and find_rig(self.run.rig).recognizer:
            # A setting that has been cleared is forgotten, or the kept one would come back.
            self._named |= self.settings.keys()
            given = dict.fromkeys(self._named) | self.settings
            self.analysis = LiveAnalysis(self.run, self.model, settings=given, keep=True)
        self.analysis_changed.emit()

    def leave_as_kept(self, names: Iterable[str]) -> None:
        """These settings do not count as cleared if the next analysis lacks them."""
        self._named -= set(names)

    def forget_settings(self) -> None:
        """Delete what is kept for the run."""
        self._end_analysis()
        self.kept, self._named = {}, set()
        if self.run:
            settings_file(self.run).delete()

    def _show(self, opened: Opened) -> None:
        self.close()
        self.run, self.plan, self.route, self._tail, self.points_done, self.kept = opened
        self._named = set()
        self._notices.dismiss("file")
        self.opened.emit(self.run)
        self.analyse()

    def _end_analysis(self) -> None:
        if self.analysis:
            self.analysis.close()
        self.analysis = None

    def _poll(self) -> None:
        if (tail := self._tail) and not self._reading.busy:
            self._reading.run(lambda: tail.news(self.history), lambda news: self._tell(tail, news))
        if not (analysis := self.analysis):
            return
        # Too few points often make an analysis fail, so it is only news once no more will come.
        complaint = analysis.error, analysis.finished.is_set() or self._ended
        if complaint != self._complaint:
            self._complaint = error, final = complaint
            self._notices.dismiss("analysis")
            if error and final:
                advice = "The measurement is not affected. Check the Analysis tab's settings."
                choices = {"Try again": self.analyse, "Close": nothing}
                self._notices.say("analysis", f"No analysis: {error}", advice, choices, bad=True)
            self.analysis_changed.emit()
        if result := analysis.poll():
            self.result = result
            self.analysed.emit(result)
            self.analysis_changed.emit()

    def _tell(self, tail: Tail, news: News | None) -> None:
        if news and tail is self._tail:
            self.points_done = int(news.done.sum())
            if news.events:
                self._ended = news.events[-1].get("kind") == "end"
            self.news.emit(news)

    def _unreadable(self, error: Exception) -> None:
        self._tail = None
        self._notices.fail("file", error, "The run can no longer be read. Open it again.")
