"""The default classifier: it goes by an object's true size and the picture of its face."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from echobench.classify.calibration import fit_temperature, held_out_scores
from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import UNKNOWN, Dataset
from echobench.classify.estimators import Estimator, Matrix, fit_frozen, softmax
from echobench.classify.features import FeatureSet
from echobench.classify.networks import standardised_network
from echobench.classify.novelty import outlier_class_score
from echobench.classify.prediction import Prediction
from echobench.classify.splits import Rows
from echobench.process.detect.faces import Face, features_of
from echobench.process.detect.flaws import find_flaws
from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.outline import Outline, Raster
from echobench.process.detect.spots import find_spots
from echobench.process.detect.surfaces import find_surfaces, union
from echobench.rigs.thz.methods.augmentation import outlier, variant
from echobench.rigs.thz.methods.method import ThzMethod
from echobench.rigs.thz.probe import handset
from echobench.rigs.thz.settings import ThzSettings

# A class gets this many variants, times the square root of its examples.
VARIANTS = 550
OUTLIER_PROBABILITY = 0.68
# How far the logarithm of a side, with the blur added, may be from that of a taught example.
SIZE_TOLERANCE, BLUR_MM = 0.2, 8.0
# Of a cropped face: the share of a small specimen's sides that must show, and a `cut` too great.
LEAST_SHOWN, BOTH_ENDS = 0.6, 1.5
# What a wrong size takes off the logarithm of a class's odds.
MISFIT = 2.0
MOST_PIECES = 20


@dataclass(frozen=True, eq=False)
class FaceClassifier(Classifier, kind="thz.faces"):
    """A face is unknown if it looks like an outlier, or has no size that its class was seen in."""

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
        examples = np.array([len(each) for each in self.sides_mm])
        usual = outlier_class_score(scores, OUTLIER_PROBABILITY, examples[best]) < 1
        known = usual & sized[np.arange(len(data)), best]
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


class DefaultMethod(ThzMethod):
    def detect(
        self, view: SearchVolume, settings: ThzSettings, classifier: Classifier | None
    ) -> list[Outline]:
        if view.surface:
            return find_flaws(view)
        if not view.normalised:
            return find_spots(view)
        found = find_surfaces(view)
        return _reunited(view, found, self, classifier) if classifier and found else found

    def wholes(self, view: SearchVolume, pieces: Sequence[Outline]) -> list[Outline]:
        return [whole for whole, *_ in unions(view, pieces)]

    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return FACE_FEATURES

    def prepare(self, data: Dataset) -> Dataset:
        return data.with_signals([Face.of(found) for found in data.signals])

    def fit(self, data: Dataset) -> FaceClassifier:
        classes = data.classes
        truth = np.searchsorted(classes, data.labels)
        source, targets, features = map(np.array, zip(*_augmented(data, truth), strict=True))
        plain = np.array([features_of(face) for face in data.signals])

        def fitted(rows: Rows) -> Estimator:
            chosen = np.isin(source, rows)
            return _fit(features[chosen], targets[chosen])

        scores, tested = held_out_scores(
            lambda train, test: fitted(train)(plain[test])[:, :-1], truth, data.groups, 3
        )
        temperature = fit_temperature(scores, truth[tested])
        sides = np.array([face.sides_mm for face in data.signals])
        by_class = tuple(sides[truth == number] for number in range(len(classes)))
        return FaceClassifier(classes, fitted(np.arange(len(data))), temperature, by_class)


def _augmented(data: Dataset, truth: Rows) -> Iterator[tuple[int, int, Matrix]]:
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
                yield row, len(counts), features_of(variant(outlier(face, rng), rng, 1))


def _fit(features: Matrix, targets: Rows) -> Estimator:
    from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier

    forest = ExtraTreesClassifier(80, max_features=0.3, min_samples_leaf=4, random_state=0)
    members = [("forest", forest)]
    for n in range(3):
        network = standardised_network(160, n, alpha=0.1, max_iter=30, learning_rate_init=3e-3)
        members.append((f"network {n}", network))
    return fit_frozen(VotingClassifier(members, voting="soft"), features, targets)


def _features_of_outline(picture: Raster, relief_m: Raster) -> Matrix:
    sides_m, slopes = np.array([0.03, 0.07]), np.array([0.1, -0.05])
    found = Outline(np.zeros(3), sides_m, 0.2, slopes, 0.012, picture, relief_m, (0.05, 0.0))
    return features_of(Face.of(found))


FACE_FEATURES = FeatureSet("thz.faces", 1, handset, _features_of_outline)


def unions(view: SearchVolume, pieces: Sequence[Outline]) -> Iterator[tuple[Outline, ...]]:
    """Each face that two of the pieces could make, and those two."""
    for pair in combinations(pieces[:MOST_PIECES], 2):
        if whole := union(view, *pair):
            yield whole, *pair


def _reunited(
    view: SearchVolume, found: list[Outline], method: Method, classifier: Classifier
) -> list[Outline]:
    """A faint face can fall apart.

    Two unknown things that together are a known one are one. So are a known thing and an unknown
    scrap at its end, if together they are of the same kind.
    """

    def labels_of(faces: list[Outline]) -> list[str]:
        return list(classifier.predict(method.prepare(Dataset.of(faces))).labels)

    labels = dict(zip(found, labels_of(found), strict=True))
    for whole, *pair in unions(view, found if UNKNOWN in labels.values() else []):
        small, large = sorted(pair, key=lambda piece: piece.sides_m.prod())
        if labels[small] != UNKNOWN or not (small in found and large in found):
            continue
        if labels[large] == UNKNOWN:
            joined = labels_of([whole]) != [UNKNOWN]
        else:
            joined = _is_scrap(small, large, whole) and labels_of([whole]) == [labels[large]]
        if joined:
            found = [whole, *(each for each in found if each not in pair)]
    return found


def _is_scrap(small: Outline, large: Outline, whole: Outline) -> bool:
    in_line = whole.sides_m.min() < 1.25 * large.sides_m.min() + 2e-3
    return bool(in_line and small.sides_m.prod() < large.sides_m.prod() / 3)
