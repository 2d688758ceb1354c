"""The simulators that are installed. Each registers under the name of the driver that it serves."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points

from echobench.errors import InputError
from echobench.simulators.lab import Lab
from echobench.simulators.settings import Table
from echobench.simulators.stage import Controller
from echobench.simulators.wire import Device

GROUP = "echobench.simulators"


def has_simulator(driver: str) -> bool:
    return driver in entry_points(group=GROUP).names


@cache
def find_simulator(driver: str) -> type[Device]:
    """Loads its physics, which can take seconds."""
    simulator: type[Device] = entry_points(group=GROUP)[driver].load()
    return simulator


def start_simulators(lab: Lab, instruments: Mapping[str, Table]) -> dict[str, str]:
    """Serve these tables of a bench's `[instruments]`, and return the address of each role."""
    kinds = {role: find_simulator(table["driver"]) for role, table in instruments.items()}
    stages = [role for role, kind in kinds.items() if issubclass(kind, Controller)]
    for role in lab.simulation.stages:
        _require(role, stages, "simulation.stages", "stage")
    for role in lab.simulation.instruments:
        _require(role, list(kinds), "simulation.instruments", "instrument")
    for role in lab.simulation.broken:
        _require(role, list(kinds), "simulation.broken", "instrument")
    for fault in lab.simulation.faults:
        _require(fault.instrument, list(kinds), f"the {fault.kind} fault", "instrument")
    addresses = {}
    for role, kind in kinds.items():
        lab.devices[role] = device = kind(role, lab, instruments[role])
        addresses[role] = device.listen()
    lab.started = lab.now()
    return addresses


def _require(role: str, roles: list[str], source: str, what: str) -> None:
    if role not in roles:
        has = f"the bench has {', '.join(roles) or 'none'}"
        raise InputError(f"{source} names {role!r}, which is not a simulated {what}: {has}")
