import subprocess
import sys

import numpy as np
import pytest

from echobench.errors import InputError
from echobench.process.sar import (
    ImageSettings,
    SweepReducer,
    alias_free_angle,
    form_image,
    resolve_settings,
    unambiguous_range,
)
from echobench.process.sar.framing import framed
from echobench.process.sar.scan import Scan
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

# Echoes from 0.42 to 0.66 m, each range about as strong as the point.
SMEARED = (
    noise((len(GRID), 280), 1)
    @ np.exp(-4j * np.pi * np.outer(np.linspace(0.42, 0.66, 280), F) / C)
    / 3
)


@pytest.fixture
def near_scenes(monkeypatch):
    """Makes the period of F as good as that of a sweep three times as long."""
    monkeypatch.setattr("echobench.process.sar.aliases.USUAL_REACH_M", 0.68)


@pytest.mark.parametrize(
    ("sweeps", "inside", "outside"),
    [
        pytest.param(POINT, [0.3], [0.29, 0.31], id="a point"),
        pytest.param(POINT + FLANGE + NOISE, [0.3], [0.29, 0.31], id="flange"),
        pytest.param(POINT + 30 * NOISE, [0.3], [0.29, 0.31], id="deep in noise"),
        pytest.param(POINT + flat(0.5, 0.25) + flat(0.2, 0.1), [0.3], [0.29, 0.31], id="clutter"),
        pytest.param(POINT + SMEARED, [0.3], [0.29, 0.31], id="smeared clutter"),
        pytest.param(POINT + FLANGE + flat(0.279, 3.2), [0.279, 0.3], [0.27, 0.31], id="a box"),
        pytest.param(
            POINT + echoes([(0.34, 0, 0, 0.1)], F, GRID), [0.3, 0.34], [0.29, 0.35], id="two depths"
        ),
        pytest.param(FLANGE + flat(0.4, 1), [0.4], [0.39, 0.41], id="a plate"),
        pytest.param(echoes([(0.04, 0, 0)], F, GRID), [0.04], [0.03, 0.06], id="close by"),
    ],
)
@pytest.mark.usefixtures("near_scenes")
def test_the_range_is_found(sweeps, inside, outside):
    near, far = resolve_settings(sweeps, F, GRID).range
    assert outside[0] < near < min(inside) - 1e-3
    assert max(inside) + 1e-3 < far < outside[1]


@pytest.mark.parametrize("points", [1, 3, 40])
@pytest.mark.usefixtures("near_scenes")
def test_the_first_points_of_a_scan_show_its_range(points):
    volume = form_image((POINT + FLANGE + NOISE)[:points], F, GRID[:points])
    assert volume.peak().x_m == pytest.approx(0.3, abs=2e-3)


SHORT = F[::4]  # Repeats every 0.171 m.
WIDE = plane(40, 36, 3e-3)
SCATTER = np.random.default_rng(0).uniform(-1, 1, WIDE.shape)


@pytest.mark.parametrize(
    ("x", "positions", "receivers"),
    [
        pytest.param(0.1, WIDE, None, id="the nearest"),
        pytest.param(0.27, WIDE, None, id="one period on"),
        pytest.param(0.95, WIDE, None, id="five periods on"),
        pytest.param(0.6, WIDE + 2e-5 * SCATTER, None, id="jittered"),
        pytest.param(0.6, SCATTER * (0, 0.05, 0.05), None, id="irregular"),
        pytest.param(0.6, WIDE[SCATTER[:, 0] > 0.5], None, id="a quarter"),
        pytest.param(0.6, plane(120, 1), None, id="a line"),
        pytest.param(0.6, WIDE, WIDE + np.array([0, 0.01, 0]), id="a receiver alongside"),
        pytest.param(0.683, WIDE, None, id="across the period's end"),
    ],
)
def test_focus_tells_the_range_from_its_aliases(x, positions, receivers):
    targets = [(x, 0.004, 0), (x + 0.003, -0.02, 0.01, 0.5)]
    sweeps = echoes(targets, SHORT, positions, receivers) + noise((len(positions), len(SHORT)))
    near, far = resolve_settings(sweeps, SHORT, positions, receivers_m=receivers).range
    assert x - 0.02 < near < x < far < x + 0.06


def test_a_lone_point_shows_its_range_to_a_small_aperture():
    positions = plane(7, 7)
    near, far = resolve_settings(echoes([(0.95, 0, 0)], SHORT, positions), SHORT, positions).range
    assert 0.94 < near < 0.95 < far < 0.96


def rough_face(x, f, positions, tilt):
    """Sweeps of 200 random points on a plane, seen through a beam."""
    y, z = np.random.default_rng(3).uniform(-0.06, 0.06, (2, 200))
    aside = (positions[:, 1:2] - y) ** 2 + (positions[:, 2:] - z) ** 2
    ranges = np.sqrt((x + tilt * y) ** 2 + aside)
    echo = np.exp(-aside / (0.15 * x) ** 2 - 4j * np.pi * f[0] * ranges / C)
    step, sweeps = np.exp(-4j * np.pi * (f[1] - f[0]) * ranges / C), []
    for _ in f:
        sweeps.append(echo.sum(axis=1))
        echo *= step
    return np.transpose(sweeps)


FULL, SPARSE = plane(40, 40, 2e-3), np.random.default_rng(0).permutation(plane(110, 110))[:1200]


@pytest.mark.parametrize(("positions", "tilt"), [(FULL, 0), (SPARSE, 0.1)], ids=["full", "sparse"])
def test_focus_places_a_rough_face(positions, tilt):
    f = F[::2]
    near, far = resolve_settings(rough_face(0.6, f, positions, tilt), f, positions).range
    assert 0.57 < near < 0.6 < far < 0.63


@pytest.mark.parametrize(
    ("sweeps", "positions", "receivers"),
    [
        (np.exp(-4j * np.pi * np.outer(0.1 + 0.02 * WIDE[:, 1], SHORT) / C), WIDE, None),
        (echoes([(0.1, 0, 0)], SHORT, WIDE[:1]), WIDE[:1], None),
        (echoes([(0.1, 0, 0)], SHORT, WIDE / 2, 0 * WIDE), WIDE / 2, 0 * WIDE),
    ],
    ids=["a mirror", "one position", "a receiver that stays"],
)
def test_aliases_that_nothing_tells_apart_are_refused(sweeps, positions, receivers):
    with pytest.raises(InputError, match=r"repeat every 0\.171 m.*give a range"):
        resolve_settings(sweeps, SHORT, positions, receivers_m=receivers)


def test_an_antenna_behind_cables_is_not_taken_for_the_scene():
    def wide_flat(range_m, amplitude):
        return amplitude * np.exp(-4j * np.pi * np.full((len(WIDE), 1), range_m) * F / C)

    scene, flange = echoes([(0.4, 0, 0)], F, WIDE), wide_flat(0.0, 10)
    cable = np.exp(-2j * np.pi * F * 1.2e-9)
    for behind in scene, 0.001 * scene, 0, scene + wide_flat(-0.18, 1):
        with pytest.raises(InputError, match=r"0\.1[78]. m is the same at every.*\(1\.20 ns"):
            resolve_settings((flange + behind) * cable, F, WIDE)
    # With the delay stated, such an echo is a fixture's.
    sweeps, stated = (flange + wide_flat(0.2, 5) + scene) * cable, ImageSettings(delay="1.2 ns")
    assert resolve_settings(sweeps, F, WIDE, stated).range == pytest.approx((0.4, 0.4), abs=0.015)


def test_echoes_that_focus_far_from_where_they_seem_are_refused():
    line, f = plane(128, 1, 1.5e-3), np.linspace(325e9, 500e9, 1601)
    sweeps = echoes([(0.6, 0, 0)], f, line) * np.exp(-2j * np.pi * f * 3.5e-9)
    with pytest.raises(InputError, match=r"from 1\.12. m but focus near 0\.[56].*delay"):
        resolve_settings(sweeps, f, line)


def test_a_known_focus_picks_the_alias_and_leaves_out_what_is_left_of_the_antenna():
    sweeps = flat(0.02, NOISE[:, :1]) + flat(0.4, NOISE[:, 1:2])
    near, far = framed(Scan.checked(sweeps, F, GRID, None, 1), ImageSettings(), 1.1).range
    assert 1.075 < near < 0.4 + 0.685 < far < 1.095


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
    [(NOISE, F), (NOISE + FLANGE, F), (FLANGE, F), (0 * NOISE, F), (POINT[:, :1], F[:1])],
)
def test_without_an_echo_to_range_on_a_range_is_asked_for(sweeps, f):
    with pytest.raises(InputError, match="give a range"):
        form_image(sweeps, f, GRID)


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
