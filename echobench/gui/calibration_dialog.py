"""Leads through a reflector calibration: set it up, measure it, look at the result, save it."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from echobench.errors import InputError
from echobench.gui.background import Errand
from echobench.gui.forms import Form, mistakes
from echobench.gui.notices import sentence
from echobench.gui.plots import Curves
from echobench.gui.widgets import button, column, dress, label, pick_files, row, scrolling
from echobench.gui.workspace import Workspace
from echobench.rigs.thz.calibrating import Reflector, calibrate_reflector, reflector_plan
from echobench.rigs.thz.calibration import Calibration
from echobench.rigs.thz.correcting import correct
from echobench.rigs.thz.plan import ThzPlan

TOPIC = "calibration"
SET_UP = {
    "plate": "Stand a flat metal plate square to the beam, before the middle of the aperture, "
    "where the objects will be. Enter its distance.",
    "point": "Hang a small metal ball before the aperture, where the objects will be. "
    "Enter its distance. Its y and z are found.",
}


class RunSlot:
    """One of the two scans: measured now, or an earlier run."""

    def __init__(
        self, measure: Callable[["RunSlot"], object], browse: Callable[["RunSlot"], object]
    ) -> None:
        self.path: Path | None = None
        self.measure_button = button("Measure", partial(measure, self))
        self.open_button = button("Use a run…", partial(browse, self))
        self.name = label(style="good", wrap=True)
        self.layout = column(row(self.measure_button, self.open_button), self.name)


class CalibrationDialog(QDialog):
    def __init__(self, parent: QWidget, work: Workspace) -> None:
        super().__init__(parent, Qt.WindowType.Tool)
        self.setWindowTitle("Calibrate with a reflector")
        self.resize(440, 700)
        self._work, self._errand = work, Errand(self, self._failed)
        self._correcting = Errand(self, partial(work.notices.fail, TOPIC))
        self._measuring: tuple[RunSlot, Path] | None = None
        self.made: Calibration | None = None
        self.saved: Path | None = None
        self.form, self.set_up = Form(), label(wrap=True)
        self.reflector, self.empty = (RunSlot(self._measure, self._browse) for _ in range(2))
        self.plot = Curves("Phase, less the delay", "frequency (GHz)", "phase (deg)")
        self.plot.setFixedHeight(170)
        self.outcome, self.question = label(wrap=True), label(style="warning", wrap=True)
        self.save_button = button("Save", self._save, "primary")
        self.apply_button = button(
            "Correct a run…", self._ask_to_apply, tip="Opens a corrected copy"
        )
        area = scrolling(
            label("1. Set up the reflector", "heading"), self.set_up, self.form,
            label("2. Measure it, with the plan's sweep", "heading"), self.reflector.layout,
            label("3. Take it away and measure (optional)", "heading"), self.empty.layout,
            label("4. Check the result", "heading"), self.question, self.outcome, self.plot,
        )  # fmt: skip
        foot = column(row(self.save_button, self.apply_button), margin=8)
        dress(self, column(area, foot, spacing=0, margin=1))
        # Return, pressed in a field, must not start a scan.
        for each in self.findChildren(QPushButton):
            each.setAutoDefault(False)
        self.form.edited.connect(self._solve)
        work.plans.judged.connect(self._refresh)
        work.link.changed.connect(self._follow)
        work.link.scan_started.connect(self._began)
        self._began_at: Path | None = None
        self.form.load(Reflector, {"kind": "plate", "distance": "1000 mm"})

    def use(self, slot: RunSlot, path: Path) -> None:
        slot.path = path
        if slot is self.reflector:
            self.empty.path = None
        self._solve()

    def apply(self, path: Path) -> None:
        try:
            out = self._work.plans.new_file(f"{path.stem}-corrected", ".h5")
        except (InputError, OSError) as error:
            self._work.notices.fail(TOPIC, error)
            return
        work = partial(correct, path, out, calibration=self.saved)
        self._correcting.run(work, lambda run: self._work.open(run.path))

    def _measure(self, slot: RunSlot) -> None:
        work = self._work
        work.notices.dismiss("bench", TOPIC)
        plan = work.plans.verdict.plan
        assert isinstance(plan, ThzPlan)
        name = self._kind if slot is self.reflector else "empty"
        try:
            table = reflector_plan(plan, self._kind).to_table()
            out = work.plans.new_file(f"{name}-{datetime.now():%Y%m%d-%H%M%S}", ".h5")
        except (InputError, OSError) as error:
            work.notices.fail(TOPIC, error)
            return
        if work.link.bench or work.benches.connect_bench():
            self._measuring, self._began_at = (slot, out), None
            work.link.order("run", plan=table, out=str(out))

    @property
    def _kind(self) -> str:
        return str(self.form.table().get("kind", "plate"))

    def _began(self, path: str) -> None:
        self._began_at = Path(path)

    def _follow(self) -> None:
        if self._measuring and self._measuring[1] == self._began_at and not self._work.link.busy:
            (slot, path), self._measuring = self._measuring, None
            self.use(slot, path)
        self._refresh()

    def _browse(self, slot: RunSlot) -> None:
        pick_files(
            self, "Use a run", self._work.memory.folder, "Runs (*.h5)", partial(self.use, slot)
        )

    def _ask_to_apply(self) -> None:
        pick_files(self, "Correct a run", self._work.memory.folder, "Runs (*.h5)", self.apply)

    def _solve(self) -> None:
        table = self.form.table()
        self.form.show_mistakes(wrong := mistakes(Reflector, table))
        self._show(None)
        if self.reflector.path and not wrong:
            work = partial(calibrate_reflector, self.reflector.path, empty=self.empty.path, **table)
            self._errand.run(work, self._show)
        elif self._errand.busy:
            self._errand.run(lambda: None, self._show)

    def _failed(self, error: Exception) -> None:
        if not isinstance(error, InputError):
            self._work.notices.fail(TOPIC, error)
        text = str(error).replace("with --empty", "in step 3").replace(" with --delay", "")
        self._show(None, sentence(text or repr(error)))

    def _show(self, result: Calibration | None, question: str = "") -> None:
        self.made, self.saved = result, None
        self.question.setText(question)
        self.outcome.setText(result.summary()[-1] + "." if result else "")
        self.plot.clear()
        if result:
            self.plot.draw(result.frequencies_hz / 1e9, np.degrees(result.phase_rad))
        self._refresh()

    def _save(self) -> None:
        assert self.made
        try:
            path = self._work.plans.new_file(f"calibration-{datetime.now():%Y%m%d-%H%M%S}", ".h5")
            self.made.save(path)
        except (InputError, OSError) as error:
            self._work.notices.fail(TOPIC, error)
            return
        self.saved = path
        self._work.notices.say(TOPIC, f"Saved {path}", "Runs stay raw: Correct a run makes a copy.")
        self._refresh()

    def _refresh(self) -> None:
        work = self._work
        free = not (work.link.busy or work.link.scan)
        ready = free and work.plans.ready and isinstance(work.plans.verdict.plan, ThzPlan)
        self.set_up.setText(SET_UP.get(self._kind, ""))
        for slot, due in (self.reflector, True), (self.empty, bool(self.reflector.path)):
            slot.measure_button.setEnabled(ready and due)
            slot.open_button.setEnabled(due)
            slot.name.setText(f"✓ {slot.path.name}" if slot.path else "")
        for part in self.reflector.name, self.empty.name, self.question, self.outcome:
            part.setVisible(bool(part.text()))
        self.save_button.setEnabled(bool(self.made and not self.saved))
        self.apply_button.setEnabled(bool(self.saved))
