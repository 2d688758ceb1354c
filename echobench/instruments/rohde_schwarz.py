"""The commands that Rohde & Schwarz's network analysers have in common."""

from echobench.instruments.scpi_vna import ScpiVna
from echobench.instruments.vna import VnaSettingsT


class RohdeSchwarzVna(ScpiVna[VnaSettingsT]):
    start_sweep = "INIT1:IMM"
    axis_query = "CALC1:DATA:STIM?"
    catalog_query = "CALC1:PAR:CAT?"

    def create_trace(self, name: str, parameter: str) -> None:
        self.exchange(f"CALC1:PAR:SDEF '{name}','{parameter}'")

    def is_switched_off(self, port: int) -> bool:
        return not self.flag(self.ask_if_known(f"SOUR1:POW{port}:STAT?") or "1")
