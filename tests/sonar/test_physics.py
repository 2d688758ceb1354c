"""Simulated echoes against closed forms, and ranging on them."""

import numpy as np
import pytest
from scipy.signal import hilbert
from scipy.special import j1

from echobench.process.sonar.chirp import Sonar, Sweep, sound_speed
from echobench.process.sonar.health import find_flaw
from echobench.process.sonar.matched import correlate
from echobench.process.sonar.spectra import paper_features
from echobench.rigs.sonar.training import scan_of
from echobench.simulators.sonar import air
from echobench.simulators.sonar.scattering import scatter
from echobench.simulators.sonar.settings import Air
from tests.sonar.benches import echoes_of, ping, plan, target

FAR = 200.0
K = 8.0 * np.arange(345)
BAND = 2 * np.pi * 20e3 / 343 < K


def strength(shape, radius, **pose):
    """The echo's amplitude, referred to 1 m, of a far target in an even beam."""
    echo = scatter(target(shape, radius, FAR, **pose), 0.0, 0.0, K[1], len(K))
    return np.abs(echo.response)[BAND] * FAR**2


def largest_gap_db(simulated, expected, lobe):
    assert lobe.any()
    return np.abs(20 * np.log10(simulated[lobe] / expected[lobe])).max()


@pytest.mark.parametrize("radius", [0.03, 0.05])
@pytest.mark.parametrize("angle", np.radians([0.001, 0.5, 1.5, 4]))
def test_disc_has_the_far_field_form_on_its_main_lobe(radius, angle):
    k = K[BAND]
    u = 2 * k * radius * np.sin(angle)
    expected = k * radius**2 / 2 * np.cos(angle) * np.abs(2 * j1(u) / u)
    assert largest_gap_db(strength("disc", radius, yaw=angle), expected, u < 3.3) < 1


@pytest.mark.parametrize("radius", [0.03, 0.05])
@pytest.mark.parametrize("angle", np.radians([0.001, 0.5, 1.5, 3]))
def test_cylinder_has_the_far_field_form_on_its_main_lobe(radius, angle):
    k, length = K[BAND], 2 * radius
    v = k * length * np.sin(angle)
    expected = length * np.sqrt(radius * np.cos(angle) * k / (4 * np.pi)) * np.abs(np.sin(v) / v)
    assert largest_gap_db(strength("cylinder", radius, pitch=angle), expected, v < 2.7) < 1


def test_near_disc_has_the_fresnel_form():
    k, radius, x = K[BAND], 0.05, 0.5
    echo = scatter(target("disc", radius, x), 0.0, 0.0, K[1], len(K))
    expected = np.abs(np.sin(k * (np.hypot(x, radius) - x))) / x
    assert np.abs(echo.response)[BAND] == pytest.approx(expected, abs=0.02 / x)


@pytest.mark.parametrize("yaw", [0.2, 0.6])
def test_hemisphere_echoes_after_one_two_and_three_bounces(yaw):
    radius = 0.05
    echo = scatter(target("hemisphere", radius, FAR, yaw=yaw), 0.0, 0.0, K[1], len(K))
    profile = np.abs(np.fft.ifft(echo.response * np.hanning(len(K)), 8192))
    paths = echo.path - 2 * FAR + np.arange(8192) / 8192 * 2 * np.pi / K[1]
    for bounces in 1, 2, 3:
        path = 2 * bounces * radius * np.sin(np.pi / (2 * bounces))
        near = np.abs(paths - path) < 2.5e-3
        assert paths[near][profile[near].argmax()] == pytest.approx(path, abs=1e-3)
        assert profile[near].max() > 0.03 * profile.max()
    single = profile[np.abs(paths - 2 * radius) < 2e-3].max() * 8192 / np.hanning(len(K)).sum()
    assert single * FAR**2 == pytest.approx(radius / 2, rel=0.1)


def test_absorption_has_the_iso_values():
    losses = air.absorption(np.array([20e3, 50e3, 100e3, 150e3]), 20, 50)
    assert losses == pytest.approx([0.52, 1.66, 3.28, 5.39], abs=0.006)


@pytest.mark.parametrize(("temperature", "humidity"), [(0, 0), (20, 50), (30, 80)])
def test_the_gas_law_and_cramers_fit_agree_on_the_speed_of_sound(temperature, humidity):
    expected = air.sound_speed(temperature, humidity)
    assert sound_speed(temperature, humidity) == pytest.approx(expected, rel=3e-4)


@pytest.mark.parametrize(("radius", "temperature"), [(0.03, 15.0), (0.05, 20.0), (0.05, 28.0)])
def test_range_of_a_disc_is_within_a_millimetre(radius, temperature):
    scene = {"air": Air(temperature=temperature), "delay": 150e-6}
    sonar = Sonar(1.25e6, plan().chirp.sweep, sound_speed(temperature), offset_m=0.02)

    def heard(x):
        echoes = echoes_of(ping(target("disc", radius, x), **scene), sonar)
        return echoes.range_m[echoes.clearance.argmax()]

    sonar = sonar._replace(delay_s=sonar.time_at(heard(1.0)) - sonar.time_at(1.0))
    assert max(abs(heard(x) - x) for x in np.arange(0.5, 1.81, 0.05)) < 1e-3


@pytest.mark.parametrize("x", [0.5, 1.1, 1.7])
@pytest.mark.parametrize("shapes", ["disc disc", "disc cylinder", "cylinder disc"])
def test_targets_ten_centimetres_apart_are_both_found(x, shapes):
    fronts = x, x + 0.1
    targets = [
        target(shape, 0.03, front + 0.03 * (shape == "cylinder"))
        for shape, front in zip(shapes.split(), fronts, strict=True)
    ]
    echoes = echoes_of(ping(*targets, mount_reflection=0.0))
    assert echoes.range_m[echoes.clearance > 5] == pytest.approx(fronts, abs=1e-3)


def test_the_mount_returns_an_echo_from_twice_the_range():
    echoes = echoes_of(ping(target("disc", 0.03, 0.6)))
    assert echoes.range_m[echoes.clearance > 5] == pytest.approx([0.6, 1.2], abs=2e-3)


def test_matched_filter_equals_a_direct_correlation():
    sonar, recording = scan_of(plan()).sonar, ping(target("cylinder", 0.05, 0.8))
    chirp, correlation = sonar.sweep.waveform(sonar.rate_hz), correlate(recording, sonar)
    direct = hilbert(np.correlate(recording, chirp, "valid") / (chirp @ chirp))
    envelope = np.abs(correlation.values)
    assert envelope.max() == pytest.approx(np.abs(direct).max(), rel=0.02)
    peak_s = np.abs(direct).argmax() / sonar.rate_hz
    assert correlation.times_s[envelope.argmax()] == pytest.approx(peak_s, abs=2e-6)


def test_fts_makes_up_for_spreading():
    sonar = Sonar(1.25e6, Sweep(150e3, 20e3, 1e-3))
    for range_m in 0.5, 1.8:
        recording, start = np.zeros(20_000), round(sonar.time_at(range_m) * sonar.rate_hz)
        recording[start : start + 1250] = 0.1 * sonar.sweep.waveform(sonar.rate_hz) / range_m**2
        fts = paper_features(correlate(recording, sonar), sonar, range_m)[-1]
        assert fts == pytest.approx(-20, abs=0.5)


def test_flaws_are_found_without_knowing_the_full_scale():
    sound = ping(target("disc", 0.05, 0.6))
    assert find_flaw(sound) == find_flaw(ping()) == ""
    assert find_flaw(np.minimum(sound, 0.8 * sound.max())) == "clipped"
    assert find_flaw(np.maximum(sound, 0.3 * sound.min())) == "clipped"
    assert find_flaw(np.full(1000, 0.2)) == "silent"
    assert find_flaw(np.random.default_rng(0).integers(-1, 2, 1000) / 32768) == "silent"
