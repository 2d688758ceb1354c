"""What is found of a slab's material, and how sure that is."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echobench.errors import InputError
from echobench.process.numerics import Floats

Spectrum = NDArray[np.complex128]
HIGHEST_INDEX = 10.0
LOOSEST = 0.1
"""A permittivity that is less sure than this share of itself is refused."""


@dataclass(frozen=True)
class Dielectric:
    """A material, as its mean over the band. Uncertainties are one standard deviation."""

    permittivity: float
    """The real part, relative to vacuum."""
    permittivity_uncertainty: float
    loss_tangent: float | None
    """None where the data contradict what was stated of the slab."""
    loss_tangent_uncertainty: float | None
    evidence: tuple[str, ...] = ()
    """What it was found from, and what was assumed."""

    def summary(self) -> list[str]:
        lines = [f"Permittivity: {_rounded(self.permittivity, self.permittivity_uncertainty)}"]
        if self.loss_tangent is not None and self.loss_tangent_uncertainty is not None:
            loss = _rounded(self.loss_tangent, self.loss_tangent_uncertainty)
            lines.append(f"Loss tangent: {loss}")
        return [*lines, *self.evidence]

    def with_thickness_error(self, share: float, in_transmission: bool) -> "Dielectric":
        """An echo measures index x thickness, and transmission (index - 1) x thickness."""
        index = math.sqrt(self.permittivity)
        added = 2 * index * (index - in_transmission) * share
        total = math.hypot(self.permittivity_uncertainty, added)
        return replace(self, permittivity_uncertainty=total)

    def if_sure(self) -> "Dielectric":
        if not self.permittivity_uncertainty < LOOSEST * self.permittivity:
            raise InputError(
                "the sweeps do not fit one flat, even slab well enough to tell its permittivity "
                f"within {LOOSEST:.0%}: sweep a wider band, calibrate, or use a thicker sample"
            )
        return self


def _rounded(value: float, uncertainty: float) -> str:
    digits = min(max(1 - math.floor(math.log10(max(uncertainty, 1e-12))), 0), 5)
    return f"{value:z.{digits}f} +/- {max(uncertainty, 10**-digits):.{digits}f}"


def fit(
    misfit: Callable[[Floats], Spectrum], start: ArrayLike, free: float
) -> tuple[Floats, Floats]:
    """The unknowns of least squares, and their covariance.

    `free` is how many independent values the misfit holds. What a model leaves unexplained is
    seldom noise, so that is fewer than its samples.
    """
    from scipy.optimize import least_squares

    best = least_squares(lambda unknowns: misfit(unknowns).view(float), start, x_scale="jac")
    # An unknown that hardly changes the misfit must come out as unsure, and not as exact.
    _, slopes, directions = np.linalg.svd(best.jac, full_matrices=False)
    spreads = directions.T / slopes.clip(min=1e-100)
    return best.x, spreads @ spreads.T * 2 * best.cost / free
