"""The types of arrays, and the small numerical tools that many steps share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex64]
Integers = NDArray[np.intp]


def slices(length: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def phasor(turns: NDArray[np.floating], dtype: type[np.generic] = np.complex128) -> NDArray[Any]:
    """exp(j 2 pi turns). Whole turns go first, so that single precision is enough for the rest."""
    phasors: NDArray[Any] = np.empty(np.shape(turns), dtype)
    angles = (turns - np.rint(turns)).astype(phasors.real.dtype) * (2 * math.pi)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return phasors


def energy_of(values: Complexes) -> float:
    parts = values.view(np.float32)
    return float(np.einsum("...i,...i", parts, parts).sum(dtype=float))
