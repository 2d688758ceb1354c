"""How sure a label is, and whether an example is of any taught kind at all."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import UNKNOWN, Names
from echobench.classify.estimators import Matrix, softmax, squared_distances
from echobench.classify.stored import Stored

TEMPERATURES = np.geomspace(0.01, 100, 141)
MOST_PROTOTYPES = 300


@dataclass(frozen=True, eq=False)
class Prediction:
    classes: tuple[str, ...]
    probabilities: Matrix
    """(example, class), given that the example is of a taught kind."""
    known: NDArray[np.bool_]

    @property
    def best_labels(self) -> Names:
        """The likeliest class, even where the label is `unknown`."""
        return np.asarray(np.array(self.classes)[self.probabilities.argmax(axis=1)])

    @property
    def labels(self) -> Names:
        return np.where(self.known, self.best_labels, UNKNOWN)

    @property
    def confidence(self) -> Matrix:
        """The probability of the best label."""
        return np.asarray(self.probabilities.max(axis=1))

    def to_json(self) -> dict[str, Any]:
        return {
            "labels": self.labels.tolist(),
            "best_labels": self.best_labels.tolist(),
            "confidence": self.confidence.tolist(),
            "classes": list(self.classes),
            "probabilities": self.probabilities.tolist(),
        }


def fit_temperature(scores: Matrix, truth: NDArray[np.intp]) -> float:
    """The divisor that makes softmax(scores / divisor) fit held-out `truth` (class numbers) best.

    By the rule of succession, n right answers in a row are worth (n + 1) / (n + 2), not 1.
    """
    count, classes = scores.shape
    targets = np.full(scores.shape, 1 / (count + 2) / (classes - 1))
    targets[np.arange(count), truth] = (count + 1) / (count + 2)
    # Brier's loss is bounded, so a few wild mistakes cannot make every answer unsure.
    losses = [((softmax(scores / t) - targets) ** 2).sum() for t in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(losses)])


@dataclass(frozen=True, eq=False)
class Novelty(Stored, kind="novelty"):
    """An example is known if it lies as near to its class as that class's specimens lie to
    each other. Distances are in units of the spread within the classes."""

    scale: Matrix
    prototypes: tuple[Matrix, ...]
    limits: Matrix

    @classmethod
    def fit(
        cls, features: Matrix, truth: NDArray[np.intp], groups: Names,
        keep: float = 0.99, margin: float = 1.25,
    ) -> Self:  # fmt: skip
        """The limit is `margin` times the distance within which `keep` of a class's examples
        have a neighbour from another group. `truth` holds class numbers from 0."""
        members = [np.flatnonzero(truth == number) for number in range(truth.max() + 1)]
        within = np.concatenate([features[rows] - features[rows].mean(axis=0) for rows in members])
        scale = (within.std(axis=0) + 0.05 * features.std(axis=0) + 1e-12).astype(np.float32)
        rng, prototypes, limits = np.random.default_rng(0), [], []
        for rows in members:
            probes = rng.permutation(rows)[: 10 * MOST_PROTOTYPES]
            kept = probes[:MOST_PROTOTYPES]
            prototypes.append((features[kept] / scale).astype(np.float32))
            distances = np.sqrt(squared_distances(features[probes] / scale, prototypes[-1]))
            apart = groups[probes, None] != groups[kept]
            if not apart.any(axis=1).all():
                apart = probes[:, None] != kept
            nearest = np.where(apart, distances, np.inf).min(axis=1)
            limits.append(margin * np.quantile(nearest, keep) if len(rows) > 1 else np.inf)
        return cls(scale, tuple(prototypes), np.array(limits))

    def strangeness(self, features: Matrix, classes: NDArray[np.intp]) -> Matrix:
        """The distance of each example from the class given for it, over that class's limit."""
        distances = np.empty(len(features))
        for number in np.unique(classes):
            rows = classes == number
            squares = squared_distances(features[rows] / self.scale, self.prototypes[number])
            distances[rows] = np.sqrt(squares.min(axis=1))
        return np.asarray(distances / np.maximum(self.limits[classes], 1e-6))
