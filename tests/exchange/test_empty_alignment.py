"""The empty scene is moved so that it cancels, and the objects stay. Echoes are closed forms."""

import numpy as np
import pytest

from echobench.process.alignment import align_empty
from tests.support import C

THZ, W_BAND = np.linspace(325e9, 500e9, 601), np.linspace(75e9, 110e9, 201)
Y = np.linspace(-0.02, 0.02, 64)
EVERYWHERE = np.ones_like(Y)


def echo(frequencies, ranges, amplitude):
    sweeps = np.exp(-4j * np.pi * np.outer(ranges * EVERYWHERE, frequencies) / C)
    return (amplitude * EVERYWHERE)[:, None] * sweeps


def flange(frequencies, drift=0.0):
    return echo(frequencies, 0.02 + drift, 1.0)


def holder(frequencies, drift=0.0):
    return echo(frequencies, 0.2 + drift, 0.3)


def room(frequencies, drift=0.0):
    posts = zip(np.linspace(0.25, 0.4, 9), np.linspace(-0.3, 0.3, 9), strict=True)
    return sum(echo(frequencies, np.hypot(x, Y - y) + drift, 0.1) for x, y in posts)


def noise(frequencies, seed, points=Y.size):
    return 1e-3 * np.random.default_rng(seed).normal(size=(points, len(frequencies), 2)) @ [1, 1j]


def error_db(objects, background, empty, frequencies):
    """What is left beside the objects, against an echo of 1. Noise alone leaves -54 dB."""
    sweeps = (objects + background + noise(frequencies, 1)).astype(np.complex64)
    empty = (empty + noise(frequencies, 2, len(empty))).astype(np.complex64)
    # As in imaging, it is fitted to some points and applied to all.
    moved = align_empty(sweeps[::2], empty[::2], frequencies).apply(empty)
    return 10 * np.log10(np.mean(np.abs(sweeps - moved - objects) ** 2))


@pytest.mark.parametrize("frequencies", [THZ, W_BAND], ids=["THz", "W"])
@pytest.mark.parametrize("scene", [holder, room])
@pytest.mark.parametrize(("cable", "frame"), [(0, 100e-6), (-300e-6, 0), (50e-6, -150e-6)])
def test_cable_and_frame_drift_cancel(frequencies, scene, cable, frame):
    ball = echo(frequencies, np.hypot(0.12, Y - 0.004), 0.05)
    background = flange(frequencies) + scene(frequencies)
    empty = flange(frequencies, cable) + scene(frequencies, cable + frame)
    unaligned = 10 * np.log10(np.mean(np.abs(background - empty) ** 2))
    assert error_db(ball, background, empty, frequencies) < unaligned - 22


def test_the_offset_and_the_cancellation_are_reported():
    found = align_empty(holder(THZ) + noise(THZ, 1), holder(THZ, 100e-6), THZ).describe()
    turn = 4 * np.pi * THZ.mean() * 100e-6 / C
    assert found["delay_s"] == pytest.approx(-2 * 100e-6 / C, rel=0.01)
    assert found["phase_rad"] == pytest.approx(turn, abs=0.01)
    assert found["cancelled_unaligned_db"] == pytest.approx(
        -20 * np.log10(2 * np.sin(turn / 2)), abs=0.2
    )
    assert found["cancelled_db"] > 50


@pytest.mark.parametrize(
    ("share", "thickness", "drift"), [(0.4, 3e-4, 1e-4), (0.7, 3e-4, 0), (1, 2e-3, 0)]
)
@pytest.mark.parametrize("frequencies", [THZ, W_BAND], ids=["THz", "W"])
def test_a_sheet_of_metal_on_the_holder_is_not_taken_for_drift(
    frequencies, share, thickness, drift
):
    covered = np.arange(len(Y)) < share * len(Y)
    sheet = covered[:, None] * (holder(frequencies, -thickness) - holder(frequencies))
    background = flange(frequencies) + holder(frequencies)
    empty = flange(frequencies) + holder(frequencies, drift)
    assert error_db(sheet, background, empty, frequencies) < -45


def test_a_lone_sweep_serves_every_point():
    ball = echo(THZ, np.hypot(0.12, Y), 0.05)
    empty = flange(THZ, 20e-6) + holder(THZ, 120e-6)
    assert error_db(ball, flange(THZ) + holder(THZ), empty[:1], THZ) < -45


@pytest.mark.parametrize("frequencies", [[400e9], [400e9, 401e9, 404e9]], ids=len)
@pytest.mark.parametrize(("cable", "frame"), [(0, 100e-6), (100e-6, 0)])
def test_few_frequencies_are_aligned_in_phase(frequencies, cable, frame):
    frequencies = np.array(frequencies)
    ball = echo(frequencies, np.hypot(0.05, Y), 0.01)
    empty = flange(frequencies, cable) + room(frequencies, cable + frame)
    unaligned = 10 * np.log10(np.mean(np.abs(flange(frequencies) + room(frequencies) - empty) ** 2))
    assert (
        error_db(ball, flange(frequencies) + room(frequencies), empty, frequencies) < unaligned - 15
    )


@pytest.mark.parametrize("count", [1, 8, 201])
@pytest.mark.parametrize("level", [0.01, 0.3, 3])
def test_without_drift_no_object_moves_the_empty_scene(count, level):
    frequencies = np.linspace(75e9, 110e9, count)
    ball = echo(frequencies, np.hypot(0.03, Y), level)
    empty = flange(frequencies) + holder(frequencies) + room(frequencies)
    assert error_db(ball, empty, empty, frequencies) < -52


@pytest.mark.parametrize("count", [1, 8, 41])
@pytest.mark.parametrize("band", [0.2e9, 4e9, 35e9])
@pytest.mark.parametrize("tilt", [0, 0.1])
def test_a_flat_object_in_the_holders_range_cell_is_not_taken_for_drift(count, band, tilt):
    frequencies, random = np.linspace(77e9, 77e9 + band, count), np.random.default_rng(count)
    empty = 0.1 * flange(frequencies) + holder(frequencies, tilt * Y)
    for gap in np.geomspace(1e-3, C / (2 * band), 3):
        # Of all amplitudes, this one leaves the holder's as it is, and only turns its phase.
        turn = np.exp(1j * random.uniform(0.1, 1)) - 1
        factor = turn * np.exp(-4j * np.pi * frequencies.mean() * gap / C)
        plate = factor * holder(frequencies, tilt * Y - gap)
        assert error_db(plate, empty, empty, frequencies) < -52


def test_two_flat_echoes_that_turn_alike_have_drifted_however_narrow_the_band():
    frequencies = np.linspace(77e9, 79e9, 101)
    background = flange(frequencies) + echo(frequencies, 2.0, 0.3)
    ball = echo(frequencies, np.hypot(0.8, Y), 0.05)
    assert error_db(ball, background, background * np.exp(0.4j), frequencies) < -50


def test_the_scan_of_another_scene_is_said_to_cancel_nothing():
    assert align_empty(room(THZ), holder(THZ), THZ).cancelled_db < 0.5
    assert align_empty(room(THZ), np.zeros((1, len(THZ))), THZ).cancelled_db == 0
