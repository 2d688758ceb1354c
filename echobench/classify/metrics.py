"""How good a set of predictions is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import UNKNOWN, Names
from echobench.classify.estimators import Matrix
from echobench.classify.pooling import some_of
from echobench.classify.prediction import Prediction
from echobench.errors import InputError

MOST_MAPPED = 1500


@dataclass(frozen=True, eq=False)
class Scores:
    """Arrays are in the order of `classes`. A figure that cannot be had is NaN."""

    classes: tuple[str, ...]
    """Those that were taught, then `unknown` if it was an answer or the right answer."""
    confusion: NDArray[np.int64]
    """(true, predicted). An example of a kind that was not taught is truly `unknown`."""
    precision: Matrix
    recall: Matrix
    f_score: Matrix
    auc: Matrix
    roc: dict[str, tuple[Matrix, Matrix]]
    """The false and the true positive rates of each class against the rest."""
    best_accuracy: float
    """Of the likeliest class, on examples of taught kinds."""
    calibration_error: float
    """The mean gap between confidence and the share that is right, in ten bins of confidence."""

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    def to_json(self) -> dict[str, Any]:
        def plain(value: float) -> float | None:
            return None if np.isnan(value) else float(value)

        columns = {name: getattr(self, name) for name in ("precision", "recall", "f_score", "auc")}
        return {
            "accuracy": self.accuracy,
            "best_accuracy": plain(self.best_accuracy),
            "calibration_error": plain(self.calibration_error),
            "classes": list(self.classes),
            "confusion": self.confusion.tolist(),
            **{name: list(map(plain, values)) for name, values in columns.items()},
        }


def score(labels: Names, prediction: Prediction) -> Scores:
    from sklearn import metrics

    taught = np.isin(labels, prediction.classes)
    truth, answers = np.where(taught, labels, UNKNOWN), prediction.labels
    classes = prediction.classes + (UNKNOWN,) * (not (taught.all() and prediction.known.all()))
    answered = np.isin(answers, classes)
    if not answered.any():
        raise InputError(f"no example can be classified: the first is {answers[0]}")
    pairs = truth[answered], answers[answered]
    confusion = metrics.confusion_matrix(*pairs, labels=classes)
    precision, recall, f_score, _ = metrics.precision_recall_fscore_support(
        *pairs, labels=classes, zero_division=np.nan
    )
    roc = {
        name: metrics.roc_curve(truth == name, prediction.probabilities[:, number])[:2]
        for number, name in enumerate(prediction.classes)
        if 0 < (truth == name).sum() < len(truth)
    }
    auc = np.array([metrics.auc(*roc[name]) if name in roc else np.nan for name in classes])

    right, confidence = (prediction.best_labels == truth)[taught], prediction.confidence[taught]
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    accuracy, error = np.array([right.sum(), np.abs(gaps).sum()]) / (taught.sum() or np.nan)
    return Scores(classes, confusion, precision, recall, f_score, auc, roc, accuracy, error)


def tsne(features: Matrix) -> tuple[NDArray[np.intp], Matrix]:
    """The rows that were mapped (a random choice, if they are many), and their places in 2-D."""
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import scale

    rows = some_of(len(features), MOST_MAPPED)
    chosen = features[rows].astype(float)
    if len(rows) < 4 or chosen.shape[1] < 2 or not np.ptp(chosen, axis=0).any():
        return rows, np.column_stack([chosen[:, 0], chosen[:, -1]])
    mapper = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=500, random_state=0)
    return rows, mapper.fit_transform(scale(chosen))
