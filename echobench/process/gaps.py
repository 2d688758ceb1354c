"""An axis of separate slabs: evenly spaced but for the gaps, where nothing was imaged."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.process.numerics import Floats


def pitch_of(axis: Floats) -> float:
    """The step within a slab; infinite for a single plane."""
    return float(np.diff(axis).min(initial=np.inf))


def slabs_of(axis: Floats) -> list[slice]:
    """The stretches of an ascending axis that have no gap."""
    after_gaps = np.flatnonzero(np.diff(axis) > 1.5 * pitch_of(axis)) + 1
    return [slice(*ends) for ends in pairwise([0, *after_gaps.tolist(), len(axis)])]


def with_gaps_filled(
    values: NDArray[Any], axis: Floats, dimension: int, pitch: float
) -> tuple[NDArray[Any], Floats]:
    """For drawing as pixels: `values` with NaN in the gaps of `dimension`, and its even axis."""
    places = np.rint((axis - axis[0]) / pitch).astype(int)
    if places[-1] == len(axis) - 1:
        return values, axis
    given = np.moveaxis(values, dimension, 0)
    filled = np.full((places[-1] + 1, *given.shape[1:]), np.nan, values.dtype)
    filled[places] = given
    return np.moveaxis(filled, 0, dimension), np.linspace(axis[0], axis[-1], len(filled))
