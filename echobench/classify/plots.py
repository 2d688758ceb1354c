"""Evaluations and audits as pictures. Without pyplot, no window or thread matters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from echobench import lettering
from echobench.classify.dataset import TEST, UNKNOWN, in_order
from echobench.classify.evaluation import Evaluation
from echobench.model import Table

PART_MARKERS = ".s^D"


def save_evaluation(evaluation: Evaluation, png: Path) -> None:
    """The confusion matrix, the ROC curves and the t-SNE map, side by side."""
    scores, figure = evaluation.scores, Figure(figsize=(15, 5.2), dpi=110, layout="constrained")
    matrix, curves, plane = figure.subplots(1, 3)
    examples = f"{len(evaluation.labels)} {evaluation.origin} examples"
    heading = f"{scores.accuracy:.1%} right of {examples} ({evaluation.split})"
    figure.suptitle("\n".join([heading, *evaluation.notes]))

    shares = scores.confusion / np.maximum(scores.confusion.sum(axis=1, keepdims=True), 1)
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(scores.confusion):
        colour = "white" if shares[row, column] > 0.5 else "black"
        matrix.text(column, row, count, ha="center", va="center", color=colour)
    matrix.set_xticks(range(len(shares)), scores.classes, rotation=45, ha="right")
    matrix.set_yticks(range(len(shares)), scores.classes)
    matrix.set(xlabel="taken for", ylabel="truly", title="Confusion")

    colours = {name: f"C{n}" for n, name in enumerate(np.unique(evaluation.labels).tolist())}
    for name, area in zip(scores.classes, scores.auc, strict=True):
        if name in scores.roc:
            curves.plot(*scores.roc[name], color=colours[name], label=f" {name}: {area:.3f}")
    curves.set(xlabel="false positive rate", ylabel="true positive rate", title="ROC and its area")
    if scores.roc:
        curves.legend(loc="lower right")

    rows, places = evaluation.map
    labels, answers = evaluation.labels[rows], evaluation.prediction.labels[rows]
    for name, colour in colours.items():
        plane.scatter(*places[labels == name].T, s=12, color=colour, label=f" {name}")
    wrong = answers != np.where(np.isin(labels, evaluation.prediction.classes), labels, UNKNOWN)
    plane.scatter(*places[wrong].T, marker="x", color="black", linewidths=0.8, label=" wrong")
    plane.set(xticks=[], yticks=[], title="t-SNE of the features")
    plane.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    lettering.save(figure, png)


def save_audit(tables: Table, facets: Sequence[str], mapped: Any, png: Path) -> None:
    """Balance and AUC by each facet, beside a t-SNE map with errors and test points marked."""
    facets = [f for f in facets if any(f in table["by"] for table in tables.values())]
    figure = Figure(figsize=(16, max(7, 2.6 * len(facets))), dpi=100, layout="constrained")
    figure.suptitle("     ".join(_headline(name, table) for name, table in tables.items()))
    grid = figure.add_gridspec(len(facets) or 1, 3, width_ratios=[1, 1, 1.6])
    names = sorted({name for table in tables.values() for name in table["examples"]})
    colours = {name: f"C{n}" for n, name in enumerate(names)} | {"unlabelled": "teal"}
    for row, facet in enumerate(facets):
        by_part = {name: table["by"].get(facet, {}) for name, table in tables.items()}
        panes = figure.add_subplot(grid[row, 0]), figure.add_subplot(grid[row, 1])
        _draw_facet(*panes, facet, by_part, colours)
    _draw_map(figure.add_subplot(grid[:, 2 if facets else slice(None)]), mapped, tables, colours)
    lettering.save(figure, png)


def _draw_map(axes: Any, mapped: Any, tables: Table, colours: Mapping[str, str]) -> None:
    places, labels, wrong, parts = mapped
    for name, marker in zip(tables, PART_MARKERS, strict=False):
        for label in np.unique(labels[parts == name]):
            here = places[(parts == name) & (labels == label)]
            look = {"marker": marker, "s": 16, "color": colours[label], "linewidths": 0}
            axes.scatter(*here.T, **look, label=f" {label}, {name}")
    ring = {"facecolors": "none", "edgecolors": "red", "linewidths": 0.7, "s": 50}
    axes.scatter(*places[wrong].T, **ring, label=" wrong")
    axes.set(xticks=[], yticks=[], title="t-SNE of the model's features")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)


def _headline(name: str, table: Table) -> str:
    area = "no AUC" if table["auc"] is None else f"AUC {table['auc']:.3f}"
    return f"{name} ({table['data']}): {area}"


def _draw_facet(
    counts: Any, areas: Any, facet: str, by_part: Table, colours: Mapping[str, str]
) -> None:
    values = in_order([value for by in by_part.values() for value in by])
    bottom = np.zeros(len(values))
    # A balanced test set would hide the imbalance of the data.
    counted = [by for name, by in by_part.items() if name != TEST]
    examples = {value: [by[value]["examples"] for by in counted if value in by] for value in values}
    for label, colour in colours.items():
        heights = [sum(each.get(label, 0) for each in examples[value]) for value in values]
        if any(heights):
            counts.bar(values, heights, bottom=bottom, color=colour, label=f" {label}")
            bottom += heights
    for (name, by), marker in zip(by_part.items(), PART_MARKERS, strict=False):
        scores = np.array([by.get(value, {}).get("auc") for value in values], float)
        areas.plot(values, scores, marker, color="black", fillstyle="none", label=f" {name}")
    counts.set(title=f"Examples by {facet}", xlim=(-0.5, len(values) - 0.5))
    areas.set(title=f"AUC by {facet}", xlim=(-0.5, len(values) - 0.5))
    for axes in counts, areas:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
