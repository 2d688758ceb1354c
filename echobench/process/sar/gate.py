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
from numpy.typing import NDArray
from scipy.special import i0

from echobench.process.sar.lanes import (
    LANES,
    inlined,
    kernel,
    load,
    load_complex,
    store,
    times,
    total,
    zeros,
)
from echobench.process.sar.scan import Complexes, Floats, Sweeps, read_rows, require_finite

# A Kaiser filter of these proportions is flat, and stops aliases, to -100 dB.
OVERSAMPLING = 1.25
HALF_WIDTH = 16
KAISER_BETA = 10.0


def aligned_zeros(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def whole_lanes(count: int) -> int:
    return -(-count // LANES) * LANES


def turned(turns: NDArray[np.floating], dtype: type[np.generic] = np.complex128) -> NDArray[Any]:
    """exp(j 2 pi turns). Whole turns go first, so that single precision is enough for the rest."""
    phasors: NDArray[Any] = np.empty(np.shape(turns), dtype)
    angles = (turns - np.rint(turns)).astype(phasors.real.dtype) * (2 * math.pi)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return phasors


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
    def wavenumbers(self) -> Floats:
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
        firsts = np.searchsorted(measured, self.wavenumbers - reach) // LANES * LANES
        counts = -((firsts - np.searchsorted(measured, self.wavenumbers + reach)) // LANES) * LANES
        bounds = np.concatenate([[0], np.cumsum(counts)])
        columns = np.arange(bounds[-1]) + np.repeat(firsts - bounds[:-1], counts)
        offsets = (
            measured.take(columns, mode="clip") - np.repeat(self.wavenumbers, counts)
        ) / reach
        taper = i0(KAISER_BETA * np.sqrt((1 - offsets**2).clip(0))) / i0(KAISER_BETA)
        weights = aligned_zeros(offsets.shape, np.float32)
        weights[:] = np.sinc(HALF_WIDTH * offsets) * taper * (np.abs(offsets) < 1)
        centre = (self.near + self.far) / 2
        return (
            order if (np.diff(order) < 0).any() else None,
            turned(measured * centre).astype(np.complex64),
            turned(-self.wavenumbers * centre).astype(np.complex64),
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
    block: Any, inward: Any, outward: Any, firsts: Any, bounds: Any, weights: Any,
    parts: Any, gated: Any,
) -> None:  # fmt: skip
    width = parts.shape[1]
    # Two rows at once share each load of the weights.
    for row in range(0, len(block), 2):
        other = min(row + 1, len(block) - 1)
        for pair in range(2):
            _centre(block, other if pair else row, inward, parts, 2 * pair)
        for m in range(len(firsts)):
            a = b = c = d = zeros()
            for tap in range(bounds[m], bounds[m + 1], LANES):
                weight, f = load(weights, tap), tap - bounds[m] + firsts[m]
                a += weight * load(parts, f)
                b += weight * load(parts, f + width)
                c += weight * load(parts, f + 2 * width)
                d += weight * load(parts, f + 3 * width)
            gated[row, m] = complex(total(a), total(b)) * outward[m]
            gated[other, m] = complex(total(c), total(d)) * outward[m]
