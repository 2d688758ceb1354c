"""The inner loop of the range gate: a product with a band matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from echobench.process.numerics import Complexes, Floats, Integers
from echobench.process.sar.kernels import lanes
from echobench.process.sar.kernels.lanes import LANES, aligned_zeros, inlined, kernel, load, store


class BandFilter:
    """gated[row, m] = outward[m] x the sum over f of weight(m, f) inward[f] block[row, f].

    `weight` takes arrays of indices. It is zero unless spans[0, m] <= f < spans[1, m], but is also
    asked a little outside that, even past the last f.
    """

    def __init__(
        self, weight: Callable[..., Floats], spans: Integers, inward: Complexes, outward: Complexes
    ) -> None:
        firsts, stops = spans[0] // LANES * LANES, spans[1]
        counts = lanes.whole_lanes(stops - firsts)
        bounds = np.concatenate([[0], np.cumsum(counts)])
        m = np.repeat(np.arange(len(counts)), counts)
        weights = aligned_zeros(m.shape, np.float32)
        weights[:] = weight(m, firsts[m] + np.arange(len(m)) - bounds[m])
        self._tables = inward, outward, firsts, bounds, weights
        self._size = len(outward)

    def __call__(self, block: Complexes) -> Complexes:
        # The kernel only reads the block; saying so lets read-only files share its compiled code.
        block = block.view()
        block.flags.writeable = False
        gated = np.empty((len(block), self._size), np.complex64)
        parts = aligned_zeros((4, lanes.whole_lanes(block.shape[1])), np.float32)
        _filter(block, self._tables, parts, gated)
        return gated


@inlined
def _centre(block: Any, row: int, inward: Any, parts: Any, real: int) -> None:
    """Writes a row, shifted to the centre of the span, to `parts[real]` and `parts[real + 1]`."""
    count, width = block.shape[1], parts.shape[1]
    whole = count - count % LANES
    for f in range(0, whole, LANES):
        values = lanes.load_complex(block, row * count + f)
        centred = lanes.times(values, lanes.load_complex(inward, f))
        store(parts, real * width + f, centred[0])
        store(parts, (real + 1) * width + f, centred[1])
    for f in range(whole, count):
        value = block[row, f] * inward[f]
        parts[real, f], parts[real + 1, f] = value.real, value.imag


@kernel
def _filter(block: Any, tables: Any, parts: Any, gated: Any) -> None:
    inward, outward, firsts, bounds, weights = tables
    width, ahead = parts.shape[1], 2 * block.shape[1] // len(firsts) + 1
    # Two rows at once share each load of the weights.
    for row in range(0, len(block), 2):
        other = min(row + 1, len(block) - 1)
        for pair in range(2):
            _centre(block, other if pair else row, inward, parts, 2 * pair)
        for m in range(len(firsts)):
            # The next rows come from memory while these are filtered.
            for f in range(m * ahead, (m + 1) * ahead, 8):
                lanes.prefetch(block, (row + 2) * block.shape[1] + f)
            a = b = c = d = lanes.zeros()
            for tap in range(bounds[m], bounds[m + 1], LANES):
                weight, f = load(weights, tap), tap - bounds[m] + firsts[m]
                a += weight * load(parts, f)
                b += weight * load(parts, f + width)
                c += weight * load(parts, f + 2 * width)
                d += weight * load(parts, f + 3 * width)
            gated[row, m] = complex(lanes.total(a), lanes.total(b)) * outward[m]
            gated[other, m] = complex(lanes.total(c), lanes.total(d)) * outward[m]
