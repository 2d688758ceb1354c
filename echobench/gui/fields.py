"""Editors of single values. Each holds its value as TOML does, and None for "left out"."""

import re
from collections.abc import Sequence
from typing import Any

import tomli_w
import tomlkit
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QWidget

from echobench.errors import InputError
from echobench.gui.widgets import Action, Choice, holding, label, mark_bad, row
from echobench.parsing import load_toml

NAME_WIDTH = 104


class Editor:
    widget: QWidget
    wide = False
    """Whether it takes the whole width of the form, under a heading."""

    def __init__(self) -> None:
        self.parts: dict[str | int, Editor] = {}
        self.error = label(style="error", wrap=True, visible=False)

    def get(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        """Raises InputError if the form cannot hold the value, be it valid or not."""
        raise NotImplementedError

    def unfold(self) -> None:
        """Make sure that what it holds can be seen."""

    def flag(self, bad: bool) -> None:
        if not self.parts and not self.wide:
            mark_bad(self.widget, bad)


class Text(Editor):
    """Words and quantities stay text. Anything else is read as TOML: 3001, 0.5, [1, 2]."""

    widget: QLineEdit

    def __init__(self, changed: Action, words: bool, hint: str = "") -> None:
        super().__init__()
        self.widget, self._words = QLineEdit(placeholderText=hint), words
        self.widget.setMinimumWidth(48)
        self.widget.textEdited.connect(lambda _: changed())

    def get(self) -> Any:
        if not (text := self.widget.text().strip()) or self._words:
            return text or None
        try:
            return load_toml(f"value = {text}", "the field")["value"]
        except InputError:
            return text

    def put(self, value: Any) -> None:
        self.widget.setText(as_text(value))
        self.widget.setCursorPosition(0)


class Words(Text):
    """A list of words, such as "z, y", typed without brackets or quotes."""

    def __init__(self, changed: Action, hint: str = "") -> None:
        super().__init__(changed, True, hint)

    def get(self) -> list[str] | None:
        return re.findall(r"[^\s,\[\]\"']+", self.widget.text()) or None

    def put(self, value: Any) -> None:
        super().put(", ".join(map(as_text, value)) if isinstance(value, list) else value)


def as_text(value: Any) -> str:
    if isinstance(value, str | None):
        return value or ""
    wrapper = tomlkit.array()
    wrapper.append(value)
    return wrapper.as_string()[1:-1]


class OneOf(Editor):
    widget: Choice

    def __init__(self, changed: Action, choices: Sequence[Any], default: Any) -> None:
        super().__init__()
        self._choices, self._default, self._given = list(choices), default, False
        self.widget = Choice([as_text(each) for each in choices])
        self.widget.activated.connect(lambda _: self._chosen(changed))

    def _chosen(self, changed: Action) -> None:
        self._given = True
        changed()

    def get(self) -> Any:
        return self._choices[self.widget.currentIndex()] if self._given else None

    def put(self, value: Any) -> None:
        self._given, shown = value is not None, self._default if value is None else value
        known = [str(each).lower() for each in self._choices]
        if shown is not None and str(shown).lower() not in known:
            raise InputError(f"{shown!r} is not one of {', '.join(known)}")
        self.widget.setCurrentIndex(-1 if shown is None else known.index(str(shown).lower()))


class Switch(Editor):
    widget: QCheckBox

    def __init__(self, changed: Action, default: bool | None) -> None:
        super().__init__()
        self.widget, self._default, self._given = QCheckBox(), default, False
        self.widget.clicked.connect(lambda _: changed())

    def get(self) -> bool | None:
        on = self.widget.isChecked()
        return on if self._given or on != self._default else None

    def put(self, value: Any) -> None:
        if not isinstance(value, bool | None):
            raise InputError(f"{value!r} is not true or false")
        self._given = value is not None
        self.widget.setChecked(bool(self._default if value is None else value))


class Several(Editor):
    """A fixed number of values side by side, such as the two ends of a travel."""

    def __init__(self, parts: Sequence[Editor]) -> None:
        super().__init__()
        self.parts = dict(enumerate(parts))
        self.widget = holding(row(*(part.widget for part in parts), spacing=4))
        for part in parts:
            part.error = self.error

    def get(self) -> list[Any] | None:
        values = [part.get() for part in self.parts.values()]
        given = any(value is not None for value in values)
        return ["" if value is None else value for value in values] if given else None

    def put(self, value: Any) -> None:
        values = [None] * len(self.parts) if value is None else value
        if not isinstance(values, list) or len(values) != len(self.parts):
            raise InputError(f"{value!r} is not a list of {len(self.parts)} values")
        for part, each in zip(self.parts.values(), values, strict=True):
            part.put(each)


class FreeTable(Editor):
    """A table with no fixed keys, typed as TOML."""

    widget: QPlainTextEdit
    wide = True

    def __init__(self, changed: Action) -> None:
        super().__init__()
        self.widget = QPlainTextEdit()
        self.widget.setObjectName("code")
        self.widget.setMinimumHeight(180)
        self.widget.textChanged.connect(changed)

    def get(self) -> Any:
        text = self.widget.toPlainText()
        try:
            return load_toml(text, "the field")
        except InputError:
            return text

    def put(self, value: Any) -> None:
        if not isinstance(value, dict | None):
            raise InputError(f"{value!r} is not a table")
        with QSignalBlocker(self.widget):
            self.widget.setPlainText(tomli_w.dumps(value or {}))
