"""Stored plans, benches, runs, campaigns, streams, labels, images and calibrations."""

import shutil

import h5py
import numpy as np
import pytest

import echobench
from echobench.model import overlay
from echobench.workflows.benches import parse_bench
from echobench.workflows.streams import stream_info
from tests.stored import answers
from tests.stored.kept import ANSWERS, assert_same_objects
from tests.support import assert_complete_and_true

pytestmark = pytest.mark.usefixtures("stored")
MEASURED = {"thz": "sweeps", "sonar": "recordings", "tof": "distance_mm", "doppler": "iq"}
ADDED_LINES = {"axes": {"z": {"held_by": "brake"}}}
"""What the changelog tells a lab to add to a real bench of the first release."""


@pytest.mark.parametrize("plan", ANSWERS["plans"])
def test_a_plan_has_the_same_points_and_fits_its_bench(plan):
    expected = ANSWERS["plans"][plan]
    assert echobench.check(plan, expected["bench"]).points_total == expected["points"]


@pytest.mark.parametrize("name", ANSWERS["runs"])
def test_a_run_opens_whole(name):
    run, expected = echobench.Run(name), ANSWERS["runs"][name]
    about = echobench.info(run, verify=True)
    assert (about["rig"], about["points_total"]) == (expected["rig"], expected["points"])
    assert (about["points_done"], about["points_damaged"]) == (expected["done"], 0)
    assert len(run.events()) == expected["events"]
    for array in "positions_m", "time_s", MEASURED[run.rig]:
        if array in expected["arrays"]:
            values = run.read(array, run.intact())
            assert answers.digest(values.tobytes()) == expected["arrays"][array]


def assert_resumed(run, original):
    kept = original.intact()
    assert 0 < len(kept) < len(run) == len(run.intact())
    name = MEASURED[run.rig]
    assert run.read(name, kept).tobytes() == original.read(name, kept).tobytes()


@pytest.mark.parametrize("rig", ["thz", "sonar", "tof", "doppler"])
def test_an_unfinished_run_resumes(rig, tmp_path):
    original = echobench.Run(f"{rig}-unfinished.h5")
    assert_resumed(echobench.resume(shutil.copy(original.path, tmp_path)), original)


def test_an_unfinished_run_of_a_real_bench_resumes(tmp_path, monkeypatch):
    original = echobench.Run("lab-unfinished.h5")
    table = overlay(echobench.load_bench("lab-bench.toml").to_table(), ADDED_LINES)
    with echobench.simulate("thz-bench.toml") as simulator:
        monkeypatch.setattr("echobench.workflows.benches.RealClock", lambda: simulator.clock)
        for role, address in simulator.addresses.items():
            table["instruments"][role]["address"] = address
        run = echobench.resume(shutil.copy(original.path, tmp_path), parse_bench(table, "bench"))
    assert_resumed(run, original)
    assert_complete_and_true(run)


def test_a_campaign_opens():
    assert echobench.campaign_info("campaign")["scans_done"] == 3
    rows = echobench.campaign_table("campaign")
    assert [row["label"] for row in rows] == ["first", "first", "second"]


def test_an_unfinished_campaign_resumes(tmp_path):
    (original,) = echobench.campaign_runs("campaign-unfinished")
    runs = echobench.resume_campaign(shutil.copytree("campaign-unfinished", tmp_path / "copy"))
    assert_resumed(runs[0], original)
    assert [len(run.intact()) for run in runs] == [12] * 3


def test_a_stream_opens_and_is_added_to(tmp_path):
    folder = shutil.copytree("stream", tmp_path / "copy")
    before = stream_info(folder, verify=True)
    assert (before["files"], before["points_damaged"]) == (2, 0)
    echobench.stream("doppler.toml", "doppler-bench.toml", folder, duration=1)
    assert stream_info(folder)["files"] == 3
    assert stream_info(folder)["points_done"] > before["points_done"]


@pytest.mark.parametrize("run", ANSWERS["labels"])
def test_labels_stay_with_their_objects(run):
    expected = ANSWERS["labels"][run]
    assert_same_objects(answers.objects(run, None, **expected["settings"]), expected["objects"])


def test_an_image_opens():
    image = echobench.Image.load("image.h5")
    peak = image.peak()
    assert [peak.x_m, peak.y_m, peak.z_m] == pytest.approx(ANSWERS["image"]["peak_m"], abs=1e-6)
    with h5py.File("image.h5") as file:
        assert np.array_equal(image.image, file["image"])


def test_a_calibration_takes_the_same_delay_off():
    peak = echobench.image("point.h5", **ANSWERS["image"]["settings"]).peak()
    assert [peak.x_m, peak.y_m, peak.z_m] == pytest.approx([0.08, 0.004, 0], abs=5e-4)
