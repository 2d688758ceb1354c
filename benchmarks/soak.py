"""Scans through injected faults and accidents, on every analyser, protocol and stage driver.

    python benchmarks/soak.py [--rounds 1] [--seed 0] [--vna litevna]

The simulators outlive each scanning process, as instruments do. Every finished sweep of each
S-parameter is compared with the simulator's noise-free one for its position.
Exits with 1 if anything is wrong.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle, islice, product
from pathlib import Path

import numpy as np
import psutil

import echobench
from echobench.clock import VirtualClock
from echobench.model import overlay
from echobench.simulators.catalog import find_simulator
from echobench.simulators.launch import SimulatedBench
from echobench.simulators.nanovna.analyser import as_received, vivaldi
from echobench.simulators.settings import Simulation
from echobench.simulators.thz.world import World

VNAS = ("keysight-pna", "rohde-schwarz-zva", "rohde-schwarz-znb")
LO_PORTS = {"keysight-pna": 3, "rohde-schwarz-zva": 4}
"""Of the analysers that get two extender modules."""
POCKET_VNAS = ("nanovna", "nanovna-v2", "litevna")
"""Each is soaked on a printer. No command switches their RF off."""
PROTOCOLS = ("socket", "vxi-11", "hislip")
STAGES = ("newport-esp", "pi-gcs2", "grbl", "marlin")
PLAN = echobench.ThzPlan.build(
    aperture={
        "y": {"start": "10 mm", "stop": "29 mm", "step": "1 mm"},
        "z": {"start": "10 mm", "stop": "19 mm", "step": "1 mm"},
    },
    sweep={
        "start": "325 GHz",
        "stop": "500 GHz",
        "points": 201,
        "if_bandwidth": "10 kHz",
        "averages": 2,
        "power": "2 dBm",
        "parameters": ["S11", "S21", "S22"],
    },
)
POCKET_SWEEP = {"start": 1e9, "stop": 1.5e9, "points": 51, "if_bandwidth": 500, "averages": 2}
POCKET_PLAN = echobench.ThzPlan.build(
    aperture=PLAN.aperture, sweep=POCKET_SWEEP | {"parameters": ["S11", "S21"]}
)
POINTS = len(PLAN.poses())
RATES = {
    "reboot": 0.0007,
    "stall": 0.004,
    "limit-switch": 0.004,
    "early-stopped": 0.03,
    "corrupted-line": 0.02,
    "garbage-sweep": 0.02,
    "stale-sweep": 0.02,
    "overrun": 0.02,
    "unterminated-block": 0.01,
}
LINK_RATE = 0.001
# GRBL and Marlin count steps and measure nothing, so a stall leaves no sign on the wire.
UNDETECTABLE = {("grbl", "stall"), ("marlin", "stall")}
HIDDEN_DRIVES = {
    "keysight-pna": [
        "SOUR:POW:SLOP 0.03;SLOP:STAT ON",
        "SOUR:POW1:CORR:OFFS 12",
        "SOUR:POW1:CORR:DATA 0,12,0;STAT ON",
        "SOUR:POW2:CORR:OFFS 6",
    ],
    "rohde-schwarz-zva": [
        "SOUR:POW1:SLOP 1",
        "SOUR:POW1:CORR:LEV:OFFS 12",
        "SOUR:POW2:CORR:LEV:OFFS 6",
    ],
}
"""What a lab may have left on its analyser. Each takes the plan's drive over the limit."""

FILE_ACCIDENTS = ["file cut", "file overwritten"]
ACCIDENTS = ["closed pipe", "second shell"]
if sys.platform != "win32":
    FILE_ACCIDENTS += ["file replaced", "file deleted"]
    ACCIDENTS += ["SIGQUIT", "Ctrl-Z", "frozen instruments"]
ACCIDENTS += FILE_ACCIDENTS
KILLS_TO_A_RUN, ACCIDENTS_TO_A_RUN = 3, 4
MOST_SESSIONS = 25
SLOWEST = "slowest Ctrl-C with frozen instruments, s"
SLOWEST_ALLOWED = 15
"""A halt waits 4 s for the instruments, and PyVISA-py another 5 s for VXI-11 at exit."""
NOT_SAFE = "could not be made safe"


def plan_for(vna) -> echobench.ThzPlan:
    if vna in POCKET_VNAS:
        return POCKET_PLAN
    band = {} if vna in LO_PORTS else {"start": "8 GHz", "stop": "20 GHz"}
    return echobench.ThzPlan.parse(overlay(PLAN.to_table(), {"sweep": band}), "the soak's plan")


def true_sweeps(vna, scene):
    """Of each array of the run."""
    plan, world = plan_for(vna), World(scene.model_copy(update={"noise": False}))
    frequencies = plan.sweep.frequencies
    scan = PLAN.poses()[:, :3], frequencies, plan.sweep.if_bandwidth
    sweeps = [world.sweeps(*scan, parameter=each.parameter) for each in plan.sweep.parameters]
    if vna in POCKET_VNAS:
        own, coupling = vivaldi(frequencies)
        sweeps = as_received(frequencies, own + coupling * sweeps[0], coupling * sweeps[1], own)
    return dict(zip(plan.columns(), sweeps, strict=True))


def make_bench(vna, protocol, stage, seed, **simulation) -> echobench.Bench:
    drivers = {"vna": vna, "stage": stage}
    faults = [
        {"kind": kind, "instrument": role, "rate": RATES.get(kind, LINK_RATE), "delay": "0.3 s"}
        for role, driver in drivers.items()
        for kind in find_simulator(driver).faults
        if (driver, kind) not in UNDETECTABLE
    ]
    changes = {
        "instruments": {role: {"driver": d, "timeout": "0.2 s"} for role, d in drivers.items()},
        "simulation": {
            "seed": seed,
            "protocol": protocol,
            "faults": faults,
            "scene": {
                "objects": [{"kind": "point", "position": ["0.2 m", "-20 mm", "-20 mm"]}],
                "second_module": {"offset": ["0 mm", "10 mm", "0 mm"], "faces": "ahead"},
            },
            **simulation,
        },
    }
    if lo_port := LO_PORTS.get(vna):
        second = {"rf_limit": "5 dBm", "lo_limit": "5 dBm", "lo_port": lo_port}
        extender = {"lo_port": lo_port, "lo_level": "2 dBm", "second_module": second}
        changes["instruments"]["vna"]["extender"] = extender
    if stage in ("grbl", "marlin"):
        changes["axes"] = {name: {"channel": name, "homing_order": 1} for name in "yz"}
    table = overlay(echobench.load_bench("sim:thz-point").to_table(), changes)
    if not lo_port:
        del table["instruments"]["vna"]["extender"]
    return echobench.Bench.parse(table, "the soak's bench")


def session(job: dict) -> None:
    """One scanning process. Its operator agrees to home whenever asked.

    It prints the number of finished points, and leaves the reason why it ended in a file.
    """
    # A shell starts a background job with these two ignored, and a scan would leave them so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32":
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    bench, path = make_bench(*job["bench"]), Path(job["run"])
    simulator = SimulatedBench(job["addresses"], VirtualClock(Path(job["clock"])), None, None)

    def report(progress):
        print(progress.done, flush=True)
        # The last point waits, so that the scan cannot end before its accident.
        while progress.done == POINTS - 1 and hold.is_alive() and not control.suspension:
            hold.join(0.01)

    hold = threading.Thread(target=os.read, args=(0, 1), daemon=True)
    hold.start()
    control = echobench.Control(report, may_home=lambda cause: True)
    print("ready", flush=True)
    try:
        with echobench.connect(bench, simulator=simulator) as station:
            if job["intruder"]:
                station.move_to(y=0.1)
            elif path.exists():
                echobench.resume(path, station, control=control)
            else:
                echobench.run(plan_for(job["bench"][0]), station, path, control=control)
    except (echobench.EchobenchError, KeyboardInterrupt) as error:
        Path(job["cause"]).write_text(str(error))


class Session:
    """A scanning process, seen from outside."""

    def __init__(self, job, folder, **options):
        self._cause, self._log = folder / "cause.txt", folder / "stderr.txt"
        self._cause.write_text("")
        job = {"cause": str(self._cause), "intruder": False, **job}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, __file__, "--session", json.dumps(job)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                process_group=0,
                **options,
            )
        self.process.stdout.readline()
        self.measured = 0

    def reaches(self, points) -> bool:
        """Wait until so many points are finished. False if the process ends first."""
        for line in () if self.process.stdout.closed else self.process.stdout:
            self.measured = int(line)
            if self.measured >= points:
                return True
        return False

    def finish(self) -> str:
        """Wait for the end, and return its cause."""
        with self.process:
            self.process.stdin.close()
            self.reaches(POINTS + 1)
        return self._cause.read_text()

    def last_words(self) -> str:
        return " / ".join(self._log.read_text().splitlines()[-3:])


class Soak:
    """One run, measured to its end through the given accidents."""

    def __init__(self, setting, simulator, folder, tally):
        self.simulator, self.folder, self.tally = simulator, folder, tally
        self.path, self.chance = folder / "run.h5", random.Random(setting[-1])
        self.job = {
            "bench": setting,
            "run": str(self.path),
            "addresses": simulator.addresses,
            "clock": str(simulator.clock_path),
        }
        scene = Simulation.parse(make_bench(*setting).simulation, "simulation").scene
        self.vna, sweep = setting[0], plan_for(setting[0]).sweep
        self.truth = true_sweeps(self.vna, scene)
        self.noise = 10 ** (-85 / 20) * np.sqrt(sweep.if_bandwidth / 10e3 / sweep.averages)
        self.problems, self.kept = [], 0
        if min(rms(np.diff(each, axis=0)).min() for each in self.truth.values()) < 3 * self.noise:
            self.problems.append("neighbouring sweeps are too alike for the check to mean anything")

    def measure(self, accidents):
        waiting = list(accidents)
        for _ in range(MOST_SESSIONS):
            scan, struck = Session(self.job, self.folder), []
            while waiting and self.strike(waiting[0], scan):
                struck.append(waiting.pop(0))
                self.tally[f"accident: {struck[-1]}"] += 1
                if struck[-1] not in ("second shell", "Ctrl-Z"):
                    break
            cause = scan.finish()
            self.check_ending(scan, struck[-1] if struck else None, cause)
            self.check_points(scan.measured)
            if self.kept == POINTS:
                break
        else:
            self.problems.append(f"not complete after {MOST_SESSIONS} sessions: {cause}")
        self.tally["points"] += self.kept

    def strike(self, accident, scan) -> bool:
        """False if the session has ended before its accident."""
        if accident == "kill" and self.kept == 0:
            # Also while it connects and makes the file.
            time.sleep(self.chance.uniform(0, 0.5))
        elif not self.await_moment(scan):
            return False
        match accident:
            case "kill":
                scan.process.kill()
            case "file replaced":
                self.old_copy.replace(self.path)
            case "file overwritten":
                self.path.write_bytes(self.old_copy.read_bytes())
            case "file deleted":
                self.path.unlink()
            case "file cut":
                os.truncate(self.path, self.chance.randrange(self.path.stat().st_size))
            case "closed pipe":
                scan.process.stdout.close()
            case "SIGQUIT":
                scan.process.send_signal(signal.SIGQUIT)
            case "Ctrl-Z":
                self.suspend(scan)
            case "second shell":
                self.intrude(scan)
            case "frozen instruments":
                self.freeze(scan)
        return True

    @property
    def old_copy(self):
        return self.folder / "copy of a sync tool"

    def await_moment(self, scan) -> bool:
        """A random moment a few points on, by which a copy of the run has gone stale."""
        if scan.measured >= POINTS - 1 or not scan.reaches(0):
            return False
        shutil.copy(self.path, self.old_copy)
        moment = len(echobench.Run(self.old_copy).done()) + self.chance.randint(2, 15)
        if moment >= POINTS or not scan.reaches(moment):
            return False
        time.sleep(self.chance.uniform(0, 0.01))
        return scan.process.poll() is None

    def suspend(self, scan):
        process = psutil.Process(scan.process.pid)
        process.send_signal(signal.SIGTSTP)
        while scan.process.poll() is None:
            if process.status() == psutil.STATUS_STOPPED:
                self.require_safe("while suspended")
                process.resume()
                return
            time.sleep(0.01)

    def intrude(self, scan):
        (elsewhere := self.folder / "second shell").mkdir(exist_ok=True)
        environment = os.environ | dict.fromkeys(["TMPDIR", "TEMP", "HOME"], str(elsewhere))
        refusal = Session({**self.job, "intruder": True}, elsewhere, env=environment).finish()
        if "another program is using" not in refusal and scan.process.poll() is None:
            self.problems.append(f"a second shell reached the stage: {refusal or 'and moved it'}")

    def freeze(self, scan):
        instruments = psutil.Process(self.simulator._worker.process.pid)
        instruments.suspend()
        began = time.monotonic()
        scan.process.send_signal(signal.SIGINT)
        scan.finish()
        seconds = round(time.monotonic() - began, 1)
        self.tally[SLOWEST] = max(self.tally[SLOWEST], seconds)
        if seconds > SLOWEST_ALLOWED:
            self.problems.append(f"Ctrl-C with frozen instruments took {seconds} s")
        instruments.resume()

    def check_ending(self, scan, accident, cause):
        if accident == "kill":
            return
        self.tally["stops with a cause"] += bool(cause)
        if scan.process.returncode or "\n" in cause:
            status = f"status {scan.process.returncode}: {scan.last_words()}"
            self.problems.append(f"{accident}: ended without a clear cause ({status})")
        if accident in FILE_ACCIDENTS:
            rescued = self.folder / "run.rescued.h5"
            if str(rescued) in cause:
                rescued.replace(self.path)
            else:
                self.problems.append(f"{accident}, and the scan said: {cause or 'nothing'}")
                self.path.unlink(missing_ok=True)
        if accident == "SIGQUIT" and not cause:
            self.problems.append("SIGQUIT did not stop the scan")
        if accident == "frozen instruments" and NOT_SAFE not in cause:
            self.problems.append(f"frozen instruments went unmentioned: {cause}")
        # After a kill RF is on, and stays on if the next session cannot reach the analyser.
        if NOT_SAFE not in cause and (scan.measured or not cause):
            self.require_safe(f"after {accident or cause or 'the last point'}")

    def require_safe(self, when):
        self.simulator.clock.sleep(0.5)  # A stop needs a moment to brake.
        state = self.simulator.state()
        if state["moving"] or (state["rf_on"] and self.vna not in POCKET_VNAS):
            self.problems.append(f"unsafe {when}: {state}")

    def check_points(self, measured):
        run = echobench.Run(self.path) if self.path.exists() else None
        done = run.done() if run else []
        if len(done) < max(self.kept, measured) or (run and len(run.intact()) != len(done)):
            self.problems.append("finished points were lost or damaged")
        for array, truth in self.truth.items() if run else ():
            wrong = done[rms(run.read(array, done) - truth[done]) > 1.5 * self.noise]
            self.problems += [f"{array}[{index}] is marked done, and is wrong" for index in wrong]
        self.kept = len(done)


def rms(sweeps):
    return np.sqrt((np.abs(sweeps) ** 2).mean(axis=1))


def harms(simulator, tally) -> list[str]:
    found = []
    for event in simulator.events():
        if event.get("injected"):
            tally[f"fault: {event['kind']}"] += 1
        # A restart, a stall or a limit alarm cuts a motor's power whatever a driver does.
        elif event["kind"] != "motor-released" or event["cause"] in ("command", "idle"):
            found.append(f"harm: {event}")
    return found


def soak_one_run(setting, accidents) -> tuple[Counter, list[str]]:
    """`setting` is the analyser, its protocol, the stage and the seed."""
    tally = Counter(runs=1)
    with (
        tempfile.TemporaryDirectory() as folder,
        echobench.simulate(make_bench(*setting)) as simulator,
    ):
        soak = Soak(setting, simulator, Path(folder), tally)
        soak.measure(accidents)
        problems = dict.fromkeys(soak.problems + harms(simulator, tally))
    return tally, [f"{setting}: {problem}" for problem in problems]


def soak_hidden_drive(vna, protocol, commands, tally) -> list[str]:
    """The scan may be refused, or go on at a safe level. The extender must not be overdriven."""
    bench = make_bench(vna, protocol, STAGES[0], 0, faults=[], analyser_commands=[commands])
    control = echobench.Control(on_point=lambda index, row: control.stop())
    with tempfile.TemporaryDirectory() as folder, echobench.simulate(bench) as simulator:
        try:
            with echobench.connect(bench, simulator=simulator) as station:
                echobench.run(PLAN, station, Path(folder, "run.h5"), control=control)
        except echobench.EchobenchError as refusal:
            if "limit" not in str(refusal):
                return [f"{vna}, {commands}: the drive was not the reason: {refusal}"]
        tally["accident: hidden drive"] += 1
        return [f"{vna}, {commands}: {harm}" for harm in harms(simulator, tally)]


def soak(rounds: int, seed: int, vnas: list[str]) -> tuple[Counter, list[str]]:
    chance, jobs = random.Random(seed), []
    accidents = cycle(chance.sample(ACCIDENTS, len(ACCIDENTS)))
    benches = [*product(VNAS, PROTOCOLS, STAGES), *product(POCKET_VNAS, ["socket"], ["marlin"])]
    benches = [bench for bench in benches if bench[0] in vnas]
    for number, bench in enumerate(benches * rounds):
        chosen = [*islice(accidents, ACCIDENTS_TO_A_RUN), *["kill"] * KILLS_TO_A_RUN]
        chance.shuffle(chosen)
        # Nothing is heard from a session once its pipe is closed, so no accident can follow.
        chosen.sort(key="closed pipe".__eq__)
        jobs.append(([*bench, seed + number], chosen))
    # Two at a time, because much of a run is waiting for timeouts.
    with ThreadPoolExecutor(2) as pool:
        tallies, found = zip(*pool.map(lambda job: soak_one_run(*job), jobs), strict=True)
    tally, problems = sum(tallies, Counter()), [*chain(*found)]
    tally[SLOWEST] = max(each[SLOWEST] for each in tallies)
    for vna, settings in HIDDEN_DRIVES.items():
        for protocol, commands in product(PROTOCOLS, settings if vna in vnas else []):
            problems += soak_hidden_drive(vna, protocol, commands, tally)
    return tally, problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1, help="each is a run on every bench")
    every = [*VNAS, *POCKET_VNAS]
    parser.add_argument("--vna", nargs="+", choices=every, default=every, help="only these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--session", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.session:
        return session(options.session)
    began = time.monotonic()
    tally, problems = soak(options.rounds, options.seed, options.vna)
    for group in "accident", "fault":
        tally[f"{group}s"] = sum(n for name, n in tally.items() if name.startswith(f"{group}: "))
    tally["seconds"] = round(time.monotonic() - began)
    for name in sorted(tally, key=lambda name: (": " in name, name)):
        print(f"{name}: {tally[name]}")
    print(*problems, f"problems: {len(problems)}", sep="\n")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
