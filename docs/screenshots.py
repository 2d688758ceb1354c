"""Makes the pictures of the window in docs/images: python docs/screenshots.py

It drives the real window on simulated benches, off screen, at 1366 x 768 and high DPI.
"""

import os
import tempfile
import time
from pathlib import Path

os.environ.update(QT_QPA_PLATFORM="offscreen", QT_SCALE_FACTOR="1.5")

from PIL import Image
from PySide6.QtCore import QEventLoop, QTimer

from echobench.gui.app import application
from echobench.gui.tools import Tools
from echobench.gui.window import MainWindow

DOCS = Path(__file__).resolve().parent
SHARE = 1 / 8
"""Of the progressive scan that is measured for the pictures."""


def until(condition, seconds=900):
    """Keeps the window running, for half a second at least."""
    began = time.monotonic()
    while time.monotonic() < began + 0.5 or not condition():
        if time.monotonic() > began + seconds:
            raise TimeoutError
        loop = QEventLoop()
        QTimer.singleShot(20, loop.quit)
        loop.exec()


def take(window, name, theme, panel):
    window.use_theme(theme)
    window.docks[panel].raise_()
    until(lambda: True)
    window.grab().save("whole.png")
    with Image.open("whole.png") as whole:
        smaller = whole.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    smaller.save(DOCS / "images" / f"window-{name}.png", optimize=True)


def drive(window):
    work, feed = window.work, window.work.feed
    work.benches.load("sim:thz-case-3")
    work.open(DOCS.parent / "examples/thz-case-3.toml")
    work.plans.form.change({"aperture": {"order": "progressive"}})
    work.plans.folder.setText("runs")
    work.plans.name.setText("case-3")
    until(lambda: work.link.activity == "idle" and work.plans.ready)

    work.scan.start()
    until(lambda: feed.run and feed.points_done > SHARE * len(feed.run))
    work.scan.pause()
    until(lambda: feed.result and feed.result.points_used == work.link.scan.done)
    take(window, "scan", "Dark", "Plan")
    work.scan.stop_button.click()
    until(lambda: "resume" in work.notices.shown)
    work.notices.dismiss("resume")

    work.benches.pad.axes["y"].target.setText("70 mm")
    work.benches.pad.axes["z"].target.setText("-39 mm")
    work.benches.pad.go.click()
    until(work.benches.live.isEnabled)
    work.benches.live.click()
    until(lambda: work.link.status.live)
    take(window, "bench", "Light", "Bench")
    work.benches.live.click()

    until(lambda: not work.link.status.live)
    work.display.view.viewer.show_slices.click()
    take(window, "slices", "Light", "Analysis")

    for line in range(work.objects.table.rowCount()):
        work.objects.table.selectRow(line)
        work.objects.name.setEditText(work.objects.name.currentText() or f"kind {line + 1}")
        work.objects.teach.click()
    window.pages.setCurrentWidget(work.teach)
    work.teach.train_button.click()
    until(lambda: work.teach.map.curves or work.notices.shown)
    take(window, "teach", "Dark", "Analysis")


def main():
    (DOCS / "images").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ECHOBENCH_HOME"] = folder
        os.chdir(folder)
        application()
        Tools(window := MainWindow())
        window.resize(1366, 768)
        window.show()
        try:
            drive(window)
        finally:
            window.work.link.halt()
            window.work.shut_down()
            os.chdir(DOCS)


if __name__ == "__main__":
    main()
