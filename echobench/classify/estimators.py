"""Fitted estimators as plain arrays. `freeze` makes them from scikit-learn's."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.classify.stored import Stored

Matrix = NDArray[np.floating[Any]]
# A class for which no tree votes is unlikely, not impossible.
LEAST_VOTE = 1e-3


class Estimator(Stored, ABC):
    """One step from (example, feature) towards (example, class). A rig may add its own."""

    @abstractmethod
    def __call__(self, features: Matrix) -> Matrix:
        """A last step gives scores whose softmax is the probability of each class."""


@dataclass(frozen=True, eq=False)
class Chain(Estimator, kind="chain"):
    steps: tuple[Estimator, ...]

    def __call__(self, features: Matrix) -> Matrix:
        for step in self.steps:
            features = step(features)
        return features


@dataclass(frozen=True, eq=False)
class Standardise(Estimator, kind="standardise"):
    mean: Matrix
    scale: Matrix

    def __call__(self, features: Matrix) -> Matrix:
        return (features - self.mean) / self.scale


@dataclass(frozen=True, eq=False)
class Linear(Estimator, kind="linear"):
    weights: Matrix
    """(feature, output)"""
    bias: Matrix
    activation: str = "identity"

    def __call__(self, features: Matrix) -> Matrix:
        outputs: Matrix = features @ self.weights + self.bias
        if self.activation == "logistic":
            return np.asarray((1 + np.tanh(outputs / 2)) / 2)
        if self.activation == "relu":
            return np.maximum(outputs, 0)
        return np.tanh(outputs) if self.activation == "tanh" else outputs


@dataclass(frozen=True, eq=False)
class Average(Estimator, kind="average"):
    """An ensemble: the logarithm of its members' mean probability."""

    members: tuple[Estimator, ...]

    def __call__(self, features: Matrix) -> Matrix:
        mean = np.mean([softmax(member(features)) for member in self.members], axis=0)
        return np.asarray(np.log(mean + 1e-12))


@dataclass(frozen=True, eq=False)
class SupportVectors(Estimator, kind="support-vectors"):
    """One against one. A class scores its narrowest margin over the others."""

    vectors: Matrix
    weights: Matrix
    """(vector, pair of classes)"""
    bias: Matrix
    classes: int
    gamma: float
    """Of the Gaussian kernel; 0 for a linear one."""

    def __call__(self, features: Matrix) -> Matrix:
        if self.gamma:
            kernel = np.exp(-self.gamma * squared_distances(features, self.vectors))
        else:
            kernel = features @ self.vectors.T
        pairs = kernel @ self.weights + self.bias
        margins = np.full((len(features), self.classes, self.classes), np.inf)
        first, second = np.triu_indices(self.classes, 1)
        margins[:, first, second], margins[:, second, first] = pairs, -pairs
        return np.asarray(margins.min(axis=2))


@dataclass(frozen=True, eq=False)
class Trees(Estimator, kind="trees"):
    """The nodes of all trees, end to end. A tree, a forest or a boosted sum."""

    roots: NDArray[np.int32]
    columns: NDArray[np.int32]
    """The first class to which each tree's leaves add."""
    feature: NDArray[np.int32]
    """-1 at a leaf."""
    threshold: NDArray[np.float32]
    children: NDArray[np.int32]
    """(node, 2): where values up to the threshold go, and those over it. A leaf has its row."""
    leaves: NDArray[np.float32]
    baseline: NDArray[np.float32]
    votes: bool
    """Whether the sum is a probability, and not yet a score."""

    def __post_init__(self) -> None:
        nodes, leaf = len(self.feature), self.feature < 0
        onward, rows = self.children[~leaf], self.children[leaf]
        if not (
            self.threshold.shape == (nodes,)
            and self.children.shape == (nodes, 2)
            and self.roots.shape == self.columns.shape
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and ((onward > np.flatnonzero(~leaf)[:, None]) & (onward < nodes)).all()
            and ((rows >= 0) & (rows < len(self.leaves))).all()
            and 0 <= self.columns.min() <= self.columns.max()
            and self.columns.max() + self.leaves.shape[1] <= len(self.baseline)
        ):
            raise ValueError("its trees are broken")
        object.__setattr__(self, "_width", int(self.feature.max()) + 1)

    def __call__(self, features: Matrix) -> Matrix:
        from echobench.classify.descent import add_leaves

        if features.shape[1] < vars(self)["_width"]:
            raise ValueError(f"the trees need more than {features.shape[1]} features")
        sums = np.tile(self.baseline, (len(features), 1))
        trees, nodes = (self.roots, self.columns), (self.feature, self.threshold, self.children)
        add_leaves(_single(features), trees, nodes, self.leaves, sums)
        return np.log(sums + LEAST_VOTE) if self.votes else sums


def softmax(scores: Matrix) -> Matrix:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def squared_distances(these: Matrix, those: Matrix) -> Matrix:
    lengths = np.einsum("ij,ij->i", these, these)[:, None] + np.einsum("ij,ij->i", those, those)
    return np.asarray(np.maximum(lengths - 2 * these @ those.T, 0))


def freeze(fitted: Any, features: Matrix | None = None) -> Estimator:
    """The arrays of a fitted scikit-learn estimator. Scores are in the order of its `classes_`.

    It may be a Pipeline, StandardScaler, PCA, any linear classifier, SVC (rbf or linear),
    MLPClassifier, DecisionTree, RandomForest or ExtraTrees classifier, LightGBM's LGBMClassifier,
    or a VotingClassifier of those. An SVC whose gamma is "scale" needs the `features` of its fit.
    """
    match type(fitted).__name__:
        case "Pipeline":
            steps: list[Estimator] = []
            for _, step in fitted.steps:
                if steps and features is not None:
                    features = steps[-1](features)
                steps.append(freeze(step, features))
            return Chain(tuple(steps))
        case "VotingClassifier":
            return Average(tuple(freeze(each, features) for each in fitted.estimators_))
        case "StandardScaler":
            mean = fitted.mean_ if fitted.with_mean else 0
            return Standardise(_single(mean), _single(fitted.scale_ if fitted.with_std else 1))
        case "PCA":
            spread = np.sqrt(fitted.explained_variance_) if fitted.whiten else 1
            weights = fitted.components_.T / spread
            return Linear(_single(weights), _single(-fitted.mean_ @ weights))
        case "MLPClassifier":
            *hidden, last = zip(fitted.coefs_, fitted.intercepts_, strict=True)
            layers = (Linear(_single(w), _single(b), fitted.activation) for w, b in hidden)
            return Chain((*layers, _last_layer(*last)))
        case "SVC" if fitted.kernel in ("rbf", "linear"):
            return _support_vectors(fitted, _gamma(fitted, features))
        case "DecisionTreeClassifier" | "ExtraTreesClassifier" | "RandomForestClassifier":
            return _forest([each.tree_ for each in getattr(fitted, "estimators_", [fitted])])
        case "LGBMClassifier":
            return _boosted(fitted)
        case _ if hasattr(fitted, "coef_"):
            return _last_layer(np.atleast_2d(fitted.coef_).T, np.atleast_1d(fitted.intercept_))
    raise TypeError(f"{fitted} cannot be stored as arrays")


def fit_frozen(estimator: Any, features: Matrix, targets: Any) -> Estimator:
    from sklearn.exceptions import ConvergenceWarning

    # A limit on iterations is a choice of the method, not a fault that the user can mend.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return freeze(estimator.fit(features, targets), features)


def _single(values: Any) -> NDArray[np.float32]:
    return np.ascontiguousarray(values, np.float32)


def _indices(values: Any) -> NDArray[np.int32]:
    return np.asarray(values, np.int32)


def _last_layer(weights: Matrix, bias: Matrix) -> Linear:
    """With two classes scikit-learn scores only the second."""
    if weights.shape[1] == 1:
        weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
    return Linear(_single(weights), _single(bias))


def _gamma(svc: Any, features: Matrix | None) -> float:
    """As scikit-learn documents it. The value that it used is private."""
    if svc.kernel == "linear":
        return 0.0
    if svc.gamma == "auto":
        return 1 / int(svc.n_features_in_)
    if svc.gamma != "scale":
        return float(svc.gamma)
    if features is None:
        raise TypeError(f"{svc} scales its kernel by the features of its fit: pass those too")
    variance = float(np.var(features, dtype=float))
    return 1 / (int(svc.n_features_in_) * variance) if variance else 1.0


def _support_vectors(svc: Any, gamma: float) -> SupportVectors:
    count = len(svc.classes_)
    owner = np.repeat(np.arange(count), svc.n_support_)
    dual, pairs = svc.dual_coef_, combinations(range(count), 2)
    weights = np.array([(owner == i) * dual[j - 1] + (owner == j) * dual[i] for i, j in pairs]).T
    sign = -1 if count == 2 else 1
    vectors, bias = _single(svc.support_vectors_), _single(sign * svc.intercept_)
    return SupportVectors(vectors, _single(sign * weights), bias, count, gamma)


def _forest(trees: list[Any]) -> Trees:
    tables = []
    for tree in trees:
        left, right = tree.children_left, tree.children_right
        feature = np.where(left < 0, -1, tree.feature)
        tables.append((feature, tree.threshold, left, right, tree.value[:, 0] / len(trees)))
    return _joined(tables, np.zeros(len(trees)), np.zeros(trees[0].value.shape[2]), votes=True)


def _boosted(fitted: Any) -> Trees:
    model, classes = fitted.booster_.dump_model(), len(fitted.classes_)
    tables = [_flattened(tree["tree_structure"]) for tree in model["tree_info"]]
    # The classes take turns to get a tree. Of two, only the second is scored.
    scored = model["num_tree_per_iteration"]
    columns = classes - scored + np.arange(len(tables)) % scored
    return _joined(tables, columns, np.zeros(classes), votes=False)


def _flattened(root: dict[str, Any]) -> list[Any]:
    """A LightGBM tree's features, thresholds, left and right children, and values."""
    nodes, rows = [root], []
    for node in nodes:
        if "leaf_value" in node:
            rows.append((-1, 0.0, 0, 0, [node["leaf_value"]]))
        else:
            rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, [0]))
            nodes += node["left_child"], node["right_child"]
    return list(zip(*rows, strict=True))


def _joined(tables: list[Any], columns: Any, baseline: Any, votes: bool) -> Trees:
    sizes = np.array([len(table[0]) for table in tables])
    roots = sizes.cumsum() - sizes
    feature, threshold, left, right, values = map(np.concatenate, zip(*tables, strict=True))
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    leaves, rows = np.unique(_single(values[feature < 0]), axis=0, return_inverse=True)
    children[feature < 0] = rows.reshape(-1, 1)
    # Rounded down, a threshold divides single-precision features exactly as it did.
    rounded = _single(threshold)
    rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    roots, columns, feature, children = map(_indices, (roots, columns, feature, children))
    return Trees(roots, columns, feature, rounded, children, leaves, _single(baseline), votes)
