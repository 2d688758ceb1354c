"""Recordings through the engine: faults, resume, replay, shutter, stages and the map."""

import numpy as np
import pytest

import echobench
from echobench.analysis.labels import label
from echobench.analysis.pipeline import Analysis, recognize
from echobench.instruments.depth import SATURATED
from echobench.instruments.errors import InstrumentError
from echobench.rigs.tof import tools
from echobench.rigs.tof.rig import RIG
from echobench.simulators.tof.sensor import SENSORS
from echobench.simulators.tof.settings import Scene
from echobench.simulators.tof.world import intersect
from echobench.workflows.learning import load_examples
from tests.support import stop_after
from tests.tof.support import bench, plan


def glitches(run):
    return [event["message"] for event in run.events() if event["kind"] == "glitch"]


def assert_true_frames(run):
    assert len(run.intact()) == len(run)
    assert (run.read("shutter_s") == 3e-3).all()
    assert run.read("distance_mm")[:, :, 64:68, 86:90].mean((1, 2, 3)) == pytest.approx(
        1000, abs=12
    )


def test_a_faulty_recording_replays_bit_for_bit(tmp_path):
    lossy = bench(trigger="free", faults=[{"kind": "lost-frame", "after": 12}])
    first = echobench.run(plan(frames=14), lossy, tmp_path / "a.h5", record=tmp_path / "a.jsonl")
    again = echobench.run(plan(frames=14), f"replay:{tmp_path / 'a.jsonl'}", tmp_path / "b.h5")
    assert_true_frames(first)
    for name in first.tables["point"]:
        assert first.read(name).tobytes() == again.read(name).tobytes()
    assert glitches(first) == glitches(again)


def test_a_lost_frame_is_logged_and_made_up_for(tmp_path):
    lossy = bench(trigger="free", faults=[{"kind": "lost-frame", "after": 24}])
    run = echobench.run(plan(frames=30), lossy, tmp_path / "run.h5", speed=1)
    assert_true_frames(run)
    assert "lost 1 frame" in glitches(run)[0]
    assert np.diff(run.read("frame_number").ravel()).max() > 1


@pytest.mark.parametrize(
    "kind", ["late-reply", "missing-reply", "cut-reply", "dropped-link", "reboot"]
)
def test_a_link_fault_costs_no_frame_its_truth(tmp_path, kind):
    faulty = bench(timeout="0.7 s", faults=[{"kind": kind, "after": 29}])
    run = echobench.run(plan(), faulty, tmp_path / "run.h5")
    assert_true_frames(run)
    assert glitches(run)


def test_an_automatic_shutter_avoids_saturation_also_after_a_resume(tmp_path):
    metal = bench(panels=[{"material": "aluminium"}])
    automatic = plan(store="region").model_copy(update={"shutter": None})
    run = echobench.run(automatic, metal, tmp_path / "run.h5", control=stop_after(3))
    assert len(run.done()) == 3
    echobench.resume(run.path)
    assert run.read("flags").shape == (8, 1, 20, 25)
    assert not (run.read("flags") & SATURATED).any()
    fullest = SENSORS["o3d303"].full_well / 3 / SENSORS["o3d303"].electrons_per_count
    assert 0.3 < run.read("amplitude").max() / fullest < 0.9


def test_stages_set_the_pose_before_the_first_frame(tmp_path):
    posed = plan(frames=60, store="region", hold={"x": "1.5 m", "rotation": "30 deg"})
    run = echobench.run(posed, bench("sim:tof-stage"), tmp_path / "run.h5")
    distance = run.read("distance_mm").astype(float)
    assert distance.shape == (2, 30, 20, 25)
    assert distance.mean(axis=(2, 3)) == pytest.approx(1500, abs=6)
    slope = np.polyfit(np.arange(25), distance.mean(axis=(0, 1, 2)), 1)[0]
    assert slope == pytest.approx(1500 / 160 * np.tan(np.radians(30)), rel=0.05)


def test_a_slow_viewer_gets_the_newest_frame_and_no_glitch():
    with echobench.connect(bench(), speed=3) as station:
        step = RIG.preview_step(plan(), station)
        step.prepare()
        step.measure()
        first = step.collect()["frame_number"]
        station.clock.sleep(1)
        step.measure()
        assert step.collect()["frame_number"] - first >= 30


def test_what_cannot_be_recorded_is_refused_before_a_file_is_made(tmp_path):
    with pytest.raises(echobench.InputError, match="longest_shutter"):
        echobench.check(plan(shutter="20 ms"), "sim:tof")
    with pytest.raises(echobench.InputError, match="x axis stands"):
        echobench.check(plan(hold={"rotation": "0 deg"}), "sim:tof-stage")
    with pytest.raises(echobench.InputError, match="reaches outside"):
        plan(region={"top": 120, "left": 0, "height": 20, "width": 5})
    with pytest.raises(echobench.InputError, match=r"height.*equal to 1"):
        plan(region={"top": 0, "left": 0, "height": 0, "width": 5})
    with pytest.raises(InstrumentError, match=r"resolution = \[120, 160\]"):
        echobench.run(plan(), "sim:tof-e70", tmp_path / "run.h5")
    assert not (tmp_path / "run.h5").exists()


@pytest.fixture(scope="module")
def panels(tmp_path_factory):
    out = tmp_path_factory.mktemp("tof") / "panels.h5"
    return echobench.run(plan(frames=36, shutter="6 ms", label="plywood"), "sim:tof", out)


def test_the_built_in_model_maps_specimens_that_it_never_saw(panels, tmp_path):
    truth = np.full((132, 176), "wall", "U20")
    for panel in Scene.parse(bench().simulation["tof"], "").panels:
        truth[intersect(panel, SENSORS["o3d303"].rays).mask] = panel.material
    result = recognize(panels, png=tmp_path / "map.png")
    labels = np.array([*result.summary["classes"], "unknown"])[result.arrays["materials"]]
    for material in np.unique(truth):
        assert (labels[truth == material] == material).mean() > 0.7, material
    assert (labels[panels.read("flags")[:, 0].min(axis=0) > 0] == "unknown").all()
    assert result.objects[0]["label"] == "plywood"


def test_the_live_map_equals_the_offline_one(panels):
    live = Analysis(panels, settings={"row": "3", "column": "4"})
    for count in 1, 2, 20, 31, 36:
        live.advance(count)
        result = live.result()
    assert np.array_equal(result.arrays["materials"], recognize(panels).arrays["materials"])
    assert np.array_equal(result.arrays["history"][:, 1], panels.read("amplitude")[:, 0, 3, 4])


def test_a_labelled_surface_is_learnt_beside_the_plans_region(panels):
    found = recognize(panels, "none").objects
    assert [each["label"] for each in found] == [None] * 8
    label(panels, found[1], "plaster")
    assert load_examples(panels, "tof").labels.tolist() == ["plywood", "plaster"]


def test_undistorted_frames_can_be_read_back_and_overwrite_nothing(panels, tmp_path):
    tools.undistort(panels, tmp_path / "frames.npz")
    assert load_examples(tmp_path / "frames.npz", "tof").labels.tolist() == ["plywood"]
    with pytest.raises(echobench.InputError, match="exists already"):
        tools.undistort(panels, tmp_path / "frames.npz")
