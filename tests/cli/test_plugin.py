"""A rig and a driver from outside the package, through the ordinary commands."""

import os
import socketserver
import threading
import tomllib
from itertools import count
from pathlib import Path

import h5py

from tests.support import command

PLUGIN = Path(__file__).parents[2] / "examples" / "plugin"


def install(folder, monkeypatch):
    """What pip would leave in site-packages."""
    groups = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := folder / "beam_profile-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: beam-profile\nVersion: 0.1.0\n")
    lines = [f"[{group}]\n{k} = {v}\n" for group, table in groups.items() for k, v in table.items()]
    (info / "entry_points.txt").write_text("".join(lines))
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{PLUGIN}")


class Meter(socketserver.StreamRequestHandler):
    def handle(self):
        for volts, line in zip(count(), self.rfile):
            reply = b"Maker,Meter,1,1" if b"*IDN?" in line else b'%d;0,"No error"' % volts
            self.wfile.write(reply + b"\n")


def test_a_fifth_rig_scans_and_replays(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch)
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
