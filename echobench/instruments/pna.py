"""Keysight PNA and PNA-X network analysers."""

from echobench.instruments.errors import InstrumentError
from echobench.instruments.scpi import unquoted
from echobench.instruments.vna import Extender, Vna


class KeysightPna(Vna):
    start_sweep = "SENS1:SWE:MODE SING"
    abort_sweep = ("ABOR",)
    axis_query = "CALC1:X?"
    catalog_query = "CALC1:PAR:CAT:EXT?"

    def check_extender(self, extender: Extender) -> None:
        # Activating a configuration can preset the analyser, with RF on, so the lab does that.
        if name := extender.configuration:
            self.require_active("SYST:CONF:MWAV:CONF:ACT?", name)

    def select_extender(self, extender: Extender) -> None:
        if not extender.configuration:
            self._offset_frequencies(extender)

    def create_trace(self, name: str, parameter: str) -> None:
        self.exchange(f"CALC1:PAR:DEF:EXT '{name}','{parameter}'")

    def hold(self) -> None:
        # An unlevelled source reaches the error queue only when asked for.
        self.exchange("TRIG:SOUR IMM", "SENS1:SWE:MODE HOLD", "SYST:ERR:REP:SUNL 1")

    def channels(self) -> list[str]:
        return unquoted(*self.exchange("SYST:CHAN:CAT?")).split(",")

    def level(self, port: int) -> float:
        return self.number(*self.exchange(f"SOUR1:POW{port}?"))

    def set_level(self, port: int, level: float) -> None:
        self.exchange("SOUR1:POW:COUP OFF")
        self.set_number(f"SOUR1:POW{port}", level)

    def _offset_frequencies(self, extender: Extender) -> None:
        assert extender.rf_multiplier
        assert extender.lo_multiplier
        assert extender.intermediate_frequency
        ranges = {
            "Source": (1, extender.rf_multiplier, 0.0),
            "Receivers": (0, 1, extender.intermediate_frequency),
            "Source2": (
                1, extender.lo_multiplier, extender.intermediate_frequency / extender.lo_multiplier
            ),
        }  # fmt: skip
        # The sources' frequencies must be in range at the moment that the mode goes on.
        self.exchange("SENS1:FOM OFF")
        self.set_number("SENS1:FOM:RANG1:FREQ:STOP", extender.band[1])
        self.set_number("SENS1:FOM:RANG1:FREQ:STAR", extender.band[0])
        for name, values in ranges.items():
            number = int(self.number(*self.exchange(f'SENS1:FOM:RNUM? "{name}"')))
            self.exchange(f"SENS1:FOM:RANG{number}:COUP ON")
            for setting, value in zip(("MULT", "DIV", "OFFS"), values, strict=True):
                self.set_number(f"SENS1:FOM:RANG{number}:FREQ:{setting}", value)
        self.exchange('SENS1:FOM:DISP:SEL "Primary"', f"SOUR1:POW{extender.lo_port}:MODE ON")
        if not self.flag(*self.exchange("SENS1:FOM ON", "SENS1:FOM?")):
            raise InstrumentError(self.role, "frequency offset mode does not switch on")
