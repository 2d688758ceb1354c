"""Objects that are nothing but arrays and plain values, so that loading one runs no code."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError


class Stored:
    """A dataclass that a model file can hold: `class Net(Estimator, kind="doppler.net")`.

    Its fields are arrays, numbers, strings, None, other Stored objects, and tuples or
    string-keyed dicts of those. The file names the `kind`, which is looked up among the classes
    already imported. Files must open in every later release, so list a renamed kind or field as
    a former one, and give new fields a default. Check in `__post_init__` whatever compiled code
    will trust.
    """

    kinds: ClassVar[dict[str, type["Stored"]]] = {}
    kind: ClassVar[str]
    former_fields: ClassVar[Mapping[str, str]] = {}
    """The present name of each field that older files call otherwise."""

    def __init_subclass__(cls, kind: str = "", former_kind: str = "") -> None:
        if kind:
            cls.kind = kind
            Stored.kinds |= dict.fromkeys({kind, former_kind or kind}, cls)


def take_apart(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """`value` for JSON, with its arrays moved into `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, Stored):
        parts = {each.name: getattr(value, each.name) for each in fields(value)}  # type: ignore[arg-type]
        return {"kind": value.kind, **take_apart(parts, arrays)}
    if isinstance(value, Mapping):
        return {"fields": {key: take_apart(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [take_apart(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def put_together(value: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(value, list):
        return tuple(put_together(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    parts = {key: put_together(item, arrays) for key, item in value["fields"].items()}
    if "kind" not in value:
        return parts
    if value["kind"] not in Stored.kinds:
        raise InputError(
            f"it holds a {value['kind']!r}, which this installation lacks: upgrade echobench, or "
            "install the plug-in with which it was trained"
        )
    kind = Stored.kinds[value["kind"]]
    return kind(**{kind.former_fields.get(name, name): part for name, part in parts.items()})
