"""In the window too, a run owns its analysis, and no file of the user's is replaced."""

import numpy as np
import pytest

import echobench
from echobench.gui.tools import Tools
from echobench.gui.volume import VolumeViewer, Y
from tests.gui.driving import click, notice, until
from tests.results.runs import FAR, GATE, NEAR, damage, scan


def shown(window, run):
    """The first x of the volume, once this run is analysed."""
    feed = window.work.feed
    window.work.open(run.path)
    result = until(lambda: feed.result and feed.result.run == str(run.path) and feed.result)
    return result.summary["range_m"][0]


def test_settings_stay_with_their_run(open_window, tmp_path):
    first = scan(tmp_path / "first.h5", NEAR, FAR, range=GATE)
    second = scan(tmp_path / "second.h5", range=GATE)
    damage(second, range(5))
    window = open_window()
    work = window.work
    assert shown(window, first) == pytest.approx(0.09)
    work.display.view.settings_edited.emit({"range": ["210 mm", "230 mm"]})
    until(lambda: work.feed.result.summary["range_m"][0] > 0.2)
    assert echobench.kept_settings(first)["chosen"] == {"range": ["210 mm", "230 mm"]}

    assert shown(window, second) == pytest.approx(0.09)
    assert echobench.kept_settings(second)["chosen"] == {}
    assert "(5 damaged)" in work.display.progress.text()
    (window.findChild(Tools) or Tools(window)).export(tmp_path / "second.npz")
    assert "5 of the 441 points" in notice(window, "export notes").text
    (photo := tmp_path / "photo.png").write_bytes(b"\x89PNG of the set-up")
    work.display.save_picture(photo)
    assert "exists already" in notice(window, "file").text
    assert photo.read_bytes() == b"\x89PNG of the set-up"

    assert shown(window, first) == pytest.approx(0.21)
    assert "range = 210 mm, 230 mm" in work.tuning.kept.text()
    assert "own settings" in work.display.progress.text()
    window.docks["Analysis"].raise_()
    click(work.tuning.reset_button)
    until(lambda: work.feed.result.summary["range_m"][0] < 0.1)
    assert echobench.kept_settings(first)["chosen"] == {}


def test_a_slice_shows_each_slab_at_its_range(qtbot):
    qtbot.addWidget(viewer := VolumeViewer())
    x, across = np.r_[90:111:2, 210:231:2].astype(float), np.arange(5.0)
    amplitude = np.full((len(x), 5, 5), 0.01, np.float32)
    amplitude[x == 214, 2, 2] = 1
    viewer.show_volume(amplitude, [x, across, across])
    viewer.show_slices.click()
    assert viewer.slices[Y].describe(214, 2).endswith(" 0 dB")
    assert viewer.slices[Y].describe(100, 2).endswith(" -40 dB")
    assert not viewer.slices[Y].describe(160, 2).endswith("dB")
