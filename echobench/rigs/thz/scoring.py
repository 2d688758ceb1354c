"""Sets what was found beside the simulator's truth: for training labels, and for tests."""

from collections.abc import Sequence

import numpy as np

from echobench.classify.dataset import UNKNOWN
from echobench.rigs.recognition import Found
from echobench.simulators.thz.objects import Truth
from echobench.simulators.thz.settings import TAUGHT_KINDS

SLACK_M = 4e-3


def owners(objects: Sequence[Found], truths: Sequence[Truth]) -> list[int | None]:
    """For each object, the smallest real thing in whose body its centre lies, if any."""

    def holds(truth: Truth, found: Found) -> bool:
        offset = (
            np.array([found["x_m"], found["y_m"], found["z_m"]]) - truth.centre_m
        ) @ truth.axes
        half = np.array(truth.size_m) / 2
        return bool((np.abs(offset - (half[0], 0, 0)) <= half + SLACK_M).all())

    by_size = sorted(range(len(truths)), key=lambda number: np.prod(truths[number].size_m))
    return [next((n for n in by_size if holds(truths[n], found)), None) for found in objects]


def main_sightings(objects: Sequence[Found], truths: Sequence[Truth]) -> dict[int, int]:
    """The number of the largest object found on each real thing that was found at all."""
    pairs = sorted(
        enumerate(owners(objects, truths)), key=lambda pair: np.prod(objects[pair[0]]["size_m"][1:])
    )
    return {owner: number for number, owner in pairs if owner is not None}


def outcomes(objects: Sequence[Found], truths: Sequence[Truth]) -> list[tuple[str, str]]:
    """A (kind, outcome) for each real thing, and ("", "invented") for each object too many.

    A taught kind is "right", "wrong" (`unknown` included) or "missed". An untaught kind is
    "unknown" if every piece found on it is, and else "named" or "overlooked".
    """
    owner, main = owners(objects, truths), main_sightings(objects, truths)
    results = []
    for number, truth in enumerate(truths):
        labels = [found["label"] for found, of in zip(objects, owner, strict=True) if of == number]
        if truth.kind not in TAUGHT_KINDS:
            outcome = "unknown" if set(labels) == {UNKNOWN} else "named" if labels else "overlooked"
        elif labels:
            outcome = "right" if objects[main[number]]["label"] == truth.kind else "wrong"
            results += [("", "invented")] * (len(labels) - 1)
        else:
            outcome = "missed"
        results.append((str(truth.kind), outcome))
    return results + [("", "invented")] * owner.count(None)
