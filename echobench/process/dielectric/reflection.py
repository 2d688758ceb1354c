"""A slab's material from the echoes of its two faces.

The back face's echo is the front's, delayed by index x thickness and weakened by the loss. With
r = (n - 1) / (n + 1), and b the second echo over the first, the whole slab returns

    A(k) (1 + b / (1 + b r^2 / (1 - r^2)))

A(k) is the unknown, smooth response of the instrument, so no calibration is needed.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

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
    front, apart = _strongest_pair(sweep, k, 0.95 * thickness_m, deepest)
    if apart < CLOSEST * cell:
        raise _too_thin(thickness_m, cell)

    def index_of(apart: float) -> float:
        """From apart = thickness sqrt(n^2 - sine^2), with the mean sine of the two rays."""
        steeper = sine * (1 - (1 - sine**2) * thickness_m**2 / apart / distance_m / 2)
        return math.hypot(apart / thickness_m, steeper)

    other: Backing = "air" if backing == "metal" else "metal"
    stated, rival = (_fitted(sweep, k, front, apart, each, index_of) for each in (backing, other))
    back = rival if rival.bears_out_backing else stated
    if not (back.phase_error < 1 / SIGNIFICANT and back.apart > 0.99 * thickness_m):
        raise InputError(
            "no clear echo comes from the slab's back face: check the thickness and the surface, "
            "or lay metal behind it, or measure through it"
        )
    index = index_of(back.apart)
    permittivity, error = index**2, 2 * index * back.apart_error / thickness_m
    found = (
        f"From its two faces, whose echoes lie {LENGTH.format(back.apart, 4)} apart "
        f"({back.apart / cell:.1f} range cells). The loss is "
    )
    if back is rival:
        found += f"left out: the back face reflects as if {other} lay behind it, not {backing}."
        return Dielectric(permittivity, error, None, None, (found,)).if_sure()
    # A point source spreads by this much more on its way to the back. A real horn spreads less.
    spreading = math.log1p(thickness_m / index / distance_m)
    per_tangent = np.pi * float(k.min() + k.max()) / 2 * index * thickness_m
    loss = (back.nepers - spreading) / per_tangent
    loss_error = math.hypot(back.nepers_error, spreading / 2, sine**2) / per_tangent
    found += f"for {backing} behind it."
    return Dielectric(permittivity, error, loss, loss_error, (found,)).if_sure()


class _BackEcho(NamedTuple):
    apart: float
    """How far behind the front's it lies, in metres."""
    nepers: float
    """How much weaker it is than with no loss, at the middle of the band."""
    apart_error: float
    phase_error: float
    nepers_error: float
    bears_out_backing: bool
    """Traced back to zero frequency, its phase tells air from metal: their signs differ."""


def _fitted(
    sweep: Spectrum,
    k: Floats,
    front: float,
    apart: float,
    backing: Backing,
    index_of: Callable[[float], float],
) -> _BackEcho:
    """The model's least squares, from rough ranges of the two echoes."""
    cell, middle = 1 / float(np.ptp(k)), float(k.min() + k.max()) / 2
    # Only the ranges around the two echoes are fitted, so the antenna and the room do not count.
    around = np.arange(-3, 3.1, 0.5) * cell
    ranges = np.concatenate([around, apart + around[apart + around > around[-1]]])
    to_profile = phasor(np.outer(front + ranges, k)) * _hann(k)
    profile = to_profile @ sweep
    terms = int(np.clip(apart / cell + 0.5, 2, MOST_TERMS))
    response = legvander(2 * cell * (k - middle), terms - 1) * phasor(-k * front)[:, None]

    def lossless(apart: float) -> tuple[float, float]:
        """r, and b with no loss or delay."""
        r = 1 - 2 / (index_of(apart) + 1)
        return r, (1 - r**2) * (1 / r if backing == "metal" else -1)

    def misfit(unknowns: Floats) -> Spectrum:
        apart, phase, nepers = unknowns
        r, full = lossless(apart)
        b = full * np.exp(1j * phase - nepers * k / middle) * phasor(-(k - middle) * apart)
        slab = 1 + b / (1 + b * r**2 / (1 - r**2))
        basis = to_profile @ (response * slab[:, None])
        return np.asarray(profile - basis @ np.linalg.lstsq(basis, profile)[0])

    first, second = phasor(np.outer([front, front + apart], k)) @ (sweep * _hann(k))
    ratio = second / first * np.exp(-2j * np.pi * middle * apart) / lossless(apart)[1]
    start = [apart, np.angle(ratio), -math.log(abs(ratio))]
    (apart, phase, nepers), covariance = fit(misfit, start, free=2)
    apart_error, phase_error, nepers_error = np.sqrt(np.diag(covariance)).tolist()
    doubt = phase_error + 2 * np.pi * middle * apart_error
    borne_out = math.cos(phase + 2 * np.pi * middle * apart) > 0.5 and doubt < 0.5
    return _BackEcho(float(apart), float(nepers), apart_error, phase_error, nepers_error, borne_out)


def _hann(k: Floats) -> Floats:
    """Its sum is 1."""
    taper = np.sin(np.pi * (k - k.min()) / np.ptp(k)) ** 2
    return np.asarray(taper / taper.sum())


def _strongest_pair(sweep: Spectrum, k: Floats, least: float, most: float) -> tuple[float, float]:
    """The two echoes that explain most of the sweep: the first's range, and their distance."""
    step = 1 / float(np.ptp(k)) / 8
    reach = round(8 * SLACK)
    lags = np.arange(math.ceil(least / step), math.ceil(most / step) + 1)
    ranges = np.arange(-reach, lags[-1] + reach + 1) * step
    weights = _hann(k)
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
