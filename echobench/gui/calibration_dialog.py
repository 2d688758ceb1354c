"""Leads through a reflector calibration: set it up, measure it, look at the result, save it."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from echobench.gui import widgets
from echobench.gui.background import Job
from echobench.gui.forms import Form
from echobench.gui.notices import sentence
from echobench.gui.plots import Curves
from echobench.gui.widgets import button, column, dress, label, row, scrolling, section, tell
from echobench.gui.workspace import Workspace
from echobench.ipc.messages import Failure
from echobench.rigs.thz.plan import ThzPlan
from echobench.rigs.thz.sar.calibrating import Reflector, reflector_plan
from echobench.rigs.thz.sar.calibration import Calibration
from echobench.workflows.bench_messages import Measure

TOPIC = "calibration"
SET_UP = {
    "plate": "Stand a flat metal plate square to the beam, before the middle of the aperture, "
    "where the objects will be. Enter its distance.",
    "point": "Hang a small metal ball before the aperture, where the objects will be. "
    "Enter its distance. Its y and z are found.",
}


class RunSlot:
    """One of the two scans: measured now, or an earlier run."""

    def __init__(self, dialog: "CalibrationDialog") -> None:
        self.path: Path | None = None
        self.measure_button = button("Measure", partial(dialog.measure, self))
        self.open_button = button("Use a run…", lambda: dialog.pick_run(partial(dialog.use, self)))
        self.name = label(style="good", wrap=True)
        self.layout = column(row(self.measure_button, self.open_button), self.name)


class CalibrationDialog(QDialog):
    def __init__(self, parent: QWidget, work: Workspace) -> None:
        super().__init__(parent, Qt.WindowType.Tool)
        self.setWindowTitle("Calibrate with a reflector")
        self.resize(440, 620)
        self._work = work
        self._solving = Job(self, self._failed, on_notes=partial(work.notices.remark, TOPIC))
        self._measuring: tuple[RunSlot, Path] | None = None
        self.made: Calibration | None = None
        self.saved: Path | None = None
        self.form, self.set_up = Form(), label(wrap=True)
        self.reflector, self.empty = RunSlot(self), RunSlot(self)
        self.plot = Curves("Phase, less the delay", "frequency (GHz)", "phase (deg)")
        self.plot.setFixedHeight(170)
        self.outcome, self.question = label(wrap=True), label(style="warning", wrap=True)
        self.save_button = button("Save", self._save, "primary")
        correct = partial(self.pick_run, self.apply)
        self.apply_button = button("Correct a run…", correct, tip="Opens a corrected copy")
        area = scrolling(
            section("1. Set up the reflector", self.set_up, self.form),
            section("2. Measure it, with the plan's sweep", self.reflector.layout),
            section("3. Take it away and measure (optional)", self.empty.layout),
            section("4. Check the result", self.question, self.outcome, self.plot),
        )
        foot = row(self.save_button, self.apply_button, margin=8)
        dress(self, column(area, foot, spacing=0, margin=1))
        self.form.edited.connect(self._solve)
        work.plans.checked.connect(self._refresh)
        work.link.changed.connect(self._follow)
        self.form.load(Reflector, {"kind": "plate", "distance": "1000 mm"})

    def use(self, slot: RunSlot, path: Path) -> None:
        slot.path = path
        if slot is self.reflector:
            self.empty.path = None
        self._solve()

    def apply(self, path: Path) -> None:
        work = self._work
        with work.notices.guard(TOPIC):
            out = work.plans.new_file(f"{path.stem}-corrected", ".h5")
            work.notices.say(TOPIC, f"Writing {out.name}…")
            job = work.notices.job(TOPIC)
            job.run(self._corrected, "echobench:correct", path, out, calibration=self.saved)

    def _corrected(self, run: Path) -> None:
        self._work.notices.dismiss(TOPIC)
        self._work.open(run)

    def measure(self, slot: RunSlot) -> None:
        work, plan = self._work, self._work.plans.outcome.plan
        assert isinstance(plan, ThzPlan)
        work.notices.dismiss(TOPIC)
        with work.notices.guard(TOPIC):
            table = reflector_plan(plan, self._kind).to_table()
            out = work.plans.dated_file(self._kind if slot is self.reflector else "empty", ".h5")
            self._measuring = slot, out
            work.benches.order(Measure(table, str(out)))

    @property
    def _kind(self) -> str:
        return str(self.form.table().get("kind", "plate"))

    def _follow(self) -> None:
        link = self._work.link
        if self._measuring and self._measuring[1] == link.begun and not link.busy:
            (slot, path), self._measuring = self._measuring, None
            self.use(slot, path)
        self._refresh()

    def pick_run(self, then: widgets.OnPath) -> None:
        widgets.pick_files(self, "Choose a run", self._work.memory.folder, "Runs (*.h5)", then)

    def _solve(self) -> None:
        self._solving.cancel()
        if self.form.check(Reflector) and (run := self.reflector.path):
            solve = "echobench:calibrate_reflector"
            self._solving.run(self._show, solve, run, empty=self.empty.path, **self.form.table())
        self._show(None)

    def _failed(self, failure: Failure) -> None:
        if "InputError" not in failure.types:
            self._work.notices.fail(TOPIC, failure)
        text = failure.text.replace("with --empty", "in step 3").replace(" with --delay", "")
        self._show(None, sentence(text))

    def _show(self, result: Calibration | None, question: str = "") -> None:
        self.made, self.saved = result, None
        tell(self.question, question)
        waiting = "Working…" * self._solving.busy
        tell(self.outcome, ". ".join(result.summary()[1:]) + "." if result else waiting)
        self.plot.clear()
        if result:
            self.plot.draw(result.frequencies_hz / 1e9, np.degrees(result.phase_rad))
        self._refresh()

    def _save(self) -> None:
        assert self.made
        with self._work.notices.guard(TOPIC):
            self.made.save(path := self._work.plans.dated_file("calibration", ".h5"))
            self.saved = path
            advice = "Runs stay raw: Correct a run makes a copy."
            self._work.notices.say(TOPIC, f"Saved {path}", advice)
        self._refresh()

    def _refresh(self) -> None:
        work = self._work
        ready = work.link.free and work.plans.ready and isinstance(work.plans.outcome.plan, ThzPlan)
        self.set_up.setText(SET_UP.get(self._kind, ""))
        for slot, due in (self.reflector, True), (self.empty, bool(self.reflector.path)):
            slot.measure_button.setEnabled(ready and due)
            slot.open_button.setEnabled(due)
            tell(slot.name, f"✓ {slot.path.name}" if slot.path else "")
        self.save_button.setEnabled(bool(self.made and not self.saved))
        self.apply_button.setEnabled(bool(self.saved))
