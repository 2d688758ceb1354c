"""Folds that keep each group on one side, so that a score is about groups that were not seen."""

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import Names

Rows = NDArray[np.intp]


def grouped_folds(
    labels: Names, groups: Names, folds: int = 5, seed: int = 0
) -> list[tuple[Rows, Rows]]:
    """The (training, test) rows of each fold. Every example is tested once.

    Each class is spread over the folds as evenly as its groups allow. With fewer groups than
    `folds` there are fewer folds, and with a single group there is none.
    """
    group_of, class_of = (np.unique(names, return_inverse=True)[1] for names in (groups, labels))
    shares = np.zeros((group_of.max() + 1, class_of.max() + 1))
    np.add.at(shares, (group_of, class_of), 1)
    shares /= shares.sum(axis=0)
    if (folds := min(folds, len(shares))) < 2:
        return []
    shuffled = np.random.default_rng(seed).permutation(len(shares))
    # Large groups go first, while there is room to balance them; like sizes stay shuffled.
    sizes = np.floor(np.log2(shares.max(axis=1)))[shuffled]
    held, fold_of = np.zeros((folds, shares.shape[1])), np.empty(len(shares), int)
    for group in shuffled[np.argsort(-sizes, kind="stable")]:
        fold_of[group] = fold = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[fold] += shares[group]
    tested = [fold_of[group_of] == fold for fold in range(folds)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested if test.any()]
