"""The default classifier: it goes by an object's true size and the picture of its face."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.confidence import Prediction, fit_temperature
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Estimator, Matrix, fit_frozen, softmax
from echobench.classify.features import FeatureSet
from echobench.classify.splits import grouped_folds
from echobench.rigs.thz.faces import FACE_FEATURES, Face, features_of
from echobench.rigs.thz.variants import stranger, variant

# A class gets this many variants, times the square root of its examples.
VARIANTS = 550
STRANGE = 0.68
# How far the logarithm of a side, with the blur added, may be from that of a taught example.
SIZE_TOLERANCE, BLUR_MM = 0.2, 8.0
# Of a cropped face: the share of a small specimen's sides that must show, and a `cut` too great.
LEAST_SHOWN, BOTH_ENDS = 0.6, 1.5
# What a wrong size takes off the logarithm of a class's odds.
MISFIT = 2.0


@dataclass(frozen=True, eq=False)
class FaceClassifier(Classifier, kind="thz.faces"):
    """A face is unknown if it looks like a stranger, or has no size that its class was seen in."""

    classes: tuple[str, ...]
    estimator: Estimator
    """It scores the classes, and last of all "something else"."""
    temperature: float
    sides_mm: tuple[Matrix, ...]
    """Of each class's examples."""

    def features(self, data: Dataset) -> Matrix:
        return np.array([features_of(face) for face in data.signals])

    def predict(self, data: Dataset) -> Prediction:
        scores = self.estimator(self.features(data))
        sized = np.array([[_fits(face, each) for each in self.sides_mm] for face in data.signals])
        probabilities = softmax(scores[:, :-1] / self.temperature - MISFIT * ~sized)
        best = probabilities.argmax(axis=1)
        # A class of one or two examples gets the benefit of the doubt.
        limits = STRANGE + (0.97 - STRANGE) / np.array([len(each) for each in self.sides_mm])
        known = (softmax(scores)[:, -1] < limits[best]) & sized[np.arange(len(data)), best]
        return Prediction(self.classes, probabilities, known)


def _fits(face: Face, taught_mm: Matrix) -> bool:
    cut = face.cut > 0.1
    # A scrap, or what runs out of view at both ends, may be a part of anything.
    scrap = (face.sides_mm < LEAST_SHOWN * np.quantile(taught_mm, 0.25, axis=0)).any()
    if (scrap and cut.any()) or face.cut.max() > BOTH_ENDS:
        return False
    excess = np.log((face.sides_mm + BLUR_MM) / (taught_mm + BLUR_MM))
    excess = np.where(cut & (excess < 0), excess / 3, excess)
    return bool(np.abs(excess).max(axis=1).min() <= SIZE_TOLERANCE * (1 + len(taught_mm) ** -0.5))


class Appearance(Method):
    """Signals are Detections."""

    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return FACE_FEATURES

    def prepare(self, data: Dataset) -> Dataset:
        return data.with_signals([Face.of(found) for found in data.signals])

    def fit(self, data: Dataset) -> FaceClassifier:
        classes = data.classes
        truth = np.searchsorted(classes, data.labels)
        source, targets, features = map(np.array, zip(*_augmented(data, truth), strict=True))
        plain = np.array([features_of(face) for face in data.signals])

        def fitted(rows: NDArray[np.intp]) -> Estimator:
            chosen = np.isin(source, rows)
            return _fit(features[chosen], targets[chosen])

        held_out = [
            (fitted(train)(plain[test])[:, :-1], truth[test])
            for train, test in grouped_folds(data.labels, data.groups, 3)
            if len(np.unique(truth[train])) == len(classes) > 1
        ]
        temperature = 1.0
        if held_out:
            temperature = fit_temperature(*map(np.concatenate, zip(*held_out, strict=True)))
        sides = np.array([face.sides_mm for face in data.signals])
        by_class = tuple(sides[truth == number] for number in range(len(classes)))
        return FaceClassifier(classes, fitted(np.arange(len(data))), temperature, by_class)


def _augmented(data: Dataset, truth: NDArray[np.intp]) -> Iterator[tuple[int, int, Matrix]]:
    """The row that each made-up example comes from, its class, and its features."""
    rng, counts = np.random.default_rng(0), np.bincount(truth)
    for row, (face, number) in enumerate(zip(data.signals, truth.tolist(), strict=True)):
        # What a few scans cannot show of a kind's variety has to be assumed.
        spread = 1 + 1.5 / np.sqrt(counts[number])
        upset = 0.1 + 0.4 / counts[number]
        yield row, number, features_of(face)
        for turn in range(math.ceil(VARIANTS / math.sqrt(counts[number]))):
            yield row, number, features_of(variant(face, rng, spread), rng.random() < upset)
            if turn % 2:
                yield row, len(counts), features_of(variant(stranger(face, rng), rng, 1))


def _fit(features: Matrix, targets: NDArray[np.intp]) -> Estimator:
    from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    forest = ExtraTreesClassifier(80, max_features=0.3, min_samples_leaf=4, random_state=0)
    members = [("forest", forest)]
    for n in range(3):
        network = MLPClassifier(
            160, alpha=0.1, max_iter=30, learning_rate_init=3e-3, random_state=n
        )
        members.append((f"network {n}", make_pipeline(StandardScaler(), network)))
    return fit_frozen(VotingClassifier(members, voting="soft"), features, targets)
