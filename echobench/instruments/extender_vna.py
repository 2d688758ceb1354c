"""SCPI analysers that can work a frequency extender, and the guard on its drive."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from echobench.errors import InputError
from echobench.instruments.device import DeviceSettings
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.extender import LEVEL_KEYS, REAR, Extender, Port, describe
from echobench.instruments.scpi import unquoted
from echobench.instruments.scpi_vna import HIGHEST_WITHOUT_EXTENDER, ScpiVna
from echobench.instruments.vna import Setup, Sweep, VnaSettings, receiver_port, source_port
from echobench.units import FREQUENCY

DRIVE_WATCH_SWEEPS, DRIVE_WATCH_SECONDS = 50, 5.0
"""What adds to the drive is read again after so many sweeps, or so long a time of sweeping."""


class ExtenderVnaSettings(VnaSettings):
    link_keys = VnaSettings.link_keys | {f"extender.{key}" for key in LEVEL_KEYS}

    extender: Extender | None = None
    """The frequency extender, if one is attached."""

    @property
    def default_parameter(self) -> str:
        port = self.extender.rf_port if self.extender else 1
        return f"S{port}{port}"

    def check(self, sweep: Sweep) -> None:
        low, high = self.extender.band if self.extender else (0, HIGHEST_WITHOUT_EXTENDER)
        if sweep.start < low or sweep.stop > high:
            owner = "the extender's band" if self.extender else "a bench with no extender"
            raise InputError(
                f"the sweep from {FREQUENCY.format(sweep.start)} to {FREQUENCY.format(sweep.stop)} "
                f"is outside {owner}, {FREQUENCY.format(low)} to {FREQUENCY.format(high)}"
            )
        if self.extender:
            for parameter in self.parameters(sweep):
                _check_modules(parameter, sweep.power, self.extender)


def _check_modules(parameter: str, power: float | None, extender: Extender) -> None:
    modules = {module.rf_port: module for module in extender.modules}
    source = source_port(parameter)
    for port in source, receiver_port(parameter):
        if port not in modules:
            raise InputError(
                f"{parameter} needs a module on port {port}, and the bench has none there: state "
                "its port and its limits under the extender's second_module"
            )
    limit, level = modules[source].rf_limit, extender.levels([source], power).get(source)
    if limit is None:
        raise InputError(f"{parameter} drives port {source}, whose module only receives")
    if level is not None and level > limit:
        cause = f"the power of {level:g} dBm is over the extender's RF limit of {limit:g} dBm"
        if source != extender.rf_port:
            cause += f" on port {source}: lower it, or give the second_module its own rf_level"
        raise InputError(cause)


def added_by_slope(decibels_per_gigahertz: float, frequency: float) -> dict[str, float]:
    gigahertz = frequency / 1e9
    return {f"the power slope at {gigahertz:.4g} GHz": decibels_per_gigahertz * gigahertz}


class ExtenderVna(ScpiVna[ExtenderVnaSettings]):
    """It guards every input of every module, whichever parameters are measured.

    A two-port calibration on the analyser drives both modules even for S11 alone.
    """

    Settings: ClassVar[type[DeviceSettings]] = ExtenderVnaSettings

    _drive_replies: Mapping[str, str] = {}
    _added: Mapping[Port, Mapping[str, float]] = {}
    _sweeps_unwatched = 0

    @abstractmethod
    def check_extender(self, extender: Extender) -> None:
        """Refuse an analyser that cannot work this extender. Changes nothing."""

    def select_extender(self, extender: Extender) -> None:
        """Put the analyser in the extender's mode. RF is off."""

    @abstractmethod
    def channels(self) -> list[str]:
        """The numbers of the channels that exist."""

    def check_source(self, port: Port) -> None:
        """Refuse a source that this analyser does not have."""

    def added_levels(self, port: Port, extender: Extender) -> dict[str, float]:
        """Each thing that takes the drive above the port's level, with its most in dB.

        Raises `InstrumentError` for one whose effect cannot be known.
        """
        return {}

    def examine(self) -> list[str]:
        extender = self.settings.extender
        if extender:
            with self.explaining_glitches():
                self._check_set_up(extender)
        return super().examine()

    def describe_levels(self) -> list[str]:
        extender, levels = self.settings.extender, self.checked_levels()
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
            return super().checked_levels()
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

    def prepare_sources(self, sweep: Sweep) -> dict[Port, float]:
        extender = self.settings.extender
        if not extender:
            return super().prepare_sources(sweep)
        self._check_set_up(extender)
        self.select_extender(extender)
        return extender.levels(self._driven_ports, sweep.power)

    def configure(self, sweep: Sweep, levels: Mapping[Port, float] = {}) -> Setup:
        setup = super().configure(sweep, levels)
        self._sweeps_unwatched = 0
        added = {port: round(math.fsum(each.values()), 2) for port, each in self._added.items()}
        return setup._replace(added=added)

    def watched_now(self) -> Mapping[str, str]:
        self._sweeps_unwatched += 1
        sweeps = self._sweeps_unwatched
        if sweeps < DRIVE_WATCH_SWEEPS and sweeps * self.sweep_time < DRIVE_WATCH_SECONDS:
            return self._watched
        self._sweeps_unwatched = 0
        return {**self._watched, **self._drive_replies}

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

    def _check_set_up(self, extender: Extender) -> None:
        if (channels := self.channels()) != ["1"]:
            raise self.refusal(
                f"has the channels {', '.join(channels)}: keep only channel 1, because another "
                "would drive the extender at a level of its own"
            )
        self.check_extender(extender)
