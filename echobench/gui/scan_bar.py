"""Start, pause, stop and resume; progress; and STOP."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QWidget

from echobench.errors import EchobenchError, InputError
from echobench.gui.bench_panel import BenchPanel
from echobench.gui.feed import Feed
from echobench.gui.link import BenchLink
from echobench.gui.notices import Choices, Notices, nothing
from echobench.gui.plan_panel import PlanPanel
from echobench.gui.widgets import STRETCH, button, clock_time, column, label, row
from echobench.rigs.lookup import bench_of
from echobench.workflows.lines import Message
from echobench.workflows.remote import Notice, running_scans

LOOK_AROUND_MS = 700
WORDS = {
    "offline": "Not connected",
    "idle": "Ready",
    "running": "Scanning",
    "asking": "Waiting for you",
    "ended": "Stopping",
    "scanning": "Starting",
}


class ScanBar(QWidget):
    run_started = Signal(object)

    def __init__(
        self, link: BenchLink, feed: Feed, plans: PlanPanel, benches: BenchPanel, notices: Notices
    ) -> None:
        super().__init__()
        self._link, self._feed, self._notices = link, feed, notices
        self._plans, self._benches = plans, benches
        self._pace: tuple[float, int] | None = None
        self._announced: set[Notice] = set()
        self._offer = self._last_look = self._question = ""
        self._followed: Path | None = None
        self.start_button = button("▶  Start", self.start, "primary", "Measure the plan (F5)")
        self.resume_button = button("Resume", self.resume, tip="Measure what the run still lacks")
        self.pause_button = button("Pause", self.pause, tip="Wait after the present point (F6)")
        self.stop_button = button(
            "End", partial(link.steer, "stop"), tip="End the scan after the present point"
        )
        self.halt_button = button("STOP", self.halt, "halt", "Halt all motion at once (Esc)")
        self.halt_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        # On the press, not on the release, which may come much later or beside the button.
        self.halt_button.pressed.connect(link.halt)
        self.state, self.numbers = label(style="reading"), label(style="muted")
        self.numbers.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.numbers.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.badge = label("SIMULATED BENCH", "badge")
        self.outputs = label("OUTPUT ON", "badge")
        self.progress = QProgressBar(textVisible=False)
        words = row(self.state, self.badge, self.outputs, self.numbers, spacing=10)
        words.setStretch(3, 1)
        for each in self.badge, self.outputs:
            words.setAlignment(each, Qt.AlignmentFlag.AlignVCenter)
        gauge = column(STRETCH, words, self.progress, STRETCH, spacing=3)
        gauge.setContentsMargins(14, 0, 14, 0)
        controls = self.start_button, self.resume_button, self.pause_button, self.stop_button
        self.setLayout(layout := row(*controls, gauge, self.halt_button))
        layout.setStretch(len(controls), 1)
        for signal in link.changed, plans.judged, feed.opened, feed.news:
            signal.connect(self._refresh)
        link.scan_started.connect(self._started)
        link.failed.connect(self._failed)
        self._timer = QTimer(self, interval=LOOK_AROUND_MS)
        self._timer.timeout.connect(self.look_around)
        self._timer.start()

    def start(self, out: Path | None = None) -> None:
        if self._link.busy or self._link.scan:
            return
        self._notices.dismiss("bench", "resume")
        try:
            path = out or self._plans.new_run_file()
        except (InputError, OSError) as error:
            self._notices.fail("bench", error)
            return
        if self._link.bench or self._benches.connect_bench():
            self._link.order("run", plan=self._plans.table(), out=str(path))

    def resume(self, accept_scene: bool = False) -> None:
        """A real bench in the panel is used, or refused if it differs: its limits may be newer.

        In place of any other, the run's own is taken.
        """
        if not (run := self._feed.run) or self._link.busy or self._link.scan:
            return
        self._notices.dismiss("bench", "resume")
        try:
            own = bench_of(run)
            try:
                chosen = self._benches.bench()
                fits = chosen == own or (chosen.simulation is None and own.simulation is None)
            except InputError:
                fits = False
            if not fits:
                self._benches.load(f"The bench of {run.path.name}", own.to_table())
        except InputError as error:
            self._notices.fail("bench", error)
            return
        if self._link.bench or self._benches.connect_bench():
            self._link.order("resume", out=str(run.path.resolve()), accept_scene=accept_scene)

    def pause(self) -> None:
        if scan := self._link.scan:
            self._link.steer("unpause" if scan["pausing"] else "pause")

    def halt(self) -> None:
        self._link.halt()
        if self._followed:
            self.look_around()
            self._link.halt()
        self._notices.dismiss("home")
        self._notices.said.emit("stop", "STOP was pressed")

    def rest(self) -> None:
        """The window is closing."""
        self._timer.stop()

    def watch(self, notice: Notice) -> None:
        try:
            self._link.watch(notice)
        except EchobenchError as error:
            self._notices.say("watch", str(error))
            return
        self._notices.dismiss("watch")
        self._followed = Path(notice.run)
        self._started(notice.run)

    def look_around(self) -> None:
        """Notice scans of other processes, and offer to resume a run that nobody is measuring."""
        link, run = self._link, self._feed.run
        others = [] if link.scan or link.watched or link.busy else running_scans()
        if not others:
            self._notices.dismiss("watch")
        for notice in others:
            if self._shows(notice.run) or self._is_sequel(Path(notice.run)):
                self.watch(notice)
                return
            if notice not in self._announced:
                self._announced.add(notice)
                choices: Choices = {"Watch": partial(self.watch, notice), "Not now": nothing}
                advice = "Watch it to see it, and to pause or stop it from here."
                self._notices.say("watch", f"A scan is running: {notice.run}", advice, choices)
        offer = ""
        if run and self._resumable:
            offer = f"{run.path.name} has {self._feed.points_done:,} of {len(run):,} points."
        # Only if it holds for two looks: the last points of a scan take a moment to be read.
        offer, self._last_look = offer if offer == self._last_look else "", offer
        if offer != self._offer:
            self._offer = offer
            self._notices.dismiss("resume")
            if offer:
                advice = "Resuming moves the axes, and measures the rest."
                choices = {"Resume": self.resume, "Not now": nothing}
                self._notices.say("resume", offer, advice, choices)

    @property
    def _resumable(self) -> bool:
        feed, link = self._feed, self._link
        measured = feed.run and feed.plan and not feed.run.attributes.get("replayed")
        return bool(measured and feed.unfinished and not (link.scan or link.watched or link.busy))

    def _is_sequel(self, run: Path) -> bool:
        """A campaign or a stream goes on in the folder of the run that was being watched."""
        last = self._followed
        return bool(last and last.parent == run.parent and self._shows(str(last)))

    def _shows(self, run: str) -> bool:
        return bool(self._feed.run and self._feed.run.path.resolve() == Path(run).resolve())

    def _started(self, run: str) -> None:
        self._pace = None
        if not self._shows(run):
            self.run_started.emit(Path(run))

    def _failed(self, failure: Message) -> None:
        choices: Choices | None = None
        if "SceneChanged" in failure["types"]:
            choices = {"Close": nothing, "Resume anyway": partial(self.resume, True)}
        # Advice for the command line follows the cause, and the window has its own.
        cause = failure["message"].partition(". Clear the way")[0].partition(". Put it back")[0]
        self._notices.fail("bench", {**failure, "message": cause}, choices=choices)

    def _refresh(self) -> None:
        link, scan = self._link, self._link.scan
        self.start_button.setEnabled(self._plans.ready and not (scan or link.busy))
        self.resume_button.setEnabled(self._resumable)
        self.pause_button.setText("Continue" if scan and scan["pausing"] else "Pause")
        for each in self.pause_button, self.stop_button:
            each.setEnabled(bool(scan and not scan["stopping"]))
        state = link.activity
        if scan:
            pausing = scan["pausing"] and scan["state"] == "running"
            state = "stopping" if scan["stopping"] else "pausing" if pausing else scan["state"]
        watching = bool(scan and not link.status["scan"])
        self.state.setText(WORDS.get(state, state.capitalize()) + " in another process" * watching)
        self.badge.setVisible(link.status["simulated"] and not watching)
        self.outputs.setVisible(link.status["live"])
        self._show_progress(scan, state)
        if (question := link.status["question"]) != self._question:
            self._question = question
            self._ask_to_home(question.partition(". Clear the way")[0])

    def _show_progress(self, scan: Message | None, state: str) -> None:
        feed, left = self._feed, ""
        done, total = (feed.points_done, len(feed.run)) if feed.run else (0, 0)
        if scan:
            done, total, seconds = scan["progress"]
        if state == "running" and total:
            began, first = self._pace = self._pace or (time.monotonic(), done)
            # A simulated bench outruns its own clock, and then the pace so far tells more.
            by_pace = (time.monotonic() - began) / max(done - first, 1) * (total - done)
            outruns = done > first + 1 and by_pace < seconds / 2
            left = f" · {clock_time(by_pace if outruns else seconds)} left"
        else:
            self._pace = None
        self.progress.setRange(0, max(total, 1))
        self.progress.setValue(done)
        self.numbers.setText(f"{done:,} of {total:,} points{left}" if total else "")

    def _ask_to_home(self, cause: str) -> None:
        self._notices.dismiss("question")
        if cause:
            advice = "Homing may cross each axis's whole travel. Clear the way first."
            answers = {"Home and go on": True, "End the scan": False}
            choices = {k: partial(self._link.order, "answer", yes=v) for k, v in answers.items()}
            self._notices.say(
                "question", f"The position is in doubt: {cause}", advice, choices, True
            )
