"""The window's colours, light and dark."""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QWidget


@dataclass(frozen=True)
class Colours:
    """By default, the light ones. `traces` are for curves, in turn."""

    window: str = "#e9ecf0"
    panel: str = "#f8f9fb"
    field: str = "#ffffff"
    line: str = "#cfd5dd"
    text: str = "#1b222b"
    muted: str = "#66717f"
    accent: str = "#0b6bcb"
    good: str = "#1a7f45"
    warning: str = "#9a5b00"
    danger: str = "#c62828"
    traces: str = "#0b6bcb #d9730d #1a8f55 #c2338a #7450d8 #0d8f9c #8a6d1f #5d6b7a"


LIGHT = Colours()
DARK = Colours(
    window="#14171c",
    panel="#1e232a",
    field="#12151a",
    line="#353d48",
    text="#e3e8ef",
    muted="#8f9baa",
    accent="#3d9bff",
    good="#3fc27a",
    warning="#f0b040",
    danger="#ff6b63",
    traces="#4fb0ff #ffb347 #55d68f #ff7ac0 #b197ff #4fd8e0 #d9cf6b #a5b1c0",
)


class Theme(QObject):
    """Whatever draws with `colours` connects to `changed`."""

    changed = Signal()
    colours = DARK

    def use(self, colours: Colours, window: QWidget) -> None:
        self.colours = colours
        QApplication.setPalette(_palette(colours))
        folder = Path(__file__).with_name("style")
        sheet = Template((folder / "window.qss").read_text(encoding="utf-8"))
        # The application's own sheet would take five times as long to change.
        window.setStyleSheet(sheet.substitute(asdict(colours), folder=folder.as_posix()))
        self.changed.emit()

    def trace(self, number: int) -> str:
        traces = self.colours.traces.split()
        return traces[number % len(traces)]


THEME = Theme()


def _palette(colours: Colours) -> QPalette:
    palette, role = QPalette(QColor(colours.panel), QColor(colours.panel)), QPalette.ColorRole
    for each in role.Text, role.WindowText, role.ButtonText:
        palette.setColor(each, colours.text)
        palette.setColor(QPalette.ColorGroup.Disabled, each, colours.muted)
    for each in role.Base, role.ToolTipBase:
        palette.setColor(each, colours.field)
    for each in role.Highlight, role.Link:
        palette.setColor(each, colours.accent)
    palette.setColor(role.ToolTipText, colours.text)
    palette.setColor(role.PlaceholderText, colours.muted)
    palette.setColor(role.HighlightedText, "white")
    return palette
