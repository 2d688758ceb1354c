"""Whether an example is of any taught kind. A novelty score over 1 makes it an outlier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix, softmax, squared_distances
from echobench.classify.splits import Rows
from echobench.classify.stored import Stored

MOST_AXES, MOST_PROTOTYPES, NEIGHBOURS = 32, 300, 5


@dataclass(frozen=True, eq=False)
class Novelty(Stored, kind="novelty", former_kind="tof.familiar"):
    """The score is the distance to the nearest prototype of a class, in that prototype's limits.

    Prototypes are taught examples. Limits come from how far they lie from other specimens.
    """

    former_fields: ClassVar[Mapping[str, str]] = {"reaches": "limits"}

    prototypes: tuple[Matrix, ...]
    """For each class, (prototype, axis)."""
    limits: Matrix | tuple[Matrix, ...]
    """For each class, one limit, or one to a prototype."""
    scale: Matrix | float = 1.0
    axes: Matrix | None = None
    """(feature, axis). With `scale`, they make the spread within a class about 1 on each axis."""

    @classmethod
    def by_class(
        cls, features: Matrix, truth: Rows, groups: Names, keep: float = 0.99, margin: float = 1.25
    ) -> Self:
        """A class's limit is `margin` times the distance within which `keep` of its examples have
        a neighbour from another group. `truth` holds class numbers from 0."""
        members, within = _by_class(features, truth)
        scale = (within.std(axis=0) + 0.05 * features.std(axis=0) + 1e-12).astype(np.float32)
        rng, prototypes, limits = np.random.default_rng(0), [], []
        for rows in members:
            probes = rng.permutation(rows)[: 10 * MOST_PROTOTYPES]
            places = (features[probes] / scale).astype(np.float32)
            nearest = _to_other_groups(places, groups[probes]).min(axis=1)
            prototypes.append(places[:MOST_PROTOTYPES])
            limits.append(margin * np.quantile(nearest, keep) if len(rows) > 1 else np.inf)
        return cls(tuple(prototypes), np.array(limits), scale)

    @classmethod
    def by_prototype(cls, features: Matrix, truth: Rows, groups: Names) -> Self:
        """A prototype's limit is the mean distance of its nearest neighbours from other groups.

        This suits classes with a few views that scatter widely, such as glare. One limit for the
        whole class would be set by those, and would then let in most other classes.
        """
        members, within = _by_class(features, truth)
        axes, rng = _whitened_axes(features, within), np.random.default_rng(0)
        prototypes, limits = [], []
        for rows in members:
            kept = rng.permutation(rows)[:MOST_PROTOTYPES]
            prototypes.append((features[kept] @ axes).astype(np.float32))
            distances = np.sort(_to_other_groups(prototypes[-1], groups[kept]))
            count = np.clip(np.isfinite(distances).sum(axis=1).min(), 1, NEIGHBOURS)
            limits.append((distances[:, :count].mean(axis=1) + 1e-6).astype(np.float32))
        return cls(tuple(prototypes), tuple(limits), axes=axes)

    def score(self, features: Matrix, classes: Rows) -> Matrix:
        """Of each example, against the class that is given for it."""
        places = features / self.scale if self.axes is None else features / self.scale @ self.axes
        squares = np.empty(len(features))
        for number in np.unique(classes):
            rows, limits = classes == number, np.maximum(self.limits[number], 1e-6)
            distances = squared_distances(places[rows], self.prototypes[number])
            squares[rows] = (distances / limits**2).min(axis=1)
        return np.sqrt(squares)


def outlier_class_score(scores: Matrix, limit: float, examples: Rows) -> Matrix:
    """The novelty score from an estimator whose last class was taught on made-up outliers.

    `limit` is of that class's probability. It rises if the likeliest class had few `examples`.
    """
    return np.asarray(softmax(scores)[:, -1] / (limit + (0.97 - limit) / examples))


def _by_class(features: Matrix, truth: Rows) -> tuple[list[Rows], Matrix]:
    """The rows of each class, and every example's offset from its class's mean."""
    members = [np.flatnonzero(truth == number) for number in range(truth.max() + 1)]
    within = [features[rows] - features[rows].mean(axis=0) for rows in members]
    return members, np.concatenate(within)


def _to_other_groups(places: Matrix, groups: Names) -> Matrix:
    """(place, prototype) distances, infinite within a group. Prototypes are the first places."""
    distances = np.sqrt(squared_distances(places, places[:MOST_PROTOTYPES]))
    apart = groups[:, None] != groups[:MOST_PROTOTYPES]
    if not apart.any(axis=1).all():
        apart = np.eye(len(places), apart.shape[1]) == 0
    return np.where(apart, distances, np.inf)


def _whitened_axes(features: Matrix, within: Matrix) -> Matrix:
    """Whiten the spread within the classes, and keep the axes along which most is left."""
    variances, directions = np.linalg.eigh(np.cov(within.T))
    # The fewer the examples, the more directions look narrow by chance.
    least = (0.05 + len(variances) / len(features)) * variances.mean() + 1e-9
    whiten = directions / np.sqrt(variances + least)
    widest = np.linalg.eigh(whiten.T @ np.cov(features.T) @ whiten)[1][:, -MOST_AXES:]
    return np.asarray(whiten @ widest, np.float32)
