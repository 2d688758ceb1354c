"""Folds that keep each group on one side, so that a score is about groups that were not seen."""

import warnings

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import Names

Rows = NDArray[np.intp]


def grouped_folds(
    labels: Names | Rows, groups: Names, folds: int = 5, seed: int = 0
) -> list[tuple[Rows, Rows]]:
    """The (training, test) rows of each fold. Every example is tested once.

    Each class is spread over the folds as evenly as its groups allow. With fewer groups than
    `folds` there are fewer folds, and with a single group there is none.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    largest_class = np.unique(labels, return_counts=True)[1].max()
    folds = min(folds, len(set(groups)), largest_class)
    if folds < 2:
        return []
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    # It warns of a class with fewer examples than there are folds, which callers allow for.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [split for split in splitter.split(labels, labels, groups) if len(split[1])]
