"""Benches with a pocket analyser, and what they should measure."""

from contextlib import contextmanager

import numpy as np

import echobench
from echobench.model import overlay
from echobench.workflows.benches import parse_bench
from tests.support import C

POCKET_VNAS = ("nanovna", "nanovna-v2", "litevna")
CLOSE = 2e-3
POINT = (0.2, 0.0, 0.0)
SWEEP = {"start": "1 GHz", "stop": "1.5 GHz", "points": 51, "if_bandwidth": "1 kHz"}


def plan(**changes):
    aperture = {
        "y": {"start": "40 mm", "stop": "100 mm", "step": "30 mm"},
        "z": {"start": "0 mm", "stop": "50 mm", "step": "50 mm"},
        "settle": "0 s",
    }
    table = {"rig": "thz", "aperture": aperture, "sweep": SWEEP}
    return echobench.ThzPlan.parse(overlay(table, changes), "plan")


def sweep(**changes):
    return plan(sweep=changes).sweep


def bench(driver, timeout="3 s", options=None, **changes):
    """A strong point reflector, seen without noise, flaws or a beam."""
    table = echobench.load_bench("sim:thz-point").to_table()
    table["instruments"]["vna"] = {"driver": driver, "timeout": timeout}
    objects = [{"position": [f"{each} m" for each in POINT]}]
    scene = {"objects": objects, "noise": False, "antenna": {"beam": False}}
    table = overlay(table, {"simulation": {"scene": scene, "instruments": {"vna": options or {}}}})
    return parse_bench(overlay(table, changes), "bench")


@contextmanager
def connected(described):
    with (
        echobench.simulate(described) as simulator,
        echobench.connect(described, simulator=simulator) as station,
    ):
        yield station, simulator


def measure(vna):
    vna.trigger()
    vna.finish()
    return vna.fetch()


def raw_reflection(frequencies, position):
    """The point's echo in closed form, through the simulator's antenna and error terms."""
    from echobench.simulators.nanovna.analyser import as_received, vivaldi
    from echobench.simulators.thz.world import MIRROR_ECHO

    distance = np.linalg.norm(np.subtract(position, POINT))
    echo = MIRROR_ECHO * np.exp(-4j * np.pi * frequencies * distance / C) / distance**2
    own, coupling = vivaldi(frequencies)
    return as_received(frequencies, own + coupling * echo, 0 * own, own)[0]


def worst_error(run):
    """Neighbouring positions differ by more than 0.05."""
    frequencies, positions = run.read("frequencies_hz"), run.read("positions_m")
    truth = [raw_reflection(frequencies, position) for position in positions]
    return np.abs(run.read("sweeps") - truth).max()
