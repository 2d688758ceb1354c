"""The focus of a lone point, from the sphere that fits its echo. A tiny aperture will do."""

import math

import numpy as np
from scipy import fft, optimize

from echobench.process.numerics import Complexes, Floats, energy_of, phasor
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.patch import Patch

MOST_ZONES = 48


def by_wavefront(patch: Patch) -> Focus | None:
    """None unless one sphere explains the echo, and is clearly no plane."""
    middle = len(patch.spatial_frequencies) // 2
    k, echo = float(patch.spatial_frequencies[middle]), patch.values[:, middle]
    if len(echo) < 16 or not echo.any():
        return None
    echo = echo / math.sqrt(energy_of(np.ascontiguousarray(echo)) * len(echo))
    # In these units, one step of each parameter bends the wavefront by about a turn.
    units = np.array([8 / (k * patch.length**2), *[1 / (k * patch.length)] * 2])

    def residuals(sphere: Floats) -> Floats:
        flattened = echo * phasor(k * patch.detours(*sphere * units))
        return np.asarray((flattened - flattened.mean()).view(float) * math.sqrt(len(echo)))

    def misfit(sphere: Floats) -> float:
        return float(np.sum(residuals(sphere) ** 2))

    guess, share, other_share = _best_sphere(patch, echo, k)
    if share < (1 - thresholds.POINT_MISFIT) / 4:
        return None
    fit = optimize.least_squares(residuals, guess / units, method="lm", max_nfev=60)
    if (least := misfit(fit.x)) > thresholds.POINT_MISFIT:
        return None

    curvature, *slopes = fit.x * units
    if patch.zones(1 / (abs(curvature) + 1e-9)) >= thresholds.SURE_ZONES:
        flattened = echo * phasor(k * patch.detours(curvature, *slopes))
        bending = 2 * len(echo) * np.abs(echo) @ (np.abs(echo) - _along_mean(flattened))
    else:
        bending = least
    stiffness = 1 / np.linalg.pinv(fit.jac.T @ fit.jac)[0, 0]
    doubt = units[0] * math.sqrt((thresholds.WORSE_FIT - 1) * max(bending, 0) / stiffness)
    if abs(curvature) - doubt < 1 / thresholds.FARTHEST_M:
        return None
    detours = patch.detours(curvature, *slopes)
    spectrum = (patch.values * phasor(np.outer(detours, patch.spatial_frequencies))).mean(axis=0)
    distance = 1 / abs(curvature)
    span = 1 / (abs(curvature) + doubt), 1 / (abs(curvature) - doubt)
    depth_of_focus = patch.depth_of_focus(distance)
    return Focus(
        conjugate=bool(curvature < 0),
        distance=distance,
        span=span,
        wide_span=span,
        range=patch.strongest_range(spectrum[:, None]),
        zones=patch.zones(distance),
        contrast=(1 - least) / max(other_share, 1e-6),
        significance=(depth_of_focus / max(span[1] - span[0], 1e-9)) ** 2,
        depth_of_focus=depth_of_focus,
        cosine=math.sqrt(max(1 - np.dot(slopes, slopes), 0)),
        exact=True,
    )


def _along_mean(values: Complexes) -> Floats:
    return np.asarray((values * np.exp(-1j * np.angle(values.mean()))).real)


def _best_sphere(patch: Patch, echo: Complexes, k: float) -> tuple[Floats, float, float]:
    """On a coarse grid: its curvature and slopes, its share of the echo, and the other sign's."""
    step = 1.5 * patch.wavelength / patch.length**2
    # On a lattice, curvatures 1 / (k step^2) apart give the same phases.
    steepest = min(
        MOST_ZONES / patch.zones(1.0), 1 / patch.wavelength, 1 / (2 * k * patch.steps.max() ** 2)
    )
    curvatures = step * np.arange(-(steepest // step), steepest // step + 1)
    shape = tuple(fft.next_fast_len(3 * n // 2) for n in patch.shape)

    def best_direction(curvature: float) -> tuple[float, int]:
        flattened = echo * phasor(k * patch.detours(curvature), np.complex64)
        shares = np.abs(fft.fft2(patch.gridded(flattened, shape))) ** 2
        return float(shares.max()), int(shares.argmax())

    shares, directions = np.array([best_direction(each) for each in curvatures]).T
    best = int(shares.argmax())
    bins = np.unravel_index(int(directions[best]), shape)
    slopes = [
        fft.fftfreq(n, step)[index] / k if step else 0.0
        for n, step, index in zip(shape, patch.steps, bins, strict=True)
    ]
    return np.array([curvatures[best], *slopes]), shares[best], shares[::-1][best]
