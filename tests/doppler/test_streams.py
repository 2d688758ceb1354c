"""Recording through the DAQ's driver and its simulator."""

import json

import numpy as np
import pytest

import echobench
from echobench.analysis.labels import label
from echobench.analysis.pipeline import Analysis, recognize
from echobench.analysis.recognizer import load_model
from echobench.errors import InputError
from echobench.model import overlay
from echobench.rigs.doppler.analysis import follow_runs
from echobench.rigs.doppler.examples import RunReader
from echobench.simulators.doppler.settings import Scene
from echobench.simulators.doppler.world import World
from echobench.workflows.benches import parse_bench
from echobench.workflows.learning import load_examples
from echobench.workflows.session import steered
from echobench.workflows.streams import stream
from tests.doppler.scenes import BIN_M_S, RATE, bench, plan
from tests.support import command, stop_after, write

STEP_V = 2 / 2**16
WORLD = World(Scene.parse(bench().simulation["doppler"], "scene"))


@pytest.fixture(scope="module")
def ten_minutes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stream")
    return list(map(echobench.Run, stream(plan("70 s"), "sim:doppler", folder, duration=600)))


def test_ten_minutes_lose_no_sample(ten_minutes):
    stored = np.concatenate([run.read("iq", run.intact()).ravel() for run in ten_minutes])
    assert (len(ten_minutes), len(stored)) == (9, 1_200_000)
    assert np.abs(stored - WORLD.signal(0, len(stored), RATE)).max() < STEP_V


def test_tracks_go_on_from_file_to_file(ten_minutes):
    result = follow_runs(ten_minutes, load_model("builtin:doppler"))
    assert [each["label"] for each in result.objects] == ["human", "animal"] * 25
    assert result.summary["gaps"] == []
    for found, walker in zip(result.objects, WORLD.walkers * 13, strict=False):
        closing = walker.closing_speed(np.linspace(found["start_s"], found["end_s"])).mean()
        assert found["speed_m/s"] == pytest.approx(closing, abs=BIN_M_S)
    assert len(result.arrays["spectrogram_db"]) < 2000
    assert len(result.arrays["speed"]) < 130


def test_an_earlier_minute_can_be_shown(ten_minutes):
    whole, early = recognize(ten_minutes[0]), recognize(ten_minutes[0], until="30 s")
    assert early.objects == whole.objects
    assert early.arrays["column_s"][[0, -1]] == pytest.approx([0, 30], abs=0.05)
    assert whole.arrays["column_s"][[0, -1]] == pytest.approx([10, 70], abs=0.05)


def test_a_labelled_track_gives_its_own_segments(ten_minutes):
    run = ten_minutes[1]
    label(run, dog := recognize(run).objects[2], "dog", "first")
    examples = load_examples(run, "doppler")
    assert set(examples.labels) == {"dog"}
    assert len(examples) == pytest.approx((dog["end_s"] - dog["start_s"]) / 2.048, abs=1)


def test_a_label_that_does_not_say_when_is_refused(ten_minutes):
    label(ten_minutes[2], {"start_s": 1.0}, "dog")
    with pytest.raises(InputError, match="start_s, end_s"):
        load_examples(ten_minutes[2], "doppler")


def test_live_analysis_equals_offline(ten_minutes):
    live = Analysis(ten_minutes[0])
    for points in range(1, 290, 13):
        live.advance(points)
    live.advance()
    for one, other in zip(live.result().objects, recognize(ten_minutes[0]).objects, strict=True):
        assert one == pytest.approx(other, abs=1e-4)


@pytest.mark.parametrize(("fault", "after"), [("overrun", 25), ("dropped-link", 45)])
def test_lost_samples_are_a_gap_of_the_right_length(tmp_path, fault, after):
    faults = [{"instrument": "daq", "kind": fault, "after": after}]
    run = echobench.run(plan("10 s"), bench(faults=faults), tmp_path / "run.h5")
    before, later = RunReader(run).pieces(run.intact())
    assert later.gap_s > 0
    expected = WORLD.signal(0, len(later.iq), RATE, later.start_s + later.gap_s)
    # The noise starts afresh, but the walker's echo is there only if the time is right.
    assert np.std(later.iq - expected) < 0.3 * np.std(later.iq)
    result = recognize(run)
    assert result.summary["gaps"] == [{"at_s": len(before.iq) / RATE, "lost_s": later.gap_s}]
    assert not any(each["start_s"] < later.start_s < each["end_s"] for each in result.objects)
    assert np.isnan(result.arrays["spectrogram_db"]).any()


def test_a_resumed_run_and_a_continued_stream_are_not_spliced(tmp_path):
    echobench.run(plan("2 s"), "sim:doppler", path := tmp_path / "run.h5", control=stop_after(1))
    assert recognize(echobench.resume(path)).summary["gaps"] == [{"at_s": 0.25, "lost_s": None}]
    for _ in range(2):
        paths = stream(plan("2 s"), "sim:doppler", tmp_path / "stream", duration=3)
    result = follow_runs(map(echobench.Run, paths), None)
    assert (len(paths), result.summary["gaps"]) == (4, [{"at_s": 3.0, "lost_s": None}])
    with pytest.raises(InputError, match="another plan"):
        stream(plan("3 s"), "sim:doppler", tmp_path / "stream")
    swapped = overlay(
        bench().to_table(), {"instruments": {"daq": {"radar": {"i": "ai2", "q": "ai1"}}}}
    )
    with pytest.raises(InputError, match=r"radar\.i was ai1 and is now ai2"):
        stream(plan("2 s"), parse_bench(swapped, "bench"), tmp_path / "stream", duration=1)


def test_a_simulated_stream_with_no_end_runs_in_real_time(tmp_path, monkeypatch):
    speeds = []

    def noting(bench, control, speed, record):
        speeds.append(speed)
        return steered(bench, control, None, record)

    monkeypatch.setattr("echobench.workflows.streams.steered", noting)
    own = write(tmp_path / "bench.toml", bench())
    assert len(stream(plan(), own, tmp_path / "stream", control=stop_after(1))) == 1
    assert speeds == [1]


def test_a_replay_gives_the_same_samples(tmp_path):
    faulty = bench(faults=[{"instrument": "daq", "kind": "overrun", "after": 3}])
    first = echobench.run(plan(), faulty, tmp_path / "1.h5", record=tmp_path / "daq.jsonl")
    again = echobench.run(plan(), f"replay:{tmp_path / 'daq.jsonl'}", tmp_path / "2.h5")
    for name in "iq", "first_sample", "gap_s":
        np.testing.assert_array_equal(again.read(name), first.read(name))


def test_a_plan_that_does_not_fit_the_bench_is_refused():
    with pytest.raises(InputError, match=r"carrier is 10\.525 GHz"):
        echobench.check(plan(recording={"carrier": "24 GHz"}), "sim:doppler")
    with pytest.raises(InputError, match="needs one DAQ"):
        echobench.check(plan(), "sim:thz-point")
    assert "alias" in echobench.check(plan(recording={"sample_rate": "300 Hz"})).warnings[0]


def test_the_commands_stream_and_list_tracks(tmp_path):
    planned, out = write(tmp_path / "plan.toml", plan("5 s")), tmp_path / "stream"
    done = command("stream", planned, "--bench", "sim:doppler", "--out", out, "--duration", "12 s")
    assert "48 simulated points in 3 files" in done.stdout
    summary = json.loads(command("info", out, "--verify", "--log", "--json").stdout)
    assert (summary["files"], summary["points_done"], summary["points_damaged"]) == (3, 48, 0)
    assert [event["kind"] for event in summary["events"]].count("start") == 3
    listed = json.loads(command("tracks", out, "--png", tmp_path / "a.png", "--json").stdout)
    assert [each["label"] for each in listed["objects"]] == ["human"]
    assert (tmp_path / "a.png").exists()
