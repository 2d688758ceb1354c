"""A bench of one instrument for each driver, on which every assumption can be tried."""

from collections import deque

import echobench
from echobench.clock import VirtualClock
from echobench.model import overlay
from echobench.simulators import worker
from echobench.simulators.catalog import start_simulators
from echobench.simulators.lab import Lab
from echobench.simulators.launch import SimulatedBench
from echobench.simulators.settings import Simulation
from tests import support

ROLE = "it"
SPEAKER = {"gain": 40, "limits": ["0 V", "400 V"], "bias": "200 V", "bias_source": "daq"}
DISC = {"shape": "disc", "radius": "30 mm", "position": ["500 mm", "0 mm", "0 mm"]}
ZVA_SET_UP = ["SENS:SEGM:ADD", "SOUR:POW:CORR:DATA 'A1',0,1", "SOUR:POW1:CORR:STAT ON"]


def axis(channel, **changes):
    return {
        "controller": ROLE,
        "channel": channel,
        "direction": -1,
        "origin": "50 mm",
        "travel": ["-40 mm", "40 mm"],
        "speed": "4 mm/s",
        "acceleration": "80 mm/s^2",
        "homing_order": 1,
        **changes,
    }


def bench(driver, **changes):
    instrument, table, simulation = {"driver": driver}, {}, {}
    if driver in support.STAGES:
        y, z = "XZ" if driver in ("grbl", "marlin") else "12"
        origin = "-50 mm" if driver == "grbl" else "50 mm"
        table["axes"] = {"y": axis(y, origin=origin), "z": axis(z, origin=origin, held_by="brake")}
    elif driver in support.VNAS:
        instrument = support.bench(driver).to_table()["instruments"]["vna"]
        simulation = {"analyser_commands": ZVA_SET_UP if "zva" in driver else []}
    elif driver == "nanovna":
        simulation = {"instruments": {ROLE: {"stored_calibration": True}}}
    elif driver == "ni-daq":
        instrument |= {"speaker": SPEAKER, "microphone": {}, "radar": {}}
        simulation = {"sonar": {"targets": [DISC]}, "doppler": {}}
    table |= {"instruments": {ROLE: instrument}, "simulation": simulation}
    return echobench.Bench.parse(overlay(table, changes), "bench")


class _Truth:
    """Answers as the simulator's process would."""

    def __init__(self, lab):
        self._lab, self._replies = lab, deque()

    def send(self, question):
        with self._lab.lock:
            self._lab.update()
            self._replies.append(worker._answer(self._lab, question))

    def receive(self):
        return self._replies.popleft()


def simulate_here(described, folder):
    """In this process, because a new one for each of a hundred cases would take minutes."""
    clock, tables = VirtualClock(folder / "clock"), described.model_dump()
    axes = {name: each for name, each in tables["axes"].items() if each}
    lab = Lab(Simulation.parse(described.simulation, "simulation"), clock, axes)
    addresses = start_simulators(lab, tables["instruments"])
    return SimulatedBench(addresses, clock, None, _Truth(lab))
