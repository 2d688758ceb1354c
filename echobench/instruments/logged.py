"""Instruments that are only read beside a scan, such as a thermometer."""

from abc import abstractmethod
from importlib import import_module
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import Field

from echobench.errors import InputError
from echobench.instruments.device import Device, DeviceSettings
from echobench.instruments.errors import Glitch
from echobench.instruments.links import Link
from echobench.model import Duration

_DOTTED = r"[A-Za-z]\w*(\.[A-Za-z]\w*)*$"


class SensorSettings(DeviceSettings):
    read: tuple[Annotated[str, Field(pattern=f"^{_DOTTED}")], ...] = Field(min_length=1)
    """The quantities to log."""
    interval: Duration = Field(10.0, ge=0)
    """The least time between two readings."""


SensorSettingsT = TypeVar("SensorSettingsT", bound=SensorSettings)


class Sensor(Device[SensorSettingsT]):
    Settings: ClassVar[type[DeviceSettings]] = SensorSettings

    @abstractmethod
    def read(self, quantity: str) -> float: ...

    def make_safe(self) -> None:
        """A sensor is only read, so it is left as it is."""


class PyMeasureSettings(SensorSettings):
    instrument: str = Field(pattern=rf"^pymeasure\.instruments\.{_DOTTED}")
    """The PyMeasure class, such as pymeasure.instruments.lakeshore.LakeShore211."""
    read_termination: str | None = Field(None, max_length=2)
    """What ends a reply, where the class leaves it out: a socket needs one."""


class PyMeasureSensor(Sensor[PyMeasureSettings]):
    Settings = PyMeasureSettings

    @classmethod
    def make_link(cls, role: str, settings: PyMeasureSettings) -> Link:
        return _PropertyLink(role, settings)

    def identify(self) -> str:
        for quantity in self.settings.read:
            self.read(quantity)
        return self.settings.instrument

    def read(self, quantity: str) -> float:
        self.send(quantity)
        return self.number(self.receive())


class _PropertyLink:
    """Answers a property's name with its value, so that readings are recorded like any reply.

    PyMeasure keeps the wire, because only its class knows the terminators and baud rate.
    """

    def __init__(self, role: str, settings: PyMeasureSettings) -> None:
        self._role, self._settings = role, settings
        self._instrument: Any = None
        self._asked = ""

    def open(self) -> None:
        self.close()
        instrument = self._find_class()
        try:
            self._instrument = instrument(self._settings.address)
            connection = self._instrument.adapter.connection
            connection.timeout = self._settings.timeout * 1000
            if self._settings.read_termination:
                connection.read_termination = self._settings.read_termination
        except Exception as error:  # Any of hundreds of drivers, each with its own errors.
            raise Glitch(self._role, f"cannot open {self._settings.address} ({error})") from None

    def write(self, data: bytes) -> None:
        self._asked = data.decode().strip()

    def read(self, count: int | None, timeout: float) -> bytes:
        value = self._instrument
        try:
            for name in self._asked.split("."):
                value = getattr(value, name)
            return f"{float(value)!r}\n".encode()
        except Exception as error:
            raise Glitch(self._role, f"cannot read {self._asked} ({error})") from None

    def close(self) -> None:
        if self._instrument is not None:
            self._instrument.adapter.close()
        self._instrument = None

    def _find_class(self) -> Any:
        try:
            from pymeasure.instruments import Instrument
        except ImportError:
            raise InputError(f"{self._role} needs PyMeasure: pip install pymeasure") from None
        module, _, name = self._settings.instrument.rpartition(".")
        try:
            found = getattr(import_module(module), name, None)
        except ImportError:
            found = None
        if not (isinstance(found, type) and issubclass(found, Instrument)):
            raise InputError(f"{self._role}: PyMeasure has no {self._settings.instrument}")
        return found
