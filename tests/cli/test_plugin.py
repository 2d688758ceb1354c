"""A rig from outside the package, with all its parts, through the ordinary commands."""

import json
import os
import socketserver
import threading
import tomllib
from itertools import count
from pathlib import Path

import h5py
import pytest

from tests.support import command

PLUGIN = Path(__file__).parents[2] / "examples" / "plugin"
FIRST_PLUGIN = Path(__file__).parents[1] / "stored" / "format-1" / "plugin"


def install(plugin, folder, monkeypatch):
    """What pip would leave in site-packages."""
    groups = tomllib.loads((plugin / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := folder / "beam_profile-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: beam-profile\nVersion: 0.1.0\n")
    lines = [f"[{group}]\n{k} = {v}\n" for group, table in groups.items() for k, v in table.items()]
    (info / "entry_points.txt").write_text("".join(lines))
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{plugin}", prepend=os.pathsep)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Runs a command line in a folder with the example's plan and bench, and gives its JSON."""

    def typed(line, *more):
        done = command(*line.split(), *more, "--json", cwd=tmp_path)
        return json.loads(done.stdout or json.dumps({"error": done.stderr}))

    install(PLUGIN, tmp_path, monkeypatch)
    assert "error" not in typed("new beam")
    return typed


def change(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_fifth_rig_scans_its_own_simulator_and_has_its_own_command(lab, tmp_path):
    fault = '[[simulation.faults]]\ninstrument = "detector"\nkind = "dropped-link"\nafter = 99\n'
    change(tmp_path / "bench.toml", '"4 mm"\n', f'"3 mm"\n{fault}')
    summary = lab("run plan.toml --bench bench.toml --out a.h5 --record a.jsonl")
    assert (summary["complete"], summary["simulated"], summary["glitches"]) == (True, True, 1)
    place = lab("beam-width a.h5")
    assert place == pytest.approx({"y_m": 0, "z_m": 0, "diameter_m": 6e-3}, abs=2e-4)
    lab("run plan.toml --bench replay:a.jsonl --out b.h5")
    assert lab("beam-width b.h5") == place
    assert "Beam profile:\n  beam-width" in command("--help").stdout

    change(tmp_path / "bench.toml", "waist", "waste")
    refusal = lab("run plan.toml --bench bench.toml --out c.h5")["error"]
    assert "simulation.instruments.detector: unknown key 'waste'" in refusal


def test_a_fifth_rig_learns_and_recognizes(lab, tmp_path):
    assert lab("run --bench bench.toml --out lessons", PLUGIN / "lessons.toml")["complete"]
    assert "error" not in lab("train lessons --out modes.npz")
    bench = (tmp_path / "bench.toml").read_text()  # Its waist is none of those that were taught.
    for mode in "gaussian", "doughnut", "two-lobed":
        (tmp_path / "bench.toml").write_text(bench.replace("gaussian", mode))
        lab(f"run plan.toml --bench bench.toml --out {mode}.h5")
        (found,) = lab(f"recognize {mode}.h5 --model modes.npz --png {mode}.png")["objects"]
        assert found["label"] == ("unknown" if mode == "two-lobed" else mode)
    assert (tmp_path / "doughnut.png").read_bytes().startswith(b"\x89PNG")

    assert "error" not in lab("label two-lobed.h5 1 two-lobed")
    assert "error" not in lab("train lessons two-lobed.h5 --out more.npz")
    assert lab("recognize two-lobed.h5 --model more.npz")["objects"][0]["label"] == "two-lobed"


class Meter(socketserver.StreamRequestHandler):
    def handle(self):
        for volts, line in zip(count(), self.rfile):
            reply = b"Maker,Meter,1,1" if b"*IDN?" in line else b'%d;0,"No error"' % volts
            self.wfile.write(reply + b"\n")


def test_the_first_releases_plug_in_scans_and_replays(tmp_path, monkeypatch):
    install(FIRST_PLUGIN, tmp_path, monkeypatch)
    assert command("new", "beam", tmp_path).returncode == 0
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Meter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bench = tmp_path / "bench.toml"
        bench.write_text(bench.read_text().replace("5025", str(server.server_address[1])))
        line = "run plan.toml --bench bench.toml --out a.h5 --record a.jsonl"
        recorded = command(*line.split(), cwd=tmp_path)
        server.shutdown()
    line = "run plan.toml --bench replay:a.jsonl --out b.h5"
    replayed = command(*line.split(), cwd=tmp_path)
    assert recorded.stderr == replayed.stderr == ""
    for name in ("a.h5", "b.h5"):
        with h5py.File(tmp_path / name) as file:
            # The second reading went to the log beside the scan.
            assert file["detector_v"][:].tolist() == [1, 3, 4, 5, 6]
