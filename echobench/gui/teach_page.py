"""Train a model on labelled runs, see how good it is, and put it to use."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QListWidget, QTableWidget, QTableWidgetItem, QWidget

from echobench.analysis.settings import VIEW_SETTINGS
from echobench.gui import widgets
from echobench.gui.background import Job
from echobench.gui.display import Display
from echobench.gui.feed import Feed
from echobench.gui.memory import Memory
from echobench.gui.notices import Notices
from echobench.gui.plan_panel import PlanPanel
from echobench.gui.plots import Curves
from echobench.gui.theme import THEME
from echobench.gui.view import ACROSS, DOWN, split
from echobench.gui.widgets import STRETCH, button, column, holding, label, pick_files, row
from echobench.ipc.messages import Failure

LESSONS = "lessons-"
HOW = (
    "Select an object in the table, say what it is, and press Label: its run joins this list. "
    "Runs whose plan has a label can be added as they are."
)


class TeachPage(QWidget):
    model_chosen = Signal(object)

    def __init__(
        self, feed: Feed, display: Display, plans: PlanPanel, notices: Notices, memory: Memory
    ) -> None:
        super().__init__()
        self._feed, self._display, self._plans = feed, display, plans
        self._notices, self._memory = notices, memory
        self.training = Job(self, self._failed, self._trained, partial(notices.remark, "teach"))
        self.model: Path | None = None
        self.runs = QListWidget()
        self.runs.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.runs.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.runs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.train_button = button("Train", self._train, "primary")
        self.use_button = button("Use this model", lambda: self.model_chosen.emit(self.model))
        self.status, self.notes = label(style="caption", wrap=True), label("", "warning", True)
        self.badge = label(style="badge")
        self.matrix, self.map = QTableWidget(), Curves("t-SNE map of the features", "", "", True)
        self.matrix.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.matrix.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        for header in self.matrix.horizontalHeader(), self.matrix.verticalHeader():
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
            header.setTextElideMode(Qt.TextElideMode.ElideRight)
        for side in "left", "bottom":
            self.map.item.hideAxis(side)
        self.map.item.vb.setDefaultPadding(0.1)
        edits = button("Add runs…", self._browse, "link"), button("Remove", self._remove, "link")
        head = row(label("Labelled runs", "caption"), STRETCH, *edits), label(HOW, "muted", True)
        buttons = row(self.train_button, self.use_button, STRETCH, self.badge)
        labelled = column(*head, self.runs, buttons, self.status, self.notes, margin=10)
        hint = label("Rows: what it is. Columns: what it was taken for.", "small", wrap=True)
        confusion = column(label("Confusion matrix", "caption"), hint, self.matrix, margin=10)
        scores = split(ACROSS, [holding(confusion, "card"), self.map])
        self.setLayout(column(split(DOWN, [holding(labelled, "card"), scores], [2, 3])))
        display.view_changed.connect(self._adopt_rig)

    @property
    def data(self) -> list[str]:
        return [self.runs.item(number).toolTip() for number in range(self.runs.count())]

    def add(self, path: Path) -> None:
        self._list(path.resolve())
        self._keep()

    def _list(self, path: Path) -> None:
        if str(path) not in self.data:
            self.runs.addItem(f"{path.parent.name}/{path.name}")
            self.runs.item(self.runs.count() - 1).setToolTip(str(path))

    def _adopt_rig(self) -> None:
        self.training.cancel()
        self.runs.clear()
        for name in self._memory.get(LESSONS + self._display.rig, list[str]()):
            self._list(Path(str(name)))
        self._reset("")
        self._keep()

    def _keep(self) -> None:
        self._memory.put(LESSONS + self._display.rig, self.data)
        self.train_button.setEnabled(bool(self.data or self.training.busy))

    def _browse(self) -> None:
        mode = widgets.Pick.ExistingFiles
        pick_files(self, "Add labelled runs", self._memory.folder, "*.h5 *.npz", self.add, mode)

    def _remove(self) -> None:
        for item in self.runs.selectedItems():
            self.runs.takeItem(self.runs.row(item))
        self._keep()

    def _reset(self, status: str) -> None:
        self._report(status)
        self.model = None
        self.use_button.setEnabled(False)
        self.badge.hide()
        self.notes.hide()
        self.map.clear()
        self.matrix.setRowCount(0)
        self.matrix.setColumnCount(0)

    def _report(self, status: str) -> None:
        self.status.setText(status)
        self.train_button.setText("Cancel" if self.training.busy else "Train")

    def _train(self) -> None:
        if self.training.busy:
            self.training.cancel()
            self._report("Cancelled.")
            return
        self._notices.dismiss("teach")
        with self._notices.guard("teach"):
            out = self._plans.dated_file(f"{self._display.rig}-model", ".npz")
            call = "echobench.workflows.teacher:teach", self.data, self._display.rig, out
            # Each run has its own settings, which must not pass to the others.
            shown = {k: v for k, v in self._feed.settings.items() if k in VIEW_SETTINGS}
            self.training.run(self._show, *call, **shown)
            self._reset("Training…")
            self.model = out

    def _trained(self, trained_on: str) -> None:
        self._report("Evaluating…")
        self.use_button.setEnabled(True)
        widgets.mark_origin(self.badge, trained_on)
        assert self.model
        self._notices.said.emit("file", f"saved {self.model.name} in the run folder")

    def _failed(self, failure: Failure) -> None:
        self._report("")
        self._notices.fail("teach", failure, "Label more objects, or change the list.")

    def _show(self, scores: dict[str, Any]) -> None:
        examples = f"{scores['examples']:,} {scores['data']} examples ({scores['split']})"
        self._report(f"{scores['accuracy']:.0%} right, of {examples}.")
        widgets.tell(self.notes, " ".join(scores["notes"]))
        counts, classes = np.array(scores["confusion"]), scores["classes"]
        self.matrix.setRowCount(len(classes))
        self.matrix.setColumnCount(len(classes))
        self.matrix.setHorizontalHeaderLabels(classes)
        self.matrix.setVerticalHeaderLabels(classes)
        for (line, place), count in np.ndenumerate(counts):
            shade = QColor(THEME.colours.accent if line == place else THEME.colours.danger)
            shade.setAlphaF(0.6 * count / max(counts[line].sum(), 1))
            self.matrix.setItem(line, place, cell := QTableWidgetItem(str(count)))
            cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
            cell.setBackground(shade)
        names, places = scores["labels"], scores["places"]
        for name in np.unique(names).tolist():
            across, up = places[names == name].T
            self.map.draw(across, up, name, dots=True)
