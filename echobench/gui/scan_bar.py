"""Start, pause, stop and resume; progress; and STOP."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from echobench.errors import InputError
from echobench.gui.bench_panel import BenchPanel
from echobench.gui.feed import Feed
from echobench.gui.link import BenchLink
from echobench.gui.notices import CLOSE, Notices, nothing
from echobench.gui.plan_panel import PlanPanel
from echobench.gui.watcher import Watcher
from echobench.gui.widgets import RIGHT, STRETCH, button, clock_time, column, label, readout, row
from echobench.ipc.messages import Failure
from echobench.rigs.lookup import bench_of
from echobench.workflows.bench_messages import MayHome, Measure, Resume, Stream
from echobench.workflows.remote import ScanStatus, Steer
from echobench.workflows.streams import is_part

WORDS = {
    "offline": "Not connected",
    "idle": "Ready",
    "running": "Scanning",
    "asking": "Waiting for you",
    "ended": "Stopping",
    "scanning": "Starting",
}


class ScanBar(QWidget):
    stopped = Signal()
    """End or STOP was pressed."""

    def __init__(
        self, link: BenchLink, feed: Feed, plans: PlanPanel, benches: BenchPanel, notices: Notices
    ) -> None:
        super().__init__()
        self._link, self._feed, self._notices = link, feed, notices
        self._plans, self._benches = plans, benches
        self._pace: tuple[float, int] | None = None
        self._question = ""
        self.watcher = Watcher(link, feed, notices, self.resume)
        self.start_button = button("▶  Start", self.start, "primary", "Measure the plan (F5)")
        tip = "Measure the plan again and again, until you press End"
        self.stream_button = button("Stream", self.stream, tip=tip, visible=False)
        self.resume_button = button("Resume", self.resume, tip="Measure what the run still lacks")
        self.pause_button = button("Pause", self.pause, tip="Wait after the present point (F6)")
        self.stop_button = button("End", self.end, tip="End the scan after the present point")
        self.halt_button = button("STOP", nothing, "halt", "Halt all motion at once (Esc)")
        self.halt_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        # On the press, not on the release, which may come much later or beside the button.
        self.halt_button.pressed.connect(self.halt)
        self.state, self.numbers = label(style="reading"), readout(alignment=RIGHT)
        self.badge, self.outputs = label("SIMULATED BENCH", "badge"), label("OUTPUT ON", "badge")
        self.progress = QProgressBar(textVisible=False)
        words = row(self.state, self.badge, self.outputs, self.numbers, spacing=10, grows=3)
        for each in self.badge, self.outputs:
            words.setAlignment(each, Qt.AlignmentFlag.AlignVCenter)
        gauge = column(STRETCH, words, self.progress, STRETCH, spacing=3, margin=(14, 0, 14, 0))
        controls = self.start_button, self.stream_button, self.resume_button, self.pause_button
        self.setLayout(row(*controls, self.stop_button, gauge, self.halt_button, grows=5))
        for signal in link.changed, plans.checked, feed.opened, feed.news:
            signal.connect(self._refresh)
        feed.opened.connect(self._forget_pace)
        link.failed.connect(self._failed)

    def start(self, out: Path | None = None) -> None:
        if self._link.free:
            with self._notices.guard("bench"):
                path = out or self._plans.new_run_file()
                self._benches.order(Measure(self._plans.table(), str(path)))

    def stream(self) -> None:
        benches = self._benches
        # In instant time, a stream with no end would only fill the disk.
        if benches.simulated and not benches.speed.currentData():
            benches.set_speed(1.0)
            benches.connect_bench()
        with self._notices.guard("bench"):
            benches.order(Stream(self._plans.table(), str(self._plans.new_run_file(""))))

    def resume(self, accept_scene: bool = False) -> None:
        """A real bench in the panel is used, or refused if it differs: its limits may be newer.

        In place of any other, the run's own is taken.
        """
        if not ((run := self._feed.run) and self._link.free):
            return
        with self._notices.guard("bench"):
            own, fits = bench_of(run), False
            with suppress(InputError):
                chosen = self._benches.bench()
                fits = chosen == own or (chosen.simulation is None and own.simulation is None)
            if not fits:
                self._benches.load(f"The bench of {run.path.name}", own.to_table())
            self._benches.order(Resume(str(run.path.resolve()), accept_scene))

    def pause(self) -> None:
        if scan := self._link.scan:
            self._link.steer(Steer("unpause" if scan.pausing else "pause"))

    def end(self) -> None:
        self._link.steer(Steer("stop"))
        self.stopped.emit()

    def halt(self) -> None:
        self._link.halt()
        # A watched campaign may just have gone on to its next file.
        if self.watcher.followed:
            self.watcher.look_around()
            self._link.halt()
        self.stopped.emit()
        self._notices.dismiss("home")
        self._notices.said.emit("stop", "STOP was pressed")

    def _forget_pace(self) -> None:
        self._pace = None

    def _failed(self, failure: Failure) -> None:
        choices = CLOSE
        if "SceneChanged" in failure.types:
            choices = {"Close": nothing, "Resume anyway": partial(self.resume, True)}
        # Advice for the command line follows the cause, and the window has its own.
        cause = failure.text.partition(". Clear the way")[0].partition(". Put it back")[0]
        self._notices.fail("bench", Failure(cause, failure.types), choices=choices)

    def _refresh(self) -> None:
        link, scan = self._link, self._link.scan
        for each in self.start_button, self.stream_button:
            each.setEnabled(self._plans.ready and link.free)
        if route := self._plans.outcome.route:
            self.stream_button.setVisible(not route.moves)
        self.resume_button.setEnabled(self.watcher.resumable)
        self.pause_button.setText("Continue" if scan and scan.pausing else "Pause")
        for each in self.pause_button, self.stop_button:
            each.setEnabled(bool(scan and not scan.stopping))
        state = link.activity
        if scan:
            pausing = scan.pausing and scan.state == "running"
            state = "stopping" if scan.stopping else "pausing" if pausing else scan.state
        if state == "running" and self._feed.run and is_part(self._feed.run.path):
            state = "streaming"
        watching = bool(scan and not link.status.scan)
        self.state.setText(WORDS.get(state, state.capitalize()) + " in another process" * watching)
        self.badge.setVisible(link.status.simulated and not watching)
        self.outputs.setVisible(link.status.live)
        self._show_progress(scan, state)
        if (question := link.status.question) != self._question:
            self._question = question
            self._ask_to_home(question.partition(". Clear the way")[0])

    def _show_progress(self, scan: ScanStatus | None, state: str) -> None:
        feed, left = self._feed, ""
        done, total = (feed.points_done, len(feed.run)) if feed.run else (0, 0)
        if scan:
            done, total, seconds = scan.done, scan.total, scan.seconds_left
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
            choices = {k: partial(self._link.order, MayHome(v)) for k, v in answers.items()}
            text = f"The position is in doubt: {cause}"
            self._notices.say("question", text, advice, choices, bad=True)
