"""Every checklist, and those that apply to a driver. The manual's table is made from them."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch
from echobench.instruments.logged import Sensor
from echobench.workflows.exercise import analysers, cameras, controllers, daq, makes, pocket, stages
from echobench.workflows.exercise.assumption import Checklist, Trial

INSTRUMENT = Checklist("Every instrument", Device)
SENSOR = Checklist("Every logged sensor", Sensor, "It is read once.")


@INSTRUMENT.assumes("connects")
def connects(trial: Trial[Device[Any]]) -> str:
    """It answers, and is set up as the bench and the driver need. Plain `doctor` checks this."""
    station, device = trial.station, trial.device
    try:
        station.connect(device.role)
    except Glitch:  # as a scan does, because opening a port restarts some instruments
        station.connect(device.role)
    return "; ".join([device.identity, *device.examine()])


@SENSOR.assumes("reading")
def _reading(trial: Trial[Sensor[Any]]) -> str:
    """It gives what its own display shows. You are asked."""
    sensor = trial.device
    seen = ", ".join(f"{name} = {sensor.read(name):.6g}" for name in sensor.settings.read)
    answer = trial.person.ask(f"{sensor.role}: does it show {seen}?", lambda simulator: None)
    return stages.as_seen({seen: answer}, "its display shows otherwise")


BUILT_IN = (
    INSTRUMENT,
    *(stages.STAGE, controllers.ESP, controllers.GCS, controllers.GRBL, controllers.MARLIN),
    *(analysers.SCPI, analysers.EXTENDER, analysers.ANALYSER),
    *(makes.PNA, makes.ROHDE_SCHWARZ, makes.ZVA),
    *(pocket.POCKET, pocket.SHELL, pocket.V2, pocket.LITE),
    *(daq.DAQ, cameras.CAMERA, cameras.O3D, SENSOR),
)


@cache
def _of_plug_ins() -> list[Checklist]:
    return [entry.load() for entry in entry_points(group="echobench.checklists")]


def checklists_of(driver: type) -> list[Checklist]:
    return [each for each in (*BUILT_IN, *_of_plug_ins()) if issubclass(driver, each.driver)]


def manual_table() -> str:
    rows = ["| Instrument | Name | Assumption | If it is broken |", "|---|---|---|---|"]
    for checklist in BUILT_IN:
        for each in checklist.assumptions:
            cost = "do not scan" if each.needed else "scans still work"
            rows.append(f"| {checklist.title} | `{each.name}` | {each.statement} | {cost} |")
    return "\n".join(rows) + "\n"
