import os

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import echobench
from echobench.gui.background import Job
from echobench.gui.tools import Tools
from echobench.rigs.thz.sar.calibration import Calibration
from tests import support
from tests.exchange.scans import SWEEPS, C, assert_is_the_scan, echoes, imported, raster
from tests.gui.driving import click, is_safe, notice, plan_file, state, type_in, until, wait

TWO_POINTS = {"aperture": {"y": {"stop": "31 mm"}, "z": {"stop": "20 mm"}}}


@pytest.fixture
def open_tools(open_window):
    def opened(*files):
        window = open_window(*files)
        return window, window.findChild(Tools) or Tools(window)

    return opened


@pytest.mark.skipif(not hasattr(os, "nice"), reason="about POSIX priorities")
def test_a_job_is_nice_within_our_session_and_its_death_is_reported(qapp):
    niceness, session, failures = [], [], []
    Job(qapp, failures.append).run(niceness.append, "os:nice", 0)
    Job(qapp, failures.append).run(session.append, "os:getsid", 0)
    Job(qapp, failures.append).run(print, "os:_exit", 9)
    until(lambda: niceness and session and failures)
    assert (niceness, session) == ([min(os.nice(0) + 10, 19)], [os.getsid(0)])
    assert "ended unexpectedly (status 9)" in failures[0].text


def test_the_import_dialog_asks_for_what_is_missing(open_tools, tmp_path):
    window, tools = open_tools()
    np.save(tmp_path / "cube.npy", SWEEPS.reshape(2, 3, 5))
    tools.actions["import"].trigger()
    dialog = until(lambda: tools.dialogs.get("import"))
    type_in(dialog.source, str(tmp_path / "cube.npy"))
    until(lambda: "give frequencies" in dialog.question.text())
    assert "arr_0 (2 x 3 x 5, complex)" in dialog.question.text()
    assert not dialog.import_button.isEnabled()
    answers = {"frequencies": "75GHz:110GHz", "axes": "z,y,f", "y": "-1.5mm:1.5mm", "z": "2mm:4mm"}
    dialog.form.change(answers)
    until(lambda: "6 points" in dialog.found.text())
    click(dialog.import_button)
    assert_is_the_scan(until(lambda: window.work.feed.run))

    tools.export(tmp_path / "out.npz")
    until(lambda: "Wrote" in notice(window, "export").text)
    with np.load(tmp_path / "out.npz") as file:
        np.testing.assert_allclose(file["sweeps"], SWEEPS, atol=1e-7)


def test_autofocus_fills_in_the_analysis(open_tools, tmp_path):
    positions, frequencies = raster(*[np.arange(-20, 21) * 2e-3] * 2), np.linspace(70e9, 71e9, 6)
    sweeps = echoes(positions, frequencies) * np.exp(-4j * np.pi * frequencies * 0.3 / C)
    window, tools = open_tools(
        imported(tmp_path / "a.h5", sweeps.conj(), frequencies, positions).path
    )
    until(tools.actions["autofocus"].isEnabled)
    tools.actions["autofocus"].trigger()
    click(until(lambda: notice(window, "autofocus").buttons.get("Use these")))
    settings = window.work.feed.settings
    assert settings["conjugate"] is True
    assert float(settings["delay"].removesuffix(" ns")) == pytest.approx(0.6e9 / C, abs=0.04)


def test_a_guided_calibration_finds_the_cable_delay(open_tools, tmp_path):
    plate = {
        "kind": "plate",
        "size": ["2 mm", "60 mm", "60 mm"],
        "position": ["100 mm", "32 mm", "21 mm"],
    }
    bench = support.bench(simulation={"scene": {"objects": [plate], "cable_delay": "0.3 ns"}})
    plan = plan_file(tmp_path, sweep={"points": 801})
    window, tools = open_tools(support.write(tmp_path / "bench.toml", bench), plan)
    tools.actions["calibrate"].trigger()
    panel = until(lambda: tools.dialogs.get("calibrate"))
    panel.form.change({"distance": "100 mm"})
    assert not panel.save_button.isEnabled()
    click(panel.reflector.measure_button)
    click(panel.save_button)
    assert len(echobench.Run(panel.reflector.path)) == 1
    assert Calibration.load(panel.saved).steps[0]["delay_s"] == pytest.approx(0.3e-9, abs=2e-12)
    panel.apply(panel.reflector.path)
    copy = until(lambda: "corrected" in window.work.feed.run.path.name and window.work.feed.run)
    true = -np.exp(-4j * np.pi * copy.constant("frequencies_hz") * 0.1 / C)
    assert np.abs(np.angle(copy.read("sweeps") / true)).mean() < 0.05


def test_the_queue_asks_stops_and_resumes(open_tools, lab, tmp_path):
    bench, simulator = lab()
    window, tools = open_tools(bench, plan_file(tmp_path, **TWO_POINTS))
    queue = tools.queue
    window.pages.setCurrentWidget(tools.queue)
    for prompt in "", "Put the phone in place", "":
        type_in(queue.prompt, prompt)
        click(queue.add_button)
    click(queue.start_button)
    asked = notice(window, "queue")
    assert asked.text == "Put the phone in place"
    assert [row["complete"] for row in echobench.campaign_table(queue.folder)] == [
        True,
        False,
        False,
    ]

    # STOP between two scans holds the queue too.
    QTest.keyClick(window, Qt.Key.Key_Escape)
    until(lambda: not queue.running)
    wait(0.3)
    assert "queue" not in window.work.notices.shown
    assert len(echobench.campaign_runs(queue.folder)) == 1
    first = (queue.folder / "0001.h5").read_bytes()
    window.pages.setCurrentWidget(queue)

    click(queue.start_button)
    click(notice(window, "queue").buttons["Done: measure"])
    until(lambda: "3 of 3 done" in queue.status.text() and not queue.running)
    state(window, "Ready")
    assert is_safe(simulator)
    assert (queue.folder / "0001.h5").read_bytes() == first
    for run in echobench.campaign_runs(queue.folder):
        support.assert_complete_and_true(run)


def test_a_scan_that_is_ended_holds_the_queue(open_tools, lab, tmp_path):
    window, tools = open_tools(lab()[0], plan_file(tmp_path))
    window.pages.setCurrentWidget(tools.queue)
    for _ in range(2):
        click(tools.queue.add_button)
    click(tools.queue.start_button)
    state(window, "Scanning")
    click(window.work.scan.stop_button)
    until(tools.queue.start_button.isEnabled)
    assert [len(run.done()) < len(run) for run in echobench.campaign_runs(tools.queue.folder)] == [
        True
    ]
