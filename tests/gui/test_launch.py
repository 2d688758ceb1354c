import os
import shutil
import socket
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import echobench
from echobench.gui import launch
from echobench.ipc.messages import Closed
from echobench.rigs.rig import find_rig
from echobench.workflows.remote import Steer, open_to_watchers, running_scans, watch
from tests import support
from tests.gui.driving import notice, state, until

linux = pytest.mark.skipif(sys.platform != "linux", reason="about Linux's libraries")
SHORT_DEMO = """
import sys
from pathlib import Path
from echobench.cli import main
from echobench.rigs.rig import find_rig

rig = find_rig("thz")
rig.files, rig.demo_bench = Path.cwd(), "bench.toml"
sys.argv[1:] = ["demo"]
main()
"""


def command(folder, *arguments, **variables):
    hidden = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    env = {key: value for key, value in os.environ.items() if key not in hidden} | variables
    line = [sys.executable, *arguments]
    return subprocess.run(line, env=env, cwd=folder, capture_output=True, text=True, timeout=300)


@linux
def test_a_missing_library_is_named_by_its_package(tmp_path):
    (tmp_path / "libxcb-cursor.so.0").touch()
    broken = {"LD_LIBRARY_PATH": str(tmp_path), "QT_QPA_PLATFORM": "xcb"}
    outcome = command(tmp_path, "-m", "echobench", **broken)
    assert outcome.returncode == 1
    assert "libxcb-cursor0" in outcome.stderr.partition("apt install")[2]
    assert len(outcome.stderr.splitlines()) == 1


@linux
def test_the_demo_then_finishes_in_the_terminal(tmp_path):
    (tmp_path / "libEGL.so.1").touch()
    support.write(tmp_path / "demo-plan.toml", support.plan(sweep={"points": 1601}))
    support.write(tmp_path / "bench.toml", support.bench())
    broken = {"LD_LIBRARY_PATH": str(tmp_path), "QT_QPA_PLATFORM": "xcb"}
    outcome = command(tmp_path, "-c", SHORT_DEMO, **broken)
    assert outcome.returncode == 0, outcome.stderr
    assert "libegl1" in outcome.stderr
    assert echobench.info(tmp_path / "echobench-demo/thz.h5")["complete"]
    assert (tmp_path / "echobench-demo/thz.png").exists()


@linux
def test_no_display_is_explained(tmp_path):
    outcome = command(tmp_path, "-m", "echobench", "gui")
    assert (outcome.returncode, "no display" in outcome.stderr) == (1, True)


def test_a_first_window_connects_to_a_simulated_bench(open_window):
    window = open_window(begin=True)
    state(window, "Ready")
    assert window.work.scan.badge.isVisible()
    until(window.work.scan.start_button.isEnabled)


def test_the_demo_in_the_window_leaves_a_run_and_a_picture(open_window, tmp_path, monkeypatch):
    span = {"start": "-14 mm", "stop": "14 mm", "step": "4 mm"}
    plan = support.plan(aperture={"y": span, "z": span, "settle": "1 s"}, sweep={"points": 1601})
    support.write(tmp_path / "demo-plan.toml", plan)
    bench = support.write(tmp_path / "bench.toml", support.bench())
    window = open_window()
    monkeypatch.setattr(find_rig("thz"), "files", tmp_path)
    monkeypatch.setattr(find_rig("thz"), "demo_bench", str(bench))
    window.work.demo("thz", tmp_path / "out")
    assert notice(window, "demo").text == "The demo is complete."
    assert (tmp_path / "out/thz.html").exists()
    assert (tmp_path / "out/thz.png").exists()
    assert echobench.info(tmp_path / "out/thz.h5")["complete"]


def test_stop_reaches_the_next_run_of_a_watched_campaign(open_window, tmp_path):
    runs = [echobench.run(support.plan(), "sim:thz-point", tmp_path / "1.h5")]
    runs.append(echobench.Run(shutil.copy(runs[0].path, tmp_path / "2.h5")))
    work, control = open_window().work, echobench.Control()
    with open_to_watchers(runs[0], echobench.Control()):
        work.scan.watcher.watch(running_scans()[0])
        until(lambda: work.feed.run)
    until(lambda: not work.link.watched)
    with open_to_watchers(runs[1], control):
        work.scan.halt()
        until(lambda: control.halting)


def test_only_the_token_lets_a_watcher_steer(home):
    control, closed = echobench.Control(), threading.Event()
    with open_to_watchers(SimpleNamespace(path=Path("run.h5")), control):
        (notice,) = running_scans()
        (file,) = home.glob("scan-*.json")
        assert os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600
        left_behind = file.read_bytes()
        with socket.create_connection(("127.0.0.1", notice.port)) as stranger:
            stranger.sendall(b"0" * len(notice.token))
            assert stranger.recv(1) == b""
        line = watch(notice)
        line.listen(lambda message: isinstance(message, Closed) and closed.set())
        line.send(Steer("halt"))
        deadline = time.monotonic() + 60
        while not control.halting and time.monotonic() < deadline:
            time.sleep(0.01)
        assert control.halting
    assert closed.wait(60)
    assert not list(home.glob("scan-*"))
    file.write_bytes(left_behind)
    assert running_scans() == []
    assert not file.exists()


@pytest.mark.parametrize(
    ("library", "package"),
    [
        ("libX11-xcb.so.1", "libx11-xcb1"),
        ("libxkbcommon-x11.so.0", "libxkbcommon-x11-0"),
        ("libglib-2.0.so.0", "libglib2.0-0"),
    ],
)
def test_a_library_s_debian_package_follows_from_its_name(library, package):
    assert launch._package(library) == package
