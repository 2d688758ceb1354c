"""What is not stated is settled by the data, or refused. Every input is a closed form."""

import numpy as np
import pytest

from benchmarks.closed_form_scenes import draw, fermat
from benchmarks.scenes import judge
from echobench.errors import InputError
from echobench.process.autofocus import autofocus
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.imaging import form_image, resolve_settings
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from tests.process.echoes import C, echoes, noise, plane

F = np.linspace(325e9, 500e9, 801)
W = np.linspace(75e9, 110e9, 601)  # Repeats every 2.57 m.
GRID = plane(39, 39, 1.5e-3)


def flat(range_m, amplitude, f=W, positions=GRID):
    return amplitude * np.exp(-4j * np.pi * np.full((len(positions), 1), range_m) * f / C)


def image(sweeps, f=W, positions=GRID, **settings):
    noisy = sweeps + 1e-4 * noise(sweeps.shape)
    return form_image(noisy, f, positions, ImageSettings(**settings))


def peak_near(volume, x):
    return volume.gated(x - 0.012, x + 0.012).peak()


def said(volume):
    return " ".join(volume.evidence)


POINT = echoes([(0.2, 0.003, 0)], W, GRID)


@pytest.mark.parametrize("conjugate", [False, True])
@pytest.mark.parametrize("cable", [0, 0.15, 1.9])
@pytest.mark.parametrize("flange", [0, 10])
def test_sign_and_delay_are_found(conjugate, cable, flange):
    sweeps = (POINT + flat(0.01, flange)) * flat(cable, 1)
    volume = image(sweeps.conj() if conjugate else sweeps)
    assert volume.settings.conjugate == conjugate
    assert volume.settings.delay == pytest.approx(2 * cable / C, abs=2e-11)
    assert peak_near(volume, 0.2) == pytest.approx((0.2, 0.003, 0, 1), abs=0.003, rel=0.1)
    assert ("Delay: none" in said(volume)) == (not cable)


def test_every_echo_within_the_dynamic_range_is_held_in_slabs():
    others = echoes([(0.32, 0.012, 0.01, 0.3), (0.9, 0, 0, 0.03), (1.5, 0, 0, 0.005)], W, GRID)
    volume = image(POINT + others)
    for x, amplitude in (0.2, 1), (0.32, 0.3), (0.9, 0.03):
        assert peak_near(volume, x)[::3] == pytest.approx((x, amplitude), rel=0.15)
    assert not ((volume.x_m > 0.4) & (volume.x_m < 0.85)).any()
    assert volume.x_m[-1] < 1
    again = form_image(POINT + others, W, GRID, volume.settings)
    np.testing.assert_array_equal(again.x_m, volume.x_m)


@pytest.mark.parametrize("x", [0.03, 0.05, 0.1, 1.0])
def test_a_bare_face_is_imaged_at_any_stand_off_and_said_to_be_unanchored(x):
    volume = image(flat(x, 0.2) + flat(0.01, 0.02), antenna_reach=0.02)
    assert volume.peak().x_m == pytest.approx(x, abs=2e-3)
    assert "counted from the analyser's reference plane" in said(volume)


def test_no_focus_is_sought_for_what_a_flexing_cable_leaves_of_the_antennas_echo(monkeypatch):
    sought, focus = set(), Search.focus
    monkeypatch.setattr(Search, "focus", lambda own, echo: sought.add(echo) or focus(own, echo))
    flex = 0.024 * np.sin(300 * GRID[:, 1:2])
    volume = image(POINT + (10 + flex) * flat(0.02, 1), antenna_reach=0.03, delay=0.0)
    assert volume.peak().x_m == pytest.approx(0.2, abs=3e-3)
    assert [round(echo.range, 1) for echo in sought] == [0.2]


def test_the_antennas_echo_is_kept_unless_it_is_stated():
    sweeps = POINT + flat(0.02, 3)
    kept, stated = image(sweeps), image(sweeps, antenna_reach=0.03)
    assert peak_near(kept, 0.02).x_m == pytest.approx(0.02, abs=3e-3)
    assert "state antenna_reach" in said(kept)
    assert stated.x_m[0] > 0.15


def test_a_connector_along_the_cable_is_no_face():
    sweeps = (POINT + flat(-0.25, 5)) * flat(0.36, 1)
    assert image(sweeps, delay=0.72 / C).settings.range == pytest.approx((0.2, 0.2), abs=0.03)


def test_a_slab_keeps_its_face_and_its_void_is_no_sign_of_a_cable():
    void = 0.02 * np.exp(-4j * np.pi * np.outer(fermat(GRID, 0.1, 0.01, 0.006, 0, 1.6), W) / C)
    slab = flat(0.01, 0.1) + flat(0.1, 0.23) + flat(0.132, -0.2) + void
    for post in 0, 0.02:
        volume = image(slab + echoes([(0.6, 0.02, 0, post)], W, GRID))
        assert (volume.settings.delay, volume.settings.background) == (0, "none")
        assert peak_near(volume, 0.1).x_m == pytest.approx(0.1, abs=2e-3)
    assert peak_near(volume, 0.6)[:2] == pytest.approx((0.6, 0.02), abs=3e-3)


def test_a_room_behind_the_scene_is_left_out_and_named():
    rng = np.random.default_rng(0)
    room = np.column_stack([rng.uniform(0.6, 1, 60), rng.uniform(-0.2, 0.2, (60, 2)), [0.015] * 60])
    volume = image(POINT + echoes(room, W, GRID))
    assert volume.settings.range == pytest.approx((0.2, 0.2), abs=0.03)
    assert "as a room gives" in said(volume)


@pytest.mark.parametrize("f", [W[:1], W[:60:10]], ids=["one frequency", "six"])
@pytest.mark.parametrize("stated", [{}, {"range": (0.03, 0.1)}], ids=["nothing", "the range"])
def test_few_frequencies_are_ranged_by_focus_under_a_strong_background(f, stated):
    positions = plane(61, 61, 1.5e-3)
    targets = [(0.04, -0.021, 0.021), (0.06, 0, 0), (0.08, 0.021, -0.021)]
    sweeps = (echoes(targets, f, positions) + 30) * flat(0.8, 1, f, positions)
    volume = image(sweeps.conj(), f, positions, **stated)
    assert (volume.settings.conjugate, volume.settings.background) == (True, "mean")
    for target in targets:
        assert peak_near(volume, target[0])[:3] == pytest.approx(target, abs=4e-3)


def test_a_peak_beside_the_aperture_widens_the_volume():
    sweeps = echoes([(0.1, 0.045, 0)], W, GRID)
    volume = image(sweeps)
    assert volume.peak() == pytest.approx((0.1, 0.045, 0, 1), abs=2e-3, rel=0.1)
    assert "widened" in said(volume)
    assert image(sweeps, y=(-0.03, 0.03)).y_m[-1] == pytest.approx(0.03)


def test_a_stated_range_is_never_widened_but_a_peak_at_its_end_is_named():
    volume = image(POINT, range=(0.185, 0.1975), range_pitch=2.5e-3, delay=0)
    assert volume.x_m[[0, -1]] == pytest.approx((0.185, 0.1975))
    assert "at an end of the stated range" in said(volume)


def test_a_stated_range_and_delay_cost_no_search(monkeypatch):
    monkeypatch.delattr(Search, "focus")
    assert image(POINT, range=(0.19, 0.21), delay=0).peak().x_m == pytest.approx(0.2, abs=2e-3)


def test_what_the_data_contradict_or_leave_open_is_refused_with_its_remedy():
    with pytest.raises(InputError, match=r"from 500 mm comes into focus at 200 mm: correct the"):
        image(POINT * flat(0.3, 1), delay=0)
    vague = draw(200305)
    with pytest.raises(InputError, match=r"whether cables add to its range: state their delay"):
        form_image(vague.sweeps, vague.frequencies, vague.positions)
    with pytest.raises(InputError, match=r"2370 mm, or at 200 mm with the other sign: state conj"):
        image(flat(0.2, 1).conj())


def test_a_ball_is_imaged_at_its_face_though_it_focuses_at_its_centre():
    volume = image(POINT * flat(-0.04, 1))
    assert (volume.settings.delay, volume.peak().x_m) == pytest.approx((0, 0.16), abs=3e-3)


def test_uneven_frequencies_in_any_order_show_the_sign():
    f = np.random.default_rng(0).permutation(np.geomspace(75e9, 110e9, 301))
    volume = image(echoes([(0.2, 0.003, 0)], f, GRID).conj(), f)
    assert volume.peak()[:3] == pytest.approx((0.2, 0.003, 0), abs=2e-3)


def test_autofocus_finds_shallow_bars_on_a_line_over_deeper_clutter():
    rng, f, line = np.random.default_rng(0), np.linspace(1e9, 2e9, 64), plane(150, 1, 0.02)
    bars = [(rng.uniform(0.11, 0.135), y, 0) for y in np.linspace(-1.3, 1.3, 12)]
    clutter = np.column_stack([rng.uniform(0.3, 0.6, 40), rng.uniform(-1.5, 1.5, 40), [0] * 40])
    sweeps = 0
    for target in [*bars, *clutter]:
        beam = (target[0] / np.linalg.norm(line - target, axis=1)) ** 4
        sweeps = sweeps + beam[:, None] * echoes([target], f, line, permittivity=6)
    focus = autofocus(SarScan.checked(sweeps, f, line, None, 6), (0.05, 0.25))
    assert (focus.range_m, focus.delay_m) == pytest.approx((0.123, 0), abs=0.015)


def test_random_scenes_are_right_or_refused():
    outcomes = [judge(draw(seed))[0] for seed in range(25)]
    assert "wrong" not in outcomes
    assert outcomes.count("right") >= 20


DECEPTIVE = {
    "a sharp focus beyond a long period": 72623,
    "a flange that leaks through the gate": 310482874,
    "a flange that confirms a vague cable": 71210,
    "a vague focus that leaves several aliases": 71178,
    "a focus nearer than the slab's last face": 310482853,
    "more delay than the slab can give": 72460,
    "a flange close before a vague focus": 310483204,
    "a glint at one frequency": 71284,
    "a second object beyond the period's end": 575036481,
    "a point far aside in a sparse grid": 847880709,
    "a flange that folds to just before a point": 82014,
    "unresolved objects that pass for one point": 91651,
    "a focus at the nearest distance tried": 575036391,
    "a slab whose room alone is in focus": 91616,
    "a slab across the period's end": 205627,
    "a faint object among strong ones": 204706,
    "a faint object in front of strong ones": 208409,
    "a flange two cells before an echo with no focus": 210903,
    "a slab that the usual sign puts at the period's end": 81540,
    "a cable that only the room's focus would forgive": 468123068,
    "a faint object just behind strong ones": 468122364,
    "a faint object just short of the period's end": 650529601,
    "a span that reaches further on one side": 206864,
    "a point that an overlooked cable would blur": 700784,
    "the same in a narrow band": 701689,
    "a face that outshines what is in focus": 800539,
}


@pytest.mark.parametrize("name", DECEPTIVE)
def test_a_focus_is_believed_only_as_far_as_it_goes(name):
    assert judge(draw(DECEPTIVE[name]))[0] != "wrong"


def test_one_frequency_needs_only_its_sign_settled():
    assert judge(draw(800205))[0] == "right"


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
    found = resolve_settings(sweeps, SHORT, positions, ImageSettings(delay=0), receivers)
    near, far = found.range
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
