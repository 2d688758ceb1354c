"""What other positions of the antenna add to the tracks that were heard from one.

From one place, a scene that is mirrored and turned the other way gives the same sweeps, and a point
above the antenna seems to circle a farther axis. From other places they lie at other ranges.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.process.numerics import Floats
from echobench.process.sar.scan import pick_rows
from echobench.process.turntable.ring import Ring
from echobench.process.turntable.sinogram import profiles_of
from echobench.process.turntable.tracks import Tracks, beyond_axis

WIDEST = np.radians(45)
MOST_ROWS, TRIALS = 256, 361
CLEAR_WIN = 1.1


@dataclass(frozen=True)
class Bearing:
    angle_rad: float
    """Of the axis from the ring's antenna, from +x towards +y."""
    reverse: bool | None
    """None if both senses fit."""


def sense_shown(reverse: bool) -> str:
    return (
        f"Sense: a growing angle turns the objects from +x towards {'-' if reverse else '+'}y, "
        "as the views from other places along y show."
    )


class _Profiles:
    """Of a sample of the points that are `chosen`."""

    def __init__(self, ring: Ring, chosen: NDArray[np.bool_], cable_m: float) -> None:
        rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(chosen))[:MOST_ROWS])
        self.offsets_m = ring.scan.middles_m[rows] - ring.antenna_m
        self.angles_rad = ring.angles_rad[rows]
        # The root keeps a few flashes from deciding.
        self._levels = np.sqrt(np.abs(profiles_of(pick_rows(ring.scan.sweeps, rows), ring.scan)))
        self._cable_m, self._period_m = cable_m, ring.sinogram.period_m

    def loudness(self, distances_m: Floats) -> float:
        """The mean level at these distances, which are shaped (..., row)."""
        count, size = self._levels.shape
        bins = (distances_m + self._cable_m) / self._period_m * size
        below = np.floor(bins).astype(np.intp)
        low, high = (self._levels[np.arange(count), (below + i) % size] for i in (0, 1))
        return float((low + (high - low) * (bins - below)).mean())


def find_bearing(ring: Ring, tracks: Tracks, distance_m: float) -> Bearing | None:
    """None unless the antenna has moved along y, at the height from which the tracks were heard."""
    offsets, wavelength = np.abs(ring.scan.middles_m - ring.antenna_m), ring.scan.wavelength
    aside = offsets[:, 1] * (offsets[:, 2] < wavelength / 16)
    if aside.max() < wavelength:
        return None
    heard = _Profiles(ring, aside > aside.max() / 3, tracks.range_m - distance_m)
    # The plane seen from above is that of the complex numbers x + jy.
    antennas = heard.offsets_m @ [1, 1j, 0]
    turned = (tracks.points_m @ [1, 1j])[:, None] * np.exp(1j * heard.angles_rad)

    def best(points: NDArray[Any]) -> tuple[float, float]:
        bearing = 0.0
        for width in WIDEST, 4 * WIDEST / TRIALS:
            trials = (bearing + np.linspace(-width, width, TRIALS)).tolist()
            places = ((distance_m + points) * np.exp(1j * each) for each in trials)
            levels = [heard.loudness(np.abs(each - antennas)) for each in places]
            level, bearing = max(zip(levels, trials, strict=True))
        return level, bearing

    usual, other = best(turned), best(turned.conj())
    if other[0] > CLEAR_WIN * usual[0]:
        return Bearing(other[1], True)
    return Bearing(max(usual, other)[1], False if usual[0] > CLEAR_WIN * other[0] else None)


def level_distance(ring: Ring, tracks: Tracks, distance_m: float) -> float:
    """The axis's distance, less what the tracked points' height above or below the ring adds."""
    offsets, wavelength = ring.scan.middles_m - ring.antenna_m, ring.scan.wavelength
    above = (np.abs(offsets[:, :2]).max(axis=1) < wavelength / 16) & (offsets[:, 2] != 0)
    if not above.any():
        return distance_m
    heard = _Profiles(ring, above, tracks.range_m - distance_m)
    z, heights = heard.offsets_m[:, 2], []
    trials = np.linspace(min(z.min(), 0), max(z.max(), 0), TRIALS).tolist()
    for slant in distance_m + beyond_axis(tracks.points_m, heard.angles_rad, 1 / distance_m):
        level, height = max(
            (heard.loudness(np.sqrt(np.abs(slant**2 - h**2 + (z - h) ** 2))), h) for h in trials
        )
        # An upright edge is heard level with the antenna, wherever that is.
        heights.append(height if level > heard.loudness(slant) else 0.0)
    return math.sqrt(max(distance_m**2 - float(np.mean(np.square(heights))), 0))
