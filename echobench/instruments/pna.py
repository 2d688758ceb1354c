"""Keysight PNA and PNA-X network analysers."""

from echobench.instruments.extender import REAR, Extender, Port, describe, port_named
from echobench.instruments.extender_vna import ExtenderVna, added_by_slope
from echobench.instruments.scpi import unquoted
from echobench.instruments.scpi_vna import HIGHEST_WITHOUT_EXTENDER

MILLIMETRE = "SYST:CONF:MWAV"
LEVELLING_TEST_SETS = "N5261A", "N5262A"
REAR_LO_TEST_SETS = *LEVELLING_TEST_SETS, "N5292A"
INTERIM_BAND = 4e9, 8e9
"""Every PNA-X reaches these frequencies, and still does when a module's factor divides them."""


class KeysightPna(ExtenderVna):
    start_sweep = "SENS1:SWE:MODE SING"
    abort_sweep = ("ABOR",)
    axis_query = "CALC1:X?"
    catalog_query = "CALC1:PAR:CAT:EXT?"

    def is_harmless(self, error: str) -> bool:
        # A preference reports a source that falls short of its level. A ratio does not mind that.
        return "unlevel" in error.lower() or super().is_harmless(error)

    def check_extender(self, extender: Extender) -> None:
        # Activating a configuration can preset the analyser, with RF on, so the lab does that.
        if name := extender.configuration:
            self.require_active(f"{MILLIMETRE}:CONF:ACT?", name)
            self._check_stored_sources(extender)
        elif _range_name(extender.rf_port) == _range_name(extender.lo_port):
            raise self.refusal("rf_port and lo_port share a source: each needs one")
        elif second := extender.second_module:
            pairs = (extender.rf_port, second.rf_port), (extender.lo_port, second.lo_port)
            if any(_range_name(one) != _range_name(other) for one, other in pairs):
                raise self.refusal(
                    "the modules need the same two sources, such as ports 1 and 2 for RF, "
                    "and 3 and 4 for LO"
                )

    def select_extender(self, extender: Extender) -> None:
        if not extender.configuration:
            self._offset_frequencies(extender)

    def create_trace(self, name: str, parameter: str) -> None:
        self.exchange(f"CALC1:PAR:DEF:EXT '{name}','{parameter}'")

    def hold(self) -> None:
        self.exchange("TRIG:SOUR IMM", "SENS1:SWE:MODE HOLD")

    def channels(self) -> list[str]:
        return unquoted(*self.exchange("SYST:CHAN:CAT?")).split(",")

    def level(self, port: Port) -> float:
        return self.number(*self.exchange(_query(port)))

    def set_level(self, port: Port, level: float) -> None:
        self.exchange("SOUR1:POW:COUP OFF", _command(port, "", f"{level:.15g}"))
        self.confirm_level(port, level)

    def is_switched_off(self, port: int) -> bool:
        return self.ask_if_known(_query(port, ":MODE")) == "OFF"

    def watched_queries(self, *ports: Port) -> list[str]:
        return [*super().watched_queries(), *map(_query, ports)]

    def check_source(self, port: Port) -> None:
        if self._find_source(port) is None:
            sources = ", ".join(map(describe, self._sources()))
            raise self.refusal(
                f"has no {describe(port)}, only {sources}. Give one of "
                'those, or lo_port = "rear" if a test set takes the LO from the rear panel'
            )

    def added_levels(self, port: Port, extender: Extender) -> dict[str, float]:
        loop = self.ask_if_known(_query(port, ":ALC")) or "INT"
        by_receiver = self.ask_if_known(_query(port, ":ALC:REC")) or "0"
        if not loop.startswith("INT") or self.flag(by_receiver):
            cause = f"{describe(port)} is levelled by a receiver or in open loop: choose Internal"
            raise self.refusal(cause)
        corrections = _query(port, ":CORR:OFFS"), _query(port, ":CORR")
        sweep_type, offset, calibrated, sloping, slope = self.ask_about_drive(
            "SENS1:SWE:TYPE?", *corrections, "SOUR1:POW:SLOP:STAT?", "SOUR1:POW:SLOP?"
        )
        # Keysight's help has the level both with and without the offset, so either sign counts.
        added = {"the power offset": abs(self.number(offset))}
        if self.flag(calibrated):
            added["the source power calibration"] = max(self.values(_query(port, ":CORR:DATA")))
        if self.flag(sloping):
            highest = self._highest_source_frequency(port, extender)
            added |= added_by_slope(self.number(slope), highest)
        if levels := self._swept_levels(port, sweep_type):
            added["the swept or segmented power"] = max(levels) - self.level(port)
        if extender.configuration and port in extender.rf_ports:
            added["the test set's offset and slope"] = self._added_by_test_set(extender)
        return added

    def _sources(self) -> list[Port]:
        names = unquoted(*self.exchange("SOUR1:CAT?")).split(",")
        return [port_named(name.strip()) for name in names]

    def _find_source(self, port: Port) -> Port | None:
        wanted = str(port).lower()
        return next((each for each in self._sources() if str(each).lower() == wanted), None)

    def _check_stored_sources(self, extender: Extender) -> None:
        """A configuration can take RF or LO from a generator, whose level would go unchecked."""
        rf_source, lo_source = (self._stored_source(each, extender) for each in ("RF", "LO"))
        if isinstance(rf_source, str):
            cause = f"its configuration takes RF from {rf_source}: only a port's is guarded"
            raise self.refusal(cause)
        lo_ports = {str(module.lo_port).lower() for module in extender.modules}
        if lo_source is not None:
            if lo_ports != {str(lo_source).lower()}:
                raise self.other_lo(lo_source)
        elif self._test_set(extender).startswith(REAR_LO_TEST_SETS):
            # A port that is named in vain does no harm, unless its level is meant to be the LO's.
            if any(module.lo_level is not None for module in extender.modules):
                raise self.other_lo(REAR)
        elif REAR in lo_ports:
            cause = "has no test set that takes the LO from the rear: give its port as lo_port"
            raise self.refusal(cause)

    def _stored_source(self, signal: str, extender: Extender) -> Port | None:
        """The source that the configuration names, if the channel sets that one's level."""
        reply = self.ask_if_known(f'{MILLIMETRE}:FREQ:{signal}:SOUR? "{extender.configuration}"')
        return self._find_source(port_named(unquoted(reply or "")))

    def _test_set(self, extender: Extender) -> str:
        reply = self.ask_if_known(f'{MILLIMETRE}:TSET:NAME? "{extender.configuration}"')
        return unquoted(reply or "")

    def _swept_levels(self, port: Port, sweep_type: str) -> list[float]:
        """The levels that take the place of the port's own, in a power or a segment sweep."""
        queries = []
        if sweep_type.startswith("POW"):
            queries = [_query(port, ":PORT:STAR"), _query(port, ":PORT:STOP")]
        elif sweep_type.startswith("SEGM") and self.flag(*self.exchange("SENS1:SEGM:POW:CONT?")):
            if isinstance(port, str):
                raise self.refusal(f"{port} has a level in each segment")
            queries = [f"SENS1:SEGM{number}:POW{port}?" for number in self.segment_numbers()]
        return [self.number(*self.exchange(query)) for query in queries]

    def _highest_source_frequency(self, port: Port, extender: Extender) -> float:
        """For the slope. Where the help does not say which frequency counts, the higher does."""
        highest = self.highest_frequency(extender)
        if extender.configuration or not self.flag(*self.ask_about_drive("SENS1:FOM?")):
            return highest
        source = f"SENS1:FOM:RANG{self._range_number(_range_name(port))}"
        coupled, *factors = self.ask_about_drive(
            f"{source}:COUP?", *(f"{source}:FREQ:{each}?" for each in ("MULT", "DIV", "OFFS"))
        )
        multiplier, divisor, offset = map(self.number, factors)
        if not self.flag(coupled) or not divisor:
            return max(highest, HIGHEST_WITHOUT_EXTENDER)
        return highest * abs(multiplier / divisor) + abs(offset)

    def _added_by_test_set(self, extender: Extender) -> float:
        """Unless it levels the module's input, a test set makes up for the cable's loss blindly."""
        name = unquoted(*self.ask_about_drive(f"{MILLIMETRE}:CONF:ACT?"))
        if name != extender.configuration:
            return 0.0  # `check_extender` refuses this before RF goes on.
        can_level = self._test_set(extender).startswith(LEVELLING_TEST_SETS)
        if can_level and self.flag(*self.ask_about_drive(f'{MILLIMETRE}:TSET:ALC? "{name}"')):
            return 0.0
        settings = "TSET:POW:OFFS", "TSET:POW:SLOP", "FREQ:RF:MULT"
        replies = self.ask_about_drive(*(f'{MILLIMETRE}:{each}? "{name}"' for each in settings))
        offset, slope, multiplier = map(self.number, replies)
        input_gigahertz = self.highest_frequency(extender) / max(multiplier, 1) / 1e9
        return offset + max(slope, 0) * input_gigahertz

    def _range_number(self, name: str) -> int:
        return int(self.number(*self.exchange(f'SENS1:FOM:RNUM? "{name}"')))

    def _offset_frequencies(self, extender: Extender) -> None:
        """Keysight's order: the factors, then the mode, and only then the waveguide band."""
        assert extender.rf_multiplier
        assert extender.lo_multiplier
        assert extender.intermediate_frequency
        lo_offset = extender.intermediate_frequency / extender.lo_multiplier
        ranges = {
            _range_name(extender.rf_port): (1, extender.rf_multiplier, 0.0),
            "Receivers": (0, 1, extender.intermediate_frequency),
            _range_name(extender.lo_port): (1, extender.lo_multiplier, lo_offset),
        }
        self.exchange("SENS1:FOM OFF", "SENS1:SWE:TYPE LIN")
        self._set_primary_range(*INTERIM_BAND)
        for name, values in ranges.items():
            number = self._range_number(name)
            self.exchange(f"SENS1:FOM:RANG{number}:COUP ON")
            for setting, value in zip(("MULT", "DIV", "OFFS"), values, strict=True):
                self.set_number(f"SENS1:FOM:RANG{number}:FREQ:{setting}", value)
        if not self.flag(*self.exchange("SENS1:FOM ON", "SENS1:FOM?")):
            raise self.refusal("frequency offset mode does not switch on")
        self._set_primary_range(*extender.band)
        self.exchange('SENS1:FOM:DISP:SEL "Primary"')
        for module in extender.modules:
            self.exchange(_command(module.lo_port, ":MODE", "ON"))
        # Port 1's reference receiver gets the module's IF only through its front-panel loop.
        if 1 in extender.rf_ports and self.ask_if_known("ROUT1:PATH:LOOP:R1?"):
            self.exchange("ROUT1:PATH:LOOP:R1 EXT")

    def _set_primary_range(self, start: float, stop: float) -> None:
        self.set_number("SENS1:FOM:RANG1:FREQ:STOP", stop)
        self.set_number("SENS1:FOM:RANG1:FREQ:STAR", start)


def _query(port: Port, setting: str = "") -> str:
    """A front port is the header's suffix. Any other source is named in a last parameter."""
    if isinstance(port, int):
        return f"SOUR1:POW{port}{setting}?"
    return f'SOUR1:POW{setting}? "{port}"'


def _command(port: Port, setting: str, value: str) -> str:
    if isinstance(port, int):
        return f"SOUR1:POW{port}{setting} {value}"
    return f'SOUR1:POW{setting} {value},"{port}"'


def _range_name(port: Port) -> str:
    """The frequency offset range that tunes this source. A generator's has its own name."""
    if isinstance(port, int):
        return "Source" if port <= 2 else "Source2"
    return "Source2" if "src2" in port.lower() else port
