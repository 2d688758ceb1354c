"""The paper's method: transforms of each pixel's history, a tree, and a vote over the pixels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix
from echobench.classify.features import FeatureSet
from echobench.classify.pooling import one_by_one, some_of
from echobench.classify.prediction import Prediction
from echobench.classify.stored import Stored
from echobench.classify.tree import Tree
from echobench.errors import InputError
from echobench.process.tof import transforms
from echobench.process.tof.history import History
from echobench.process.tof.regions import Numbers
from echobench.rigs.tof import probe
from echobench.rigs.tof.examples import Example, examples_in
from echobench.rigs.tof.methods.method import MaterialClassifier, MaterialMap

CONDITIONS = "position_m", "angle_deg", "active_brightness", "shutter_ms"
BEST_PAIR = "fourier+kl"
MOST_PIXELS, MOST_TAUGHT = 500, 50_000


def pixel_rows(example: Example) -> Matrix:
    """(pixel, 2 frames + 4): each pixel's vector, then the conditions."""
    vectors = transforms.pixel_vectors(example.clip)
    pose = example.distance_m, np.degrees(example.angle_rad)
    conditions = *pose, example.active_brightness, example.shutter_s * 1000
    return np.hstack([vectors, np.tile(np.array(conditions, np.float32), (len(vectors), 1))])


def frames_in(rows: Matrix) -> int:
    return int(rows.shape[1] - len(CONDITIONS)) // 2


def shortened(rows: Matrix, frames: int) -> Matrix:
    """The rows that the first `frames` alone would give."""
    if (have := frames_in(rows)) < frames:
        raise InputError(f"the model takes {frames} frames, and there are {have}")
    if have == frames:
        return rows
    fluctuation = rows[:, :frames] - rows[:, :frames].mean(axis=1, keepdims=True)
    return np.hstack([fluctuation, rows[:, have : have + frames], rows[:, 2 * have :]])


def pixels_of(data: Dataset, most: int = MOST_TAUGHT) -> Dataset:
    """Prepared examples as one example to a pixel, all as long as the shortest."""
    frames = min(map(frames_in, data.signals))
    return one_by_one(data.with_signals([shortened(each, frames) for each in data.signals]), most)


@dataclass(frozen=True, eq=False)
class Features(Stored, kind="tof.features"):
    """The columns of the paper's table, for one of its 15 sets."""

    name: str
    basis: Matrix
    """Of the Karhunen-Loeve transform, from the training pixels."""

    @classmethod
    def fit(cls, name: str, rows: Matrix, coefficients: int = transforms.COEFFICIENTS) -> Self:
        if len(rows) < 2:
            raise InputError("training takes more than one pixel")
        vectors = rows[:, : -len(CONDITIONS)]
        count = min(coefficients, frames_in(rows))
        return cls(name, transforms.karhunen_loeve_basis(vectors, count))

    @property
    def frames(self) -> int:
        return len(self.basis) // 2

    @property
    def attributes(self) -> list[str]:
        numbers = range(self.basis.shape[1])
        return [*(f"{name}_{n}" for name in self.name.split("+") for n in numbers), *CONDITIONS]

    def table(self, rows: Matrix) -> Matrix:
        vectors, conditions = np.hsplit(shortened(rows, self.frames), [-len(CONDITIONS)])
        parts = (transforms.transform(name, vectors, self.basis) for name in self.name.split("+"))
        return np.hstack([*parts, conditions])


@dataclass(frozen=True, eq=False)
class PixelVote(MaterialClassifier, kind="tof.pixel-vote"):
    speckled = True

    classes: tuple[str, ...]
    columns: Features
    tree: Tree

    def classify(self, rows: Matrix) -> Prediction:
        return self.tree.classify(self.columns.table(rows))

    @property
    def frames(self) -> int:
        return self.columns.frames

    def map(self, example: Example, history: History, segments: Numbers) -> MaterialMap:
        if history.frames < self.frames:
            return MaterialMap.blank(segments.shape)
        pixels = self.classify(pixel_rows(example))
        probabilities = pixels.probabilities.reshape(*segments.shape, -1)
        return MaterialMap(probabilities, probabilities.argmax(axis=2).astype(np.int16))

    def features(self, data: Dataset) -> Matrix:
        return np.array([self.columns.table(each).mean(axis=0) for each in data.signals])


def _every_transform(clip: Matrix) -> Matrix:
    rows = pixel_rows(probe.example(clip[:, 3:4, 3:6]))
    basis = np.eye(2 * len(clip), 5, dtype=np.float32)
    return Features("fourier+hilbert+dct+chirp+kl", basis).table(rows)


PIXEL_FEATURES = FeatureSet("tof.pixels", 1, probe.clip, _every_transform)


@dataclass(frozen=True)
class PaperMethod(Method):
    columns: str = BEST_PAIR

    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return PIXEL_FEATURES

    def prepare(self, data: Dataset) -> Dataset:
        tables = map(pixel_rows, examples_in(data))
        return data.with_signals([rows[some_of(len(rows), MOST_PIXELS)] for rows in tables])

    def fit(self, data: Dataset) -> PixelVote:
        pixels = pixels_of(data)
        columns = Features.fit(self.columns, pixels.signals)
        tree = Tree.fit(columns.attributes, columns.table(pixels.signals), pixels.labels)
        return PixelVote(tree.classifier.classes, columns, tree)


def feature_set(name: str) -> str:
    """The set's own name, whatever the order and case of its parts."""
    parts = sorted(part.strip() for part in name.lower().split("+"))
    for known in transforms.FEATURE_SETS:
        if sorted(known.split("+")) == parts:
            return known
    choices = ", ".join(transforms.TRANSFORMS)
    raise InputError(f"{name!r} is no feature set: use one of {choices}, or two joined by +")
