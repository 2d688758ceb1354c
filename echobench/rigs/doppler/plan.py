"""The plan of a recording: a stretch of I and Q, stored one block to a point."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from echobench.acquire.plan import Column, Plan
from echobench.model import Duration, Frequency, Model

BLOCK_S = 0.25
FASTEST_HZ = 200e3


class Recording(Model):
    carrier: Frequency = Field(ge=1e8, le=1e12)
    """The radar's own frequency, which turns Doppler shifts into speeds."""
    duration: Duration = Field(gt=0, le=86_400)
    """Of one file. `echobench stream` goes on from file to file."""
    sample_rate: Frequency = Field(2000.0, ge=100, le=FASTEST_HZ)
    """At a carrier of 10.525 GHz, 2 kHz spans ±14 m/s in bins of 0.22 m/s."""

    @property
    def block(self) -> int:
        """Samples to a point."""
        return 2 * round(BLOCK_S * self.sample_rate / 2)

    @property
    def blocks(self) -> int:
        return math.ceil(self.duration * self.sample_rate / self.block - 1e-9)


class DopplerPlan(Plan):
    """A recording of a Doppler radar's I and Q."""

    rig: Literal["doppler"] = "doppler"
    recording: Recording

    def path(self) -> dict[str, NDArray[np.float64]]:
        return {"x": np.zeros(self.recording.blocks)}

    def columns(self) -> dict[str, Column]:
        return {
            "iq": Column({"sample": self.recording.block}, "<c8", "V"),
            "first_sample": Column({}, "<i8"),
            "gap_s": Column({}, "<f8", "s"),
        }

    @property
    def settle(self) -> float:
        return 0.0

    @property
    def dwell(self) -> float:
        return self.recording.block / self.recording.sample_rate
