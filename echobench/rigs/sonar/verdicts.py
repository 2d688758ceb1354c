"""Predictions that say so when a recording could not be classified."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from echobench.classify.confidence import Prediction
from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix


@dataclass(frozen=True, eq=False)
class Verdicts(Prediction):
    """A flawed recording is labelled `clipped` or `silent`, with no confidence in any class."""

    flaws: Names

    @classmethod
    def of(
        cls, classes: tuple[str, ...], probabilities: Matrix, known: NDArray[np.bool_],
        flaws: Sequence[str],
    ) -> Self:  # fmt: skip
        sound = (names := np.array(flaws, str)) == ""
        return cls(classes, probabilities * sound[:, None], known & sound, names)

    @property
    def best_labels(self) -> Names:
        return np.where(self.flaws == "", super().best_labels, self.flaws)

    @property
    def labels(self) -> Names:
        return np.where(self.flaws == "", super().labels, self.flaws)


def warn_of(flaws: Iterable[str]) -> None:
    for flaw, count in Counter(filter(None, flaws)).items():
        logging.getLogger(__name__).warning("%d %s pings are left out", count, flaw)
