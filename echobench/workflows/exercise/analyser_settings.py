"""The settings of a SCPI analyser that an exercise changes, and how they are put back."""

from typing import Any

from echobench.instruments.extender import Port
from echobench.instruments.pna import KeysightPna
from echobench.instruments.scpi import unquoted
from echobench.instruments.scpi_vna import OUR_TRACE, ScpiVna
from echobench.instruments.vna import source_ports
from echobench.instruments.znb import RohdeSchwarzZnb
from echobench.instruments.zva import RohdeSchwarzZva
from echobench.workflows.exercise.assumption import Undo, put_back

SWEEP = (
    *("SENS1:SWE:TYPE", "SENS1:FREQ:STAR", "SENS1:FREQ:STOP", "SENS1:SWE:POIN", "SENS1:BWID"),
    *("SENS1:AVER", "SENS1:CORR:STAT", "CALC1:PAR:SEL", "FORM", "FORM:BORD"),
)
PNA_RANGES = 2, 3, 4


def ports_in_use(vna: ScpiVna[Any]) -> list[Port]:
    if extender := getattr(vna.settings, "extender", None):
        return [port for _, port, _ in extender.inputs]
    return list(source_ports(["S11", *vna.catalog().values()]))


def _settings(vna: ScpiVna[Any]) -> list[str]:
    """In the order in which they go back. The output is not among them: it stays off."""
    if isinstance(vna, KeysightPna):
        return [*_offset_settings(vna), *SWEEP, "SOUR1:POW:COUP", "TRIG:SOUR", "SENS1:SWE:MODE"]
    if isinstance(vna, RohdeSchwarzZva):
        sources = (port if isinstance(port, int) else ":GEN1" for port in ports_in_use(vna))
        levels = ["SOUR1:POW", *(f"SOUR1:POW{source}:OFFS" for source in sources)]
        return [*SWEEP, *levels, "SENS1:SWE:COUN", "INIT1:CONT"]
    if isinstance(vna, RohdeSchwarzZnb):
        channels = unquoted(*vna.exchange("CONF:CHAN:CAT?")).split(",")[::2]
        running = [f"INIT{int(vna.number(number))}:CONT" for number in channels]
        return [*SWEEP, "SENS1:SWE:COUN", "TRIG1:SOUR", "CONF:CHAN1:MEAS", *running]
    return list(SWEEP)


def _offset_settings(pna: KeysightPna) -> list[str]:
    """The driver sets these for an extender that has no stored configuration."""
    extender = pna.settings.extender
    if not extender or extender.configuration:
        return []
    names = "FREQ:MULT", "FREQ:DIV", "FREQ:OFFS", "COUP"
    ranges = [f"SENS1:FOM:RANG{number}:{name}" for number in PNA_RANGES for name in names]
    # A named source's setting takes the name after the value, so it stays as a scan sets it.
    ports = {port for port in ports_in_use(pna) if isinstance(port, int)}
    modes = [f"SOUR1:POW{port}:MODE" for port in sorted(ports)]
    return ["SENS1:FOM", *ranges, "SENS1:FOM:DISP:SEL", *modes, "ROUT1:PATH:LOOP:R1"]


def remember(vna: ScpiVna[Any]) -> Undo:
    def read(setting: str) -> str:
        return vna.ask_if_known(f"{setting}?") or ""

    def write(setting: str, value: str) -> None:
        with vna.explaining_glitches():
            vna.exchange(f"{setting} {value}")

    levels = {port: vna.level(port) for port in ports_in_use(vna)}
    traces = vna.catalog()
    found = {setting: value for setting in _settings(vna) if unquoted(value := read(setting))}

    def undo() -> list[str]:
        vna.make_safe()
        for port, level in levels.items():
            if vna.level(port) != level:
                vna.set_level(port, level)
        for name in vna.catalog():
            if name.startswith(OUR_TRACE) and name not in traces:
                write("CALC1:PAR:DEL", f"'{name}'")
        return put_back(found, read, write)

    return undo
