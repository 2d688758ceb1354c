"""The run's log, and what the window has done."""

import html
from datetime import datetime

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from echobench.gui.widgets import column, dress
from echobench.workflows.tail import News

MOST_LINES, MOST_AT_ONCE = 2000, 200
SERIOUS = "error", "glitch", "warning", "help"


class LogPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.lines = QPlainTextEdit(readOnly=True, maximumBlockCount=MOST_LINES)
        self.lines.setObjectName("log")
        self.lines.setMinimumHeight(50)
        dress(self, column(self.lines, margin=2))

    def add(self, kind: str, text: str, when: datetime | None = None) -> None:
        # Two colours that can be read in both themes, because old lines keep theirs.
        words = html.escape(text)
        if kind in SERIOUS:
            words = f'<span style="color:#d9730d">{kind}:</span> {words}'
        time = f"{when or datetime.now():%H:%M:%S}"
        self.lines.appendHtml(f'<span style="color:#7d8998">{time}</span> {words}')

    def add_news(self, news: News) -> None:
        for event in news.events[-MOST_AT_ONCE:]:
            try:
                when = datetime.fromisoformat(str(event.get("utc"))).astimezone()
            except ValueError:
                when = None
            kind = "error" if event.get("failed") else str(event.get("kind"))
            self.add(kind, str(event.get("message")), when)
