"""An audit of a data set and a model: what is unbalanced, what leaks, and where the errors lie."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echobench.classify.classifiers import Classifier
from echobench.classify.confidence import Prediction
from echobench.classify.dataset import Dataset, Names
from echobench.classify.estimators import Matrix
from echobench.classify.metrics import roc_curve, tsne
from echobench.classify.splits import Rows, grouped_folds
from echobench.errors import InputError

EVERY = 6
"""A leaky split tests every sixth example, as the MAFAT challenge's baseline does."""
MAPPED_OF_EACH = 500
TEST = "test"
Table = dict[str, Any]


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
    columns = [number for number, name in enumerate(classes) if name in labels]
    if len(columns) < 2:
        return None
    among = probabilities[:, columns].astype(float) + 1e-30
    among /= among.sum(axis=1, keepdims=True)
    curves = (roc_curve(labels == classes[c], among[:, n]) for n, c in enumerate(columns))
    return float(np.mean([np.trapezoid(hits, false) for false, hits in curves]))


@dataclass(frozen=True, eq=False)
class Part:
    """Examples, and what the model makes of them."""

    data: Dataset
    prediction: Prediction
    leaking: list[str]
    """Its groups that the model was trained on."""

    def table(self, facets: Sequence[str]) -> Table:
        by = {
            facet: {value: self._scores(values == value) for value in _in_order(values)}
            for facet in facets
            if facet in self.data.extras
            for values in [self.data.extras[facet].astype(str)]
        }
        groups = {"groups": len(set(self.data.groups)), "leaking_groups": self.leaking}
        return {**self._scores(np.ones(len(self.data), bool)), **groups, "by": by}

    def _scores(self, chosen: Any) -> Table:
        labels, chances = self.data.labels[chosen], self.prediction.probabilities[chosen]
        known = labels != ""
        right = (self.prediction.best_labels[chosen] == labels)[known]
        return {
            "examples": dict(
                sorted(Counter(np.where(known, labels, "unlabelled").tolist()).items())
            ),
            "auc": mean_auc(labels[known], chances[known], self.prediction.classes),
            "accuracy": float(right.mean()) if len(right) else None,
        }


@dataclass(frozen=True, eq=False)
class Audit:
    classifier: Classifier
    parts: Mapping[str, Part]
    """The parts of the data, and under TEST a set from outside it."""
    facets: Sequence[str]

    @classmethod
    def of(
        cls, classifier: Classifier, taught: Collection[str], parts: Mapping[str, Dataset],
        facets: Sequence[str],
    ) -> "Audit":  # fmt: skip
        """`taught` are the groups that the classifier was trained on; `facets` name extras."""
        judged = {
            name: Part(
                data, classifier.predict(data), sorted(set(data.groups.tolist()) & set(taught))
            )
            for name, data in parts.items()
            if len(data)
        }
        return cls(classifier, judged, facets)

    def to_json(self) -> Table:
        return {
            name: {"data": part.data.origin, **part.table(self.facets)}
            for name, part in self.parts.items()
        }

    def draw(self, png: Path) -> None:
        """Balance and AUC by each facet, beside a t-SNE map with errors and test points marked."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        tables = self.to_json()
        facets = [f for f in self.facets if any(f in table["by"] for table in tables.values())]
        with rc_context({"text.parse_math": False}):
            figure = Figure(figsize=(16, max(7, 2.6 * len(facets))), dpi=100, layout="constrained")
            figure.suptitle("     ".join(_headlines(tables)))
            grid = figure.add_gridspec(len(facets) or 1, 3, width_ratios=[1, 1, 1.6])
            names = sorted({name for table in tables.values() for name in table["examples"]})
            colours = {name: f"C{n}" for n, name in enumerate(names)} | {"unlabelled": "teal"}
            for row, facet in enumerate(facets):
                by_part = {name: table["by"].get(facet, {}) for name, table in tables.items()}
                panes = figure.add_subplot(grid[row, 0]), figure.add_subplot(grid[row, 1])
                _draw_facet(*panes, facet, by_part, colours)
            self._draw_map(figure.add_subplot(grid[:, 2 if facets else slice(None)]), colours)
            figure.savefig(png)

    def _draw_map(self, axes: Any, colours: Mapping[str, str]) -> None:
        rng, columns = np.random.default_rng(0), []
        for name, part in self.parts.items():
            rows = np.sort(rng.permutation(len(part.data))[:MAPPED_OF_EACH])
            labels = np.where(part.data.labels == "", "unlabelled", part.data.labels)[rows]
            wrong = (labels != part.prediction.best_labels[rows]) & (labels != "unlabelled")
            features = self.classifier.features(part.data[rows])
            columns.append((features, labels, wrong, np.full(len(rows), name)))
        features, *marks = map(np.concatenate, zip(*columns, strict=True))
        rows, places = tsne(features)
        labels, wrong, parts = (each[rows] for each in marks)
        for name, marker in zip(self.parts, ".s^D", strict=False):
            for label in np.unique(labels[parts == name]):
                here = places[(parts == name) & (labels == label)]
                look = {"marker": marker, "s": 16, "color": colours[label], "linewidths": 0}
                axes.scatter(*here.T, **look, label=f" {label}, {name}")
        ring = {"facecolors": "none", "edgecolors": "red", "linewidths": 0.7, "s": 50}
        axes.scatter(*places[wrong].T, **ring, label=" wrong")
        axes.set(xticks=[], yticks=[], title="t-SNE of the model's features")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)


def _in_order(values: Any) -> list[str]:
    """Site 2 before site 10."""
    return sorted(set(map(str, values)), key=lambda value: (value.isdigit() * len(value), value))


def _headlines(tables: Table) -> Iterator[str]:
    for name, table in tables.items():
        area = "no AUC" if table["auc"] is None else f"AUC {table['auc']:.3f}"
        yield f"{name} ({table['data']}): {area}"


def _draw_facet(counts: Any, areas: Any, facet: str, by_part: Table, colours: Table | Any) -> None:
    values = _in_order([value for by in by_part.values() for value in by])
    bottom = np.zeros(len(values))
    # A balanced test set would hide the imbalance of the data.
    counted = [by for name, by in by_part.items() if name != TEST]
    for label, colour in colours.items():
        heights = [
            sum(by[value]["examples"].get(label, 0) for by in counted if value in by)
            for value in values
        ]
        if any(heights):
            counts.bar(values, heights, bottom=bottom, color=colour, label=f" {label}")
            bottom += heights
    for (name, by), marker in zip(by_part.items(), ".s^D", strict=False):
        scores = np.array([by.get(value, {}).get("auc") for value in values], float)
        areas.plot(values, scores, marker, color="black", fillstyle="none", label=f" {name}")
    counts.set(title=f"Examples by {facet}", xlim=(-0.5, len(values) - 0.5))
    areas.set(title=f"AUC by {facet}", xlim=(-0.5, len(values) - 0.5))
    for axes in counts, areas:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
