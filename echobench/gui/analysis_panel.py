"""Which model names the objects, and the settings of the rig's analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from echobench.acquire.identity import run_id
from echobench.acquire.runfile.reader import Run
from echobench.analysis.result import DEFAULT, Result
from echobench.analysis.settings import PARAMETER_SETTINGS, Kept, spelt_out
from echobench.gui import widgets
from echobench.gui.display import Display
from echobench.gui.feed import Feed
from echobench.gui.forms import Form
from echobench.gui.memory import Memory
from echobench.gui.notices import Notices
from echobench.gui.widgets import Choice, button, column, dress, label, row, section, tell
from echobench.workflows.streams import is_part

BUILT_IN, NONE = "", "none"


class AnalysisPanel(QWidget):
    def __init__(self, feed: Feed, display: Display, notices: Notices, memory: Memory) -> None:
        super().__init__()
        self._feed, self._display, self._notices, self._memory = feed, display, notices, memory
        self._preset: dict[str, Any] = {}
        self._beside: dict[str, Any] = {}
        """Settings that the view has chosen, and that the form has no field for."""
        self._owner: str | None = None
        """The recording that the settings in the form belong to."""
        self.kept, self.evidence = label(wrap=True), label(style="muted", wrap=True)
        self.reset_button = button("Reset", self._reset, tip="Forget this run's settings")
        self.models, self.form = Choice(), Form()
        self.about, self.badge = label(style="muted", wrap=True), label(style="badge")
        self.apply_button = button("Analyse again", self._apply)
        browse = button("…", self._browse, "jog", "Open a model file")
        model = label("Model", "caption"), row(self.models, browse), self.badge, self.about
        area = widgets.scrolling(*model, section("Settings", self.kept, self.evidence, self.form))
        buttons = row(self.apply_button, self.reset_button, margin=8, grows=0)
        dress(self, column(area, buttons, spacing=0, margin=1))
        self.models.activated.connect(lambda _: self.use_model(self.models.currentData()))
        self.form.edited.connect(self._check)
        display.view_changed.connect(self._adopt_view)
        feed.opened.connect(self._adopt_run)
        feed.analysed.connect(self._describe)

    def use_model(self, model: str | Path) -> None:
        self._choose(str(model))
        self._memory.put(f"model-{self._display.rig}", str(model))
        self._feed.analyse()

    def _choose(self, model: str) -> None:
        self.models.choose(model, Path(model).name)
        self._feed.model = model or None
        self.badge.hide()
        self.about.setText("The built-in model names objects in simulated runs only." * (not model))

    def _browse(self) -> None:
        widgets.pick_files(self, "Use a model", self._memory.folder, "Models (*)", self.use_model)

    def _adopt_view(self) -> None:
        view = self._display.view
        self.models.clear()
        self.models.addItem("Built-in", BUILT_IN)
        self.models.addItem("None: find objects, leave them unnamed", NONE)
        last = self._memory.get(f"model-{self._display.rig}", BUILT_IN)
        self._choose(last if last == NONE or Path(last).is_file() else BUILT_IN)
        self._feed.settings = self._preset = dict(view.first_settings)
        self.form.setVisible(view.settings is not None)
        self.apply_button.setEnabled(True)
        if view.settings:
            self.form.load(view.settings, self._feed.settings)
        view.settings_edited.connect(self._change)
        self._owner, self._beside = None, {}
        self._explain({})

    def _adopt_run(self, run: Run) -> None:
        """A run brings its own settings. One with none takes those typed while no run was open."""
        kept = self._feed.kept
        owner = str(run.path.resolve().parent) if is_part(run.path) else run_id(run)
        same_stream = is_part(run.path) and owner == self._owner
        if not same_stream:
            self._beside = {}
        if kept or not (same_stream or self._owner is None):
            self._load(kept)
        self._owner = owner
        self._display.view.show_run(run, kept | self._beside)
        self._explain(kept)

    def _load(self, chosen: dict[str, Any]) -> None:
        """In place of the present settings, but for those that only choose what is on show."""
        view, present = self._display.view, self._feed.settings
        table = {name: present[name] for name in view.first_settings if name in present}
        if view.settings:
            own = {k: v for k, v in chosen.items() if k in view.settings.model_fields}
            self.form.load(view.settings, table)
            with self._notices.guard("settings"):
                self.form.load(view.settings, table | own, "the kept settings")
            table = self.form.table()
        self._feed.settings = table | self._beside

    def _reset(self) -> None:
        with self._notices.guard("settings"):
            self._feed.forget_settings()
            self._beside = {}
            self._load({})
            if self._feed.run:
                self._display.view.show_run(self._feed.run, {})
            self._explain({})
        self._feed.analyse()

    def _explain(self, chosen: dict[str, Any], evidence: Sequence[str] = ()) -> None:
        tell(self.kept, f"This run's own: {spelt_out(chosen)}." if chosen else "")
        tell(self.evidence, "\n".join(evidence))

    def _change(self, changes: dict[str, Any]) -> None:
        if "parameter" in changes:
            self._choose_parameter(changes["parameter"])
        if model := self._display.view.settings:
            own = {k: v for k, v in changes.items() if k in model.model_fields}
            self._beside |= {k: v for k, v in changes.items() if k not in own}
            self.form.change(own)
        else:
            self._feed.settings = {**self._feed.settings, **changes}
        self._apply()

    def _choose_parameter(self, name: str) -> None:
        """The form's delay was the last parameter's, and gives way to what is kept for this one."""
        if run := self._feed.run:
            with self._notices.guard("settings"):
                kept = Kept.beside(run).for_parameter(run, {"parameter": name}).chosen
                own = *PARAMETER_SETTINGS, "conjugate"
                shared = {k: v for k, v in self.form.table().items() if k not in own}
                self._beside = {k: v for k, v in self._beside.items() if k not in own}
                self._feed.leave_as_kept(own)
                self._load(shared | {key: kept[key] for key in own if key in kept})

    def _check(self) -> None:
        if model := self._display.view.settings:
            self.apply_button.setEnabled(self.form.check(model))

    def _apply(self) -> None:
        if self._display.view.settings:
            self._feed.settings = self.form.table() | self._beside
        self._feed.analyse()

    def _describe(self, result: Result) -> None:
        self._explain(self._feed.choices, result.summary.get("evidence", ()))
        if self._preset and result.method != DEFAULT:
            # They might change what this method finds, so they are left for a person to choose.
            preset, self._preset = self._preset, {}
            self._change(dict.fromkeys(preset))
        elif model := result.model:
            widgets.mark_origin(self.badge, model["trained_on"])
            self.about.setText(f"It knows {', '.join(model['classes'])}.")
