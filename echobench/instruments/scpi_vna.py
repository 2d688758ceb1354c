"""Analysers that speak SCPI, with or without an extender: what all makes share."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from echobench.errors import InputError
from echobench.instruments.device import DeviceSettings
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.extender import REAR, Extender, Port, describe
from echobench.instruments.scpi import ScpiDevice, unquoted
from echobench.instruments.vna import Setup, Sweep, Sweeps, Vna, VnaSettings
from echobench.units import FREQUENCY

HIGHEST_WITHOUT_EXTENDER = 70e9
CALIBRATED = "SENS1:CORR:STAT?"
DRIVE_WATCH_SWEEPS, DRIVE_WATCH_SECONDS = 50, 5.0
"""What adds to the drive is read again after so many sweeps, or so long a time of sweeping."""
_LEVEL_KEYS = "extender.rf_limit", "extender.lo_limit", "extender.lo_port", "extender.lo_level"
"""These may change, since the levels that a run was measured with are compared as read back."""


class ScpiVnaSettings(VnaSettings):
    link_keys = VnaSettings.link_keys | set(_LEVEL_KEYS)

    extender: Extender | None = None
    """The frequency extender, if one is attached."""

    @property
    def default_parameter(self) -> str:
        port = self.extender.rf_port if self.extender else 1
        return f"S{port}{port}"

    def check(self, sweep: Sweep) -> None:
        if self.parameters(sweep) != [self.default_parameter]:
            raise InputError(f"this analyser measures only {self.default_parameter}")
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


def added_by_slope(decibels_per_gigahertz: float, frequency: float) -> dict[str, float]:
    gigahertz = frequency / 1e9
    return {f"the power slope at {gigahertz:.4g} GHz": decibels_per_gigahertz * gigahertz}


class ScpiVna(ScpiDevice[ScpiVnaSettings], Vna[ScpiVnaSettings]):
    """Measures the reflection at the RF port on channel 1. It never presets the analyser."""

    Settings: ClassVar[type[DeviceSettings]] = ScpiVnaSettings
    start_sweep: ClassVar[str]
    abort_sweep: ClassVar[tuple[str, ...]] = ()
    axis_query: ClassVar[str]
    catalog_query: ClassVar[str]

    _points = 0
    _watched: Mapping[str, str] = {}
    _drive_replies: Mapping[str, str] = {}
    _added: Mapping[Port, Mapping[str, float]] = {}
    _sweeps_unwatched = 0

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
    def level(self, port: Port) -> float:
        """The level in dBm that the port is set to, without all that `added_levels` finds."""

    @abstractmethod
    def set_level(self, port: Port, level: float) -> None:
        """Set one port's output, and no other's."""

    def check_source(self, port: Port) -> None:
        """Refuse a source that this analyser does not have."""

    def added_levels(self, port: Port, extender: Extender) -> dict[str, float]:
        """Each thing that takes the drive above the port's level, with its most in dB.

        Raises `InstrumentError` for one whose effect cannot be known.
        """
        return {}

    def connect(self) -> None:
        super().connect()
        self.checked_levels()

    def examine(self) -> list[str]:
        extender = self.settings.extender
        if extender:
            with self.explaining_glitches():
                self._check_set_up(extender)
        levels = self.checked_levels()
        facts = [f"{describe(port)} at {self._drive(port, levels[port])}" for port in levels]
        if extender and extender.lo_port == REAR:
            facts.append("LO from the rear panel, at a fixed level that cannot be read")
        return facts

    def require_active(self, query: str, name: str | None) -> None:
        if (active := unquoted(*self.exchange(query))) != name:
            cause = f"the active configuration is {active!r}: choose {name!r} on the analyser"
            raise self.refusal(cause)

    def other_lo(self, source: Port) -> InstrumentError:
        line = f"lo_port = {source}" if isinstance(source, int) else f'lo_port = "{source}"'
        line += ", with no lo_level" if source == REAR else ""
        return self.refusal(f"is set up for another LO than the bench's: put {line}")

    def confirm_level(self, port: Port, level: float) -> None:
        if abs((actual := self.level(port)) - level) > 0.006:
            raise self.refusal(f"{describe(port)} gives {actual:g} dBm, not {level:g}")

    def ask_about_drive(self, *queries: str) -> list[str]:
        """The answers, which are remembered so that a scan notices when one changes."""
        replies = self.exchange(*queries)
        self._drive_replies = {**self._drive_replies, **dict(zip(queries, replies, strict=True))}
        return replies

    def ask_if_known(self, query: str) -> str | None:
        reply = super().ask_if_known(query)
        if reply is not None:
            self._drive_replies = {**self._drive_replies, query: reply}
        return reply

    def highest_frequency(self, extender: Extender) -> float:
        """Of the present sweep, at the test port."""
        sweep_type, stop = self.exchange("SENS1:SWE:TYPE?", "SENS1:FREQ:STOP?")
        return self.number(stop) if sweep_type.startswith(("LIN", "LOG")) else extender.band[1]

    def segment_numbers(self) -> range:
        return range(1, 1 + int(self.number(*self.exchange("SENS1:SEGM:COUN?"))))

    def checked_levels(self) -> dict[Port, float]:
        """The level of each port in use. If a drive is over its limit or unknown, RF goes off."""
        self._drive_replies, self._added = {}, {}
        extender = self.settings.extender
        if not extender:
            with self.explaining_glitches():
                return {1: self.level(1)}
        levels = {}
        for name, port, limit in extender.inputs:
            try:
                levels[port] = self._read_drive(port, extender)
            except Glitch:
                raise
            except InstrumentError as error:
                self.make_safe()
                cause = f"{error.cause}. The {name} drive cannot be known, so RF is now off"
                raise self.refusal(cause) from None
            if levels[port] + sum(self._added[port].values()) > limit + 1e-9:
                self.make_safe()
                advice = "lower the level on the analyser"
                if self._added[port]:
                    advice = "on the analyser, set what adds to the level to 0 or switch it off"
                    advice += ", or else lower the level"
                raise self.refusal(
                    f"the {name} power on {describe(port)} is {self._drive(port, levels[port])}, "
                    f"over the extender's limit of {limit:g} dBm. RF is now off; {advice}"
                )
        return levels

    def configure(self, sweep: Sweep, levels: Mapping[Port, float] = {}) -> Setup:
        """Set the sweep with RF off, read it back, switch RF on, and return what was read.

        `levels` restores the ports of an analyser that has restarted.
        """
        self.settings.check(sweep)
        self.make_safe()
        with self.explaining_glitches():
            bandwidth = self._set_up(sweep, dict(levels))
        levels = self.checked_levels()
        with self.explaining_glitches():
            if not self.flag(*self.exchange("OUTP ON", "OUTP?")):
                raise self.refusal("RF does not switch on")
            queries = self.watched_queries(*levels)
            self._watched = dict(zip(queries, self.exchange(*queries), strict=True))
        self._sweeps_unwatched = 0
        added = {port: round(math.fsum(each.values()), 2) for port, each in self._added.items()}
        return Setup(bandwidth, levels, self.flag(self._watched[CALIBRATED]), added)

    def watched_queries(self, *ports: Port) -> list[str]:
        """Asked after each sweep, to notice a restart or a hand on the front panel."""
        sweep = "SENS1:FREQ:STAR?", "SENS1:FREQ:STOP?", "SENS1:BWID?", "CALC1:PAR:SEL?"
        return [*sweep, "FORM:BORD?", "OUTP?", CALIBRATED, *(f"SOUR1:POW{port}?" for port in ports)]

    def trigger(self) -> None:
        self._while_scanning(self.start_sweep)

    def finish(self) -> None:
        """Wait for the end of the sweep. An extender can take longer than the analyser says."""
        if not self.flag(*self._while_scanning("*OPC?", extra_time=3 * self.sweep_time)):
            raise Glitch(self.role, "the sweep did not finish")

    def fetch(self) -> Sweeps:
        data = self.block("CALC1:DATA? SDATA", 8 * self._points)
        watched = self._watched_now()
        answers = self._while_scanning(*watched)
        for (query, expected), answer in zip(watched.items(), answers, strict=True):
            if answer != expected:
                raise Glitch(self.role, f"{query} changed from {expected} to {answer}")
        return np.frombuffer(data, "<c8")[np.newaxis]

    def make_safe(self) -> None:
        if self.flag(*self.exchange("*CLS", "OUTP OFF", *self.abort_sweep, "OUTP?")):
            raise self.refusal("RF does not switch off")

    def _read_drive(self, port: Port, extender: Extender) -> float:
        with self.explaining_glitches():
            self.check_source(port)
            level, added = self.level(port), self.added_levels(port, extender)
        # What lowers the drive earns nothing: it may hold at only one end of the sweep.
        self._added = {**self._added, port: {what: db for what, db in added.items() if db > 0}}
        return level

    def _drive(self, port: Port, level: float) -> str:
        added = self._added.get(port)
        if not added:
            return f"{level:g} dBm"
        terms = "".join(f" + {decibels:.3g} dB from {what}" for what, decibels in added.items())
        return f"up to {level + sum(added.values()):.4g} dBm ({level:g} dBm{terms})"

    def _watched_now(self) -> Mapping[str, str]:
        self._sweeps_unwatched += 1
        sweeps = self._sweeps_unwatched
        if sweeps < DRIVE_WATCH_SWEEPS and sweeps * self.sweep_time < DRIVE_WATCH_SECONDS:
            return self._watched
        self._sweeps_unwatched = 0
        return {**self._watched, **self._drive_replies}

    def _set_up(self, sweep: Sweep, levels: dict[Port, float]) -> float:
        """Everything that is set while RF is off. Returns the IF bandwidth."""
        extender = self.settings.extender
        port = extender.rf_port if extender else 1
        if sweep.power is not None:
            levels[port] = sweep.power
        if extender:
            self._check_set_up(extender)
            self.select_extender(extender)
            if extender.lo_level is not None:
                levels[extender.lo_port] = extender.lo_level
        self.hold()
        self._select_trace(f"S{port}{port}")
        bandwidth = self._set_sweep(sweep)
        for each, level in levels.items():
            if self.level(each) != level:
                self.set_level(each, level)
        return bandwidth

    def _check_set_up(self, extender: Extender) -> None:
        if (channels := self.channels()) != ["1"]:
            raise self.refusal(
                f"has the channels {', '.join(channels)}: keep only channel 1, because another "
                "would drive the extender at a level of its own"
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
            raise self.refusal(f"cannot select the trace {name}")

    def _set_sweep(self, sweep: Sweep) -> float:
        # Averaging is done on the PC, where each sweep can be checked.
        self.exchange("SENS1:SWE:TYPE LIN", "SENS1:AVER OFF")
        self.set_number("SENS1:SWE:POIN", sweep.points)
        self.set_number("SENS1:FREQ:STAR", sweep.start)
        self.set_number("SENS1:FREQ:STOP", sweep.stop)
        # The analyser rounds up to a bandwidth that it has.
        setting = f"SENS1:BWID {sweep.if_bandwidth:.15g}"
        replies = self.exchange(setting, "SENS1:BWID?", "SENS1:SWE:TIME?")
        bandwidth, self.sweep_time = map(self.number, replies)
        # At 32 bits the axis would be off by up to 16 kHz.
        self.exchange("FORM:BORD SWAP", "FORM REAL,64")
        axis = np.frombuffer(self.block(self.axis_query, 8 * sweep.points), "<f8")
        if not np.allclose(axis, sweep.frequencies, rtol=1e-9, atol=1):
            raise Glitch(self.role, "its frequency axis differs from the sweep that was set")
        self.exchange("FORM REAL,32")
        self._points = sweep.points
        return bandwidth
