"""The temperature that turns an estimator's scores into probabilities that hold on new groups."""

from collections.abc import Callable
from typing import Self

import numpy as np

from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix
from echobench.classify.splits import Rows, grouped_folds


def held_out_scores(
    score_fold: Callable[[Rows, Rows], Matrix], truth: Rows, groups: Names, folds: int
) -> tuple[Matrix, Rows]:
    """The scores that `score_fold(training, test)` gives the test rows, and those rows.

    `truth` holds class numbers from 0. A fold whose training lacks a class is left out.
    """
    splits = grouped_folds(truth, groups, folds)
    whole = [(train, test) for train, test in splits if len(set(truth[train])) > truth.max() > 0]
    if not whole:
        return np.empty((0, 0)), np.empty(0, np.intp)
    scores = [score_fold(train, test) for train, test in whole]
    return np.concatenate(scores), np.concatenate([test for _, test in whole])


def fit_temperature(scores: Matrix, truth: Rows, weights: Matrix | None = None) -> float:
    """The divisor with which softmax(scores / divisor) fits `truth` best; 1 with no scores."""
    if not len(truth):
        return 1.0
    # Only training loads scikit-learn.
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.calibration import CalibratedClassifierCV

    count, classes = scores.shape

    class Given(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
        """Hands scikit-learn the scores as they are."""

        def fit(self, scores: Matrix, truth: Rows, sample_weight: Matrix) -> Self:
            self.classes_ = np.arange(classes)
            return self

        def decision_function(self, scores: Matrix) -> Matrix:
            # Of two classes, scikit-learn takes one score, and gives the first class its negative.
            return (scores[:, 1] - scores[:, 0]) / 2 if classes == 2 else scores

        def predict(self, scores: Matrix) -> Rows:
            return np.asarray(scores.argmax(axis=1))

    # By the rule of succession, n right answers in a row are worth (n + 1) / (n + 2), not 1.
    shares = np.full(scores.shape, 1 / (count + 2) / (classes - 1))
    shares[np.arange(count), truth] = (count + 1) / (count + 2)
    shares *= 1 if weights is None else weights[:, None]
    rows, answers = np.indices(shares.shape).reshape(2, -1)
    everything = [(np.arange(len(rows)),) * 2]
    calibrated = CalibratedClassifierCV(Given(), method="temperature", cv=everything)
    calibrated.fit(scores[rows].astype(float), answers, sample_weight=shares.ravel())
    step = 1e-3
    odds = calibrated.predict_proba(step * np.eye(classes)[:1])[0]
    return float(step / np.log(odds[0] / odds[1]))
