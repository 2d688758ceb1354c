"""The middle of the window: the rig's view, under a line that says what it shows."""

from collections import deque
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QWidget

from echobench.acquire.identity import source_of
from echobench.acquire.plan import Plan
from echobench.files import check_picture, printable
from echobench.gui.feed import Feed
from echobench.gui.link import BenchLink
from echobench.gui.notices import Notices
from echobench.gui.view import RigView
from echobench.gui.widgets import column, discard, dress, label, readout, row
from echobench.outputs import Output
from echobench.rigs.rig import find_rig
from echobench.workflows.tail import Arrays, News, Points

PICTURE_SCALE = 2


class Display(QWidget):
    view_changed = Signal()

    def __init__(self, link: BenchLink, feed: Feed, notices: Notices) -> None:
        super().__init__()
        self._link, self._feed, self._notices = link, feed, notices
        self.rig, self.view = "", RigView()
        self._readings: deque[Arrays] = deque()
        self._live_plan: Plan | None = None
        self.caption, self.progress = label(style="caption", minimumWidth=1), readout()
        self.badge, self.live_badge = label("SIMULATED", "badge"), label(style="badge")
        header = row(self.caption, self.badge, self.progress, self.live_badge, spacing=8, grows=2)
        self._layout = column(header, self.view, spacing=4)
        dress(self, self._layout, "desk")
        feed.opened.connect(lambda run: self.use_rig(run.rig))
        feed.news.connect(self._show_news)
        feed.analysed.connect(lambda result: self.view.show_result(result))
        feed.analysis_changed.connect(self._describe)
        link.reading.connect(self._show_reading)
        link.changed.connect(self._describe)

    def use_rig(self, rig: str) -> None:
        if rig == self.rig:
            self.view.clear()
            return
        discard(self.view)
        self._layout.removeWidget(self.view)
        try:
            name = find_rig(rig).view
            self.view = resolve_name(name)() if name else RigView()
        except Exception as error:
            self.view = RigView()
            advice = "Scans still run and are stored. Reinstall the package that brings this rig."
            self._notices.say("view", f"The {rig} view failed: {error}", advice, bad=True)
        self.rig, self._feed.history = rig, self.view.history
        self._layout.addWidget(self.view, 1)
        self.view_changed.emit()
        self._describe()

    def expect_readings(self, plan: Plan) -> None:
        self._live_plan, self._readings = plan, deque(maxlen=self.view.history)

    def picture_output(self, path: Path) -> Output:
        run = self._feed.run
        return Output(path, "gui", source_of(path, *[run.path] if run else []))

    def save_picture(self, path: Path) -> None:
        """With the caption, so that a simulated picture always says that it is."""
        picture = QPixmap(self.size() * PICTURE_SCALE)
        picture.setDevicePixelRatio(PICTURE_SCALE)
        self.render(picture)
        with self._notices.guard("file"):
            check_picture(path)
            with self.picture_output(path).drawing() as sketch:
                if not picture.save(str(sketch), "PNG"):
                    raise OSError(f"cannot write {path}")
            self._notices.said.emit("file", f"saved the picture as {path}")

    def _show_news(self, news: News) -> None:
        self._describe()
        if news.points:
            self.view.show_points(news.points)

    def _show_reading(self, reading: Arrays) -> None:
        plan = self._live_plan
        if not plan or plan.rig != self.rig:
            return
        shapes = {name: tuple(each.dimensions.values()) for name, each in plan.columns().items()}
        # One reading of the plan before may still have been on its way.
        if any(name not in reading or reading[name].shape != shapes[name] for name in shapes):
            return
        self._readings.append(reading)
        rows = {name: np.stack([each[name] for each in self._readings]) for name in reading}
        constants = {name: constant.values for name, constant in plan.constants().items()}
        self.view.show_points(Points(rows, constants, plan, None, self._link.bench))

    def _describe(self) -> None:
        feed, status = self._feed, self._link.status
        run, result, analysis = feed.run, feed.result, feed.analysis
        self.caption.setText(printable(run.path.name) if run else "No run is open")
        self.badge.setVisible(bool(run and run.simulated))
        self.live_badge.setText("SIMULATED LIVE READING" if status.simulated else "LIVE READING")
        self.live_badge.setVisible(status.live)
        text = "" if run else "Press Start, or open one."
        if run and result:
            text = f"{result.points_used:,} of {len(run):,} points analysed"
            if damaged := result.summary.get("points_damaged"):
                text += f" ({damaged:,} damaged)"
            if feed.choices:
                text += " with this run's own settings"
            if result.model:
                text = f"model trained on {result.model['trained_on']} data · {text}"
        elif analysis and not analysis.finished.is_set():
            text = "Analysing…" if feed.points_done else "No point is measured yet."
        if analysis and analysis.error:
            text = f"No analysis{'' if analysis.finished.is_set() else ' yet'}: {analysis.error}"
        self.progress.setText(text)
        self.progress.setToolTip(text)
