"""The process that trains and evaluates a model for the window. It exits when stdin closes."""

import os
import threading
from collections.abc import Iterator
from dataclasses import replace

from echobench.workflows.learning import evaluate, train
from echobench.workflows.lines import Line, Message, serve_parent


def teach(line: Line, request: Message, later: Iterator[Message]) -> None:
    def exit_with_parent() -> None:
        list(later)
        os._exit(0)

    def report(stage: str) -> None:
        line.send({"kind": "progress", "stage": stage})

    threading.Thread(target=exit_with_parent, daemon=True).start()
    if nice := getattr(os, "nice", None):
        nice(10)
    data, rig, settings = request["data"], request["rig"], request["settings"]
    # As a setting it is only a way to focus, and `train` means another thing by the word.
    settings.pop("method", None)
    report("Training")
    model = replace(train(data, rig, request["out"], **settings), name=request["out"])
    line.send({"kind": "trained", "model": model.describe()})
    report("Evaluating")
    evaluation = evaluate(model, data, **settings)
    rows, places = evaluation.map
    labels = evaluation.labels[rows].tolist()
    line.send({"kind": "evaluated", "labels": labels, **evaluation.to_json()}, {"places": places})


if __name__ == "__main__":
    serve_parent(teach)
