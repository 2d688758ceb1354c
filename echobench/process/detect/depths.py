"""Which depths to search. Unlike a picture's range gate, it must keep the faintest of objects."""

from typing import NamedTuple

import numpy as np

from echobench.process.sar.profile import ANTENNA_ZONE_M, MAIN_LOBE, Mask, Profile
from echobench.process.sar.ranging import true_ranges
from echobench.process.sar.sampling import USUAL_REACH_M
from echobench.process.sar.scan import Floats, Integers, Scan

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


def scene_depths(scan: Scan, delay_known: bool) -> Depths | None:
    """From the nearest echoes to the first wide gap. What lies behind that is the room."""
    profile = Profile.of(scan, PROFILES, delay_known)
    ranges, cell = profile.ranges, profile.cell
    noise = float(np.median(profile.power)) * len(np.unique(scan.wavenumbers)) / 2
    echoes = np.where(_weak_and_still(profile, noise), 0, profile.echoes)
    if not echoes.any():
        return None
    gap, deepest, deepest_faint = (
        max(metres, cells * cell) for metres, cells in (WIDEST_GAP, DEEPEST, DEEPEST_FAINT)
    )
    present = np.flatnonzero(echoes)
    if folded := profile.period < USUAL_REACH_M:
        # The far room may then seem to be anywhere, so faint echoes count only beside strong ones.
        present = np.concatenate(_groups(ranges, echoes, present, MAIN_LOBE * cell))
    groups = _groups(ranges, echoes, present, gap)
    # Faint echoes at the antenna itself are the farthest of the room.
    likely = (g for g in groups if ranges[g[0]] > ANTENNA_ZONE_M or echoes[g].max() >= noise)
    scene = max(groups, key=lambda g: echoes[g].max()) if folded else next(likely, groups[0])
    strongest = echoes[scene].max()
    near = float(ranges[scene[0]]) - 6 * cell
    far = min(float(ranges[scene[-1]]), near + (deepest_faint if strongest < noise else deepest))
    left_out = ranges[(ranges > far) & (echoes > MENTIONED_LEVEL * strongest)]
    weak = bool(strongest < WEAK * noise)
    true_near, true_far = true_ranges(scan, profile, near, far)
    beyond = float(left_out[0]) + true_far - far if len(left_out) and not weak else None
    return Depths(true_near, true_far, weak, beyond)


def _groups(ranges: Floats, echoes: Floats, present: Integers, gap: float) -> list[Integers]:
    """The runs of `present` that have no wider gap, and an echo that may begin the scene."""
    runs = np.split(present, np.flatnonzero(np.diff(ranges[present]) > gap) + 1)
    return [run for run in runs if echoes[run].max() >= NEAREST_LEVEL * echoes.max()]


def _weak_and_still(profile: Profile, noise: float) -> Mask:
    """Echoes that are the same at every position, as the room's are in an inverse scan."""
    power, floor = profile.power, np.median(profile.power)
    # Noise alone gives a strong echo's amplitude a variance of half the floor.
    still = (power > 4 * floor) & (power - profile.amplitude**2 < 0.03 * power + 0.55 * floor)
    weak = profile.spread(profile.echoes, 3 * MAIN_LOBE * profile.cell) < WEAK * noise
    return profile.spread(still & weak, MAIN_LOBE * profile.cell)
