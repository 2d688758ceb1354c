import gc
import os
import socket
from contextlib import ExitStack

import pytest

import echobench
from tests import support

QUICK_AXIS = {"speed": "40 mm/s", "acceleration": "400 mm/s^2"}
os.environ["QT_QPA_PLATFORM"] = os.environ.get("ECHOBENCH_TEST_PLATFORM", "offscreen")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has settings of its own, and sees only its own scans."""
    monkeypatch.setenv("ECHOBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def lab(tmp_path):
    """Gives a bench file as a lab would write it, and the simulator on 127.0.0.1 behind it."""

    def start(**changes):
        simulated = support.bench(**{"axes": {"y": QUICK_AXIS, "z": QUICK_AXIS}, **changes})
        simulator = stack.enter_context(echobench.simulate(simulated, speed=1))
        return support.write(tmp_path / "bench.toml", support.real(simulated, simulator)), simulator

    with ExitStack() as stack:
        yield start


@pytest.fixture
def open_window(qtbot, lab, tmp_path):
    """Opens windows. Afterwards it closes them, and waits for their bench processes to end
    while the lab still answers."""
    from echobench.gui.app import application
    from echobench.gui.window import MainWindow
    from tests.gui.driving import until

    windows = []

    def opened(*files, begin=False):
        application()
        windows.append(window := MainWindow())
        window.resize(1366, 700)
        window.work.plans.folder.setText(str(tmp_path / "runs"))
        if begin:
            window.work.begin()
        for file in files:
            window.work.open(file)
        with qtbot.waitExposed(window, timeout=30_000):
            window.show()
        window.activateWindow()
        return window

    # As in the product, Qt objects are freed on the window's thread alone.
    gc.disable()
    yield opened
    for window in windows:
        link = window.work.link
        link.halt()
        window.work.shut_down()
        until(lambda link=link: link.activity == "offline")
        window.hide()
        window.deleteLater()
    qtbot.wait(1)
    gc.collect()
    gc.enable()


@pytest.fixture
def closed_port():
    """A port of this PC that is ours, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
