import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import echobench
from benchmarks.scoring import outcomes
from echobench.acquire.progressive import passes
from echobench.analysis.recognizer import load_model
from echobench.analysis.result import Result
from echobench.errors import InputError
from echobench.process.detect.growing import GrowingVolume
from echobench.process.detect.normalising import range_normalised
from echobench.process.sar.settings import ImageSettings
from echobench.rigs.thz.methods import METHODS
from echobench.rigs.thz.settings import ThzSettings
from echobench.rigs.thz.stop_rule import Stable
from echobench.rigs.thz.training import TEST_SEEDS, TRAINING_SEEDS, trial
from echobench.simulators.thz.objects import truth
from echobench.simulators.thz.settings import Scene, SceneObject
from echobench.simulators.thz.world import World
from tests.support import C, plan

BAND = np.linspace(325e9, 500e9, 2401)


def sixteenth(width, height):
    cells = np.concatenate(passes(np.ones((width, height), bool))[:3])
    return np.column_stack([np.zeros(len(cells)), 1e-3 * (cells - (width // 2, height // 2))])


def view_of(sweeps, frequencies, positions, **settings):
    survey = GrowingVolume(sweeps.__getitem__, frequencies, positions, ImageSettings(**settings))
    survey.add(np.arange(len(sweeps)))
    return survey.view()


def objects_in(view, method="default", model=True, **settings):
    chosen = ThzSettings.build(**settings)
    classifier = load_model(f"builtin:thz:{method}").classifier if model else None
    outlines = METHODS[method].find(view, chosen, classifier)
    return METHODS[method].detections(outlines, chosen, classifier)


def scanned(scene, width, height, **settings):
    positions = sixteenth(width, height)
    sweeps = World(scene).sweeps(positions, BAND, 10e3)
    return view_of(sweeps, BAND, positions, delay=scene.cable_delay, **settings)


def case(number):
    path = Path(echobench.__file__).parent / f"rigs/thz/scenes/thz-case-{number}.toml"
    return Scene.parse(tomllib.loads(path.read_text())["simulation"]["scene"], "case")


@cache
def sixteenth_of_case(number):
    return scanned(case(number), *{3: (300, 284), 4: (251, 311)}[number])


def grid(width, height, step):
    cells = np.indices((width // step + 1, height // step + 1)).reshape(2, -1).T
    return np.column_stack([np.zeros(len(cells)), 1e-3 * (step * cells - (width / 2, height / 2))])


@pytest.mark.parametrize("number", [3, 4])
def test_neighbours_and_a_boxed_object_are_named_from_a_sixteenth(number):
    objects, truths = objects_in(sixteenth_of_case(number)), truth(case(number))
    assert sorted(found["label"] for found in objects) == sorted(each.kind for each in truths)
    for each in truths:
        (found,) = (found for found in objects if found["label"] == each.kind)
        error = np.abs([found[key] for key in ("x_m", "y_m", "z_m")] - np.array(each.centre_m))
        assert (error < (1e-3, 4e-3, 4e-3)).all()
        if each.kind == "box":
            assert found["size_m"] == pytest.approx(each.size_m, abs=3e-3)


@pytest.fixture(scope="module")
def posed():
    phone = SceneObject(
        kind="phone", specimen=5, position=(0.9, 0.02, 0), rotation=0.35, tilt=(0.1, -0.15)
    )
    coin = SceneObject(kind="coin", position=(0.91, -0.055, -0.03))
    scene = Scene(objects=(phone, coin))
    return scanned(scene, 180, 180), truth(scene)


def test_size_pose_and_room_place_are_measured_and_a_coin_is_unknown(posed):
    phone, coin = objects_in(posed[0], origin=("2 m", "3 m", "1 m"))
    assert (phone["label"], coin["label"]) == ("phone", "unknown")
    assert phone["size_m"][1:] == pytest.approx(posed[1][0].size_m[1:], abs=3e-3)
    assert phone["rotation_deg"] == pytest.approx(np.degrees(0.35), abs=2)
    assert phone["tilt_deg"] == pytest.approx(np.degrees([0.1, -0.15]), abs=1.5)
    assert phone["room_m"] == pytest.approx([2.9, 3.02, 1], abs=2e-3)


@pytest.mark.parametrize("method", ["paper", "paper-sift"])
def test_the_papers_chain_names_the_four_neighbours(method):
    # At about one range gate in eight, a speckle between two neighbours joins their clusters.
    def results(near):
        view = scanned(case(3), 300, 284, range=(near, 1.043))
        return outcomes(objects_in(view, method), truth(case(3)))

    assert any([o for _, o in results(near)] == ["right"] * 4 for near in (0.9886, 0.9892))


def test_the_ghosts_of_a_coarse_grid_are_no_objects():
    scene, positions = case(1), grid(200, 240, 3)
    sweeps = World(scene).sweeps(positions, BAND, 10e3)
    view = view_of(sweeps, BAND, positions, delay=scene.cable_delay)
    # The first grating lobe is half a wavelength over the step, in radians, from its source.
    assert view.ghosts.aside_m == pytest.approx(C / 500e9 / (2 * 3e-3), rel=0.02)
    assert outcomes(objects_in(view), truth(scene)) == [("phone", "right"), ("usb-stick", "right")]
    assert objects_in(replace(view, ghosts=None))[2:]
    assert sixteenth_of_case(3).ghosts is None


@pytest.mark.parametrize(
    ("side", "step", "count"), [(100, 2, 2401), (100, 10, 2401), (120, 3, 801), (100, 5, 201)]
)
def test_a_lone_reflector_is_not_taken_for_a_sidelobe_a_ghost_or_the_antenna(side, step, count):
    positions, band = grid(side, side, step), np.linspace(325e9, 500e9, count)
    scene = Scene(objects=(SceneObject(),), flange=False, clutter=False)
    sweeps = World(scene).sweeps(positions, band, 10e3)
    (found,) = objects_in(view_of(sweeps, band, positions), model=False)
    assert [found[key] for key in ("x_m", "y_m", "z_m")] == pytest.approx([1, 0, 0], abs=1e-3)


def test_a_part_of_a_phone_that_runs_out_of_view_is_not_named():
    scene, positions = case(1), grid(80, 80, 1) + np.array([0, 0.022, 0])
    sweeps = World(scene).sweeps(positions[::3], BAND, 10e3)
    objects = objects_in(view_of(sweeps, BAND, positions[::3], delay=scene.cable_delay))
    largest = max(objects, key=lambda found: found["size_m"][2])
    assert (largest["label"], largest["cropped"]) == ("unknown", True)


def test_a_scene_beyond_the_unambiguous_range_is_placed_and_an_unstated_delay_refused():
    scene, positions, band = case(1), sixteenth(200, 240), np.linspace(325e9, 500e9, 801)
    sweeps = World(scene).sweeps(positions, band, 10e3)
    objects = objects_in(view_of(sweeps, band, positions, delay=scene.cable_delay))
    assert outcomes(objects, truth(scene)) == [("phone", "right"), ("usb-stick", "right")]
    with pytest.raises(InputError, match="give a range"):
        view_of(sweeps, band, positions)


def test_an_empty_room_has_no_objects_but_one_reflector_is_one():
    assert objects_in(scanned(Scene(room=2001), 120, 120)) == []
    (found,) = objects_in(scanned(Scene(objects=(SceneObject(),)), 120, 120))
    assert [found[key] for key in ("x_m", "y_m", "z_m")] == pytest.approx([1, 0, 0], abs=1e-3)


def test_levelled_noise_has_about_unit_power_at_any_level():
    noise = (
        np.random.default_rng(0).standard_normal((50, 400)).astype(np.float32).view(np.complex64)
    )
    for scale in 1e-6, 1e3:
        power = np.mean(np.abs(np.fft.ifft(range_normalised(noise * np.float32(scale)))) ** 2)
        assert 0.6 < power < 1


@pytest.mark.parametrize("frequencies", [[40e9], np.linspace(26e9, 40e9, 101)])
def test_points_are_found_at_one_frequency_and_in_a_microwave_band(frequencies):
    targets = np.array([(0.06, -0.03, 0.03), (0.09, 0.03, 0), (0.07, -0.01, -0.035)])
    positions = np.column_stack(
        [np.zeros(51**2), 3e-3 * (np.indices((51, 51)).reshape(2, -1).T - 25)]
    )
    distances = np.linalg.norm(positions[:, None] - targets, axis=2)[..., None]
    sweeps = np.sum(np.exp(-4j * np.pi * distances * frequencies / C) / distances**2, axis=1)
    sweeps += 30 * np.random.default_rng(0).standard_normal(sweeps.shape)
    view = view_of(sweeps, np.array(frequencies), positions, range=(0.04, 0.12))
    places = [
        [found[key] for key in ("x_m", "y_m", "z_m")] for found in objects_in(view, model=False)
    ]
    assert np.array(places) == pytest.approx(targets, abs=3e-3)


def test_the_stop_rule_wants_the_same_objects_twice():
    def fires(*looks):
        rule = Stable(plan(aperture={"order": "progressive"}))
        return bool([rule.reason(Result(objects, points_used=3000)) for objects in looks][-1])

    phone = {"label": "phone", "x_m": 1.0, "y_m": 0.0, "z_m": 0.0, "size_m": [0.01, 0.05, 0.1]}
    assert fires([phone], [phone | {"y_m": 1e-3}])
    assert not fires([phone])
    assert not fires([], [])
    for change in {"label": "unknown"}, {"y_m": 0.01}, {"size_m": [0.01, 0.05, 0.15]}:
        assert not fires([phone], [phone | change])
    assert not fires([phone], [phone, phone | {"y_m": 0.1}])


def test_scoring_counts_misses_mistakes_and_inventions():
    truths = truth(case(4))
    box = {"label": "box", "x_m": 1.0, "y_m": 0.0, "z_m": 0.0, "size_m": [0.06, 0.14, 0.18]}
    inside = box | {"x_m": 1.021, "size_m": [0.01, 0.07, 0.12]}
    assert outcomes([box], truths) == [("box", "right"), ("calculator", "missed")]
    results = outcomes([box, inside, box | {"y_m": 0.2}], truths)
    assert [outcome for _, outcome in results] == ["right", "wrong", "invented"]


def test_the_built_in_model_has_seen_no_test_specimen():
    training = load_model("builtin:thz").training
    seen = {int(name.split()[-1]) for names in training.groups.values() for name in names}
    assert training.origin == "simulated"
    assert {specimen // 10 for specimen in seen} <= set(TRAINING_SEEDS) - set(TEST_SEEDS)
    assert {each.specimen // 10 for each in trial(TEST_SEEDS[1]).truth} <= set(TEST_SEEDS)


@pytest.mark.parametrize("seed", [11_083, 11_125, 12_018, 12_053])
def test_a_glint_is_not_taken_for_a_point_beyond_the_unambiguous_range(seed):
    scan = trial(seed)
    near, far, *_ = scan.view().depths
    assert all(near < each.centre_m[0] < far for each in scan.truth)


@pytest.mark.parametrize("number", [2, 4])
def test_the_glints_in_a_first_pass_do_not_move_the_scene_a_period_away(number):
    path = Path(__file__).parents[2] / f"examples/thz-case-{number}.toml"
    planned, scene = echobench.load_plan(path), case(number)
    first = passes(planned.aperture.mask())[0]
    aperture = planned.aperture.model_copy(update={"order": "progressive"})
    positions = planned.model_copy(update={"aperture": aperture}).poses()[: len(first), :3]
    band = planned.sweep.frequencies
    sweeps = World(scene, number).sweeps(positions, band, 10e3)
    view = view_of(sweeps, band, positions, delay=scene.cable_delay)
    assert 0.9 < view.x_m[0] < 1 < view.x_m[-1] < 1.2


def test_the_still_room_of_an_inverse_scan_is_no_object():
    assert trial(11_036).view() is None
    scan = trial(11_025)
    assert [outcome for _, outcome in outcomes(objects_in(scan.view()), scan.truth)] == ["right"]


def test_a_faint_phone_that_falls_apart_is_joined_again():
    scan = trial(10_236)
    view = scan.view()
    assert len(objects_in(view, model=False)) == 3
    assert outcomes(objects_in(view), scan.truth) == [("phone", "right"), ("key", "unknown")]
