"""What is assumed of each make of SCPI analyser. These checks switch no RF on."""

import re
from typing import Any

from echobench.instruments.extender import Extender
from echobench.instruments.extender_vna import ExtenderVna
from echobench.instruments.pna import MILLIMETRE, KeysightPna
from echobench.instruments.rohde_schwarz import RohdeSchwarzVna
from echobench.instruments.scpi import unquoted
from echobench.instruments.zva import RohdeSchwarzZva
from echobench.workflows.exercise.analysers import error_after
from echobench.workflows.exercise.assumption import Checklist, NotChecked, Trial, require


def _stored_extender(vna: ExtenderVna) -> Extender:
    extender = vna.settings.extender
    if not (extender and extender.configuration):
        raise NotChecked("the bench names no stored configuration")
    return extender


PNA = Checklist("Keysight PNA", KeysightPna)


@PNA.assumes("drops-rest-of-line", needed=False, only_asks=True)
def _drops_rest_of_line(trial: Trial[KeysightPna]) -> str:
    """After an error, it drops the rest of the line."""
    pna = trial.device
    pna.send("*CLS;:ECHO:BENCH;:ECHO:BENCH")
    errors = [_next_error(pna) for _ in range(2)]
    require(not errors[1], "two wrong commands in one line gave two errors")
    return "two wrong commands in one line gave one error"


def _next_error(pna: KeysightPna) -> float:
    pna.send("SYST:ERR?")
    return pna.number(pna.receive().partition(",")[0])


@PNA.assumes("source-names", only_asks=True)
def _source_names(trial: Trial[KeysightPna]) -> str:
    """A stored configuration names each source as `SOUR:CAT?` does, or calls it internal."""
    pna, name = trial.device, _stored_extender(trial.device).configuration
    listed = unquoted(*pna.exchange("SOUR1:CAT?")).lower().split(",")
    queries = (f'{MILLIMETRE}:FREQ:{signal}:SOUR? "{name}"' for signal in ("RF", "LO"))
    sources = [unquoted(pna.ask_if_known(query) or "") for query in queries]
    if not any(sources):
        raise NotChecked("this firmware does not say")
    seen = f"RF from {sources[0]!r}, LO from {sources[1]!r}"
    known = [
        each.lower() in map(str.strip, listed) or "internal" in each.lower() for each in sources
    ]
    require(all(known), seen)
    return seen


ROHDE_SCHWARZ = Checklist("Rohde & Schwarz analysers", RohdeSchwarzVna)


@ROHDE_SCHWARZ.assumes("one-base-power")
def _one_base_power(trial: Trial[RohdeSchwarzVna[Any]]) -> str:
    """The channel has one base power, whichever port `SOUR:POW<port>` names."""
    vna = trial.device
    vna.make_safe()
    found = vna.number(*vna.exchange("SOUR1:POW1?"))
    other = found - 1 if found > -20 else found + 1
    replies = vna.exchange(f"SOUR1:POW1 {other:g}", "SOUR1:POW2?", f"SOUR1:POW1 {found:.15g}")
    seen = f"port 2 reads {vna.number(*replies):g} dBm after port 1 was set to {other:g} dBm"
    require(abs(vna.number(*replies) - other) < 0.01, seen)
    return seen


@ROHDE_SCHWARZ.assumes("init-ignored", needed=False)
def _init_ignored(trial: Trial[RohdeSchwarzVna[Any]]) -> str:
    """`INIT` during continuous sweeping gives error -213."""
    trial.device.make_safe()
    trial.device.exchange("INIT1:CONT 1")
    error = error_after(trial.device, "INIT1:IMM")
    require(error.startswith("-213"), f"it gives {error}")
    return error


ZVA = Checklist("ZVA and ZNA", RohdeSchwarzZva)


@ZVA.assumes("offset-reply", only_asks=True)
def _offset_reply(trial: Trial[RohdeSchwarzZva]) -> str:
    """`SOUR:POW<port>:OFFS?` gives a number, a comma, and `ONLY` or `CPAD`."""
    (reply,) = trial.device.exchange("SOUR1:POW1:OFFS?")
    require(re.fullmatch(r"[-+.\deE]+, *(ONLY|CPAD)\w*", reply), f"it gives {reply!r}")
    return reply


@ZVA.assumes("converter-name", only_asks=True)
def _converter_name(trial: Trial[RohdeSchwarzZva]) -> str:
    """`SENS:FREQ:CONV:DEV:NAME?` gives the bench's converter type. A ZNA is asked by port."""
    vna, extender = trial.device, _stored_extender(trial.device)
    port = extender.rf_port if "ZNA" in vna.identity else ""
    name = unquoted(*vna.exchange(f"SENS:FREQ:CONV:DEV{port}:NAME?"))
    require(name == extender.configuration, f"it gives {name!r}")
    return name


@ZVA.assumes("converter-level", needed=False, only_asks=True)
def _converter_level(trial: Trial[RohdeSchwarzZva]) -> str:
    """In converter mode the LO has a level of its own, as an offset marked `ONLY`."""
    port = _stored_extender(trial.device).lo_port
    (reply,) = trial.device.exchange(f"SOUR1:POW{port if isinstance(port, int) else ':GEN1'}:OFFS?")
    require("ONLY" in reply, f"it gives {reply!r}")
    return reply


@ZVA.assumes("power-calibration", only_asks=True)
def _power_calibration(trial: Trial[RohdeSchwarzZva]) -> str:
    """A source power calibration reads as one correction in dB for each point."""
    vna, extender = trial.device, trial.device.settings.extender
    port = extender.rf_port if extender else 1
    is_on, points = vna.exchange(f"SOUR1:POW{port}:CORR:STAT?", "SENS1:SWE:POIN?")
    if not vna.flag(is_on):
        raise NotChecked("no power calibration is on")
    values = vna.values(f"SOUR1:POW:CORR:DATA? 'A{port}'")
    seen = f"{len(values)} values for {points} points, up to {max(values):.3g} dB"
    require(len(values) == vna.number(points), seen)
    return seen


@ZVA.assumes("segment-level", only_asks=True)
def _segment_level(trial: Trial[RohdeSchwarzZva]) -> str:
    """`SENS:SEGM<n>:POW?` gives a segment's level."""
    vna = trial.device
    if not vna.segment_numbers():
        raise NotChecked("the analyser has no segments")
    return f"{vna.number(*vna.exchange('SENS1:SEGM1:POW?')):g} dBm"
