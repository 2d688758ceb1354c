"""SCPI and IEEE 488.2: headers, compound lines, values, the error queue and status registers."""

import functools
import inspect
import re
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

from echobench.simulators.hislip import HislipServer
from echobench.simulators.lab import Lab
from echobench.simulators.messages import MessageDevice
from echobench.simulators.scpi_values import QUOTED, Word, whole
from echobench.simulators.settings import LINK_FAULTS, Table
from echobench.simulators.vxi11 import Vxi11Server
from echobench.simulators.wire import RefusedError, Server

ERRORS = {
    1: "Source unleveled",
    0: "No error",
    -104: "Data type error",
    -108: "Parameter not allowed",
    -109: "Missing parameter",
    -113: "Undefined header",
    -114: "Header suffix out of range",
    -131: "Invalid suffix",
    -213: "Init ignored",
    -221: "Settings conflict",
    -222: "Data out of range",
    -224: "Illegal parameter value",
    -350: "Queue overflow",
    -410: "Query INTERRUPTED",
    -420: "Query UNTERMINATED",
}
_EVENT_BITS = {1: 32, 2: 16, 4: 4}
"""By an error's hundreds: command, execution and query errors. Any other is a device's, 8."""
_QUEUE_LENGTH = 100
_NODE = re.compile(r"(\[?):?(\*?[A-Z]+)([a-z]*)(#|<n>|)\]?")

Method = TypeVar("Method", bound=Callable[..., object])


def command(*patterns: str) -> Callable[[Method], Method]:
    """Marks a method as the handler of headers, written as in a manual.

    `#` is a channel suffix, which must be 1. Each `<n>` is a suffix that the method gets as an
    int, before the parameters, which it gets as text.
    """

    def mark(method: Method) -> Method:
        method.patterns = patterns  # type: ignore[attr-defined]
        return method

    return mark


class Setting(NamedTuple):
    """A value that can be set and queried, held in the attribute `name`.

    With a `<n>` in the pattern, the attribute is a dict by that suffix.
    """

    pattern: str
    name: str
    read: Callable[[str], Any]

    def handlers(self) -> dict[str, Callable[..., object]]:
        def put(device: Any, text: str) -> None:
            setattr(device, self.name, self.read(text))

        def get_item(device: Any, suffix: int) -> object:
            if suffix not in getattr(device, self.name):
                raise RefusedError(-114)
            return getattr(device, self.name)[suffix]

        def put_item(device: Any, suffix: int, text: str) -> None:
            get_item(device, suffix)
            getattr(device, self.name)[suffix] = self.read(text)

        if "<n>" in self.pattern:
            return {self.pattern: put_item, self.pattern + "?": get_item}
        return {self.pattern: put, self.pattern + "?": lambda device: getattr(device, self.name)}


class Query(NamedTuple):
    """A value that can only be asked for. `answer` takes what a marked method would."""

    pattern: str
    answer: Callable[..., object]

    def handlers(self) -> dict[str, Callable[..., object]]:
        return {self.pattern: self.answer}


Settings = tuple[Setting | Query, ...]


def _header_regex(pattern: str) -> re.Pattern[str]:
    regex = ""
    for index, (optional, short, rest, suffix) in enumerate(_NODE.findall(pattern)):
        digits = {"": "", "#": rf"(?P<channel{index}>\d*)", "<n>": rf"(?P<n{index}>\d*)"}[suffix]
        regex += f"(?::{re.escape(short)}(?:{rest.upper()})?{digits}){'?' if optional else ''}"
    return re.compile(regex + (r"\?" if pattern.endswith("?") else ""))


def _split(text: str, separator: str) -> list[str]:
    parts = re.findall(f"(?:{QUOTED}|[^{separator}])+", text)
    return [part.strip() for part in parts if part.strip()]


@functools.lru_cache(maxsize=1024)
def _parse(message: bytes) -> list[tuple[str, list[str]]]:
    """Each command of a line, as its full header and its parameters."""
    commands, branch = [], ""
    for unit in _split(message.decode("latin-1"), ";"):
        header, *rest = unit.split(None, 1)
        if header.startswith("*"):
            header = ":" + header
        else:
            header = header if header.startswith(":") else f"{branch}:{header}"
            branch = header.rpartition(":")[0]
        commands.append((header.upper(), _split("".join(rest), ",")))
    return commands


@functools.cache
def _handlers(kind: type["ScpiDevice"]) -> dict[re.Pattern[str], Callable[..., object]]:
    table: dict[str, Callable[..., object]] = {}
    for base in reversed(kind.__mro__):
        for setting in vars(base).get("settings", ()):
            table |= setting.handlers()
        for name, method in vars(base).items():
            table |= dict.fromkeys(getattr(method, "patterns", ()), getattr(kind, name, method))
    return {_header_regex(pattern): handler for pattern, handler in table.items()}


@functools.lru_cache(maxsize=1024)
def _look_up(kind: Any, header: str, count: int) -> tuple[Callable[..., object], list[int]]:
    """The handler of a header that comes with `count` parameters, and the header's suffixes."""
    for regex, handler in _handlers(kind).items():
        if match := regex.fullmatch(header):
            found = {name: int((text or "1")[:9]) for name, text in match.groupdict().items()}
            suffixes = [value for name, value in found.items() if name.startswith("n")]
            if any(value != 1 for name, value in found.items() if name.startswith("channel")):
                raise RefusedError(-114)
            wanted = list(inspect.signature(handler).parameters.values())[1 + len(suffixes) :]
            if wanted and wanted[-1].kind is inspect.Parameter.VAR_POSITIONAL:
                wanted.pop()
            elif count > len(wanted):
                raise RefusedError(-108)
            if count < sum(parameter.default is parameter.empty for parameter in wanted):
                raise RefusedError(-109)
            return handler, suffixes
    raise RefusedError(-113)


class ScpiDevice(MessageDevice):
    """A subclass gives its `identity`, and marks the methods that obey with `command`."""

    faults: ClassVar[tuple[str, ...]] = (*LINK_FAULTS, "slow-write")
    identity: str
    stops_at_an_error: ClassVar[bool] = False
    """Whether the parser drops what follows an error on the same line."""
    settings: ClassVar[Settings] = (
        Setting("*ESE", "event_mask", whole(0, 255)),
        Setting("*SRE", "service_mask", whole(0, 255)),
        Query("*IDN?", lambda device: Word(device.identity)),
        Query("*STB?", lambda device: device.status_byte(0)),
    )

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self.event_mask = self.service_mask = self._event_status = 0
        self._errors: deque[int] = deque()
        self._completion_wanted = False
        self.omit_terminator = False
        _handlers(type(self))

    def listen(self) -> str:
        servers = {"socket": Server, "vxi-11": Vxi11Server, "hislip": HislipServer}
        return servers[self.lab.simulation.protocol](self).address

    def busy_until(self) -> float:
        """When the operations that `*OPC` waits for will have ended."""
        return 0.0

    def route(self, header: str) -> str:
        """An instrument with several channels turns to one here, and takes its suffix off."""
        return header

    def commanded(self) -> None:
        """Called after each command that is not a query."""

    def spell(self, value: float | str) -> str:
        """A number or string as this make writes it."""
        return f'"{value}"' if isinstance(value, str) else f"{value:.12G}"

    def answer(self, message: bytes) -> bytes:
        replies, clears = [], self.clears
        self.omit_terminator = False
        for header, parameters in _parse(message):
            try:
                handler, suffixes = _look_up(type(self), self.route(header), len(parameters))
                reply = handler(self, *suffixes, *parameters)
            except RefusedError as error:
                misnumbered = error.code == -113 and "unknown-command" in self.broken
                self.report(-114 if misnumbered else error.code)
                if self.stops_at_an_error and "drops-rest-of-line" not in self.broken:
                    break
                continue
            if self.clears != clears:
                return b""
            if reply is None:
                self.commanded()
            else:
                replies.append(reply if isinstance(reply, bytes) else self._text(reply).encode())
        return b";".join(replies) + (b"\n" if replies and not self.omit_terminator else b"")

    def _text(self, value: Any) -> str:
        if isinstance(value, tuple):
            return ",".join(map(self._text, value))
        if isinstance(value, bool):
            return str(int(value))
        return value if isinstance(value, Word) else self.spell(value)

    def device_clear(self) -> None:
        self.clears += 1
        self._completion_wanted = False

    def report(self, code: int) -> None:
        self._event_status |= _EVENT_BITS.get(-code // 100, 8)
        if len(self._errors) < _QUEUE_LENGTH:
            self._errors.append(code)
        else:
            self._errors[-1] = -350

    def update(self, now: float) -> None:
        if self._completion_wanted and self.busy_until() <= now:
            self._completion_wanted = False
            self._event_status |= 1

    def reboot(self) -> None:
        self._clear_status()
        self.event_mask = self.service_mask = 0
        self._event_status = 128

    @command("*CLS")
    def _clear_status(self) -> None:
        self._errors.clear()
        self._event_status, self._completion_wanted = 0, False

    @command("*WAI")
    def _wait(self) -> None:
        clears = self.clears
        self.lab.wait(lambda: self.busy_until() if self.clears == clears else 0.0)

    @command("*OPC?")
    def _wait_and_answer(self) -> int:
        if "waits-for-the-sweep" not in self.broken:
            self._wait()
        return 1

    @command("*OPC")
    def _flag_completion(self) -> None:
        self._completion_wanted = True
        self.update(self.lab.now())

    @command("*ESR?")
    def _read_events(self) -> int:
        self._poll()
        status, self._event_status = self._event_status, 0
        return status

    def status_byte(self, link_bits: int) -> int:
        self._poll()
        status = 4 * bool(self._errors) + 32 * bool(self._event_status & self.event_mask)
        status |= link_bits
        return status + 64 * bool(status & self.service_mask)

    def _poll(self) -> None:
        if self._completion_wanted:
            self.lab.polled(self.busy_until())
            self.update(self.lab.now())

    @command("SYSTem:ERRor[:NEXT]?")
    def next_error(self) -> tuple[int, Word]:
        code = self._errors.popleft() if self._errors else 0
        return code, Word(f'"{ERRORS[code]}"')

    @command("SYSTem:ERRor:COUNt?")
    def error_count(self) -> int:
        return len(self._errors)
