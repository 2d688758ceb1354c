"""Radars with one output: recorded, imported, and in runs that were imported before."""

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import butter, lfilter

import echobench
from echobench.classify.dataset import Dataset
from echobench.model import overlay
from echobench.process.doppler.one_output import output_direction
from echobench.rigs.doppler.commands import tracks as list_tracks
from echobench.workflows.benches import parse_bench
from tests.doppler.scenes import BIN_M_S, RATE, bench, noise, passing, plan, tone

SECONDS = np.arange(16_000) / 4000


def walker(speed=1.5, carrier=24.125e9):
    """A steady body, a weak limb and noise."""
    phase = 4 * np.pi * speed * carrier / 299_792_458 * SECONDS
    limb = 0.1 * np.exp(1j * (phase + 40 * np.sin(2 * np.pi * 1.8 * SECONDS)))
    return 8000 * (np.exp(1j * phase) + limb) + 30 * noise(len(SECONDS))


def tracks_of(tmp_path, name, carrier="24.125 GHz", model=None, **options):
    run = echobench.import_recording(tmp_path / name, tmp_path / "run.h5", carrier, **options)
    return echobench.tracks(run.path, model)


ONE, HISS = walker().real, 30 * noise(len(SECONDS), seed=1).real
CLICKS = 2e4 * np.eye(2, len(SECONDS), 5000).T
WIRINGS = {
    "mono": ONE,
    "the same in both": np.column_stack([ONE, ONE]),
    "opposite, at another gain": np.column_stack([ONE, -0.7 * ONE + HISS]),
    "right silent": np.column_stack([ONE, 0 * ONE]),
    "left only noise": np.column_stack([HISS, ONE]),
    "a click in both": np.column_stack([HISS, ONE]) + CLICKS,
}


@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_strong_walker_gives_a_track_without_a_sign(tmp_path, caplog, wiring):
    wavfile.write(tmp_path / "a.wav", 4000, WIRINGS[wiring].astype(np.int16))
    result = tracks_of(tmp_path, "a.wav", model="builtin:doppler")
    (track,) = result.objects
    assert (track["speed_m/s"], track["direction"]) == (pytest.approx(1.5, abs=0.02), "unknown")
    assert "no sign" in result.summary["notes"][0]
    assert "one output" in caplog.text
    assert result.arrays["bin_speeds"].min() == 0


def test_i_and_q_keep_their_sign(tmp_path):
    iq = walker(-1.5)
    wavfile.write(tmp_path / "a.wav", 4000, np.column_stack([iq.real, iq.imag]).astype(np.int16))
    result = tracks_of(tmp_path, "a.wav")
    assert [dict(each.place).keys() - {"start_s", "end_s"} for each in result.objects] == [
        {"speed_m/s"}
    ]
    assert result.objects[0]["speed_m/s"] == pytest.approx(-1.5, abs=0.02)
    assert result.summary["notes"] == []


@pytest.mark.parametrize("samples", [ONE, ONE[:, None], ONE + 0j, (1 + 1j) * ONE])
def test_an_npy_file_is_a_recording(tmp_path, samples):
    np.save(tmp_path / "a.npy", samples)
    (track,) = tracks_of(tmp_path, "a.npy", sample_rate="4 kHz").objects
    assert (track["speed_m/s"], track["direction"]) == (pytest.approx(1.5, abs=0.02), "unknown")


def test_a_walker_at_a_harmonic_of_the_mains_is_not_taken_for_hum(tmp_path):
    np.save(tmp_path / "a.npy", tone(240, 8000).real + 0.01 * noise(8000).real)
    (track,) = tracks_of(tmp_path, "a.npy", "24 GHz", sample_rate="2 kHz").objects
    assert track["speed_m/s"] == pytest.approx(1.499, abs=0.02)


def test_the_limbs_of_a_very_strong_walker_are_not_taken_for_its_body(tmp_path):
    np.save(tmp_path / "a.npy", passing(6, speed=1.43, snr=45, site=4, sensor=4, specimen=4).real)
    (track,) = tracks_of(tmp_path, "a.npy", "10.525 GHz", sample_rate="2 kHz").objects
    assert track["speed_m/s"] == pytest.approx(1.43, abs=BIN_M_S)


def test_digital_silence_does_not_spoil_the_speed(tmp_path):
    walk = passing(4, speed=1.3).real
    np.save(tmp_path / "a.npy", np.append(np.zeros(6000), walk - walk.mean()))
    (track,) = tracks_of(tmp_path, "a.npy", "10.525 GHz", sample_rate="2 kHz").objects
    assert track["speed_m/s"] == pytest.approx(1.3, abs=BIN_M_S)


def test_hum_and_an_amplifiers_pass_band_give_no_track(tmp_path):
    hum = sum(size * tone(50.04 * k, 20_000).real for k, size in [(1, 9), (2, 4), (3, 5), (5, 1)])
    band = lfilter(*butter(2, [30, 300], "bandpass", fs=RATE), noise(20_000).real)
    np.save(tmp_path / "a.npy", hum + band + 0.01 * noise(20_000).imag)
    assert tracks_of(tmp_path, "a.npy", "10.525 GHz", sample_rate="2 kHz").objects == []


def test_interference_in_i_and_q_is_not_taken_for_one_output():
    hum = sum(tone(60 * k).real * 20 / k for k in range(1, 8))
    for common in hum, 20 * tone(333).real:
        assert output_direction([noise() + (1 + 1j) * common], RATE) is None


def test_a_bench_with_one_input_records_labels_and_draws(tmp_path, capsys, qtbot):
    from echobench.gui.doppler import DopplerView

    one = {"instruments": {"daq": {"radar": {"q": "None"}}}}
    wired = parse_bench(overlay(bench().to_table(), one), "bench")
    run = echobench.run(plan("23 s"), wired, tmp_path / "run.h5")
    assert not run.read("iq").imag.any()
    result = echobench.tracks(run.path, "builtin:doppler")
    assert [each.label for each in result.objects] == ["human", "animal"]
    # The animal goes away.
    speeds = 1.4 * np.cos(np.radians(10)), 2.2 * np.cos(np.radians(20))
    assert [each["speed_m/s"] for each in result.objects] == pytest.approx(speeds, abs=BIN_M_S)
    list_tracks(run.path)
    assert capsys.readouterr().out.count("m/s, direction unknown") == 2
    qtbot.addWidget(view := DopplerView())
    view.show_result(result)
    assert view.spectrogram.item.viewRange()[1][0] == 0
    assert "either direction" in view.speed.title.text()
    assert "direction" in view.columns


def test_real_rows_and_wav_files_are_examples(tmp_path):
    kinds = ["human", "animal"] * 3
    scenes = [
        {"kind": kind, "specimen": n, "speed": 1.6, "snr": 20} for n, kind in enumerate(kinds)
    ]
    rows = np.array([passing(4.096, **scene).real for scene in scenes])
    data = Dataset.of(rows, sample_rate_hz=RATE)
    assert list(echobench.predict("builtin:doppler", data).labels) == kinds
    wavfile.write(tmp_path / "a.wav", 2000, np.column_stack([rows[1], rows[1]]))
    assert list(echobench.predict("builtin:doppler", tmp_path / "a.wav").labels) == ["animal"]
