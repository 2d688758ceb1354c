"""Puts a scan's points in rows and columns, for maps of what was measured at each."""

import math
from typing import NamedTuple

import numpy as np

from echobench.process.numerics import Floats, Integers

SAME_PLACE = 1e-7
"""In metres or radians."""
MOST_CELLS_TO_A_POINT = 100
MAX_CELLS = 50_000_000


class Stops(NamedTuple):
    """The places at which an axis stopped."""

    values: Floats
    """Ascending."""
    indices: Integers
    """For each point, which of them it is at."""


def stops_of(coordinates: Floats) -> list[Stops]:
    """For each column of (point, axis) coordinates.

    Readings that scatter a little about a grid count as on it, unless points would then merge.
    """
    exact = [_grouped(column, SAME_PLACE) for column in coordinates.T]
    gaps = (np.diff(each.values).max(initial=0) for each in exact)
    rough = [
        _grouped(c, max(gap / 4, SAME_PLACE)) for c, gap in zip(coordinates.T, gaps, strict=True)
    ]
    is_on_a_grid = _cells(exact) <= 2 * len(coordinates)
    return exact if is_on_a_grid or _places(rough) < _places(exact) else rough


def fits_a_raster(stops: list[Stops]) -> bool:
    """Whether each point has a cell of its own, in a grid that is not nearly empty."""
    count = len(stops[0].indices)
    shared = len(stops) == 1 or all(len(each.values) <= count / 1.5 for each in stops)
    room = min(MOST_CELLS_TO_A_POINT * count, MAX_CELLS)
    return shared and _cells(stops) <= room and _places(stops) == count


def _grouped(values: Floats, gap: float) -> Stops:
    distinct, which = np.unique(values, return_inverse=True)
    groups = np.cumsum(np.r_[0, np.diff(distinct) > gap])
    return Stops(np.bincount(groups, distinct) / np.bincount(groups), groups[which])


def _cells(stops: list[Stops]) -> int:
    return math.prod(len(each.values) for each in stops)


def _places(stops: list[Stops]) -> int:
    """How many different cells the points lie in."""
    cells = np.zeros(len(stops[0].indices), np.intp)
    for each in stops:
        cells = np.unique(cells * len(each.values) + each.indices, return_inverse=True)[1]
    return int(cells.max()) + 1
