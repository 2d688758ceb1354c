import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import echobench
from echobench.acquire.progressive import passes
from echobench.analysis.labels import label, read_marks
from echobench.analysis.live import LiveAnalysis
from echobench.analysis.pipeline import Analysis
from echobench.rigs.thz.training import trial
from echobench.simulators.thz.world import World
from tests.support import bench, plan

PATIENCE_S = 300
SEEDS = 30000, 30105


def imported(folder, name, seed, kinds):
    """A simulated scan that comes in as a measured one would."""
    scan = trial(seed, kinds, specimen=3)
    assert "inverse" not in scan.conditions
    sweeps = World(scan.scene).sweeps(scan.positions_m, scan.frequencies_hz, 10e3)
    arrays = {"frequencies_hz": scan.frequencies_hz, "positions_m": scan.positions_m}
    np.savez(source := folder.parent / f"{name}.npz", sweeps=sweeps, **arrays)
    return echobench.import_run(source, folder / f"{name}.h5"), scan.truth


def command(*words):
    line = [sys.executable, "-m", "echobench", *map(str, words), "--json"]
    return json.loads(subprocess.run(line, capture_output=True, text=True).stdout)


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    run, truths = imported(tmp_path_factory.mktemp("lesson"), "one", SEEDS[0], ("key", "coin"))
    before, result = run.path.read_bytes(), echobench.recognize(run)
    for found in result.objects:
        label(run, found, nearest(found, truths))
    assert run.path.read_bytes() == before
    return run, result


def nearest(found, truths):
    place = found["y_m"], found["z_m"]
    return min(truths, key=lambda each: np.hypot(*np.subtract(each.centre_m[1:], place))).kind


def test_measured_objects_stay_unlabelled_without_a_model(lesson):
    result = lesson[1]
    assert [found["label"] for found in result.objects] == [None, None]
    assert result.model is None


def test_new_kinds_are_learnt_from_one_scan(lesson, tmp_path):
    model = tmp_path / "my.model"
    about = command("train", lesson[0].path.parent, "--out", model)
    assert (about["examples"], about["trained_on"]) == ({"coin": 1, "key": 1}, "measured")
    other, truths = imported(tmp_path, "two", SEEDS[1], ("key", "coin", "calculator"))
    told = command("recognize", other.path, "--model", model)
    names = {nearest(found, truths): found["label"] for found in told["objects"]}
    assert names == {"key": "key", "coin": "coin", "calculator": "unknown"}
    assert (tmp_path / "two.objects.png").read_bytes().startswith(b"\x89PNG")
    assert echobench.predict(model, other).labels.tolist() == [*names.values()]
    (note,) = command("evaluate", model, lesson[0].path, "--png", tmp_path / "e.png")["notes"]
    assert "Accuracy on other specimens is unknown for coin, key" in note


def test_a_label_is_replaced_and_taken_away(lesson, tmp_path):
    run, found = echobench.Run(shutil.copy(lesson[0].path, tmp_path)), lesson[1].objects[0]
    label(run, found, "stapler")
    label(run, {**found, "y_m": found.y_m + 1e-3}, "=1+1", "red")
    assert [(mark.label, mark.specimen) for mark in read_marks(run)] == [("=1+1", "red")]
    assert label(run, found, "") == []
    with pytest.raises(echobench.InputError, match="no example has a label"):
        echobench.train(run)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "no method is called"),
        ({"rnage": 1}, "did you mean 'range'"),
        ({"threshold": 2}, "setting of the method paper"),
        ({"model": "builtin:thz", "method": "paper"}, "trained with the method default"),
        ({"png": "run.h5"}, "must end in .png"),
    ],
)
def test_bad_options_name_their_cause(lesson, options, cause):
    with pytest.raises(echobench.InputError, match=cause):
        echobench.recognize(lesson[0], **options)


def test_training_writes_over_no_run_and_no_built_in_model(lesson):
    for out, cause in (lesson[0].path, "not a model"), ("builtin:thz", "rebuilt from"):
        with pytest.raises(echobench.InputError, match=cause):
            echobench.train(lesson[0], out=out)


def test_following_a_run_in_steps_ends_as_offline_analysis_does(lesson):
    analysis = Analysis(lesson[0])
    for points in 300, 500, 1500, None:
        analysis.advance(points)
        result = analysis.result()
    assert result.objects == echobench.recognize(lesson[0]).objects
    assert np.array_equal(result.arrays["amplitude"], lesson[1].arrays["amplitude"])


def test_live_analysis_hands_over_the_result_or_the_cause(lesson):
    with LiveAnalysis(lesson[0]) as live, LiveAnalysis(lesson[0], model="no.model") as failing:
        assert live.finished.wait(PATIENCE_S)
        assert failing.finished.wait(PATIENCE_S)
    result = live.poll()
    assert (live.error, live.poll(), failing.poll()) == ("", None, None)
    assert result.objects == echobench.recognize(lesson[0]).objects
    assert np.array_equal(result.arrays["amplitude"], lesson[1].arrays["amplitude"])
    assert "no.model" in failing.error


def test_a_stable_scan_ends_early_and_resumes_to_the_end(tmp_path):
    span = {"start": "-47 mm", "stop": "48 mm", "step": "1 mm"}
    stick = {"kind": "usb-stick", "specimen": 2, "position": ["0.4 m", "0 mm", "0 mm"]}
    early = plan(
        aperture={"y": span, "z": span, "order": "progressive"}, stop_when_stable=True,
        sweep={"points": 801}, drift_interval="0 s",
    )  # fmt: skip
    quarter, control = sum(map(len, passes(early.aperture.mask())[:4])), echobench.Control()

    def wait_for_the_analysis(progress):
        # An instant bench would outrun it, as no real one does.
        deadline = time.monotonic() + PATIENCE_S
        while progress.done > quarter and not control.stop_reason and time.monotonic() < deadline:
            time.sleep(0.05)

    control.on_progress = wait_for_the_analysis
    simulated = bench(simulation={"scene": {"objects": [stick]}})
    run = echobench.run(early, simulated, tmp_path / "run.h5", control=control)
    summary = echobench.info(run)
    assert summary["ended"].startswith("the objects are stable: usb-stick")
    assert run.events()[-1].cause == "stable"
    assert not control.stop_reason
    assert summary["points_done"] <= quarter + 2
    assert echobench.info(echobench.resume(run.path))["complete"]
