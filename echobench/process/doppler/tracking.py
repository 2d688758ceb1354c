"""The body's Doppler line: the strong, steady ridge about which the limbs swing."""

from typing import Any, NamedTuple

import numpy as np

from echobench.compiled import compiled
from echobench.process.doppler.spectra import BINS, FRAME, Real, background

JUMP_COST = (0.0, 0.9, 2.7)
"""For a step of 0, 1 or 2 bins from one frame to the next, in units of log power."""
ON_LINE = np.arange(-1, 2)


class Line(NamedTuple):
    contrast: Real
    """(segment, frame, bin): the power over that of the background."""
    bins: Real
    """(segment, frame): the line's Doppler shift, to a fraction of a bin."""
    strength_db: Real
    """(segment): its typical contrast. Noise alone gives about 3 dB."""
    mean_bin: Real
    """(segment): its mean Doppler shift, over the frames in which it is clear."""


def track_body(power: Real) -> Line:
    """`power` is (segment, frame, bin)."""
    contrast = power / background(power)
    # Up to one bin from zero, still things and the standing foot outshine any walker.
    ridge = _best_paths(np.log1p(contrast) * (np.abs(BINS) > 1), np.array(JUMP_COST))
    cells = (ridge[..., None] + ON_LINE) % FRAME
    near, peak = (np.take_along_axis(each, cells, axis=-1) for each in (power, contrast))
    near = near * peak / (1 + peak)
    bins = BINS[ridge] + near @ ON_LINE / (near.sum(axis=-1) + 1e-30)
    strength_db = 10 * np.log10(peak[..., 1] + 1e-3).mean(axis=-1)
    clearness = np.log1p(peak[..., 1]) ** 2 + 1e-9
    return Line(contrast, bins, strength_db, np.average(bins, axis=-1, weights=clearness))


@compiled
def _best_paths(gain: Any, jump_cost: Any) -> Any:
    """Viterbi: in each (frame, bin) map, the path with the most gain less the cost of its jumps."""
    count, frames, bins = gain.shape
    reach = len(jump_cost) - 1
    paths, best = np.empty((count, frames), np.intp), np.empty((frames, bins))
    for n in range(count):
        best[0] = gain[n, 0]
        for t in range(1, frames):
            best[t] = best[t - 1]
            for step in range(1, reach + 1):
                for k in range(bins - step):
                    best[t, k] = max(best[t, k], best[t - 1, k + step] - jump_cost[step])
                for k in range(bins - step):
                    best[t, k + step] = max(best[t, k + step], best[t - 1, k] - jump_cost[step])
            for k in range(bins):
                best[t, k] += gain[n, t, k]
        paths[n, -1] = best[-1].argmax()
        for t in range(frames - 2, -1, -1):
            to, most = paths[n, t + 1], -np.inf
            for k in range(max(to - reach, 0), min(to + reach + 1, bins)):
                if best[t, k] - jump_cost[abs(k - to)] > most:
                    most, paths[n, t] = best[t, k] - jump_cost[abs(k - to)], k
    return paths
