"""What a classifier says of each example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echobench.classify.dataset import UNKNOWN, Names
from echobench.classify.estimators import Matrix


@dataclass(frozen=True, eq=False)
class Prediction:
    classes: tuple[str, ...]
    probabilities: Matrix
    """(example, class), given that the example is of a taught kind."""
    known: NDArray[np.bool_]
    flaws: Names | None = None
    """Why an example could not be classified, such as `clipped`, or "". A flaw is its label."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        probabilities = np.concatenate([each.probabilities for each in parts])
        return cls(parts[0].classes, probabilities, np.concatenate([each.known for each in parts]))

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.classes, self.probabilities[rows], self.known[rows])

    def with_flaws(self, flaws: ArrayLike) -> Self:
        """A flawed example has no confidence in any class."""
        names = np.asarray(flaws, str)
        sound = names == ""
        probabilities = self.probabilities * sound[:, None]
        return type(self)(self.classes, probabilities, self.known & sound, names)

    @property
    def best_labels(self) -> Names:
        """The likeliest class, even where the label is `unknown`."""
        return self._unless_flawed(np.array(self.classes)[self.probabilities.argmax(axis=1)])

    @property
    def labels(self) -> Names:
        return self._unless_flawed(np.where(self.known, self.best_labels, UNKNOWN))

    def _unless_flawed(self, labels: Names) -> Names:
        return labels if self.flaws is None else np.where(self.flaws == "", labels, self.flaws)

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
