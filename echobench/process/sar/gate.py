"""The range gate: a short, evenly spaced sweep that stands in for a long one over a span of range.

With a low-pass kernel g, sum_m g(k - k_m) exp(j 2 pi k_m r) = exp(j 2 pi k r) for every r in the
pass band. Spreading each measured wavenumber k onto the even k_m therefore leaves every range
profile in the span as it was, sidelobes of echoes outside it included.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import i0

from echobench.process.sar.lanes import (
    LANES,
    aligned_zeros,
    inlined,
    kernel,
    load,
    load_complex,
    prefetch,
    store,
    times,
    total,
    whole_lanes,
    zeros,
)
from echobench.process.sar.scan import Complexes, Floats, Sweeps, phasor, read_rows, require_finite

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
        steps = np.arange(self.size, dtype=np.float64) - (HALF_WIDTH - 1)
        return float(self.measured.min()) + self.spacing * steps

    def __call__(self, sweeps: Sweeps, rows: slice) -> Complexes:
        """The gated sweeps of some rows, shaped (row, size)."""
        block = read_rows(sweeps, rows)
        order, *tables = self._filter
        if order is not None:
            block = block.take(order, axis=1)
        # The kernel only reads the block; saying so lets read-only files share its compiled code.
        block = block.view()
        block.flags.writeable = False
        gated = np.empty((len(block), self.size), np.complex64)
        scratch = aligned_zeros((4, whole_lanes(block.shape[1])), np.float32)
        _spread(block, *tables, scratch, gated)
        return require_finite(gated, rows.start)

    @cached_property
    def _filter(self) -> tuple[Any, ...]:
        """The sort order, the shifts to and from the span's centre, and the band matrix of g."""
        order = np.argsort(self.measured, kind="stable")
        measured, reach = self.measured[order], HALF_WIDTH * self.spacing
        firsts = np.searchsorted(measured, self.spatial_frequencies - reach) // LANES * LANES
        counts = (
            -((firsts - np.searchsorted(measured, self.spatial_frequencies + reach)) // LANES)
            * LANES
        )
        bounds = np.concatenate([[0], np.cumsum(counts)])
        columns = np.arange(bounds[-1]) + np.repeat(firsts - bounds[:-1], counts)
        offsets = (
            measured.take(columns, mode="clip") - np.repeat(self.spatial_frequencies, counts)
        ) / reach
        taper = i0(KAISER_BETA * np.sqrt((1 - offsets**2).clip(0))) / i0(KAISER_BETA)
        weights = aligned_zeros(offsets.shape, np.float32)
        weights[:] = np.sinc(HALF_WIDTH * offsets) * taper * (np.abs(offsets) < 1)
        centre = (self.near + self.far) / 2
        return (
            order if (np.diff(order) < 0).any() else None,
            phasor(measured * centre).astype(np.complex64),
            phasor(-self.spatial_frequencies * centre).astype(np.complex64),
            firsts,
            bounds,
            weights,
        )


@inlined
def _centre(block: Any, row: int, inward: Any, parts: Any, real: int) -> None:
    """Writes a row, shifted to the centre of the span, to `parts[real]` and `parts[real + 1]`."""
    count, width = block.shape[1], parts.shape[1]
    whole = count - count % LANES
    for f in range(0, whole, LANES):
        centred = times(load_complex(block, row * count + f), load_complex(inward, f))
        store(parts, real * width + f, centred[0])
        store(parts, (real + 1) * width + f, centred[1])
    for f in range(whole, count):
        value = block[row, f] * inward[f]
        parts[real, f], parts[real + 1, f] = value.real, value.imag


@kernel
def _spread(
    block: Any,
    inward: Any,
    outward: Any,
    firsts: Any,
    bounds: Any,
    weights: Any,
    parts: Any,
    gated: Any,
) -> None:
    width, ahead = parts.shape[1], 2 * block.shape[1] // len(firsts) + 1
    # Two rows at once share each load of the weights.
    for row in range(0, len(block), 2):
        other = min(row + 1, len(block) - 1)
        for pair in range(2):
            _centre(block, other if pair else row, inward, parts, 2 * pair)
        for m in range(len(firsts)):
            # The next rows come from memory while these are filtered.
            for f in range(m * ahead, (m + 1) * ahead, 8):
                prefetch(block, (row + 2) * block.shape[1] + f)
            a = b = c = d = zeros()
            for tap in range(bounds[m], bounds[m + 1], LANES):
                weight, f = load(weights, tap), tap - bounds[m] + firsts[m]
                a += weight * load(parts, f)
                b += weight * load(parts, f + width)
                c += weight * load(parts, f + 2 * width)
                d += weight * load(parts, f + 3 * width)
            gated[row, m] = complex(total(a), total(b)) * outward[m]
            gated[other, m] = complex(total(c), total(d)) * outward[m]
