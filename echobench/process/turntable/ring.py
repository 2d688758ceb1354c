"""The turn as one position of the antenna saw it, and what is stated of it."""

from dataclasses import dataclass

import numpy as np

from echobench.process.numerics import Floats
from echobench.process.sar import thresholds
from echobench.process.sar.corrections import corrected
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.turntable.sinogram import Sinogram, liveliest, rings_of
from echobench.process.turntable.tracks import Tracks, by_phase, require_turn, tracks_of_points


@dataclass(frozen=True)
class Ring:
    """One position of the antenna, with the stated delay and sign applied to the whole scan."""

    measured: SarScan
    scan: SarScan
    angles_rad: Floats
    settings: ImageSettings
    sinogram: Sinogram

    @classmethod
    def of(cls, measured: SarScan, angles_rad: Floats, settings: ImageSettings) -> "Ring":
        scan = corrected(measured, settings.model_copy(update={"background": "none"}))
        rows = liveliest(scan, rings_of(scan))
        require_turn(angles_rad[rows])
        return cls(measured, scan, angles_rad, settings, Sinogram.of(scan, angles_rad, rows))

    @property
    def antenna_m(self) -> Floats:
        return np.asarray(self.scan.middles_m[self.sinogram.rows[0]])

    @property
    def hears_antenna(self) -> bool:
        """Whether a still echo lies within the antenna's stated reach, and hardly by chance."""
        reach, sinogram = self.settings.antenna_reach or 0.0, self.sinogram
        return reach < sinogram.period_m / 8 and abs(sinogram.beyond(sinogram.still_m, 0)) < reach

    @property
    def knows_delay(self) -> bool:
        return self.settings.delay is not None or self.hears_antenna

    @property
    def stated_distance_m(self) -> float | None:
        ends = self.settings.range
        return abs(sum(ends) / 2 - self.antenna_m[0]) if ends else None

    def tracks(self) -> Tracks | None:
        tracks = tracks_of_points(self.sinogram)
        if tracks and len(tracks.points_m) == 1:
            return by_phase(self.sinogram, self.scan, tracks)
        return tracks

    def aliases(self, range_m: float) -> list[float]:
        """The distances at which this range may lie, if no cable adds to it."""
        sinogram, stated = self.sinogram, self.stated_distance_m
        depth = sinogram.far_m - sinogram.near_m
        if stated is None:
            first = range_m % sinogram.period_m
            found = np.arange(first, max(thresholds.USUAL_REACH_M, first * 1.01), sinogram.period_m)
            return [each for each in found.tolist() if each > depth / 2]
        assert self.settings.range
        miss = sinogram.beyond(range_m, stated)
        return [stated + miss] if abs(miss) < np.ptp(self.settings.range) / 2 + depth else []
