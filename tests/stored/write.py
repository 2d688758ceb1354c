"""Write the files that a user of this release might have stored, and the answers that they give.

    python tests/stored/write.py EMPTY_FOLDER [PART...]

`format-1` was written by commit 0b61802, and is never written again. A release that changes a
format adds a folder beside it, with the `files.tar.xz` and `answers.json` that this script leaves.
"""

import json
import os
import shutil
import socketserver
import sys
import tarfile
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import answers
import numpy as np

import echobench
from echobench.analysis.recognizer import builtin_path, find_recognizer
from echobench.model import overlay
from echobench.rigs.rig import find_rig
from echobench.workflows.benches import parse_bench

PNA, ZVA, ESP, GCS, GRBL = "keysight-pna", "rohde-schwarz-zva", "newport-esp", "pi-gcs2", "grbl"
THZ = """rig = "thz"
drift_interval = "2 s"
aperture.y = { start = "30 mm", stop = "33 mm", step = "1 mm" }
aperture.z = { start = "20 mm", stop = "22 mm", step = "1 mm" }
sweep = { start = "325 GHz", stop = "500 GHz", points = 41, if_bandwidth = "10 kHz" }
"""
PLANS = {
    "thz": THZ,
    "thz-averaged": THZ.replace("points = 41", 'points = 41, averages = 2, power = "3 dBm"'),
    "sonar": """rig = "sonar"
hold = { x = "0 mm", rotation = "0 deg" }
chirp = { start = "150 kHz", stop = "20 kHz", duration = "1 ms", amplitude = "100 V" }
listen = { range = "0.9 m", rate = "400 kS/s" }
grid.y = { start = "-50 mm", stop = "50 mm", step = "50 mm" }
""",
    "tof": """rig = "tof"
frames = 2
store = "region"
shutter = "4 ms"
""",
    "tof-long": 'rig = "tof"\nframes = 60\nstore = "region"\n',
    "tof-automatic": 'rig = "tof"\nframes = 1\nstore = "region"\n',
    "doppler": 'rig = "doppler"\nrecording = { carrier = "10.525 GHz", duration = "2 s" }\n',
    "doppler-long": 'rig = "doppler"\nrecording = { carrier = "10.525 GHz", duration = "12 s" }\n',
}
CAMPAIGN = """plan = "thz.toml"

[[scans]]
label = "first"
grid.sweep.points = [21, 41]

[[scans]]
label = "second"
specimen = "grey"
set.aperture.settle = "0 s"
"""
BUILT_IN = "thz", "thz:paper", "thz:paper-sift", "sonar", "tof", "doppler"
THZ_SEARCH = {"range": ["285 mm", "325 mm"]}


def thz_bench(vna=PNA, stage=ESP, **changes):
    table = echobench.load_bench("sim:thz-point").to_table()
    table["instruments"]["vna"].update(driver=vna, timeout="1 s")
    table["instruments"]["vna"]["extender"]["lo_port"] = 3 if vna == PNA else 4
    table["instruments"]["stage"] = {"driver": stage, "timeout": "1 s"}
    if stage == GRBL:
        for name, axis in table["axes"].items():
            axis.update(channel=name, homing_order=1)
    return changed(parse_bench(table, "bench"), **changes)


def changed(bench, faults=(), **changes):
    """`faults` are (instrument, kind, after), and then an outage if there is one."""
    faults = [dict(zip(("instrument", "kind", "after", "outage"), each)) for each in faults]  # noqa: B905
    table = overlay(echobench.load_bench(bench).to_table(), changes)
    return parse_bench(overlay(table, {"simulation": {"faults": faults}}), "bench")


def stop_after(points):
    control = echobench.Control()
    control.on_progress = lambda progress: progress.done >= points and control.stop()
    return control


@contextmanager
def lab_bench():
    """A bench with addresses and no [simulation] table, as a lab has."""
    with echobench.simulate(thz_bench(), speed=1) as simulator:
        table = thz_bench().to_table()
        del table["simulation"]
        for role, address in simulator.addresses.items():
            table["instruments"][role]["address"] = address
        yield parse_bench(table, "bench")


@contextmanager
def line_server(reply):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                self.wfile.write(reply(line))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"TCPIP::127.0.0.1::{server.server_address[1]}::SOCKET"
        server.shutdown()


def write_plans_and_benches():
    for name, text in PLANS.items():
        Path(f"{name}.toml").write_text(text)
    Path("campaign.toml").write_text(CAMPAIGN)
    points = {}
    for rig, scene in ("thz", "thz-point"), ("sonar", "sonar"), ("tof", "tof"), ("doppler",) * 2:
        for name in "plan", "demo-plan":
            path = shutil.copy(find_rig(rig).files / f"{name}.toml", f"{rig}-{name}.toml")
            Path(bench := f"{rig}-bench.toml").write_text(
                echobench.load_bench(f"sim:{scene}").to_toml()
            )
            points[path] = {"bench": bench, "points": len(echobench.load_plan(path).poses())}
    return points


def write_runs():
    unfinished = {"thz": 5, "sonar": 2, "tof-long": 1, "doppler-long": 3}
    for plan, points in unfinished.items():
        rig = plan.partition("-")[0]
        echobench.run(f"{plan}.toml", f"{rig}-bench.toml", f"{rig}.h5")
        control = stop_after(points)
        echobench.run(f"{plan}.toml", f"{rig}-bench.toml", f"{rig}-unfinished.h5", control=control)
    with lab_bench() as bench:
        Path("lab-bench.toml").write_text(bench.to_toml())
        echobench.run("thz.toml", bench, "lab-unfinished.h5", control=stop_after(5))
    echobench.import_run(two_objects(), "imported.h5")
    echobench.run_campaign("campaign.toml", "thz-bench.toml", "campaign")
    control = stop_after(5)
    echobench.run_campaign(
        "campaign.toml", "thz-bench.toml", "campaign-unfinished", control=control
    )
    echobench.stream("doppler.toml", "doppler-bench.toml", "stream", duration=3)
    runs = {path.as_posix(): echobench.Run(path) for path in sorted(Path().rglob("*.h5"))}
    return {
        name: {"rig": run.rig, "points": len(run), "done": len(run.done())}
        | {"arrays": answers.contents(run), "events": len(run.events())}
        for name, run in runs.items()
    }


def two_objects():
    """A thin scan of a USB stick and a coin, rounded so that it compresses."""
    from echobench.simulators.thz.settings import Scene
    from echobench.simulators.thz.world import World

    objects = [
        {"kind": "usb-stick", "specimen": 2, "position": ["300 mm", "-18 mm", "0 mm"]},
        {"kind": "coin", "specimen": 2, "position": ["305 mm", "20 mm", "8 mm"]},
    ]
    scene = Scene.build(objects=objects, flange=False, clutter=False)
    random, frequencies = np.random.default_rng(0), np.linspace(325e9, 500e9, 96)
    grid = np.array([(0, y, z) for z in range(-45, 46) for y in range(-45, 46)]) * 1e-3
    positions = grid[np.sort(random.choice(len(grid), 2000, replace=False))]
    sweeps = World(scene).sweeps(positions, frequencies, 10e3)
    unit = 2.0 ** np.round(np.log2(sweeps.std() / 3))
    sweeps = (np.round(sweeps / unit) * unit + 0).astype(np.complex64)
    return {"sweeps": sweeps, "frequencies_hz": frequencies, "positions_m": positions}


def write_image_and_calibration():
    frequencies, axis = np.linspace(75e9, 110e9, 41), np.arange(-6, 7) * 2e-3
    aperture = np.array([(0, y, z) for z in axis for y in axis])
    for name, positions, target in (
        ("point.h5", aperture, (0.08, 0.004, 0)),
        ("plate.h5", np.zeros((1, 3)), (0.08, 0, 0)),
    ):
        delays = 2 * np.linalg.norm(positions - target, axis=1) / 299_792_458 + 0.2e-9
        sweeps = np.exp(-2j * np.pi * np.outer(delays, frequencies))
        arrays = {"sweeps": sweeps, "frequencies_hz": frequencies, "positions_m": positions}
        echobench.import_run(arrays, name)
    echobench.calibrate_reflector("plate.h5", "calibration.h5", kind="plate", distance="80 mm")
    settings = {"range": ["60 mm", "100 mm"], "window": "hann", "calibration": "calibration.h5"}
    peak = echobench.image("point.h5", "image.h5", **settings).peak()
    Path("image.png").unlink()
    return {"settings": settings, "peak_m": [peak.x_m, peak.y_m, peak.z_m]}


def write_labels():
    marked = {}
    for run, names, settings in (
        ("imported.h5", ["coin", "stick"], THZ_SEARCH),
        ("sonar.h5", ["bowl"], {}),
        ("tof.h5", ["shelf"], {}),
        ("doppler.h5", ["walker"], {}),
    ):
        found = echobench.recognize(run, **settings).objects
        for each, name in zip(found, names, strict=False):
            echobench.label(run, each, name, f"{name} 1")
        marked[run] = {"settings": settings, "objects": answers.objects(run, None, **settings)}
    return marked


def transcript_cases():
    link_faults = ("missing-reply", 50), ("cut-reply", 75), ("dropped-link", 90, "1 s")
    stage_faults = [("stage", *each) for each in link_faults] + [("stage", "early-stopped", 9)]
    vna_faults = [
        ("vna", "missing-reply", 12),
        ("vna", "cut-reply", 50),
        ("vna", "dropped-link", 90, "1 s"),
        ("vna", "garbage-sweep", 11),
        ("vna", "stale-sweep", 16),
        ("vna", "unterminated-block", 4),
        ("vna", "reboot", 210),
    ]
    thz, homing = {"plan": "thz.toml"}, {"plan": "thz.toml", "may_home": True}
    for vna, stage in (PNA, ESP), (ZVA, GCS), (PNA, GRBL):
        yield f"{vna}-{stage}", thz_bench(vna, stage), thz
        yield f"{stage}-link-faults", thz_bench(vna, stage, faults=stage_faults), thz
        unreferenced = thz_bench(vna, stage, simulation={"referenced": False})
        yield f"{stage}-homing", unreferenced, thz | {"home": True}
        for fault in ("limit-switch", 4), ("reboot", 45), ("stall", 4):
            yield f"{stage}-{fault[0]}", thz_bench(vna, stage, faults=[("stage", *fault)]), homing
        yield f"{stage}-ended", thz_bench(vna, stage, faults=[("stage", "limit-switch", 4)]), thz
    for vna in PNA, ZVA:
        yield f"{vna}-faults", thz_bench(vna, faults=vna_faults), thz
        yield f"{vna}-averaged", thz_bench(vna), {"plan": "thz-averaged.toml"}
        yield f"{vna}-own-step", thz_bench(vna), thz | {"own_step": True}
        yield f"{vna}-overdriven", thz_bench(vna, simulation={"rf_level": "12 dBm"}), thz
    for rig in "thz", "sonar":
        yield f"{rig}-resumed", f"{rig}-bench.toml", {"resumes": f"{rig}-unfinished.h5"}
    daq_faults = {
        "sonar": [("daq", "dropped-link", 105, "1 s"), ("daq", "reboot", 215)],
        "doppler": [("daq", "overrun", 2), ("daq", "dropped-link", 40)],
    }
    for rig, faults in daq_faults.items():
        yield rig, f"{rig}-bench.toml", {"plan": f"{rig}.toml"}
        yield f"{rig}-faults", changed(f"{rig}-bench.toml", faults), {"plan": f"{rig}.toml"}
    yield "tof", "sim:tof", {"plan": "tof-automatic.toml"}
    faults = [("camera", "dropped-link", 22), ("camera", "lost-frame", 6)]
    lossy = changed("sim:tof", faults, simulation={"tof": {"trigger": "free"}})
    yield "tof-faults", lossy, {"plan": "tof.toml"}
    with lab_bench() as bench:
        yield "lab", bench, thz
    readings = iter([b"+293.%02d\r\n" % number for number in range(8)])
    with line_server(lambda line: next(readings, b"")) as address:
        room = {
            "driver": "pymeasure",
            "instrument": "pymeasure.instruments.lakeshore.LakeShore211",
            "address": address,
            "read": ["temperature_kelvin"],
            "interval": "0 s",
            "read_termination": "\r\n",
            "timeout": "1 s",
        }
        yield "pymeasure", thz_bench(instruments={"room": room}), thz


def write_transcripts():
    cases = {}
    for name, bench, case in transcript_cases():
        out, transcript = Path("recorded.h5"), f"{name}.jsonl"
        cases[transcript] = case | {"error": answers.scan(case, bench, out, record=transcript)}
        if out.exists():
            run = echobench.Run(out)
            cases[transcript] |= {"arrays": answers.contents(run), "faults": answers.faults(run)}
            out.unlink()
        print(name, cases[transcript]["error"], cases[transcript].get("faults"), flush=True)
    return cases


def write_plug_in():
    """A driver and a rig from outside the package."""
    volts = count()

    def meter(line):
        return b"Maker,Meter,1,1\n" if b"*IDN?" in line else b'%d;0,"No error"\n' % next(volts)

    example = Path(echobench.__file__).parents[1] / "examples" / "plugin"
    with TemporaryDirectory() as folder, line_server(meter) as address:
        answers.install(example, Path(folder))
        sys.path += [folder, str(example)]
        shutil.copy(example / "beam_profile" / "plan.toml", "beam.toml")
        bench = example / "beam_profile" / "bench.toml"
        bench = changed(bench, instruments={"detector": {"address": address}})
        run = echobench.run("beam.toml", bench, Path(folder, "beam.h5"), record="beam.jsonl")
        return answers.contents(run)


def write_examples():
    """Small sets of signals in each rig's .npz layout, of two classes that differ plainly."""
    from echobench.process.sonar.chirp import Sweep

    random, kind = np.random.default_rng(0), np.arange(12) % 2

    def save(name, signals, classes, **extras):
        labels = np.array(classes)[kind]
        np.savez(name, signals=signals, labels=labels, groups=np.arange(12), **extras)

    clips = random.normal([1, 100], [0.002, 2], (12, 16, 5, 5, 2))
    clips[..., 1] *= 1 + 2 * kind[:, None, None, None]
    save("tof-clips.npz", clips.astype(np.float32), ["dull", "bright"])

    time = np.arange(4096) / 2000
    swing = np.outer(20 + 60 * kind, np.sin(2 * np.pi * 2 * time))
    iq = np.exp(2j * np.pi * np.cumsum(random.uniform(90, 130, (12, 1)) + swing, axis=1) / 2000)
    iq = np.round(4 * iq + random.normal(size=(*iq.shape, 2)) @ [1, 1j]) + 0
    save("doppler-iq.npz", iq.astype(np.complex64), ["animal", "human"])

    down, across = np.indices((11, 61)) - np.array([5, 30])[:, None, None]
    peaks = 300 * np.exp(-(down**2) - (across / (1 + 2 * kind[:, None, None])) ** 2)
    maps = np.round(10 * np.log10(peaks + random.exponential(size=peaks.shape)))
    save("doppler-maps.npz", maps.astype(np.float32), ["narrow", "wide"])

    chirp, pings = Sweep(150e3, 20e3, 1e-3).waveform(400e3), random.normal(0, 1, (12, 5, 2400))
    for number, each in enumerate(pings):
        each[:, 1166 : 1166 + len(chirp)] += 30 * chirp
        each[:, 1190 : 1190 + len(chirp)] += 25 * chirp * kind[number]
    pings = (np.round(pings) / 128 + 0).astype(np.float32)
    save("sonar-blind.npz", pings[:, 0], ["one", "two"], sample_rate_hz=400e3)
    known = {"chirp_start_hz": 150e3, "chirp_stop_hz": 20e3, "chirp_duration_s": 1e-3}
    save("sonar-passes.npz", pings, ["one", "two"], sample_rate_hz=400e3, range_m=0.5, **known)


def write_models():
    write_examples()
    lessons = [("sonar", "default", "sonar-blind.npz"), ("doppler", "default", "doppler-maps.npz")]
    data = {"sonar": "sonar-passes.npz", "tof": "tof-clips.npz", "doppler": "doppler-iq.npz"}
    for rig in "thz", *data:
        lessons += [
            (rig, each, data.get(rig, "imported.h5")) for each in find_recognizer(rig).methods
        ]
    models = {}
    for rig, method, source in lessons:
        name, settings = f"{Path(source).stem}-{method}.model", THZ_SEARCH if rig == "thz" else {}
        if rig == "thz" and method != "default":
            # The paper's chain draws its own boxes, so they get labels of their own.
            source = shutil.copy(source, f"imported-{method}.h5")
            found = echobench.recognize(source, method=method, **settings).objects
            for each in found:
                echobench.label(source, each, "coin" if each["y_m"] > 0 else "stick")
        # The paper's network is held back by its penalty, and learns nothing from twelve passes.
        copies = 20 if rig == "sonar" and method != "default" else 1
        model = echobench.train([source] * copies, rig, method=method, **settings)
        if method == "baseline":
            # Coarse weights compress to a fiftieth.
            weights = model.classifier.weights
            coarse = {key: np.round(32 * each) / 32 + 0 for key, each in weights.items()}
            model = replace(model, classifier=replace(model.classifier, weights=coarse))
        model.save(Path(name))
        if rig == "thz" and method != "default":
            for path in Path().glob(f"imported-{method}.[hl]*"):
                path.unlink()
        models[name] = answer_of(name, data=source if rig != "thz" else "imported.h5")
    for name in BUILT_IN:
        rig, path = name.partition(":")[0], builtin_path(name)
        models[f"builtin:{name}"] = answer_of(path, "imported.h5" if rig == "thz" else f"{rig}.h5")
        models[f"builtin:{name}"]["digest"] = answers.digest(path.read_bytes())
    return models


def answer_of(model, data):
    about = echobench.load_model(model)
    answer = {"rig": about.rig, "method": about.method, "data": data}
    if about.rig == "thz":
        answer |= {"settings": THZ_SEARCH, "objects": answers.objects(data, model, **THZ_SEARCH)}
    else:
        answer |= answers.prediction(model, data)
    print(model, answer.get("labels") or answer["objects"], flush=True)
    return answer


PARTS = {
    "plans": write_plans_and_benches,
    "runs": write_runs,
    "image": write_image_and_calibration,
    "labels": write_labels,
    "models": write_models,
    "transcripts": write_transcripts,
    "plug-in": write_plug_in,
}


def as_json(parts):
    """One line to a stored file."""

    def listed(part):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in part.items())

    tables = (f' "{name}": {{\n{listed(part)}\n }}' for name, part in parts.items())
    return "{\n" + ",\n".join(tables) + "\n}\n"


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    (files := Path(sys.argv[1]) / "files").mkdir(parents=True, exist_ok=True)
    os.chdir(files)  # So that no file holds a path of this computer.
    given = Path("../answers.json")
    for part in sys.argv[2:] or PARTS:
        earlier = json.loads(given.read_text()) if given.exists() else {}
        given.write_text(as_json(earlier | {part: PARTS[part]()}))
    with tarfile.open("../files.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=anonymous)
