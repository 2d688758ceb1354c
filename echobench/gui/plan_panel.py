"""The plan's form, with a dry run as one types."""

from collections.abc import Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from platformdirs import user_documents_path
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from echobench.acquire.plan import Plan
from echobench.errors import InputError
from echobench.gui import widgets
from echobench.gui.background import ThreadJob
from echobench.gui.bench_panel import BenchPanel
from echobench.gui.fields import NAME_WIDTH
from echobench.gui.forms import Form, Mistake, mistakes
from echobench.gui.memory import Memory
from echobench.gui.notices import Notices, sentence
from echobench.gui.path_map import Route
from echobench.gui.widgets import Choice, button, column, label, row, tell
from echobench.model import Table, read_toml
from echobench.rigs.rig import find_rig, rig_names
from echobench.units import describe_figure
from echobench.workflows.benches import parse_bench
from echobench.workflows.editing import corner, save_table
from echobench.workflows.plans import DryRun, anchored, check, parse_plan

TYPING_MS = 120


class PlanCheck(NamedTuple):
    mistakes: list[Mistake]
    plan: Plan | None = None
    route: Route | None = None
    dry_run: DryRun | None = None
    refusal: str = ""
    """Why the bench cannot run the plan."""


def check_plan(rig: str, table: Table, bench: Table) -> PlanCheck:
    if found := mistakes(find_rig(rig).plan, table):
        return PlanCheck(found, refusal="Correct the fields marked in red.")
    try:
        plan, refusal = parse_plan(table, "the plan"), ""
        route = Route(plan.poses())
        try:
            dry_run = check(plan, parse_bench(bench, "the Bench tab"))
        except InputError as error:
            dry_run, refusal = check(plan), f"Cannot start: {error}"
    except InputError as error:
        return PlanCheck([], refusal=f"Cannot start: {error}")
    return PlanCheck([], plan, route, dry_run, refusal)


class PlanPanel(QWidget):
    checked = Signal()
    rig_changed = Signal(str)

    def __init__(self, benches: BenchPanel, notices: Notices, memory: Memory) -> None:
        super().__init__()
        self._benches, self._notices, self._memory = benches, notices, memory
        self.rig, self.outcome, self.checking = "", PlanCheck([]), False
        self.path: Path | None = None
        self.rigs, self.form = Choice(rig_names()), Form()
        self.folder = QLineEdit(memory.get("folder", str(user_documents_path() / "echobench")))
        self.name = QLineEdit(placeholderText="rig, date and time")
        self.totals, self.refusal = label(style="caption"), label(style="error", wrap=True)
        self.figures = label(style="muted", alignment=Qt.AlignmentFlag.AlignLeft, minimumWidth=1)
        self.values = label(alignment=Qt.AlignmentFlag.AlignRight)
        self.warnings = label(style="warning", wrap=True)
        self.heading = row(label("Rig"), self.rigs, button("Save as…", self.ask_to_save, "link"))
        browse = button("…", self._browse, "jog", "Choose the folder")
        folder = row(label("Folder", minimumWidth=NAME_WIDTH // 2), self.folder, browse)
        name = row(label("Name", minimumWidth=NAME_WIDTH // 2), self.name)
        area = widgets.scrolling(self.heading, self.form, widgets.section("Run file", folder, name))
        lines = self.totals, row(self.figures, self.values), self.warnings, self.refusal
        summary = widgets.holding(column(*lines, spacing=3, margin=9), "summary")
        widgets.dress(self, column(area, summary, spacing=0, margin=1, grows=0))
        self._job = ThreadJob(self, self._failed)
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self._typing.timeout.connect(self._check)
        self.rigs.textActivated.connect(self.new)
        self.form.edited.connect(self._edited)
        benches.changed.connect(self._edited)

    @property
    def ready(self) -> bool:
        return not self.checking and self.outcome.plan is not None and not self.outcome.refusal

    def table(self) -> Table:
        return anchored(self._as_typed(), self.path.parent if self.path else Path())

    def _as_typed(self) -> Table:
        return {"rig": self.rig, **self.form.table()}

    def new(self, rig: str, demo: bool = False) -> None:
        template = find_rig(rig).files / "demo-plan.toml"
        table = read_toml(template)
        if "scene" in table and not demo:
            # The demo's range would hide a lab's own objects. The empty fields ask for theirs.
            table["scene"] = {}
        self.load(table, str(template))

    def open(self, path: Path) -> None:
        self.load(read_toml(path), str(path))
        self.path = path

    def load(self, table: Table, source: str) -> None:
        if "rig" not in table:
            parse_plan(table, source)
        rig, before = str(table["rig"]).lower(), self.rig
        self.form.load(find_rig(rig).plan, {**table, "rig": rig}, source)
        for key in table:
            self.form.editor(key).unfold()
        self.rig, self.path = rig, None
        self.rigs.setCurrentText(rig)
        if rig != before:
            self.outcome = PlanCheck([])
            self.rig_changed.emit(rig)

    def save(self, path: Path | None = None) -> None:
        if not (path := path or self.path):
            self.ask_to_save()
            return
        with self._notices.guard("file"):
            if self.path and path.parent != self.path.parent:
                self.form.change(self.table())  # A relative path would lead elsewhere from there.
            save_table(self._as_typed() if self.path else self.table(), path, self.path)
            self.path = path
            self._memory.note_file(path)
            self._notices.said.emit("file", f"saved the plan as {path}")

    def ask_to_save(self) -> None:
        start = self.path or self._memory.folder / "plan.toml"
        widgets.pick_target(self, "Save the plan", start, self.save)

    def use_corner(self, position: Mapping[str, float], end: Literal["start", "stop"]) -> None:
        with self._notices.guard("file"):
            if not (changes := corner(self.table(), position, end)):
                raise InputError("this plan has no span along the bench's axes")
            self.form.change(changes)

    def new_file(self, stem: str, suffix: str) -> Path:
        """A path in the run folder that overwrites nothing."""
        folder = Path(self.folder.text().strip()).expanduser().absolute()
        if Path(stem).name != stem:
            raise InputError(f"{stem!r} is not a file's name: give its folder under Folder")
        folder.mkdir(parents=True, exist_ok=True)
        paths = (folder / f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in count(1))
        return next(path for path in paths if not path.exists())

    def dated_file(self, stem: str, suffix: str) -> Path:
        return self.new_file(f"{stem}-{datetime.now():%Y%m%d-%H%M%S}", suffix)

    def new_run_file(self, suffix: str = ".h5") -> Path:
        name = self.name.text().strip().removesuffix(".h5")
        return self.new_file(name, suffix) if name else self.dated_file(self.rig, suffix)

    def _browse(self) -> None:
        def use(folder: Path) -> None:
            self.folder.setText(str(folder))

        start = Path(self.folder.text())
        widgets.pick_files(self, "Keep runs in", start, "", use, widgets.Pick.Directory)

    def _edited(self) -> None:
        self.checking = True
        self._typing.start()
        self.checked.emit()

    def _check(self) -> None:
        if self.rig:
            arguments = self.rig, self.table(), self._benches.form.table()
            self._job.run(lambda: check_plan(*arguments), self._show)

    def _failed(self, error: Exception) -> None:
        self._show(PlanCheck([], refusal="The plan could not be checked."))
        self._notices.fail("file", error)

    def _show(self, outcome: PlanCheck) -> None:
        if self._typing.isActive():
            return
        self.outcome, self.checking = outcome, False
        self.form.show_mistakes(outcome.mistakes)
        warnings = []
        if dry := outcome.dry_run:
            time = widgets.clock_time(dry.duration_s) + ("" if dry.limits_checked else " + moves")
            size = dry.disk_bytes / 1e6
            disk = f"{size / 1e3:.3g} GB" if size >= 1000 else f"{size:.3g} MB"
            self.totals.setText(f"{dry.points_total:,} points · {time} · {disk}")
            figures = [describe_figure(*figure) for figure in dry.figures.items()]
            figures += [("measures", ", ".join(dry.measures))] if dry.measures else []
            self.figures.setText("\n".join(name for name, _ in figures))
            self.values.setText("\n".join(value for _, value in figures))
            warnings = [sentence(each) + "." for each in dry.warnings]
        for each in self.totals, self.figures, self.values:
            each.setEnabled(bool(dry))
        more = f" ({len(warnings) - 1} more)" if len(warnings) > 1 else ""
        self.warnings.setToolTip("\n".join(warnings))
        tell(self.warnings, "".join(warnings[:1]) + more)
        tell(self.refusal, outcome.refusal)
        self.checked.emit()
