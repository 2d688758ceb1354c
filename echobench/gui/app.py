"""Runs the window."""

import gc
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QLocale, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from echobench.gui.tools import Tools
from echobench.gui.window import MainWindow
from echobench.gui.worker import log_file

SWITCH_SECONDS = 0.0005


def application() -> QApplication:
    app = QApplication.instance() or QApplication(["echobench"])
    assert isinstance(app, QApplication)
    app.setStyle("Fusion")
    app.setWindowIcon(QIcon(str(Path(__file__).with_name("style") / "icon.svg")))
    # Numbers are written as in plans, with a decimal point.
    QLocale.setDefault(QLocale.c())
    return app


def run(begin: Callable[[MainWindow], object]) -> None:
    """Open the window, call `begin` with it, and return once it is closed."""
    app = application()
    window = MainWindow()
    Tools(window)

    def report(kind: type, error: BaseException, trace: object) -> None:
        with suppress(OSError), log_file().open("a", encoding="utf-8") as log:
            traceback.print_exception(error, file=log)
        window.work.notices.fail("window", error)

    begin(window)
    sys.excepthook = report
    # Drawing calls Python hundreds of times, and each call may wait this long for another thread.
    sys.setswitchinterval(SWITCH_SECONDS)
    # Qt objects must be freed on this thread, and what exists by now need never be searched.
    gc.freeze()
    collector = GarbageCollector(interval=1.0)
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    window.show()
    app.exec()
    sys.excepthook = sys.__excepthook__
    collector.timer.stop()
