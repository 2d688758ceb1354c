"""Times each feature of each rig through script, command and window, with peak memory.

    python benchmarks/features.py [RIG ...] [--sizes small usual ten-times] [--peers PYTHON]

Each figure is one fresh process. "Command" is its whole life; "script" is the call alone, after
its imports; "window" runs from opening the run to the finished analysis on screen. `--peers` goes
on to the benchmarks that have a peer or a real-time target, and names the Python that has FastSAR.
Everything is simulated.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import echobench
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.plans import parse_plan

HERE = Path(__file__).parent
SIZES = ("small", "usual", "ten-times")


def square(half_mm: float, step_mm: float) -> dict:
    span = {"start": f"{-half_mm} mm", "stop": f"{half_mm} mm", "step": f"{step_mm} mm"}
    return {"aperture": {"y": span, "z": span}, "sweep": {"points": 3001}}


# Changes to each rig's demo plan. Ten times a paper-size SAR scan is in imaging.py.
CHANGES = {
    "thz": (square(60, 2), square(110, 1)),
    "sonar": tuple({"grid": {"pings": pings}} for pings in (1, 5, 50)),
    "tof": tuple({"frames": frames} for frames in (30, 300, 3000)),
    "doppler": tuple({"recording": {"duration": f"{s} s"}} for s in (10, 60, 600)),
}
# The command's arguments, then the same as a call.
FEATURES = {
    "check": ("plan.toml --bench {bench}", "check('plan.toml', '{bench}')"),
    "run": ("plan.toml --bench {bench} --out run.h5", "run('plan.toml', '{bench}', 'again.h5')"),
    "info": ("run.h5", "info('run.h5')"),
    "image": ("run.h5 --out image.h5", "image('run.h5', 'image.h5')"),
    "recognize": ("run.h5", "recognize('run.h5')"),
    "export": ("run.h5 --out run.nc", "export('run.h5', 'again.nc')"),
    "report": ("run.h5", "report('run.h5')"),
}
SCRIPT = """
import time, echobench
echobench.{name}
began = time.perf_counter()
echobench.{call}
print(time.perf_counter() - began)
"""
WINDOW = """
import os, time
os.environ.update(QT_QPA_PLATFORM="offscreen", ECHOBENCH_HOME="home")
from pathlib import Path
from echobench.gui.app import run

def begin(window):
    def shown(result):
        if result.points_used == result.points_total:
            window.grab()
            print(time.perf_counter() - began, flush=True)
            os._exit(0)

    window.work.feed.analysed.connect(shown)
    began = time.perf_counter()
    window.work.open(Path("run.h5"))

run(begin)
"""


def timed(folder: str, *arguments: str) -> tuple[float, float, str]:
    """Seconds, the peak MB of the process and its children together, and what it printed."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        child = psutil.Popen([sys.executable, *arguments], cwd=folder, stdout=said, stderr=said)
        while child.poll() is None and time.perf_counter() < began + 900:
            with suppress(psutil.Error):
                family = child, *child.children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in family))
            with suppress(psutil.TimeoutExpired):
                child.wait(0.1)
        seconds = time.perf_counter() - began
        said.seek(0)
        if child.returncode != 0:
            child.kill()
            sys.exit(f"{arguments} failed:\n{said.read()}")
        return seconds, peak / 1e6, said.read()


def time_features(rig: str, size: str, changes: dict) -> None:
    chosen = find_rig(rig)
    plan = parse_plan(overlay(read_toml(chosen.files / "demo-plan.toml"), changes), rig)
    megabytes = echobench.check(plan).disk_bytes / 1e6
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.toml").write_text(plan.to_toml(), encoding="utf-8")
        for name, forms in FEATURES.items():
            if name == "image" and rig != "thz":
                continue
            line, call = (form.format(bench=chosen.demo_bench) for form in forms)
            command, peak, _ = timed(folder, "-m", "echobench", name, *line.split())
            script = window = ""
            # A long scan is measured once: both interfaces run the same engine.
            if name != "run" or command < 10:
                said = timed(folder, "-c", SCRIPT.format(name=name, call=call))[2]
                script = f"{float(said.split()[-1]):.2f}"
            if name == "recognize":
                window = f"{float(timed(folder, '-c', WINDOW)[2].split()[-1]):.2f}"
            cells = rig, f"{size}, {megabytes:,.0f} MB", name, script, f"{command:.2f}", window
            print(f"| {' | '.join(cells)} | {peak:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rigs", nargs="*", default=list(CHANGES), metavar="RIG")
    parser.add_argument("--sizes", nargs="*", default=SIZES, choices=SIZES)
    parser.add_argument("--peers", metavar="PYTHON")
    options = parser.parse_args()
    for arguments in (("-c", "import echobench"), ("-m", "echobench", "--help")):
        print(
            f"python {' '.join(arguments)}: {min(timed('.', *arguments)[0] for _ in 'abc'):.2f} s"
        )
    print("| Rig | Run | Feature | Script (s) | Command (s) | Window (s) | Peak (MB) |")
    print("|---" * 7 + "|")
    for rig in options.rigs:
        for size, changes in zip(SIZES, CHANGES[rig], strict=False):
            if size in options.sizes:
                time_features(rig, size, changes)
    if options.peers:
        others = "engine", "touchstone", "window", "sonar_speed", "tof_live", "doppler_stream"
        for python, name in ((options.peers, "imaging"), *((sys.executable, n) for n in others)):
            print(f"\n{name}", flush=True)
            subprocess.run([python, HERE / f"{name}.py"], check=True)


if __name__ == "__main__":
    main()
