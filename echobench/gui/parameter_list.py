"""The editor of a sweep's S-parameters: their S-names on a line, and a fold for each."""

from collections.abc import Callable
from typing import Any

from echobench.errors import InputError
from echobench.gui.fields import NAME_WIDTH, Editor, Words
from echobench.gui.widgets import Action, column, empty, holding, label, row
from echobench.model import Table


class ParameterList(Editor):
    wide = True

    def __init__(self, changed: Action, fold: Callable[[str], Editor]) -> None:
        """`fold` makes the editor of one parameter's other keys, under its S-name."""
        super().__init__()
        self._changed, self._fold = changed, fold
        self._listed: list[str] = []
        self._details: dict[str, Table] = {}
        """By S-name. They outlast a name that is half deleted and typed again."""
        self.names, self._folds = Words(self._renamed, "S11, S21"), column(spacing=0)
        self.names.widget.setAccessibleName("Parameters")
        line = row(label("Parameters", minimumWidth=NAME_WIDTH), self.names.widget)
        self.widget = holding(column(line, self.error, self._folds, spacing=3))

    def get(self) -> list[str | Table] | None:
        details = (fold.get() for fold in self.parts.values())
        pairs = zip(self._listed, details, strict=True)
        return [{"parameter": name, **own} if own else name for name, own in pairs] or None

    def put(self, value: Any) -> None:
        if isinstance(value, list):
            tables = [each if isinstance(each, dict) else {"parameter": each} for each in value]
            if not all("parameter" in each for each in tables):
                raise InputError("a parameter lacks its S-name")
            self._details = {
                str(each["parameter"]).upper(): {k: v for k, v in each.items() if k != "parameter"}
                for each in tables
            }
            value = [each["parameter"] for each in tables]
        else:
            self._details = {}
        self.names.put(value)
        self._lay_out()

    def flag(self, bad: bool) -> None:
        self.names.flag(bad)

    def _renamed(self) -> None:
        for name, fold in zip(self._listed, self.parts.values(), strict=True):
            self._details[name.upper()] = fold.get() or {}
        self._lay_out()
        self._changed()

    def _lay_out(self) -> None:
        empty(self._folds)
        self.parts.clear()
        self._listed = self.names.get() or []
        for number, name in enumerate(self._listed):
            self.parts[number] = fold = self._fold(name)
            fold.put(details := self._details.get(name.upper()))
            if details:
                fold.unfold()
            self._folds.addWidget(fold.widget)
