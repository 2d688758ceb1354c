import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

import echobench
from echobench.gui.volume import VolumeViewer, X, Y, Z
from tests import support
from tests.gui.driving import click, type_in, until, wait

OBJECTS = [
    {
        "kind": "usb-stick",
        "size": ["8 mm", "18 mm", "50 mm"],
        "position": ["0.5 m", "-26 mm", "0 mm"],
    },
    {"kind": "phone", "size": ["12 mm", "36 mm", "56 mm"], "position": ["0.5 m", "17 mm", "0 mm"]},
]


@pytest.fixture
def viewer(qtbot):
    """A strong voxel at (1002, 5, -10) mm, and one 20 dB weaker at (1008, -20, 12) mm."""
    qtbot.addWidget(made := VolumeViewer())
    amplitude = np.full((11, 61, 41), 1e-3, np.float32)
    amplitude[2, 35, 10], amplitude[8, 10, 32] = 2, 0.2
    made.show_volume(
        amplitude, [np.arange(1000.0, 1011), np.arange(-30.0, 31), np.arange(-20.0, 21)]
    )
    made.resize(900, 700)
    made.show()
    return made


def test_the_read_out_and_the_range_gate(viewer):
    assert viewer.projection.describe(5, -10) == "y 5 mm   z -10 mm   0 dB"
    assert viewer.projection.describe(-20, 12).endswith(" -20 dB")
    viewer.near.setValue(1005)
    assert viewer.projection.describe(-20, 12).endswith(" 0 dB")
    assert viewer.projection.describe(5, -10).endswith(" -46 dB")
    viewer.span.setValue(50)
    assert viewer.projection.bar.levels() == (-50, 0)


def test_a_click_moves_all_three_slices(viewer):
    click(viewer.show_slices)
    assert viewer.crossing == [1002, 5, -10]
    wait(0.05)
    viewer.projection.item.setRange(xRange=(-25, -15), yRange=(7, 17))
    canvas = viewer.projection.canvas
    place = canvas.mapFromScene(viewer.projection.item.vb.mapViewToScene(QPointF(-20, 12)))
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=place)
    for axis, title, at in [
        (X, "x = 1008.0 mm", (-20, 12)),
        (Y, "y = -20.0 mm", (1008, 12)),
        (Z, "z = 12.0 mm", (-20, 1008)),
    ]:
        assert viewer.slices[axis].title.text() == title
        assert viewer.slices[axis].describe(*at).endswith(" -20 dB")


def test_the_line_profile_begins_through_the_peak(viewer):
    click(viewer.show_profile)
    distances, levels = viewer.profile.curves[""].getOriginalDataset()
    assert levels.max() == 0
    assert distances[levels == 0].mean() == pytest.approx(5 - -27, abs=0.5)


def test_a_line_scan_is_seen_from_the_side(viewer):
    click(viewer.show_slices)
    amplitude = np.full((11, 61, 1), 1e-3, np.float32)
    amplitude[2, 35] = 2
    viewer.show_volume(amplitude, [np.arange(1000.0, 1011), np.arange(-30.0, 31), np.zeros(1)])
    assert viewer.projection.describe(5, 1002) == "y 5 mm   x 1002 mm   0 dB"
    assert not viewer.slices[X].isVisible()


def test_teaching_two_new_kinds(open_window, tmp_path):
    spans = {"y": ("-45 mm", "45 mm"), "z": ("-36 mm", "36 mm")}
    aperture = {n: {"start": a, "stop": b, "step": "1.5 mm"} for n, (a, b) in spans.items()}
    bench = support.bench(simulation={"scene": {"objects": OBJECTS}})
    plan = support.plan(aperture=aperture, sweep={"points": 801})
    run = echobench.run(plan, bench, tmp_path / "run.h5")
    window = open_window(run.path)
    work, objects = window.work, window.work.objects
    result = until(lambda: work.feed.result)
    assert len(result.objects) == 2
    assert not result.summary["levelled"]
    names = ["<b>key" if found["y_m"] < 0 else "case" for found in result.objects]
    for found, name in zip(result.objects, names, strict=True):
        work.display.view.viewer.projection.clicked.emit(found["y_m"] * 1e3, found["z_m"] * 1e3)
        type_in(objects.name.lineEdit(), name)
        click(objects.teach)
    assert [objects.table.item(line, 0).text() for line in (0, 1)] == names

    window.pages.setCurrentWidget(teach := work.teach)
    click(teach.train_button)
    until(lambda: teach.map.curves or work.notices.shown)
    assert set(teach.map.curves) == set(names)
    assert [teach.matrix.item(n, n).text() for n in (0, 1)] == ["1", "1"]
    assert "other specimens is unknown" in teach.notes.text()
    assert teach.badge.text() == "TRAINED ON SIMULATED DATA"
    work.display.view.range_normalised.click()
    click(teach.use_button)
    until(lambda: work.feed.result is not result)
    assert [found["label"] for found in work.feed.result.objects] == names
    assert work.feed.result.summary["levelled"]
    assert "model trained on simulated data" in work.display.progress.text()

    work.display.save_picture(png := tmp_path / "picture.png")
    assert QImage(str(png)).size() == work.display.size() * 2
