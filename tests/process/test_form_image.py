import subprocess
import sys

import numpy as np
import pytest

from echobench.errors import InputError
from echobench.process.sar.imaging import SweepReducer, form_image, resolve_settings
from echobench.process.sar.sampling import alias_free_angle, unambiguous_range
from echobench.process.sar.settings import ImageSettings
from tests.process.echoes import C, echoes, error_db, noise, plane

F = np.linspace(325e9, 500e9, 801)  # Unambiguous to 0.685 m.
GRID = plane(31, 25)
TARGET = 0.3, 0.004, -0.007
POINT = echoes([TARGET], F, GRID)
NOISE = noise(POINT.shape)
BOX = {"range": (0.295, 0.305)}


def flat(range_m, amplitude, wobble_m=0.0):
    """An echo from the same range at every position."""
    ranges = range_m + wobble_m * np.random.default_rng(0).normal(size=len(GRID))
    return amplitude * np.exp(-4j * np.pi * np.outer(ranges, F) / C)


FLANGE = flat(0.001, 300, wobble_m=1e-5) + flat(0.04, 30, wobble_m=1e-5)


def test_a_damaged_sweep_is_named_while_the_range_is_found():
    sweeps = POINT.copy()
    sweeps[500::2] = np.nan
    with pytest.raises(InputError, match=r"sweep 5\d[02468] holds"):
        resolve_settings(sweeps, F, GRID)


def test_stages_that_miss_their_steps_slightly_get_the_same_voxels():
    jitter = np.random.default_rng(0).uniform(-3e-6, 3e-6, GRID.shape)
    exact = resolve_settings(POINT, F, GRID)
    for positions in GRID + jitter, GRID + jitter.round(6):
        read = resolve_settings(POINT, F, positions)
        assert (read.pitch, read.widest_angle) == pytest.approx((exact.pitch, exact.widest_angle))


def test_depth_is_found_from_slant_range():
    corner = GRID[GRID[:, 1] < -0.012]
    settings = ImageSettings(y=(-0.015, 0.06), z=(-0.012, 0.012))
    near, far = resolve_settings(echoes([(0.3, 0.06, 0)], F, corner), F, corner, settings).range
    assert 0.29 < near < 0.3 < far


@pytest.mark.parametrize(
    ("sweeps", "f"),
    [(NOISE, F), (NOISE + FLANGE, F), (FLANGE, F), (0 * NOISE, F), (NOISE[:, :1], F[:1])],
)
def test_without_an_echo_to_range_on_a_range_is_asked_for(sweeps, f):
    with pytest.raises(InputError, match="give a range"):
        form_image(sweeps, f, GRID, ImageSettings(antenna_reach=0.05))


def test_the_default_image_is_the_plain_sum_and_its_settings_repeat_it():
    moved = GRID + np.array([0.5, 0.1, -0.2])
    volume = form_image(POINT, F, moved)
    assert volume.peak() == pytest.approx((0.8, 0.104, -0.207, 1), abs=1e-3)
    axes = volume.x_m, volume.y_m, volume.z_m
    assert error_db(volume.image, POINT, F, moved, axes, 8) < -50
    stored = ImageSettings.parse(volume.settings.to_table(), "stored")
    assert form_image(POINT, F, moved, stored).image == pytest.approx(volume.image, abs=1e-4)


def test_corrections_are_undone_in_order():
    cable = np.exp(-2j * np.pi * F * 1.3e-9)
    spoiled = np.conj((POINT + flat(0.301, 5)) * cable)
    settings = ImageSettings(conjugate=True, delay="1.3 ns", background="mean", **BOX)
    expected = form_image(POINT - POINT.mean(axis=0), F, GRID, ImageSettings(**BOX))
    assert form_image(spoiled, F, GRID, settings).image == pytest.approx(expected.image, abs=1e-3)


@pytest.mark.parametrize(
    ("window", "level"), [("none", -13.3), ("hann", -31.5), ("hamming", -42.7)]
)
def test_windows_give_their_textbook_sidelobes_and_keep_the_peak(window, level):
    def highest_sidelobe(cut):
        assert cut[0] == pytest.approx(1, abs=2e-3)
        return 20 * np.log10(cut[np.argmax(np.diff(cut) > 0) :].max())

    along = ImageSettings(range=(0.3, 0.31), range_pitch=5e-5, y=(0, 0), z=(0, 0), window=window)
    sweeps = echoes([(0.3, 0, 0)], F, GRID)
    cut = form_image(sweeps, F, GRID, along).amplitude.ravel()
    assert highest_sidelobe(cut) == pytest.approx(level, abs=1)
    across = ImageSettings(range=(1, 1), y=(0, 0.07), z=(0, 0), pitch=5e-4, aperture_window=window)
    cut = form_image(echoes([(1, 0, 0)], F[:1], GRID), F[:1], GRID, across).amplitude.ravel()
    assert highest_sidelobe(cut) == pytest.approx(level, abs=1.5)


def test_antennas_round_a_scene_get_a_box_between_them():
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(2, 100, 3))
    directions[..., 2] = np.abs(directions[..., 2])
    senders, receivers = 0.07 * directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    f, target = np.linspace(1.5e9, 4.5e9, 76), (0.015, -0.01, 0.025)
    sweeps = echoes([target], f, senders, receivers, permittivity=8)
    volume = form_image(sweeps, f, senders, ImageSettings(permittivity=8), receivers)
    assert volume.peak()[:3] == pytest.approx(target, abs=2e-3)


def test_a_plane_that_does_not_face_along_x_needs_extents():
    with pytest.raises(InputError, match="does not face along x"):
        form_image(POINT, F, GRID[:, ::-1])


def test_a_wide_aperture_keeps_the_views_within_the_widest_angle():
    positions, f = plane(161, 9), F[::4]
    beam = np.exp(-((positions[:, 1:2] / 0.012) ** 2))
    sweeps = beam * echoes([(0.1, 0, 0)], f, positions)
    box = {"range": (0.098, 0.102), "pitch": 1e-3}
    default = form_image(sweeps, f, positions, ImageSettings(method="wavenumber", **box))
    every = form_image(sweeps, f, positions, ImageSettings(widest_angle="90 deg", **box))
    assert np.degrees(default.settings.widest_angle) == pytest.approx(21.3, abs=0.1)
    assert default.peak() == pytest.approx(every.peak(), rel=1e-3)


def test_backprojection_close_to_a_wide_aperture_leaves_out_only_oblique_views():
    positions, f, target = plane(81, 61), F[::4], (0.01, 0.012, -0.005)
    aside = np.linalg.norm(positions[:, 1:] - target[1:], axis=1, keepdims=True)
    sweeps = np.exp(-((aside / 0.004) ** 2)) * echoes([target], f, positions)
    box = {"range": (0.009, 0.011), "method": "backprojection"}
    default = form_image(sweeps, f, positions, ImageSettings(**box))
    every = form_image(
        sweeps,
        f,
        positions,
        ImageSettings(
            widest_angle="90 deg",
            **box,
            pitch=default.settings.pitch,
            range_pitch=default.settings.range_pitch,
        ),
    )
    assert default.peak()[:3] == pytest.approx(target, abs=3e-4)
    np.testing.assert_allclose(default.image, every.image, atol=3e-3 * every.peak().amplitude)

    oblique = (aside > 0.04) * echoes([target], f, positions)
    there = ImageSettings(y=target[1:2] * 2, z=target[2:] * 2, **box)
    assert form_image(oblique, f, positions, there).peak().amplitude == 0


@pytest.mark.parametrize("every", [1, 20])
def test_reduced_blocks_give_the_same_image(every):
    f, sweeps = F[::every], np.conj(POINT + FLANGE + NOISE)[:, ::every]
    given = ImageSettings(
        conjugate=True, background="mean", delay=1e-12, window="hann", aperture_window="hann", **BOX
    )
    whole = form_image(sweeps[:500], f, GRID[:500], given)
    reducer = SweepReducer(f, GRID, whole.settings)
    reduced = np.concatenate([reducer.reduce(sweeps[a:b]) for a, b in [(0, 1), (1, 1), (1, 500)]])
    assert reduced.shape[1] == len(reducer.frequencies_hz) < 80
    live = reducer.form_image(reduced, GRID[:500])
    assert np.linalg.norm(live.image - whole.image) < 3e-3 * np.linalg.norm(whole.image)


def test_views_of_a_volume():
    sweeps = POINT + echoes([(0.32, -0.01, 0.008, 0.5)], F, GRID)
    volume = form_image(sweeps, F, GRID)
    first, second = (19, 5), (5, 20)
    assert volume.projection()[first] == pytest.approx(1, abs=0.02)
    assert [volume.depth_map()[pixel] for pixel in (first, second)] == pytest.approx([0.3, 0.32])
    assert volume.depth_slice(0.32)[second] == pytest.approx(0.5, abs=0.02)
    assert volume.gated(0.31, 0.4).peak()[:3] == pytest.approx((0.32, -0.01, 0.008))
    with pytest.raises(InputError, match="no plane"):
        volume.depth_slice(1.0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"range": ["310 mm", "290 mm"]}, "lower value"),
        ({"pitch": "0 mm"}, "greater than 0"),
        ({"pitch": "1 nm"}, "voxels"),
        ({"delay": 3}, "no unit"),
    ],
)
def test_bad_settings_are_named(table, message):
    with pytest.raises(InputError, match=message):
        form_image(POINT, F, GRID, ImageSettings.parse(table, "settings"))


def test_sampling_limits():
    assert unambiguous_range(175e9 / 3000) == pytest.approx(2.57, abs=0.005)
    assert np.degrees(alias_free_angle(1e-3, 500e9)) == pytest.approx(8.6, abs=0.05)
    assert alias_free_angle(1e-4, 500e9) == np.pi / 2


def test_settings_and_formulas_load_no_heavy_library():
    code = (
        "import sys; from echobench.process.sar import ImageSettings, resolution;"
        "sys.exit('numba' in sys.modules or 'scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
