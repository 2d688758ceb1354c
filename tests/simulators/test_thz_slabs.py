"""Slabs and a second module, against plane waves, closed forms and reciprocity."""

import numpy as np
import pytest
from scipy.special import j0

from echobench.errors import InputError
from echobench.simulators.thz.settings import Antenna, Scene, SceneObject, SecondModule
from echobench.simulators.thz.waves.settings import Delamination, Slab, Void
from echobench.simulators.thz.world import MIRROR_ECHO, World

FREQUENCIES = np.linspace(75e9, 110e9, 15)
K = 2 * np.pi * FREQUENCIES / 299_792_458
FLAWLESS = {"noise": False, "flange": False, "clutter": False, "cable_flex": 0, "flatness": 0}
BEHIND = SecondModule(offset=(0.22, 0, 0))


def sweep(parameter, at=(0, 0, 0), rotation=0.0, **scene):
    scene = {"second_module": BEHIND, "antenna": Antenna(beam=False)} | FLAWLESS | scene
    world = World(Scene(**scene))
    return world.sweep(at, FREQUENCIES, 1e3, parameter=parameter, rotation_rad=rotation)


def error_db(got, wanted):
    return 20 * np.log10(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def stack(layers, sine, k):
    """The reflection and transmission of (permittivity, thickness) layers, by their matrices."""
    air = np.sqrt(1 - sine**2)
    field, slope = np.ones_like(air), air
    for permittivity, thickness in reversed(layers):
        q = np.sqrt(permittivity - sine**2)
        cos, sin = np.cos(k * q * thickness), np.sin(k * q * thickness)
        field, slope = cos * field + 1j * sin / q * slope, 1j * q * sin * field + cos * slope
    incident = (field + slope / air) / 2
    return 1 - field / incident, 1 / incident


def sommerfeld(layers, air_m, across_m, which):
    """A spherical wave as plane waves, along a path of angles that passes the poles by."""
    t = np.linspace(0, 1, 4001)[:, None]
    angle = 1.45 * t
    taper = np.clip((1 - t) / 0.4, 0, 1)
    taper = taper**3 * (10 - 15 * taper + 6 * taper**2)
    sine = np.sin(angle)
    waves = stack(layers, sine + 0j, K)[which] * np.exp(-1j * K * np.cos(angle) * air_m)
    integral = np.trapezoid(waves * j0(K * sine * across_m) * sine * taper, angle, axis=0)
    return MIRROR_ECHO * 2 * -1j * K * integral


def test_the_empty_beam_is_a_spherical_wave():
    assert error_db(sweep("S21"), MIRROR_ECHO * 2 / 0.22 * np.exp(-0.22j * K)) < -100


@pytest.mark.parametrize("across", [0.0, 0.04])
def test_a_slab_reflects_and_passes_as_its_plane_waves_do(across):
    slab = Slab(permittivity=4, loss_tangent=0.01, thickness=0.01)
    layers = [(4 - 0.04j, 0.01)]
    beside = SecondModule(offset=(0, across, 0), faces="ahead")
    behind = SecondModule(offset=(0.22, across, 0))
    echo = sweep("S21", slabs=[slab], second_module=beside)
    through = sweep("S21", slabs=[slab], second_module=behind)
    assert error_db(echo, sommerfeld(layers, 0.2, across, 0)) < -40
    assert error_db(through, sommerfeld(layers, 0.21, across, 1)) < -40


@pytest.mark.parametrize(("parameter", "which"), [("S11", 0), ("S21", 1)])
def test_a_delamination_wider_than_the_beam_is_one_more_layer(parameter, which):
    gap = Delamination(depth=0.004, diameter=0.1, thickness=0.2e-3)
    near = {"antenna": Antenna(size=5e-3), "second_module": SecondModule(offset=(0.11, 0, 0))}
    sound, flawed = (
        sweep(parameter, slabs=[Slab(position=(0.05, 0, 0), thickness=0.01, **gaps)], **near)
        for gaps in ({}, {"delaminations": [gap]})
    )
    whole = sommerfeld([(2.56, 0.01)], 0.1, 0, which)
    split = sommerfeld([(2.56, 0.004), (1, 0.2e-3), (2.56, 0.0058)], 0.1, 0, which)
    assert error_db(flawed - sound, split - whole) < -15


def test_a_slab_seen_from_behind_is_the_slab_turned_round():
    slab = Slab(voids=[Void(depth=0.006)], size=(0.06, 0.08), loss_tangent=0.01)
    turned = sweep("S11", slabs=[slab], rotation=np.pi, turntable=(0.11, 0))
    assert np.allclose(sweep("S22", slabs=[slab]), turned, atol=1e-6)
    assert np.array_equal(sweep("S12", slabs=[slab]), sweep("S21", slabs=[slab]))


def test_a_plate_shadows_the_beam_and_its_edge_halves_it():
    plate = SceneObject(kind="plate", size=(1e-3, 0.3, 0.3), position=(0.1, 0, 0))
    scene = {"objects": [plate], "antenna": Antenna(size=8e-3)}
    shares = [abs(sweep("S21", (0, y, 0), **scene) / sweep("S21")) for y in (0, 0.15, 0.3)]
    assert np.allclose(shares, [[0], [0.5], [1]], atol=0.01)


def test_a_module_beside_the_first_hears_a_point_by_both_legs():
    point, offset = np.array([0.1, 0.02, -0.01]), np.array([0, 0.03, 0.01])
    scene = {
        "objects": [SceneObject(position=tuple(point))],
        "second_module": SecondModule(offset=tuple(offset), faces="ahead"),
    }
    out, back = np.linalg.norm(point), np.linalg.norm(point - offset)
    for parameter, first, second in ("S21", out, back), ("S22", back, back):
        wanted = MIRROR_ECHO * np.exp(-1j * K * (first + second)) / (first * second)
        assert error_db(sweep(parameter, **scene), wanted) < -60


def test_what_cannot_be_is_refused():
    assert not sweep("S21", second_module=None).any()
    with pytest.raises(InputError, match="S31"):
        sweep("S31")
    with pytest.raises((InputError, ValueError), match="reaches out of its slab"):
        Slab(thickness=0.005, voids=[Void(depth=0.005)])
