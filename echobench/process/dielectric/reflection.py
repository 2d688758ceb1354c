"""A slab's material from the echoes of its two faces.

The back face's echo is the front's, delayed by index x thickness and weakened by the loss. With
r = (n - 1) / (n + 1), and b the second echo over the first, the whole slab returns

    A(k) (1 + b / (1 + b r^2 / (1 - r^2)))

A(k) is the unknown, smooth response of the instrument, so no calibration is needed.
"""

import math
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import legvander

from echobench.errors import InputError
from echobench.process.dielectric.result import HIGHEST_INDEX, Dielectric, Spectrum, fit
from echobench.process.numerics import Floats, phasor
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.units import FREQUENCY, LENGTH

Backing = Literal["air", "metal"]

# In range cells: the least distance between the echoes, and how far the first is looked for.
CLOSEST, SLACK = 1.5, 2.5
MOST_TERMS = 8
# The back face must stand out by so many times its own uncertainty.
SIGNIFICANT = 6


def from_two_faces(
    sweep: Spectrum,
    k: Floats,
    thickness_m: float,
    distance_m: float,
    backing: Backing = "air",
    sine: float = 0.0,
) -> Dielectric:
    """`sweep` (F,) has its ranges counted from the front face, which is `distance_m` away.

    `k` (F,) is 2 f / c. `sine` is that of the angle of incidence, for a separate receiver.
    """
    cell = 1 / float(np.ptp(k))
    if thickness_m < cell:
        raise _too_thin(thickness_m, cell)
    period = 1 / float(np.median(np.diff(np.unique(k))))
    deepest = min(HIGHEST_INDEX * thickness_m, period / 2, period - distance_m % period - 3 * cell)
    if deepest < thickness_m + cell:
        raise InputError("this sweep's echoes repeat within the slab's depth: sweep more points")
    across = 2 * (k - k.min()) / np.ptp(k) - 1
    taper = np.cos(np.pi / 2 * across) ** 2
    front, apart = _strongest_pair(sweep, k, taper, 0.95 * thickness_m, deepest)
    if apart < CLOSEST * cell:
        raise _too_thin(thickness_m, cell)

    def index_of(apart: float) -> float:
        """From apart = thickness sqrt(n^2 - sine^2), with the mean sine of the two rays."""
        steeper = sine * (1 - (1 - sine**2) * thickness_m**2 / apart / distance_m / 2)
        return math.hypot(apart / thickness_m, steeper)

    # Only the ranges around the two echoes are fitted, so the antenna and the room do not count.
    around = np.arange(-3, 3.1, 0.5) * cell
    ranges = np.concatenate([around, apart + around[apart + around > around[-1]]])
    to_profile = phasor(np.outer(front + ranges, k)) * taper / taper.sum()
    profile = to_profile @ sweep
    terms = int(np.clip(apart / cell + 0.5, 2, MOST_TERMS))
    response = legvander(across, terms - 1) * phasor(-k * front)[:, None]
    middle = float(k.min() + k.max()) / 2

    def misfit(unknowns: Floats) -> Spectrum:
        apart, phase, nepers = unknowns
        r = 1 - 2 / (index_of(apart) + 1)
        lossless = (1 - r**2) * (1 / r if backing == "metal" else -1)
        b = lossless * np.exp(1j * phase - nepers * k / middle) * phasor(-(k - middle) * apart)
        slab = 1 + b / (1 + b * r**2 / (1 - r**2))
        basis = to_profile @ (response * slab[:, None])
        return np.asarray(profile - basis @ np.linalg.lstsq(basis, profile)[0])

    first, second = phasor(np.outer([front, front + apart], k)) @ (sweep * taper)
    ratio = second / first * phasor(np.array(-middle * apart)) * (1 if backing == "metal" else -1)
    start = [apart, np.angle(ratio), max(-math.log(abs(ratio)), 0)]
    (apart, phase, nepers), covariance = fit(misfit, start, free=2)
    apart_error, phase_error, nepers_error = np.sqrt(np.diag(covariance))
    if not (phase_error < 1 / SIGNIFICANT and apart > 0.99 * thickness_m):
        raise InputError(
            "no clear echo comes from the slab's back face: check the thickness and the surface, "
            "or lay metal behind it, or measure through it"
        )

    index = index_of(apart)
    found = (
        f"From its two faces, whose echoes lie {LENGTH.format(apart, 4)} apart "
        f"({apart / cell:.1f} range cells), with {backing} behind it."
    )
    permittivity, error = index**2, 2 * index * float(apart_error) / thickness_m
    # Traced back to zero frequency, the phase tells air from metal: they reflect with other signs.
    doubt = phase_error + 2 * np.pi * middle * apart_error
    if math.cos(phase + 2 * np.pi * middle * apart) < -0.5 and doubt < 0.5:
        other = "air" if backing == "metal" else "metal"
        wrong = f"The loss is left out: the back face reflects as if {other} lay behind it."
        return Dielectric(permittivity, error, None, None, (found, wrong)).if_sure()
    # A point source spreads by this much more on its way to the back. A real horn spreads less.
    spreading = math.log1p(thickness_m / index / distance_m)
    per_tangent = np.pi * middle * index * thickness_m
    loss_error = math.hypot(nepers_error, spreading / 2, sine**2) / per_tangent
    loss = float(nepers - spreading) / per_tangent
    return Dielectric(permittivity, error, loss, loss_error, (found,)).if_sure()


def _strongest_pair(
    sweep: Spectrum, k: Floats, taper: Floats, least: float, most: float
) -> tuple[float, float]:
    """The two echoes that explain most of the sweep: the first's range, and their distance."""
    step = 1 / float(np.ptp(k)) / 8
    reach = round(8 * SLACK)
    lags = np.arange(math.ceil(least / step), math.ceil(most / step) + 1)
    ranges = np.arange(-reach, lags[-1] + reach + 1) * step
    weights = taper / taper.sum()
    heard = np.array([phasor(k * each) @ (sweep * weights) for each in ranges])
    overlap = np.array([phasor(k * step * lag) @ weights for lag in lags])
    fronts = np.arange(2 * reach + 1)[:, None]
    first, second = heard[fronts], heard[fronts + lags]
    explained = abs(first) ** 2 + abs(second - overlap * first) ** 2 / (1 - abs(overlap) ** 2)
    front, lag = np.unravel_index(explained.argmax(), explained.shape)
    return float(ranges[front]), float(lags[lag] * step)


def _too_thin(thickness_m: float, cell: float) -> InputError:
    needed = FREQUENCY.format(CLOSEST * SPEED_OF_LIGHT / (2 * thickness_m), 2)
    return InputError(
        f"this band resolves {LENGTH.format(cell, 3)}, and cannot part the faces of a slab "
        f"{LENGTH.format(thickness_m, 4)} thick: sweep a band of {needed}, or measure through it"
    )
