"""An audit of a data set and a model: what is unbalanced, what leaks, and where the errors lie."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import Dataset, Names, in_order
from echobench.classify.estimators import Matrix
from echobench.classify.metrics import tsne
from echobench.classify.prediction import Prediction
from echobench.classify.splits import Rows, grouped_folds
from echobench.errors import InputError
from echobench.model import Table

Parts = Mapping[str, Dataset]
MAPPED_OF_EACH = 500
EVERY = 6
"""A leaky split tests every sixth example, as the MAFAT challenge's baseline does."""


def leaky_and_honest(data: Dataset, sites: Names | None) -> tuple[Rows, Rows, Rows]:
    """Training rows; test rows from the same groups; and test rows from other sites, or, if the
    sites cannot be parted with every class on both sides, from other groups."""
    for names in (data.groups,) if sites is None else (sites, data.groups):
        for rest, honest in grouped_folds(data.labels, names, 4):
            leaky, training = rest[::EVERY], np.delete(rest, slice(None, None, EVERY))
            if all(set(data.labels[rows]) >= set(data.classes) for rows in (training, honest)):
                return training, leaky, honest
    raise InputError("an honest split takes two tracks or recordings of each class, or more")


def mean_auc(labels: Names, probabilities: Matrix, classes: Sequence[str]) -> float | None:
    """Of each class that is present against the others present. None if there is only one."""
    from sklearn.metrics import roc_auc_score

    columns = [number for number, name in enumerate(classes) if name in labels]
    if len(columns) < 2:
        return None
    among = probabilities[:, columns].astype(float) + 1e-30
    among /= among.sum(axis=1, keepdims=True)
    areas = [roc_auc_score(labels == classes[c], among[:, n]) for n, c in enumerate(columns)]
    return float(np.mean(areas))


@dataclass(frozen=True, eq=False)
class Part:
    """Examples, and what the model makes of them."""

    data: Dataset
    prediction: Prediction
    leaking: list[str]
    """Its groups that the model was trained on."""

    def table(self, facets: Sequence[str]) -> Table:
        extras = self.data.extras
        columns = {facet: extras[facet].astype(str) for facet in facets if facet in extras}
        by = {
            facet: {value: self._scores(values == value) for value in in_order(values)}
            for facet, values in columns.items()
        }
        groups = {"groups": len(set(self.data.groups)), "leaking_groups": self.leaking}
        return {**self._scores(np.ones(len(self.data), bool)), **groups, "by": by}

    def _scores(self, chosen: Any) -> Table:
        labels, chances = self.data.labels[chosen], self.prediction.probabilities[chosen]
        known = labels != ""
        right = (self.prediction.best_labels[chosen] == labels)[known]
        counts = Counter(np.where(known, labels, "unlabelled").tolist())
        return {
            "examples": dict(sorted(counts.items())),
            "auc": mean_auc(labels[known], chances[known], self.prediction.classes),
            "accuracy": float(right.mean()) if len(right) else None,
        }


class Audit:
    """`parts` are of the data, and under TEST a set from outside it. `taught` are the groups that
    the classifier was trained on, and `facets` name extras."""

    def __init__(
        self, classifier: Classifier, taught: list[str], parts: Parts, facets: Sequence[str]
    ) -> None:
        self.classifier, self.facets = classifier, facets
        self.parts = {
            name: Part(data, classifier.predict(data), np.intersect1d(data.groups, taught).tolist())
            for name, data in parts.items()
            if len(data)
        }

    def to_json(self) -> Table:
        return {
            name: {"data": part.data.origin, **part.table(self.facets)}
            for name, part in self.parts.items()
        }

    def draw(self, png: Path) -> None:
        from echobench.classify.plots import save_audit

        save_audit(self.to_json(), self.facets, self._map(), png)

    def _map(self) -> tuple[Matrix, Names, NDArray[np.bool_], Names]:
        """Some examples' t-SNE places, their labels, whether they are wrong, and their parts."""
        rng, columns = np.random.default_rng(0), []
        for name, part in self.parts.items():
            rows = np.sort(rng.permutation(len(part.data))[:MAPPED_OF_EACH])
            labels = np.where(part.data.labels == "", "unlabelled", part.data.labels)[rows]
            wrong = (labels != part.prediction.best_labels[rows]) & (labels != "unlabelled")
            features = self.classifier.features(part.data[rows])
            columns.append((features, labels, wrong, np.full(len(rows), name)))
        features, labels, wrong, parts = map(np.concatenate, zip(*columns, strict=True))
        rows, places = tsne(features)
        return places, labels[rows], wrong[rows], parts[rows]
