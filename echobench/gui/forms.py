"""Forms made from models: names, units, defaults, help and errors all come from the model."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QWidget
from shiboken6 import isValid

from echobench.errors import InputError
from echobench.gui.fields import Editor
from echobench.gui.groups import Group
from echobench.gui.notices import sentence
from echobench.gui.widgets import column, discard, empty, holding, tell
from echobench.model import Model, Table, overlay

Mistake = tuple[tuple[str | int, ...], str]


def mistakes(model: type[Model], table: Table) -> list[Mistake]:
    """Every place where the table is wrong, and why."""
    try:
        model.model_validate(table, context={"typed": True})
    except ValidationError as error:
        return [(e["loc"], e["msg"].removeprefix("Value error, ")) for e in error.errors()]
    return []


class Form(QWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._layout = column()
        self.setLayout(self._layout)
        self._root: Group | None = None
        self._flagged: list[Editor] = []
        self._locked = False

    def load(self, model: type[Model], table: Table, source: str = "") -> None:
        """Wrong values are taken, to be put right in place. Wrong keys leave the form as it was."""
        root = Group(model, self.edited.emit)
        try:
            root.put(table)
        except InputError as error:
            discard(root.widget)
            model.parse(table, source)
            raise InputError(f"{source}: {error}") from None
        empty(self._layout)
        self._root, self._flagged, self._locked = root, [], False
        self._layout.addWidget(holding(column(root.widget, root.error)))
        self.edited.emit()

    def table(self) -> Table:
        return (self._root and self._root.get()) or {}

    def change(self, changes: Mapping[str, Any]) -> None:
        if self._root:
            self.show_mistakes([])
            self._root.put(overlay(self.table(), changes))
            self.edited.emit()

    def set_read_only(self, locked: bool) -> None:
        """Headings still unfold, so that everything can be read."""
        if locked == self._locked:
            return
        self._locked = locked
        for part in self.findChildren(QWidget):
            if isinstance(part, QLineEdit | QPlainTextEdit):
                part.setReadOnly(locked)
            elif isinstance(part, QComboBox | QCheckBox) or part.objectName() == "link":
                part.setEnabled(not locked)

    def editor(self, *place: str | int) -> Editor:
        """The editor at this place, or the nearest one that holds it."""
        return self._trail(place)[-1]

    def check(self, model: type[Model]) -> bool:
        """Mark what is wrong. True if nothing is."""
        found = mistakes(model, self.table())
        self.show_mistakes(found)
        return not found

    def show_mistakes(self, found: Sequence[Mistake]) -> None:
        while self._flagged:
            editor = self._flagged.pop()
            if isValid(editor.widget):
                editor.flag(False)
                editor.error.hide()
        for place, cause in found:
            key, missing, _ = cause.partition(" is missing")
            trail = self._trail((*place, key) if missing else place)
            for each in trail:
                each.unfold()
            trail[-1].flag(True)
            tell(trail[-1].error, sentence(cause))
            self._flagged.append(trail[-1])

    def _trail(self, place: Sequence[str | int]) -> list[Editor]:
        """From the root towards this place, as far as there are editors."""
        assert self._root
        trail: list[Editor] = [self._root]
        for key in place:
            if key not in trail[-1].parts:
                break
            trail.append(trail[-1].parts[key])
        return trail
