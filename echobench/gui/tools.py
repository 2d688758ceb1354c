"""Adds the queue, import, calibration, autofocus, export and reports to the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog

from echobench.gui.background import Then, ThreadJob
from echobench.gui.notices import nothing
from echobench.gui.queue_panel import QueuePanel
from echobench.gui.widgets import pick_target
from echobench.gui.window import MainWindow
from echobench.units import DURATION, LENGTH

if TYPE_CHECKING:
    from echobench.process.autofocus import Autofocus

EXPORTS = "NumPy, MATLAB, NetCDF, CSV or a figure (*.npz *.mat *.nc *.csv *.png *.svg *.pdf)"
DIALOGS = {
    "import": "echobench.gui.import_dialog:ImportDialog",
    "calibrate": "echobench.gui.calibration_dialog:CalibrationDialog",
}


class Tools(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._work = work = window.work
        self.dialogs: dict[str, QDialog] = {}
        self.queue = QueuePanel(work, self.report)
        window.pages.addTab(self.queue, "Queue")
        add, show = partial(window.add_action, "Data"), self._show_dialog
        self.actions = {
            "import": add("&Import a scan…", partial(show, "import"), "Ctrl+I"),
            "calibrate": add("&Calibrate with a reflector…", partial(show, "calibrate")),
            "autofocus": add("&Autofocus this run", self.autofocus),
            "export": add("&Export this run…", self._ask_to_export, "Ctrl+E"),
            "report": add("Write a &report of this run", self.report, "Ctrl+R"),
        }
        self._loader = ThreadJob(self, partial(work.notices.fail, "window"))
        self.jobs = {name: work.notices.job(name) for name in ("autofocus", "export", "report")}
        work.feed.opened.connect(self._refresh)
        window.menus["Data"].aboutToShow.connect(self._refresh)
        self._refresh()

    def autofocus(self) -> None:
        if run := self._work.feed.run:
            given = self._work.feed.settings
            region = {name: given.get(name) for name in ("y", "z", "permittivity")}
            region |= {"parameter": given["parameter"]} if "parameter" in given else {}
            text = f"Focusing {run.path.name}…"
            # With no range, not even a kept one: that may be what is wrong.
            self._begin("autofocus", text, self._offer_focus, run.path, range=None, **region)

    def export(self, out: Path) -> None:
        if run := self._work.feed.run:
            done = partial(self._work.notices.say, "export", f"Wrote {out}")
            self._begin("export", f"Writing {out.name}…", lambda _: done(), run.path, out)

    def report(self, folder: Path | None = None) -> None:
        """Of a campaign's folder, or else of the run that is shown, as it is analysed."""
        feed = self._work.feed
        if source := folder or (feed.run and feed.run.path):
            shown = {} if folder else {"model": feed.model, **feed.settings}
            shown.pop("method", None)  # To `report` that is a classifier, not a way to focus.
            text = f"Writing the report of {source.name}…"
            self._begin("report", text, self._offer_report, source, **shown)

    def _show_dialog(self, name: str) -> None:
        """They need SciPy or Numba, so each is imported on a thread, when it is asked for."""

        def show(dialog: Callable[..., QDialog]) -> None:
            if name not in self.dialogs:
                self.dialogs[name] = dialog(self._window, self._work)
            self.dialogs[name].show()

        self._loader.run(partial(resolve_name, DIALOGS[name]), show)

    def _begin(self, name: str, text: str, then: Then, /, *files: Path, **options: Any) -> None:
        """Call the function of that name in `echobench`."""
        if self.jobs[name].busy:
            text = f"The last {name} is still under way: ask again when it is done."
        else:
            self.jobs[name].run(then, f"echobench:{name}", *files, **options)
        self._work.notices.say(name, text)

    def _offer_focus(self, focus: "Autofocus") -> None:
        half = focus.depth_of_focus_m / 2
        settings = {
            "conjugate": focus.conjugate,
            "delay": DURATION.format(focus.delay_s, 6),
            "background": "mean",
            "range": [LENGTH.format(focus.range_m + side * half, 4) for side in (-1, 1)],
        }
        use = partial(self._work.display.view.settings_edited.emit, settings)
        lines = [f"{line}." for line in focus.summary()]
        text, advice = " ".join(lines[:2]), " ".join(lines[2:])
        self._work.notices.say("autofocus", text, advice, {"Use these": use, "Not now": nothing})

    def _offer_report(self, page: Path) -> None:
        show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(page.absolute()))
        self._work.notices.say("report", f"Wrote {page}", "", {"Open": show, "Close": nothing})

    def _ask_to_export(self) -> None:
        if run := self._work.feed.run:
            pick_target(self._window, "Export", run.path.with_suffix(".npz"), self.export, EXPORTS)

    def _refresh(self) -> None:
        run = self._work.feed.run
        self.actions["autofocus"].setEnabled(bool(run and run.rig == "thz"))
        for name in "export", "report":
            self.actions[name].setEnabled(bool(run))
