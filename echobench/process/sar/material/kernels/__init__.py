"""Fermat's path through a flat surface, and the inner loop of backprojection along it.

A ray drops `height` through air and `depth` through the material, and moves rho along the surface.
With t the tangent of its angle in air, e the permittivity and root = sqrt(e + (e - 1) t^2),

    rho = t (height + depth / root)                                     (Snell's law)
    path = (t rho + height + depth root) / sqrt(1 + t^2)

The path is stationary in t, so a rough t gives a fine path. The unknown here is u = t / rho,
which needs only the square of rho.
"""

from functools import partial
from typing import Any

import numpy as np

from echobench.compiled import compiled

kernel = partial(compiled, fastmath=True, error_model="numpy")


@kernel
def optical_paths(
    height: Any, depth: Any, rho_squared: Any, permittivity: Any, steps: int, path: Any
) -> None:
    """Fills `path`, after `steps` of Newton's method. All arrays are flat, and of one precision."""
    e, one, u = permittivity, path.dtype.type(1), path
    for i in range(len(u)):
        u[i] = one / (height[i] + depth[i] / np.sqrt(e))
    for _ in range(steps):
        for i in range(len(u)):
            square = e + (e - one) * u[i] * u[i] * rho_squared[i]
            cube = square * np.sqrt(square)
            short = cube - u[i] * (height[i] * cube + depth[i] * square)
            u[i] += short / (height[i] * cube + depth[i] * e)
    for i in range(len(u)):
        t_squared = u[i] * u[i] * rho_squared[i]
        root = np.sqrt(e + (e - one) * t_squared)
        path[i] = (u[i] * rho_squared[i] + height[i] + depth[i] * root) / np.sqrt(one + t_squared)


@kernel
def project(
    profiles: Any,
    near: Any,
    samples_per_m: Any,
    antennas: Any,
    voxels: Any,
    permittivity: Any,
    steps: int,
) -> Any:
    """For each voxel, the sum of the (position, sample) `profiles` at its own range.

    `antennas` is (1 or 2, position, 3) and `voxels` is (3, voxel), in the surface's frame.
    """
    x, y, z = voxels[0], voxels[1], voxels[2]
    zero, count = x.dtype.type(0), len(x)
    depth, above = np.maximum(x, zero), np.minimum(x, zero)
    height, rho_squared, path, sample = x.copy(), x.copy(), x.copy(), x.copy()
    scale = samples_per_m / x.dtype.type(len(antennas))
    last = x.dtype.type(profiles.shape[1] - 2)
    below, sums = np.empty(count, np.uint32), np.zeros(count, np.complex64)
    first, second = sums.copy(), sums.copy()
    # Each loop over voxels does one thing, so that it compiles to vector instructions.
    for n in range(len(profiles)):
        sample[:] = -near * samples_per_m
        for leg in range(len(antennas)):
            ax, ay, az = antennas[leg, n, 0], antennas[leg, n, 1], antennas[leg, n, 2]
            for v in range(count):
                height[v] = above[v] - ax
                rho_squared[v] = (y[v] - ay) * (y[v] - ay) + (z[v] - az) * (z[v] - az)
            optical_paths(height, depth, rho_squared, permittivity, steps, path)
            for v in range(count):
                sample[v] += scale * path[v]
        for v in range(count):
            place = min(max(sample[v], zero), last)
            below[v], sample[v] = place, place - np.floor(place)
        profile = profiles[n]
        for v in range(count):
            first[v], second[v] = profile[below[v]], profile[below[v] + np.uint32(1)]
        for v in range(count):
            rise, t = second[v] - first[v], sample[v]
            sums[v] += first[v] + complex(t * rise.real, t * rise.imag)
    return sums
