"""Forms made from models: names, units, defaults, help and errors all come from the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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

    def unfold(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.editor(key).unfold()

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
        return list(self._descend(place))[-1]

    def show_mistakes(self, found: Sequence[Mistake]) -> None:
        while self._flagged:
            editor = self._flagged.pop()
            if isValid(editor.widget):
                editor.flag(False)
                editor.error.hide()
        for place, cause in found:
            missing = cause.partition(" is missing")
            trail = list(self._descend((*place, missing[0]) if missing[1] else place))
            for each in trail:
                each.unfold()
            trail[-1].flag(True)
            tell(trail[-1].error, sentence(cause))
            self._flagged.append(trail[-1])

    def _descend(self, place: Sequence[str | int]) -> Iterator[Editor]:
        assert self._root
        editor: Editor = self._root
        yield editor
        for key in place:
            if key not in editor.parts:
                return
            yield (editor := editor.parts[key])
