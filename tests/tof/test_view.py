"""The ToF pane, given what the window would give it."""

import os

import numpy as np
import pytest

import echobench
from echobench.analysis.pipeline import recognize
from echobench.workflows.tail import Tail
from tests.tof.support import plan

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


def test_the_pane_draws_a_run_and_its_region_and_pixel_can_be_moved(qtbot, tmp_path):
    from echobench.gui.tof import TofView

    planned = plan(frames=30, shutter="6 ms")
    run = echobench.run(planned, "sim:tof", tmp_path / "run.h5")
    qtbot.addWidget(view := TofView())
    view.show_plan(planned)
    view.show_points(Tail(run, planned).news().points)
    view.show_result(recognize(run))
    view.select_object(2)
    assert view.distance.image.image[88, 66] == pytest.approx(1, abs=0.03)
    assert np.isnan(view.amplitude.image.image).any()
    assert "plywood" in view.key.text()

    settings, changes = {}, {}
    view.settings_edited.connect(settings.update)
    view.plan_edited.connect(changes.update)
    view.distance.region.setPos((15.4, 125.2))
    view.materials.clicked.emit(30.2, 99.8)
    assert changes == {"region": {"top": 126, "left": 16, "height": 6, "width": 25}}
    result = recognize(run, **settings)
    assert result.objects[0]["top"] == 126
    view.show_result(result)
    shown = view.amplitude_history.curves[""].yData
    assert np.array_equal(shown, run.read("amplitude")[:, 0, 100, 30])
