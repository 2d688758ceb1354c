"""A user's hands."""

import time

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest

from tests import support

PATIENCE = 120


def wait(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        wait(0.02)
    return outcome


def click(button):
    until(lambda: button.isEnabled() and button.isVisible())
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def type_in(box, text):
    box.selectAll()
    QTest.keyClick(box, Qt.Key.Key_Delete)
    QTest.keyClicks(box, text)


def notice(window, topic):
    shown = until(lambda: window.work.notices.shown.get(topic))
    until(shown.isVisible)
    return shown


def state(window, wanted):
    until(lambda: window.work.scan.state.text() == wanted)


def plan_file(folder, **changes):
    return support.write(folder / "plan.toml", support.plan(**changes))


def connect(window):
    window.docks["Bench"].raise_()
    click(window.work.benches.connect_button)
    state(window, "Ready")


def is_safe(simulator):
    truth = simulator.state()
    return not (truth["moving"] or truth["rf_on"])
