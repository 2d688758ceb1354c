"""Adds the queue, import, calibration, autofocus, export and reports to the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QAction, QDesktopServices

from echobench.gui.background import Job, ThreadJob
from echobench.gui.notices import Choices, nothing
from echobench.gui.queue_panel import QueuePanel
from echobench.gui.widgets import pick_target
from echobench.gui.window import MainWindow
from echobench.units import DURATION, LENGTH

if TYPE_CHECKING:
    from echobench.gui.calibration_dialog import CalibrationDialog
    from echobench.gui.import_dialog import ImportDialog
    from echobench.process.autofocus import Autofocus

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
        self._loader = ThreadJob(self, partial(work.notices.fail, "window"))
        self.jobs = {
            name: Job(
                self, partial(work.notices.fail, name), on_notes=partial(work.notices.remark, name)
            )
            for name in ("autofocus", "export", "report")
        }
        work.feed.opened.connect(self._refresh)
        window.menus["Data"].aboutToShow.connect(self._refresh)
        self._refresh()

    def ask_to_import(self) -> None:
        def show(dialog: Callable[..., "ImportDialog"]) -> None:
            self.importer = self.importer or dialog(self._window, self._work)
            self.importer.show()

        self._load("import_dialog:ImportDialog", show)

    def calibrate(self) -> None:
        def show(panel: Callable[..., "CalibrationDialog"]) -> None:
            self.calibration = self.calibration or panel(self._window, self._work)
            self.calibration.show()

        self._load("calibration_dialog:CalibrationDialog", show)

    def autofocus(self) -> None:
        if run := self._work.feed.run:
            given = self._work.feed.settings
            # With no range, not even a kept one: that may be what is wrong.
            region = {name: given.get(name) for name in ("y", "z", "permittivity")} | {
                "range": None
            }
            self._begin(
                "autofocus", f"Focusing {run.path.name}…", self._offer_focus, [run.path], region
            )

    def export(self, out: Path) -> None:
        def done(_: Path) -> None:
            self._work.notices.say("export", f"Wrote {out}")

        if run := self._work.feed.run:
            self._begin("export", f"Writing {out.name}…", done, [run.path, out], {})

    def report(self, folder: Path | None = None) -> None:
        """Of a campaign's folder, or else of the run that is shown, as it is analysed."""
        feed = self._work.feed
        if source := folder or (feed.run and feed.run.path):
            shown = {} if folder else {"model": feed.model, **feed.shared_settings}
            text = f"Writing the report of {source.name}…"
            self._begin("report", text, self._offer_report, [source], shown)

    def _load(self, name: str, then: Callable[[Any], object]) -> None:
        """A dialog that needs SciPy or Numba is imported on a thread, when it is asked for."""
        self._loader.run(partial(resolve_name, f"echobench.gui.{name}"), then)

    def _begin(
        self,
        name: str,
        text: str,
        then: Callable[[Any], object],
        arguments: list[Any],
        options: dict[str, Any],
    ) -> None:
        """Call the function of that name in `echobench`."""
        if self.jobs[name].busy:
            text = f"The last {name} is still under way: ask again when it is done."
        else:
            self.jobs[name].run(then, f"echobench:{name}", *arguments, **options)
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
            pick_target(self._window, "Export", run.path.with_suffix(".npz"), self.export, EXPORTS)

    def _refresh(self) -> None:
        run = self._work.feed.run
        self.actions["autofocus"].setEnabled(bool(run and run.rig == "thz"))
        for name in "export", "report":
            self.actions[name].setEnabled(bool(run))
