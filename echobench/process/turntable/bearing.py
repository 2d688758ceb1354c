"""In what direction the axis lies, and which way the table turns.

From one place neither shows: a scene that is mirrored and turned the other way gives the same
sweeps. From a second place along y, the points that were tracked appear at other ranges.
"""

from dataclasses import dataclass

import numpy as np

from echobench.process.numerics import Floats
from echobench.process.sar.scan import SarScan, pick_rows
from echobench.process.turntable.sinogram import Sinogram, profiles_of
from echobench.process.turntable.tracks import Tracks

WIDEST = np.radians(45)
MOST_ROWS, TRIALS = 256, 361
CLEAR_WIN = 1.1


@dataclass(frozen=True)
class Bearing:
    angle_rad: float
    """Of the axis from the tracks' antenna, from +x towards +y."""
    reverse: bool | None
    """None if both senses fit."""


def find_bearing(
    scan: SarScan, angles_rad: Floats, sinogram: Sinogram, tracks: Tracks, distance_m: float
) -> Bearing | None:
    """None unless the antenna has moved along y, at the height from which the tracks were heard."""
    offsets = scan.middles_m - scan.middles_m[sinogram.rows[0]]
    aside = np.abs(offsets[:, 1]) * (np.abs(offsets[:, 2]) < scan.wavelength)
    if aside.max() < scan.wavelength:
        return None
    rows = np.flatnonzero(aside > aside.max() / 3)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])
    # The root keeps a few flashes from deciding.
    levels = np.sqrt(np.abs(profiles_of(pick_rows(scan.sweeps, rows), scan)))
    # The plane seen from above is that of the complex numbers x + jy.
    antennas = offsets[rows, 0] + 1j * offsets[rows, 1]
    turned = (tracks.points_m @ [1, 1j])[:, None] * np.exp(1j * angles_rad[rows])

    def loudness(bearing: float, points: Floats) -> float:
        distances = np.abs((distance_m + points) * np.exp(1j * bearing) - antennas)
        bins = (distances - distance_m + tracks.range_m) / sinogram.period_m * levels.shape[1]
        below, row = np.floor(bins).astype(np.intp), np.arange(len(rows))
        low, high = (levels[row, (below + i) % levels.shape[1]] for i in (0, 1))
        return float((low + (high - low) * (bins - below)).mean())

    def best(points: Floats) -> tuple[float, float]:
        bearing = 0.0
        for width in WIDEST, 4 * WIDEST / TRIALS:
            trials = bearing + np.linspace(-width, width, TRIALS)
            heard, bearing = max((loudness(each, points), float(each)) for each in trials)
        return heard, bearing

    usual, other = best(turned), best(turned.conj())
    if other[0] > CLEAR_WIN * usual[0]:
        return Bearing(other[1], True)
    return Bearing(max(usual, other)[1], False if usual[0] > CLEAR_WIN * other[0] else None)
