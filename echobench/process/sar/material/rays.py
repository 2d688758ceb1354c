"""The rays from antennas to voxels, refracted at a surface."""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from echobench.errors import InputError
from echobench.process.numerics import Floats
from echobench.process.sar.material.kernels import optical_paths
from echobench.process.sar.material.surface import Surface, require_antennas_in_air
from echobench.process.sar.scan import Axes, SarScan

MOST_STEPS = 12


def paths(
    surface: Surface, height: Floats, depth: ArrayLike, rho_squared: Floats, steps: int
) -> Floats:
    """The optical lengths of rays, in metres. See `kernels` for the names."""
    arrays = np.broadcast_arrays(height, np.asarray(depth, float), rho_squared)
    path = np.empty(arrays[0].shape)
    height, depth, rho_squared = (each.flatten() for each in arrays)
    optical_paths(height, depth, rho_squared, float(surface.permittivity), steps, path.reshape(-1))
    return path


@dataclass(frozen=True)
class Rays:
    """Bounds on the rays from a scan's antennas to a volume's voxels."""

    near: float
    far: float
    """No optical length is shorter than `near`, or longer than this."""
    steps: int
    """So many steps of Newton's method give every length to a milliradian of phase."""
    widest_sine: float
    """Of the angle in air."""

    @classmethod
    def between(cls, scan: SarScan, axes: Axes, surface: Surface) -> Self:
        require_antennas_in_air(scan, surface)
        antennas = surface.local(scan.antennas_m).reshape(-1, 3)
        voxels = surface.local(list(itertools.product(*((a.min(), a.max()) for a in axes))))
        lowest, highest = -antennas[:, 0].max(), -antennas[:, 0].min()
        first, last = voxels[:, 0].min(), voxels[:, 0].max()
        if lowest + min(first, 0) <= scan.tolerance_m:
            raise InputError("with a surface, the volume must lie in front of the antennas")
        spans = np.maximum(voxels.max(0) - antennas.min(0), antennas.max(0) - voxels.min(0))
        rho = np.hypot(*spans[1:]) * np.geomspace(1e-3, 1, 40)
        heights = np.array([lowest + min(first, 0), lowest, highest + min(last, 0)])
        height, depth = heights[:, None, None], np.linspace(0, max(last, 0), 9)[:, None]
        exact = paths(surface, height, depth, rho**2, MOST_STEPS)
        errors = (
            np.abs(paths(surface, height, depth, rho**2, n) - exact).max()
            for n in range(MOST_STEPS + 1)
        )
        steps = next(n for n, error in enumerate(errors) if error <= scan.tolerance_m)
        near = heights[0] + surface.index * max(first, 0)
        return cls(near, float(exact.max()), steps, float(rho[-1] / math.hypot(rho[-1], lowest)))
