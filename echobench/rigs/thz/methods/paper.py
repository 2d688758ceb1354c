"""The paper's classifier: a bag of visual words, and a support vector machine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echobench.classify.classifiers import Classifier, FeatureClassifier, fit_features
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix, squared_distances
from echobench.classify.features import FeatureSet
from echobench.classify.prediction import Prediction
from echobench.process.detect import keypoints
from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.keypoints import WINDOWS, Cluster, Keypoints
from echobench.rigs.thz.methods.method import ThzMethod
from echobench.rigs.thz.probe import blotches
from echobench.rigs.thz.settings import ThzSettings

MOST_DESCRIPTORS = 40_000


def histograms(descriptors: Any, vocabulary: Matrix) -> Matrix:
    """The square root of each word's share, for each example's (place, 64 or 128) array."""
    words = (squared_distances(each, vocabulary).argmin(axis=1) for each in descriptors)
    counts = np.array([np.bincount(each, minlength=len(vocabulary)) for each in words])
    return np.asarray(np.sqrt(counts / counts.sum(axis=1, keepdims=True)))


@dataclass(frozen=True, eq=False)
class WordClassifier(Classifier, kind="thz.grid-words"):
    classes: tuple[str, ...]
    vocabulary: Matrix
    machine: FeatureClassifier

    def features(self, data: Dataset) -> Matrix:
        return histograms(data.signals, self.vocabulary)

    def predict(self, data: Dataset) -> Prediction:
        return self.machine.classify(self.features(data))


@dataclass(frozen=True)
class PaperMethod(ThzMethod):
    own_settings = "least_points", "radius", "threshold"
    searches_what_is_shown = True

    keypoints: Keypoints
    words: int = 300
    penalty: float = 3.0

    def detect(
        self, view: SearchVolume, settings: ThzSettings, classifier: Classifier | None
    ) -> list[Cluster]:
        limits = settings.threshold, settings.radius, settings.least_points
        return keypoints.find_clusters(view, self.keypoints, *limits)

    def feature_set(self, classifier: Classifier) -> FeatureSet:
        def mean_descriptors(picture: Matrix, corners: Any) -> Matrix:
            """One for each size of window."""
            descriptors = keypoints.describe_cluster(self.keypoints, picture, corners)
            return np.array([each.mean(axis=0) for each in np.split(descriptors, len(WINDOWS))])

        # Pictures and descriptors are rounded to bytes, so the last bit of a sum can show.
        return FeatureSet(f"thz.{self.keypoints}", 1, blotches, mean_descriptors, tolerance=0.1)

    def prepare(self, data: Dataset) -> Dataset:
        return data.with_signals([cluster.descriptors for cluster in data.signals])

    def fit(self, data: Dataset) -> WordClassifier:
        from sklearn.cluster import MiniBatchKMeans
        from sklearn.svm import SVC

        pool = np.random.default_rng(0).permutation(np.concatenate(data.signals))[:MOST_DESCRIPTORS]
        means = MiniBatchKMeans(min(self.words, 1 + len(pool) // 4), random_state=0, n_init=1)
        vocabulary = means.fit(pool).cluster_centers_
        counted = data.with_signals(histograms(data.signals, vocabulary))
        machine = fit_features(
            lambda: SVC(C=self.penalty, class_weight="balanced"), counted, unknown=False
        )
        return WordClassifier(machine.classes, vocabulary, machine)
