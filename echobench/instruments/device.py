"""What every driver has: a table in the bench file, a link, an identity and a safe state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from importlib.metadata import entry_points
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from echobench.errors import InputError
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.links import Link, VisaLink
from echobench.model import Duration, Model

MAX_STRAY_LINES = 100


class DeviceSettings(Model):
    """An `[instruments.ROLE]` table. Each driver extends it with its own keys."""

    link_keys: ClassVar[frozenset[str]] = frozenset({"address", "timeout"})
    """Keys that change no measurement, and so may change before a run is resumed."""

    driver: str
    """The driver's name."""
    address: str = ""
    """A VISA address or a serial port. A simulated bench needs none."""
    timeout: Duration = Field(3.0, gt=0, le=600)
    """How long a reply may take, on top of any sweep or move."""


SettingsT = TypeVar("SettingsT", bound=DeviceSettings)


class Device(ABC, Generic[SettingsT]):
    """A driver. Register a subclass under the entry point group `echobench.drivers`."""

    Settings: ClassVar[type[DeviceSettings]] = DeviceSettings
    terminator: ClassVar[str] = "\n"

    def __init__(self, role: str, settings: SettingsT, link: Link) -> None:
        self.role, self.settings, self.link = role, settings, link
        self.identity = ""

    @classmethod
    def make_link(cls, role: str, settings: SettingsT) -> Link:
        return VisaLink(role, settings.address, settings.timeout)

    def connect(self) -> None:
        """Open the link, again after a glitch, and get in step with the instrument."""
        self.link.open()
        self.identity = self.identify()

    @property
    def seconds_to_make_safe(self) -> float:
        """How long `make_safe` takes when all is well, such as a ramp's time."""
        return 0.0

    @abstractmethod
    def identify(self) -> str:
        """Ask who is there. Moves nothing and switches nothing on."""

    @abstractmethod
    def make_safe(self) -> None:
        """Stop motion and switch outputs off. Motors keep holding."""

    def examine(self) -> list[str]:
        """Facts for `doctor`, found without a change. Raises if a scan would be refused."""
        return []

    def send(self, *lines: str) -> None:
        """All lines go in one write, because a second write waits 40 ms on a socket."""
        self.link.write("".join(line + self.terminator for line in lines).encode())

    def receive(self, extra_time: float = 0.0) -> str:
        return self.link.read(None, self.settings.timeout + extra_time).decode("latin-1").strip()

    def receive_until(self, wanted: Callable[[str], object], extra_time: float = 0.0) -> str:
        """Skips lines left over from before a glitch."""
        for _ in range(MAX_STRAY_LINES):
            if wanted(line := self.receive(extra_time)):
                return line
        raise self.garbled(line)

    def number(self, reply: str) -> float:
        try:
            if math.isfinite(value := float(reply)):
                return value
        except ValueError:
            pass
        raise self.garbled(reply)

    def flag(self, reply: str) -> bool:
        if (value := self.number(reply)) not in (0, 1):
            raise self.garbled(reply)
        return value == 1

    def refusal(self, cause: str) -> InstrumentError:
        return InstrumentError(self.role, cause)

    def garbled(self, reply: str | bytes) -> Glitch:
        return Glitch(self.role, f"unexpected reply {reply[:60]!r}")


@cache
def find_driver(name: str) -> type[Device[Any]]:
    installed = entry_points(group="echobench.drivers")
    if name.lower() not in installed.names:
        raise InputError(f"no driver is called {name!r}: use {', '.join(sorted(installed.names))}")
    driver: type[Device[Any]] = installed[name.lower()].load()
    return driver
