"""Messages, and their bytes: a line of JSON, followed by the raw bytes of each array in it.

A message holds numbers, text, lists, dicts, paths, arrays and echobench's own dataclasses. A tuple
arrives as a list. Nothing is unpickled.
"""

import json
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, time
from io import BufferedIOBase
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self, dataclass_transform

from echobench.errors import EchobenchError


@dataclass_transform(frozen_default=True)
class Message:
    """Each subclass is a frozen dataclass, which its receiver takes apart with `match`."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Closed(Message):
    """The last that a listener hears: the other end has gone."""

    exit_status: int


class Failure(Message):
    text: str
    types: list[str]
    """The names of the error's class and of its bases."""

    @classmethod
    def of(cls, error: BaseException, quiet: bool = False) -> Self:
        """Unless `quiet`, an error that can only be a bug leaves its traceback on stderr."""
        if not (quiet or isinstance(error, EchobenchError | OSError)):
            traceback.print_exception(error)
        return cls(str(error) or repr(error), [kind.__name__ for kind in type(error).__mro__])


def encode(message: Message) -> list[Any]:
    """The buffers to write, in order."""
    arrays: list[Any] = []
    return [json.dumps(_to_json(message, arrays)).encode() + b"\n", *arrays]


def decode(stream: BufferedIOBase) -> Message:
    """Raises ValueError or TypeError at the end of the stream, or if no whole message is next."""
    message = _from_json(json.loads(stream.readline()), stream)
    if not isinstance(message, Message):
        raise TypeError(f"{message!r} is not a message")
    return message


def _to_json(value: Any, arrays: list[Any]) -> Any:
    match value:
        case None | str() | int() | float():
            return value
        case list() | tuple():
            return [_to_json(each, arrays) for each in value]
        case Path():
            return {"path": str(value)}
        case date() | time():  # TOML has them, so a form may.
            return value.isoformat()
        case _ if is_dataclass(value) and type(value).__module__.startswith("echobench."):
            table = {field.name: getattr(value, field.name) for field in fields(value)}
            name = f"{type(value).__module__}:{type(value).__qualname__}"
            return {"class": name, "fields": _to_json(table, arrays)}
        case Mapping():
            return {"dict": {key: _to_json(each, arrays) for key, each in value.items()}}
    # A worker that has no arrays starts without NumPy.
    import numpy as np

    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"a {type(value).__name__} cannot be sent to another process")
    arrays.append(value.ravel().view(np.uint8).data)
    return {"array": value.dtype.str, "shape": value.shape}


def _from_json(value: Any, stream: BufferedIOBase) -> Any:
    match value:
        case list():
            return [_from_json(each, stream) for each in value]
        case {"dict": dict(table)}:
            return {key: _from_json(each, stream) for key, each in table.items()}
        case {"path": name}:
            return Path(name)
        case {"class": str(name), "fields": table}:
            kind = resolve_name(name) if name.startswith("echobench.") else None
            if not (isinstance(kind, type) and is_dataclass(kind)):
                raise TypeError(f"{name} is not a dataclass of echobench")
            return kind(**_from_json(table, stream))
        case {"array": dtype, "shape": shape}:
            import numpy as np

            array = np.empty(shape, dtype)
            if stream.readinto(array.ravel().view(np.uint8).data) != array.nbytes:
                raise ValueError("the array was cut short")
            return array
    return value
