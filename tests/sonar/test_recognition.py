"""From runs and files to labels."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import chirp

import echobench
from echobench.analysis.labels import label
from echobench.analysis.pipeline import Analysis, recognize
from echobench.classify.dataset import Dataset
from echobench.errors import InputError
from echobench.model import overlay
from echobench.rigs.rig import find_rig
from echobench.rigs.sonar.tools import sonar_delay
from echobench.rigs.sonar.training import CHIRPS, TARGETS, paper_plan, scan_of
from echobench.simulators.sonar.settings import Target
from echobench.studies import sonar as table
from echobench.workflows.campaigns import check_campaign, load_campaign
from echobench.workflows.learning import predict, train
from tests import support
from tests.sonar.benches import bench, ping, plan, target

SCENE = ["hemisphere-50", "disc-30", "cylinder-50"]
CAMPAIGN = Path(__file__).parents[2] / "examples" / "sonar-campaign.toml"
GRID = {
    "x": {"start": "0 m", "stop": "0.1 m", "step": "0.1 m"},
    "y": {"start": "-40 mm", "stop": "40 mm", "step": "20 mm"},
    "rotation": {"start": "0 deg", "stop": "30 deg", "step": "15 deg"},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """On the built-in bench with its stages, stopped and resumed."""
    path = tmp_path_factory.mktemp("sonar") / "run.h5"
    with echobench.connect("sim:sonar") as station:
        part = echobench.run(plan(grid=GRID), station, path, control=support.stop_after(7))
        assert len(part.done()) < len(part)
        return echobench.resume(path, station)


def labels(result):
    return [found["label"] for found in result.objects]


def test_three_targets_are_found_named_and_drawn(run, tmp_path):
    result = recognize(run, png=tmp_path / "run.png")
    assert labels(result) == SCENE
    assert result.objects[2]["range_m"] == pytest.approx(1.2515, abs=3e-3)
    assert result.arrays["fingerprint_angles_deg"] == pytest.approx([0, 15, 30])
    disc = result.arrays["fingerprints_db"][1].max(axis=1)
    assert disc[0] > disc[2] + 15
    assert (tmp_path / "run.png").stat().st_size > 10_000
    json.dumps(result.to_json())


def test_live_analysis_ends_with_the_offline_result(run):
    analysis = Analysis(run)
    for count in range(4, len(run) + 4, 4):
        analysis.advance(count)
        result = analysis.result()
    assert result.objects == recognize(run).objects


def test_passes_of_five_and_a_range_gate(run):
    result = recognize(run, pings=5, range=["1.2 m", "2 m"])
    assert [(each["label"], each["point"]) for each in result.objects] == [
        ("cylinder-50", first) for first in range(0, 30, 5)
    ]


def test_marked_objects_teach_a_model(run, tmp_path):
    copy = tmp_path / "copy.h5"
    copy.write_bytes(run.path.read_bytes())
    for found, name in zip(recognize(copy).objects[::2], ["bowl", "can"], strict=True):
        label(copy, found, name)
    train(copy, out=tmp_path / "my.model")
    named = labels(recognize(copy, tmp_path / "my.model"))
    assert [name for name in named if name != "unknown"] == ["bowl", "can"]


def test_view_shows_the_targets_and_picks_one(run, request):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    qtbot = request.getfixturevalue("qtbot")
    from echobench.gui.sonar import SonarView
    from echobench.workflows.tail import Tail

    qtbot.addWidget(view := SonarView())
    view.show_points(Tail(run, plan(grid=GRID)).news().points)
    view.show_result(recognize(run))
    view.select_object(2)
    assert view.waveform.curves[""].yData.tolist() == run.read("recordings")[-1].tolist()
    assert view.fingerprint.title.text().startswith("Fingerprint of cylinder-50")
    with qtbot.waitSignal(view.object_picked) as picked:
        view.correlation.clicked.emit(view.marks[1].value(), 0.0)
    assert picked.args == [1]


def test_system_delay_is_measured_and_a_clipped_run_is_reported(tmp_path):
    disc = {"shape": "disc", "position": ["1 m", "0 m", "0 m"]}
    loud = bench(
        {"microphone": {"range": "10 V"}},
        sonar={"targets": [disc], "gain": "66 dB", "delay": "120 us"},
    )
    with echobench.connect(loud) as station:
        clipped = echobench.run(plan(grid={"pings": 3}), station, tmp_path / "loud.h5")
        quiet = plan(grid={"pings": 3}, chirp={"amplitude": "20 V"})
        sound = echobench.run(quiet, station, tmp_path / "quiet.h5")
    result = recognize(clipped)
    assert result.objects == []
    assert "3 clipped pings" in result.summary["notes"][0]
    assert sonar_delay(sound, 1.0) == pytest.approx(126e-6, abs=3e-6)


def test_builtin_model_names_single_pings_and_reports_flaws():
    sound = [
        ping(each.model_copy(update={"position": (0.93, 0.04, 0), "yaw": 0.4}))
        for each in TARGETS.values()
    ]
    noise = np.random.default_rng(0).normal(0, 1e-3, len(sound[0]))
    signals = np.array([*sound, ping(), sound[-1].clip(-0.05, 0.05), noise, 0 * noise])
    expected = [*TARGETS, "no-target", "clipped", "silent", "silent"]
    assert predict("builtin:sonar", scan_of(plan()).dataset(signals)).labels.tolist() == expected
    unnamed = predict("builtin:sonar", Dataset.of(signals, sample_rate_hz=1.25e6))
    assert unnamed.best_labels.tolist() == expected


def test_builtin_model_refuses_another_sonars_chirp():
    rising = ping(target("disc", 0.05, 0.8))[None, ::-1]
    with pytest.raises(InputError, match="do not show"):
        predict("builtin:sonar", Dataset.of(rising, sample_rate_hz=1.25e6))


def foreign_echo(rng, glints, rate=250e3):
    """Of a sonar that the product knows nothing about: a 2 ms chirp, at any delay and level."""
    t = np.arange(4000) / rate - rng.uniform(2e-3, 8e-3)
    parts = [chirp(t - lag, 30e3, 2e-3, 70e3) * (np.abs(t - lag - 1e-3) < 1e-3) for lag in glints]
    return (rng.uniform(0.1, 0.3) * sum(parts) + rng.normal(0, 0.01, len(t))).astype(np.float32)


GLINTS = {"plate": [0], "step": [0, 0.1e-3], "deep step": [0, 0.25e-3]}


def test_an_unknown_chirp_is_learnt_from_npz_and_applied_to_wav(tmp_path, caplog):
    rng, names = np.random.default_rng(0), list(GLINTS) * 20
    signals = np.array([foreign_echo(rng, GLINTS[name]) for name in names])
    signals[0] = 0
    np.savez(
        tmp_path / "echoes.npz", signals=signals, labels=names, groups=np.arange(60) // 6,
        sample_rate_hz=250e3,
    )  # fmt: skip
    train(tmp_path / "echoes.npz", "sonar", model := tmp_path / "my.model")
    assert "1 silent pings are left out" in caplog.text
    (folder := tmp_path / "new").mkdir()
    new = [foreign_echo(rng, GLINTS[name]) for name in names[:9]]
    for number, signal in enumerate([*new, (20 * new[0]).clip(-1, 1), 1e-3 * new[0]]):
        wavfile.write(folder / f"{number:02}.WAV", 250_000, (32767 * signal).astype(np.int16))
    assert predict(model, folder).best_labels.tolist() == [*names[:9], "clipped", "silent"]


def test_a_clipped_burst_that_opens_every_recording_is_passed_over():
    rng, names = np.random.default_rng(1), np.array(list(GLINTS) * 16)
    signals = np.array([foreign_echo(rng, GLINTS[name]) for name in names])
    signals[:, :400] += 3 * np.sin(1.2 * np.arange(400)) * np.exp(-np.arange(400) / 150)
    data = Dataset.of(signals.clip(-1, 1), names, np.arange(48) // 6)
    assert predict(train(data[:36], "sonar"), data[36:]).best_labels.tolist() == list(names[36:])


@pytest.mark.parametrize(
    ("signals", "extras", "cause"),
    [
        (np.ones((2, 5)), {}, "32 to"),
        (np.ones((2, 100), complex), {}, "finite real"),
        (np.ones((2, 0, 100)), {}, "finite real"),
        (np.ones((2, 100)), {"chirp_start_hz": 1e3}, "is needed too"),
        (np.ones((2, 100)), {"sample_rate_hz": -1}, "above 0"),
        (np.ones((2, 100)), {"sample_rate_hz": "fast"}, "must be a number"),
    ],
)
def test_bad_signals_are_refused(signals, extras, cause):
    with pytest.raises(InputError, match=cause):
        predict("builtin:sonar", Dataset.of(signals, **extras))


def test_empty_rooms_alone_teach_nothing():
    with pytest.raises(InputError, match="takes a target too"):
        train(scan_of(plan()).dataset(np.array([ping()]), "no-target"), "sonar")


NO_CHANNELS = b"\x10\0\0\0" + struct.pack("<2H2I2H", 1, 0, 8000, 0, 0, 16) + b"data\4\0\0\0abcd"


@pytest.mark.parametrize("rest", [b"", NO_CHANNELS])
def test_a_damaged_wav_is_refused(tmp_path, rest):
    (path := tmp_path / "cut.wav").write_bytes(b"RIFF\x28\0\0\0WAVEfmt " + rest)
    with pytest.raises(InputError, match="not a PCM or floating-point WAV"):
        predict("builtin:sonar", path)


def test_example_campaign_is_the_papers():
    scans = load_campaign(CAMPAIGN)[:12]
    expected = [
        paper_plan(sweep, label=name, specimen=name)
        for name in TARGETS
        for sweep in CHIRPS.values()
    ]
    assert [scan.plan for scan in scans] == expected
    assert [bool(scan.prompt) for scan in scans] == [True, False] * 6
    mounted = [Target.parse(scan.simulation["sonar"]["targets"][0], "") for scan in scans[::2]]
    assert mounted == list(TARGETS.values())
    assert len(np.unique(expected[0].poses(), axis=0)) == 14 * 7 * 9
    assert check_campaign(CAMPAIGN, "sim:sonar").limits_checked


def test_new_plan_fits_the_new_bench_once_the_speaker_is_rated():
    from echobench.model import read_toml
    from echobench.workflows.benches import parse_bench

    files = find_rig("sonar").files
    written = read_toml(files / "bench.toml")
    with pytest.raises(InputError, match="gain is missing"):
        parse_bench(written, "bench")
    speaker = bench().to_table()["instruments"]["daq"]["speaker"]
    rated = overlay(written, {"instruments": {"daq": {"speaker": speaker}}, "simulation": {}})
    assert echobench.check(files / "plan.toml", parse_bench(rated, "bench")).points_total == 45


def test_a_turn_is_whole_steps_of_its_angle():
    with pytest.raises(InputError, match="whole number of 20 deg steps"):
        plan(grid={"rotation": GRID["rotation"] | {"step": "20 deg"}})


def test_passes_are_neighbours_along_y():
    scan = scan_of(paper_plan(CHIRPS["wideband"]))
    poses = scan.poses[scan.passes(np.arange(882))]
    assert len(poses) == 14 * 9 * 3
    assert np.allclose(np.diff(poses, axis=1), [0, 0.05, 0, 0])


def test_table_on_a_small_campaign():
    grid = GRID | {
        "x": {"start": "0.3 m", "stop": "0.5 m", "step": "0.1 m"},
        "y": {"start": "-50 mm", "stop": "50 mm", "step": "20 mm"},
        "rotation": {"start": "15 deg", "stop": "30 deg", "step": "15 deg"},
    }
    examples = table.gather_simulated(grid=grid, listen={"range": "2.5 m"})
    rows = {row.method: row for row in table.compare({"wideband": examples["wideband"]}, "x", 3)}
    assert set(rows["FC"].truth) == set(table.SIZES)
    assert rows["FTS"].percentages(table.SHAPES)[:, 1].mean() > 40
    assert rows["default"].errors <= min(rows["FC"].errors / 2, 0.1 * len(rows["FC"].truth))
    assert rows["FC"].published(table.SHAPES)[:, 1].mean() == pytest.approx(98.6, abs=0.06)
    assert rows["FC"].published(table.SIZES)[:, 1].mean() == pytest.approx(93.5, abs=0.06)
