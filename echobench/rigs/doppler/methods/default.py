"""The default method, for I/Q or for ready-made range-Doppler maps."""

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
            raise InputError(
                f"the model was trained on maps of {self.shape}, and these are not: use another"
            )
        return _features_of(data.signals)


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
            raise InputError(
                "signals must be recordings (N, samples), or real maps (N, rows, columns) in dB"
            )
        if not (finite := np.isfinite(data.signals).all(axis=(1, 2))).all():
            raise InputError(
                f"map {finite.argmin()} holds values that are not finite: leave it out"
            )
        return data

    def fit(self, data: Dataset) -> Classifier:
        count = len(data.classes)
        if count < 2:
            raise InputError(
                f"training takes two classes or more, and there are {count}: add another"
            )
        if len({np.iscomplexobj(signal) for signal in data.signals}) > 1:
            raise InputError("I/Q and maps cannot share a model: train one for each")
        return fit_gaits(data) if is_iq(data) else _fit_maps(data)


def _fit_maps(data: Dataset) -> MapClassifier:
    try:
        from lightgbm import LGBMClassifier
    except OSError as error:
        raise InputError(
            f"training on maps needs OpenMP: install libgomp1, or libomp on macOS ({error})"
        ) from None

    maps, truth = _maps(data), np.searchsorted(data.classes, data.labels)
    # Going the other way mirrors a range-Doppler map.
    views = [maps, maps[..., ::-1]] if maps.shape[1] <= CUTOUT_ROWS else [maps]
    features = np.concatenate([_features_of(view) for view in views])
    truth, groups = np.tile(truth, len(views)), np.tile(data.groups, len(views))
    weights = len(truth) / np.bincount(truth)[truth] / len(data.classes)
    trees = LGBMClassifier(
        learning_rate=0.12,
        n_estimators=150,
        max_bin=64,
        feature_fraction_bynode=0.1,
        reg_lambda=1,
        min_child_samples=min(20, 1 + len(truth) // 20),
        random_state=0,
        n_jobs=1,  # On a busy machine, its threads spend their time waiting for each other.
        force_col_wise=True,
        verbose=-1,
    ).fit(features, truth)
    networks = fit_networks(RECIPE, features, truth, groups, weights)
    return MapClassifier(data.classes, maps.shape[1:], Average((freeze(trees), networks)))


def _maps(data: Dataset) -> NDArray[Any]:
    if not isinstance(data.signals, np.ndarray):
        raise InputError("the maps differ in shape: they cannot share a model. Crop them alike")
    return data.signals


def _features_of(maps: Matrix) -> Matrix:
    step = max(1, 500_000 // maps[0].size)
    return np.concatenate([map_features(maps[n : n + step]) for n in range(0, len(maps), step)])
