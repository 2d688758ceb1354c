"""Kirchhoff's integral with spherical waves, summed into bins of path length.

The echo is j k / (4 pi) times the sum over the surface of
area (cos_in + cos_out) exp(-j k (r_in + r_out)) / (r_in r_out). Each term also goes into a bin of
its angle off the speaker's axis, so that the beam can be applied frequency by frequency.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from echobench.compiled import compiled
from echobench.simulators.sonar.surfaces import SPACING_M

BOUNCES = 6
TOP_WAVENUMBER = 2750.0

Vector = tuple[float, float, float]
Array = NDArray[np.float64]
Bins = NDArray[np.complex64]


class Aspect(NamedTuple):
    """The sensor in the target's own axes, and the origin and size of the bins."""

    speaker: Vector
    microphone: Vector
    beam: Vector
    first_path: float
    path_step: float
    first_sine: float
    sine_step: float


@njit(fastmath=True)
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(fastmath=True)
def _along(start: Vector, direction: Vector, length: float) -> Vector:
    return (
        start[0] + length * direction[0],
        start[1] + length * direction[1],
        start[2] + length * direction[2],
    )


@njit(fastmath=True)
def _towards(start: Vector, end: Vector) -> tuple[Vector, float]:
    step = _along(end, start, -1.0)
    length = math.sqrt(_dot(step, step))
    return _along((0.0, 0.0, 0.0), step, 1 / length), length


@njit(fastmath=True)
def _leaves_hollow(point: Vector, direction: Vector) -> bool:
    """Whether the chord from a point on the sphere ends on its missing half."""
    return _along(point, direction, -2 * _dot(point, direction))[0] < 0


@njit(fastmath=True)
def _deposit(bins: Bins, view: Aspect, ray: Vector, path: float, weight: complex) -> None:
    cosine = _dot(ray, view.beam)
    row = (math.sqrt(max(1 - cosine**2, 0.0)) - view.first_sine) / view.sine_step
    column = (path - view.first_path) / view.path_step
    i, j = int(row), int(column)
    if cosine > 0 and 0 <= i < bins.shape[0] - 1 and 0 <= j < bins.shape[1] - 1:
        u, v = row - i, column - j
        bins[i, j] += weight * ((1 - u) * (1 - v))
        bins[i, j + 1] += weight * ((1 - u) * v)
        bins[i + 1, j] += weight * (u * (1 - v))
        bins[i + 1, j + 1] += weight * (u * v)


@partial(compiled, fastmath=True)
def add_outside(bins: Bins, view: Aspect, points: Array) -> None:
    for n in range(len(points)):
        point = points[n, 0], points[n, 1], points[n, 2]
        normal = points[n, 3], points[n, 4], points[n, 5]
        ray, r_in = _towards(view.speaker, point)
        out, r_out = _towards(point, view.microphone)
        cos_in, cos_out = -_dot(ray, normal), _dot(out, normal)
        if min(cos_in, cos_out) > 0:
            weight = points[n, 6] * (cos_in + cos_out) / (r_in * r_out)
            _deposit(bins, view, ray, r_in + r_out, complex(weight))


@partial(compiled, fastmath=True)
def add_hollow(bins: Bins, view: Aspect, points: Array, radius: float) -> None:
    """Follow a tube of rays from each point round the inside, radiating at every bounce.

    The tube's two widths follow the mirror equation. Each focus advances the phase by 90 degrees.
    """
    for n in range(len(points)):
        point = points[n, 0], points[n, 1], points[n, 2]
        first_ray, path = _towards(view.speaker, point)
        cos_in = _dot(first_ray, point) / radius
        if cos_in < 1e-3 or not _leaves_hollow(point, _along((0.0, 0.0, 0.0), first_ray, -1.0)):
            continue
        ray, chord, strength = first_ray, 2 * radius * cos_in, points[n, 6] / path + 0j
        wide, tall, widening, rising = 1.0, 1.0, 1 / path, 1 / path
        for bounce in range(BOUNCES):
            out, r_out = _towards(point, view.microphone)
            cos_out = -_dot(out, point) / radius
            ray = _along(ray, point, -2 * cos_in / radius)
            if cos_out > 0 and _leaves_hollow(point, out):
                weight = strength * (math.sqrt(abs(wide * tall)) * (cos_in + cos_out) / r_out)
                if bounce:
                    # Where the tubes have spread too far to sample the phase, it cancels anyway.
                    slip = 2 - 2 * _dot(ray, out) - (cos_in - cos_out) ** 2
                    turn = (TOP_WAVENUMBER * SPACING_M * max(abs(wide), abs(tall))) ** 2 * slip
                    weight *= math.exp(-((turn / 16) ** 2))
                _deposit(bins, view, first_ray, path + r_out, weight)
            point, path = _along(point, ray, chord), path + chord
            if point[0] < 0:
                break
            widening -= 2 * wide / (radius * cos_in)
            rising -= 2 * tall * cos_in / radius
            if wide * (wide := wide + widening * chord) < 0:
                strength *= 1j
            if tall * (tall := tall + rising * chord) < 0:
                strength *= 1j
