"""The `[simulation]` table of a bench file."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from echobench.errors import InputError
from echobench.model import Duration, Length, Model, Power, Speed
from echobench.simulators.doppler.settings import Scene as DopplerScene
from echobench.simulators.sonar.settings import Scene as SonarScene
from echobench.simulators.thz.settings import Scene
from echobench.simulators.tof.settings import Scene as TofScene

Table = Mapping[str, Any]
"""An instrument or an axis, as the bench gives it, in SI units."""
LINK_FAULTS = ("late-reply", "missing-reply", "cut-reply", "dropped-link", "reboot")
SWEEP_FAULTS = ("garbage-sweep", "stale-sweep", "unaveraged-sweep", "unterminated-block")
MOTION_FAULTS = ("early-stopped", "stall", "limit-switch")
OTHER_FAULTS = ("slow-write", "unsettled", "overrun", "lost-frame", "busy", "corrupted-line")


class Fault(Model):
    """One thing that goes wrong with one instrument."""

    kind: str
    """Such as "late-reply" or "stall"."""
    instrument: str
    """The instrument's role in the bench, such as "vna"."""
    rate: float | None = Field(default=None, ge=0, le=1)
    """The chance at each opportunity."""
    after: int | None = Field(default=None, ge=1)
    """The opportunity, counted from 1, at which it first happens."""
    count: int | None = Field(default=None, ge=1)
    """The most times it happens. With `after`, once unless given, at opportunities in a row."""
    delay: Duration = 1.0
    """How late a late reply is, or how long a slow write takes, in real time."""
    outage: Duration = 0.0
    """How long connections are turned away after a dropped link or a reboot, in bench time."""

    @field_validator("kind")
    @classmethod
    def _known(cls, kind: str) -> str:
        kinds = LINK_FAULTS + SWEEP_FAULTS + MOTION_FAULTS + OTHER_FAULTS
        if kind.lower() not in kinds:
            raise InputError(f"{kind!r} is not a fault: use {', '.join(kinds)}")
        return kind.lower()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.rate is None) == (self.after is None):
            raise InputError(f"give the {self.kind} fault either a rate or after")
        if self.delay < 0 or self.outage < 0:
            raise InputError("a fault's delay and outage cannot be negative")
        if self.outage and self.kind not in ("dropped-link", "reboot"):
            raise InputError(f"a {self.kind} fault has no outage")
        return self


class StageSetup(Model):
    """A `[simulation.stages.ROLE]` table: which controller is simulated, and how it is set up."""

    model: str | None = None
    """The controller or firmware, such as "grblHAL" or "E-873". Each driver has a default."""
    settings: dict[int, float] = Field(default_factory=dict)
    """GRBL: numbered settings that differ from the simulator's own."""
    switches: Literal["reference", "limits", "none"] = "reference"
    """GCS 2: a reference switch too, limit switches only, or an absolute encoder and neither."""
    silence_after_limit: Duration = Field(0.0, ge=0)
    """ESP: how long it answers nothing after a limit switch, in real time."""
    jog_speed_decimals: int = Field(5, ge=0, le=9)
    """ESP: the decimals in its reply to `JW?`."""


class Drift(Model):
    """Thermal drift: the whole scene seems farther away by `offset` + `rate` x bench time."""

    rate: Speed = 0.0
    offset: Length = 0.0


class Simulation(Model):
    """What the simulated instruments see, and the state in which they are found."""

    seed: int = Field(default=0, ge=0)
    """Fixes the scene's details, the noise and the faults."""
    protocol: Literal["socket", "vxi-11", "hislip"] = "socket"
    """How a network analyser is reached."""
    referenced: bool = True
    """Whether the stages start homed."""
    stages: dict[str, StageSetup] = Field(default_factory=dict)
    """By role: which controller is simulated, and how it is set up."""
    instruments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By role: the options of a plug-in's simulator, such as what it sees."""
    scene: Scene = Field(default_factory=Scene)
    """What a network analyser sees."""
    sonar: SonarScene | None = None
    """What a speaker and a microphone on the DAQ face."""
    doppler: DopplerScene | None = None
    """What a radar on the DAQ sees."""
    tof: TofScene | None = None
    """What a depth camera sees."""
    faults: tuple[Fault, ...] = ()
    broken: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """By role: the assumptions that the simulator breaks, for `doctor --exercise` to find."""
    drift: Drift = Field(default_factory=Drift)
    rf_level: Power = 0.0
    """The RF drive left on the analyser."""
    lo_level: Power = 0.0
    """The LO drive left on the analyser."""
    analyser_commands: tuple[str, ...] = ()
    """SCPI that the analyser obeys each time it starts: how the lab has set it up."""
    analyser_variant: Literal["two-port", "zna", "znle"] | None = None
    """A PNA with two ports and a second source, a ZNA for the ZVA, or a ZNLE for the ZNB."""
