"""Several runs as one aperture, against the one run that covers it all."""

import json

import numpy as np
import pytest

import echobench
from echobench.process.joining.cells import cells_of, density_weights
from tests.geometry.scenes import SWEEP, span, write_run
from tests.geometry.test_turntable import pins
from tests.process.echoes import echoes, plane
from tests.results.runs import say

TARGETS = (0.1, 0.004, -0.003), (0.108, -0.009, 0.005, 0.6)
Z = span(-10, 10, 2)
GRID = {"range": (0.09, 0.12), "y": (-0.02, 0.02), "z": (-0.01, 0.01), "pitch": 1e-3}
GRID |= {"range_pitch": 2e-3, "delay": 0.0}


def scene(targets=TARGETS, phase=0.0, delay=0.0):
    def measure(poses, frequencies):
        drift = np.exp(1j * phase - 2j * np.pi * frequencies * delay)
        return drift * echoes(targets, frequencies, poses[:, :3])

    return measure


@pytest.fixture
def tile(tmp_path):
    def write(name, y, z=Z, measure=None, **more):
        return write_run(tmp_path / f"{name}.h5", {"y": y, "z": z}, measure or scene(), **more)

    return write


def difference_db(image, wanted):
    error = np.linalg.norm(image.image - wanted.image) / np.linalg.norm(wanted.image)
    return 20 * np.log10(error + 1e-12)


def test_two_halves_give_the_whole(tile, tmp_path):
    whole = echobench.image(tile("whole", span(-20, 20, 2)))
    left, right = tile("left", span(-20, 0, 2)), tile("right", span(2, 20, 2))
    said = say(f"image {left.path} {right.path} --out {tmp_path / 'both.h5'} --permittivity 1")
    assert "11 adjoining points: it is moved by 0.0 deg and 0.00 ps" in said
    both = echobench.Image.load(tmp_path / "both.h5")
    assert difference_db(both, whole) < -60
    assert both.attributes["points_used"] == 21 * 11
    assert not list(tmp_path.glob("*.json"))


def test_drift_between_tiles_that_only_adjoin_is_taken_off(tile):
    whole = echobench.image(tile("whole", span(-20, 20, 2)), **GRID)
    left = tile("left", span(-20, 0, 2))
    upper = tile("upper", span(2, 20, 2), span(0, 10, 2), scene(phase=3.1, delay=1.5e-12))
    lower = tile("lower", span(2, 20, 2), span(-10, -2, 2), scene(phase=-1.0))
    assert difference_db(echobench.image([left, upper, lower], **GRID), whole) < -30
    apart = echobench.image([left, tile("far", span(6, 20, 2))], **GRID)
    assert "taken as measured" in " ".join(apart.evidence)


def test_drift_between_tiles_is_taken_off(tile):
    whole = echobench.image(tile("whole", span(-20, 20, 2)), **GRID)
    left = tile("left", span(-20, -4, 2))
    middle = tile("middle", span(-8, 8, 2), measure=scene(phase=2.0, delay=1.5e-12))
    right = tile("right", span(6, 20, 2), measure=scene(phase=-1.0, delay=-2e-12))
    joined = echobench.image([left, right, middle], **GRID)
    assert difference_db(joined, whole) < -50
    delays = [run["delay_s"] for run in json.loads(joined.attributes["corrections"])["runs"]]
    assert delays == pytest.approx([0, -2e-12, 1.5e-12], abs=2e-14)


@pytest.mark.parametrize("shift", [0, 0.5])
def test_an_overview_and_a_fine_part_leave_no_seam(tile, shift):
    """Unweighted, the fine part would count nine times as much."""
    whole = echobench.image(tile("whole", span(-25, 25, 1), span(-10, 10, 1)), **GRID)
    overview = tile("overview", span(-24, 24, 3), span(-9, 9, 3))
    drifted = scene(phase=1.0, delay=1e-12)
    fine = tile("fine", span(-5 + shift, 12 + shift, 1), span(-4, 8, 1), drifted)
    joined = echobench.image([overview, fine], **GRID)
    assert ("interpolated" if shift else "shared") in " ".join(joined.evidence)
    assert difference_db(joined, whole) < -25


def test_weights_add_up_to_the_area():
    scattered = np.random.default_rng(0).uniform(0.03, 0.05, (3000, 3)) * (0, 1, 1)
    places = [plane(11, 11, 4e-3), plane(10, 7, 1e-3) + 3e-4, plane(10, 7, 1e-3) + 3e-4, scattered]
    weights = density_weights(cells_of([each * (0, 1, 1) for each in places], np.full(3, 1e-4)))
    assert sum(each.sum() for each in weights[:3]) == pytest.approx(0.044**2, rel=1e-4)
    assert weights[3].sum() == pytest.approx(0.02**2, rel=0.2)


def test_each_run_keeps_its_own_delay_and_sweep(tile):
    whole = echobench.image(tile("whole", span(-20, 20, 2)), **GRID)
    left = tile("left", span(-20, 0, 2), measure=scene(delay=1e-9), vna='delay = "1 ns"')
    right = tile("right", span(2, 20, 2), measure=scene(delay=2e-9), sweep=SWEEP | {"points": 201})
    echobench.keep_settings(right, delay="2 ns", window="hann")
    joined = echobench.image([left, right], **{k: v for k, v in GRID.items() if k != "delay"})
    assert difference_db(joined, whole) < -60


def test_two_half_turns_give_the_whole_turn(tmp_path):
    def arc(name, start, stop, phase=0.0):
        def measure(*where):
            return np.exp(1j * phase) * pins()(*where)

        return write_run(
            tmp_path / f"{name}.h5", {"rotation": span(start, stop, 3, "deg")}, measure
        )

    stated = {"delay": 0.0, "range": (0.18, 0.22), "y": (-0.02, 0.02)}
    joined = echobench.image([arc("front", 0, 186), arc("back", 180, 366, phase=2)], **stated)
    whole = echobench.image(arc("whole", 0, 357), axis=joined.settings.axis, **stated)
    assert difference_db(joined, whole) < -35


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"measure": scene([(0.1, -0.01, 0.006)])}, "do not show the same scene"),
        ({"measure": scene(delay=2e-10)}, "do not show the same scene"),
        ({"sweep": SWEEP | {"stop": "100 GHz"}}, "are needed"),
        ({"specimen": "another"}, "different specimens"),
        ({"scene": {"permittivity": 2.0}}, "differ in their permittivity"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(tile, other, cause):
    left = tile("left", span(-20, 4, 2), specimen="one")
    with pytest.raises(echobench.InputError, match=cause):
        echobench.image([left, tile("right", span(-4, 20, 2), **other)], **GRID)
    with pytest.raises(echobench.InputError, match="same run"):
        echobench.image([left, left.path])
