"""The default for I/Q: is anything there, and if so, whose gait is it?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import Dataset, Names
from echobench.classify.estimators import Estimator, Matrix, freeze, softmax
from echobench.classify.features import FeatureSet, Signals
from echobench.classify.networks import Recipe, fit_networks
from echobench.classify.novelty import Novelty
from echobench.classify.pooling import evidence, pool, vote
from echobench.classify.prediction import Prediction
from echobench.classify.splits import Rows
from echobench.errors import InputError
from echobench.process.doppler.gait import SUMMARY, gait_features
from echobench.process.doppler.presence import presence_features
from echobench.process.doppler.spectra import FRAME, SEGMENT, Complex, doppler_power, segment_frames
from echobench.process.doppler.tracking import Line, track_body
from echobench.rigs.doppler.examples import Grid, is_iq

EMPTY = "empty"
RECIPE = Recipe((96, 32), 1.5, 8)
NOISE_DB = 4.0
"""A class whose lines are mostly weaker than this is an empty scene, whatever its name."""
FAINT_DB, CLEAR_DB = 7.0, 12.0
"""Lines stronger than the second are also learnt under noise, down to the first."""
COPIES_TO_A_CLASS, MOST_COPIES = 7000, 12
"""The fewer examples a class has, the more noisy copies are made of each."""
MISS_COST = 1.5
"""Over that of a false alarm. Movement varies more than stillness, so it gets fewer votes."""
STRENGTH_EDGES_DB = (5.5, 9, 13, 18, 25)


class Spectra(NamedTuple):
    """Segments, and what has been made of them."""

    segments: Complex
    power: Matrix
    line: Line


def spectra_of(segments: Complex) -> Spectra:
    power = doppler_power(segment_frames(segments))
    return Spectra(segments, power, track_body(power))


def walker(random: np.random.Generator) -> Signals:
    """One segment of a body that surges as it recedes, and a limb that swings about it."""
    stride = np.sin(2 * np.pi * 3.7 * np.arange(SEGMENT) / SEGMENT)
    body, limb = (np.exp(-2j * np.pi * np.cumsum(0.06 + swing * stride)) for swing in (0.01, 0.07))
    noise = random.normal(size=(SEGMENT, 2)) @ [1, 1j]
    return (np.array([4 * body + limb + noise], np.complex64),)


def _gait_and_presence(segments: Complex) -> Matrix:
    seen = spectra_of(segments)
    gait = gait_features(seen.line)
    return np.hstack([gait, gait[:, SUMMARY], presence_features(*seen)])


GAIT_FEATURES = FeatureSet("doppler.gait", 1, walker, _gait_and_presence)


@dataclass(frozen=True, eq=False)
class GaitClassifier(Classifier, kind="doppler.gait"):
    """The features of presence also describe the site, so they have no say in whose gait it is."""

    classes: tuple[str, ...]
    grid: Grid
    gaits: Estimator | None
    """Over the classes other than `empty`, if there are several."""
    novelty: Novelty
    empty: str = ""
    """The class that stands for an empty scene, if any."""
    presence: Estimator | None = None

    def predict(self, data: Dataset) -> Prediction:
        """An example that is several segments long is judged by all of them."""
        parts = [(rows, self.classify(spectra_of(each))) for rows, each in self._batches(data)]
        rows = np.concatenate([rows for rows, _ in parts])
        segments = Prediction.join([each for _, each in parts])
        if len(rows) == len(data):
            return segments
        pooled = [self._pooled(each) for each in _by_example(segments.probabilities, rows)]
        return replace(vote(segments, rows, len(data)), probabilities=np.array(pooled))

    def classify(self, spectra: Spectra) -> Prediction:
        features = gait_features(spectra.line)
        probabilities = softmax(self.gaits(features)) if self.gaits else np.ones((len(features), 1))
        known = self.novelty.score(features[:, SUMMARY], probabilities.argmax(axis=1)) <= 1
        if self.presence:
            votes = self.presence(presence_features(*spectra))
            present = softmax(votes + np.log([1, MISS_COST]))[:, 1:]
            probabilities = self._joined(present, probabilities)
            known |= present[:, 0] < 0.5
        return Prediction(self.classes, probabilities, known)

    def features(self, data: Dataset) -> Matrix:
        parts = [(rows, gait_features(spectra_of(each).line)) for rows, each in self._batches(data)]
        rows, features = map(np.concatenate, zip(*parts, strict=True))
        return np.array([each.mean(axis=0) for each in _by_example(features, rows)])

    def _pooled(self, probabilities: Matrix) -> Matrix:
        if len(probabilities) == 1:
            return np.asarray(probabilities[0])
        if not self.empty:
            return pool(evidence(probabilities).mean(axis=0), len(probabilities))
        # Whoever passes may be in the beam for only a few segments of a long recording.
        moving = np.delete(probabilities, self.classes.index(self.empty), axis=1)
        present, few = moving.sum(axis=1) + 1e-9, min(3, len(moving))
        mean = np.average(evidence(moving / present[:, None]), axis=0, weights=present)
        most = np.convolve(present, np.ones(few) / few, "valid").max()
        return np.asarray(self._joined(np.array([[most]]), pool(mean, present.sum())[None])[0])

    def _joined(self, present: Matrix, gaits: Matrix) -> Matrix:
        present = np.minimum(present, 1)
        return np.insert(present * gaits, self.classes.index(self.empty), 1 - present[:, 0], axis=1)

    def _batches(self, data: Dataset) -> Iterator[tuple[Rows, Complex]]:
        if not is_iq(data):
            raise InputError("the model was trained on I/Q, and these are maps: train one on maps")
        return self.grid.batches(data)


def fit_gaits(data: Dataset) -> GaitClassifier:
    grid, rng, clean, noisy = Grid.suited_to(data), np.random.default_rng(0), [], []
    _, truth, counts = np.unique(data.labels, return_inverse=True, return_counts=True)
    copies = np.clip(np.rint(COPIES_TO_A_CLASS / counts), 1, MOST_COPIES).astype(int)[truth]
    for rows, segments in grid.batches(data):
        line = (seen := spectra_of(segments)).line
        clean.append((rows, line.strength_db, gait_features(line), presence_features(*seen)))
        again = np.repeat(np.arange(len(rows)), copies[rows] * (line.strength_db > CLEAR_DB))
        if len(again):
            line = spectra_of(_drowned(seen, again, rng)).line
            noisy.append((rows[again], line.strength_db, gait_features(line)))

    rows, strengths, _, scenes = map(np.concatenate, zip(*clean, strict=True))
    empty, presence = _empty_class(data.labels[rows], strengths), None
    if empty:
        presence = _fit_presence(scenes, data.labels[rows] != empty)

    parts = [part[:3] for part in clean] + noisy
    rows, strengths, features = map(np.concatenate, zip(*parts, strict=True))
    moving = data.labels[rows] != empty
    features, groups = features[moving], data.groups[rows[moving]]
    truth = np.unique(data.labels[rows[moving]], return_inverse=True)[1]
    weights = balance(truth, np.digitize(strengths[moving], STRENGTH_EDGES_DB))
    gaits = fit_networks(RECIPE, features, truth, groups, weights) if truth.any() else None
    novelty = Novelty.by_class(features[:, SUMMARY], truth, groups, margin=1.5)
    return GaitClassifier(data.classes, grid, gaits, novelty, empty, presence)


def balance(truth: Rows, level: Rows) -> Matrix:
    """Weights under which the classes are equal, and equal at each level of SNR, so that a clean
    signal is no evidence of a class."""
    counts = np.zeros((truth.max() + 1, level.max() + 1))
    np.add.at(counts, (truth, level), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    weights = (shares.mean(axis=0) / (shares + 0.02))[truth, level]
    weights /= np.bincount(truth, weights)[truth]
    return np.asarray(weights / weights.mean())


def _drowned(seen: Spectra, rows: Rows, rng: np.random.Generator) -> Complex:
    """Those segments, under enough white noise to bring their lines a random way to FAINT_DB."""
    loss_db = np.sqrt(rng.random(len(rows))) * (seen.line.strength_db[rows] - FAINT_DB)
    floor = np.median(seen.power[rows, ::4], axis=(1, 2)) / np.log(2) / (3 / 8 * FRAME)
    spread = np.sqrt(floor * (10 ** (loss_db / 10) - 1) / 2).astype(np.float32)
    noise = rng.standard_normal((len(rows), 2 * seen.segments.shape[1]), np.float32)
    return np.asarray(seen.segments[rows] + spread[:, None] * noise.view(np.complex64))


def _empty_class(labels: Names, strengths_db: Matrix) -> str:
    typical = {str(name): np.median(strengths_db[labels == name]) for name in np.unique(labels)}
    faintest = min(typical, key=typical.__getitem__)
    return EMPTY if EMPTY in typical else faintest * bool(typical[faintest] < NOISE_DB)


def _fit_presence(features: Matrix, present: NDArray[np.bool_]) -> Estimator:
    from sklearn.ensemble import ExtraTreesClassifier

    leaf = int(np.clip(min(present.sum(), (~present).sum()) // 10, 1, 10))
    forest = ExtraTreesClassifier(
        100, min_samples_leaf=leaf, max_features=0.3, class_weight="balanced", random_state=0
    )
    return freeze(forest.fit(features, present))


def _by_example(values: NDArray[Any], rows: Rows) -> list[NDArray[Any]]:
    return np.split(values, 1 + np.flatnonzero(np.diff(rows)))
