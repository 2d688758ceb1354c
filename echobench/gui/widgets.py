"""Small parts that the panels share."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

STRETCH = None
Part = QWidget | QLayout | None


def label(text: str = "", style: str = "", wrap: bool = False) -> QLabel:
    """Plain text, so that a file's name or an instrument's reply is never read as markup."""
    made = QLabel(text)
    made.setObjectName(style)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setWordWrap(wrap)
    if wrap:
        made.setMinimumWidth(1)
    return made


def tell(part: QLabel, text: str) -> None:
    """A label with nothing to say takes no room."""
    part.setText(text)
    part.setVisible(bool(text))


def mark_origin(badge: QLabel, trained_on: str) -> None:
    tell(badge, f"TRAINED ON {trained_on.upper()} DATA" * (trained_on != "measured"))


def button(text: str, action: Callable[[], object], style: str = "", tip: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setObjectName(style)
    made.setToolTip(tip)
    # A clicked button keeps no focus: Qt would hand it on to a neighbour when the button is
    # disabled, and the space bar would then press that one.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(False)  # Return, pressed in a dialog's field, must not start a scan.
    made.clicked.connect(lambda: action())
    return made


class Choice(QComboBox):
    """A drop-down that scrolling past it cannot change."""

    def __init__(self) -> None:
        super().__init__()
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


def row(*parts: Part, spacing: int = 6, grows: int | None = None) -> QBoxLayout:
    """`grows` is the number of the part that takes all the spare room."""
    return _filled(QHBoxLayout(), parts, spacing, 0, grows)


def column(*parts: Part, spacing: int = 6, margin: int = 0, grows: int | None = None) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margin, grows)


def _filled(
    layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margin: int, grows: int | None
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for number, part in enumerate(parts):
        if part is STRETCH:
            layout.addStretch()
        elif isinstance(part, QWidget):
            layout.addWidget(part, number == grows)
        else:
            layout.addLayout(part, number == grows)
    return layout


def holding(layout: QLayout, style: str = "") -> QWidget:
    return dress(QWidget(), layout, style)


def dress(widget: QWidget, layout: QLayout, style: str = "card") -> QWidget:
    widget.setLayout(layout)
    widget.setObjectName(style)
    widget.setAttribute(Qt.WidgetAttribute.WA_StyledBackground, bool(style))
    return widget


def scrolling(*parts: Part) -> QScrollArea:
    area, layout = QScrollArea(), column(*parts, STRETCH)
    layout.setContentsMargins(9, 8, 9, 8)
    area.setWidgetResizable(True)
    area.setWidget(holding(layout))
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
    parent: QWidget,
    title: str,
    start: Path,
    kinds: str,
    then: Callable[[Path], object],
    mode: QFileDialog.FileMode = QFileDialog.FileMode.ExistingFile,
) -> None:
    """The dialog is not modal, so that STOP stays within reach."""
    dialog = QFileDialog(parent.window(), title, str(start), kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    dialog.setFileMode(mode)
    if mode == QFileDialog.FileMode.AnyFile:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(start.suffix)
    dialog.accepted.connect(lambda: [then(Path(name)) for name in dialog.selectedFiles()])
    dialog.show()


def pick_target(
    parent: QWidget, title: str, start: Path, then: Callable[[Path], object], kinds: str = ""
) -> None:
    """Ask where to save a file: unless `kinds` are given, one with the suffix of `start`."""
    kinds = kinds or f"*{start.suffix}"
    pick_files(parent, title, start, kinds, then, QFileDialog.FileMode.AnyFile)


def clock_time(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"
