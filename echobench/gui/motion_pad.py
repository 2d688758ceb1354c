"""Moving the axes by hand."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton, QWidget

from echobench.errors import InputError
from echobench.gui.link import BenchLink
from echobench.gui.notices import Choices, Notices, nothing
from echobench.gui.widgets import RIGHT, button, column, empty, holding, label, mark_bad, row
from echobench.ipc.messages import Message
from echobench.workflows.bench_messages import Home, Move
from echobench.workflows.editing import axis_kind

CORNERS = {
    "start": ("First corner", "Use this position as the corner where the scan starts"),
    "stop": ("Last corner", "Use this position as the opposite corner"),
}


class AxisRow:
    def __init__(self, name: str, jog: Callable[[str, int], None]) -> None:
        self.kind = axis_kind(name)
        self.unit = self.kind.shown_in[-1]
        self.name = label(f"{name[:3]} ({self.unit})", "small")
        self.reading = label(style="reading", alignment=RIGHT)
        self.step = QLineEdit(f"1 {self.unit}")
        self.target = QLineEdit(placeholderText=f"0 {self.unit}")
        self.down = button("−", partial(jog, name, -1), "jog", f"One step back along {name}")
        self.up = button("+", partial(jog, name, 1), "jog", f"One step forward along {name}")
        self.step.setFixedWidth(56)
        self.target.setFixedWidth(76)

    def read(self, box: QLineEdit) -> float:
        mark_bad(box, True)
        value = self.kind.parse(box.text())
        mark_bad(box, False)
        return value


class MotionPad(QWidget):
    corner_chosen = Signal(str)
    """Which end of the plan's spans goes where the axes stand: "start" or "stop"."""

    def __init__(self, link: BenchLink, notices: Notices) -> None:
        super().__init__()
        self._link, self._notices = link, notices
        self.axes: dict[str, AxisRow] = {}
        self._rows, self._hint = column(), label(style="warning", wrap=True)
        self.home = button("Home…", self.ask_to_home, tip="Find the reference of every axis")
        self.go = button("Go to", self._go, tip="Move the axes that have a target")
        self.corners = {
            end: button(text, partial(self.corner_chosen.emit, end), tip=tip)
            for end, (text, tip) in CORNERS.items()
        }
        parts = self._rows, self._hint, row(self.home, self.go), row(*self.corners.values())
        self.setLayout(column(label("Axes", "heading"), *parts))
        link.changed.connect(self._refresh)
        self._refresh()

    def ask_to_home(self) -> None:
        risk = "Each axis may cross its whole travel, keep-out boxes included. Clear the way first."
        choices: Choices = {"Home": partial(self._order, Home()), "Cancel": nothing}
        self._notices.say("home", "Home the axes?", risk, choices)

    def _jog(self, name: str, way: int) -> None:
        axis = self.axes[name]
        with self._notices.guard("bench"):
            self._order(Move({name: way * abs(axis.read(axis.step))}, relative=True))

    def _go(self) -> None:
        with self._notices.guard("bench"):
            given = {name: axis for name, axis in self.axes.items() if axis.target.text().strip()}
            if not given:
                raise InputError('type where to go beside an axis, such as "10 mm"')
            self._order(Move({name: axis.read(axis.target) for name, axis in given.items()}))

    def _order(self, job: Message) -> None:
        self._notices.dismiss("bench")
        self._link.order(job)

    def _refresh(self) -> None:
        status = self._link.status
        position, unreferenced = status.position, status.unreferenced
        if position and list(position) != list(self.axes):
            self._lay_out(list(position))
        self.setVisible(bool(position))
        idle = self._link.activity == "idle"
        for each in self.findChildren(QPushButton):
            each.setEnabled(idle)
        for name, value in position.items():
            axis = self.axes[name]
            shown = f"{round(value / axis.kind.units[axis.unit], 3) + 0.0:.3f}"
            unknown = name in unreferenced or status.scan or status.faults
            axis.reading.setText("—" if unknown else shown)
        self._hint.setText(f"Not referenced: {', '.join(unreferenced)}. Home before moving.")
        self._hint.setVisible(bool(unreferenced))
        for each in self.corners.values():
            each.setEnabled(idle and not (unreferenced or status.faults))
        if not idle:
            self._notices.dismiss("home")

    def _lay_out(self, names: list[str]) -> None:
        empty(self._rows)
        self.axes, grid = {name: AxisRow(name, self._jog) for name in names}, QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        grid.setColumnStretch(1, 1)
        for place, text in (3, "step"), (5, "target"):
            grid.addWidget(label(text, "small"), 0, place)
        for line, axis in enumerate(self.axes.values(), 1):
            parts = axis.name, axis.reading, axis.down, axis.step, axis.up, axis.target
            for place, part in enumerate(parts):
                grid.addWidget(part, line, place)
            axis.target.returnPressed.connect(self.go.click)
        self._rows.addWidget(holding(grid))
