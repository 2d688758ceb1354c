"""One answer for an object, from those for its parts: pings, patches, pixels or segments."""

from collections.abc import Iterable, Sized

import numpy as np

from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix, softmax
from echobench.classify.prediction import Prediction
from echobench.classify.splits import Rows

DOUBT = 1e-3
"""Added to each probability, so that one wild part cannot outvote the rest."""


def evidence(probabilities: Matrix) -> Matrix:
    return np.asarray(np.log(probabilities + DOUBT))


def pool(mean_evidence: Matrix, parts: Matrix | float) -> Matrix:
    """For parts that each add evidence. They share their errors, so n count as the root of n."""
    return softmax(mean_evidence * np.sqrt(parts))


def vote(parts: Prediction, owners: Rows, count: int) -> Prediction:
    """For parts that err alike: the mean for each of `count` owners, known if most parts are."""
    sums = np.zeros((count, len(parts.classes) + 1))
    np.add.at(sums, owners, np.column_stack([parts.probabilities, parts.known]))
    means = sums / np.bincount(owners, minlength=count).clip(min=1)[:, None]
    return Prediction(parts.classes, means[:, :-1], means[:, -1] >= 0.5)


def owners_of(parts: Iterable[Sized]) -> Rows:
    """For the parts of several examples end to end, the example that each is of."""
    sizes = list(map(len, parts))
    return np.repeat(np.arange(len(sizes)), sizes)


def one_by_one(data: Dataset, most: int) -> Dataset:
    """Examples that are each (part, feature), as at most about `most` examples of one part."""
    parts = [each[some_of(len(each), max(most // len(data), 1))] for each in data.signals]
    facts = data.with_signals(np.zeros(len(data)))[owners_of(parts)]
    return facts.with_signals(np.concatenate(parts))


def some_of(count: int, most: int) -> Rows:
    """Chosen at random, since an even step may fall on one column of a picture."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
