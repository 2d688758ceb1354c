"""Which way up pictures are, their scales, and their lettering."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import echobench
from echobench import lettering
from echobench.analysis.figures import on_scales
from echobench.analysis.panels import image_panels
from echobench.errors import InputError
from echobench.model import overlay
from echobench.notes import collecting_notes
from echobench.workflows.benches import parse_bench
from tests.results.runs import GATE, NEAR, near, say, scan
from tests.support import plan


def corner_of_the_peak(png):
    """Where the brightest colour lies, among the dark ones of the left three quarters."""
    pixels = imread(png)[..., :3]
    pixels = pixels[:, : int(0.75 * pixels.shape[1])]
    dark = np.abs(pixels - [0, 0, 4 / 255]).max(axis=2) < 0.004
    bright = np.abs(pixels - [0.96, 0.95, 0.55]).max(axis=2) < 0.1
    (row, column), middle = np.argwhere(bright).mean(axis=0), np.argwhere(dark).mean(axis=0)
    return f"{'top' if row < middle[0] else 'bottom'} {'left' if column < middle[1] else 'right'}"


def test_y_runs_to_the_right_and_z_up_unless_flipped():
    span = {"start": "-15 mm", "stop": "15 mm", "step": "3 mm"}
    scene = {"objects": [{"kind": "point", "position": ["200 mm", "10 mm", "8 mm"]}]}
    table = overlay(
        echobench.load_bench("sim:thz-point").to_table(), {"simulation": {"scene": scene}}
    )
    scanned = plan(aperture={"y": span, "z": span}, scene={"range": ["198 mm", "202 mm"]})
    run = echobench.run(scanned, parse_bench(table, "bench"), "run.h5")
    plain = echobench.image(run, "image.h5")
    assert corner_of_the_peak("image.png") == "top right"
    say("image run.h5 --out image.h5 --flip z")
    assert corner_of_the_peak("image.png") == "bottom right"
    np.testing.assert_array_equal(echobench.Image.load("image.h5").image, plain.image)
    for source, flip, corner in [
        ("image.h5", "", "bottom right"),
        ("run.h5", "", "bottom right"),
        ("image.h5", "--flip y", "top left"),
    ]:
        Path("a.png").unlink(missing_ok=True)
        say(f"export {source} --out a.png --dpi 100 {flip}")
        assert corner_of_the_peak("a.png") == corner
    assert echobench.c_scan(run).attrs["flip"] == "z"
    assert echobench.image(run, flip="none").flip == ""


@pytest.fixture
def image():
    return echobench.image(scan("run.h5"), "image.h5", range=GATE, delay=0, conjugate=False)


def panels(image, **settings):
    return image_panels(image, echobench.FigureSettings.build(**settings))


def test_slices_along_each_axis_meet_at_the_target_also_when_cropped(image):
    place = dict(zip("xyz", NEAR, strict=True))
    for panel in panels(image, slices=["100 mm", "Y = 4mm", "z=-6 mm"], y=("0 mm", "10 mm")):
        peak = np.unravel_index(panel.values.argmax(), panel.values.shape)
        for axis, index in zip(panel.axes, peak, strict=True):
            assert axis.values[index] / 1e3 == near(place[axis.label[0]])
            assert axis.label[0] != "y" or -0.01 < axis.values.min() < axis.values.max() < 10.01
    with pytest.raises(InputError, match="no plane at 90 mm: z runs from -20 to 20 mm"):
        panels(image, slices=["z=90mm"])
    with pytest.raises(InputError, match="nothing to show"):
        panels(image, x=(0.2, 0.3))


def test_each_scale_shows_what_it_says(image):
    both = panels(image, slices=["100 mm", "108 mm"])
    strong, weak = (float(panel.values.max()) for panel in both)
    for settings, peaks in [
        ({}, [0, 20 * np.log10(weak / strong)]),
        ({"scale": "panel"}, [0, 0]),
        ({"absolute": True}, 20 * np.log10([strong, weak])),
        ({"linear": True}, [1, weak / strong]),
        ({"linear": True, "absolute": True, "scale": "panel"}, [strong, weak]),
    ]:
        shown = on_scales(both, echobench.FigureSettings(**settings))
        assert [values.max() for values, _ in shown] == pytest.approx(peaks, abs=1e-4)
        assert shown[1][1].high == pytest.approx(peaks["scale" in settings], abs=1e-4)


def test_a_figure_says_where_each_panel_comes_from(image):
    simulated = echobench.image(echobench.run(plan(), "sim:thz-point", "b.h5"), range=(0.99, 1.01))
    assert ">Simulated<" in echobench.save_figure(simulated, "a.svg").read_text("utf-8")
    mixed = echobench.save_figure([image, simulated], "b.svg", titles=["A", "B"]).read_text("utf-8")
    assert re.findall("Imported|Simulated", mixed) == ["Imported", "Simulated"]


def drawn(text):
    figure = Figure(figsize=(2, 0.5), dpi=80)
    figure.subplots().set_xticks([0.5], [text])
    figure.subplots_adjust(bottom=0.9, top=1)
    with collecting_notes() as notes:
        lettering.save(figure, png := io.BytesIO())
    return imread(io.BytesIO(png.getvalue())), notes


@pytest.mark.parametrize("pair", ["样 品", "さ ん", "시 료", "Ж Д", "ع ق", "क म"])
def test_letters_of_any_script_are_drawn_as_themselves(pair):
    (first, notes), (second, _) = map(drawn, pair.split())
    if notes:
        pytest.skip(notes[0])
    # The box that stands for a missing letter is the same for a whole script.
    assert not np.array_equal(first, second)


def test_a_letter_that_no_font_has_is_named(monkeypatch):
    monkeypatch.setattr(lettering, "_system_fonts", list)
    (first, notes), (second, _) = drawn("样"), drawn("品")
    assert "No font on this computer has 样 (U+6837)" in notes[0]
    assert np.array_equal(first, second)


def test_dollar_signs_stay_text():
    svg = echobench.save_figure(echobench.sweep(scan("$^$.h5")), "a.svg").read_text("utf-8")
    assert "$^$.h5: imported" in svg
    figure = Figure()
    figure.subplots().bar(["$_$"], [1])
    lettering.save(figure, "b.svg")
    assert ">$_$<" in Path("b.svg").read_text("utf-8")
