"""The piece of the aperture that each point stands for, and the weights that follow from it.

The focusing sum stands for an integral over the aperture. A point's weight is therefore the size of
its cell, less the share of it that a finer scan has measured too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from echobench.process.numerics import Floats, slices

AS_FINE = 1.2
"""Scans whose cells differ by less than this in size share their overlap equally."""
POINTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Cells:
    """Equal boxes about a scan's points, along the axes that move in any of the scans."""

    centres: Floats
    """Shaped (point, axis)."""
    sides: Floats

    @property
    def size(self) -> float:
        return float(self.sides.prod())

    @cached_property
    def tree(self) -> KDTree:
        """Of the centres, counted in sides."""
        return KDTree(self.centres / self.sides)

    def covered_by(self, other: "Cells", counting: Floats) -> Floats:
        """The share of each cell that lies in those of `other`, each `counting` for so much."""
        reach, shares = (self.sides + other.sides) / 2, np.zeros(len(self.centres))
        theirs = KDTree(other.centres / reach)
        at_once = int(POINTS_AT_ONCE * min(other.size / self.size, 1))
        for rows in slices(len(shares), at_once):
            centres = self.centres[rows]
            near = KDTree(centres / reach).sparse_distance_matrix(
                theirs, 1, np.inf, output_type="ndarray"
            )
            apart = np.abs(centres[near["i"]] - other.centres[near["j"]])
            common = (reach - apart).clip(0, np.minimum(self.sides, other.sides)).prod(axis=1)
            common *= counting[near["j"]]
            shares[rows] = np.bincount(near["i"], common / self.size, len(centres))
        return shares.clip(max=1).round(6)


def cells_of(places: Sequence[Floats], tolerances: Floats) -> list[Cells]:
    """From each scan's (point, axis) places. Those within `tolerances` count as the same."""
    everything = np.vstack(places)
    moves = np.ptp(everything, axis=0) > tolerances
    moves[0] |= not moves.any()
    tolerances = tolerances[moves]
    # A scan that stands still along an axis is as wide there as the scans are apart.
    spacing = _steps(everything[:, moves], tolerances, tolerances)
    found = []
    for centres in (each[:, moves] for each in places):
        sides, own = _steps(centres, tolerances, spacing), np.ptp(centres, axis=0) > tolerances
        if len(centres) > 2 ** own.sum() > 1:
            # That neighbour is one step away in a full grid, and farther among scattered points.
            scaled = centres[:, own] / sides[own]
            some = scaled[:: 1 + len(scaled) // 1000]
            distances, _ = KDTree(scaled).query(some, [2 ** own.sum() + 1], p=np.inf)
            sides[own] *= max(float(np.median(distances)), 1)
        found.append(Cells(centres, sides))
    return found


def _steps(places: Floats, tolerances: Floats, otherwise: Floats) -> Floats:
    steps = otherwise.copy()
    for axis, (values, tolerance) in enumerate(zip(places.T, tolerances, strict=True)):
        if np.ptp(values) > tolerance:
            gaps = np.diff(np.unique(values))
            clear = gaps[gaps > tolerance]
            steps[axis] = np.median(clear) if clear.sum() > gaps.sum() / 2 else tolerance
    return steps


def density_weights(scans: Sequence[Cells]) -> list[Floats]:
    """For each scan's points. Where scans overlap, the finest counts, and equals share."""
    shares: dict[int, Floats] = {}
    for number in sorted(range(len(scans)), key=lambda each: scans[each].size):
        scan = scans[number]
        finer, equal = np.zeros((2, len(scan.centres)))
        for theirs, other in enumerate(scans):
            if other.size * AS_FINE < scan.size:
                finer += scan.covered_by(other, shares[theirs])
            elif theirs != number and other.size <= scan.size * AS_FINE:
                equal += scan.covered_by(other, np.ones(len(other.centres)))
        # Up to one other scan halves the part that it covers. More divide the whole cell.
        among_equals = np.where(equal < 1, 1 - equal / 2, 1 / (1 + equal))
        shares[number] = among_equals * (1 - finer).clip(0)
    return [scan.size * shares[number] for number, scan in enumerate(scans)]
