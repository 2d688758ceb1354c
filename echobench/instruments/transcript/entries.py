"""A transcript as a replay sees it, whichever format it was read from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from echobench.instruments.device import Device
from echobench.instruments.errors import InstrumentError
from echobench.instruments.transcript import interface
from echobench.instruments.transcript.interface import Arguments, Kind, Rule
from echobench.instruments.transcript.lines import Call, Line, Reading, Traffic, decode


@dataclass(frozen=True, eq=False)
class Answer:
    """What one call to a driver gave."""

    name: str
    arguments: Arguments | None = None
    """None where they are not known, and so any will do."""
    result: Any = None
    fault: InstrumentError | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    implied: Arguments = field(default_factory=dict)
    """Arguments that made no difference to what was sent, and so may be given or left out."""

    def fits(self, name: str, asked: Arguments) -> bool:
        if name != self.name or self.arguments is None:
            return name == self.name
        implied = {key: value for key, value in self.implied.items() if key in asked}
        return interface.agree({**implied, **self.arguments}, asked)


@dataclass(frozen=True, eq=False)
class Entry:
    """Something that an instrument did, to be played as a call or as bytes."""

    line: int
    role: str
    is_action: bool
    answers: tuple[Answer, ...] = ()
    """Several where the same bytes serve several calls."""
    traffic: tuple[Traffic, ...] = ()

    @property
    def fault(self) -> InstrumentError | None:
        return self.answers[0].fault if self.answers else None

    def __str__(self) -> str:
        if self.answers:
            return describe_call(self.role, self.answers[0].name, self.answers[0].arguments or {})
        return describe_traffic(self.role, self.traffic[0].do, self.traffic[0].data)


@dataclass(frozen=True)
class Time:
    line: int
    seconds: float


Numbered = Iterable[tuple[int, Line]]


def entries_of(lines: Numbered, called: Mapping[str, Device[Any]]) -> Iterator[Entry | Time]:
    """The calls of the devices that are `called`, and all traffic that is no part of those."""
    rules = {role: interface.rules_of(device) for role, device in called.items()}
    replies: dict[str, list[bytes]] = defaultdict(list)
    for number, line in lines:
        if isinstance(line, Reading):
            yield Time(number, line.clock)
        elif isinstance(line, Traffic):
            if not (line.within and line.link in called):
                yield Entry(number, line.link, is_action=True, traffic=(line,))
            elif line.do == "read":
                replies[line.link].append(line.data)
        elif line.device in called and line.call != "halt":
            rule = rules[line.device][line.call]
            answer = _answer(line, rule, b"".join(replies.pop(line.device, [])))
            yield Entry(number, line.device, rule.kind is Kind.ACTION, (answer,))


def _answer(line: Call, rule: Rule, replies: bytes) -> Answer:
    attributes = line.model_dump(include=set(interface.ATTRIBUTES), exclude_none=True)
    arguments = dict(decode(line.arguments))
    if line.fault:
        return Answer(line.call, arguments, None, line.fault.error(line.device), attributes)
    result = rule.result.validate_python(decode(line.result, replies))
    return Answer(line.call, arguments, result, None, attributes)


def describe_call(role: str, name: str, arguments: Arguments) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, np.ndarray):
            return f"{value.size} values up to {np.abs(value).max(initial=0):.6g}"
        return f"{value:.12g}" if isinstance(value, float) else str(value)

    listed = ", ".join(f"{key}={shown(value)}" for key, value in arguments.items())
    return f"{role} {name}({listed})"


def describe_traffic(role: str, do: str, data: bytes) -> str:
    return f"{role} {do} {data.decode('latin-1')!r}" if do == "write" else f"{role} {do}"
