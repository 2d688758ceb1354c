"""Rohde & Schwarz ZVA and ZNA network analysers."""

from typing import Self

from pydantic import model_validator

from echobench.errors import InputError
from echobench.instruments.extender import Extender, Port, describe
from echobench.instruments.extender_vna import ExtenderVna, ExtenderVnaSettings, added_by_slope
from echobench.instruments.rohde_schwarz import RohdeSchwarzVna
from echobench.instruments.scpi import unquoted

GENERATOR = "generator"
LO_SOURCES: dict[str, tuple[Port, ...]] = {
    "RILI": (3, 4),
    "RILI4": (4,),
    "RILI56": (5, 6),
    "RILE": (GENERATOR,),
}
"""Where the LO comes from, in each of a ZVA's converter set-ups."""


class ZvaSettings(ExtenderVnaSettings):
    @model_validator(mode="after")
    def _names_its_converter(self) -> Self:
        if self.extender and not self.extender.configuration:
            raise InputError("this analyser needs extender.configuration, the converter's type")
        for module in self.extender.modules if self.extender else ():
            if isinstance(module.lo_port, str) and module.lo_port != GENERATOR:
                raise InputError(f'on this analyser lo_port is a number or "{GENERATOR}"')
        return self


class RohdeSchwarzZva(RohdeSchwarzVna[ExtenderVnaSettings], ExtenderVna):
    Settings = ZvaSettings

    def check_extender(self, extender: Extender) -> None:
        # Choosing a converter presets the analyser and raises its levels, so the lab does that.
        name = extender.configuration
        if "ZNA" in self.identity:  # It has a converter type for each port.
            for module in extender.modules:
                self.require_active(f"SENS:FREQ:CONV:DEV{module.rf_port}:NAME?", name)
            return
        self.require_active("SENS:FREQ:CONV:DEV:NAME?", name)
        (wiring,) = self.exchange("SENS:FREQ:CONV:DEV:MODE?")
        if wiring not in LO_SOURCES:
            raise self.refusal(f"has the unknown converter set-up {wiring[:60]!r}")
        if any(module.lo_port not in LO_SOURCES[wiring] for module in extender.modules):
            raise self.other_lo(LO_SOURCES[wiring][0])

    def hold(self) -> None:
        self.exchange("INIT1:CONT 0", "SENS1:SWE:COUN 1")

    def channels(self) -> list[str]:
        return unquoted(*self.exchange("CONF:CHAN:CAT?")).split(",")[::2]

    def level(self, port: Port) -> float:
        """A port's offset either adds to the channel's power (CPAD) or replaces it (ONLY)."""
        power, offset = self.exchange("SOUR1:POW?", f"{_source(port)}:OFFS?")
        value, _, mode = offset.partition(",")
        if mode.strip()[:4] not in ("ONLY", "CPAD"):
            raise self.garbled(offset)
        return self.number(value) + (0 if "ONLY" in mode else self.number(power))

    def set_level(self, port: Port, level: float) -> None:
        self.exchange(f"{_source(port)}:OFFS {level:.15g},ONLY")
        self.confirm_level(port, level)

    def watched_queries(self, *ports: Port) -> list[str]:
        return [*super().watched_queries(1), *(f"{_source(port)}:OFFS?" for port in ports)]

    def added_levels(self, port: Port, extender: Extender) -> dict[str, float]:
        if port == GENERATOR:  # It has no slope and no ALC.
            correction, wave, slope = "SOUR1:POW:CORR:GEN1", "ESRC1", 0.0
        else:
            correction, wave = f"SOUR1:POW{port}:CORR", f"A{port}"
            slope = self.number(*self.ask_about_drive(f"SOUR1:POW{port}:SLOP?"))
            if self.flag(self.ask_if_known(f"SOUR1:POW{port}:ALC?") or "0"):
                cause = f"{describe(port)} is levelled by a receiver: switch its ALC off"
                raise self.refusal(cause)
        sweep_type, offset, calibrated = self.ask_about_drive(
            "SENS1:SWE:TYPE?", f"{correction}:LEV:OFFS?", f"{correction}:STAT?"
        )
        added = {"the cal power offset": self.number(offset)}
        if slope:
            # The manual counts from the sweep's start to the source's frequency. With a converter
            # that can be nearly the whole test-port frequency, and negative.
            added |= added_by_slope(abs(slope), self.highest_frequency(extender))
        if self.flag(calibrated):
            corrections = self.values(f"SOUR1:POW:CORR:DATA? '{wave}'")
            added["the source power calibration"] = max(corrections)
        if sweep_type.startswith(("POW", "SEGM")):
            added["the swept or segmented power"] = self._added_by_sweep(port, sweep_type)
        return added

    def _added_by_sweep(self, port: Port, sweep_type: str) -> float:
        """These sweeps vary the channel's power, which a port with a level of its own ignores."""
        power, offset = self.exchange("SOUR1:POW?", f"{_source(port)}:OFFS?")
        if "ONLY" in offset:
            return 0.0
        if sweep_type.startswith("POW"):
            queries = ["SOUR1:POW:STAR?", "SOUR1:POW:STOP?"]
        else:
            queries = [f"SENS1:SEGM{number}:POW?" for number in self.segment_numbers()]
        levels = (self.number(*self.exchange(query)) for query in queries)
        return max((level - self.number(power) for level in levels), default=0.0)


def _source(port: Port) -> str:
    return "SOUR1:POW:GEN1" if port == GENERATOR else f"SOUR1:POW{port}"
