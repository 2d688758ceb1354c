"""A survey writes a quicker plan that gives the same image."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import echobench
from echobench.acquire.drift import SceneChanged
from echobench.acquire.scene import StatedScene
from echobench.errors import InputError
from echobench.instruments.vna import Sweep
from echobench.model import overlay
from echobench.process.sar.scan import SarScan
from echobench.process.survey.choosing import spread_places
from echobench.process.survey.folding import Notch, changed_echoes, folds
from echobench.rigs.thz.plan import analyser_of
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.survey.planning import Channel, choose
from echobench.simulators.thz.settings import Scene
from echobench.simulators.thz.world import World
from echobench.workflows.benches import parse_bench
from tests import support

CASE_3, BENCH = Path(__file__).parents[2] / "examples" / "thz-case-3.toml", "sim:thz-case-3"
# Across the top of the USB stick, and through the survey's central place.
PART = {
    "y": {"start": "-4.5 mm", "stop": "23.5 mm", "step": "2 mm"},
    "z": {"start": "-14.5 mm", "stop": "5.5 mm", "step": "1 mm"},
}
FULL = Sweep(start=325e9, stop=500e9, points=3001, if_bandwidth=10e3)
GRID = np.mgrid[:1, -0.1:0.1:41j, -0.1:0.1:41j].reshape(3, -1).T
POINT = {"position": (1.0, 0.0, 0.0)}


def changed(**changes):
    return parse_bench(overlay(echobench.load_bench(BENCH).to_table(), changes), "bench")


def edited(plan, **changes):
    return echobench.ThzPlan.parse(overlay(echobench.load_plan(plan).to_table(), changes), "plan")


def chosen(scene, sweep=FULL, bench=BENCH, names=("S11",), calibrated=False, **stated):
    """What a survey of this simulated scene chooses."""
    world, places = World(Scene.build(**scene)), GRID[spread_places(GRID, 36)[0]]
    channels = []
    for name in names:
        sweeps = world.sweeps(places, sweep.frequencies, sweep.if_bandwidth, parameter=name)
        scan = SarScan.checked(sweeps, sweep.frequencies, places, None, 1.0)
        channels.append(Channel(name, scan, 0.0, False, sees_through=name == "S21"))
    analyser = analyser_of(echobench.load_bench(bench))
    return choose(channels, StatedScene(**stated), sweep, GRID, analyser, calibrated)


def period_m(sweep):
    return support.C / 2 * (sweep.points - 1) / (sweep.stop - sweep.start)


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """The survey of case III, and a part of its aperture with the full sweep."""
    folder = tmp_path_factory.mktemp("survey")
    with echobench.connect(BENCH) as station:
        found = echobench.survey(CASE_3, station, folder / "quick.toml")
        return found, echobench.run(edited(CASE_3, aperture=PART), station, folder / "full.h5")


@pytest.fixture
def survey(surveyed):
    return surveyed[0]


def test_case_3_is_quicker_with_the_survey_counted(survey):
    before, after = (echobench.check(plan, BENCH) for plan in (CASE_3, survey.plan))
    own = echobench.Run(survey.run).read("time_s").max()
    assert own < 150
    assert survey.survey_s == pytest.approx(own, rel=0.1)
    assert before.duration_s / (after.duration_s + own) >= 1.6
    assert not after.warnings
    # The objects fill 997 to 1017 mm, and the room begins at 1303 mm.
    assert 0.9 < survey.range_m[0] < 0.98
    assert 1.03 < survey.range_m[1] < 1.15


def test_all_else_in_the_plan_is_kept(survey):
    old, new = (set(path.read_text().splitlines()) for path in (CASE_3, survey.plan))
    assert old - new == {"points = 3001", 'if_bandwidth = "10 kHz"'}
    assert not list(survey.plan.parent.glob("*.csv"))


def test_the_image_is_the_same_after_drift_and_with_the_survey_gone(surveyed, tmp_path):
    survey, full = surveyed
    for file in survey.plan, survey.run:
        shutil.copy(file, tmp_path)
    plan = edited(tmp_path / survey.plan.name, aperture=PART)
    with echobench.connect(changed(simulation={"drift": {"offset": "0.1 mm"}})) as station:
        run = echobench.run(plan, station, tmp_path / "run.h5", control=support.stop_after(70))
        (tmp_path / survey.run.name).unlink()
        echobench.resume(run.path, station)
    assert "warning" not in support.kinds(run)
    volumes = echobench.image(full, range=survey.range_m), echobench.image(run)
    pictures = [np.abs(each.image).max(axis=0).ravel() for each in volumes]
    assert np.corrcoef(pictures)[0, 1] > 0.99

    def flange(sweeps):
        delay = 2 * 0.02 / support.C + 2.4e-9
        turns = np.exp(2j * np.pi * run.read("frequencies_hz") * delay)
        return np.abs(sweeps @ (np.hanning(survey.points) * turns)).mean()

    assert flange(Focusing(run, {}).take(run.done()).sweeps[:]) < 1e-3 * flange(run.read("sweeps"))
    with pytest.raises(InputError, match="no such file"):
        echobench.check(plan, BENCH)


def test_another_scene_is_noticed_before_the_first_point(survey, tmp_path):
    nearer = {"objects": [{"position": ["800 mm", "0 mm", "0 mm"]}]}
    with echobench.connect(changed(simulation={"scene": nearer})) as station:
        with pytest.raises(SceneChanged, match="not the surveyed scene"):
            echobench.run(edited(survey.plan, aperture=PART), station, out := tmp_path / "run.h5")
        assert not len(echobench.Run(out).done())
        run = echobench.resume(out, station, accept_scene=True, control=support.stop_after(1))
    assert len(run.done())
    assert "warning" in support.kinds(run)


def test_an_empty_scene_lacks_an_echo_and_has_no_new_one():
    surveyed = World(Scene.build(objects=[POINT])).sweeps(GRID[:3], FULL.frequencies, 10e3)
    short = np.linspace(FULL.start, FULL.stop, 900)
    for objects, expected in ([POINT], (False, False)), ([], (False, True)):
        now = World(Scene.build(objects=objects), 1).sweeps(GRID[:3], short, 50e3)
        assert changed_echoes(surveyed, now, 0.0) == expected


def test_a_survey_of_another_bench_or_band_is_refused(survey):
    with pytest.raises(InputError, match="differs from the survey's"):
        echobench.check(survey.plan, changed(stages_carry="scene"))
    with pytest.raises(InputError, match="another band"):
        echobench.check(edited(survey.plan, sweep={"stop": "490 GHz"}), BENCH)


def test_what_cannot_be_surveyed_is_refused_before_a_move(survey, tmp_path):
    for plan, out, cause in [
        (survey.plan, "a.toml", "came from a survey"),
        (support.plan(sweep={"points": 11}), "a.toml", "32 frequencies"),
        (support.plan(), "a.h5", "must end in .toml"),
        (support.plan(), survey.plan, "exists already"),
    ]:
        with pytest.raises(InputError, match=cause):
            echobench.survey(plan, BENCH, tmp_path / out)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("scene", "options", "cause"),
    [
        ({"objects": [POINT], "cable_delay": 2e-9}, {}, "state their delay"),
        ({"objects": [POINT]}, {"range": (0.5, 0.6)}, "nothing in the stated range"),
        ({}, {}, "nothing but the antenna and the room"),
        ({"objects": [POINT]}, {"sweep": FULL.model_copy(update={"points": 401})}, "repeat every"),
    ],
)
def test_a_range_that_a_survey_cannot_know_is_refused(scene, options, cause):
    with pytest.raises(InputError, match=cause):
        chosen(scene, **options)


def test_a_small_object_apart_from_a_bright_one_is_in_the_range():
    coin = {"kind": "coin", "position": (0.8, 0.02, 0.02), "tilt": (0.25, 0.0)}
    near, far = chosen({"objects": [POINT, coin], "clutter_level": -55.0}).range
    assert 0.7 < near < 0.79
    assert 1.01 < far < 1.2


def test_a_calibrated_bench_keeps_to_its_own_frequencies():
    points = chosen({"objects": [POINT]}, calibrated=True).sweep.points
    assert points < FULL.points
    assert (FULL.points - 1) % (points - 1) == 0


def test_a_slab_keeps_its_echoes_unfolded_in_each_parameter():
    slab = {"position": (0.1, 0, 0), "thickness": 0.02, "permittivity": 2.56}
    scene = {"slabs": [slab], "second_module": {}, "antenna": {"size": 4e-3}}
    sweep = Sweep(start=75e9, stop=110e9, points=801, if_bandwidth=1e3)
    choice = chosen(scene, sweep, "sim:thz-slab", ("S11", "S21"), surface=0.1, permittivity=2.56)
    assert choice.range is None
    assert 0.7 < period_m(choice.sweep) < period_m(sweep)  # The room ends 700 mm ahead.


def test_a_pocket_analyser_gets_whole_hertz_and_a_bandwidth_of_its_own():
    scene = {"objects": [{"position": (0.3, 0, 0)}], "flange": False}
    sweep = Sweep(start=1e9, stop=5.8e9, points=241, if_bandwidth=10)
    quicker = chosen(scene, sweep, "sim:printer", range=(0.2, 0.4)).sweep
    assert quicker.points < 241
    assert 4_800_000_000 % (quicker.points - 1) == 0
    assert quicker.if_bandwidth in (20, 25, 50, 100, 125, 250, 500)


def test_folds_agrees_with_counting_repeats():
    periods = np.linspace(0.05, 2, 200)
    repeats = np.array([m for m in range(-60, 60) if m])[:, None] * periods
    expected = ((1.3 + repeats <= 1.1001) & (1.4 + repeats >= 0.9501)).any(axis=0)
    assert 0 < expected.sum() < len(periods)
    assert (folds([(1.3, 1.4)], (0.9501, 1.1001), periods) == expected).all()


def test_a_notch_leaves_an_echo_ten_cells_away():
    k = np.linspace(2000, 3000, 101)
    own, other = (np.exp(-2j * np.pi * k * at)[None] for at in (0.0205, 0.03))
    left = Notch.at([0.02], k)(own + other)
    assert abs(np.vdot(other, left) / len(k) - 1) < 0.03
    assert np.abs(Notch.at([0.02], k)(own)).max() < 1e-3
