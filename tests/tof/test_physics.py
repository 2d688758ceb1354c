"""The simulated frames against closed forms."""

import math

import numpy as np
import pytest

from echobench.process.tof import lens
from echobench.simulators.tof.materials import specimen
from echobench.simulators.tof.sensor import SENSORS, Light
from echobench.simulators.tof.settings import Panel, Scene
from echobench.simulators.tof.world import SQUARES, illuminate, record
from tests.support import C

MIDDLE = np.s_[62:70, 84:92]


def seen(shutter_s=3e-3, frames=50, scene=(), **panel):
    return record(Scene(panels=(Panel(**panel),), **dict(scene)), shutter_s, frames, 0, MIDDLE)


@pytest.mark.parametrize("name", SENSORS)
@pytest.mark.parametrize(("level", "ambient"), [(0.6, 0), (0.1, 0), (0.1, 0.6)])
def test_noise_follows_the_four_phase_formula(name, level, ambient):
    sensor, ones = SENSORS[name], np.ones((8, 8), np.float32)
    light = Light(ones * np.complex64(level * np.exp(2j)), ones * (level + ambient))
    frames = sensor.expose(light, 8e-3, 300, np.random.default_rng(0), np.s_[58:66, 80:88])
    amplitude = level * sensor.electrons_per_s * 8e-3
    offset = amplitude * (1 + ambient / level) / sensor.contrast + sensor.read_noise**2
    metres_per_radian = C / (4 * math.pi * sensor.modulation_hz)
    expected = metres_per_radian * math.sqrt(offset / 2) / amplitude
    assert frames.distance_mm.std(axis=0).mean() / 1000 == pytest.approx(expected, rel=0.1)
    assert frames.distance_mm.mean() / 1000 == pytest.approx(2 * metres_per_radian, abs=2e-3)


def test_the_e70_has_its_size_and_its_repeatability():
    assert illuminate(Scene(camera="fotonic-e70")).steady.shape == (120, 160)
    frames = seen(10e-3, 300, {"camera": "fotonic-e70"}, material="fir")
    assert frames.distance_mm.std(axis=0).mean() == pytest.approx(7, rel=0.15)


def test_amplitude_falls_with_the_square_of_the_distance():
    near, far = (seen(material="wall", distance=d).amplitude.mean() for d in (1.0, 2.0))
    assert near / far == pytest.approx(4, rel=0.03)


def test_metal_dims_with_angle_and_fabric_hardly_does():
    def kept(material):
        return np.divide(
            *(seen(1e-3, material=material, angle=a).amplitude.mean() for a in (0.6, 0))
        )

    assert kept("aluminium") < 0.2 < 0.85 < kept("white-fabric")


def test_light_under_the_surface_makes_it_seem_farther():
    surface = specimen("polystyrene", 0).surface
    foam, metal = (seen(frames=300, material=m, angle=0.3) for m in ("polystyrene", "iron"))
    bias = foam.distance_mm.mean() - metal.distance_mm.mean()
    assert bias == pytest.approx(surface.scattering_mm / 2, abs=1.5)


def test_glass_shows_the_wall_behind_it():
    assert seen(10e-3, material="glass", angle=0.5).distance_mm.mean() > 2000


def test_saturated_and_dark_pixels_have_no_distance():
    bright, dark = seen(10e-3, material="aluminium"), seen(1e-5, material="dark-fabric")
    assert bright.saturated.all()
    assert dark.weak.mean() > 0.9
    assert not bright.distance_mm.any()
    assert not dark.distance_mm[dark.weak].any()


def board(angle, tilt, right, up):
    panel = Panel(
        material="checkerboard", size=(0.6, 0.48), distance=0.95, angle=angle, tilt=tilt,
        offset=(right, up),
    )  # fmt: skip
    amplitude = record(Scene(panels=(panel,)), 3e-3, 2, 0).amplitude.mean(axis=0)
    return lens.find_corners(amplitude, SQUARES)


def test_a_checkerboard_gives_the_lens_and_the_lens_straightens_a_wall():
    views = [board(-2 * x, y, x, y) for x in (-0.22, 0.22) for y in (-0.15, 0.15)]
    found, error = lens.calibrate([*views, board(0, 0.5, 0, 0)], SQUARES, (132, 176))
    assert error < 0.15
    assert found.focal_x == pytest.approx(160, rel=0.02)
    assert np.abs(lens.rays(found, 132, 176) - SENSORS["o3d303"].rays).max() < 0.01

    wall = record(Scene(panels=(), wall=1.0), 5e-3, 10, 0).distance_mm.mean(axis=0) / 1000
    clip, ahead = np.dstack([wall, wall])[None], lens.rays(lens.Lens(*found[:4]), 132, 176)[..., 2]
    before, after = (np.ptp((c[0, ..., 0] * ahead).reshape(11, 12, 11, 16).mean(axis=(1, 3)))
                     for c in (clip, lens.undistort(clip, found)))  # fmt: skip
    assert after < before / 3


def test_views_that_cannot_give_a_lens_are_refused():
    view = board(0, 0, 0, 0)
    with pytest.raises(ValueError, match="5 are needed"):
        lens.calibrate([view], SQUARES, (132, 176))
    with pytest.raises(ValueError, match="turn it"):
        lens.calibrate([view] * 5, SQUARES, (132, 176))
