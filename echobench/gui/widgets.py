"""Small parts that the panels share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QBoxLayout, QFileDialog, QLabel, QLayout, QPushButton, QWidget

STRETCH = None
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
Part = QWidget | QLayout | None
Action = Callable[[], object]
OnPath = Callable[[Path], object]
Pick = QFileDialog.FileMode
Margin = int | tuple[int, int, int, int]
"""All round; or left, top, right and bottom."""


def label(text: str = "", style: str = "", wrap: bool = False, **properties: Any) -> QLabel:
    """Plain text, so that a file's name or an instrument's reply is never read as markup."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap, **properties)
    made.setObjectName(style)
    if wrap:
        made.setMinimumWidth(1)
    return made


def readout(**properties: Any) -> QLabel:
    """A grey label whose changing text never widens the window."""
    policy = QtWidgets.QSizePolicy.Policy
    made = label(style="muted", **properties)
    made.setSizePolicy(policy.Ignored, policy.Preferred)
    return made


def tell(part: QLabel, text: str) -> None:
    """A label with nothing to say takes no room."""
    part.setText(text)
    part.setVisible(bool(text))


def mark_origin(badge: QLabel, trained_on: str) -> None:
    tell(badge, f"TRAINED ON {trained_on.upper()} DATA" * (trained_on != "measured"))


def button(text: str, action: Action, style: str = "", tip: str = "", **more: Any) -> QPushButton:
    """`more` are Qt's properties, such as `checkable`."""
    made = QPushButton(text, **more)
    made.setObjectName(style)
    made.setToolTip(tip)
    # A clicked button keeps no focus: Qt would hand it on to a neighbour when the button is
    # disabled, and the space bar would then press that one.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(False)  # Return, pressed in a dialog's field, must not start a scan.
    made.clicked.connect(lambda: action())
    return made


class Choice(QtWidgets.QComboBox):
    """A drop-down that scrolling past it cannot change."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        super().__init__()
        self.addItems(texts)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def choose(self, data: object, text: str) -> None:
        """Show the item with this data, added if need be. Nothing is activated."""
        if self.findData(data) < 0:
            self.addItem(text, data)
        self.setCurrentIndex(self.findData(data))


def row(*parts: Part, spacing: int = 6, margin: Margin = 0, grows: int = -1) -> QBoxLayout:
    layout = column(*parts, spacing=spacing, margin=margin, grows=grows)
    layout.setDirection(QBoxLayout.Direction.LeftToRight)
    return layout


def column(*parts: Part, spacing: int = 6, margin: Margin = 0, grows: int = -1) -> QBoxLayout:
    """`grows` is the number of the part that takes all the spare room."""
    layout = QBoxLayout(QBoxLayout.Direction.TopToBottom)
    layout.setContentsMargins(*(margin,) * 4 if isinstance(margin, int) else margin)
    layout.setSpacing(spacing)
    for number, part in enumerate(parts):
        if part is STRETCH:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part, number == grows)
        else:
            layout.addLayout(part, number == grows)
    return layout


def section(heading: str, *parts: Part) -> QBoxLayout:
    return column(label(heading, "heading"), *parts)


def holding(layout: QLayout, style: str = "") -> QWidget:
    return dress(QWidget(), layout, style)


def dress(widget: QWidget, layout: QLayout, style: str = "card") -> QWidget:
    widget.setLayout(layout)
    widget.setObjectName(style)
    widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground, bool(style))
    return widget


def scrolling(*parts: Part) -> QWidget:
    area = QtWidgets.QScrollArea(widgetResizable=True)
    area.setWidget(holding(column(*parts, STRETCH, margin=(9, 8, 9, 8))))
    return area


def empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            discard(widget)


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


def mark_bad(widget: QWidget, bad: bool) -> None:
    if bool(widget.property("bad")) != bad:
        widget.setProperty("bad", bad)
        widget.style().polish(widget)
        widget.event(QEvent(QEvent.Type.StyleChange))


def pick_files(
    near: QWidget, title: str, start: Path, kinds: str, then: OnPath, mode: Pick = Pick.ExistingFile
) -> None:
    """The dialog is not modal, so that STOP stays within reach."""
    dialog = QFileDialog(near.window(), title, str(start), kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    dialog.setFileMode(mode)
    if mode == Pick.AnyFile:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(start.suffix)
    dialog.accepted.connect(lambda: [then(Path(name)) for name in dialog.selectedFiles()])
    dialog.show()


def pick_target(near: QWidget, title: str, start: Path, then: OnPath, kinds: str = "") -> None:
    """Ask where to save a file: unless `kinds` are given, one with the suffix of `start`."""
    pick_files(near, title, start, kinds or f"*{start.suffix}", then, Pick.AnyFile)


def clock_time(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"
