"""The plan of a sonar scan."""

import math
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from echobench.acquire.aperture import Span, Turn
from echobench.acquire.bench import AXES
from echobench.acquire.plan import MAX_POINTS, Column, Plan
from echobench.acquire.routes import Poses
from echobench.errors import InputError
from echobench.instruments.nidaq import MAX_SAMPLES
from echobench.model import Duration, Frequency, Length, Model, Voltage
from echobench.process.sonar.chirp import Sonar, Sweep, sound_speed
from echobench.simulators.sonar.settings import Air

RECORDINGS = "recordings"


class Chirp(Model):
    """A linear chirp, which fades in and out over a tenth of its length."""

    start: Frequency = Field(gt=0)
    stop: Frequency = Field(gt=0)
    duration: Duration = Field(ge=20e-6, le=0.1)
    amplitude: Voltage = Field(gt=0)
    """The peak at the speaker, on top of its bias."""

    @property
    def sweep(self) -> Sweep:
        return Sweep(self.start, self.stop, self.duration)


class Listen(Model):
    range: Length = Field(4.0, gt=0, le=100)
    """The farthest echo that is recorded."""
    rate: Frequency = Field(1.25e6, ge=8e3, le=1.25e6)
    """The sample rate. The run's `settings` hold the one that the DAQ took."""


class Grid(Model):
    """Passes along y, for each rotation, for each x. The axes turn round at their ends."""

    x: Span | None = None
    y: Span | None = None
    rotation: Turn | None = None
    pings: int = Field(1, ge=1, le=MAX_POINTS, strict=True)
    """At each pose."""
    settle: Duration = Field(0.1, ge=0, le=3600)
    """The wait before each ping, for vibration and the last ping's echoes to die down."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.count > MAX_POINTS:
            raise InputError(f"{self.count:,} pings are over the limit of {MAX_POINTS:,}")
        return self

    @property
    def spans(self) -> dict[str, Span]:
        return {name: span for name in ("x", "rotation", "y") if (span := getattr(self, name))}

    @property
    def count(self) -> int:
        return self.pings * math.prod(span.count for span in self.spans.values())

    def path(self) -> dict[str, NDArray[np.float64]]:
        path, period = {}, self.count
        for name, span in self.spans.items():
            period //= span.count
            lap, place = np.divmod(np.arange(self.count) // period, span.count)
            path[name] = span.values[np.where(lap % 2, -1 - place, place)]
        return path


class SonarPlan(Plan):
    """A sonar scan: pings at each pose of a grid."""

    rig: Literal["sonar"] = "sonar"
    target_range: Length | None = Field(None, ge=0, le=100)
    """How far the labelled target is at x = 0. Only training and the paper's method use it."""
    chirp: Chirp
    listen: Listen = Listen()
    air: Air = Air()
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _can_be_sampled(self) -> Self:
        if max(self.chirp.start, self.chirp.stop) >= self.listen.rate / 2:
            raise InputError("the chirp must stay below half of listen.rate")
        if self.samples > MAX_SAMPLES:
            raise InputError(f"a ping would have over {MAX_SAMPLES:,} samples")
        return self

    @property
    def sonar(self) -> Sonar:
        """Before the bench has had its say."""
        speed = sound_speed(self.air.temperature, self.air.humidity)
        return Sonar(self.listen.rate, self.chirp.sweep, speed, amplitude_v=self.chirp.amplitude)

    @property
    def samples(self) -> int:
        return 2 * math.ceil(self.dwell * self.listen.rate / 2)

    def path(self) -> dict[str, NDArray[np.float64]]:
        return self.grid.path()

    def poses(self) -> Poses:
        return np.broadcast_to(super().poses(), (self.grid.count, len(AXES))).copy()

    def columns(self) -> dict[str, Column]:
        return {RECORDINGS: Column({"sample": self.samples}, "<f4", "V")}

    @property
    def settle(self) -> float:
        return self.grid.settle

    @property
    def dwell(self) -> float:
        return float(self.sonar.time_at(self.listen.range)) + self.chirp.duration
