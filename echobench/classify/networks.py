"""Small networks: a single one, or several that are calibrated on groups held out."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from echobench.classify.calibration import fit_temperature, held_out_scores
from echobench.classify.dataset import Names
from echobench.classify.estimators import Average, Chain, Estimator, Matrix, Standardise, freeze
from echobench.classify.splits import Rows

MEMBERS = 4
BATCH, FEWEST_STEPS = 256, 300
SCHEDULE = ((0.6, 3e-3), (0.3, 8e-4), (0.1, 1.5e-4))
"""Shares of the epochs, and their learning rates."""


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    penalty: float
    epochs: int


def standardised_network(layers: Any, seed: int = 0, **options: Any) -> Any:
    """A scikit-learn MLPClassifier that is given its features standardised."""
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), MLPClassifier(layers, random_state=seed, **options))


def fit_networks(
    recipe: Recipe, features: Matrix, truth: Rows, groups: Names, weights: Matrix
) -> Estimator:
    """Each is trained on all but one fold of the groups, and calibrated on that fold.

    `truth` holds class numbers from 0. A row counts as often as its weight says.
    """
    # A feature that hardly varied in training must not blow up when it varies later.
    scaler = Standardise(features.mean(axis=0), features.std(axis=0) + np.float32(0.01))
    scaled, rng, members = scaler(features), np.random.default_rng(0), []

    def score_fold(train: Rows, test: Rows) -> Matrix:
        members.append(_network(recipe, scaled[train], truth[train], weights[train], rng))
        return members[-1](scaled[test])

    scores, tested = held_out_scores(score_fold, truth, groups, MEMBERS)
    if len(members) < MEMBERS:
        # With so few groups, each one matters.
        members.append(_network(recipe, scaled, truth, weights, rng))
    temperature = fit_temperature(scores, truth[tested], weights[tested])
    cool = Standardise(np.zeros(1, np.float32), np.full(1, max(temperature, 0.5), np.float32))
    return Chain((scaler, Average(tuple(Chain((member, cool)) for member in members))))


def _network(
    recipe: Recipe, features: Matrix, truth: Rows, weights: Matrix, rng: np.random.Generator
) -> Estimator:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    batch = min(BATCH, len(truth))
    epochs = max(recipe.epochs, FEWEST_STEPS * batch / len(truth))
    network = MLPClassifier(
        recipe.hidden,
        alpha=recipe.penalty * batch / BATCH,
        batch_size=batch,
        warm_start=True,
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for share, rate in SCHEDULE:
            network.set_params(max_iter=max(round(share * epochs), 1), learning_rate_init=rate)
            network.fit(features, truth, sample_weight=weights.astype(np.float32))
    return freeze(network)
