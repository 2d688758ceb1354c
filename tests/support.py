"""Small plans and benches, and an independent answer for what the point bench measures."""

import subprocess
import sys

import numpy as np

import echobench
from echobench.model import overlay
from echobench.workflows.benches import parse_bench

VNAS = ("keysight-pna", "rohde-schwarz-zva")
ZNB = "rohde-schwarz-znb"
"""Unlike VNAS, it works no extender."""
STAGES = ("newport-esp", "pi-gcs2", "grbl", "marlin")
C = 299_792_458.0
PLAN = {
    "rig": "thz",
    "aperture": {
        "y": {"start": "30 mm", "stop": "34 mm", "step": "1 mm"},
        "z": {"start": "20 mm", "stop": "23 mm", "step": "1 mm"},
    },
    "sweep": {"start": "325 GHz", "stop": "500 GHz", "points": 201, "if_bandwidth": "10 kHz"},
}


def plan(**changes):
    return echobench.ThzPlan.parse(overlay(PLAN, changes), "plan")


def bench(vna=VNAS[0], stage=STAGES[0], timeout="3 s", **changes):
    """sim:thz-point on any pair of drivers."""
    table = echobench.load_bench("sim:thz-point").to_table()
    table["instruments"]["vna"].update(driver=vna, timeout=timeout)
    table["instruments"]["vna"]["extender"]["lo_port"] = 3 if vna == VNAS[0] else 4
    if vna == ZNB:
        del table["instruments"]["vna"]["extender"]
    table["instruments"]["stage"] = {"driver": stage, "timeout": timeout}
    if stage in ("grbl", "marlin"):
        for name, axis in table["axes"].items():
            axis.update(channel=name, homing_order=1)
    if stage == "marlin":
        table["simulation"]["instruments"] = {"stage": {"steps_per_mm": [1000] * 3}}
    return parse_bench(overlay(table, changes), "bench")


def faulty(instrument, kind, after, vna=VNAS[0], stage=STAGES[0], **details):
    fault = {"instrument": instrument, "kind": kind, "after": after, **details}
    return bench(vna, stage, "0.4 s", simulation={"faults": [fault]})


def real(simulated, simulator):
    """The same bench as a lab would write it, pointed at a running simulator."""
    table = simulated.to_table()
    del table["simulation"]
    for role, address in simulator.addresses.items():
        table["instruments"][role]["address"] = address
    return parse_bench(table, "bench")


def phase_errors(run, target=(1.0, 0.0, 0.0)):
    """Each finished sweep's phase against exp(-j 4 pi f R / c), in radians."""
    done = run.done()
    distance = np.linalg.norm(run.read("positions_m", done) - target, axis=1)
    expected = np.exp(-4j * np.pi * np.outer(distance, run.read("frequencies_hz")) / C)
    return np.angle(run.read("sweeps", done) / expected)


def assert_complete_and_true(run):
    assert len(run.intact()) == len(run)
    # Neighbouring positions differ by 0.3 rad or more.
    assert np.sqrt((phase_errors(run) ** 2).mean(axis=1)).max() < 0.1


def stop_after(points):
    control = echobench.Control()
    control.on_progress = lambda progress: progress.done >= points and control.stop()
    return control


def kinds(run):
    return [event["kind"] for event in run.events()]


def write(path, model):
    path.write_text(model.to_toml(), encoding="utf-8")
    return path


def command(*arguments, cwd=None):
    line = [sys.executable, "-m", "echobench", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd, stdin=subprocess.DEVNULL)
