"""The `[simulation.doppler]` table of a bench."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.model import Angle, Duration, Frequency, Length, Level, Model, Speed, Voltage

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Kind = Literal["human", "animal"]


class Target(Model):
    """Someone who crosses the beam. Size and speed decide the gait."""

    kind: Kind = "human"
    height: Length | None = Field(None, ge=0.2, le=2.5)
    """A person's stature or an animal's hip height; by default the specimen's own."""
    speed: Speed = Field(1.4, ge=0.2, le=8)
    heading: Angle = 0.0
    """0 deg is straight towards the radar, 180 deg straight away."""
    snr: Level = Field(15.0, ge=-40, le=60)
    """The whole echo's power over that of the noise in a band of 2 kHz."""
    enters: Duration = Field(0.0, ge=0)
    """When it comes into the beam."""
    stays: Duration | None = Field(None, gt=0)
    """How long it is in the beam; by default for ever."""
    unsteadiness: float = Field(0.06, ge=0, le=0.2)
    """The RMS wander of its speed, as a fraction."""
    specimen: Seed = 0
    """Picks one of its kind: its build and its manner."""


class Scene(Model):
    carrier: Frequency = Field(10.525e9, ge=1e9, le=100e9)
    site: Seed = 1
    """Picks the wind-blown clutter, the height of the grass and the radar's height. 0 is bare."""
    sensor: Seed = 1
    """Picks the offsets, the I/Q imbalance, the hum and the slope of the noise. 0 is flawless."""
    noise: Voltage = Field(2e-3, gt=0, le=1)
    """RMS, of I and Q together, in a band of 2 kHz."""
    targets: tuple[Target, ...] = Field((), max_length=32)
    repeat: Duration | None = Field(None, gt=0)
    """The targets come again after this long."""

    @model_validator(mode="after")
    def _gone_in_time(self) -> Self:
        for target in self.targets if self.repeat else ():
            if target.stays is None or target.enters + target.stays > (self.repeat or 0):
                raise InputError("with repeat, each target needs a stay that ends before it")
        return self
