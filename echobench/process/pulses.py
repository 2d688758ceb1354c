"""Real records of a pulse's echoes (A-scans) as sweeps over frequency."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.process.numerics import Complexes, Floats

BAND_DEPTH = 1e-3
"""The band ends where the power has fallen to this share of its peak, or else into the noise."""
MOST_RECORDS = 8
"""A record is padded to no more than this many times its length."""
BURST_LENGTHS = 10
"""What all positions share within so many pulse lengths of time zero is the transmitter's."""


@dataclass(frozen=True)
class PulseTransform:
    """S(f) = 2 / N sum_n s(t_n) exp(-j 2 pi f t_n), so an echo at t goes as exp(-j 2 pi f t)."""

    times_s: Floats
    """(sample,) rising, and counted from the moment at which the pulse leaves the antenna."""
    length: int
    """The record is padded with zeros to this many samples."""

    @classmethod
    def of(cls, times_s: Floats) -> "PulseTransform":
        """Sweeps repeat in delay: after twice the record, or after all of it from time zero."""
        records = math.ceil(times_s[-1] / np.ptp(times_s))
        return cls(times_s, len(times_s) * (records if 2 < records <= MOST_RECORDS else 2))

    @property
    def step_s(self) -> float:
        return float(np.ptp(self.times_s)) / (len(self.times_s) - 1)

    @property
    def frequencies_hz(self) -> Floats:
        return np.asarray(np.fft.rfftfreq(self.length, self.step_s), float)

    def sweeps(self, records: NDArray[Any], band: slice = slice(None)) -> Complexes:
        """(point, sample) real values give (point, frequency) sweeps."""
        from scipy.fft import rfft

        records = self._evenly_sampled(np.asarray(records, float))
        # Cut off at the record's ends, a digitiser's offset would leak into every frequency.
        spectra = rfft(records - records.mean(axis=1, keepdims=True), self.length)[:, band]
        start = np.exp(-2j * np.pi * self.frequencies_hz[band] * self.times_s[0])
        return np.asarray(2 / len(self.times_s) * start * spectra, np.complex64)

    def burst_end(self, mean_sweep: Complexes, power: Floats, band: slice) -> float | None:
        """When the transmitted pulse has died away, if the records show it.

        `mean_sweep` and `power` are (frequency,) means over all positions, within `band`.
        """
        frequencies = self.frequencies_hz[band]
        taper = np.hanning(len(frequencies) + 2)[1:-1]
        from_start = taper * mean_sweep * np.exp(2j * np.pi * frequencies * self.times_s[0])
        envelope = np.abs(np.fft.ifft(from_start, self.length))[: len(self.times_s)]
        times = self.times_s[0] + self.step_s * np.arange(len(envelope))
        early = times < min(BURST_LENGTHS / np.ptp(frequencies), times[len(times) // 4])
        if not early.any():
            return None
        peak = int(envelope[early].argmax())
        shared = np.square(envelope[early]).sum() * self.length / (taper**2 * power).sum()
        floor = max(0.01 * envelope[peak], 2 * float(np.median(envelope)))
        quiet = peak + np.flatnonzero(envelope[peak:] < floor)
        return float(times[quiet[0]]) if shared > 0.05 and len(quiet) else None

    def _evenly_sampled(self, records: Floats) -> Floats:
        """A delay line does not move quite evenly."""
        from scipy.interpolate import CubicSpline

        even = np.linspace(self.times_s[0], self.times_s[-1], len(self.times_s))
        if np.abs(self.times_s - even).max() < 0.01 * self.step_s:
            return records
        return np.asarray(CubicSpline(self.times_s, records, axis=1)(even))


def pulse_band(power: Floats) -> slice:
    """The stretch of a (frequency,) power spectrum, from 0 Hz up, that holds the pulse."""
    from scipy.ndimage import uniform_filter1d

    smooth = uniform_filter1d(power[1:], 1 + 2 * (len(power) // 200))
    noise, peak = np.quantile(smooth, 0.25), smooth.max()
    threshold = min(max(BAND_DEPTH * peak, 3 * noise), (noise + peak) / 2)
    strong = 1 + np.flatnonzero(smooth >= threshold)
    return slice(int(strong[0]), int(strong[-1]) + 1)
