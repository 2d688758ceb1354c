"""Positions off the grid: each is spread over a few cells of a finer grid, and a few planes.

Along y and z this is a non-uniform FFT. The transform of the spread positions is theirs times
that of the Kaiser-Bessel kernel, which is divided out again. Along x it is interpolation.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import i0

from echobench.process.numerics import Floats, Integers

MAX_LAYERS = 16


@dataclass(frozen=True)
class Footprints:
    """The cells that each position is spread over, along one axis. On a grid it takes just one."""

    places: Floats | Integers
    """Measured in cells, from the first position."""
    taps: int = 1
    oversampling: float = 1.0

    @cached_property
    def firsts(self) -> Integers:
        return np.ceil(self.places).astype(np.intp)

    @cached_property
    def cells(self) -> int:
        return math.ceil(float(self.places.max())) + self.taps

    @property
    def lead(self) -> float:
        """How many cells lie before the first position."""
        return self.taps / 2 if self.taps > 1 else 0.0

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """Shaped (point, tap)."""
        if self.taps == 1:
            return np.ones((len(self.places), 1), np.float32)
        offsets = ((self.firsts - self.places)[:, None] + np.arange(self.taps)) / self.lead - 1
        weights = i0(self._beta * np.sqrt((1 - offsets**2).clip(0))) / math.sinh(self._beta)
        return np.asarray(weights, np.float32)

    def response(self, turns_per_cell: Floats) -> Floats:
        """The transform of the kernel."""
        if self.taps == 1:
            return np.ones_like(turns_per_cell)
        root = np.sqrt(self._beta**2 - (np.pi * self.taps * turns_per_cell) ** 2)
        return np.asarray(self.taps * np.sinh(root) / (root * math.sinh(self._beta)))

    @property
    def _beta(self) -> float:
        """Ends the kernel's main lobe where the nearest alias of the band begins."""
        return math.pi * self.taps * (1 - 0.5 / self.oversampling)


@dataclass(frozen=True)
class Layers:
    """Planes of constant x that stand in for positions that are not quite in one.

    Moving an antenna by d along x shortens each range by d times the cosine of the view. The
    middle cosine is taken off the sweeps; what remains varies so slowly with d that it can be
    interpolated between a few Chebyshev nodes.
    """

    middle: float
    offsets: Floats
    """Of each plane from the middle."""
    cosine: float = 0.0

    @classmethod
    def design(
        cls, span: Floats, cosines: Floats, k: float, nearest: float, error: float
    ) -> "Layers | None":
        """As few as keep within `error` for views with such `cosines`; None if too many.

        `span` is the least and the greatest x of a position, and `nearest` the least depth of a
        voxel, in metres. `k` is the highest spatial frequency.
        """
        half, radians = float(np.ptp(span)) / 2, 2 * math.pi * k
        bending = radians * (1 - float(np.min(cosines**2))) / nearest
        swing = half * math.sqrt((radians * np.ptp(cosines) / 2) ** 2 + 2 * bending)
        for count in range(1, MAX_LAYERS + 1):
            if 2 * (swing / 2) ** count / math.factorial(count) <= error:
                nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
                return cls(float(span.mean()), half * nodes, (cosines.min() + cosines.max()) / 2)
        return None

    def shares(self, x: Floats, layer: int) -> NDArray[np.float32]:
        """How much of each position goes to one plane: Lagrange's polynomial."""
        others = np.delete(self.offsets, layer)
        factors = (x[:, None] - self.middle - others) / (self.offsets[layer] - others)
        return np.asarray(factors.prod(axis=1), np.float32)
