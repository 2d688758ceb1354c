"""The table of what was found, where a person can say what an object really is."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from echobench.analysis import labels
from echobench.analysis.recognizer import find_recognizer
from echobench.analysis.result import Detection, Result
from echobench.gui.display import Display
from echobench.gui.feed import Feed
from echobench.gui.notices import Notices
from echobench.gui.widgets import Choice, button, column, dress, holding, label, row, tell

MOST_ROWS = 200


class ObjectsPanel(QWidget):
    labelled = Signal(object)
    """The run that has gained a label."""

    def __init__(self, feed: Feed, display: Display, notices: Notices) -> None:
        super().__init__()
        self._feed, self._display, self._notices = feed, display, notices
        self._objects: list[Detection] = []
        self._selected: Detection | None = None
        self._marks: list[Any] | None = None
        self.table = table = QTableWidget()
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(22)
        table.horizontalHeader().setHighlightSections(False)
        table.horizontalHeader().setMinimumSectionSize(20)
        table.horizontalHeader().setDefaultSectionSize(20)
        table.setHorizontalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        table.setMinimumHeight(70)
        self.name, self.notes = Choice(), label(style="small", wrap=True)
        self.name.setEditable(True)
        self.name.setInsertPolicy(Choice.InsertPolicy.NoInsert)
        self.specimen = QLineEdit(placeholderText="specimen")
        self.specimen.setToolTip("Which one of its kind it is, if you have several (optional)")
        self.specimen.setMaximumWidth(80)
        self.teach = button("Label", self._teach, tip="Keep this label, to train a model on")
        self._editor = holding(row(self.name, self.specimen, self.teach, spacing=4))
        if typed := self.name.lineEdit():
            typed.setPlaceholderText("what it is")
            typed.returnPressed.connect(self._teach)
        dress(self, column(table, self.notes, self._editor, spacing=4, margin=5))
        table.itemSelectionChanged.connect(self._picked)
        feed.opened.connect(self.clear)
        feed.analysed.connect(self._show)
        display.view_changed.connect(self._adopt_view)
        self.clear()

    def clear(self) -> None:
        self._objects, self._selected, self._marks = [], None, None
        self.table.setRowCount(0)
        self.table.setColumnCount(0)
        self._editor.setEnabled(False)
        tell(self.notes, "Objects appear here as they are found.")

    def _adopt_view(self) -> None:
        self._display.view.object_picked.connect(self.table.selectRow)
        self.clear()

    def _show(self, result: Result) -> None:
        recognizer, table = find_recognizer(result.rig), self.table
        # The analysis of a finished run is over, and knows nothing of labels given since.
        if self._marks is not None:
            for number, found in enumerate(result.objects):
                mark = recognizer.mark_of(found, self._marks)
                result.objects[number] = replace(found, taught_label=mark.label if mark else None)
        self._objects = objects = result.objects[:MOST_ROWS]
        keys = self._display.view.columns
        if keys is None:
            keys = tuple(dict.fromkeys(key for each in objects for key in each.place))
        table.blockSignals(True)
        table.clearSelection()
        table.setRowCount(len(objects))
        table.setColumnCount(len(keys) + 2)
        table.setHorizontalHeaderLabels(["label", "sure", *map(_heading, keys)])
        for line, found in enumerate(objects):
            taught, confidence = found.taught_label, found.confidence
            sure = "taught" if taught else "" if confidence is None else f"{confidence:.0%}"
            values = (_cell(key, found.get(key)) for key in keys)
            name = taught or found.label or f"No. {line + 1}"
            for place, text in enumerate([name, sure, *values]):
                table.setItem(line, place, cell := QTableWidgetItem(text))
                if place:
                    cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        table.horizontalHeader().resizeSections(QHeaderView.ResizeMode.ResizeToContents)
        same = partial(recognizer.same_object, self._selected or {})
        if (kept := next((n for n, each in enumerate(objects) if same(each)), None)) is not None:
            table.selectRow(kept)
        table.blockSignals(False)
        self._select(kept)
        notes = list(result.summary.get("notes", ())) or ["Nothing was found."] * (not objects)
        if len(result.objects) > MOST_ROWS:
            notes.append(f"The first {MOST_ROWS} of {len(result.objects):,} are listed.")
        tell(self.notes, " ".join(notes))
        for name in (result.model or {}).get("classes", ()):
            self._suggest(name)

    def _picked(self) -> None:
        lines = self.table.selectionModel().selectedRows()
        self._select(lines[0].row() if lines else None)
        found = self._selected or Detection({})
        self.name.setEditText(found.taught_label or found.label or "")
        self.specimen.clear()

    def _select(self, line: int | None) -> None:
        self._selected = None if line is None else self._objects[line]
        self._editor.setEnabled(line is not None)
        self._display.view.select_object(line)

    def _suggest(self, name: str) -> None:
        if name and self.name.findText(name) < 0:
            typed = self.name.currentText()
            self.name.addItem(name)
            self.name.setEditText(typed)

    def _teach(self) -> None:
        run, result, name = self._feed.run, self._feed.result, self.name.currentText().strip()
        if not (run and result and self._selected):
            return
        with self._notices.guard("teach"):
            self._marks = labels.label(run, self._selected, name, self.specimen.text())
            self._suggest(name)
            self._show(result)
            self.labelled.emit(run.path)


def _heading(key: str) -> str:
    name, _, unit = key.rpartition("_")
    units = {"m": "mm", "s": "s", "hz": "Hz", "deg": "deg", "db": "dB", "m/s": "m/s"}
    return f"{name.replace('_', ' ')}\n{units[unit]}" if unit in units else key.replace("_", " ")


def _cell(key: str, value: Any) -> str:
    if isinstance(value, list):
        lengths = key.endswith("_m")
        return "×".join(f"{each * 1e3:.0f}" if lengths else _cell(key, each) for each in value)
    if isinstance(value, float):
        shown = value * 1e3 if key.endswith("_m") else value
        return f"{shown:.1f}" if abs(shown) >= 10 or key.endswith("_m") else f"{shown:.3g}"
    return "" if value is None else str(value)
