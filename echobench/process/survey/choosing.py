"""The places of a survey, and the sweep that it allows."""

import math
from collections.abc import Sequence

import numpy as np

from echobench.process.coherence import FLANGE_REACH_M
from echobench.process.numerics import Floats, Integers
from echobench.process.sar import thresholds
from echobench.process.sar.settings import Extent
from echobench.process.survey.folding import NOTCH_CELLS, folds
from echobench.process.survey.hearing import Heard, hull

MARGIN_M, MARGIN_CELLS = 0.03, 4
"""The greater is kept before and behind the scene's echoes, for parts too faint to be heard."""
MOST_NOISE_RISE = 10 ** (15 / 10)
"""However strong the scene: what the survey barely heard, the whole aperture must still show."""
QUIET_SHARE = 1 / 3
"""Of a period, so much must be left beside the scene, for later checks to measure the noise in."""


def spread_places(positions_m: Floats, count: int) -> tuple[Integers, float]:
    """The most central position, and then each time the farthest from those chosen.

    Also returns how far any position can be from a chosen one.
    """
    chosen = [int(np.linalg.norm(positions_m - positions_m.mean(axis=0), axis=1).argmin())]
    distances = np.linalg.norm(positions_m - positions_m[chosen[0]], axis=1)
    while len(chosen) < count and distances.any():
        chosen.append(int(distances.argmax()))
        distances = np.minimum(
            distances, np.linalg.norm(positions_m - positions_m[chosen[-1]], axis=1)
        )
    return np.array(chosen), float(distances.max())


def scene_depths(heard: Heard, aside_m: float) -> Extent:
    """Between which distances from the aperture's plane the scene lies, with a margin.

    An object may stand `aside_m` beside the nearest place, and is then less deep than it is far.
    """
    near, far = hull(heard.scene)
    near, margin = max(near, heard.band.cell), max(MARGIN_M, MARGIN_CELLS * heard.band.cell)
    nearest = math.sqrt(max(near**2 - aside_m**2, 0)) - margin
    own = max((each.range + heard.band.lobe for each in heard.antenna), default=0.0)
    return max(nearest, near / 2, min(own, near)), far + margin


def window_of(depths: Extent, across_m: float) -> Extent:
    """The ranges at which an aperture that is `across_m` wide hears what lies at those depths."""
    return depths[0], math.hypot(depths[1], across_m)


def noise_rise(heard: Sequence[Heard], positions: int) -> float:
    """By what factor the noise in a range cell may grow. Never under 1: the plan's own is kept."""
    bearable = min(each.bearable_noise(positions) / each.noise_in_cell for each in heard)
    return min(max(bearable, 1.0), MOST_NOISE_RISE)


def clear_counts(heard: Heard, window: Extent, rise: float, aside_m: float) -> Integers:
    """The numbers of frequencies that fold nothing strong into the window, in ascending order.

    An echo is strong if it would stand above the quicker sweep's noise: recognition evens out all
    levels, and would make an object of it. From `aside_m` away, its range may differ by half that.
    """
    band = heard.band
    slack = aside_m / 2 + NOTCH_CELLS * band.cell
    strong = [*heard.stretches(rise * heard.noise_in_cell), (0.0, FLANGE_REACH_M)]
    counts = np.arange(thresholds.FEWEST_FREQUENCIES, band.count)
    periods = band.cell * (counts - 1).astype(float)
    clear = ~folds([(near - slack, far + slack) for near, far in strong], window, periods)
    return np.asarray(counts[clear & (window[1] - window[0] < (1 - QUIET_SHARE) * periods)])
