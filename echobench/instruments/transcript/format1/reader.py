"""What the readers of format 1 share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.parsers.expat import ExpatError

from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.transcript.entries import Answer, Entry
from echobench.instruments.transcript.interface import Arguments, Kind, rules_of
from echobench.instruments.transcript.lines import Traffic


@dataclass(frozen=True)
class Exchange:
    """A write and the reads that follow it. `sent` is empty if something came between them."""

    sent: bytes
    replies: list[bytes]
    failure: Glitch | None
    """Of the link, in the last step."""

    @property
    def text(self) -> str:
        return self.sent.decode("latin-1").strip()

    def lines(self) -> list[str]:
        """The replies of an exchange that the link saw through."""
        self.require_whole()
        return [reply.decode("latin-1").strip() for reply in self.replies]

    def require_whole(self) -> None:
        if self.failure:
            raise self.failure


class Reader(ABC):
    """Follows one link, and knows at each moment which call of the driver is under way."""

    def __init__(self, device: Device[Any], bench: Mapping[str, Any]) -> None:
        self.device, self.role, self.settings = device, device.role, device.settings
        self.under_way = ""
        """The call that a fault would end. Empty for what a lab's own step sends."""
        self._rules = rules_of(device)

    @abstractmethod
    def read(self, exchange: Exchange) -> Iterator[Answer | tuple[Answer, ...]]:
        """Yield each call that this exchange completes, or raise the fault that ended one."""

    def is_halt(self, step: Traffic) -> bool:
        return False

    def refuse(self, cause: str) -> None:
        """As our driver did, on reading such a reply. A plug-in may have been content with it."""
        if type(self.device).__module__.startswith("echobench."):
            raise InstrumentError(self.role, cause)

    def opened(self) -> None:
        self.under_way = "connect"

    def done(self, arguments: Arguments | None = None, result: Any = None, **more: Any) -> Answer:
        """The call that was under way has succeeded."""
        name, self.under_way = self.under_way, ""
        return Answer(name, arguments, result, **more)

    def connected(self, identity: str) -> Answer:
        self.under_way = "connect"
        return self.done(attributes={"identity": identity})

    def entries(self, line: int, steps: Sequence[Traffic]) -> Iterator[Entry]:
        """The first keeps the bytes, in case it was a lab's own step that sent them."""
        traffic = tuple(steps)
        for answers in list(self._answers(steps)) or [()]:
            succeeded = bool(answers) and not answers[0].fault
            is_action = succeeded and self._rules[answers[0].name].kind is Kind.ACTION
            yield Entry(line, self.role, is_action, answers, traffic)
            traffic = ()

    def _answers(self, steps: Sequence[Traffic]) -> Iterator[tuple[Answer, ...]]:
        replies = [step.data for step in steps if step.do == "read" and not step.failure]
        sent = steps[0].data if steps[0].do == "write" else b""
        exchange = Exchange(sent, replies, steps[-1].failure)
        try:
            if steps[0].do == "open":
                self.opened()
                exchange.require_whole()
                return
            for each in self.read(exchange):
                yield each if isinstance(each, tuple) else (each,)
            return
        except InstrumentError as error:
            fault = error
        except (ValueError, LookupError, TypeError, ExpatError):
            fault = exchange.failure or self.device.garbled(replies[-1] if replies else b"")
        if self.under_way:
            yield (self.done(fault=fault),)
