"""The window's panels, and how they answer one another."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from echobench.acquire.runfile.reader import Run
from echobench.analysis.recognizer import find_recognizer
from echobench.errors import InputError
from echobench.gui.analysis_panel import AnalysisPanel
from echobench.gui.background import ThreadJob
from echobench.gui.bench_panel import BenchPanel
from echobench.gui.display import Display
from echobench.gui.feed import BAD_FILE, Feed
from echobench.gui.link import BenchLink
from echobench.gui.log_panel import LogPanel
from echobench.gui.memory import Memory
from echobench.gui.notices import Notices
from echobench.gui.objects_panel import ObjectsPanel
from echobench.gui.path_map import PathMap
from echobench.gui.plan_panel import PlanPanel
from echobench.gui.scan_bar import ScanBar
from echobench.gui.survey import SurveyButton
from echobench.gui.teach_page import TeachPage
from echobench.model import Table, read_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.bench_messages import EndLive, StartLive
from echobench.workflows.demo import demo_path
from echobench.workflows.plans import check
from echobench.workflows.remote import running_scans
from echobench.workflows.tail import News

FIRST_RIG = "thz"
PRELOAD_MS = 300
BRIEF_SECONDS = 60
"""A demo that is no longer than this runs in real time."""


class Workspace(QObject):
    wants_panel = Signal(str)

    def __init__(self, parent: QObject, memory: Memory) -> None:
        super().__init__(parent)
        self.memory = memory
        self.notices = notices = Notices()
        self.link, self.feed = link, feed = BenchLink(self), Feed(self, notices)
        self.benches = benches = BenchPanel(link, notices, memory)
        self.plans = plans = PlanPanel(benches, notices, memory)
        self.display = display = Display(link, feed, notices)
        self.scan = ScanBar(link, feed, plans, benches, notices)
        self.survey = SurveyButton(link, feed, plans, benches, notices)
        self.objects = ObjectsPanel(feed, display, notices)
        self.tuning = AnalysisPanel(feed, display, notices, memory)
        self.teach = TeachPage(feed, display, plans, notices, memory)
        self.map, self.log = PathMap(), LogPanel()
        self._drawn: Table = {}
        self._demo: Path | None = None
        self._presenting = False
        # Loading a recognizer takes a second, which the window cannot spare in mid-scan.
        self._preload = QTimer(self, singleShot=True, interval=PRELOAD_MS)
        loader = ThreadJob(self, lambda _: None)
        self._preload.timeout.connect(
            lambda: loader.run(partial(find_recognizer, display.rig), lambda _: None)
        )

        notices.said.connect(self.log.add)
        feed.opened.connect(self._run_opened)
        feed.news.connect(self.log.add_news)
        feed.news.connect(self._show_coverage)
        feed.news.connect(self._finish_demo)
        link.changed.connect(self._show_position)
        benches.rig_chosen.connect(self._follow_bench)
        benches.live.clicked.connect(self._set_live)
        benches.pad.corner_chosen.connect(lambda end: plans.use_corner(link.status.position, end))
        plans.rig_changed.connect(self._follow_plan)
        plans.checked.connect(self._plan_checked)
        display.view_changed.connect(self._adopt_view)
        self.objects.labelled.connect(self.teach.add)
        self.teach.model_chosen.connect(self.tuning.use_model)

    def begin(self, file: Path | None = None) -> None:
        """Take up the last plan and bench. A real bench is never connected unasked."""
        self.benches.recall()
        try:
            self.plans.load(self.memory.get("plan", Table()), "the last plan")
        except InputError:
            self.plans.new(self.benches.rig or FIRST_RIG)
        if file:
            self.open(file)
        elif scans := running_scans():
            self.scan.watcher.watch(scans[0])

    def demo(self, rig: str, folder: Path) -> None:
        """Nothing of it is remembered, so that the lab's own plan and bench are there next time."""
        bench = find_rig(rig).demo_bench
        self._demo = demo_path(rig, folder).absolute()
        brief = check(find_rig(rig).files / "demo-plan.toml", bench).duration_s <= BRIEF_SECONDS
        self.benches.set_speed(1.0 if brief else 0.0)
        self.benches.load(bench)
        self.plans.new(rig, demo=True)
        self.plans.folder.setText(str(self._demo.parent))
        self.scan.start(self._demo)

    def open(self, path: Path) -> None:
        """A run, a plan or a bench; of a folder, its last run."""
        with self.notices.guard("file", BAD_FILE):
            if path.is_dir():
                if not (runs := sorted(path.glob("*.h5"))):
                    raise InputError(f"{path} holds no run")
                path = runs[-1]
            if path.suffix.lower() != ".toml":
                self.feed.open(path)
                return
            if "instruments" in read_toml(path):
                self.benches.load(str(path.resolve()))
                self.wants_panel.emit("Bench")
            else:
                self.plans.open(path.resolve())
                self.wants_panel.emit("Plan")
            self.notices.dismiss("file")
            self.memory.note_file(path)

    def reuse_plan(self) -> None:
        if self.feed.plan:
            self.plans.load(self.feed.plan.to_table(), "the run's plan")
            self.wants_panel.emit("Plan")

    def shut_down(self) -> None:
        self.link.close()
        self.link.stop_watching()
        self.feed.close()
        self.teach.training.cancel()
        self.scan.watcher.timer.stop()
        self._remember()

    def _remember(self) -> None:
        if not self._demo and self.plans.rig:
            self.memory.put("plan", self.plans.table())
            self.memory.put("folder", self.plans.folder.text())
            self.benches.remember()

    def _follow_bench(self, rig: str) -> None:
        if rig != self.plans.rig:
            self.plans.new(rig)

    def _follow_plan(self, rig: str) -> None:
        """A built-in simulated bench is swapped for one that suits the plan."""
        benches = self.benches
        unsuited = not benches.source or (benches.simulated and benches.rig not in ("", rig))
        if unsuited and not self.link.busy:
            benches.load(find_rig(rig).demo_bench)
        if not self.link.scan:
            self._show_rig(rig)

    def _show_rig(self, rig: str) -> None:
        if rig != self.display.rig:
            self.feed.close()
            self.display.use_rig(rig)

    def _adopt_view(self) -> None:
        self._preload.start()
        self.display.view.plan_edited.connect(self._edit_plan)
        self._show_plan()

    def _edit_plan(self, changes: Table) -> None:
        if self.display.rig == self.plans.rig:
            self.plans.form.change(changes)

    def _show_plan(self) -> None:
        if (plan := self.plans.outcome.plan) and plan.rig == self.display.rig:
            self.display.view.show_plan(plan)

    def _plan_checked(self) -> None:
        if self.plans.checking:
            return
        self._remember()
        route, table = self.plans.outcome.route, self.plans.table()
        # An open run keeps its coverage on the map until the plan is edited.
        if route and not self.link.scan and (table != self._drawn or not self.feed.run):
            self.map.show_route(route)
            self._show_position()
        self._drawn = table
        self._show_plan()

    def _set_live(self, wanted: bool) -> None:
        """The plan is read once, here: half-typed numbers must not reach an instrument."""
        self.notices.dismiss("bench")
        if not wanted:
            self.link.order(EndLive())
            return
        if self.plans.checking or not (plan := self.plans.outcome.plan):
            self.benches.live.setChecked(False)
            self.notices.fail("bench", InputError("a live reading needs a valid plan"))
            return
        self._show_rig(plan.rig)
        self.display.expect_readings(plan)
        self.link.order(StartLive(self.plans.table()))

    def _run_opened(self, run: Run) -> None:
        self._drawn = self.plans.table()
        self.memory.note_file(run.path)
        self.log.add("file", f"opened {run.path.name}")

    def _show_coverage(self, news: News) -> None:
        assert self.feed.route
        self.map.show_route(self.feed.route, news.done)
        if self.link.scan and news.points and news.points.indices is not None:
            self.map.show_point(news.points.indices[-1])

    def _show_position(self) -> None:
        if not self.link.scan:
            self.map.show_position(self.link.status.position)

    def _finish_demo(self, news: News) -> None:
        run, complete = self.feed.run, news.points and news.done.all()
        if complete and run and run.path == self._demo and not self._presenting:
            self._presenting = True
            where = f"The run, its picture and its report are in {run.path.parent}"
            tell = partial(self.notices.say, "demo", "The demo is complete.", where)
            job = self.notices.job("demo")
            job.run(lambda _: tell(), "echobench.workflows.demo:present", run.path)
