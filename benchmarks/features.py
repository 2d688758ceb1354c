"""Times each feature through script, command and window, with peak memory.

    python benchmarks/features.py [PART ...] [--sizes small usual ten-times] [--peers PYTHON]

Each figure is one fresh process. "Command" is its whole life; "script" is the call alone, after
its module is imported; "window" runs from opening the run to the finished analysis on screen.
What takes the command over 5 s is not repeated as a script, since both run the same code.
`--peers` goes on to the benchmarks that have a peer or a real-time target, and names the Python
that has FastSAR. Everything is simulated. The ten-times THz run takes 21 GB of temporary disk.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import numpy as np
from imaging import write_run
from timing import compile_sources, timed
from touchstone import write_files

import echobench
from echobench.acquire.runfile.writer import RunWriter
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.plans import parse_plan

HERE = Path(__file__).absolute().parent
SIZES = ("small", "usual", "ten-times")
REPEATED_UP_TO_S = 5
# Each feature's command line, and the same as a call. What a call writes is named "again".
FEATURES = {
    "doctor": ("doctor {bench}", "doctor('{bench}', 'again.jsonl')"),
    "check": ("check plan.toml --bench {bench}", "check('plan.toml', '{bench}')"),
    "run": (
        "run plan.toml --bench {bench} --out run.h5",
        "run('plan.toml', '{bench}', 'again.h5')",
    ),
    "resume": ("resume run.h5", "resume('run.h5')"),
    "info": ("info run.h5", "info('run.h5')"),
    "image": ("image run.h5 --out image.h5", "image('run.h5', 'again.h5')"),
    "recognize": ("recognize run.h5", "recognize('run.h5', png='again.png')"),
    "export": ("export run.h5 --out run.nc", "export('run.h5', 'again.nc')"),
    "report": ("report run.h5", "report('run.h5')"),
    "train": ("train taught --rig {rig} --out model", "train('taught', '{rig}', 'again')"),
    "evaluate": ("evaluate model fresh", "evaluate('model', 'fresh').scores"),
    "predict": ("predict model fresh", "predict('model', 'fresh')"),
    "import Touchstone": ("import files --out files.h5", "import_run('files', 'again.h5')"),
    "import CSV": ("import scan.csv --out csv.h5", "import_run('scan.csv', 'again.h5')"),
    "import npz": ("import scan.npz --out run.h5", "import_run('scan.npz', 'again.h5')"),
    "autofocus": ("autofocus run.h5", "autofocus('run.h5')"),
    "calibrate": (
        "calibrate-sar --point run.h5 --distance 0.1m --out cal.h5",
        "calibrate_reflector('run.h5', 'again.h5', kind='point', distance=0.1)",
    ),
    "correct": (
        "correct run.h5 --calibration cal.h5 --out corrected.h5",
        "correct('run.h5', 'again.h5', calibration='cal.h5')",
    ),
    "run a campaign": (
        "run campaign.toml --bench sim:tof --out runs",
        "run_campaign('campaign.toml', 'sim:tof', 'again')",
    ),
    "process": ("process runs", "process_campaign('runs')"),
    "report a campaign": ("report runs", "report('runs')"),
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

# A part is a generator. It makes the inputs in the present folder, and yields the features to time
# on them, after a few words on their size.


def scan(rig, changes):
    """The rig's demo plan with `changes`."""
    plan = parse_plan(overlay(read_toml(find_rig(rig).files / "demo-plan.toml"), changes), rig)
    Path("plan.toml").write_text(plan.to_toml(), encoding="utf-8")
    size = f"{echobench.check(plan).disk_bytes / 1e6:,.0f} MB"
    yield size, "check", "run", "resume", "info", *["image"] * (rig == "thz")
    yield size, "recognize", "export", "report"


def thz(half_mm, step_mm):
    span = {"start": f"{-half_mm} mm", "stop": f"{half_mm} mm", "step": f"{step_mm} mm"}
    yield from scan("thz", {"aperture": {"y": span, "z": span}, "sweep": {"points": 3001}})
    objects = echobench.recognize("run.h5").objects
    for folder in "taught", "fresh":
        Path(folder).mkdir()
        (run := Path(folder, "run.h5")).hardlink_to("run.h5")
        for number, found in enumerate(objects):
            echobench.label(run, found, f"kind {number}", folder)
    yield f"{len(objects)} objects of that run", "train", "evaluate", "predict"


def huge_thz():
    """Written straight to the file: through the wire it would take a quarter of an hour."""
    write_run(run := Path("run.h5"), area=10)
    yield f"{run.stat().st_size / 1e6:,.0f} MB", "info", "image"


def learn(signals, labels, **extras):
    """The same examples are scored under other groups: only the time matters here."""
    for number, folder in enumerate(("taught", "fresh")):
        Path(folder).mkdir()
        groups = np.arange(len(labels)) % 5 + 5 * number
        np.savez(Path(folder, "set.npz"), signals=signals, labels=labels, groups=groups, **extras)
    yield f"{len(labels):,} examples", "train", "evaluate", "predict"


def sonar(pings, examples):
    from echobench.rigs.sonar.training import varied_pings

    yield from scan("sonar", {"grid": {"pings": pings}})
    data = varied_pings(examples // 2, seed=99)
    yield from learn(np.array(data.signals[:]), data.labels, **data.extras)


def tof(frames, examples):
    from echobench.rigs.tof.training import MATERIALS, anywhere

    yield from scan("tof", {"frames": frames})
    labels, rng = np.resize(MATERIALS[:4], examples), np.random.default_rng(99)
    clips = np.array([anywhere(str(label), n, 30, rng).clip for n, label in enumerate(labels)])
    # A glossy view may saturate every pixel.
    seen = np.isfinite(clips[..., 0]).any(axis=(1, 2, 3))
    yield from learn(clips[seen], labels[seen])


def doppler(seconds, examples):
    from echobench.io.mafat import to_dataset
    from echobench.simulators.doppler.sets import Quota, simulate_set

    yield from scan("doppler", {"recording": {"duration": f"{seconds} s"}})
    kinds, half = ("human", "animal"), examples // 2
    data = to_dataset(
        simulate_set([Quota(k, "HighSNR", half, half // 2, (1,)) for k in kinds], [99])
    )
    yield from learn(data.signals, data.labels)


def exchange(files, side):
    Path("files").mkdir()
    write_files(Path("files"), files, 3001)
    yield f"{files:,} files", "import Touchstone"
    axis, frequencies = 1.5e-3 * (np.arange(side) - side // 2), np.linspace(75e9, 110e9, 501)
    positions = np.stack(np.meshgrid([0.0], axis, axis), axis=-1).reshape(-1, 3)
    delays = 2 * np.linalg.norm(positions - (0.1, 0, 0), axis=1) / 299_792_458 + 1e-9
    sweeps = np.exp(-2j * np.pi * np.outer(delays, frequencies)).astype(np.complex64)
    np.savez("scan.npz", sweeps=sweeps, frequencies_hz=frequencies, positions_m=positions)
    few = {"sweeps": sweeps[:, ::25], "frequencies_hz": frequencies[::25], "positions_m": positions}
    echobench.export(echobench.import_run(few, "few.h5"), "scan.csv")
    yield f"{few['sweeps'].size:,} rows", "import CSV"
    yield f"{sweeps.nbytes / 1e6:,.0f} MB", "import npz", "autofocus", "calibrate", "correct"


def campaign(scans):
    text = f'plan = {{ rig = "tof", frames = 30 }}\n[[scans]]\nrepeats = {scans}\n'
    Path("campaign.toml").write_text(text, encoding="utf-8")
    yield f"{scans} ToF scans", "run a campaign", "process", "report a campaign"


def bench():
    yield "an analyser and stages", "doctor"


def sized(part, *sizes):
    return [partial(part, *size) for size in sizes]


PARTS = {
    "bench": [bench],
    "thz": [*sized(thz, (60, 2), (110, 1)), huge_thz],
    "sonar": sized(sonar, (1, 70), (5, 210), (50, 2100)),
    "tof": sized(tof, (30, 20), (300, 60), (3000, 600)),
    "doppler": sized(doppler, (10, 100), (60, 300), (600, 3000)),
    "exchange": sized(exchange, (100, 32), (1000, 70), (10_000, 221)),
    "campaign": sized(campaign, (2,), (3,), (30,)),
}


def measure(feature, rig):
    """The seconds of script, command and window, and the command's peak megabytes."""

    def ready():
        for path in Path().glob("again*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if feature in ("image", "recognize", "report", "autofocus"):
            # Each is timed with its search, which a kept result would spare it.
            for path in Path().glob("*.analysis.json"):
                path.unlink()
        if feature == "resume":
            with closing(RunWriter(echobench.Run("run.h5"))) as writer:
                writer.unmark(len(writer.run) - 1)

    def own_time(code):
        ready()
        return f"{float(timed('-c', code).printed.split()[-1]):.2f}"

    fields = {"rig": rig, "bench": find_rig(rig).demo_bench}
    line, call = (form.format(**fields) for form in FEATURES[feature])
    ready()
    command, script, window = timed("-m", "echobench", *line.split()), "", ""
    if command.seconds < REPEATED_UP_TO_S:
        script = own_time(SCRIPT.format(name=call.partition("(")[0], call=call))
    if feature == "recognize":
        window = own_time(WINDOW)
    return script, f"{command.seconds:.2f}", window, f"{command.megabytes:,.0f}"


def time_part(name, size, part):
    """Prints a row for each feature. One that fails ends the part, and False is returned."""
    rig = name if name in ("sonar", "tof", "doppler") else "thz"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for inputs, *features in part():
            for feature in features:
                try:
                    cells = name, f"{size}: {inputs}", feature, *measure(feature, rig)
                except subprocess.CalledProcessError as error:
                    print(f"{name}, {size}: {feature} failed:\n{error.output}", file=sys.stderr)
                    return False
                print(f"| {' | '.join(cells)} |", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--sizes", nargs="*", default=SIZES, choices=SIZES)
    parser.add_argument("--peers", metavar="PYTHON")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part is called {min(unknown)}: use {', '.join(PARTS)}")
    compile_sources()
    for arguments in ("-c", "import echobench"), ("-m", "echobench", "--help"):
        seconds = min(timed(*arguments).seconds for _ in range(3))
        print(f"python {' '.join(arguments)}: {seconds:.2f} s")
    print("| Part | Input | Feature | Script (s) | Command (s) | Window (s) | Peak (MB) |")
    print("|---" * 7 + "|")
    worked = [
        time_part(name, size, part)
        for name in options.parts
        for size, part in zip(SIZES, PARTS[name], strict=False)
        if size in options.sizes
    ]
    if options.peers:
        others = "engine", "touchstone", "window", "sonar_speed", "tof_live", "doppler_stream"
        for python, name in (options.peers, "imaging"), *((sys.executable, n) for n in others):
            print(f"\n{name}", flush=True)
            subprocess.run([python, HERE / f"{name}.py"], check=True)
    sys.exit(0 if all(worked) else 1)


if __name__ == "__main__":
    main()
