"""A slab from the simulator, through every way of analysing it."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import echobench
from echobench.analysis.image import Image
from echobench.cli.app import add_commands, app
from echobench.errors import InputError
from echobench.process.dielectric.result import fit
from echobench.process.dielectric.transmission import from_transmission
from echobench.rigs.thz.sar import imaging
from echobench.simulators.thz.settings import Scene
from echobench.simulators.thz.world import World
from tests.process.echoes import C, noise, plane
from tests.support import plan

W_BAND = np.linspace(75e9, 110e9, 101)
ONE = np.zeros((1, 3))
VOID = {"depth": 0.01, "centre": (0.006, -0.004)}
GAP = {"depth": 0.014, "centre": (-0.012, 0.01), "diameter": 0.01, "thickness": 0.08e-3}
STATED = {"surface": "100 mm", "permittivity": 2.56}


def scanned(path, slab, positions=ONE, parameter="S11", f=W_BAND, apart=None, **stated):
    second = {"offset": apart, "faces": "ahead"} if apart else {"offset": (0.22, 0, 0)}
    slabs = [] if slab is None else [slab]
    scene = Scene.build(slabs=slabs, antenna={"size": 4e-3}, second_module=second, clutter=False)
    sweeps = World(scene).sweeps(positions, f, 10e3, parameter=parameter)
    arrays = {"sweeps": sweeps, "frequencies_hz": f, "positions_m": positions}
    return echobench.import_run(arrays, path, **stated).path


def as_json(*words):
    add_commands()
    done = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    return json.loads(done.stdout)


@pytest.mark.parametrize("tilt", [(0.0, 0.0), (0.02, -0.03)])
def test_flaws_are_listed_at_their_true_places_and_a_sound_slab_has_none(tmp_path, tilt):
    grid, slab = plane(25, 25, 2e-3), {"tilt": tilt, "loss_tangent": 0.005}
    flawed = slab | {"voids": [VOID], "delaminations": [GAP]}
    runs = [scanned(tmp_path / f"{n}.h5", s, grid, **STATED) for n, s in enumerate([flawed, slab])]
    found, none = (echobench.recognize(run, model="none").objects for run in runs)
    places = [(each["x_m"], each["y_m"], each["z_m"]) for each in found]
    flat = [(-0.012, 0.01, 0.014), (0.006, -0.004, 0.01)]
    wanted = [(0.1 + depth + tilt[0] * z - tilt[1] * y, y, z) for y, z, depth in flat]
    assert (np.abs(np.subtract(places, wanted)) < (0.5e-3, 1.5e-3, 1.5e-3)).all()
    assert not none


def test_a_surface_is_kept_for_the_run_and_travels_with_its_image(tmp_path):
    run = scanned(tmp_path / "run.h5", {"voids": [VOID]}, plane(21, 21, 2e-3))
    with pytest.raises(InputError, match="needs the permittivity"):
        echobench.image(run, surface="100 mm")
    options = "--surface", "Auto", "--permittivity", 2.56, "--antenna-reach", "30mm"
    out = tmp_path / "image.h5"
    told = as_json(
        "image", run, "--out", out, *options, "--remove-surface", "--range", "95mm", "125mm"
    )
    assert told["peak_depth_m"] == pytest.approx(0.01, abs=0.5e-3)
    again, loaded = echobench.image(run), Image.load(out)
    assert np.array_equal(again.image, loaded.image)
    assert loaded.settings.surface == pytest.approx(0.1, abs=1e-4)
    echobench.save_figure(out, tmp_path / "void.svg", slices=["110 mm"])
    assert "10.0 mm deep" in (tmp_path / "void.svg").read_text("utf-8")
    with pytest.raises(InputError, match="for a delay"):
        echobench.autofocus(run)


def test_check_gives_the_depth_resolution_and_judges_the_step_at_the_surface():
    band = {"start": "75 GHz", "stop": "110 GHz"}
    inside, at, medium = (
        echobench.check(plan(scene=scene, sweep=band)).figures
        for scene in (STATED, {"range": ["100 mm", "100 mm"]}, {"permittivity": 2.56})
    )
    assert inside["depth_resolution_m"] == pytest.approx(2.677e-3, rel=1e-3)
    assert inside["y_resolution_m"] == at["y_resolution_m"]
    assert medium["range_resolution_m"] == pytest.approx(2.677e-3, rel=1e-3)


@pytest.mark.parametrize("index", [1.4, 2.0, 3.0])
@pytest.mark.parametrize("way", ["faces", "tilted", "pair", "through"])
def test_permittivity_and_loss_are_found_within_their_uncertainty(tmp_path, index, way):
    slab, run = {"permittivity": index**2, "loss_tangent": 0.004}, tmp_path / "run.h5"
    given = {"surface": "100 mm"}
    if way == "through":
        scanned(run, slab, parameter="S21")
        given = {"through": scanned(tmp_path / "through.h5", None, parameter="S21")}
    elif way == "pair":
        scanned(run, slab, parameter="S21", apart=(0, 0.05, 0))
        given["receiver_offset"] = (0, 0.05, 0)
    elif way == "tilted":
        scanned(run, slab | {"tilt": (0.03, 0.02), "voids": [VOID]}, plane(11, 11, 3e-3))
    else:
        scanned(run, slab)
    found = echobench.permittivity(run, "20 mm", **given)
    assert abs(found.permittivity - index**2) < 3 * found.permittivity_uncertainty < 0.02 * index**2
    assert abs(found.loss_tangent - 0.004) < 3 * found.loss_tangent_uncertainty < 0.008


def test_the_wrong_backing_gives_no_loss_and_the_thickness_counts(tmp_path):
    run = scanned(tmp_path / "run.h5", {}, surface="100 mm")
    options = "--thickness", "20mm", "--thickness-uncertainty", "0.2mm", "--backing", "metal"
    told = as_json("permittivity", run, *options)
    assert told["loss_tangent"] is None
    assert told["permittivity_uncertainty"] == pytest.approx(0.02 * 2.56, rel=0.05)


@pytest.mark.parametrize(
    ("slab", "thickness", "cause"),
    [
        ({"thickness": 0.002}, "2 mm", "cannot part the faces"),
        ({"loss_tangent": 0.3}, "20 mm", "no clear echo"),
        ({"permittivity": 1.5}, "40 mm", "no clear echo"),
        ({}, "-1 mm", "thickness"),
    ],
)
def test_what_the_echoes_cannot_tell_is_refused(tmp_path, slab, thickness, cause):
    with pytest.raises(InputError, match=cause):
        echobench.permittivity(scanned(tmp_path / "run.h5", slab), thickness, surface="100 mm")


def test_transmission_tells_a_thin_slab_but_not_whole_turns_in_a_narrow_band(tmp_path):
    def measured(name, thickness, f):
        run = scanned(tmp_path / f"{name}.h5", {"thickness": thickness}, parameter="S21", f=f)
        through = scanned(tmp_path / f"{name}-through.h5", None, parameter="S21", f=f)
        return echobench.permittivity(run, thickness, through).permittivity

    assert measured("thin", 0.001, W_BAND) == pytest.approx(2.56, rel=0.02)
    with pytest.raises(InputError, match="whole turns"):
        measured("narrow", 0.02, np.linspace(94e9, 94.2e9, 41))


def test_with_no_option_the_picture_shows_the_void(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        imaging, "save_projection", lambda v, png, *_: (drawn.append(v), png.touch())
    )
    run = scanned(tmp_path / "run.h5", {"voids": [VOID]}, plane(15, 15, 2e-3), **STATED)
    image = echobench.image(run, tmp_path / "image.h5")
    assert drawn[0].peak()[:3] == pytest.approx((0.11, 0.006, -0.004), abs=1.1e-3)
    assert image.peak().x_m == pytest.approx(0.1)


def plane_wave(f, index, thickness, loss_tangent=0.0):
    """A slab's reflection, and its transmission beside that of air."""
    n = index * np.sqrt(1 - 1j * loss_tangent)
    r, p = (1 - n) / (1 + n), np.exp(-2j * np.pi * f / C * n * thickness)
    air = np.exp(-2j * np.pi * f / C * thickness)
    return r * (1 - p**2) / (1 - r**2 * p**2), (1 - r**2) * p / (1 - r**2 * p**2) / air


def test_noise_is_not_taken_for_the_surface_of_a_slab_with_the_other_sign(tmp_path):
    f = np.linspace(2e9, 18e9, 401)
    sweep = 0.3 * plane_wave(f, 1.4, 0.046)[0] * np.exp(-4j * np.pi * f / C * 0.269)
    for seed in range(3):
        arrays = {"sweeps": sweep.conj() + 3e-4 * noise((1, 401), seed), "f": f, "positions_m": ONE}
        run = echobench.import_run(arrays, tmp_path / f"{seed}.h5")
        found = echobench.permittivity(run, 0.046, surface=0.269)
        assert found.permittivity == pytest.approx(1.96, rel=0.02)


@pytest.mark.parametrize(("index", "thickness"), [(1.86, 0.015), (2.29, 0.0106), (3.03, 0.0146)])
def test_a_slab_of_about_a_wavelength_is_measured_in_transmission(index, thickness):
    f = np.linspace(2e9, 18e9, 101)
    passed = plane_wave(f, index, thickness, 0.02)[1] + 1e-3 * noise((101,))
    found = from_transmission(passed, np.ones(101, complex), 2 * f / C, thickness, 0.29)
    assert found.permittivity == pytest.approx(index**2, rel=0.02)


def test_what_the_data_do_not_bear_on_is_unsure():
    _, covariance = fit(lambda unknowns: np.array([1j, 2j, 3j]) - 1j * unknowns[0], [0.0, 0.0], 2)
    assert covariance[1, 1] > 1e6 * covariance[0, 0]
