"""Grating lobes. A regular grid of coarse step shows each object again, some way to either side.

Each frequency puts the ghost at another distance, so a ghost has only a sliver of the band at any
one place, and is smeared in range. A real face is thin.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echobench.process.numerics import Floats
from echobench.process.sar.scan import SarScan

# Ghosts farther off than this share of the aperture are too weak to be seen. The gaps of a thin
# scan, which holds under THIN of its grid, add noise that hides more of them.
REACH, THIN_REACH, THIN = 0.85, 0.55, 0.2
# The angle of the first lobe, in radians, at a step of six wavelengths.
CROWDED = 1 / 12
# In planes: what is thicker is haze. Its peaks stand this much over its valleys.
THICKEST, RIPPLE = 11, 1.3


class Ghosts(NamedTuple):
    aside_m: float
    """How far from an object its nearest ghost begins."""
    crowded: bool
    """Whether they lie so thick on the objects that shapes cannot be trusted."""


def ghosts_in(scan: SarScan, range_m: float, faint: bool) -> Ghosts | None:
    """The ghosts of objects at that range, if any falls within the scan.

    At a step d and the spatial frequency k, a ghost begins range / sqrt((k d)^2 - 1) aside.
    Beside a `faint` scene, even the ghosts of the room around the aperture show.
    """
    k = float(scan.spatial_frequencies.max())
    places = scan.positions_m.T[1:]
    steps = np.array([_regular_step(along, 0.25 / k) for along in places])
    sides = np.ptp(places, axis=1)
    thin = places.shape[1] * steps.prod() < THIN * sides.prod() and steps.all()
    reach = THIN_REACH if thin else math.inf if faint else REACH
    distances = []
    for turns, side in zip((steps * k).tolist(), sides, strict=True):
        if turns > 1 and (aside := range_m / math.sqrt(turns**2 - 1)) < reach * side:
            distances.append(aside)
    return Ghosts(min(distances), min(distances) < CROWDED * range_m) if distances else None


def haze(level: NDArray[np.float32]) -> NDArray[np.float32]:
    """The floor that ghosts lay under each voxel of an (x, y, z) volume whose noise is 1."""
    thick = ndimage.grey_opening(level, (THICKEST, 1, 1))
    return np.asarray(np.maximum(1, RIPPLE * ndimage.uniform_filter(thick, (5, 3, 3))))


def _regular_step(along_m: Floats, slack_m: float) -> float:
    """The step in metres of the rows in which the positions lie; 0 if they lie in none."""
    ordered = np.sort(along_m)
    rows = ordered[np.diff(ordered, prepend=-np.inf) > slack_m]
    if len(rows) < 2:
        return 0.0
    span = rows[-1] - rows[0]
    step = span / round(span / np.median(np.diff(rows)))
    return float(step) if abs(np.exp(2j * np.pi * along_m / step).mean()) > 0.5 else 0.0
