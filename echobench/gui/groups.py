"""Editors of tables and lists, and which editor suits which type of field."""

import html
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLineEdit

from echobench.errors import InputError
from echobench.gui import fields
from echobench.gui.fields import NAME_WIDTH, Editor
from echobench.gui.parameter_list import ParameterList
from echobench.gui.widgets import (
    STRETCH,
    Action,
    button,
    column,
    discard,
    empty,
    holding,
    label,
    row,
)
from echobench.instruments.device import DeviceSettings, find_driver
from echobench.instruments.vna import Parameter
from echobench.model import Model, Quantity, Table

Maker = Callable[[], Editor]
DRIVERS = sorted(entry_points(group="echobench.drivers").names)
ACRONYMS = {"if", "rf", "lo", "rts", "cts", "roi", "dc", "iq"}


class Keyed(Editor):
    """A table whose keys are its parts. `_fixed` are further keys, which have only one value."""

    def __init__(self) -> None:
        super().__init__()
        self._fixed: Table = {}
        self._given: Table = {}

    def get(self) -> Table | None:
        values = {str(key): part.get() for key, part in self.parts.items()}
        return self._given | {k: value for k, value in values.items() if value is not None} or None

    def put(self, value: Any) -> None:
        if not isinstance(table := {} if value is None else value, dict):
            raise InputError(f"{value!r} is not a table")
        if unknown := table.keys() - {*self.parts, *self._fixed}:
            raise InputError(f"unknown key {min(unknown)!r}")
        self._given = {key: table[key] for key in self._fixed if key in table}
        for key, part in self.parts.items():
            part.put(table.get(key))


class Group(Keyed):
    """A model's fields, one to a line."""

    wide = True

    def __init__(self, model: type[Model], changed: Action) -> None:
        super().__init__()
        self._changed, self._layout = changed, column()
        self.widget = holding(self._layout)
        self._lay_out(model)

    def _lay_out(self, model: type[Model]) -> None:
        empty(self._layout)
        self.parts.clear()
        self._fixed = {}
        for key, field in model.model_fields.items():
            choices = get_args(field.annotation)
            if get_origin(field.annotation) is Literal and len(choices) == 1:
                self._fixed[key] = choices[0]
                continue
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            self.parts[key] = part = self._editor(key, field.rebuild_annotation(), default)
            part.widget.setAccessibleName(_title(key))
            if field.description:
                part.widget.setToolTip(f"<p>{html.escape(field.description)}</p>")
                if isinstance(part, fields.Text) and not part.widget.placeholderText():
                    part.widget.setPlaceholderText(field.description)
            if field.is_required():
                part.unfold()
        self._arrange(model)

    def _arrange(self, model: type[Model]) -> None:
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(3)
        grid.setColumnStretch(1, 1)
        after_table = False
        for name in self._order(model):
            part = self.parts[name]
            if after_table and not part.wide:
                grid.addWidget(label("General", "heading"), grid.rowCount(), 0, 1, 2)
            line, after_table = grid.rowCount() if grid.count() else 0, part.wide
            if part.wide:
                grid.addWidget(part.widget, line, 0, 1, 2)
                continue
            # A letter's width keeps x, y and z in line.
            width = 14 if isinstance(part, Strip) else NAME_WIDTH
            caption = label(_title(name), toolTip=part.widget.toolTip(), minimumWidth=width)
            if len(part.parts) > 2 and len(name) > 1:  # Three fields need the whole width.
                caption.setContentsMargins(0, 3, 0, 0)
                grid.addLayout(column(caption, part.widget, spacing=0), line, 0, 1, 2)
            elif isinstance(part, Strip):
                pair = row(caption, part.widget)
                pair.setAlignment(caption, Qt.AlignmentFlag.AlignBottom)
                caption.setContentsMargins(0, 0, 0, 3)
                grid.addLayout(pair, line, 0, 1, 2)
            else:
                grid.addWidget(caption, line, 0)
                grid.addWidget(part.widget, line, 1)
            grid.addWidget(part.error, line + 1, 0, 1, 2)
        self._layout.addWidget(holding(grid))

    def _order(self, model: type[Model]) -> list[str]:
        """Tables come last. Those that must be filled in lead, unless a single value must be."""
        shown = {key: field for key, field in model.model_fields.items() if key in self.parts}
        needed = {key for key, field in shown.items() if field.is_required()}
        leading = needed if all(self.parts[key].wide for key in needed) else set()
        first = {key for key in shown if shown[key].json_schema_extra == {"first_in_form": True}}
        return sorted(shown, key=lambda k: (k not in first, k not in leading, self.parts[k].wide))

    def _editor(self, key: str, annotation: Any, default: Any) -> Editor:
        return editor_for(key, annotation, default, self._changed)


class Instrument(Group):
    """Its fields are those of the driver that is chosen."""

    def __init__(self, changed: Action) -> None:
        self._driver = ""
        super().__init__(DeviceSettings, changed)

    def _editor(self, key: str, annotation: Any, default: Any) -> Editor:
        if key != "driver":
            return super()._editor(key, annotation, default)
        return fields.OneOf(self._swap, DRIVERS, None)

    def _swap(self) -> None:
        table = self.get() or {}
        known = find_driver(table["driver"]).Settings.model_fields
        self.put({key: value for key, value in table.items() if key in known})
        self._changed()

    def put(self, value: Any) -> None:
        driver = value.get("driver") if isinstance(value, dict) else None
        if driver and driver != self._driver:
            self._driver = driver
            self._lay_out(find_driver(str(driver)).Settings)
        super().put(value)


class Details(Group):
    """An S-parameter's keys besides its S-name."""

    def _arrange(self, model: type[Model]) -> None:
        discard(self.parts.pop("parameter").widget)
        super()._arrange(model)


class Strip(Keyed):
    """A model of two or three quantities, such as a span, on one line."""

    def __init__(self, model: type[Model], changed: Action) -> None:
        super().__init__()
        cells = []
        for key, field in model.model_fields.items():
            self.parts[key] = part = editor_for(key, field.rebuild_annotation(), None, changed)
            part.error = self.error
            part.widget.setAccessibleName(key)
            cells.append(column(label(key, "small"), part.widget, spacing=0))
        self.widget = holding(row(*cells, spacing=4))


class Fold(Editor):
    """A heading that folds its editor away. An optional one can be added and removed."""

    wide = True

    def __init__(self, title: str, make: Maker, changed: Action, optional: bool) -> None:
        super().__init__()
        self._title, self._make, self._changed = title.replace("&", "&&"), make, changed
        self._inner: Editor | None = None
        self._optional, self._open, self._inside = optional, False, column(margin=(6, 3, 0, 0))
        self._body = holding(self._inside)
        self.heading = button("", lambda: self._fold(not self._open), "fold")
        self.switch = button("", self._switch, "link")
        top = row(self.heading, self.switch, spacing=0, grows=0)
        self.widget = holding(column(holding(top, "bar"), self.error, self._body, spacing=0))
        self.switch.setVisible(optional)
        self._hold(not optional)

    def get(self) -> Any:
        value = self._inner and self._inner.get()
        return {} if self._optional and self._inner and value is None else value

    def put(self, value: Any) -> None:
        self._hold(value is not None or not self._optional)
        if self._inner:
            self._inner.put(value)

    def unfold(self) -> None:
        self._fold(True)

    def _fold(self, is_open: bool) -> None:
        self._open = is_open and self._inner is not None
        self._body.setVisible(self._open)
        self.heading.setText(f"{'▾' if self._open else '▸'} {self._title}")

    def _hold(self, present: bool) -> None:
        if present and not self._inner:
            self._inner = self._make()
            self._inner.put(None)
            self._inside.addWidget(self._inner.widget)
        elif not present:
            self._inner = None
            empty(self._inside)
        self.parts = self._inner.parts if self._inner else {}
        self.switch.setText("Remove" if present else "Add")
        self.heading.setEnabled(present)
        self._fold(self._open)

    def _switch(self) -> None:
        self._hold(self._inner is None)
        self.unfold()
        self._changed()


class Many(Editor):
    """A list of tables or, with `named`, a table of them."""

    wide = True

    def __init__(self, make: Maker, changed: Action, named: bool) -> None:
        super().__init__()
        self._make, self._changed, self._named = make, changed, named
        self._entries, self.name = column(spacing=0), QLineEdit(placeholderText="name")
        self.add = button("Add", self._add, "link")
        self.widget = holding(column(self._entries, row(self.name, self.add, STRETCH), spacing=3))
        self.name.setVisible(named)

    def get(self) -> Any:
        table = {key: v for key, part in self.parts.items() if (v := part.get()) is not None}
        return (table if self._named else list(table.values())) or None

    def put(self, value: Any) -> None:
        if value is not None and not isinstance(value, dict if self._named else list):
            raise InputError(f"{value!r} is not a {'table' if self._named else 'list'}")
        empty(self._entries)
        self.parts.clear()
        for key, each in value.items() if isinstance(value, dict) else enumerate(value or []):
            title = str(key) if self._named else f"No. {int(key) + 1}"
            self.parts[key] = entry = Fold(title, self._make, self._prune, optional=True)
            entry.put(each)
            self._entries.addWidget(entry.widget)

    def _add(self) -> None:
        names = (self.name.text().strip().lower() or "new", *(f"new-{n}" for n in range(2, 99)))
        key = next(each for each in (names if self._named else count()) if each not in self.parts)
        self.put({**(self.get() or {}), key: {}} if self._named else [*(self.get() or []), {}])
        self.parts[key].unfold()
        self._changed()

    def _prune(self) -> None:
        if any(part.get() is None for part in self.parts.values()):
            self.put(self.get())
        self._changed()


def editor_for(key: str, annotation: Any, default: Any, changed: Action) -> Editor:
    kind, quantity, optional = _unwrap(annotation)
    origin, arguments = get_origin(kind), get_args(kind)

    def fold(make: Maker) -> Fold:
        return Fold(_title(key), make, changed, optional)

    def table_of(item: Any) -> Maker:
        model = _unwrap(item)[0]
        return lambda: Instrument(changed) if model is DeviceSettings else Group(model, changed)

    if _is_model(kind):
        members = kind.model_fields.values()
        bare = all(f.is_required() and _unwrap(f.rebuild_annotation())[1] for f in members)
        return Strip(kind, changed) if bare and len(members) <= 3 else fold(table_of(kind))
    if origin is dict and _is_model(_unwrap(arguments[1])[0]):
        return fold(lambda: Many(table_of(arguments[1]), changed, named=True))
    if origin is dict:
        return fold(lambda: fields.FreeTable(changed))
    if origin is list or (origin is tuple and arguments[-1] is ...):
        if arguments[0] is Parameter:
            details = partial(Details, Parameter, changed)
            return ParameterList(changed, lambda name: Fold(name, details, changed, optional=False))
        if get_origin(arguments[0]) is Literal:
            return fields.Words(changed)
        if _is_model(_unwrap(arguments[0])[0]):
            return fold(lambda: Many(table_of(arguments[0]), changed, named=False))
        return fields.Text(changed, words=False, hint="[…, …]")
    if origin is tuple:
        pairs = zip(arguments, default or [None] * len(arguments), strict=True)
        return fields.Several([editor_for(key, each, shown, changed) for each, shown in pairs])
    if origin is Literal:
        return fields.OneOf(changed, [None] * optional + list(arguments), default)
    if kind is bool and optional:
        # A tick box could not leave the question open.
        return fields.OneOf(changed, [None, True, False], default)
    if kind is bool:
        return fields.Switch(changed, default)
    if quantity:
        hint = quantity.kind.shown_in[-1] if default is None else quantity.kind.format(default, 6)
        return fields.Text(changed, True, hint)
    return fields.Text(changed, kind is str, "" if default is None else str(default))


def _unwrap(annotation: Any) -> tuple[Any, Quantity | None, bool]:
    """The bare type, its kind of quantity, and whether it may be None."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        kind, quantity, optional = _unwrap(arguments[0])
        marks = [each for each in arguments[1:] if isinstance(each, Quantity)]
        return kind, marks[0] if marks else quantity, optional
    if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        return *_unwrap(arguments[arguments[0] is NoneType])[:2], True
    return annotation, None, False


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Model)


def _title(key: str) -> str:
    text = " ".join(word.upper() if word in ACRONYMS else word for word in key.split("_"))
    return text if len(text) == 1 else text[0].upper() + text[1:]
