"""Scans through injected faults and kills, on every pair of analyser and stage driver.

    python benchmarks/soak.py [--faults 1000] [--kills 100] [--seed 0]

The simulators outlive each scanning process, as instruments do. Every finished sweep is compared
with the simulator's noise-free one for its position. Exits with 1 if anything is wrong.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, product
from pathlib import Path

import numpy as np

import echobench
from echobench.clock import VirtualClock
from echobench.model import overlay
from echobench.simulators.catalog import SERVERS
from echobench.simulators.launch import SimulatedBench
from echobench.simulators.settings import Simulation
from echobench.simulators.thz.world import World

VNAS = ("keysight-pna", "rohde-schwarz-zva")
STAGES = ("newport-esp", "pi-gcs2", "grbl")
PLAN = echobench.ThzPlan.build(
    aperture={
        "y": {"start": "10 mm", "stop": "29 mm", "step": "1 mm"},
        "z": {"start": "10 mm", "stop": "24 mm", "step": "1 mm"},
    },
    sweep={"start": "325 GHz", "stop": "500 GHz", "points": 201, "if_bandwidth": "10 kHz",
           "averages": 2, "power": "2 dBm"},
)  # fmt: skip
RATES = {"reboot": 0.0007, "stall": 0.004, "limit-switch": 0.004, "early-stopped": 0.03,
         "garbage-sweep": 0.02, "stale-sweep": 0.02, "unterminated-block": 0.01}  # fmt: skip
LINK_RATE = 0.001
# GRBL counts steps and measures nothing, so its stall leaves no sign on the wire.
UNDETECTABLE = {("grbl", "stall")}
NOISE = 10 ** (-85 / 20) / np.sqrt(PLAN.sweep.averages)
MOST_SITTINGS = 25


def make_bench(vna: str, stage: str, seed: int) -> echobench.Bench:
    drivers = {"vna": vna, "stage": stage}
    faults = [
        {"kind": kind, "instrument": role, "rate": RATES.get(kind, LINK_RATE), "delay": "0.3 s"}
        for role, driver in drivers.items()
        for kind in SERVERS[driver].faults
        if (driver, kind) not in UNDETECTABLE
    ]
    changes = {
        "instruments": {role: {"driver": d, "timeout": "0.2 s"} for role, d in drivers.items()},
        "simulation": {
            "seed": seed,
            "faults": faults,
            "scene": {"objects": [{"kind": "point", "position": ["0.4 m", "-20 mm", "-20 mm"]}]},
        },
    }
    changes["instruments"]["vna"]["extender"] = {
        "lo_port": 3 if vna == "keysight-pna" else 4,
        "lo_level": "2 dBm",
    }
    if stage == "grbl":
        changes["axes"] = {name: {"channel": name, "homing_order": 1} for name in "yz"}
    table = overlay(echobench.load_bench("sim:thz-point").to_table(), changes)
    return echobench.Bench.parse(table, "the soak's bench")


def sitting(job: dict) -> None:
    """One scanning process. Its operator agrees to home whenever asked."""
    bench, path = make_bench(*job["bench"]), Path(job["run"])
    simulator = SimulatedBench(job["addresses"], VirtualClock(Path(job["clock"])), None, None)
    control = echobench.Control(may_home=lambda cause: True)
    print(flush=True)
    try:
        with echobench.connect(bench, simulator=simulator) as station:
            if path.exists():
                echobench.resume(path, station, control=control)
            else:
                echobench.run(PLAN, station, path, control=control)
    except echobench.EchobenchError as error:
        print(error)


def soak_one_run(vna, stage, seed, path, kills, tally) -> list[str]:
    bench, chance, problems = make_bench(vna, stage, seed), random.Random(seed), []
    scene = Simulation.parse(bench.simulation, "simulation").scene
    truth = World(scene.model_copy(update={"noise": False})).sweeps(
        PLAN.poses()[:, :3], PLAN.sweep.frequencies, PLAN.sweep.if_bandwidth
    )
    if rms(np.diff(truth, axis=0)).min() < 3 * NOISE:
        problems.append("neighbouring sweeps are too alike for this check to mean anything")
    with echobench.simulate(bench) as simulator:
        job = {"bench": [vna, stage, seed], "run": str(path), "addresses": simulator.addresses,
               "clock": str(simulator.clock_path)}  # fmt: skip
        kept = 0
        for _ in range(MOST_SITTINGS):
            command = [sys.executable, __file__, "--sitting", json.dumps(job)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
                child.stdout.readline()
                if killed := kills > 0:
                    time.sleep(chance.uniform(0, 1.5))
                    killed = child.poll() is None
                    child.kill()
                    kills -= 1
                cause = child.stdout.read().strip()
            tally["kills"] += killed
            if not killed:
                problems += after_a_clean_exit(child.returncode, cause, simulator, tally)
            if not path.exists():
                continue
            run = echobench.Run(path)
            done = run.done()
            if len(run.intact()) != len(done) or len(done) < kept:
                problems.append("finished points were lost or damaged")
            wrong = done[rms(run.read("sweeps", done) - truth[done]) > 1.5 * NOISE]
            problems += [f"point {index} is marked done, and is wrong" for index in wrong]
            if (kept := len(done)) == len(run):
                break
        else:
            problems.append(f"not complete after {MOST_SITTINGS} sittings: {cause}")
        tally["points"] += kept
        for event in simulator.events():
            if event.get("injected"):
                tally["faults"] += 1
                tally[f"  {event['kind']}"] += 1
            # A restart, a stall or a limit alarm cuts the motor's power whatever a driver does.
            elif event["kind"] != "axis-dropped" or event["cause"] in ("command", "idle"):
                problems.append(f"harm: {event}")
    return [f"{vna}, {stage}, seed {seed}: {problem}" for problem in dict.fromkeys(problems)]


def after_a_clean_exit(status, cause, simulator, tally) -> list[str]:
    tally["stops with a cause"] += bool(cause)
    if status or "\n" in cause:
        return [f"ended without a clear cause (status {status})"]
    # A stop needs a moment to brake. An instrument that never answered was never switched on.
    simulator.clock.sleep(0.5)
    state = simulator.state()
    if not cause and (state["moving"] or state["rf_on"]):
        return [f"left unsafe: {state}"]
    return []


def rms(sweeps):
    return np.sqrt((np.abs(sweeps) ** 2).mean(axis=1))


def soak(faults: int, kills: int, seed: int, pairs) -> tuple[Counter, list[str]]:
    tally, problems = Counter(), []
    kills_each = min(5, -(-kills // len(pairs)))
    with tempfile.TemporaryDirectory() as folder:
        for number, (vna, stage) in enumerate(cycle(pairs)):
            if number >= len(pairs) and tally["faults"] >= faults and tally["kills"] >= kills:
                break
            path = Path(folder, f"{number}.h5")
            problems += soak_one_run(vna, stage, seed + number, path, kills_each, tally)
            tally["runs"] += 1
    return tally, problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sitting", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.sitting:
        return sitting(options.sitting)
    tally, problems = soak(options.faults, options.kills, options.seed, [*product(VNAS, STAGES)])
    for name, count in sorted(tally.items(), key=lambda item: (item[0][0] == " ", item[0])):
        print(f"{name}: {count}")
    print(*problems, f"problems: {len(problems)}", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
