"""Range profiles: what each sweep shows along range, before any focusing."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from echobench.errors import InputError
from echobench.process.numerics import Complexes, Floats, Integers, phasor, slices
from echobench.process.sar.corrections import taper
from echobench.process.sar.settings import Window

OVERSAMPLING = 8
"""Samples to a resolution cell. A peak between two then reads at most 0.06 dB low."""
MAX_RANGES = 2_000_000
BLOCK_VALUES = 1_000_000


@dataclass(frozen=True)
class RangeProfiler:
    """p(r) = sum over f of w(f) s(f) exp(j 2 pi (f - centre) 2 r / v), with weights that sum to 1.

    So a lone echo peaks with its own amplitude, and with its phase at the centre of the band.
    """

    frequencies_hz: Floats
    """In any order, and at any spacing."""
    weights: Floats
    speed: float
    """Of the wave, in m/s."""
    period: int
    """The number of samples after which a profile repeats, if the frequencies are even."""
    pitch_m: float
    samples: Integers
    """The ranges, as multiples of the pitch."""

    @classmethod
    def over(
        cls,
        frequencies_hz: Floats,
        speed: float,
        window: Window,
        span_m: tuple[float, float] | None = None,
        before: float = 0.0,
    ) -> Self:
        """Without `span_m`, one unambiguous range, of which the share `before` lies below zero."""
        from scipy.fft import next_fast_len

        distinct, which, repeats = np.unique(frequencies_hz, False, True, True)
        if len(distinct) < 2:
            raise InputError("one frequency tells no range: look at the level or the phase at it")
        step_hz = float(np.median(np.diff(distinct)))
        period = next_fast_len(OVERSAMPLING * (round(np.ptp(distinct) / step_hz) + 1))
        pitch_m = speed / (2 * step_hz * period)
        first = -round(before * period)
        last = first + period - 1
        if span_m:
            first, last = math.ceil(span_m[0] / pitch_m), math.floor(span_m[1] / pitch_m)
        if last - first >= MAX_RANGES:
            raise InputError(f"a profile would have over {MAX_RANGES:,} ranges: narrow the range")
        # A densely swept part of the band must not count for more. A gap counts for nothing.
        gaps = np.diff(distinct)
        beside = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
        widths = np.minimum(np.gradient(distinct), 2 * beside)
        weights = (widths / repeats)[which]
        if window != "none":
            weights = weights * taper(window, frequencies_hz)
        samples = np.arange(first, max(first, last) + 1)
        return cls(frequencies_hz, weights / weights.sum(), speed, period, pitch_m, samples)

    @property
    def ranges_m(self) -> Floats:
        return self.samples.astype(np.float64) * self.pitch_m

    @property
    def centre_hz(self) -> float:
        return float(self.frequencies_hz.min() + self.frequencies_hz.max()) / 2

    @property
    def rows_at_once(self) -> int:
        """So many sweeps take a few megabytes to transform."""
        return max(1, BLOCK_VALUES // max(self.period, len(self.samples), len(self.weights)))

    def __call__(self, sweeps: Complexes) -> Complexes:
        """From (point, frequency) to (point, range)."""
        from scipy.fft import ifft

        weighted = sweeps.astype(np.complex64) * self.weights.astype(np.float32)
        delays_s, offsets_hz = 2 * self.ranges_m / self.speed, self.frequencies_hz - self.centre_hz
        if self._bins is None:
            parts = slices(len(delays_s), BLOCK_VALUES // len(offsets_hz))
            kernels = (phasor(np.outer(offsets_hz, delays_s[p]), np.complex64) for p in parts)
            return np.hstack([weighted @ kernel for kernel in kernels])
        spectrum = np.zeros((len(sweeps), self.period), np.complex64)
        spectrum[:, self._bins] = weighted
        profiles = ifft(spectrum, norm="forward", overwrite_x=True)[:, self.samples % self.period]
        return np.asarray(profiles * phasor(offsets_hz.min() * delays_s, np.complex64))

    def peaks(self, sweeps: Complexes) -> tuple[Complexes, Floats]:
        """Each profile's strongest sample, and the range of its peak, found between samples."""
        profiles = self(sweeps)
        amplitudes, rows = np.abs(profiles), np.arange(len(profiles))
        best, last = amplitudes.argmax(axis=1), len(self.samples) - 1
        left, middle, right = (amplitudes[rows, np.clip(best + i, 0, last)] for i in (-1, 0, 1))
        # The vertex of a parabola through the three, unless the peak is at an end.
        bend = np.where((best > 0) & (best < last), left - 2 * middle + right, 0)
        shift = np.divide(left - right, 2 * bend, out=np.zeros(len(rows)), where=bend < 0)
        return profiles[rows, best], self.ranges_m[best] + shift * self.pitch_m

    @cached_property
    def _bins(self) -> Integers | None:
        """Each frequency's bin, if an FFT is right to a thousandth of a turn at every range."""
        step_hz = self.speed / (2 * self.pitch_m * self.period)
        places = (self.frequencies_hz - self.frequencies_hz.min()) / step_hz
        bins = np.rint(places).astype(np.intp)
        turns = np.abs(places - bins).max() * np.abs(self.samples).max() / self.period
        return bins if turns < 1e-3 and len(np.unique(bins)) == len(bins) else None
