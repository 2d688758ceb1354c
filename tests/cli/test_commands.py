"""The commands as a user runs them, each in a process of its own."""

import json
import random
import signal
import socket
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

import echobench
from benchmarks.soak import soak_one_run
from tests.support import C, assert_complete_and_true, bench, command, plan, real, write

LONG = {"y": {"stop": "69 mm"}, "z": {"stop": "39 mm"}}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def start(*arguments):
    line = [sys.executable, "-m", "echobench", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(line, text=True, **pipes)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def done(path):
    return len(echobench.Run(path).done()) if path.exists() else -1


def test_from_a_plan_to_an_image(tmp_path):
    span = {"start": "-20 mm", "stop": "20 mm", "step": "2 mm"}
    write(tmp_path / "plan.toml", plan(aperture={"y": span, "z": span}, sweep={"points": 1601}))

    def as_json(line):
        result = command(*line.split(), "--json", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    dry = as_json("check plan.toml --bench sim:thz-point")
    assert dry["range_resolution_m"] == pytest.approx(C / 350e9)
    assert as_json("run plan.toml --bench sim:thz-point --out run.h5")["complete"]
    assert (tmp_path / "run.h5").stat().st_size == pytest.approx(dry["disk_bytes"], rel=0.02)
    assert as_json("info run.h5 --verify")["points_done"] == 441
    peak = as_json("image run.h5 --out image.h5")["peak"]
    assert [peak["x_m"], peak["y_m"], peak["z_m"]] == pytest.approx([1, 0, 0], abs=5e-4)
    with h5py.File(tmp_path / "image.h5") as file:
        assert file["image"].shape == tuple(len(file[name]) for name in ("x_m", "y_m", "z_m"))
    assert (tmp_path / "image.png").read_bytes().startswith(b"\x89PNG")
    refused = command("image", "run.h5", "--out", "run.h5", cwd=tmp_path)
    assert refused.returncode == 2
    assert done(tmp_path / "run.h5") == 441


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("points =", "pionts =", "did you mean 'points'"),
        ('"325 GHz"', "325", "has no unit"),
        ('"34 mm"', '"340 mm"', "beyond the travel"),
        ("averages = 1", 'power = "17 dBm"', "over the extender's RF limit"),
        ("", "", "exists already"),
    ],
)
def test_bad_input_is_one_line(tmp_path, old, new, cause):
    (tmp_path / "plan.toml").write_text(plan().to_toml().replace(old, new))
    (tmp_path / "run.h5").write_text("precious")
    result = command(
        "run", "plan.toml", "--bench", "sim:thz-point", "--out", "run.h5", cwd=tmp_path
    )
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr
    assert (tmp_path / "run.h5").read_text() == "precious"


@pytest.mark.parametrize("role", ["vna", "stage"])
def test_an_instrument_that_does_not_answer_is_one_line(tmp_path, role):
    described = bench(timeout="0.5 s")
    with echobench.simulate(described) as simulator, socket.create_server(("127.0.0.1", 0)) as mute:
        form = "TCPIP::127.0.0.1::{}::SOCKET" if role == "vna" else "socket://127.0.0.1:{}"
        simulator.addresses[role] = form.format(mute.getsockname()[1])
        lab = write(tmp_path / "bench.toml", real(described, simulator))
        scan = write(tmp_path / "plan.toml", plan())
        result = command("run", scan, "--bench", lab, "--out", tmp_path / "run.h5")
        report = command("doctor", lab, "--out", tmp_path / "doctor.jsonl", "--json")
        assert simulator.state()["positions"] == {"y": 0, "z": 0}
    assert result.returncode == report.returncode == 1
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"echobench: {role}: no answer from {simulator.addresses[role]}")
    assert not (tmp_path / "run.h5").exists()
    assert [f["subject"] for f in json.loads(report.stdout)["findings"] if not f["ok"]] == [role]


def test_doctor_only_asks(tmp_path):
    findings = echobench.doctor("sim:thz-point", tmp_path / "doctor.jsonl")
    assert all(finding.ok for finding in findings)
    entries = map(json.loads, (tmp_path / "doctor.jsonl").read_text().splitlines())
    sent = ";".join(entry["text"] for entry in entries if entry.get("do") == "write")
    orders = {part for part in sent.replace("\r", ";").split(";") if part and "?" not in part}
    assert orders <= {"*CLS", "1TP", "2TP"}


def test_killed_at_any_moment_a_run_keeps_its_points_and_resumes(tmp_path):
    path, chance, kept = tmp_path / "run.h5", random.Random(0), np.empty((0, 201))
    scan = write(tmp_path / "plan.toml", plan(aperture=LONG))
    arguments = "run", scan, "--bench", "sim:thz-point", "--out", path
    for _ in range(3):
        with start(*arguments, "--speed", 50) as child:
            wait_for(lambda kept=kept: done(path) > len(kept))
            time.sleep(chance.uniform(0, 0.2))
            seen = done(path)
            child.kill()
        run, arguments = echobench.Run(path), ("resume", path)
        assert seen <= len(run.intact()) == len(run.done()) < len(run)
        assert (run.read("sweeps")[: len(kept)] == kept).all()
        kept = run.read("sweeps", run.done())
    assert command("resume", path).returncode == 0
    assert_complete_and_true(run)


@posix_only
@pytest.mark.parametrize(
    "signals", [["SIGINT"], ["SIGINT"] * 20, ["SIGTERM"]], ids=["once", "again", "term"]
)
def test_a_signal_stops_the_axes_and_switches_rf_off(tmp_path, signals):
    far = plan(aperture={"z": {"start": "190 mm", "stop": "190 mm"}})
    slow = bench(axes={"z": {"speed": "2 mm/s"}})
    hook = f"echo $ECHOBENCH_EVENT $ECHOBENCH_MESSAGE > {tmp_path / 'told'}"
    with echobench.simulate(slow, speed=1) as simulator:
        lab = write(tmp_path / "bench.toml", real(slow, simulator))
        scan = write(tmp_path / "plan.toml", far)
        with start(
            "run", scan, "--bench", lab, "--out", tmp_path / "run.h5", "--notify", hook
        ) as child:
            wait_for(lambda: simulator.state()["moving"])
            for name in signals:
                child.send_signal(getattr(signal, name))
                time.sleep(0.002)
            complaint = child.communicate()[1]
        state = simulator.state()
    assert child.returncode == 1
    assert f"stopped by {signals[0]}" in complaint
    assert "echobench resume" in complaint
    assert state["positions"]["z"] < 0.1
    assert (state["moving"], state["rf_on"], state["holding"]["z"]) == (False, False, True)
    assert (tmp_path / "told").read_text() == f"end stopped by {signals[0]}\n"


@pytest.mark.filterwarnings("ignore:It is not known whether:FutureWarning")
def test_other_projects_clients_get_our_sweeps_from_simulate(tmp_path):
    from pymeasure.adapters import VISAAdapter
    from pymeasure.instruments.newport import ESP300
    from skrf.vi.vna.keysight import PNA

    quiet = bench(simulation={"scene": {"noise": False}})
    ours = echobench.run(plan(), quiet, tmp_path / "run.h5").read("sweeps")[0]
    with start("simulate", write(tmp_path / "bench.toml", quiet), "--json") as child:
        try:
            addresses = json.loads(child.stdout.readline())
            port = addresses["stage"].rpartition(":")[2]
            adapter = VISAAdapter(
                f"TCPIP::127.0.0.1::{port}::SOCKET", "@py",
                write_termination="\r", read_termination="\r\n",
            )  # fmt: skip
            stage = ESP300(adapter)
            for axis, millimetres in ((stage.x, 30), (stage.y, 20)):
                axis.position = millimetres
                axis.wait_for_stop(interval=0)
            vna = PNA(addresses["vna"])
            vna.ch1.freq_start, vna.ch1.freq_stop, vna.ch1.npoints = 325e9, 500e9, 201
            theirs = vna.ch1.get_active_trace().s[:, 0, 0]
            adapter.close()
        finally:
            child.terminate()
    assert np.abs(theirs - ours).max() <= 1e-6 * np.abs(ours).max()


def test_every_command_has_an_example_and_help_loads_nothing_heavy():
    script = (
        "import sys, echobench.cli as cli; sys.argv = ['echobench', '--help']\n"
        "try: cli.main()\n"
        "finally:\n"
        " from echobench.cli.app import app\n"
        " assert all('Example' in each.epilog for each in app.registered_commands)\n"
        " assert not {'numpy', 'pydantic', 'h5py'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "resume" in result.stdout


def test_a_short_soak():
    accidents = ["kill", "file overwritten", "closed pipe"]
    tally, problems = soak_one_run(["rohde-schwarz-zva", "hislip", "newport-esp", 0], accidents)
    assert problems == []
    assert tally["points"] == 200
    assert all(tally[f"accident: {name}"] == 1 for name in accidents)
    assert sum(count for name, count in tally.items() if name.startswith("fault")) >= 20
