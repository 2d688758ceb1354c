"""Rohde & Schwarz ZVA and ZNA network analysers."""

from typing import Self

from pydantic import model_validator

from echobench.errors import InputError
from echobench.instruments.errors import InstrumentError
from echobench.instruments.scpi import unquoted
from echobench.instruments.vna import Extender, Vna, VnaSettings


class ZvaSettings(VnaSettings):
    @model_validator(mode="after")
    def _names_its_converter(self) -> Self:
        if self.extender and not self.extender.configuration:
            raise InputError("this analyser needs extender.configuration, the converter's type")
        return self


class RohdeSchwarzZva(Vna):
    Settings = ZvaSettings
    start_sweep = "INIT1:IMM"
    axis_query = "CALC1:DATA:STIM?"
    catalog_query = "CALC1:PAR:CAT?"

    def check_extender(self, extender: Extender) -> None:
        # Choosing a converter presets the analyser and raises its levels, so the lab does that.
        self.require_active("SENS:FREQ:CONV:DEV:NAME?", extender.configuration)

    def create_trace(self, name: str, parameter: str) -> None:
        self.exchange(f"CALC1:PAR:SDEF '{name}','{parameter}'")

    def hold(self) -> None:
        self.exchange("INIT1:CONT 0", "SENS1:SWE:COUN 1")

    def channels(self) -> list[str]:
        return unquoted(*self.exchange("CONF:CHAN:CAT?")).split(",")[::2]

    def level(self, port: int) -> float:
        """A port's offset either adds to the channel's power (CPAD) or replaces it (ONLY)."""
        power, offset = self.exchange("SOUR1:POW?", f"SOUR1:POW{port}:OFFS?")
        value, _, mode = offset.partition(",")
        if mode.strip()[:4] not in ("ONLY", "CPAD"):
            raise self.garbled(offset)
        return self.number(value) + (0 if "ONLY" in mode else self.number(power))

    def set_level(self, port: int, level: float) -> None:
        self.exchange(f"SOUR1:POW{port}:OFFS {level:.15g},ONLY")
        if abs((actual := self.level(port)) - level) > 0.006:
            raise InstrumentError(self.role, f"port {port} gives {actual:g} dBm, not {level:g}")

    def watched_queries(self, *ports: int) -> list[str]:
        return [*super().watched_queries(1), *(f"SOUR1:POW{port}:OFFS?" for port in ports)]
