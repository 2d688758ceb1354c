"""Whether a patch is like the taught patches of its material."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix, squared_distances
from echobench.classify.stored import Stored

MOST_AXES, MOST_PROTOTYPES, NEIGHBOURS = 32, 300, 5


@dataclass(frozen=True, eq=False)
class Familiar(Stored, kind="tof.familiar"):
    """Each taught patch has a reach of its own: as far as its nearest patches on other specimens.

    One limit for a whole material would be set by its glare and its dark views, which scatter
    widely, and would then let in most other materials.
    """

    axes: Matrix
    """(trait, axis). Along each axis, the spread within a material is about 1."""
    prototypes: tuple[Matrix, ...]
    reaches: tuple[Matrix, ...]

    @classmethod
    def fit(cls, traits: Matrix, truth: NDArray[np.intp], groups: Names) -> Self:
        """`truth` holds class numbers from 0."""
        members = [np.flatnonzero(truth == number) for number in range(truth.max() + 1)]
        axes, random = _axes(traits, members), np.random.default_rng(0)
        kept = [random.permutation(rows)[:MOST_PROTOTYPES] for rows in members]
        prototypes = tuple((traits[rows] @ axes).astype(np.float32) for rows in kept)
        return cls(axes, prototypes, tuple(map(_reaches, prototypes, (groups[r] for r in kept))))

    def strangeness(self, traits: Matrix, classes: NDArray[np.intp]) -> Matrix:
        """The distance of each patch from the class given for it, in reaches."""
        places, squares = traits @ self.axes, np.empty(len(traits))
        for number in np.unique(classes):
            distances = squared_distances(places[classes == number], self.prototypes[number])
            squares[classes == number] = (distances / self.reaches[number] ** 2).min(axis=1)
        return np.sqrt(squares)


def _axes(traits: Matrix, members: list[NDArray[np.intp]]) -> Matrix:
    """Whiten the spread within the classes, and keep the axes along which most is left."""
    within = np.concatenate([traits[rows] - traits[rows].mean(axis=0) for rows in members])
    variances, directions = np.linalg.eigh(np.cov(within.T))
    # The fewer the patches, the more directions look narrow by chance.
    least = (0.05 + len(variances) / len(traits)) * variances.mean() + 1e-9
    whiten = directions / np.sqrt(variances + least)
    widest = np.linalg.eigh(whiten.T @ np.cov(traits.T) @ whiten)[1][:, -MOST_AXES:]
    return np.asarray(whiten @ widest, np.float32)


def _reaches(places: Matrix, groups: Names) -> Matrix:
    apart = groups[:, None] != groups
    if not apart.any():
        apart = ~np.eye(len(places), dtype=bool)
    distances = np.sort(np.where(apart, np.sqrt(squared_distances(places, places)), np.inf))
    nearest = distances[:, : np.clip(apart.sum(axis=1).min(), 1, NEIGHBOURS)]
    return np.asarray(nearest.mean(axis=1) + 1e-6, np.float32)
