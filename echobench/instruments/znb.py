"""Rohde & Schwarz ZNB, ZNL and ZNLE network analysers, which work no extender."""

from echobench.errors import InputError
from echobench.instruments.extender import Port
from echobench.instruments.rohde_schwarz import RohdeSchwarzVna
from echobench.instruments.scpi_vna import HIGHEST_WITHOUT_EXTENDER
from echobench.instruments.vna import Sweep, VnaSettings
from echobench.units import FREQUENCY


class ZnbSettings(VnaSettings):
    def check(self, sweep: Sweep) -> None:
        # The analyser itself refuses what is outside its own, narrower band.
        if sweep.stop > HIGHEST_WITHOUT_EXTENDER:
            stop = FREQUENCY.format(sweep.stop)
            raise InputError(f"a sweep to {stop} needs an extender, which a ZNB or ZNL cannot work")


class RohdeSchwarzZnb(RohdeSchwarzVna[ZnbSettings]):
    Settings = ZnbSettings

    def hold(self) -> None:
        # Other channels stay, but stop sweeping. Channel 1 may have been left out of the sweeps.
        self.exchange("INIT:CONT:ALL OFF", "CONF:CHAN1:MEAS ON")
        self.exchange("TRIG1:SOUR IMM", "SENS1:SWE:COUN 1")

    def level(self, port: Port) -> float:
        """The channel's power, which all ports share."""
        return self.number(*self.exchange("SOUR1:POW?"))

    def set_level(self, port: Port, level: float) -> None:
        self.set_number("SOUR1:POW", level)

    def watched_queries(self, *ports: Port) -> list[str]:
        return [*super().watched_queries(), "SOUR1:POW?"]
