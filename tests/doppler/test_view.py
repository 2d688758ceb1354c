"""The Doppler pane, given what the window would give it."""

import os
from dataclasses import replace

import numpy as np
import pytest

import echobench
from echobench.analysis.pipeline import Analysis
from echobench.workflows.tail import Tail
from tests.doppler.scenes import BIN_M_S, plan

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


def test_the_pane_scrolls_and_shows_the_steps(qtbot, tmp_path):
    from echobench.gui.doppler import LIVE_S, DopplerView

    run = echobench.run(planned := plan("24 s"), "sim:doppler", tmp_path / "run.h5")
    qtbot.addWidget(view := DopplerView())
    analysis = Analysis(run)
    for points in 1, 40, 80:
        analysis.advance(points)
        view.show_result(analysis.result())
        view.select_object(None)
        end = points / 4
        assert view.spectrogram.item.viewRange()[0] == pytest.approx([end - LIVE_S, end], abs=0.1)
    times, human = view.chances.curves["human"].getOriginalDataset()
    assert human[np.searchsorted(times, 8)] > 0.9 > 0.1 > human[np.searchsorted(times, 18)]
    assert view.speed.curves[""].getOriginalDataset()[1][10] == pytest.approx(1.35, abs=BIN_M_S)
    # From 3 to 10 s, feet pass 4 m/s twice in each stride of about 1.05 s.
    feet = view.spectrogram.image.image[94:313, 64 + round(4 / BIN_M_S) :].mean(axis=1)
    cycles = np.abs(np.fft.rfft(feet - feet.mean())).argmax()
    assert cycles / 7 == pytest.approx(2 / 1.05, rel=0.12)

    view.clear()
    view.show_points(replace(Tail(run, planned).news(view.history).points, indices=None))
    assert view.spectrogram.image.image.shape == (364, 128)
