"""A driver from outside echobench: any SCPI multimeter, as a DC voltmeter."""

from typing import Literal

from echobench.instruments.logged import Sensor, SensorSettings
from echobench.instruments.scpi import ScpiDevice
from echobench.model import Voltage


class VoltmeterSettings(SensorSettings):
    read: tuple[Literal["volts"], ...] = ("volts",)
    range: Voltage = 10.0
    """The highest voltage expected."""


class Voltmeter(ScpiDevice[VoltmeterSettings], Sensor[VoltmeterSettings]):
    Settings = VoltmeterSettings

    def read(self, quantity: str = "volts") -> float:
        return self.number(*self.exchange(f"MEAS:VOLT:DC? {self.settings.range:g}"))
