"""A decision tree in the manner of C4.5: split by entropy, pruned by a pessimistic error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echobench.classify.classifiers import FeatureClassifier
from echobench.classify.dataset import Names
from echobench.classify.estimators import Matrix, Trees, freeze
from echobench.classify.prediction import Prediction
from echobench.classify.stored import Stored
from echobench.errors import InputError

CONFIDENCE, LEAST_LEAF = 0.25, 2
"""J48's defaults."""
MISSING = -1e30
"""A missing value counts as lower than any other."""


@dataclass(frozen=True, eq=False)
class Tree(Stored, kind="tof.tree"):
    attributes: tuple[str, ...]
    classifier: FeatureClassifier

    @classmethod
    def fit(cls, attributes: Sequence[str], table: Matrix, labels: Names) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        classes, truth = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"training takes two classes or more, and there are {len(classes)}")
        tree = DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=LEAST_LEAF, random_state=0
        ).fit(np.nan_to_num(table, nan=MISSING), truth)
        _prune(tree.tree_)
        frozen = FeatureClassifier(tuple(classes.tolist()), len(attributes), freeze(tree))
        return cls(tuple(attributes), frozen)

    def classify(self, table: Matrix) -> Prediction:
        return self.classifier.classify(np.nan_to_num(table, nan=MISSING))

    def lines(self) -> Iterator[str]:
        """As Weka prints a tree, with the share of its class at each leaf."""
        nodes = self.classifier.estimator
        assert isinstance(nodes, Trees)
        pending = [(0, -1, "")]
        while pending:
            node, depth, test = pending.pop()
            line = "|   " * depth + test
            if nodes.feature[node] < 0:
                shares = nodes.leaves[nodes.children[node, 0]]
                yield f"{line}: {self.classifier.classes[shares.argmax()]} ({shares.max():.0%})"
                continue
            if test:
                yield line
            name, (low, high) = self.attributes[nodes.feature[node]], nodes.children[node]
            for child, sign in (high, ">"), (low, "<="):
                pending.append((child, depth + 1, f"{name} {sign} {nodes.threshold[node]:.7g}"))


def _prune(tree: Any) -> None:
    """A subtree becomes a leaf if the upper confidence limit of its errors is no lower."""
    from scipy.special import betaincinv

    count = tree.n_node_samples
    wrong = np.rint(count * (1 - tree.value[:, 0].max(axis=1)))
    errors = count * betaincinv(wrong + 1, count - wrong, 1 - CONFIDENCE)
    left, right = tree.children_left, tree.children_right
    # Children come after their parents, so backwards is from the leaves up.
    for node in np.flatnonzero(left >= 0)[::-1]:
        if (below := errors[left[node]] + errors[right[node]]) < errors[node]:
            errors[node] = below
        else:
            left[node] = right[node] = -1
