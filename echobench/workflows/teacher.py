"""Trains and evaluates a model for the window's Teach page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from echobench.workflows.learning import evaluate, train


def teach(
    data: Sequence[str], rig: str, out: Path, progress: Callable[[str], None], **settings: Any
) -> dict[str, Any]:
    """The scores and the t-SNE map. Once the model is saved, `progress` hears its data's origin."""
    model = replace(train(data, rig, out, **settings), name=str(out))
    progress(model.describe()["trained_on"])
    evaluation = evaluate(model, data, **settings)
    rows, places = evaluation.map
    return {**evaluation.to_json(), "labels": evaluation.labels[rows], "places": places}
