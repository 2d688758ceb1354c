"""What a rig supplies in order to learn, and the usual case: features, then an estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from echobench.classify.calibration import fit_temperature, held_out_scores
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Estimator, Matrix, fit_frozen, softmax
from echobench.classify.features import FeatureSet
from echobench.classify.novelty import Novelty
from echobench.classify.prediction import Prediction
from echobench.classify.splits import Rows
from echobench.classify.stored import Stored
from echobench.errors import InputError


class Classifier(Stored, ABC):
    """What a model file holds. Its methods take examples as its Method has prepared them."""

    classes: tuple[str, ...]

    @abstractmethod
    def predict(self, data: Dataset) -> Prediction: ...

    def features(self, data: Dataset) -> Matrix:
        """(example, feature), for the t-SNE map."""
        return np.asarray(data.signals).reshape(len(data), -1)


class Method(ABC):
    """A named way to learn, such as `default` or `paper`."""

    earlier: tuple["Method", ...] = ()
    """This method as it was with each earlier version of its features, newest first.

    A stored model is served by the one whose features it was trained with.
    """

    def feature_set(self, classifier: Classifier) -> FeatureSet | None:
        """The features on which a classifier that this method has fitted depends."""
        return None

    def prepare(self, data: Dataset) -> Dataset:
        """The work on each example that needs no label and learns nothing, such as its features.

        Done once to each file, before any split. Raise InputError for signals of a wrong shape.
        """
        return data

    @abstractmethod
    def fit(self, data: Dataset) -> Classifier:
        """Learn from prepared, labelled examples. Augmentation belongs here."""


@dataclass(frozen=True, eq=False)
class FeatureClassifier(Classifier, kind="feature-classifier"):
    """For prepared signals that are (example, feature). `fit_features` makes one."""

    classes: tuple[str, ...]
    width: int
    estimator: Estimator
    temperature: float = 1.0
    novelty: Novelty | None = None

    def predict(self, data: Dataset) -> Prediction:
        return self.classify(feature_matrix(data.signals))

    def classify(self, features: Matrix) -> Prediction:
        if features.shape[1] != self.width:
            raise InputError(
                f"these signals give {features.shape[1]} features and the model was trained on "
                f"{self.width}: they are of another kind or shape"
            )
        probabilities = softmax(self.estimator(features) / self.temperature)
        known = np.ones(len(features), bool)
        if self.novelty:
            known = self.novelty.score(features, probabilities.argmax(axis=1)) <= 1
        return Prediction(self.classes, probabilities, known)


def feature_matrix(signals: Any) -> Matrix:
    if not isinstance(signals, np.ndarray) and len({np.shape(row) for row in signals}) > 1:
        raise InputError("the examples differ in shape: they cannot share a model")
    features = np.asarray(signals, np.float32)
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise InputError(f"example {finite.argmin()} holds values that are not finite")
    return features


def fit_features(
    make: Callable[[], Any], data: Dataset, *, calibration_folds: int = 3, unknown: bool = True
) -> FeatureClassifier:
    """Fit the scikit-learn estimator that `make` returns (see `freeze`) to (example, feature).

    Confidence is calibrated on groups held out in `calibration_folds` further fits (0 for none).
    With `unknown`, examples far from all that were taught are labelled so.
    """
    features, classes = feature_matrix(data.signals), data.classes
    if len(classes) < 2:
        raise InputError(f"training takes two classes or more, and there is only {classes[0]}")
    truth = np.searchsorted(classes, data.labels)

    def fitted(rows: Any) -> Estimator:
        return fit_frozen(make(), features[rows], truth[rows])

    def boldness(estimator: Estimator, rows: Rows) -> float:
        """Fits to less data can give far larger scores, so each is measured by its own spread."""
        return float(estimator(features[rows[:: 1 + len(rows) // 2000]]).std(axis=1).mean()) or 1.0

    def score_fold(train: Rows, test: Rows) -> Matrix:
        partial = fitted(train)
        return partial(features[test]) / boldness(partial, train)

    scores, tested = held_out_scores(score_fold, truth, data.groups, calibration_folds)
    estimator, temperature = fitted(slice(None)), fit_temperature(scores, truth[tested])
    if len(tested):
        temperature *= boldness(estimator, np.arange(len(data)))
    novelty = Novelty.by_class(features, truth, data.groups) if unknown else None
    return FeatureClassifier(classes, features.shape[1], estimator, temperature, novelty)
