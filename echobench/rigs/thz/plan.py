"""The plan of a SAR scan."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.aperture import Aperture
from echobench.acquire.plan import Column, Constant, Plan
from echobench.instruments.vna import Sweep


class ThzPlan(Plan):
    coherent = True

    rig: Literal["thz"] = "thz"
    aperture: Aperture
    sweep: Sweep

    def path(self) -> dict[str, NDArray[np.float64]]:
        return self.aperture.path()

    def columns(self) -> dict[str, Column]:
        return {"sweeps": Column({"frequency": self.sweep.points}, "<c8")}

    def constants(self) -> dict[str, Constant]:
        return {"frequencies_hz": Constant(("frequency",), self.sweep.frequencies, "Hz")}

    @property
    def settle(self) -> float:
        return self.aperture.settle

    @property
    def dwell(self) -> float:
        return self.sweep.averages * self.sweep.points / self.sweep.if_bandwidth
