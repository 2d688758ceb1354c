"""The window's colours, light and dark."""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QWidget


@dataclass(frozen=True)
class Colours:
    window: str
    panel: str
    field: str
    line: str
    text: str
    muted: str
    accent: str
    good: str
    warning: str
    danger: str
    traces: tuple[str, ...]


LIGHT = Colours(
    "#e9ecf0",
    "#f8f9fb",
    "#ffffff",
    "#cfd5dd",
    "#1b222b",
    "#66717f",
    "#0b6bcb",
    "#1a7f45",
    "#9a5b00",
    "#c62828",
    ("#0b6bcb", "#d9730d", "#1a8f55", "#c2338a", "#7450d8", "#0d8f9c", "#8a6d1f", "#5d6b7a"),
)
DARK = Colours(
    "#14171c",
    "#1e232a",
    "#12151a",
    "#353d48",
    "#e3e8ef",
    "#8f9baa",
    "#3d9bff",
    "#3fc27a",
    "#f0b040",
    "#ff6b63",
    ("#4fb0ff", "#ffb347", "#55d68f", "#ff7ac0", "#b197ff", "#4fd8e0", "#d9cf6b", "#a5b1c0"),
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
        return self.colours.traces[number % len(self.colours.traces)]


THEME = Theme()


def _palette(colours: Colours) -> QPalette:
    palette, role = QPalette(QColor(colours.panel), QColor(colours.panel)), QPalette.ColorRole
    for colour, roles in {
        colours.field: (role.Base, role.ToolTipBase),
        colours.text: (role.Text, role.WindowText, role.ButtonText, role.ToolTipText),
        colours.muted: (role.PlaceholderText,),
        colours.accent: (role.Highlight, role.Link),
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    palette.setColor(role.HighlightedText, QColor("white"))
    for each in role.Text, role.WindowText, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours.muted))
    return palette
