"""Network analysers with a frequency extender: what all makes share, drive limits included."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.instruments.device import DeviceSettings
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.scpi import ScpiDevice, unquoted
from echobench.model import Duration, Frequency, Length, Model, Power
from echobench.units import FREQUENCY

HIGHEST_WITHOUT_EXTENDER = 70e9
CALIBRATED = "SENS1:CORR:STAT?"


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

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.stop < self.start or (self.stop == self.start) != (self.points == 1):
            raise InputError("stop must be above start, or equal to it with points = 1")
        return self

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return np.linspace(self.start, self.stop, self.points)


class Extender(Model):
    band: tuple[Frequency, Frequency]
    """The waveguide band."""
    rf_limit: Power
    """The highest RF drive that the module takes, from its label."""
    lo_limit: Power
    """The highest LO drive that the module takes, from its label."""
    lo_level: Power | None = None
    """The LO level to set. Left out, it stays as the lab set it."""
    rf_port: int = Field(1, ge=1, le=4)
    """The analyser's port that drives RF."""
    lo_port: int = Field(ge=1, le=4)
    """The analyser's port that drives LO: usually 3 on a PNA, and 4 on a ZVA67."""
    configuration: str | None = Field(None, pattern=r"^[\w .,+()/-]{1,64}$")
    """The name of the configuration or converter type stored on the analyser."""
    rf_multiplier: int | None = Field(None, ge=1)
    """In place of a configuration: the module's RF factor."""
    lo_multiplier: int | None = Field(None, ge=1)
    """In place of a configuration: the module's LO factor."""
    intermediate_frequency: Frequency | None = Field(None, gt=0)
    """In place of a configuration: the module's IF."""

    @model_validator(mode="after")
    def _one_route(self) -> Self:
        factors = self.rf_multiplier, self.lo_multiplier, self.intermediate_frequency
        if any(factors) if self.configuration else not all(factors):
            raise InputError(
                "give either configuration, or rf_multiplier, lo_multiplier and "
                "intermediate_frequency"
            )
        if self.rf_port == self.lo_port:
            raise InputError("rf_port and lo_port must differ")
        if self.lo_level is not None and self.lo_level > self.lo_limit:
            raise InputError(f"lo_level is over the lo_limit of {self.lo_limit:g} dBm")
        return self


class VnaSettings(DeviceSettings):
    link_keys: ClassVar[frozenset[str]] = DeviceSettings.link_keys | {"antenna_reach"}

    extender: Extender | None = None
    """The frequency extender, if one is attached."""
    delay: Duration = 0.0
    """The round-trip delay of cables and waveguide up to the antenna; imaging removes it."""
    antenna_reach: Length | None = Field(None, ge=0)
    """Echoes from nearer than this, once the delay is off, are the antenna's own."""

    def check(self, sweep: Sweep) -> None:
        low, high = self.extender.band if self.extender else (0, HIGHEST_WITHOUT_EXTENDER)
        if sweep.start < low or sweep.stop > high:
            owner = "the extender's band" if self.extender else "a bench with no extender"
            raise InputError(
                f"the sweep from {FREQUENCY.format(sweep.start)} to {FREQUENCY.format(sweep.stop)} "
                f"is outside {owner}, {FREQUENCY.format(low)} to {FREQUENCY.format(high)}"
            )
        if self.extender and sweep.power is not None and sweep.power > self.extender.rf_limit:
            raise InputError(
                f"the power of {sweep.power:g} dBm is over the extender's RF limit of "
                f"{self.extender.rf_limit:g} dBm"
            )


class Setup(NamedTuple):
    """As read back."""

    if_bandwidth: float
    levels: dict[int, float]
    calibrated: bool
    """Whether the analyser corrects its data, which a restart can end."""


class Vna(ScpiDevice[VnaSettings]):
    """Measures the reflection at the RF port on channel 1. It never presets the analyser."""

    Settings: ClassVar[type[DeviceSettings]] = VnaSettings
    start_sweep: ClassVar[str]
    abort_sweep: ClassVar[tuple[str, ...]] = ()
    axis_query: ClassVar[str]
    catalog_query: ClassVar[str]

    sweep_time = 0.0
    _points = 0
    _watched: Mapping[str, str] = {}

    @abstractmethod
    def check_extender(self, extender: Extender) -> None:
        """Refuse an analyser that cannot work this extender. Changes nothing."""

    def select_extender(self, extender: Extender) -> None:
        """Put the analyser in the extender's mode. RF is off."""

    @abstractmethod
    def create_trace(self, name: str, parameter: str) -> None: ...

    @abstractmethod
    def hold(self) -> None:
        """Sweep only when asked, and once each time."""

    @abstractmethod
    def channels(self) -> list[str]:
        """The numbers of the channels that exist."""

    @abstractmethod
    def level(self, port: int) -> float:
        """The port's output in dBm."""

    @abstractmethod
    def set_level(self, port: int, level: float) -> None:
        """Set one port's output, and no other's."""

    def connect(self) -> None:
        super().connect()
        self.checked_levels()

    def examine(self) -> list[str]:
        if self.settings.extender:
            self._check_set_up(self.settings.extender)
        return [f"port {port} at {level:g} dBm" for port, level in self.checked_levels().items()]

    def require_active(self, query: str, name: str | None) -> None:
        if (active := unquoted(*self.exchange(query))) != name:
            cause = f"the active configuration is {active!r}: choose {name!r} on the analyser"
            raise InstrumentError(self.role, cause)

    def checked_levels(self) -> dict[int, float]:
        """The drive level of each port in use. If one is over its limit, RF goes off."""
        if not (extender := self.settings.extender):
            return {1: self.level(1)}
        levels = {}
        for name, port, limit in (
            ("RF", extender.rf_port, extender.rf_limit),
            ("LO", extender.lo_port, extender.lo_limit),
        ):
            levels[port] = self.level(port)
            if levels[port] > limit:
                self.make_safe()
                raise InstrumentError(
                    self.role,
                    f"the {name} power on port {port} is {levels[port]:g} dBm, over the extender's "
                    f"limit of {limit:g} dBm. RF is now off; lower the level on the analyser",
                )
        return levels

    def configure(self, sweep: Sweep, levels: Mapping[int, float] = {}) -> Setup:
        """Set the sweep with RF off, read it back, switch RF on, and return what was read.

        `levels` restores the ports of an analyser that has restarted.
        """
        self.settings.check(sweep)
        extender, wanted = self.settings.extender, dict(levels)
        port = extender.rf_port if extender else 1
        self.make_safe()
        if sweep.power is not None:
            wanted[port] = sweep.power
        if extender:
            self._check_set_up(extender)
            self.select_extender(extender)
            if extender.lo_level is not None:
                wanted[extender.lo_port] = extender.lo_level
        self.hold()
        self._select_trace(f"S{port}{port}")
        bandwidth = self._set_sweep(sweep)
        for each, level in wanted.items():
            if self.level(each) != level:
                self.set_level(each, level)
        levels = self.checked_levels()
        if not self.flag(*self.exchange("OUTP ON", "OUTP?")):
            raise InstrumentError(self.role, "RF does not switch on")
        queries = self.watched_queries(*levels)
        self._watched = dict(zip(queries, self.exchange(*queries), strict=True))
        return Setup(bandwidth, levels, self.flag(self._watched[CALIBRATED]))

    def watched_queries(self, *ports: int) -> list[str]:
        """Asked after each sweep, to notice a restart or a hand on the front panel."""
        sweep = "SENS1:FREQ:STAR?", "SENS1:FREQ:STOP?", "SENS1:BWID?", "CALC1:PAR:SEL?"
        return [*sweep, "FORM:BORD?", "OUTP?", CALIBRATED, *(f"SOUR1:POW{port}?" for port in ports)]

    def trigger(self) -> None:
        self._while_scanning(self.start_sweep)

    def finish(self) -> None:
        """Wait for the end of the sweep. An extender can take longer than the analyser says."""
        if not self.flag(*self._while_scanning("*OPC?", extra_time=3 * self.sweep_time)):
            raise Glitch(self.role, "the sweep did not finish")

    def fetch(self) -> NDArray[np.complex64]:
        data = self.block("CALC1:DATA? SDATA", 8 * self._points)
        answers = self._while_scanning(*self._watched)
        for (query, expected), answer in zip(self._watched.items(), answers, strict=True):
            if answer != expected:
                raise Glitch(self.role, f"{query} changed from {expected} to {answer}")
        return np.frombuffer(data, "<c8")

    def make_safe(self) -> None:
        if self.flag(*self.exchange("*CLS", "OUTP OFF", *self.abort_sweep, "OUTP?")):
            raise InstrumentError(self.role, "RF does not switch off")

    def _check_set_up(self, extender: Extender) -> None:
        if (channels := self.channels()) != ["1"]:
            raise InstrumentError(
                self.role,
                f"has the channels {', '.join(channels)}: keep only channel 1, because another "
                "would drive the extender at a level of its own",
            )
        self.check_extender(extender)

    def _while_scanning(self, *messages: str, extra_time: float = 0.0) -> list[str]:
        """These messages are known to be good, so an error means that something has changed."""
        try:
            return self.exchange(*messages, extra_time=extra_time)
        except Glitch:
            raise
        except InstrumentError as error:
            raise Glitch(self.role, error.cause) from None

    def _select_trace(self, parameter: str) -> None:
        catalog = unquoted(*self.exchange(self.catalog_query)).split(",")
        traces = dict(zip(catalog[::2], catalog[1::2], strict=False))
        name = next((name for name, shown in traces.items() if shown == parameter), None)
        if name is None:
            name = f"echobench_{parameter}"
            self.create_trace(name, parameter)
        if unquoted(*self.exchange(f"CALC1:PAR:SEL '{name}'", "CALC1:PAR:SEL?")) != name:
            raise InstrumentError(self.role, f"cannot select the trace {name}")

    def _set_sweep(self, sweep: Sweep) -> float:
        # Averaging is done on the PC, where each sweep can be checked.
        self.exchange("SENS1:SWE:TYPE LIN", "SENS1:AVER OFF")
        self.set_number("SENS1:SWE:POIN", sweep.points)
        self.set_number("SENS1:FREQ:STAR", sweep.start)
        self.set_number("SENS1:FREQ:STOP", sweep.stop)
        # The analyser rounds up to a bandwidth that it has.
        replies = self.exchange(
            f"SENS1:BWID {sweep.if_bandwidth:.15g}", "SENS1:BWID?", "SENS1:SWE:TIME?"
        )
        bandwidth, self.sweep_time = map(self.number, replies)
        # At 32 bits the axis would be off by up to 16 kHz.
        self.exchange("FORM:BORD SWAP", "FORM REAL,64")
        axis = np.frombuffer(self.block(self.axis_query, 8 * sweep.points), "<f8")
        if not np.allclose(axis, sweep.frequencies, rtol=1e-9, atol=1):
            raise Glitch(self.role, "its frequency axis differs from the sweep that was set")
        self.exchange("FORM REAL,32")
        self._points = sweep.points
        return bandwidth
