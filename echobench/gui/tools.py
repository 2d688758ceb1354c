"""Adds the queue, import, calibration, autofocus, export and reports to the window.

What needs SciPy or Numba is imported when it is first asked for.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QAction, QDesktopServices
from PySide6.QtWidgets import QFileDialog

from echobench.gui.background import Errand
from echobench.gui.notices import Choices, nothing
from echobench.gui.queue_panel import QueuePanel
from echobench.gui.widgets import pick_files
from echobench.gui.window import MainWindow
from echobench.units import DURATION, LENGTH

if TYPE_CHECKING:
    from echobench.gui.calibration_dialog import CalibrationDialog
    from echobench.gui.import_dialog import ImportDialog
    from echobench.process.autofocus import Focus

EXPORTS = "NumPy, MATLAB, NetCDF, CSV or a figure (*.npz *.mat *.nc *.csv *.png *.svg *.pdf)"


class Tools(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._work = window, (work := window.work)
        self.importer: ImportDialog | None = None
        self.calibration: CalibrationDialog | None = None
        self.queue = QueuePanel(work, self.report)
        window.pages.addTab(self.queue, "Queue")
        add = partial(window.add_action, "Data")
        self.actions: dict[str, QAction] = {
            "import": add("&Import a scan…", self.ask_to_import, "Ctrl+I"),
            "calibrate": add("&Calibrate with a reflector…", self.calibrate),
            "autofocus": add("&Autofocus this run", self.autofocus),
            "export": add("&Export this run…", self._ask_to_export, "Ctrl+E"),
            "report": add("Write a &report of this run", self.report, "Ctrl+R"),
        }
        self._errands = {
            name: Errand(self, partial(work.notices.fail, name)) for name in self.actions
        }
        work.feed.opened.connect(self._refresh)
        window.menus["Data"].aboutToShow.connect(self._refresh)
        self._refresh()

    def ask_to_import(self) -> None:
        def show(dialog: Callable[..., "ImportDialog"]) -> None:
            self.importer = self.importer or dialog(self._window, self._work)
            self.importer.show()

        self._load("import", "import_dialog:ImportDialog", show)

    def calibrate(self) -> None:
        def show(panel: Callable[..., "CalibrationDialog"]) -> None:
            self.calibration = self.calibration or panel(self._window, self._work)
            self.calibration.show()

        self._load("calibrate", "calibration_dialog:CalibrationDialog", show)

    def autofocus(self) -> None:
        if run := self._work.feed.run:
            region = {
                k: v for k, v in self._work.feed.settings.items() if k in ("y", "z", "permittivity")
            }
            call = partial(_call, "rigs.thz.imaging:autofocus", run, **region)
            self._begin("autofocus", f"Focusing {run.path.name}…", call, self._offer_focus)

    def export(self, out: Path) -> None:
        if run := self._work.feed.run:
            call = partial(_call, "workflows.exporting:export", run, out)
            done = partial(self._work.notices.say, "export", f"Wrote {out}")
            self._begin("export", f"Writing {out.name}…", call, lambda _: done())

    def report(self, folder: Path | None = None) -> None:
        """Of a campaign's folder, or else of the run that is shown, as it is analysed."""
        feed = self._work.feed
        if source := folder or (feed.run and feed.run.path):
            shown = {} if folder else {"model": feed.model, **feed.settings}
            call = partial(_call, "workflows.report:report", source, **shown)
            self._begin("report", f"Writing the report of {source.name}…", call, self._offer_report)

    def _load(self, topic: str, name: str, then: Callable[[Any], object]) -> None:
        self._errands[topic].run(partial(resolve_name, f"echobench.gui.{name}"), then)

    def _begin(
        self, topic: str, text: str, work: Callable[[], Any], then: Callable[[Any], object]
    ) -> None:
        self._work.notices.say(topic, text)
        self._errands[topic].run(work, then)

    def _offer_focus(self, focus: "Focus") -> None:
        half = focus.depth_of_focus_m / 2
        settings = {
            "conjugate": focus.conjugate,
            "delay": DURATION.format(focus.delay_s, 6),
            "background": "mean",
            "range": [LENGTH.format(focus.range_m + side * half, 4) for side in (-1, 1)],
        }
        use = partial(self._work.display.view.settings_edited.emit, settings)
        lines = focus.summary()
        choices: Choices = {"Use these": use, "Not now": nothing}
        self._work.notices.say(
            "autofocus", ". ".join(lines[:2]) + ".", ". ".join(lines[2:]) + ".", choices
        )

    def _offer_report(self, page: Path) -> None:
        show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(page.absolute()))
        self._work.notices.say("report", f"Wrote {page}", "", {"Open": show, "Close": nothing})

    def _ask_to_export(self) -> None:
        if run := self._work.feed.run:
            start, mode = run.path.with_suffix(".npz"), QFileDialog.FileMode.AnyFile
            pick_files(self._window, "Export", start, EXPORTS, self.export, mode)

    def _refresh(self) -> None:
        run = self._work.feed.run
        self.actions["autofocus"].setEnabled(bool(run and run.rig == "thz"))
        for name in "export", "report":
            self.actions[name].setEnabled(bool(run))


def _call(name: str, *arguments: Any, **options: Any) -> Any:
    """Imports the function on the errand's thread, so that the window never waits for it."""
    return resolve_name(f"echobench.{name}")(*arguments, **options)
