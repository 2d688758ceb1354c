"""A simulated voltmeter, whose detector is in a beam. It shares no code with the driver."""

import math
from typing import Literal

from pydantic import Field

from echobench.model import Length, Model
from echobench.simulators.scpi import ScpiDevice, command

PEAK_V, NOISE_V = 1.0, 0.0005


class Beam(Model):
    mode: Literal["gaussian", "doughnut", "two-lobed"] = "gaussian"
    waist: Length = Field(4e-3, gt=0)
    """The radius at which a Gaussian beam's intensity has fallen to 1/e^2."""


class SimulatedVoltmeter(ScpiDevice):
    identity = "Example,Voltmeter,SIMULATED,1.0"
    Options = Beam

    @command("MEASure:VOLTage[:DC]?")
    def measure(self, highest_volts: str = "") -> float:
        _, y, z, _ = self.lab.pose(self.lab.now())
        across, up = y / self.options.waist, z / self.options.waist
        radius_squared = across**2 + up**2
        shapes = {"gaussian": 1, "doughnut": 2 * radius_squared, "two-lobed": 4 * across**2}
        intensity = shapes[self.options.mode] * math.exp(-2 * radius_squared)
        return PEAK_V * intensity + self.random.gauss(0, NOISE_V)
