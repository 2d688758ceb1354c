"""The range profiles that one antenna position sees as the table turns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, ndimage

from echobench.errors import InputError
from echobench.process.coherence import FEWEST_FOR_A_PROFILE
from echobench.process.numerics import Complexes, Floats, Integers, energy_of
from echobench.process.sar.scan import SarScan, pick_rows

OVERSAMPLING = 8
FEWEST_ANGLES, MOST_ANGLES = 12, 180
MOST_ECHOES = 24
"""At one angle."""
OVER_NOISE, BELOW_STRONGEST, BELOW_STILL = 4.0, 0.05, 0.05
"""In amplitude. Weaker echoes may be noise, sidelobes, or what drift leaves of a still echo."""
CLEAR = 0.2
"""Against the strongest echo at its angle."""


class Unsettled(InputError):
    """The data do not show what was asked of them. The message says why."""


def profiles_of(sweeps: Complexes, scan: SarScan) -> Complexes:
    """Tapered range profiles over one period, from (point, frequency) sweeps."""
    tapered = sweeps[:, np.argsort(scan.frequencies_hz)] * np.hamming(sweeps.shape[1])
    return np.asarray(fft.ifft(tapered.astype(np.complex64), OVERSAMPLING * sweeps.shape[1]))


@dataclass(frozen=True)
class Sinogram:
    """The echoes that change with the angle. Their ranges are known only within a period."""

    rows: Integers
    """Of the scan, one for each angle."""
    angles_rad: Floats
    ranges_m: Floats
    """Of the echoes, shaped (angle, echo). NaN where an angle has fewer."""
    levels: Floats
    """Their amplitudes, against the strongest at the same angle."""
    near_m: float
    far_m: float
    period_m: float
    cell_m: float
    """The range resolution."""
    still_m: float
    """The range of the strongest echo that does not change, or NaN."""

    @classmethod
    def of(cls, scan: SarScan, angles_rad: Floats, rows: Integers) -> Self:
        k = np.sort(scan.spatial_frequencies)
        if len(k) < FEWEST_FOR_A_PROFILE or np.ptp(np.diff(k)) >= 1e-2 * np.diff(k).mean():
            raise Unsettled(f"the sweep has under {FEWEST_FOR_A_PROFILE} evenly spaced frequencies")
        rows = rows[:: -(-len(rows) // MOST_ANGLES)]
        profiles = profiles_of(pick_rows(scan.sweeps, rows), scan)
        # A mean would hold a ghost of each face's flash.
        still = np.median(profiles.real, axis=0) + 1j * np.median(profiles.imag, axis=0)
        moving = np.abs(profiles - still)
        # The quietest quarter of a profile holds only noise, whose power is exponential.
        noise = np.quantile(moving[:, ::OVERSAMPLING], 0.25) / np.sqrt(np.log(4 / 3))
        floor = np.maximum(OVER_NOISE * noise, 1e-5 * np.abs(still).max())
        floor = np.maximum(floor, BELOW_STILL * np.abs(still))
        is_echo = moving == ndimage.maximum_filter1d(moving, 3, mode="wrap")
        is_echo &= moving > floor
        strongest = (moving * is_echo).max(axis=1, keepdims=True)
        is_echo &= moving > BELOW_STRONGEST * strongest

        bins = np.argsort(-moving * is_echo, axis=1)[:, :MOST_ECHOES]
        size, heard = moving.shape[1], np.take_along_axis(is_echo, bins, axis=1)
        left, top, right = (np.take_along_axis(moving, (bins + i) % size, 1) for i in (-1, 0, 1))
        between = np.divide(left - right, 2 * (left - 2 * top + right), 0 * top, where=heard)
        period = 1 / float(np.diff(k).mean())
        ranges = np.where(heard, (bins + between) * period / size, np.nan)
        if heard.any(axis=1).sum() < min(FEWEST_ANGLES, len(rows)) / 2:
            raise Unsettled("no echo changes as the table turns")
        ranges = _in_one_piece(ranges, period)
        near, far = np.nanquantile(ranges, [0.01, 0.99])
        levels = np.divide(top, strongest, 0 * top, where=heard)
        loudest = np.abs(still).argmax()
        still_m = loudest * period / size if abs(still[loudest]) > OVER_NOISE * noise else np.nan
        cell = 1 / float(np.ptp(k))
        return cls(rows, angles_rad[rows], ranges, levels, near, far, period, cell, float(still_m))

    def outline(self) -> Self:
        """With only the nearest clear echo at each angle."""
        clear = np.where(self.levels > CLEAR, self.ranges_m, np.nan)
        nearest = np.fmin.reduce(clear, axis=1, keepdims=True)
        # Speckle beside a corner moves its echo by a good part of a cell.
        cell = max(self.cell_m, (self.far_m - self.near_m) / 30)
        return replace(self, ranges_m=nearest, levels=np.ones_like(nearest), cell_m=cell)

    def beyond(self, range_m: float, distance_m: float) -> float:
        """By how much the nearest alias of a range exceeds the distance."""
        return (range_m - distance_m + self.period_m / 2) % self.period_m - self.period_m / 2


def _in_one_piece(ranges: Floats, period: float) -> Floats:
    """With the period cut in the widest gap between the echoes."""
    heard = np.sort(ranges[np.isfinite(ranges)])
    gaps = np.diff(heard, append=heard[0] + period)
    cut = heard[gaps.argmax()] + gaps.max() / 2
    return np.asarray((ranges - cut) % period + cut % period)


def rings_of(scan: SarScan) -> list[Integers]:
    """The rows of each antenna position that has seen nearly as many angles as any has."""
    places = np.rint(scan.middles_m / (scan.wavelength / 50))
    _, place, counts = np.unique(places, axis=0, return_inverse=True, return_counts=True)
    rings = np.split(np.argsort(place.ravel(), kind="stable"), np.cumsum(counts)[:-1])
    return [rows for rows in rings if len(rows) >= 0.75 * counts.max()]


def liveliest(scan: SarScan, rings: list[Integers]) -> Integers:
    """Of the rings whose echoes change most, the middle one: it is the nearest to the objects."""

    def change(rows: Integers) -> float:
        sweeps = pick_rows(scan.sweeps, rows[:: 1 + len(rows) // MOST_ANGLES])
        return energy_of(sweeps - sweeps.mean(axis=0)) / len(sweeps)

    rings = rings[:: 1 + len(rings) // 32]
    changes = np.array([change(rows) for rows in rings])
    lively = np.flatnonzero(changes >= 0.7 * changes.max())
    places = scan.middles_m[[rings[number][0] for number in lively]]
    return rings[int(lively[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()])]
