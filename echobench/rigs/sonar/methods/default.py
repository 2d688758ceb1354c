"""The default method: find every echo, name each one, and pool a target's echoes over a pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from echobench.classify.classifiers import Classifier, FeatureClassifier, Method, fit_features
from echobench.classify.dataset import Dataset, Names
from echobench.classify.estimators import Matrix
from echobench.classify.features import FeatureSet
from echobench.classify.networks import standardised_network
from echobench.classify.pooling import evidence, pool, vote
from echobench.classify.prediction import Prediction
from echobench.errors import InputError
from echobench.process.sonar.chirp import Real, Sonar, Sweep
from echobench.process.sonar.echoes import Echoes, Rows, find_echoes, link
from echobench.process.sonar.health import SILENT, find_flaw
from echobench.process.sonar.matched import correlate, likeness
from echobench.rigs.sonar import probe
from echobench.rigs.sonar.examples import NO_TARGET, PASS_LENGTH, Example, each_example, warn_of
from echobench.rigs.sonar.methods.blind import BLIND_FEATURES, BlindClassifier, fit_blind

TARGET_REACH_M = 0.1
"""A target's echo comes from no farther than this from the range that the plan gives."""
LEAST_LIKENESS = 0.3
MISSED = -1.5
"""The logarithm of the odds on a target, from a ping in which it has no echo."""


class Heard(NamedTuple):
    """A prepared example whose chirp is known."""

    sweep: Sweep
    pings: tuple[Echoes, ...]
    flaws: tuple[str, ...]
    range_m: Real

    @property
    def flaw(self) -> str:
        """A pass is classified if any of its pings can be."""
        return self.flaws[0] if all(self.flaws) else ""


def listen(recording: Real, sonar: Sonar, full_scale: float) -> tuple[Echoes, str]:
    """A ping's echoes and its flaw. A flawed ping has no echoes."""
    echoes = find_echoes(correlate(recording, sonar), sonar)
    flaw = find_flaw(recording, full_scale) or ("" if echoes.heard else SILENT)
    return echoes.within(np.inf, 0) if flaw else echoes, flaw


ECHO_FEATURES = FeatureSet(
    "sonar.echoes", 1, probe.ping, lambda ping: listen(ping, probe.SONAR, np.inf)[0].features
)


def hear(example: Example, sonar: Sonar) -> Heard:
    pings, flaws = [], []
    for recording in example.pings:
        echoes, flaw = listen(recording, sonar, example.full_scale)
        pings.append(echoes.within(*example.gate_m))
        flaws.append(flaw)
    return Heard(sonar.sweep, tuple(pings), tuple(flaws), example.range_m)


def pool_track(each: Prediction, track: Rows, pings: int) -> Prediction:
    """One answer for a target, from its echoes in some of so many pings."""
    missed = MISSED * (pings - len(track)) * (np.array(each.classes) != NO_TARGET)
    mean = (evidence(each.probabilities[track]).sum(axis=0) + missed) / pings
    pooled = pool(mean[None], min(pings, PASS_LENGTH))
    return replace(vote(each[track], np.zeros_like(track), 1), probabilities=pooled)


@dataclass(frozen=True, eq=False)
class EchoClassifier(Classifier, kind="sonar.echoes"):
    former_fields: ClassVar[Mapping[str, str]] = {"namers": "by_chirp"}

    classes: tuple[str, ...]
    sweeps: tuple[tuple[float, float, float], ...]
    by_chirp: tuple[FeatureClassifier, ...]
    """Of single echoes, one for each chirp. They may know `no-target` even if `classes` do not."""

    def for_chirp(self, sweep: Sweep) -> FeatureClassifier:
        for taught, classifier in zip(self.sweeps, self.by_chirp, strict=True):
            if max(abs(one / other - 1) for one, other in zip(taught, sweep, strict=True)) < 1e-4:
                return classifier
        raise InputError(f"the model knows a chirp of {self._chirps}, not one of {sweep}")

    def predict(self, data: Dataset) -> Prediction:
        examples = self._heard(data.signals)
        probabilities = np.full((len(examples), len(self.classes)), 1e-9)
        known = np.zeros(len(examples), bool)
        for row, example in enumerate(examples):
            if not example.flaw:
                odds, known[row] = self._likeliest_target(example)
                probabilities[row] += [odds.get(name, 0.0) for name in self.classes]
                known[row] &= max(odds, key=odds.__getitem__) in self.classes
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        flaws = [each.flaw for each in examples]
        return Prediction(self.classes, probabilities, known).with_flaws(flaws)

    def features(self, data: Dataset) -> Matrix:
        """Of each example's strongest echo."""
        width = max(classifier.width for classifier in self.by_chirp)
        rows = np.zeros((len(data), width), np.float32)
        for row, example in zip(rows, self._heard(data.signals), strict=True):
            if len((echoes := example.pings[0]).range_m):
                row[: echoes.features.shape[1]] = echoes.features[_loudness(echoes).argmax()]
        return rows

    def _likeliest_target(self, example: Heard) -> tuple[dict[str, float], bool]:
        classifier = self.for_chirp(example.sweep)
        if not (tracks := link(example.pings)):
            return {NO_TARGET: 1.0}, True
        each = classifier.classify(np.concatenate([ping.features for ping in example.pings]))
        pooled = [pool_track(each, track, example.flaws.count("")) for track in tracks]
        target = pooled[0]
        if NO_TARGET in each.classes:
            nothing = each.classes.index(NO_TARGET)
            target = min(pooled, key=lambda one: one.probabilities[0, nothing] / one.confidence[0])
        odds = dict(zip(each.classes, target.probabilities[0].tolist(), strict=True))
        return odds, bool(target.known[0] or target.best_labels[0] == NO_TARGET)

    def _heard(self, examples: Sequence[Heard | Example]) -> list[Heard]:
        unnamed = [each for each in examples if isinstance(each, Example)]
        sweep = self._recognised_chirp(unnamed) if unnamed else Sweep(*self.sweeps[0])
        return [
            hear(each, Sonar(each.rate_hz, sweep)) if isinstance(each, Example) else each
            for each in examples
        ]

    def _recognised_chirp(self, examples: Sequence[Example]) -> Sweep:
        """Recordings that do not name their chirp must show one of the model's."""
        some = [each for each in examples[:: 1 + len(examples) // 30] if np.ptp(each.pings[0])]
        sweeps, rate = [Sweep(*each) for each in self.sweeps], min(e.rate_hz for e in examples)
        if not all(each.rate_hz > 0 for each in examples):
            raise InputError("this model needs sample_rate_hz with the signals")
        # A narrowband chirp is like a part of a wideband one, so the widest is tried first.
        for sweep in sorted(sweeps, key=lambda each: -each.bandwidth_hz):
            if max(sweep[:2]) < rate / 2:
                alike = [likeness(each.pings[0], Sonar(each.rate_hz, sweep)) for each in some]
                if max(alike, default=1) > LEAST_LIKENESS:
                    return sweep
        raise InputError(
            f"the model knows a chirp of {self._chirps}, which these signals do not show: "
            "train a model on this sonar's own recordings"
        )

    @property
    def _chirps(self) -> str:
        return " or ".join(str(Sweep(*each)) for each in self.sweeps)


@dataclass(frozen=True)
class DefaultMethod(Method):
    calibration_folds: int = 2

    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return BLIND_FEATURES if isinstance(classifier, BlindClassifier) else ECHO_FEATURES

    def prepare(self, data: Dataset) -> Dataset:
        """Recordings with an unknown chirp stay whole: what to measure in them is learnt."""
        heard = [hear(each, each.sonar) if each.sonar else each for each in each_example(data)]
        return data.with_signals(heard)

    def fit(self, data: Dataset) -> Classifier:
        named = [isinstance(each, Heard) for each in data.signals]
        if not any(named):
            return fit_blind(data)
        if not all(named):
            raise InputError("some signals name their chirp and some do not: train on one kind")
        warn_of(flaw for each in data.signals for flaw in each.flaws)
        if not set(data.classes) - {NO_TARGET}:
            raise InputError(f"every example is {NO_TARGET}: training takes a target too")
        sweeps = tuple(dict.fromkeys(each.sweep for each in data.signals))
        by_chirp = tuple(self._fit_chirp(data, sweep) for sweep in sweeps)
        return EchoClassifier(data.classes, sweeps, by_chirp)

    def _fit_chirp(self, data: Dataset, sweep: Sweep) -> FeatureClassifier:
        echoes = _single_echoes(data[np.array([each.sweep == sweep for each in data.signals])])
        make = partial(standardised_network, (128, 64), alpha=0.02, tol=1e-3, n_iter_no_change=8)
        classifier = fit_features(make, echoes, calibration_folds=self.calibration_folds)
        assert classifier.novelty
        # Prototypes rounded to half their class's spread serve as well, and compress to a sixth.
        rounded = tuple(np.round(2 * each) / 2 for each in classifier.novelty.prototypes)
        return replace(classifier, novelty=replace(classifier.novelty, prototypes=rounded))


def _single_echoes(data: Dataset) -> Dataset:
    """The target's echo gets its example's label, and every other one is `no-target`."""
    features, labels, groups = [], list[Names](), []
    for example, label, group in zip(data.signals, data.labels, data.groups, strict=True):
        for echoes, range_m in zip(example.pings, example.range_m, strict=True):
            near = ~(np.abs(echoes.range_m - range_m) > TARGET_REACH_M)
            chosen = np.zeros(len(near), bool)
            if near.any():
                chosen[np.where(near, _loudness(echoes), -np.inf).argmax()] = True
            features.append(echoes.features)
            labels.append(np.where(chosen, label, NO_TARGET))
            groups += [group] * len(near)
    echoes = Dataset.of(np.concatenate(features), np.concatenate(labels), np.array(groups, str))
    if missing := set(data.classes) - {NO_TARGET, *echoes.classes}:
        raise InputError(f"no example of {min(missing)} has an echo that can be used")
    # A room has more echoes than its targets do.
    idle = np.flatnonzero(echoes.labels == NO_TARGET)
    surplus = np.random.default_rng(0).permutation(idle)[max(len(echoes) - len(idle), 500) :]
    return echoes[np.delete(np.arange(len(echoes)), surplus)]


def _loudness(echoes: Echoes) -> Real:
    return np.asarray(echoes.level_db - 40 * np.log10(echoes.range_m))
