"""Both methods learn from an example's parts, patches or pixels, and let the parts vote."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echobench.classify.confidence import Prediction
from echobench.classify.dataset import Dataset


def one_by_one(data: Dataset, most: int) -> Dataset:
    """Examples that are each (part, feature), as at most about `most` examples of one part."""
    parts = [each[some_of(len(each), max(most // len(data), 1))] for each in data.signals]
    owners = np.repeat(np.arange(len(data)), list(map(len, parts)))
    return replace(data, signals=np.zeros(len(data)))[owners].with_signals(np.concatenate(parts))


def some_of(count: int, most: int) -> NDArray[np.intp]:
    """Chosen at random, since an even step may fall on one column of a picture."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def vote(ballots: list[Prediction], least_confidence: float = 0.0) -> Prediction:
    """One answer for each set of ballots. It is known if most of them are."""
    probabilities = np.array([each.probabilities.mean(axis=0) for each in ballots])
    known = np.array([each.known.mean() >= 0.5 for each in ballots])
    sure = probabilities.max(axis=1) >= least_confidence
    return Prediction(ballots[0].classes, probabilities, known & sure)
