"""A run owns its analysis."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import echobench
from echobench.rigs.thz.sar import focusing, geometry
from tests.exchange.scans import C, imported, refused
from tests.results.runs import FAR, FREQUENCIES, GATE, NEAR, POSITIONS, damage, near, say, scan

KEPT = (
    "Using the settings kept for run.h5: range = 210 mm, 230 mm. "
    "`echobench settings run.h5 --reset` forgets them."
)
DELAY_S = 0.4e-9
CABLE = np.exp(-2j * np.pi * FREQUENCIES * DELAY_S)


def chosen(run="run.h5"):
    return echobench.kept_settings(run)["chosen"]


def test_every_analysis_uses_what_was_chosen_and_says_so(caplog):
    run = scan("run.h5", NEAR, FAR, range=GATE)
    before = run.path.read_bytes()
    assert "Range: 90 mm to 110 mm, as stated" in say("image run.h5 --out image.h5")
    say("image run.h5 --out image.h5 --range 210mm 230mm")

    assert KEPT in say("image run.h5 --out image.h5")
    assert echobench.Image.load("image.h5").peak()[:3] == near(FAR)
    assert KEPT in say("recognize run.h5")
    assert echobench.recognize(run).summary["range_m"] == pytest.approx([0.21, 0.23], abs=4e-3)
    assert "range = 210 mm, 230 mm" in echobench.report(run).read_text("utf-8")
    for analyse in (
        lambda: echobench.export(run, "run.svg", slices=["220 mm"], dpi=50),
        lambda: echobench.predict("builtin:thz", run),
    ):
        caplog.clear()
        analyse()
        assert caplog.text.count(KEPT) == 1

    # A call that writes nothing keeps nothing, and None takes a kept setting away.
    assert echobench.image(run, range=None).peak()[:3] == near(NEAR)
    assert "range = 210 mm, 230 mm" in say("settings run.h5")
    assert "No settings are kept" in say("settings run.h5 --reset")
    assert echobench.image(run).peak()[:3] == near(NEAR)
    assert run.path.read_bytes() == before


def test_the_framing_of_an_image_serves_later_images_and_no_recognition():
    run = scan("run.h5", range=GATE)
    (found,) = echobench.recognize(run).objects
    say("image run.h5 --out image.h5 --y -20mm -10mm --pitch 5mm --aperture-window hann")
    assert echobench.image(run).y_m == pytest.approx([-0.02, -0.015, -0.01])
    assert echobench.recognize(run).objects == [found]

    # What recognition was given is another matter: training must find a labelled object again.
    say("label run.h5 1 ball --set y=-5mm,15mm")
    assert echobench.image(run).settings.y == pytest.approx((-0.005, 0.015))
    say("image run.h5 --out image.h5 --y -20mm -10mm")
    assert chosen() == {"y": ["-5 mm", "15 mm"]}
    assert "for images only:\n  pitch = 5 mm" in say("settings run.h5 --forget y")
    assert echobench.image(run).settings.y == pytest.approx((-0.02, 0.02))


def test_settings_follow_their_run_and_pass_to_no_other():
    echobench.keep_settings(scan("run.h5"), range=(0.09, 0.11), conjugate="false")
    Path("run.h5").rename("first.h5")
    assert chosen(scan("run.h5", FAR)) == {}
    say("settings run.h5 --set window=hann")
    assert chosen("first.h5") == {"range": ["90 mm", "110 mm"], "conjugate": False}
    assert chosen() == {"window": "hann"}
    say("settings first.h5 --forget range")
    assert chosen("first.h5") == {"conjugate": False}
    with refused("no range is kept"):
        say("settings first.h5 --forget range")


def test_a_failure_keeps_nothing_and_names_what_is_kept():
    echobench.keep_settings(scan("run.h5"), range=GATE)
    with refused("voxels are over .* kept for run.h5: range = 90 mm, 110 mm.*--reset"):
        say("image run.h5 --out image.h5 --pitch 1nm")
    with refused("unknown key 'rnage'"):
        say("settings run.h5 --set rnage=1mm,2mm")
    assert chosen() == {"range": list(GATE)}


def test_a_search_is_reused_only_while_it_holds(monkeypatch):
    searches, estimate = [], geometry.settle
    monkeypatch.setattr(geometry, "settle", lambda *both: searches.append(1) or estimate(*both))
    run = scan("run.h5")
    first = echobench.image(run, "image.h5")
    again = echobench.image(run)
    assert len(searches) == 1
    np.testing.assert_array_equal(again.image, first.image)
    assert again.evidence == (*first.evidence, focusing.FOUND_BEFORE)
    assert echobench.Image.load("image.h5").evidence == first.evidence
    assert first.evidence[0] in say("settings run.h5")
    assert first.evidence[0] in echobench.report(run, images=["image.h5"]).read_text("utf-8")

    for change in {"background": "mean"}, {"inverse": True}, {"empty": scan("empty.h5", FAR)}:
        searches.clear()
        echobench.image(run, **change)
        assert searches
    searches.clear()
    damage(run, [7])
    assert focusing.FOUND_BEFORE not in echobench.image(run).evidence
    assert searches


def test_autofocus_is_kept_until_a_calibration_takes_its_place():
    run = scan("run.h5", factor=CABLE, range=("80 mm", "120 mm"))
    say("autofocus run.h5")
    assert chosen() == {"autofocus": True}
    assert echobench.image(run).settings.delay == pytest.approx(DELAY_S, abs=0.02e-9)
    (found,) = echobench.recognize(run).objects
    assert (found["x_m"], found["y_m"], found["z_m"]) == near(NEAR)
    say("image run.h5 --out image.h5 --delay 0.4ns --no-conjugate")
    assert echobench.image(run).settings.delay == pytest.approx(DELAY_S, rel=1e-9)

    plate = -CABLE * np.exp(-4j * np.pi * FREQUENCIES * 0.1 / C)
    imported("plate.h5", plate[None], FREQUENCIES, np.zeros((1, 3)))
    say("calibrate-sar --plate plate.h5 --distance 100mm --out cal.h5")
    say("image run.h5 --out image.h5 --calibration cal.h5")
    assert chosen() == {"calibration": "cal.h5"}
    for source in run, echobench.correct(run, "copy.h5", calibration="cal.h5"):
        image = echobench.image(source)
        assert image.peak()[:3] == near(NEAR)
        assert "Delay: none is left by the calibration." in image.evidence
        assert image.settings.range == pytest.approx((0.08, 0.12))


def test_a_kept_file_is_known_by_its_identity():
    Path("lab").mkdir()
    scan("lab/run.h5", NEAR, FAR), scan("lab/empty.h5", NEAR)
    say("image lab/run.h5 --out image.h5 --empty lab/empty.h5 --range 90mm 230mm")
    shutil.move("lab", "moved")
    Path("moved/empty.h5").rename("moved/monday.h5")
    scan("moved/empty.h5", FAR)
    image = echobench.image("moved/run.h5")
    assert image.gated(0.09, 0.11).peak().amplitude < 0.1 * image.peak().amplitude
    Path("moved/monday.h5").unlink()
    with refused("gone or is another by now.*--forget empty"):
        echobench.image("moved/run.h5")
    say("settings moved/run.h5 --forget empty")
    assert chosen("moved/run.h5") == {"range": ["90 mm", "230 mm"]}


def test_a_read_only_folder_stops_no_analysis(monkeypatch):
    Path("archive").mkdir()
    scan("archive/run.h5")
    plain_open = Path.open

    def read_only(path, mode="r", *rest, **more):
        if path.parent.name == "archive" and mode not in ("r", "rb"):
            raise OSError(errno.EROFS, "Read-only file system", str(path))
        return plain_open(path, mode, *rest, **more)

    monkeypatch.setattr(Path, "open", read_only)
    assert "could not be kept" in say("image archive/run.h5 --out image.h5 --range 90mm 110mm")
    assert "No picture could be written" in say("recognize archive/run.h5")
    assert [each.name for each in Path("archive").iterdir()] == ["run.h5"]


@pytest.mark.parametrize(
    ("change", "cause"), [({"format_version": 2}, "newer format"), ({"found": 3}, "is damaged")]
)
def test_an_unreadable_file_is_reported_and_can_be_reset(change, cause):
    echobench.keep_settings(run := scan("run.h5"), range=GATE)
    path = Path("run.analysis.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with refused(f"{cause}.*--reset"):
        echobench.image(run)
    echobench.reset_settings(run)
    assert not path.exists()


def test_the_empty_scene_is_aligned_before_it_is_subtracted():
    holder = np.exp(-4j * np.pi * FREQUENCIES * 0.13 / C) * np.ones((len(POSITIONS), 1))
    coin = 0.03 * scan("coin.h5").read("sweeps")
    run = imported("run.h5", holder + coin, FREQUENCIES, POSITIONS)
    drifted = holder * np.exp(-4j * np.pi * FREQUENCIES * 300e-6 / C)
    imported("empty.h5", drifted, FREQUENCIES, POSITIONS)
    said = say("image run.h5 --out image.h5 --empty empty.h5 --range 90mm 140mm")
    assert "Empty scene: empty.h5 cancels its echoes by" in said
    assert "-2.00 ps" in said
    assert echobench.Image.load("image.h5").peak()[:3] == near(NEAR)
    copy = echobench.correct(run, "copy.h5", empty="empty.h5")
    assert np.abs(copy.read("sweeps") - coin).max() < 0.01
    result = echobench.recognize(run, image="plain")
    assert result.summary["evidence"][0] in said
    seen = result.arrays
    assert seen["x_m"][seen["amplitude"].max(axis=(1, 2)).argmax()] == near(NEAR[0])
