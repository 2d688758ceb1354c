"""Scores on groups that training did not see."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Method
from echobench.classify.dataset import Dataset, Names
from echobench.classify.estimators import Matrix
from echobench.classify.metrics import Scores, score, tsne
from echobench.classify.prediction import Prediction
from echobench.classify.splits import grouped_folds


@dataclass(frozen=True, eq=False)
class Evaluation:
    labels: Names
    """The true label of each example."""
    prediction: Prediction
    features: Matrix
    origin: str
    """Whether the examples are simulated or measured."""
    split: str
    """What the scores rest on, in words."""
    notes: tuple[str, ...] = ()
    """What the scores cannot tell."""

    @cached_property
    def scores(self) -> Scores:
        return score(self.labels, self.prediction)

    @cached_property
    def map(self) -> tuple[NDArray[np.intp], Matrix]:
        """The t-SNE view: rows of `labels`, and their places in 2-D. It takes seconds."""
        return tsne(self.features)

    def to_json(self) -> dict[str, Any]:
        about = {"data": self.origin, "split": self.split, "notes": list(self.notes)}
        return {"examples": len(self.labels), **about, **self.scores.to_json()}


def cross_validate(
    method: Method, data: Dataset, folds: int = 5, seed: int = 0
) -> tuple[NDArray[np.bool_], Prediction]:
    """Which prepared examples could be tested, and for those the prediction of a classifier
    that never saw their group. A class with a single group is always trained on, never tested.
    """
    classes = data.classes
    lone = [name for name, count in data.groups_per_class().items() if count == 1]
    tested = ~np.isin(data.groups, data.groups[np.isin(data.labels, lone)])
    probabilities, known = np.zeros((len(data), len(classes))), np.zeros(len(data), bool)
    rows, done = np.flatnonzero(tested), np.zeros(len(data), bool)
    splits = grouped_folds(data.labels[rows], data.groups[rows], folds, seed) if len(rows) else []
    for _, test in splits:
        held = np.isin(np.arange(len(data)), rows[test])
        if len((training := data[~held]).classes) < 2:
            continue
        prediction = method.fit(training).predict(data[held])
        columns = np.searchsorted(classes, prediction.classes)
        probabilities[np.ix_(held, columns)] = prediction.probabilities
        known[held], done[held] = prediction.known, True
    return done, Prediction(classes, probabilities[done], known[done])
