"""What the ToF methods share: they classify an example's parts, and can map a whole frame."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix
from echobench.classify.pooling import owners_of, vote
from echobench.classify.prediction import Prediction
from echobench.process.tof.history import History
from echobench.process.tof.regions import Numbers
from echobench.rigs.tof.examples import Example


class MaterialMap(NamedTuple):
    probabilities: Matrix
    """(rows, columns, class); zeros where there is no answer."""
    labels: NDArray[np.int16]
    """The number of each pixel's class, or -1 for unknown."""

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros((*shape, 1)), np.full(shape, -1, np.int16))


class MaterialClassifier(Classifier):
    least_confidence: ClassVar[float] = 0.0
    speckled: ClassVar[bool] = False
    """Whether its map is too uneven to part a surface by its labels."""

    @property
    @abstractmethod
    def frames(self) -> int:
        """How many it looks at."""

    @abstractmethod
    def classify(self, parts: Matrix) -> Prediction:
        """Each patch or pixel on its own."""

    @abstractmethod
    def map(self, example: Example, history: History, segments: Numbers) -> MaterialMap: ...

    def predict(self, data: Dataset) -> Prediction:
        parts = Prediction.join([self.classify(each) for each in data.signals])
        voted = vote(parts, owners_of(data.signals), len(data))
        return replace(voted, known=voted.known & (voted.confidence >= self.least_confidence))
