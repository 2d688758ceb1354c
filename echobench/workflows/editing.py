"""Changes to plans and benches that are still tables, as a form holds them."""

import math
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError

from echobench.errors import InputError
from echobench.files import read_text, replacing
from echobench.model import Table
from echobench.parsing import MAX_TOML_BYTES, load_toml
from echobench.units import ANGLE, LENGTH, Kind


def axis_kind(axis: str) -> Kind:
    return ANGLE if axis == "rotation" else LENGTH


def save_table(table: Table, path: Path, like: Path | None = None) -> None:
    """Write TOML that keeps the comments and layout of the file `like`."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"the name must end in .toml, unlike {path.name}")
    document = tomlkit.document()
    if like:
        with suppress(InputError, TOMLKitError):
            original = read_text(like, MAX_TOML_BYTES)
            load_toml(original, str(like))  # It may have passed a limit since it was opened.
            document = tomlkit.parse(original.replace("\r\n", "\n"))
    _make_equal(document, table)
    text = tomlkit.dumps(document)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _make_equal(document: MutableMapping[str, Any], table: Mapping[str, Any]) -> None:
    for key in document.keys() - table.keys():
        del document[key]
    for key, value in table.items():
        if isinstance(value, Mapping) and isinstance(document.get(key), MutableMapping):
            _make_equal(document[key], value)
        elif document.get(key) != value:
            document[key] = value


def corner(plan: Table, position: Mapping[str, float], end: Literal["start", "stop"]) -> Table:
    """The changes that put this end of each axis's span at `position`.

    A span holds whole steps from its start, so its stop comes inwards by less than a step.
    """
    changes: Table = {}
    for key, table in plan.items():
        if not isinstance(table, dict):
            continue
        if key in position and table.keys() >= {"start", "stop", "step"}:
            kind = axis_kind(key)
            span = {name: kind.parse(str(table[name])) for name in ("start", "stop", "step")}
            unit = kind.units[kind.shown_in[-1]]
            span[end] = round(position[key] / unit, 3) * unit
            if span["step"] <= 0:
                raise InputError(f"give the plan's {key} a step above zero")
            length = span["stop"] - span["start"]
            whole = math.floor(abs(length) / span["step"] + 1e-6) * span["step"]
            ends = {"start": span["start"], "stop": span["start"] + math.copysign(whole, length)}
            changes[key] = {name: kind.format(round(at, 12), 10) for name, at in ends.items()}
        elif inner := corner(table, position, end):
            changes[key] = inner
    return changes
