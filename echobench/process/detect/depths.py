"""Which depths to search. Unlike a picture's range gate, it must keep the faintest of objects."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from echobench.process.sar.ranging import (
    ANTENNA_ZONE_M,
    MAIN_LOBE,
    above_noise,
    antenna_echo,
    profile_moments,
)
from echobench.process.sar.scan import Scan

PROFILES = 512
# In metres, or in range cells where those are coarser.
WIDEST_GAP, DEEPEST, DEEPEST_FAINT = (0.1, 20), (0.25, 100), (0.12, 50)
# Beside the strongest echo: what may begin the scene, and what is worth a word if left out.
NEAREST_LEVEL, MENTIONED_LEVEL = 10 ** (-25 / 10), 10 ** (-10 / 10)
# Over the noise of a single frequency.
WEAK = 10 ** (12 / 10)


class Depths(NamedTuple):
    near_m: float
    far_m: float
    faint: bool = False
    """Whether even the strongest echo is as weak as the room's are."""
    beyond_m: float | None = None
    """Where strong echoes that were left out begin."""


def scene_depths(scan: Scan) -> Depths | None:
    """From the nearest echoes to the first wide gap. What lies behind that is the room."""
    wavenumbers = np.unique(scan.wavenumbers)
    cell, points = 1 / float(np.ptp(wavenumbers)), scan.sweeps.shape[0]
    unambiguous = min(1 / float(np.median(np.diff(wavenumbers))), 4 * len(wavenumbers) * cell)
    rows = np.sort(np.random.default_rng(0).choice(points, min(PROFILES, points), replace=False))
    ranges, mean, power = profile_moments(scan, rows, unambiguous)
    echoes = above_noise(power, len(rows))
    echoes[antenna_echo(ranges, mean, power, echoes > 0, cell)] = 0
    noise = np.median(power) * len(wavenumbers) / 2
    # A weak echo that is the same at every position is the room of an inverse scan.
    still = (echoes > 0) & (echoes < WEAK * noise) & (power - mean**2 < 0.03 * power)
    still &= ndimage.maximum_filter1d(echoes, 31) < WEAK * noise
    echoes[ndimage.maximum_filter1d(still, 2 * round(MAIN_LOBE * cell / ranges[1]) + 3)] = 0
    if not echoes.any():
        return None
    gap, deepest, deepest_faint = (
        max(metres, cells * cell) for metres, cells in (WIDEST_GAP, DEEPEST, DEEPEST_FAINT)
    )
    present = np.flatnonzero(echoes)
    groups = np.split(present, np.flatnonzero(np.diff(ranges[present]) > gap) + 1)
    groups = [each for each in groups if echoes[each].max() >= NEAREST_LEVEL * echoes.max()]
    # Faint echoes at the antenna itself are the far room, folded by a short sweep.
    likely = (g for g in groups if ranges[g[0]] > ANTENNA_ZONE_M or echoes[g].max() >= noise)
    scene = next(likely, groups[0])
    faint = bool(echoes[scene].max() < noise)
    near = max(float(ranges[scene[0]]) - 6 * cell, cell)
    far = min(float(ranges[scene[-1]]), near + (deepest_faint if faint else deepest))
    left_out = ranges[(ranges > far) & (echoes > MENTIONED_LEVEL * echoes[scene].max())]
    weak = bool(echoes[scene].max() < WEAK * noise)
    return Depths(near, far, weak, float(left_out[0]) if len(left_out) and not weak else None)
