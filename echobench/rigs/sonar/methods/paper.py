"""The method of Kroh, Simon and Rupitsch: five pings about a known range, and a 10-5-5-3 network.

L-BFGS stands in for their scaled conjugate gradients.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from echobench.acquire.runfile.reader import Indices
from echobench.classify.classifiers import Classifier, FeatureClassifier, Method, fit_features
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix
from echobench.classify.features import FeatureSet
from echobench.classify.networks import standardised_network
from echobench.classify.prediction import Prediction
from echobench.errors import InputError
from echobench.process.sonar.chirp import Real, Sonar
from echobench.process.sonar.health import find_flaw
from echobench.process.sonar.matched import correlate
from echobench.process.sonar.spectra import REGION_S, paper_features
from echobench.rigs.sonar import probe
from echobench.rigs.sonar.examples import NO_TARGET, PASS_LENGTH, Passes, SonarScan, each_example

FEATURES = {"FSP": slice(None, -1), "FTS": slice(-1, None), "FC": slice(None)}
HIDDEN = (10, 5, 5, 3)
PENALTIES = {"FSP": 10.0, "FTS": 0.01, "FC": 10.0}
"""On the weights. The paper gives none: these did best on a simulated campaign of their own."""
EXTRA_DELAY_S = (REGION_S, 10e-3)
TARGETS = 6
"""One pass in so many is used again for a no-target example, which balances the classes."""


def paper_passes(scan: SonarScan, points: Indices, seed: int) -> tuple[Indices, Real, Any]:
    """The points of each example, the range of each region, and whether it is a late one.

    As in the paper, a no-target example lies a random time after a target's echo.
    """
    if scan.plan.target_range is None or not len(passes := scan.passes(points)):
        raise InputError(
            f"the paper's method needs target_range in the plan, and {PASS_LENGTH} finished "
            "positions in a row along y"
        )
    rng, ranges = np.random.default_rng(seed), scan.target_ranges_m[passes]
    again = rng.permutation(len(passes))[: len(passes) // TARGETS]
    shortest, longest = np.array(EXTRA_DELAY_S) * scan.sonar.speed_m_per_s / 2
    room = scan.plan.listen.range - shortest / 2 - ranges[again].max(axis=1, initial=0)
    again, room = again[room > shortest], room[room > shortest]
    later = ranges[again] + rng.uniform(shortest, np.minimum(room, longest))[:, None]
    late = np.arange(len(passes) + len(again)) >= len(passes)
    return np.vstack([passes, passes[again]]), np.vstack([ranges, later]), late


def paper_examples(scan: SonarScan, read: Any, points: Indices, seed: int = 0) -> Dataset:
    """`read(points)` gives their recordings. Only the no-target examples come labelled."""
    passes, ranges, late = paper_passes(scan, points, seed)
    labels = np.where(late, NO_TARGET, "")
    return scan.dataset(Passes(read, passes), labels, range_m=ranges, points=passes)


@dataclass(frozen=True, eq=False)
class PaperClassifier(Classifier, kind="sonar.paper"):
    classes: tuple[str, ...]
    network: FeatureClassifier

    def predict(self, data: Dataset) -> Prediction:
        return self.network.predict(_flattened(data)).with_flaws(data.extras["flaw"])

    def features(self, data: Dataset) -> Matrix:
        return np.asarray(_flattened(data).signals)


def _flattened(data: Dataset) -> Dataset:
    """With the features of a pass's pings end to end."""
    if not isinstance(data.signals, np.ndarray):
        raise InputError("the paper's method takes one chirp at a time")
    return data.with_signals(data.signals.reshape(len(data), -1))


@dataclass(frozen=True)
class PaperMethod(Method):
    feature: str

    def feature_set(self, classifier: Classifier) -> FeatureSet:
        compute = partial(self._features, sonar=probe.SONAR, range_m=probe.RANGE_M)
        return FeatureSet(f"sonar.{self.feature.lower()}", 1, probe.ping, compute)

    def _features(self, ping: Real, sonar: Sonar, range_m: float) -> Real:
        return paper_features(correlate(ping, sonar), sonar, range_m)[FEATURES[self.feature]]

    def prepare(self, data: Dataset) -> Dataset:
        """(example, ping, feature)"""
        rows, flaws = [], []
        for pings, _, sonar, full_scale, ranges, _ in each_example(data):
            if not (sonar and len(pings) == PASS_LENGTH and (ranges > 0).all()):
                raise InputError(
                    "the paper's method needs passes of five pings, their chirp and range_m"
                )
            pairs = zip(pings, ranges, strict=True)
            rows.append([self._features(ping, sonar, r) for ping, r in pairs])
            flaws.append(max(find_flaw(ping, full_scale) for ping in pings))
        features = np.array(rows)
        return replace(data, signals=features, extras={**data.extras, "flaw": np.array(flaws)})

    def fit(self, data: Dataset) -> PaperClassifier:
        data = _flattened(data)[data.extras["flaw"] == ""]
        if not len(data):
            raise InputError("every pass is clipped or silent")
        shaped = partial(standardised_network, HIDDEN, activation="tanh")
        make = partial(shaped, solver="lbfgs", alpha=PENALTIES[self.feature], max_iter=400)
        network = fit_features(make, data, calibration_folds=0, unknown=False)
        return PaperClassifier(data.classes, network)
