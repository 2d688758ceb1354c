"""An evaluation as a picture. Matplotlib is used without pyplot, so no window or thread matters."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from echobench.classify.evaluation import Evaluation


@rc_context({"text.parse_math": False})
def save_evaluation(evaluation: Evaluation, png: Path) -> None:
    """The confusion matrix, the ROC curves and the t-SNE map, side by side."""
    scores, figure = evaluation.scores, Figure(figsize=(15, 5.2), dpi=110, layout="constrained")
    matrix, curves, tsne = figure.subplots(1, 3)
    heading = (
        f"{scores.accuracy:.1%} right of {len(evaluation.labels)} {evaluation.origin} examples "
        f"({evaluation.split})"
    )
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
        tsne.scatter(*places[labels == name].T, s=12, color=colour, label=f" {name}")
    wrong = answers != np.where(np.isin(labels, evaluation.prediction.classes), labels, "unknown")
    tsne.scatter(*places[wrong].T, marker="x", color="black", linewidths=0.8, label=" wrong")
    tsne.set(xticks=[], yticks=[], title="t-SNE of the features")
    tsne.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(png)
