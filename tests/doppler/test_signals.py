"""The simulator against closed forms, and the processing against both."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import windows

from echobench.process.doppler.baseline import baseline_spectrogram
from echobench.process.doppler.spectra import (
    BINS,
    doppler_power,
    resample,
    segment_frames,
    speed_per_bin,
)
from echobench.rigs.doppler.methods.gaits import spectra_of
from echobench.simulators.doppler import bodies
from echobench.simulators.doppler.sets import TRAINING, challenge_sets
from tests.doppler.scenes import BIN_M_S, RATE, noise, passing, tone, world


def test_a_recording_does_not_depend_on_how_it_is_read():
    scene = world(kind="animal")
    cuts = [0, 7, 4095, 4096, 9000]
    pieces = [scene.signal(a, b - a, RATE, 3.0) for a, b in pairwise(cuts)]
    np.testing.assert_allclose(np.hstack(pieces), scene.signal(0, 9000, RATE, 3.0), atol=1e-7)


def test_the_snr_is_as_asked():
    power = np.mean(np.abs(passing(60, site=0, sensor=0, snr=10.0)) ** 2) / 2e-3**2
    assert 10 * np.log10(power - 1) == pytest.approx(10, abs=1)


def test_a_walker_keeps_boulics_time_and_a_foot_on_the_ground():
    body = bodies.human(1.8, 1.4, np.random.default_rng(0))
    assert body.stride_s == pytest.approx(1.346 / np.sqrt(1.4 / (0.491 * 1.8)), rel=0.08)
    speeds = 1.4 + np.diff(body.places.real) * bodies.STEPS / body.stride_s
    standing = np.abs(speeds) < 1e-6
    assert standing.any(axis=0).all()
    assert standing.mean(axis=1).max() == pytest.approx(0.752 - 0.143 / body.stride_s, abs=0.01)


@pytest.mark.parametrize(("speed", "feet_down"), [(0.8, (2.4, 2.9)), (2.4, (1.5, 2.0))])
def test_an_animal_walks_and_then_trots(speed, feet_down):
    body = bodies.animal(0.6, speed, np.random.default_rng(1))
    speeds = speed + np.diff(body.places.real) * bodies.STEPS / body.stride_s
    standing = np.abs(speeds) < 1e-6
    assert standing.any(axis=1).sum() == 4
    assert feet_down[0] < standing.sum(axis=0).mean() < feet_down[1]


@pytest.mark.parametrize("kind", ["human", "animal"])
@pytest.mark.parametrize("snr", [0.0, 20.0])
def test_speed_is_recovered_within_one_bin(kind, snr):
    rng = np.random.default_rng(8)
    for specimen in range(25):
        speed, heading = rng.uniform(0.9, 4.5), rng.uniform(-0.9, 0.9) + np.pi * (specimen % 2)
        scene = world(
            specimen + 1, specimen + 1, kind=kind, snr=snr, speed=speed, heading=heading,
            specimen=specimen, unsteadiness=0,
        )  # fmt: skip
        line = spectra_of(scene.signal(0, 4096, RATE, 5.0)[None]).line
        closing = speed * np.cos(heading) * np.cos(scene.site.depression)
        assert line.mean_bin[0] * speed_per_bin(RATE, 10.525e9) == pytest.approx(
            closing, abs=BIN_M_S
        )


def test_offset_and_imbalance_are_corrected():
    clean = tone(20 * RATE / 128) + 1e-3 * noise()
    flawed = clean.real + 1.2j * (clean * np.exp(0.15j)).imag + (3 - 2j)
    raw = np.abs(np.fft.fft(flawed)) ** 2
    assert raw[-640] / raw[640] > 1e-2
    power = doppler_power(segment_frames(flawed)).mean(axis=0)
    assert BINS[power.argmax()] == 20
    assert max(power[BINS == -20], power[BINS == 0]) / power.max() < 1e-6


def test_hum_stronger_than_the_target_is_not_tracked():
    signal = 0.5 * noise() + tone(-300) + 10 * (1 + 1j) * tone(100).real
    assert spectra_of(signal[None]).line.mean_bin[0] == pytest.approx(-300 / RATE * 128, abs=0.3)


def test_the_baselines_spectrogram_equals_a_direct_sum():
    iq, burst = noise().reshape(1, 128, 32), np.arange(97, 129)[None] % 128
    dft = np.exp(-2j * np.pi * np.outer(np.arange(126), np.arange(126)) / 126)
    level = np.log(np.abs(dft @ (windows.hann(128, sym=True)[:, None] * iq[0])[1:127]))
    top = level.max()
    for column, row in enumerate(burst[0]):
        if row < 126:
            level[row, column] = top
    expected = (level - level.mean()) / level.std()
    np.testing.assert_allclose(baseline_spectrogram(iq, burst)[0], expected, atol=1e-5)


def test_the_sets_have_the_challenges_imbalance():
    def total(field, **chosen):
        fits = (q for q in TRAINING if all(getattr(q, k) == v for k, v in chosen.items()))
        return sum(getattr(quota, field) for quota in fits)

    assert (total("segments"), total("tracks")) == (6656, 1510)
    assert total("segments", target_type="human") == 899
    assert total("segments", snr_type="LowSNR") == 4191
    sets = challenge_sets(scale=0.01)
    assert np.mean(sets["training"]["target_type"] == "human") == pytest.approx(0.135, abs=0.01)
    others = np.concatenate([sets[name]["geolocation_id"] for name in sets if name != "test"])
    assert not np.isin(sets["test"]["geolocation_id"], others).any()
    ids = np.concatenate([columns["segment_id"] for columns in sets.values()])
    assert len(set(ids)) == len(ids)


def test_a_rate_thousands_of_times_too_high_is_brought_down():
    assert len(resample(np.ones(400_000, np.complex64), 200e3, 19.0)) == pytest.approx(38, abs=1)
