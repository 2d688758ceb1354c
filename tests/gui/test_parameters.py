"""Several S-parameters in the window: in the plan's form, in the list, and as maps."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import echobench
from echobench.analysis.pipeline import Analysis
from echobench.gui import feed
from echobench.gui.forms import Form, mistakes
from echobench.gui.plots import decibels
from echobench.model import overlay
from tests import support
from tests.gui.driving import click, type_in, until

THROUGH = {"parameter": "S21", "name": "through", "receiver_offset": ["220 mm", "0 mm", "0 mm"]}
BAND = {"start": "75 GHz", "stop": "110 GHz", "points": 51, "parameters": ["S11", THROUGH]}


def test_the_form_keeps_and_edits_parameters_and_nesting(qtbot):
    qtbot.addWidget(form := Form())
    form.load(echobench.ThzPlan, table := overlay(support.PLAN, {"sweep": BAND}))
    assert form.table() == table
    type_in(form.editor("sweep", "parameters").names.widget, "s21, S22 S5")
    assert mistakes(echobench.ThzPlan, form.table())[0][0][:3] == ("sweep", "parameters", 2)
    type_in(form.editor("sweep", "parameters").names.widget, "S21, S22")
    type_in(form.editor("sweep", "parameters", 1, "name").widget, "HH")
    type_in(form.editor("aperture", "nesting").widget, "z, y")
    typed = echobench.ThzPlan.parse(form.table(), "form").to_table()
    assert typed["sweep"]["parameters"] == [THROUGH, {"parameter": "S22", "name": "HH"}]
    assert typed["aperture"]["nesting"] == ["z", "y"]


def test_a_chosen_transmission_shows_its_sweep_and_maps(open_window, tmp_path, monkeypatch):
    run = echobench.run(support.plan(sweep=BAND), "sim:thz-slab", tmp_path / "run.h5")
    echobench.keep_settings(run, delay="3 ns")
    asked = []
    # In place of the worker, whose every start takes seconds.
    monkeypatch.setattr(feed, "LiveAnalysis", lambda *_, settings, keep: asked.append(settings))
    work = open_window(run.path).work
    view = until(lambda: asked and work.display.view.sweep.curves and work.display.view)
    assert [view.parameters.itemText(n) for n in range(2)] == ["S11", "S21 (through)"]

    def analyse():
        analysis = Analysis(run, "none", settings=asked[-1])
        analysis.advance()
        work.feed.analysed.emit(analysis.result())
        analysis.settings.keep()

    QTest.keyClick(view.parameters, Qt.Key.Key_Down)
    assert view.sweep.curves[""].yData == pytest.approx(decibels(run.read("sweeps_S21")[-1]))
    assert (asked[-1]["parameter"], asked[-1].get("delay")) == ("S21", None)
    analyse()
    click(view.transmission.pick)
    view.transmission.maps["level_db"].clicked.emit(33.1, 20.9)
    analyse()
    expected = echobench.transmission(run, clear="y=33mm,z=21mm")
    for name, unit in ("level_db", 1), ("phase_deg", 1), ("delay_s", 1e12):
        picture = view.transmission.maps[name]
        assert picture.isVisible()
        np.testing.assert_allclose(picture.image.image, unit * expected[name])
    assert echobench.transmission(run).equals(expected)
    with pytest.raises(echobench.InputError, match="plot transmission"):
        echobench.image(echobench.correct(run, tmp_path / "copy.h5", parameter="through"))
    QTest.keyClick(view.parameters, Qt.Key.Key_Up)
    assert (asked[-1]["parameter"], asked[-1]["delay"]) == ("S11", "3 ns")
    echobench.keep_settings(run, **asked[-1])
    QTest.keyClick(view.parameters, Qt.Key.Key_Down)
    analyse()
    assert view.transmission.against.text() == "Against y = 33 mm, z = 21 mm"
