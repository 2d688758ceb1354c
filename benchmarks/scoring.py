"""Scores that only benchmarks and tests need."""

from collections.abc import Sequence

import numpy as np

from echobench.analysis.result import Detection
from echobench.classify.dataset import UNKNOWN, Names
from echobench.classify.estimators import Matrix
from echobench.classify.pooling import evidence, pool
from echobench.rigs.thz.training import main_detections, owners
from echobench.simulators.thz.objects import Truth
from echobench.simulators.thz.settings import TAUGHT_KINDS


def outcomes(objects: Sequence[Detection], truths: Sequence[Truth]) -> list[tuple[str, str]]:
    """A (kind, outcome) for each real thing, and ("", "invented") for each object too many.

    A taught kind is "right", "wrong" (`unknown` included) or "missed". An untaught kind is
    "unknown" if every piece found on it is, and else "named" or "overlooked".
    """
    owner, main = owners(objects, truths), main_detections(objects, truths)
    results = []
    for number, thing in enumerate(truths):
        labels = [found["label"] for found, of in zip(objects, owner, strict=True) if of == number]
        if thing.kind not in TAUGHT_KINDS:
            outcome = "unknown" if set(labels) == {UNKNOWN} else "named" if labels else "overlooked"
        elif labels:
            outcome = "right" if objects[main[number]]["label"] == thing.kind else "wrong"
            results += [("", "invented")] * (len(labels) - 1)
        else:
            outcome = "missed"
        results.append((str(thing.kind), outcome))
    return results + [("", "invented")] * owner.count(None)


def pool_along(probabilities: Matrix, tracks: Names, window: int | None = None) -> Matrix:
    """For each row, the probabilities from it and the rows before it on its track: all of them,
    or `window` in all. A track's rows must be together, in order."""
    rows = np.arange(len(tracks))
    first = np.maximum.accumulate(rows * np.append(True, tracks[1:] != tracks[:-1]))
    first = np.maximum(first, rows + 1 - (window or len(rows)))
    sums = np.pad(evidence(probabilities).cumsum(axis=0, dtype=float), ((1, 0), (0, 0)))
    counts = (rows + 1.0 - first)[:, None]
    return pool((sums[rows + 1] - sums[first]) / counts, counts)
