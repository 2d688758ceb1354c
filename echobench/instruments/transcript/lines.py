"""The lines of a transcript, each a JSON object, and how values and faults are written in them."""

import base64
import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter

from echobench.instruments.errors import Glitch, InstrumentError, Silence

FORMAT_VERSION = 2
MAX_LINE_BYTES = 64_000_000
REMARK = b'{"remark":'


class Header(BaseModel):
    echobench_transcript: int = Field(ge=1)
    bench: str
    calls: list[str] = []
    """The roles whose calls were recorded."""


class Traffic(BaseModel, val_json_bytes="base64"):
    """One step on one link."""

    link: str
    do: Literal["open", "write", "read"]
    text: str = Field("", pattern=r"^[\x00-\x7f]*$")
    base64: bytes = b""
    silence: str | None = None
    glitch: str | None = None
    within: str = ""
    """The call of the driver that this is a part of, if any."""

    @property
    def data(self) -> bytes:
        return self.base64 or self.text.encode()

    @property
    def failure(self) -> Glitch | None:
        if self.silence is not None:
            return Silence(self.link, self.silence)
        return None if self.glitch is None else Glitch(self.link, self.glitch)


class Fault(BaseModel):
    kinds: list[str]
    """The error's class and those that it derives from, in case a later release lacks the first."""
    cause: str

    @classmethod
    def of(cls, error: InstrumentError) -> Self:
        classes = [kind for kind in type(error).__mro__ if issubclass(kind, InstrumentError)]
        return cls(kinds=[kind.__name__ for kind in classes], cause=error.cause)

    def error(self, role: str) -> InstrumentError:
        known = {kind.__name__: kind for kind in _family(InstrumentError)}
        kind = next((known[name] for name in self.kinds if name in known), InstrumentError)
        # A plug-in's error may take other arguments than ours do.
        error = kind.__new__(kind)
        InstrumentError.__init__(error, role, self.cause)
        return error


def _family(kind: type[InstrumentError]) -> Iterator[type[InstrumentError]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)


class Call(BaseModel):
    """One call to a driver. It is written when it ends, after its traffic."""

    device: str
    call: str
    arguments: Any = None
    result: Any = None
    fault: Fault | None = None
    identity: str | None = None
    sweep_time: float | None = None


class Reading(BaseModel):
    clock: Annotated[float, Field(allow_inf_nan=False)]


class Remark(BaseModel):
    """What a program notes for itself, such as a person's answer. A replay passes over it."""

    remark: dict[str, Any]


Line = Traffic | Call | Reading
LINE: TypeAdapter[Line] = TypeAdapter(Line)


def encode(value: Any, replies: bytes = b"") -> Any:
    """For JSON, which has no arrays and whose keys are all text.

    `replies` are the bytes that the call has read. The transcript has those already, so an array
    that lies in them is given by its place.
    """
    if isinstance(value, np.ndarray):
        array, data = {"dtype": value.dtype.str, "shape": value.shape}, value.tobytes()
        if data and data in replies:
            return array | {"from_end": len(replies) - replies.index(data)}
        return array | {"base64": base64.b64encode(data).decode()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return encode(value._asdict(), replies)
    if isinstance(value, Mapping):
        return {"items": [[key, encode(item, replies)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        return [encode(item, replies) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(value: Any, replies: bytes = b"") -> Any:
    """The reverse of `encode`, but a named tuple comes back as a dict."""
    if isinstance(value, list):
        return [decode(item, replies) for item in value]
    if not isinstance(value, dict):
        return value
    if "items" in value:
        return {key: decode(item, replies) for key, item in value["items"]}
    if np.dtype(value["dtype"]).kind not in "biufc":
        raise ValueError("an array holds no numbers")
    if "base64" in value:
        data = base64.b64decode(value["base64"])
    elif 0 < value["from_end"] <= len(replies):
        data = replies[-value["from_end"] :]
    else:
        raise ValueError("an array lies outside what was read")
    shape = value["shape"]
    return np.frombuffer(data, value["dtype"], math.prod(shape)).reshape(shape).copy()
