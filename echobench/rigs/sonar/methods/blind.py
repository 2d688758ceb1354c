"""The default method for a sonar whose chirp is unknown.

Labs have many pings of few set-ups, and a flexible model learns the set-ups. So the main voice is
a plain one: each class's own mean and spread of the echo's course in time. A linear discriminant
and trees add to it, and take over only if groups held out show that they do clearly better.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from echobench.classify.calibration import fit_temperature, held_out_scores
from echobench.classify.classifiers import Classifier, FeatureClassifier
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Estimator, Matrix, freeze
from echobench.classify.features import FeatureSet
from echobench.classify.novelty import Novelty
from echobench.classify.pooling import owners_of, vote
from echobench.classify.prediction import Prediction
from echobench.classify.splits import Rows
from echobench.errors import InputError
from echobench.process.sonar import blind
from echobench.process.sonar.blind import IN_TIME, Scales, blind_features
from echobench.process.sonar.chirp import sound_speed
from echobench.process.sonar.health import SILENT, find_flaw
from echobench.rigs.sonar import probe
from echobench.rigs.sonar.examples import FEWEST_SAMPLES, MOST_SAMPLES, Example, warn_of

MIXES = ((1.0, 0.05, 0.2), (0.0, 0.1, 0.5), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
"""The weights of the Gaussians, the discriminant and the trees. The first is the usual one."""
FOLDS = 3
LEAST_VARIANCE = 0.5
"""Added to each class's, as a share of the whole's: a new set-up differs more than pings do."""
FAINT = 0.02
"""A recording with this much of the faintest taught one's swing is silent."""


def _probe_features(ping: Matrix) -> Matrix:
    return blind_features([ping], [probe.SONAR.rate_hz], Scales(21e3, 149e3, 0.23e-3))


BLIND_FEATURES = FeatureSet("sonar.blind", 1, probe.ping, _probe_features)


@dataclass(frozen=True, eq=False)
class Gaussians(Estimator, kind="sonar.gaussians"):
    """Of the first features. They are far from independent, and count as ten."""

    means: Matrix
    variances: Matrix

    def __call__(self, features: Matrix) -> Matrix:
        squares = (features[:, None, : self.means.shape[1]] - self.means) ** 2 / self.variances
        return np.asarray(-10 * (squares + np.log(self.variances)).mean(axis=2) / 2)


@dataclass(frozen=True, eq=False)
class Mix(Estimator, kind="sonar.mix"):
    members: tuple[Estimator, ...]
    weights: tuple[float, ...]

    def __call__(self, features: Matrix) -> Matrix:
        return np.tensordot(self.weights, [member(features) for member in self.members], 1)


@dataclass(frozen=True, eq=False)
class BlindClassifier(Classifier, kind="sonar.blind"):
    former_fields: ClassVar[Mapping[str, str]] = {"namer": "pings"}

    classes: tuple[str, ...]
    rate_hz: float
    """Assumed of signals that give none; 0 if the taught ones gave none either."""
    scales: tuple[float, float, float]
    faintest: float
    pings: FeatureClassifier
    direct_s: float
    """So much of each recording is the sonar hearing itself."""

    def predict(self, data: Dataset) -> Prediction:
        examples = self._gated(data.signals)
        each = self.pings.classify(self._features(examples, slice(None)))
        owners = owners_of(example.pings for example in examples)
        flaws = np.array([f for example in examples for f in _flaws(example, self.faintest)])
        sound, numbers = flaws == "", np.arange(len(examples))
        first_flaws = flaws[np.searchsorted(owners, numbers)]
        voted = vote(each[sound], owners[sound], len(examples))
        return voted.with_flaws(np.where(np.isin(numbers, owners[sound]), "", first_flaws))

    def features(self, data: Dataset) -> Matrix:
        return self._features(self._gated(data.signals), slice(1))

    def _gated(self, examples: Sequence[Any]) -> list[Example]:
        if not all(isinstance(each, Example) for each in examples):
            raise InputError("the model was trained on another sonar, whose chirp is unknown")
        return [_gated(each, self.rate_hz, self.direct_s) for each in examples]

    def _features(self, examples: Sequence[Example], pings: slice) -> Matrix:
        recordings, rates = _pings(examples, pings)
        needed_hz = 2 * self.scales[1]
        if min(rates) < needed_hz * (1 - 1e-9):
            raise InputError(f"the model needs a sample rate of {needed_hz:,.0f} Hz or more")
        return blind_features(recordings, rates, Scales(*self.scales))


def fit_blind(data: Dataset) -> BlindClassifier:
    if len({math.isnan(each.rate_hz) for each in data.signals}) > 1:
        raise InputError("some signals give sample_rate_hz and some do not")
    rate = float(np.nan_to_num(data.signals[0].rate_hz))
    few = data.signals[:: 1 + len(data) // 200]
    direct_s = blind.direct_sound_s(*_pings([_gated(each, rate, 0.0) for each in few], slice(1)))
    examples = [_gated(each, rate, direct_s) for each in data.signals]
    recordings, rates = _pings(examples, slice(None))
    flaws = [flaw for example in examples for flaw in _flaws(example, 0.0)]
    warn_of(flaws)
    owners = owners_of(each.pings for each in data.signals)
    pings = Dataset.of(recordings, data.labels[owners], data.groups[owners], rate=rates)
    pings = pings[np.array(flaws) == ""]
    if len(classes := pings.classes) < 2:
        raise InputError("training takes two classes or more that are neither clipped nor silent")
    if len(pings) <= len(classes):
        raise InputError("training takes more than one ping of each class")
    some = pings[:: 1 + len(pings) // 200]
    scales = blind.measure_scales(some.signals, some.extras["rate"].tolist())
    features = blind_features(pings.signals, pings.extras["rate"].tolist(), scales)
    truth = np.searchsorted(classes, pings.labels)
    weights, temperature = _choose(features, truth, pings)
    mix = Mix(_members(features, truth), weights)
    novelty = Novelty.by_class(features, truth, pings.groups)
    classifier = FeatureClassifier(classes, features.shape[1], mix, temperature, novelty)
    faintest = float(min(map(np.ptp, pings.signals)))
    return BlindClassifier(classes, rate, scales, faintest, classifier, direct_s)


def _choose(features: Matrix, truth: Rows, pings: Dataset) -> tuple[tuple[float, ...], float]:
    """The mix, and the temperature that calibrates it on groups held out."""

    def score_fold(train: Rows, test: Rows) -> Matrix:
        members = _members(features[train], truth[train])
        return np.stack([member(features[test]) for member in members], axis=2)

    by_member, tested = held_out_scores(score_fold, truth, pings.groups, FOLDS)
    if not len(tested):
        return MIXES[0], 1.0
    scores = np.tensordot(MIXES, by_member, (1, 2))
    group = np.unique(pings.groups[tested], return_inverse=True)[1]
    right = np.array([np.bincount(group, each.argmax(axis=1) == truth[tested]) for each in scores])
    gains = (right - right[0]) / np.bincount(group)
    doubt = 2 * gains.std(axis=1) / np.sqrt(max(group.max(), 1))
    best = int((gains.mean(axis=1) - doubt).argmax())
    return MIXES[best], fit_temperature(scores[best], truth[tested])


def _members(features: Matrix, truth: Rows) -> tuple[Estimator, ...]:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    classes = [features[truth == number, :IN_TIME] for number in range(truth.max() + 1)]
    least = LEAST_VARIANCE * features[:, :IN_TIME].var(axis=0) + 1e-9
    gaussians = Gaussians(
        np.array([each.mean(axis=0) for each in classes]),
        np.array([each.var(axis=0) + least for each in classes]),
    )
    even = np.full(len(classes), 1 / len(classes))
    linear = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", 0.1, even))
    trees = ExtraTreesClassifier(50, min_samples_leaf=2, class_weight="balanced", random_state=0)
    # A class of one example has no spread of its own, and needs none.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return gaussians, freeze(linear.fit(features, truth)), freeze(trees.fit(features, truth))


def _gated(example: Example, taught_rate: float, direct_s: float) -> Example:
    """With no rate to go by, a sample counts as a second."""
    rate = example.rate_hz if taught_rate and example.rate_hz > 0 else taught_rate or 1.0
    if not taught_rate and example.gate_m != (0, math.inf):
        raise InputError("nearest_m and farthest_m need sample_rate_hz")
    first, last = (min(2 * each / sound_speed() * rate, MOST_SAMPLES) for each in example.gate_m)
    pings = example.pings[:, int(first) : int(last)][:, round(direct_s * rate) :]
    if pings.shape[1] < FEWEST_SAMPLES // 2:
        raise InputError("a recording ends before any echo is due")
    return example._replace(pings=pings, rate_hz=rate)


def _pings(examples: Sequence[Example], pings: slice) -> tuple[list[Any], list[float]]:
    pairs = [(recording, each.rate_hz) for each in examples for recording in each.pings[pings]]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _flaws(example: Example, faintest: float) -> list[str]:
    return [
        SILENT if np.ptp(each) < FAINT * faintest else find_flaw(each, example.full_scale)
        for each in example.pings
    ]
