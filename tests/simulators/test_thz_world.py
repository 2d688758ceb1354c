"""The THz physics against closed forms and direct sums."""

import numpy as np
import pytest

from echobench.errors import InputError
from echobench.simulators.thz.settings import Antenna, Scene, SceneObject
from echobench.simulators.thz.world import MIRROR_ECHO, World

C = 299_792_458.0
BAND = np.linspace(325e9, 500e9, 301)
ORIGIN = (0.0, 0.0, 0.0)
POINT = SceneObject()


def flawless(*objects, seed=0, **changes):
    settings = {
        "noise": False, "flange": False, "clutter": False, "cable_flex": 0, "flatness": 0,
        "antenna": Antenna(beam=False),
    }  # fmt: skip
    return World(Scene(objects=objects, **settings | changes), seed)


def echo(distance, frequencies=BAND):
    return MIRROR_ECHO / distance**2 * np.exp(-4j * np.pi * frequencies * distance / C)


def decibels(values):
    return 10 * np.log10(np.mean(np.abs(values) ** 2, dtype=float) + 1e-40)


def error_db(got, expected):
    return decibels(got - expected) - decibels(expected)


def plate(width=0.04, height=0.04, roughness=0, **pose):
    return SceneObject(kind="plate", size=(1e-3, width, height), roughness=roughness, **pose)


@pytest.mark.parametrize(
    "band",
    [(325e9, 500e9, 3001), (220e9, 330e9, 2), (412e9, 412e9, 1), (1e9, 4e9, 100_001),
     (500e9, 325e9, 200), (300e9, 300e9, 11)],
)  # fmt: skip
def test_points_add_with_their_delay_and_spreading_loss(band):
    frequencies, antenna = np.linspace(*band), np.array([0.001, -0.05, 0.11])
    places = np.array([(1.0, 0.03, -0.02), (3.7, -0.2, 0.1), (0.6, 0.0, 0.0)])
    world = flawless(*(SceneObject(position=tuple(place)) for place in places))
    expected = sum(echo(np.linalg.norm(place - antenna), frequencies) for place in places)
    assert error_db(world.sweep(antenna, frequencies, 1e4), expected) < -65


def test_cable_delay_and_drift_delay_every_echo():
    near = flawless(POINT, flange=True, clutter=True).sweep(ORIGIN, BAND, 1e4)
    world = flawless(POINT, flange=True, clutter=True, cable_delay=2.4e-9)
    expected = near * np.exp(-2j * np.pi * BAND * (2.4e-9 + 2 * 10e-6 / C))
    assert error_db(world.sweep(ORIGIN, BAND, 1e4, drift_m=10e-6), expected) < -60


@pytest.mark.parametrize(
    ("tilt_deg", "antenna"),
    [((0, 0), ORIGIN), ((0, 0), (0, 0.02, 0.015)), ((0, 0), (0, 0.1, -0.05)), ((3, -8), ORIGIN)],
)
def test_a_plate_equals_the_surface_integral_of_physical_optics(tilt_deg, antenna):
    about_y, about_z = np.radians(tilt_deg)
    across = np.array([-np.sin(about_z), np.cos(about_z), 0])
    up = np.sin(about_y) * np.array([np.cos(about_z), np.sin(about_z), 0]) + (0, 0, np.cos(about_y))
    step, frequencies = 1e-4, BAND[::30]
    u, v = np.meshgrid((np.arange(400) - 199.5) * step, (np.arange(300) - 149.5) * step)
    rays = (1, 0, 0) + u.reshape(-1, 1) * across + v.reshape(-1, 1) * up - antenna
    distance = np.linalg.norm(rays, axis=1)
    weights = rays @ np.cross(across, up) / distance**3 * step**2
    expected = [
        MIRROR_ECHO * 1j * k / np.pi * (weights @ np.exp(-2j * k * distance))
        for k in 2 * np.pi * frequencies / C
    ]
    world = flawless(plate(0.04, 0.03, tilt=(about_y, about_z)))
    assert error_db(world.sweep(antenna, frequencies, 1e4), np.array(expected)) < -28


@pytest.mark.parametrize("tilt_deg", [0, 1, 5, 10, 15, 21, 30, 45, 60])
def test_a_tilted_plate_fades_as_the_far_field_formula_says(tilt_deg):
    side, distance, tilt, k = 0.012, 20.0, np.radians(tilt_deg), 2 * np.pi * BAND / C
    world = flawless(plate(side, side, position=(distance, 0, 0), tilt=(0, tilt)))
    lobe = np.cos(tilt) * np.sinc(k * side * np.sin(tilt) / np.pi)
    expected = 1j * k / np.pi * side**2 * lobe * echo(distance)
    assert error_db(world.sweep(ORIGIN, BAND, 1e4), expected) < -20


def test_roughness_moves_power_from_the_mirror_echo_to_other_angles():
    def sweep(roughness, tilt_deg):
        world = flawless(plate(0.2, 0.2, roughness, tilt=tuple(np.radians([tilt_deg, tilt_deg]))))
        return world.sweep(ORIGIN, BAND, 1e4)

    rayleigh = np.exp(-2 * (2 * np.pi * 412.5e9 / C * 30e-6) ** 2)
    assert np.mean(sweep(30e-6, 0) / sweep(0, 0)) == pytest.approx(rayleigh, abs=0.05)
    assert decibels(sweep(30e-6, 15)) > decibels(sweep(0, 15)) + 20


def test_the_beam_is_a_wavelength_over_the_antenna_size_wide():
    angle = np.arcsin(C / 412.5e9 / (2 * 1.93e-3))
    point = SceneObject(position=(np.cos(angle), 0, np.sin(angle)))
    sweep = flawless(point, antenna=Antenna()).sweep(ORIGIN, BAND, 1e4)
    assert error_db(sweep, echo(1.0) / 2) < -60
    behind = flawless(SceneObject(position=(-1, 0, 0)), antenna=Antenna())
    assert not behind.sweep(ORIGIN, BAND, 1e4).any()


@pytest.mark.parametrize(
    ("bandwidth", "averages", "level"), [(1e4, 1, -85), (100, 1, -105), (1e4, 10, -95)]
)
def test_noise_follows_the_bandwidth_and_the_averages(bandwidth, averages, level):
    frequencies = np.linspace(325e9, 500e9, 10_001)
    sweep = flawless(noise=True).sweep(ORIGIN, frequencies, bandwidth, averages=averages)
    assert decibels(sweep) == pytest.approx(level, abs=0.2)


def test_noise_is_fresh_on_each_sweep_and_follows_the_seed():
    def measure(seed):
        world = flawless(noise=True, seed=seed)
        single = [world.sweep(ORIGIN, BAND, 1e4) for _ in range(2)]
        return np.vstack([*single, world.sweeps(np.zeros((300, 3)), BAND, 1e4)])

    first = measure(1)
    assert len(np.unique(first[:, 0])) == len(first)
    assert np.array_equal(first, measure(1))
    assert not np.array_equal(first, measure(2))


def test_without_noise_the_seed_and_the_way_of_asking_change_nothing():
    scene = Scene(objects=(SceneObject(kind="phone"),), noise=False)
    positions = np.random.default_rng(0).uniform(-0.1, 0.1, (200, 3))
    world = World(scene, seed=1)
    single = np.array([world.sweep(position, BAND, 1e4) for position in positions])
    assert np.array_equal(single[7], World(scene, seed=2).sweep(positions[7], BAND, 1e4))
    assert error_db(World(scene, seed=3).sweeps(positions, BAND, 1e4), single) < -110


def test_flange_and_clutter_have_their_levels_and_only_the_flange_travels():
    positions = [ORIGIN, (0, 0.05, 0)]
    flange = flawless(flange=True).sweeps(positions, BAND, 1e4)
    clutter = flawless(clutter=True).sweeps(positions, BAND, 1e4)
    assert decibels(flange) == pytest.approx(-35, abs=0.01)
    assert decibels(clutter) == pytest.approx(-70, abs=1.5)
    assert error_db(*flange) < -100
    assert error_db(*clutter) > -3


@pytest.mark.parametrize("flaw", ["cable_flex", "flatness"])
def test_flex_and_flatness_shift_the_range_by_their_rms(flaw):
    positions = np.random.default_rng(0).uniform(-0.2, 0.2, (500, 3)) * (0, 1, 1)
    true, flawed = (
        flawless(POINT, **{flaw: rms}).sweeps(positions, [4e11], 1e4) for rms in (0, 1e-5)
    )
    shift = np.angle(flawed / true) * C / (4 * np.pi * 4e11)
    assert np.sqrt(np.mean(shift**2)) == pytest.approx(1e-5, rel=0.3)


def test_a_plate_hides_a_point_only_from_where_it_is_in_the_way():
    screen = plate(position=(0.5, 0, 0))

    def point_seen_from(y):
        with_point, without = flawless(screen, POINT), flawless(screen)
        return with_point.sweep((0, y, 0), BAND, 1e4) - without.sweep((0, y, 0), BAND, 1e4)

    assert decibels(point_seen_from(0.039)) < -130
    assert error_db(point_seen_from(0.041), echo(np.hypot(1, 0.041))) < -60


def test_in_inverse_sar_the_objects_move_and_the_room_does_not():
    position = (0, 0.03, -0.02)
    moved = flawless(SceneObject(kind="key", position=(1, 0.03, -0.02)), clutter=True)
    carried = flawless(SceneObject(kind="key"), clutter=True, stages_carry="scene")
    assert error_db(carried.sweep(position, BAND, 1e4), moved.sweep(ORIGIN, BAND, 1e4)) < -80


@pytest.mark.parametrize("angle", [0.1, -1.2, 3.0])
def test_the_turntable_turns_objects_about_its_axis(angle):
    position = (1 - 0.05 * np.sin(angle), 0.05 * np.cos(angle), 0)
    posed = flawless(SceneObject(kind="box", position=position, tilt=(0, angle)), antenna=Antenna())
    turned = flawless(SceneObject(kind="box", position=(1, 0.05, 0)), antenna=Antenna())
    antenna = (0, 0.02, 0.01)
    sweep = turned.sweep(antenna, BAND, 1e4, rotation_rad=angle)
    assert error_db(sweep, posed.sweep(antenna, BAND, 1e4)) < -70


@pytest.mark.parametrize(
    ("position", "frequencies", "bandwidth", "cause"),
    [
        (ORIGIN, [], 1e4, "1 to 100,001"),
        (ORIGIN, np.linspace(1e9, 2e9, 100_002), 1e4, "1 to 100,001"),
        (ORIGIN, [1e9, 2e9, 4e9], 1e4, "evenly spaced"),
        (ORIGIN, [1e9, np.nan, 3e9], 1e4, "above zero"),
        ((0, np.nan, 0), BAND, 1e4, "position"),
        ((0, 0), BAND, 1e4, "position"),
        (ORIGIN, BAND, 0, "IF bandwidth"),
    ],
)
def test_an_impossible_sweep_is_refused(position, frequencies, bandwidth, cause):
    with pytest.raises(InputError, match=cause):
        flawless(POINT).sweep(position, frequencies, bandwidth)


@pytest.mark.parametrize("y", [-0.04, -0.0001, 0.0, 0.0002, 0.01, 0.06])
@pytest.mark.parametrize("turned", [0, np.pi])
def test_a_half_hidden_plate_echoes_like_its_visible_part(y, turned):
    antenna, screen = (0, y, 0.003), plate(0.1, 0.1, position=(0.9, 0.05, 0), tilt=(0, turned))
    rim = y - y / (0.9 + 0.0005 * np.cos(turned))
    both, alone = flawless(plate(), screen), flawless(screen)
    visible = flawless(plate(width=rim + 0.02, position=(1, (rim - 0.02) / 2, 0)))
    got = both.sweep(antenna, BAND, 1e4) - alone.sweep(antenna, BAND, 1e4)
    assert error_db(got, visible.sweep(antenna, BAND, 1e4)) < -25
