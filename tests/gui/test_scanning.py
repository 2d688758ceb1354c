"""Clicks through the window, and checks the outcome against what the simulator truly did."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import echobench
from echobench.acquire.locks import lock_instrument
from echobench.errors import EchobenchError
from echobench.gui.theme import DARK, THEME
from echobench.workflows.remote import running_scans
from tests import support
from tests.gui.driving import (
    click,
    connect,
    is_safe,
    notice,
    plan_file,
    state,
    type_in,
    until,
    wait,
)

LONG = {"y": {"start": "0 mm", "stop": "150 mm"}}
START_A_SCAN = """
import sys
from pathlib import Path
from echobench.gui.app import run

def begin(window):
    for name in sys.argv[1:3]:
        window.work.open(Path(name))
    window.work.scan.start(Path(sys.argv[3]))

run(begin)
"""


def in_a_real_window(test):
    command = "Xvfb -displayfd 1 -nolisten tcp -screen 0 1366x768x24"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        try:
            screen = {"DISPLAY": f":{server.stdout.readline().strip()}"}
            inner = subprocess.run(
                [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test],
                env=os.environ | screen | {"ECHOBENCH_TEST_PLATFORM": "xcb"},
                capture_output=True,
                text=True,
            )
        finally:
            server.terminate()
    assert inner.returncode == 0, inner.stdout + inner.stderr


def test_from_connecting_to_a_resumed_run(open_window, lab, tmp_path, request):
    """In a real window, where Xvfb is installed."""
    if shutil.which("Xvfb") and "ECHOBENCH_TEST_PLATFORM" not in os.environ:
        in_a_real_window(f"{__file__}::{request.node.name}")
        return
    bench, simulator = lab()
    window = open_window(bench, plan_file(tmp_path, aperture={"settle": "0.05 s"}))
    work, pad = window.work, window.work.benches.pad
    assert work.link.activity == "offline"
    connect(window)
    assert "Keysight" in work.link.status.identities["vna"]
    assert work.scan.badge.isVisible()

    type_in(pad.axes["y"].target, "28mm")
    type_in(pad.axes["z"].target, "2 cm")
    click(pad.go)
    type_in(pad.axes["y"].step, "3 mm")
    click(pad.axes["y"].up)
    until(lambda: pad.go.isEnabled() and pad.axes["y"].reading.text() == "31.000")
    assert simulator.state()["positions"] == pytest.approx({"y": 0.031, "z": 0.02}, abs=1e-6)
    click(pad.corners["start"])
    window.docks["Plan"].raise_()
    type_in(work.plans.form.editor("aperture", "y", "stop").widget, "36 mm")
    until(lambda: work.plans.totals.text().startswith("24 points"))

    click(work.scan.start_button)
    until(lambda: work.link.scan and work.link.scan.done >= 2)
    window.use_theme("Dark")
    assert THEME.colours is not DARK
    click(work.scan.pause_button)
    state(window, "Paused")
    assert THEME.colours is DARK
    run = until(lambda: work.feed.run)
    paused_at = len(run.done())
    wait(0.4)
    assert len(run.done()) == paused_at
    assert work.display.view.sweep.curves
    assert work.display.badge.isVisible()
    click(work.scan.pause_button)
    until(lambda: len(run.done()) > paused_at)
    click(work.scan.stop_button)
    state(window, "Ready")
    assert is_safe(simulator)
    assert paused_at < len(run.done()) < 24
    assert window.close()
    until(lambda: work.link.activity == "offline")

    window = open_window(begin=True)
    work = window.work
    assert work.link.activity == "offline"
    work.open(window.memory.recent[0])
    offer = notice(window, "resume")
    assert f"{len(run.done())} of 24" in offer.text
    click(offer.buttons["Resume"])
    until(lambda: work.map.title.text() == "Coverage 100%")
    state(window, "Ready")
    support.assert_complete_and_true(run)
    assert run.read("positions_m")[0, 1] == pytest.approx(0.031)
    until(lambda: "complete" in work.log.lines.toPlainText())
    assert is_safe(simulator)


def test_live_reading_and_escape(open_window, lab, tmp_path):
    bench, simulator = lab(axes={})
    plan = plan_file(tmp_path, sweep={"power": "11 dBm", "points": 1601})
    window = open_window(bench, plan)
    work, pad = window.work, window.work.benches.pad
    connect(window)
    until(lambda: "RF limit" in work.plans.refusal.text())
    assert not work.scan.start_button.isEnabled()
    click(work.benches.live)
    assert "RF limit" in notice(window, "bench").text
    assert not work.link.status.live

    type_in(work.plans.form.editor("sweep", "power").widget, "")
    until(lambda: work.plans.ready)
    click(work.benches.live)
    ranges_mm, levels = until(lambda: work.display.view.echoes.curves)[""].getOriginalDataset()
    assert ranges_mm[np.argmax(levels)] == pytest.approx(1000, abs=1)
    assert simulator.state()["rf_on"]

    type_in(pad.axes["y"].target, "1 m")
    click(pad.go)
    assert "travel" in notice(window, "bench").text
    type_in(pad.axes["y"].target, "-190 mm")
    click(pad.go)
    until(lambda: work.link.status.position["y"] < -0.002)
    QTest.keyClick(work.benches.choice, Qt.Key.Key_Escape)
    state(window, "Ready")
    until(lambda: is_safe(simulator) and not work.benches.live.isChecked())
    stopped = simulator.state()["positions"]["y"]
    assert stopped > -0.18
    click(pad.axes["y"].up)
    until(lambda: simulator.state()["positions"]["y"] == pytest.approx(stopped + 1e-3, abs=1e-5))

    # All that the bench's process notices of a crash is that its line goes dead.
    click(work.benches.live)
    type_in(pad.axes["y"].target, "190 mm")
    click(pad.go)
    until(lambda: simulator.state()["moving"] and simulator.state()["rf_on"])
    work.link.close()
    until(lambda: is_safe(simulator))
    assert simulator.state()["positions"]["y"] < 0.18
    assert simulator.events() == []


def test_homing_is_confirmed_and_closing_asks(open_window, lab, tmp_path):
    bench, simulator = lab(simulation={"referenced": False})
    window = open_window(bench, plan_file(tmp_path, aperture=LONG))
    work = window.work
    connect(window)
    where = simulator.state()["positions"]
    click(work.benches.pad.axes["y"].up)
    assert "Home" in notice(window, "bench").advice
    click(work.benches.pad.home)
    click(notice(window, "home").buttons["Cancel"])
    click(work.scan.start_button)
    question = notice(window, "question")
    assert simulator.state()["positions"] == where
    click(question.buttons["Home and go on"])
    until(lambda: work.feed.points_done)

    # A scan goes on when its analysis dies.
    work.feed.analysis._worker.process.kill()
    assert "not affected" in notice(window, "analysis").advice
    before = work.feed.points_done
    until(lambda: work.feed.points_done > before)

    run = work.feed.run
    assert not window.close()
    click(notice(window, "close").buttons["Stop and close"])
    until(lambda: not window.isVisible())
    assert run.events()[-1]["message"] == "stopped on request"
    assert not simulator.state()["rf_on"]
    until(lambda: is_safe(simulator))


def test_a_scan_outlives_its_window_and_a_new_one_stops_it(open_window, lab, tmp_path):
    bench, simulator = lab()
    files = bench, plan_file(tmp_path, aperture=LONG), tmp_path / "run.h5"
    with subprocess.Popen([sys.executable, "-c", START_A_SCAN, *files]) as first:
        try:
            until(running_scans)
        finally:
            first.kill()
    run = echobench.Run(files[2])
    before = len(run.done())
    until(lambda: len(run.done()) > before + 1)

    window = open_window(begin=True)
    state(window, "Scanning in another process")
    until(lambda: window.work.feed.points_done)
    click(window.work.scan.pause_button)
    state(window, "Paused in another process")
    click(window.work.scan.halt_button)
    assert notice(window, "resume").buttons["Resume"]
    assert len(run.done()) < len(run)
    until(lambda: is_safe(simulator) and is_free(simulator.addresses["stage"]))


def is_free(address):
    """Whether the bench's process has let go of the instrument."""
    try:
        with lock_instrument("stage", address):
            return True
    except EchobenchError:
        return False


def test_a_stream_goes_from_file_to_file_in_real_time_until_ended(open_window):
    work = open_window().work
    work.plans.new("doppler")
    work.plans.form.change({"recording": {"duration": "0.5 s"}})
    click(work.scan.stream_button)
    run = until(lambda: work.feed.run and work.feed.run.path.stem > "part-000001" and work.feed.run)
    click(work.scan.stop_button)
    until(lambda: work.link.free)
    assert work.benches.speed.currentText() == "Real time"
    parts = [echobench.Run(path) for path in sorted(run.path.parent.glob("*.h5"))]
    firsts = np.concatenate([part.read("first_sample", part.done()) for part in parts])
    assert len(firsts) > 2
    assert set(np.diff(firsts)) == {500}
    assert not work.scan.resume_button.isEnabled()


def test_an_instrument_that_fails_is_named(open_window, lab, tmp_path, closed_port):
    stall = {"instrument": "stage", "kind": "limit-switch", "after": 1}
    bench, simulator = lab(simulation={"faults": [stall]})
    window = open_window(bench, plan_file(tmp_path))
    work = window.work
    window.docks["Bench"].raise_()
    address = work.benches.form.editor("instruments", "stage", "address").widget
    type_in(address, f"socket://127.0.0.1:{closed_port}")
    click(work.benches.connect_button)
    message = notice(window, "bench")
    assert f"stage: cannot open socket://127.0.0.1:{closed_port}" in message.text
    assert "cable and address" in message.advice
    state(window, "Not connected")

    type_in(address, simulator.addresses["stage"])
    connect(window)
    type_in(work.benches.pad.axes["y"].step, "10 mm")
    click(work.benches.pad.axes["y"].up)
    assert "limit" in notice(window, "bench").text
    until(lambda: "stage" in work.link.status.faults)
    assert is_safe(simulator)
