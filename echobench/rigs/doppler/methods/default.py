"""The default method, for I/Q or for ready-made range-Doppler maps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Average, Estimator, Matrix, freeze, softmax
from echobench.classify.features import FeatureSet, Signals
from echobench.classify.networks import Recipe, fit_networks
from echobench.classify.prediction import Prediction
from echobench.errors import InputError
from echobench.process.doppler.maps import CUTOUT_ROWS, map_features
from echobench.rigs.doppler.examples import as_signals, is_iq
from echobench.rigs.doppler.methods.gaits import GAIT_FEATURES, fit_gaits

RECIPE = Recipe((128, 64), 0.3, 10)


@dataclass(frozen=True, eq=False)
class MapClassifier(Classifier, kind="doppler.maps"):
    classes: tuple[str, ...]
    shape: tuple[int, ...]
    estimator: Estimator

    def predict(self, data: Dataset) -> Prediction:
        probabilities = softmax(self.estimator(self.features(data)))
        return Prediction(self.classes, probabilities, np.ones(len(data), bool))

    def features(self, data: Dataset) -> Matrix:
        if is_iq(data) or _maps(data).shape[1:] != self.shape:
            raise InputError(f"the model was trained on maps of {self.shape}, and these are not")
        return _in_batches(map_features, data.signals)


def _peaks_in_noise(random: np.random.Generator) -> Signals:
    """A cut-out and a whole map, whose features differ."""
    maps = []
    for rows, columns in (11, 31), (20, 24):
        down, across = np.ogrid[:rows, :columns]
        peak = 300 * np.exp(-((down - rows // 2 - 0.3) ** 2) - (across - columns // 2) ** 2 / 5)
        maps.append(10 * np.log10([peak + random.exponential(size=peak.shape)], dtype=np.float32))
    return tuple(maps)


MAP_FEATURES = FeatureSet(
    "doppler.maps", 1, _peaks_in_noise, lambda *maps: np.hstack([*map(map_features, maps)])
)


class DefaultMethod(Method):
    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return MAP_FEATURES if isinstance(classifier, MapClassifier) else GAIT_FEATURES

    def prepare(self, data: Dataset) -> Dataset:
        if is_iq(data):
            return as_signals(data)
        if _maps(data).ndim != 3:
            raise InputError("signals must be complex I/Q, or real maps (N, rows, columns) in dB")
        if not (finite := np.isfinite(data.signals).all(axis=(1, 2))).all():
            raise InputError(f"map {finite.argmin()} holds values that are not finite")
        return data

    def fit(self, data: Dataset) -> Classifier:
        if len(data.classes) < 2:
            raise InputError(
                f"training takes two classes or more, and there are {len(data.classes)}"
            )
        if len({np.iscomplexobj(signal) for signal in data.signals}) > 1:
            raise InputError("I/Q and maps cannot share a model")
        return fit_gaits(data) if is_iq(data) else _fit_maps(data)


def _fit_maps(data: Dataset) -> MapClassifier:
    from sklearn.ensemble import HistGradientBoostingClassifier

    maps, truth = _maps(data), np.searchsorted(data.classes, data.labels)
    # Going the other way mirrors a range-Doppler map.
    views = [maps, maps[..., ::-1]] if maps.shape[1] <= CUTOUT_ROWS else [maps]
    features = np.concatenate([_in_batches(map_features, view) for view in views])
    truth, groups = np.tile(truth, len(views)), np.tile(data.groups, len(views))
    weights = len(truth) / np.bincount(truth)[truth] / len(data.classes)
    trees = HistGradientBoostingClassifier(
        learning_rate=0.12,
        max_iter=150,
        max_bins=64,
        max_features=0.1,
        l2_regularization=1,
        min_samples_leaf=min(20, 1 + len(truth) // 20),
        early_stopping=False,
        random_state=0,
    ).fit(features, truth)
    networks = fit_networks(RECIPE, features, truth, groups, weights)
    return MapClassifier(data.classes, maps.shape[1:], Average((freeze(trees), networks)))


def _maps(data: Dataset) -> NDArray[Any]:
    if not isinstance(data.signals, np.ndarray):
        raise InputError("the maps differ in shape: they cannot share a model")
    return data.signals


def _in_batches(function: Callable[[Matrix], Matrix], maps: Matrix) -> Matrix:
    step = max(1, 500_000 // maps[0].size)
    return np.concatenate([function(maps[n : n + step]) for n in range(0, len(maps), step)])
