"""Evidence along a track."""

import numpy as np

from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix, softmax

DOUBT = 1e-3
"""Added to each probability, so that one wild segment cannot outvote the rest."""


def evidence(probabilities: Matrix) -> Matrix:
    return np.asarray(np.log(probabilities + DOUBT))


def pool(mean_evidence: Matrix, segments: Matrix | float) -> Matrix:
    """The segments of a track share their errors, so n of them count as the root of n."""
    return softmax(mean_evidence * np.sqrt(segments))


def pool_along(probabilities: Matrix, tracks: Names, window: int | None = None) -> Matrix:
    """For each row, the probabilities from it and the rows before it on its track: all of them,
    or `window` in all. A track's rows must be together, in order."""
    rows = np.arange(len(tracks))
    first = np.maximum.accumulate(rows * np.append(True, tracks[1:] != tracks[:-1]))
    first = np.maximum(first, rows + 1 - (window or len(rows)))
    sums = np.pad(evidence(probabilities).cumsum(axis=0, dtype=float), ((1, 0), (0, 0)))
    counts = (rows + 1.0 - first)[:, None]
    return pool((sums[rows + 1] - sums[first]) / counts, counts)
