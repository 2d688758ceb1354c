"""The default method: each patch of a surface is classified, and the patches vote."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier, FeatureClassifier, Method, fit_features
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Chain, Estimator, Matrix
from echobench.classify.features import FeatureSet
from echobench.classify.novelty import Novelty
from echobench.classify.pooling import one_by_one, some_of
from echobench.classify.prediction import Prediction
from echobench.process.tof.history import History, summarise
from echobench.process.tof.lens import rays
from echobench.process.tof.regions import Numbers, owners, vote_within
from echobench.process.tof.surface import PHYSICAL, describe, mirror_images
from echobench.rigs.tof import probe
from echobench.rigs.tof.examples import Example, examples_in
from echobench.rigs.tof.methods.method import MaterialClassifier, MaterialMap

FRAMES = 30
"""A longer clip is cut into pieces of this length, which vote too."""
MOST_PIECES, MOST_PATCHES = 10, 200
FEW_PATCHES, MOST_TAUGHT = 2000, 100_000
MOST_MIRRORED = 600
"""So few patches are also taught in their mirror images. More gain nothing by it."""
LEAST_CONFIDENCE = 0.4
SCATTER = 0.2
"""Of each feature, and of the limit on novelty. Without it, a material taught from one
recording is unknown once it moves."""
MARGIN_TEMPERATURE = 0.15
"""For support vectors, where no specimen can be held out to calibrate them."""


def patch_features(example: Example) -> Matrix:
    """(patch, feature), spread evenly over the clip's pixels and frames."""
    clip, directions = example.clip, rays(example.lens, *example.clip.shape[1:3])
    starts = some_of(max(len(clip) // FRAMES, 1), MOST_PIECES) * FRAMES
    pieces = (summarise(clip[start : start + FRAMES]) for start in starts)
    features = np.stack([describe(piece, directions, example.shutter_s) for piece in pieces])
    features = features.reshape(-1, features.shape[-1])
    return features[some_of(len(features), MOST_PATCHES)]


PATCH_FEATURES = FeatureSet(
    "tof.patches", 1, probe.clip, lambda clip: patch_features(probe.example(clip))
)


@dataclass(frozen=True, eq=False)
class Squash(Estimator, kind="tof.squash"):
    """Bounds each feature, so that outliers weigh little, and weighs it by what it tells."""

    median: Matrix
    spread: Matrix
    weight: Matrix
    steps: int
    """Each feature fills so many columns in turn, like a thermometer. Squared distances then grow
    only in proportion to a difference, so that no single feature decides."""

    @classmethod
    def fit(cls, features: Matrix, labels: NDArray[np.str_], steps: int) -> Self:
        low, median, high = np.quantile(features, [0.25, 0.5, 0.75], axis=0).astype(np.float32)
        spread = high - low + 0.1 * features.std(axis=0) + 1e-6
        bounded = np.tanh((features - median) / spread)
        members = [bounded[labels == name] for name in np.unique(labels)]
        within = sum(len(each) * each.var(axis=0) for each in members) / len(bounded)
        between = np.maximum(bounded.var(axis=0) - within, 0)
        weight = (between / (within + 0.01) + 1e-6) ** 0.35
        weight = np.sqrt(weight) if steps > 1 else weight
        return cls(median, spread, weight / np.sqrt(np.mean(weight**2)), steps)

    def __call__(self, features: Matrix) -> Matrix:
        level = self.steps * (1 + np.tanh((features - self.median) / self.spread)) / 2
        columns = (level[..., None] - np.arange(self.steps, dtype=np.float32)).clip(0, 1)
        return np.reshape((2 * columns - 1) * self.weight[:, None], (len(features), -1))


@dataclass(frozen=True, eq=False)
class PatchVote(MaterialClassifier, kind="tof.patches"):
    former_fields: ClassVar[Mapping[str, str]] = {"familiar": "novelty"}
    least_confidence = LEAST_CONFIDENCE
    frames = FRAMES

    classes: tuple[str, ...]
    squash: Squash
    patches: FeatureClassifier
    novelty: Novelty
    limit: float
    """Of a known patch's novelty score."""

    def classify(self, features: Matrix) -> Prediction:
        probabilities = self.patches.classify(self.squash(features)).probabilities
        traits = _traits(features, self.squash, self.patches.estimator)
        scores = self.novelty.score(traits, probabilities.argmax(axis=1))
        # One patch strays farther by chance than most of many patches do.
        limit = self.limit + 0.15 / len(features)
        return Prediction(self.classes, probabilities, scores <= limit)

    def map(self, example: Example, history: History, segments: Numbers) -> MaterialMap:
        owner = owners(segments)
        if not owner.any():
            return MaterialMap.blank(segments.shape)
        features = describe(history, rays(example.lens, *segments.shape), example.shutter_s)
        each = self.classify(features[owner > 0])
        ballots = np.zeros((*owner.shape, len(self.classes) + 1), np.float32)
        ballots[owner > 0] = np.column_stack([each.probabilities, each.known])
        votes = vote_within(ballots, owner, segments)
        probabilities, known = votes[..., :-1], votes[..., -1] >= 0.5
        sure = known & (probabilities.max(axis=2) >= LEAST_CONFIDENCE)
        labels = np.where(sure, probabilities.argmax(axis=2), -1).astype(np.int16)
        return MaterialMap(probabilities, labels)

    def features(self, data: Dataset) -> Matrix:
        return np.array([self.squash(each).mean(axis=0) for each in data.signals])


class DefaultMethod(Method):
    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return PATCH_FEATURES

    def prepare(self, data: Dataset) -> Dataset:
        return data.with_signals([patch_features(each) for each in examples_in(data)])

    def fit(self, data: Dataset) -> PatchVote:
        taught = one_by_one(data, MOST_TAUGHT)
        make, steps = (_for_few, 8) if len(taught) <= FEW_PATCHES else (_for_many, 1)
        shown = taught
        if len(taught) <= MOST_MIRRORED:
            shown = Dataset.join([taught.with_signals(x) for x in mirror_images(taught.signals)])
        squash = Squash.fit(shown.signals, shown.labels, steps)
        patches = fit_features(make, shown.with_signals(squash(shown.signals)), unknown=False)
        fewest = min(taught.groups_per_class().values())
        if fewest == 1 and make is _for_few:
            patches = replace(patches, temperature=MARGIN_TEMPERATURE)
        scattered, random = taught.signals.copy(), np.random.default_rng(0)
        scattered[:, :PHYSICAL] += random.normal(0, SCATTER / fewest, (len(taught), PHYSICAL))
        traits = _traits(scattered, squash, patches.estimator)
        truth = np.searchsorted(patches.classes, taught.labels)
        novelty = Novelty.by_prototype(traits, truth, taught.groups)
        return PatchVote(patches.classes, squash, patches, novelty, 1 + SCATTER / fewest)


def _traits(features: Matrix, squash: Squash, estimator: Estimator) -> Matrix:
    """What patches are compared by: their physical features, and a network's first layer."""
    traits = [np.arcsinh((features - squash.median) / (squash.spread + 0.05))[:, :PHYSICAL]]
    if isinstance(estimator, Chain):
        traits.append(estimator.steps[0](squash(features)))
    return np.hstack(traits)


def _for_few() -> Any:
    from sklearn.svm import SVC

    return SVC(C=10)


def _for_many() -> Any:
    """Support vectors would grow with the data, and slow the live map down."""
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier(
        (96, 48), alpha=0.05, learning_rate_init=2e-3, max_iter=30, tol=0, random_state=0
    )
