"""A target as quadrature points. Its own x axis points away from an unturned sensor."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_legendre

SPACING_M = 0.6e-3
"""Gauss's rule at this mean spacing integrates an echo of up to 180 kHz from any angle."""
DISC_THICKNESS_M = 4e-3
WALL_M = 2e-3

Array = NDArray[np.float64]


class Surface(NamedTuple):
    outside: Array
    """Rows of position, outward normal and area, of the parts that nothing can shade."""
    hollow: Array
    """The same for the inside of a hemisphere."""
    reach: float
    """No point is farther from the origin."""


@lru_cache(maxsize=8)
def surface(shape: str, radius: float, height: float | None) -> Surface:
    hollow = np.empty((0, 7))
    if shape == "hemisphere":
        outer = radius + WALL_M
        hollow = _dome(radius, -1)
        outside = np.vstack([_dome(outer, 1), _annulus(radius, outer, 0.0, -1)])
    elif shape == "disc":
        outside = _can(radius, 0.0, height or DISC_THICKNESS_M)
    else:
        half = (height or 2 * radius) / 2
        outside = np.ascontiguousarray(_can(radius, -half, half)[:, [2, 1, 0, 5, 4, 3, 6]])
    return Surface(outside, hollow, float(np.linalg.norm(outside[:, :3], axis=1).max()))


def _can(radius: float, front: float, back: float) -> Array:
    x, widths = _gauss(front, back)
    side = _revolve(x, np.full_like(x, radius), 0 * x, 1 + 0 * x, widths)
    return np.vstack([_annulus(0, radius, front, -1), side, _annulus(0, radius, back, 1)])


def _annulus(inner: float, outer: float, x: float, facing: int) -> Array:
    rho, widths = _gauss(inner, outer)
    return _revolve(np.full_like(rho, x), rho, facing + 0 * rho, 0 * rho, widths)


def _dome(radius: float, facing: int) -> Array:
    arc, widths = _gauss(0, radius * np.pi / 2)
    along, across = np.cos(arc / radius), np.sin(arc / radius)
    return _revolve(radius * along, radius * across, facing * along, facing * across, widths)


def _gauss(start: float, stop: float) -> tuple[Array, Array]:
    nodes, weights = roots_legendre(int((stop - start) / SPACING_M) + 4)
    half = (stop - start) / 2
    return start + half * (nodes + 1), half * weights


def _revolve(x: Array, rho: Array, normal_x: Array, normal_rho: Array, widths: Array) -> Array:
    """Turn a profile about the x axis. Even steps round a ring need fewer points than Gauss's."""
    counts = (2 * np.pi * rho / (1.4 * SPACING_M)).astype(int) + 12
    ring = np.repeat(np.arange(len(x)), counts)
    angle = 2 * np.pi * (np.arange(len(ring)) - (counts.cumsum() - counts)[ring]) / counts[ring]
    around = np.column_stack([np.cos(angle), np.sin(angle)])
    area = 2 * np.pi * rho * widths / counts
    places = np.column_stack([x[ring], rho[ring, None] * around])
    normals = np.column_stack([normal_x[ring], normal_rho[ring, None] * around])
    return np.column_stack([places, normals, area[ring]])
