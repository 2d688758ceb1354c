"""Plans that are measured one after another, into one campaign folder."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from echobench.acquire.campaign import Scan
from echobench.errors import EchobenchError
from echobench.gui.background import ThreadJob
from echobench.gui.notices import Choices
from echobench.gui.widgets import STRETCH, OnPath, button, column, dress, label, pick_files, row
from echobench.gui.workspace import Workspace
from echobench.model import Table
from echobench.workflows.bench_messages import Measure, Resume
from echobench.workflows.campaign_folder import MANIFEST, campaign_table, read_manifest
from echobench.workflows.campaigns import Turn, load_campaign
from echobench.workflows.queueing import Queue

TOPIC = "queue"


class QueuePanel(QWidget):
    """Each scan is an ordinary one of the window's, so Pause, End and STOP act on it as ever.

    Whatever leaves a scan incomplete holds the queue, and only a click sets it going again.
    """

    def __init__(self, work: Workspace, report: OnPath) -> None:
        super().__init__()
        self._work, self._job = work, ThreadJob(self, self._failed)
        self.scans: list[Scan] = []
        self.folder: Path | None = None
        self.running = False
        self._queue: Queue | None = None
        self._turn: Turn | None = None
        self._states: dict[int, str] = {}
        self.list, self.status = QListWidget(), label(style="muted", wrap=True)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.prompt = QLineEdit(placeholderText="Ask first, such as: Put the phone in place")
        self.add_button = button("Add the plan", self.add, tip="As it is in the Plan tab now")
        self.open_button = button("Open…", self._browse, tip=f"A campaign file, or a {MANIFEST}")
        self.up_button = button("↑", partial(self._move, -1), "jog", "Earlier")
        self.down_button = button("↓", partial(self._move, 1), "jog", "Later")
        self.remove_button = button("Remove", self._remove, "link")
        self.clear_button = button("Clear", self.clear, "link", "Measured runs are kept")
        self.start_button = button("Start the queue", self.start, "primary")
        self.report_button = button("Report", lambda: self.folder and report(self.folder))
        edits = self.up_button, self.down_button, self.remove_button, STRETCH, self.clear_button
        head = row(self.prompt, self.add_button, self.open_button)
        foot = row(self.status, self.report_button, self.start_button, grows=0)
        dress(self, column(head, self.list, row(*edits), foot, margin=9))
        work.plans.checked.connect(self._refresh)
        work.link.changed.connect(self._follow)
        work.link.failed.connect(self.hold)
        work.scan.stopped.connect(self.hold)
        self._list()

    def add(self) -> None:
        if plan := self._work.plans.outcome.plan:
            self.scans.append(Scan(plan, self.prompt.text().strip()))
            self.prompt.clear()
            self._list()

    def open(self, path: Path) -> None:
        """A campaign file adds its scans. A campaign's folder takes the queue's place."""
        folder = path.parent if path.name == MANIFEST else path

        def read() -> tuple[list[Scan], list[Table]]:
            return load_campaign(folder), campaign_table(folder) if folder.is_dir() else []

        self._job.run(read, lambda found: self._take(folder, *found))

    def _take(self, folder: Path, scans: list[Scan], index: list[Table]) -> None:
        if index or self.folder:
            self.clear()
        self.scans += scans
        if index:
            self.folder = folder.absolute()
            self._states = {number: _state(each) for number, each in enumerate(index, 1)}
            _, bench = read_manifest(folder)
            if bench.simulation is not None and not self._work.link.busy:
                self._work.benches.load(f"The bench of {folder.name}", bench.to_table())
        self._list()

    def clear(self) -> None:
        self.scans, self.folder, self._states = [], None, {}
        self._list()

    def start(self) -> None:
        work = self._work
        work.notices.dismiss(TOPIC, "bench", "resume")
        with work.notices.guard(TOPIC):
            bench = work.benches.bench()
            folder = self.folder or work.plans.dated_file("campaign", "")
            self.running = True
            self._job.run(partial(Queue, list(self.scans), bench, folder), self._begin)
        self._refresh()

    def hold(self) -> None:
        """No further scan begins."""
        if self.running:
            self.running = False
            self._work.notices.dismiss(TOPIC)
        self._follow()

    def _begin(self, queue: Queue) -> None:
        self._queue, self.folder = queue, queue.folder
        self._job.run(queue.next, self._offer)

    def _offer(self, turn: Turn | None) -> None:
        if not (turn and self.running):
            self.hold()
        elif turn.set_up and not turn.scan.simulation:
            measure = partial(self._measure, turn)
            choices: Choices = {"Done: measure": measure, "Hold the queue": self.hold}
            advice = f"Scan {turn.number} of {len(self.scans)} waits for you."
            self._work.notices.say(TOPIC, turn.set_up, advice, choices)
        else:
            self._measure(turn)

    def _measure(self, turn: Turn) -> None:
        link, benches = self._work.link, self._work.benches
        try:
            if not link.free:
                raise EchobenchError("the queue is held, because the bench is at other work")
            if not self._queue or benches.bench() != self._queue.bench:
                raise EchobenchError("the queue is held, because the bench was changed")
        except EchobenchError as error:
            self._failed(error)
            return
        if link.bench != turn.bench:
            benches.connect_bench(turn.bench)
        if turn.path.exists():
            link.order(Resume(str(turn.path)))
        else:
            link.order(Measure(turn.scan.plan.to_table(), str(turn.path)))
        self._turn, self._states[turn.number] = turn, "measuring"
        self._list()

    def _follow(self) -> None:
        link, turn, queue = self._work.link, self._turn, self._queue
        if turn and queue and not link.busy and (link.begun == turn.path or not self.running):
            self._turn, summary = None, queue.index.update(turn.number)
            self._states[turn.number] = _state(summary)
            self.running = self.running and summary["complete"]
            self._list()
            if self.running:
                self._job.run(queue.next, self._offer)
        if queue and not (self.running or self._turn):
            self._queue = None
            queue.close()
            # The scene of the last simulated scan is not the one that the Bench tab shows.
            if queue.bench.simulation is not None and not link.busy:
                link.close()
        self._refresh()

    def _failed(self, error: Exception) -> None:
        self.hold()
        self._work.notices.fail(TOPIC, error)

    def _browse(self) -> None:
        kinds = f"Campaigns (*.toml {MANIFEST})"
        pick_files(self, "Open a campaign", self._work.memory.folder, kinds, self.open)

    def _move(self, by: int) -> None:
        if (at := self.list.currentRow()) >= 0 and 0 <= at + by < len(self.scans):
            self.scans.insert(at + by, self.scans.pop(at))
            self._list()
            self.list.setCurrentRow(at + by)

    def _remove(self) -> None:
        if (at := self.list.currentRow()) >= 0:
            del self.scans[at]
            self._list()

    def _list(self) -> None:
        self.list.clear()
        for number, scan in enumerate(self.scans, 1):
            varied = [f"{key} {value}" for key, value in scan.varied.items() if key != "repeat"]
            words = [scan.plan.label or scan.plan.rig, *varied, self._states.get(number, "")]
            asks = f"\n     asks: {scan.prompt}" * bool(scan.prompt)
            self.list.addItem(f"{number}. {' · '.join(filter(None, words))}{asks}")
        self._refresh()

    def _refresh(self) -> None:
        work, done = self._work, list(self._states.values()).count("done")
        idle, editable = not (self.running or self._queue), not (self.running or self.folder)
        self.add_button.setEnabled(editable and work.plans.ready)
        self.prompt.setEnabled(editable)
        for each in self.up_button, self.down_button, self.remove_button:
            each.setEnabled(editable and bool(self.scans))
        self.open_button.setEnabled(idle)
        self.clear_button.setEnabled(idle and bool(self.scans))
        self.start_button.setEnabled(idle and work.link.free and done < len(self.scans))
        self.start_button.setText("Resume the queue" if self.folder and idle else "Start the queue")
        self.report_button.setEnabled(bool(self.folder) and idle)
        text = "Add the plan once for each scan, or open a campaign." * (not self.scans)
        if self.folder:
            text = f"{done} of {len(self.scans)} done, in {self.folder.name}."
        self.status.setText(text + " Keep the window open: it starts each scan." * self.running)


def _state(scan: Table) -> str:
    """Of a row of the campaign's index."""
    if scan.get("problem"):
        return "unusable"
    if scan["complete"]:
        return "done"
    done = scan["points_done"]
    return f"{done:,} of {scan['points_total']:,} points" if done else ""
