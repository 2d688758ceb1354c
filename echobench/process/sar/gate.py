"""The range gate: a short, evenly spaced sweep that stands in for a long one over a span of range.

With a low-pass kernel g, sum_m g(k - k_m) exp(j 2 pi k_m r) = exp(j 2 pi k r) for every r in the
pass band. Spreading each measured spatial frequency k onto the even k_m therefore leaves every
range profile in the span as it was, sidelobes of echoes outside it included.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import i0

from echobench.process.numerics import Complexes, Floats, Integers, phasor
from echobench.process.sar.kernels import BandFilter
from echobench.process.sar.scan import Sweeps, read_rows, require_finite

# A Kaiser filter of these proportions is flat, and stops aliases, to -100 dB.
OVERSAMPLING = 1.25
HALF_WIDTH = 16
KAISER_BETA = 10.0


@dataclass(frozen=True)
class Gate:
    """Keeps `near` to `far` metres of sweeps measured at `measured` turns a metre."""

    measured: Floats
    near: float
    far: float
    keep_positive: bool = False
    """Whether the gated band must stay well above zero, at the price of more samples."""

    @cached_property
    def spacing(self) -> float:
        lowest = float(self.measured.min())
        spacing = 1 / (OVERSAMPLING * max(self.far - self.near, 1 / lowest))
        return min(spacing, lowest / (4 * HALF_WIDTH)) if self.keep_positive else spacing

    @cached_property
    def size(self) -> int:
        return math.ceil(np.ptp(self.measured) / self.spacing) + 2 * HALF_WIDTH - 1

    @cached_property
    def spatial_frequencies(self) -> Floats:
        """The k_m, in turns a metre. They reach past the measured band by the width of g."""
        steps = np.arange(self.size, dtype=np.float64) - (HALF_WIDTH - 1)
        return float(self.measured.min()) + self.spacing * steps

    def __call__(self, sweeps: Sweeps, rows: slice) -> Complexes:
        """The gated sweeps of some rows, shaped (row, size)."""
        block = read_rows(sweeps, rows)
        if (np.diff(self._order) < 0).any():
            block = block.take(self._order, axis=1)
        return require_finite(self._filter(block), rows.start)

    @cached_property
    def _order(self) -> Integers:
        return np.argsort(self.measured, kind="stable")

    @cached_property
    def _filter(self) -> BandFilter:
        """Shifts the span's centre to zero range, applies g, and shifts back."""
        k, k_m = self.measured[self._order], self.spatial_frequencies
        reach, centre = HALF_WIDTH * self.spacing, (self.near + self.far) / 2

        def g(m: Integers, f: Integers) -> Floats:
            offsets = (k.take(f, mode="clip") - k_m[m]) / reach
            taper = i0(KAISER_BETA * np.sqrt((1 - offsets**2).clip(0))) / i0(KAISER_BETA)
            return np.asarray(np.sinc(HALF_WIDTH * offsets) * taper * (np.abs(offsets) < 1))

        spans = np.searchsorted(k, [k_m - reach, k_m + reach])
        inward = phasor(k * centre).astype(np.complex64)
        outward = phasor(-k_m * centre).astype(np.complex64)
        return BandFilter(g, spans, inward, outward)
