"""How far away an echo comes into focus.

A cable moves every echo in range and leaves its wavefront as it was. So does a whole period of the
sweep. The other sign convention turns the wavefront inside out, as if its source lay behind the
aperture.
"""

import math
from dataclasses import dataclass

from echobench.process.sar.settings import Extent


@dataclass(frozen=True)
class Region:
    """Where a focus is looked for."""

    distances: Extent = (0.0, math.inf)
    y: Extent | None = None
    z: Extent | None = None


@dataclass(frozen=True)
class Focus:
    conjugate: bool
    distance: float
    span: Extent
    """The distances that the data cannot tell from the best one."""
    wide_span: Extent
    """Those that they do not rule out."""
    range: float
    """The apparent range of what is in focus, as the sweeps have it."""
    zones: float
    contrast: float
    """How many times better the focus is than with the other sign."""
    significance: float
    """How many times clearer it is than noise could make it."""
    depth_of_focus: float
    cosine: float = 1.0
    """Of the angle at which it is seen: its depth over its distance."""
    exact: bool = False
    """Whether it is that of a lone point, which nothing else in the scene can have shifted."""
    under_mean: bool = False
    """Whether it lies under a stronger echo that is the same at every position."""

    @property
    def doubt(self) -> float:
        """The width of `span`, in depths of focus."""
        return (self.span[1] - self.span[0]) / self.depth_of_focus

    def overlaps(self, distances: Extent) -> bool:
        return distances[0] <= self.span[1] and self.span[0] <= distances[1]
