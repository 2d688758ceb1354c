import numpy as np
import pytest

import echobench
from echobench.acquire.progressive import PASSES, passes
from echobench.acquire.routes import travel_time
from tests.support import plan


@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (3, 5), (37, 64), (75, 75)])
def test_every_cell_is_visited_once(shape):
    mask = np.random.default_rng(0).random(shape) < 0.8
    mask[0, 0] = True
    assert sorted(np.concatenate(passes(mask)).tolist()) == np.argwhere(mask).tolist()


def test_each_pass_is_even_and_has_no_grating_lobe():
    routes = passes(np.ones((128, 128), bool))
    assert np.cumsum([len(each) for each in routes]).tolist() == [128**2 // n for n in PASSES]
    for count, side in (1, 8), (3, 4), (4, 2):
        taken = np.zeros((128, 128))
        taken[*np.concatenate(routes[:count]).T] = 1
        assert (taken.reshape(-1, side, 128 // side, side).sum(axis=(1, 3)) == 1).all()
        lobes = np.sort(np.abs(np.fft.fft2(taken)).ravel())
        assert lobes[-2] < 0.25 * lobes[-1]


@pytest.mark.parametrize("case", [1, 2, 3, 4])
def test_a_sixteenth_takes_under_a_tenth_of_the_snakes_time(case):
    snake = echobench.load_plan(f"examples/thz-case-{case}.toml")
    aperture = snake.aperture.model_copy(update={"order": "progressive"})
    poses = snake.model_copy(update={"aperture": aperture}).poses()
    early = poses[: sum(map(len, passes(aperture.mask())[:3]))]
    bench = echobench.load_bench(f"sim:thz-case-{case}")
    part, whole = (travel_time(each, bench) + 0.4 * len(each) for each in (early, snake.poses()))
    assert len(poses) / len(early) == pytest.approx(16, rel=0.01)
    assert part < whole / 10


def test_the_stop_rule_is_off_by_default_and_needs_the_progressive_order():
    assert not plan().stop_when_stable
    with pytest.raises(echobench.InputError, match="progressive"):
        plan(stop_when_stable=True)
