"""The stop rule of a progressive scan."""

from itertools import accumulate

import numpy as np

from echobench.analysis.recognizer import StopRule
from echobench.analysis.result import Detection, Result
from echobench.rigs.thz.plan import ThzPlan

# Two looks agree if each object keeps its label, and its place and its sides to within these.
SHIFT_M, GROWTH = 3e-3, 0.15
# With fewer, two looks can agree on a mistake.
LEAST_POINTS = 1000


class Stable(StopRule):
    """Fires at the end of a pass, from 1/16 on, that has found the same objects as the one before.

    Each pass at least doubles the points, so most of the second look is new evidence.
    """

    def __init__(self, plan: ThzPlan) -> None:
        self.checkpoints = list(accumulate(map(len, plan.aperture.passes())))[1:-1]
        self._before: Result | None = None

    def reason(self, result: Result) -> str:
        before, self._before = self._before, result
        if not (before and result.objects and len(before.objects) == len(result.objects)):
            return ""
        if result.points_used < LEAST_POINTS:
            return ""
        if not all(any(_alike(old, new) for old in before.objects) for new in result.objects):
            return ""
        names = ", ".join(found["label"] or "unlabelled" for found in result.objects)
        return f"{names}, at {before.points_used:,} and at {result.points_used:,} points"


def _alike(old: Detection, new: Detection) -> bool:
    old_sides, sides = (np.sort(each["size_m"][1:]) for each in (old, new))
    return (
        old["label"] == new["label"]
        and all(abs(old[key] - new[key]) <= SHIFT_M for key in ("x_m", "y_m", "z_m"))
        and bool((np.abs(sides - old_sides) <= SHIFT_M + GROWTH * sides).all())
    )
