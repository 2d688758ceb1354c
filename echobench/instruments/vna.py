"""What a scan asks of a network analyser, whatever its make and its protocol."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from echobench.errors import InputError
from echobench.instruments.device import Device, DeviceSettings
from echobench.instruments.extender import Port
from echobench.model import Duration, Frequency, Length, Model, Power

Sweeps = NDArray[np.complex64]
"""One sweep of each parameter, shaped (parameter, frequency)."""


def _s_name(given: str) -> str:
    if not re.fullmatch(r"S[1-4][1-4]", name := given.strip().upper()):
        raise InputError('give an S-parameter of ports 1 to 4, such as "S21"')
    return name


class Parameter(Model):
    """An S-parameter. Its name alone, such as "S21", stands for a table with no other key."""

    parameter: str
    """Such as "S21", the wave into port 2 over the wave out of port 1."""
    name: str | None = Field(None, min_length=1, max_length=40)
    """Your own name for it, such as the polarisation "VH"."""
    receiver_offset: tuple[Length, Length, Length] | None = None
    """The x, y and z of its receiving antenna, from the antenna that transmits."""

    @model_validator(mode="before")
    @classmethod
    def _from_its_name(cls, given: Any) -> Any:
        return {"parameter": given} if isinstance(given, str) else given

    @field_validator("parameter")
    @classmethod
    def _two_ports(cls, given: str) -> str:
        return _s_name(given)

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str | None) -> str | None:
        if name and not (name.isprintable() and name.strip()):
            raise InputError("give one line of plain text")
        return name and name.strip()

    @model_serializer(mode="wrap")
    def _as_typed(self, as_table: SerializerFunctionWrapHandler) -> Any:
        return as_table(self) if self.name or self.receiver_offset else self.parameter

    def __str__(self) -> str:
        return f"{self.parameter} ({self.name})" if self.name else self.parameter


def receiver_port(parameter: str) -> int:
    """The 2 of "S21"."""
    return int(parameter[1])


def source_port(parameter: str) -> int:
    """The 1 of "S21"."""
    return int(parameter[2])


def is_reflection(parameter: str) -> bool:
    return source_port(parameter) == receiver_port(parameter)


def source_ports(parameters: Sequence[str]) -> list[int]:
    """An analyser sweeps once for each of these, with all its receivers listening."""
    return sorted(set(map(source_port, parameters)))


def _distinct(parameters: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
    if not parameters:
        raise InputError('give at least one, such as ["S11"]')
    names = [each.parameter for each in parameters]
    names += [each.name.upper() for each in parameters if each.name]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{min(twice)} is given twice")
    return parameters


Parameters = Annotated[tuple[Parameter, ...], Field(max_length=16), AfterValidator(_distinct)]


class Sweep(Model):
    start: Frequency = Field(gt=0)
    """The first frequency, at the test port."""
    stop: Frequency = Field(gt=0)
    """The last frequency."""
    points: int = Field(ge=1, le=100_001, strict=True)
    """Frequencies in a sweep. More points see farther without ambiguity."""
    if_bandwidth: Frequency = Field(ge=1)
    """Ten times narrower is 10 dB less noise, and ten times slower."""
    averages: int = Field(1, ge=1, le=10_000, strict=True)
    """Sweeps averaged at each position."""
    power: Power | None = None
    """The analyser's RF level. Left out, the level stays as the lab set it."""
    parameters: Parameters | None = None
    """The S-parameters to measure, such as ["S11", "S21"]. Left out, the RF port's reflection."""

    @field_validator("parameters", mode="before")
    @classmethod
    def _one_or_a_list(cls, given: Any) -> Any:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.stop < self.start or (self.stop == self.start) != (self.points == 1):
            raise InputError("stop must be above start, or equal to it with points = 1")
        return self

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return np.linspace(self.start, self.stop, self.points)

    def parameters_or(self, default: str) -> list[str]:
        """The S-names of the parameters, in their order."""
        return [each.parameter for each in self.parameters] if self.parameters else [default]

    @property
    def shortest_time(self) -> float:
        """Seconds for one sweep from each source port, if only the IF bandwidth takes time."""
        return len(source_ports(self.parameters_or("S11"))) * self.points / self.if_bandwidth


class VnaSettings(DeviceSettings):
    """A driver extends it with its own keys, and with what is known before anything connects."""

    link_keys = DeviceSettings.link_keys | {"delay", "delays", "antenna_reach", "calibration"}
    sends_raw_data: ClassVar[bool] = False
    """Whether it never corrects its sweeps, so that a run is not imaged as if it did."""

    delay: Duration = 0.0
    """The round-trip delay of cables and waveguide up to the antenna; imaging removes it."""
    delays: dict[str, Duration] | None = None
    """In its place for parameters that take other cables, such as { S21 = "1.4 ns" }."""
    antenna_reach: Length | None = Field(None, ge=0)
    """Echoes from nearer than this, once the delay is off, are the antenna's own."""
    calibration: str | None = None
    """A calibration's file, from this file's folder. Each run keeps a copy, which imaging uses."""

    @field_validator("delays")
    @classmethod
    def _by_s_name(cls, delays: dict[str, float] | None) -> dict[str, float] | None:
        """In lower case, as all keys are read."""
        return delays and {_s_name(name).lower(): delay for name, delay in delays.items()}

    def delay_of(self, parameter: str) -> float:
        return (self.delays or {}).get(parameter.lower(), self.delay)

    @property
    def default_parameter(self) -> str:
        """What is measured if the plan does not say."""
        return "S11"

    def parameters(self, sweep: Sweep) -> list[str]:
        """The S-names of the rows that `Vna.fetch` gives for this sweep."""
        return sweep.parameters_or(self.default_parameter)

    def check(self, sweep: Sweep) -> None:
        """Raise `InputError` for a sweep that this analyser cannot make, or must not."""

    def sweep_time(self, sweep: Sweep) -> float:
        """Seconds that one sweep of all its parameters should take, for a plan's duration."""
        return sweep.shortest_time

    def widest_bandwidth(self, most_hz: float) -> float:
        """Its widest IF bandwidth up to `most_hz`, or else its narrowest.

        Every make has these. Beyond them, tuning takes longer than listening.
        """
        usual = [step * 10.0**power for power in range(5) for step in (1, 2, 5)] + [100e3]
        return max((each for each in usual if each <= most_hz * (1 + 1e-9)), default=usual[0])


class Setup(NamedTuple):
    """As read back. All but the warnings must come out the same throughout a run."""

    if_bandwidth: float
    levels: Mapping[Port, float] = {}
    """In dBm, for each source in use. Empty for an analyser that knows no dBm."""
    calibrated: bool = False
    """Whether the analyser corrects its data, which a restart can end."""
    added: Mapping[Port, float] = {}
    """The most that slopes, offsets and calibrations add to each level, in dB."""
    warnings: tuple[str, ...] = ()
    """What the user should know of the state in which the analyser was found."""


VnaSettingsT = TypeVar("VnaSettingsT", bound=VnaSettings)


class Vna(Device[VnaSettingsT]):
    """A scan calls `configure` once, and `trigger`, `finish` and `fetch` for each sweep.

    Any call may raise `Glitch`. The scan then connects and configures again, and repeats the
    point. `make_safe` switches RF off if the analyser can, and `configure` comes after it.
    """

    Settings: ClassVar[type[DeviceSettings]] = VnaSettings

    sweep_time = 0.0
    """Seconds that the scan waits between `trigger` and `finish`. `configure` sets it."""

    def examine(self) -> list[str]:
        return [f"measures {self.settings.default_parameter} unless a plan names its parameters"]

    @abstractmethod
    def configure(self, sweep: Sweep, levels: Mapping[Port, float] = {}) -> Setup:
        """Set the sweep and its parameters, and return what was read back once RF is on.

        It refuses what `settings.check` refuses. `levels` are those of an earlier `Setup`, to
        restore an analyser that has restarted. The scan does the averaging, not the analyser.
        """

    @abstractmethod
    def trigger(self) -> None:
        """Begin one sweep of every parameter, and return without waiting for it.

        Nothing that was measured before this call may reach `fetch`.
        """

    @abstractmethod
    def finish(self) -> None:
        """Return when the whole sweep is measured. The axes stand still until then.

        An analyser that never stops sweeping, or sweeps in segments, reads its data here.
        """

    @abstractmethod
    def fetch(self) -> Sweeps:
        """The finished sweep, with a row for each of `settings.parameters(sweep)` in turn.

        The axes may be moving again, so this measures nothing. A delay goes as exp(-j 2 pi f t).
        """
