"""Imaging inside a material, against Fermat's paths found by bisection."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from echobench.errors import InputError
from echobench.process.sar import ImageSettings, SweepReducer, form_image, reconstruct, resolution
from tests.process.echoes import THZ, C, noise, plane, refracted_delays

W_BAND = np.linspace(75e9, 110e9, 201)
GRID = plane(25, 23, 2e-3)
VOID = np.array([0.11, 0.006, -0.004])


@dataclass(frozen=True, eq=False)
class Slab:
    """20 mm thick, with its face at 100 mm and a void in it."""

    permittivity: float = 2.56
    tilt: tuple = (0.0, 0.0)
    f: object = None
    positions: object = None
    offset: tuple | None = None
    x: float = 0.1

    def __post_init__(self):
        for name, usual in ("f", W_BAND), ("positions", GRID):
            if getattr(self, name) is None:
                object.__setattr__(self, name, usual)

    @property
    def normal(self):
        y, z = self.tilt
        return np.array([np.cos(y) * np.cos(z), np.cos(y) * np.sin(z), -np.sin(y)])

    @property
    def receivers(self):
        return None if self.offset is None else self.positions + self.offset

    def point(self, at):
        geometry = self.positions, self.receivers, self.x, self.permittivity, self.normal
        return np.exp(-2j * np.pi * np.outer(refracted_delays(at, *geometry), self.f))

    def flat(self, distance):
        return np.exp(-4j * np.pi * np.outer(distance + 0 * self.positions[:, 0], self.f) / C)

    def sweeps(self, void=0.02):
        index = np.sqrt(self.permittivity)
        r, height = (index - 1) / (index + 1), ((self.x, 0, 0) - self.positions) @ self.normal
        sweeps = 0.1 * self.flat(0.015) + r * self.flat(height) + void * self.point(VOID)
        for trips in 1, 2, 3:
            sweeps -= (1 - r**2) * r ** (2 * trips - 1) * self.flat(height + trips * index * 0.02)
        return sweeps + 1e-4 * noise(sweeps.shape)

    def image(self, sweeps=None, **settings):
        settings = ImageSettings.build(**{"permittivity": self.permittivity} | settings)
        sweeps = self.sweeps() if sweeps is None else sweeps
        return form_image(sweeps, self.f, self.positions, settings, self.receivers)


JITTER = np.random.default_rng(0).normal(0, 0.5e-3, GRID.shape)
CASES = {
    "index 1.4": Slab(1.96),
    "index 3": Slab(9.0),
    "tilted": Slab(9.0, tilt=(0.03, -0.05)),
    "pair": Slab(offset=(0.004, 0.03, -0.01), tilt=(0.02, 0.0)),
    "terahertz": Slab(f=THZ),
    "one frequency": Slab(f=np.array([94e9])),
    "uneven band": Slab(f=np.geomspace(75e9, 110e9, 9)),
    "line": Slab(positions=plane(41, 1, 1.5e-3)),
    "gaps and repeats": Slab(positions=GRID[np.random.default_rng(0).integers(575, size=400)]),
    "almost touching": Slab(4.0, positions=GRID + np.array([0.095, 0, 0])),
    "far": Slab(f=THZ, positions=GRID - np.array([5, 0, 0])),
    "jittered": Slab(positions=GRID + JITTER, tilt=(0.02, 0.01)),
}


@pytest.mark.parametrize("method", ["wavenumber", "backprojection"])
@pytest.mark.parametrize("case", CASES)
def test_the_image_is_the_direct_sum(case, method):
    slab = CASES[case]
    axes = np.array([0.099, 0.1, 0.11, 0.117]), np.arange(-5, 12) * 1e-3, np.arange(-4, 3) * 2e-3
    sweeps = slab.point(VOID) + slab.point((0.0995, 0.0, 0.0))
    arguments = sweeps, slab.f, slab.positions, *axes, slab.receivers, slab.permittivity, method
    if (case, method) == ("jittered", "wavenumber"):
        with pytest.raises(InputError, match="on a grid"):
            reconstruct(*arguments, surface_m=0.1)
        return
    image = reconstruct(*arguments, surface_m=0.1, surface_tilt_rad=slab.tilt)
    chosen = [(2, 11, 2), *np.random.default_rng(0).integers(image.shape, size=(12, 3))]
    voxels = [[axis[i] for axis, i in zip(axes, index, strict=True)] for index in chosen]
    exact = np.array([np.mean(sweeps * slab.point(voxel).conj()) for voxel in voxels])
    errors = image[tuple(np.transpose(chosen))] - exact
    assert np.linalg.norm(errors) < 10 ** (-50 / 20) * np.linalg.norm(exact)


@pytest.mark.parametrize("surface", ["100 mm", "auto"])
@pytest.mark.parametrize("case", ["index 1.4", "index 3", "tilted"])
def test_a_void_lies_at_its_true_place_in_a_volume_that_holds_the_slab(case, surface):
    slab = replace(CASES[case], f=np.linspace(75e9, 110e9, 501))
    volume = slab.image(surface=surface, remove_surface=True)
    along, across = resolution(75e9, 110e9, 0.046, 0.105)
    cell = np.array([along / np.sqrt(slab.permittivity), across, across])
    assert (np.abs(volume.peak()[:3] - VOID) < cell / 2).all()
    assert volume.peak().amplitude == pytest.approx(0.02, rel=0.1)
    assert volume.depth_at(*VOID) == pytest.approx((VOID - (0.1, 0, 0)) @ slab.normal, abs=1e-4)
    assert np.allclose(volume.settings.surface_tilt, slab.tilt, atol=2e-4)
    # From a little before the face to a little behind the back, and not as far as its ringing.
    assert 0.09 < volume.x_m[0] < 0.098
    assert 0.121 < volume.x_m[-1] < 0.13


@pytest.mark.parametrize("tilt", [(0.0, 0.0), (0.04, -0.1)])
def test_the_faces_are_taken_out(tilt):
    slab = Slab(tilt=tilt)
    kept, removed = (
        slab.image(slab.sweeps(void=0), surface=0.1, remove_surface=remove).peak().amplitude
        for remove in (False, True)
    )
    assert removed < kept / 100


def test_a_slab_that_fills_part_of_the_aperture_leaves_no_face_beside_it():
    slab = Slab(tilt=(0.0, 0.03))
    sweeps = slab.sweeps(void=0) * (GRID[:, 1:2] > -0.005) + 0.001 * slab.point(VOID)
    assert np.allclose(slab.image(sweeps, surface=0.1, remove_surface=True).peak()[:3], VOID)


def test_the_surface_tells_the_sign_and_a_wrong_one_is_refused():
    slab = Slab()
    volume = slab.image(slab.sweeps().conj(), surface=0.1, remove_surface=True)
    assert volume.settings.conjugate
    assert np.allclose(volume.peak()[:3], VOID)
    with pytest.raises(InputError, match=r"surface at 70.0 mm, but from 15.0 mm, 100 mm, 132 mm"):
        slab.image(surface=0.07)
    assert "2.0 mm behind the stated" in " ".join(slab.image(surface=0.098).evidence)


def test_a_surface_with_no_echo_is_taken_as_stated():
    slab = Slab()
    assert np.allclose(slab.image(slab.point(VOID), surface=0.1).peak()[:3], VOID)


def test_a_sidelobe_of_a_thin_slab_is_not_taken_for_its_surface():
    slab = Slab()
    sweeps = 0.23 * slab.flat(0.1) - 0.21 * slab.flat(0.1048)
    with pytest.raises(InputError, match="cannot part the flat echoes"):
        slab.image(sweeps, surface="auto", range=(0.08, 0.12))
    assert "stated surface" not in " ".join(slab.image(sweeps, surface=0.1).evidence)


def test_nor_is_a_sidelobe_of_a_loud_antenna():
    slab = Slab()
    sweeps = 5 * slab.flat(0.02) + 0.23 * slab.flat(0.1)
    volume = slab.image(sweeps, surface="auto", range=(0.025, 0.11), antenna_reach=0.025)
    assert volume.settings.surface == pytest.approx(0.1, abs=1e-4)


def test_a_pair_of_antennas_finds_the_tilt():
    slab = Slab(offset=(0.0, 0.04, 0.0), tilt=(0.02, -0.03))
    mirrored = slab.receivers - 2 * np.outer(
        (slab.receivers - (0.1, 0, 0)) @ slab.normal, slab.normal
    )
    sweeps = slab.flat(np.linalg.norm(mirrored - GRID, axis=1) / 2) + 0.01 * slab.point(VOID)
    volume = slab.image(sweeps, surface=0.1, remove_surface=True, pitch=2e-3)
    assert np.allclose(volume.settings.surface_tilt, slab.tilt, atol=1e-4)
    assert np.allclose(volume.peak()[:3], VOID)


def test_a_permittivity_alone_does_not_invent_a_cable_for_a_slab_in_air():
    with pytest.raises(InputError, match="give its surface too"):
        replace(Slab(), positions=plane(41, 41, 1.5e-3), f=np.linspace(75e9, 110e9, 601)).image()


def test_a_growing_scan_gives_the_same_image():
    slab = Slab(tilt=(0.0, 0.02))
    whole = slab.image(surface=0.1, remove_surface=True)
    reducer = SweepReducer(W_BAND, GRID, whole.settings)
    grown = reducer.form_image(reducer.reduce(slab.sweeps()), GRID)
    assert np.linalg.norm(grown.image - whole.image) < 0.01 * np.linalg.norm(whole.image)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"surface": "-5 mm"}, "at or behind the surface"),
        ({"surface": 0.1, "permittivity": 0.5}, "at least 1"),
        ({"surface": "far"}, "surface"),
        ({"surface": 0.1, "surface_tilt": ("40 deg", "0 deg")}, "surface_tilt"),
        ({"surface": 0.1, "range": (-0.01, 0.11)}, "in front of the antennas"),
        ({"remove_surface": True}, "needs a surface"),
    ],
)
def test_what_cannot_be_imaged_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Slab().image(**settings)


def test_a_surface_only_a_wavelength_away_is_heard():
    slab = Slab(f=np.linspace(2e9, 18e9, 301), positions=plane(9, 9, 8e-3), x=0.03)
    sweeps = 0.2 * slab.flat(0.03) - 0.2 * slab.flat(0.2) + 1e-4 * noise((81, 301))
    for surface in 0.03, "auto":
        volume = slab.image(sweeps, surface=surface, antenna_reach=0.0, delay=0.0)
        assert volume.settings.surface == pytest.approx(0.03, abs=1e-4)


def test_a_flaw_shows_the_sign_where_a_stated_range_holds_an_echo_with_either():
    slab = Slab()
    # With the usual sign, this far echo would be a surface at 104 mm.
    sweeps = slab.sweeps() + 0.05 * slab.flat(C / 2 / np.diff(W_BAND)[0] - 0.104)
    stated = {"range": (0.095, 0.115), "delay": 0.0, "remove_surface": True}
    volume = slab.image(sweeps.conj(), surface="auto", **stated)
    assert volume.settings.conjugate
    assert volume.peak()[:3] == pytest.approx(VOID, abs=1.3e-3)


@pytest.mark.parametrize("delay", [0.0, 3e-9])
def test_a_flaw_that_seems_farther_than_it_focuses_is_not_taken_for_a_cable(delay):
    slab = Slab(2.0, (0.0, -0.05), np.linspace(26e9, 40e9, 201), plane(41, 1, 5e-3), x=0.15)
    height = ((slab.x, 0, 0) - slab.positions) @ slab.normal
    sweeps = 0.17 * slab.flat(height) + 0.2 * slab.point(np.array([0.21, 0, 0]))
    sweeps = sweeps * np.exp(-2j * np.pi * slab.f * delay) + 1e-4 * noise(sweeps.shape)
    assert slab.image(sweeps, surface="auto").settings.surface == pytest.approx(0.15, abs=3e-3)
