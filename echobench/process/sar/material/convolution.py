"""The plain sum through a surface as a convolution, for positions on a grid.

For one plane of x and one depth, the path depends only on the offset from a position to a voxel.
At each spatial frequency k the sum is then the aperture convolved with exp(j 2 pi k path). That
kernel is sampled as it is, so the result is exact at any distance and for any step. Behind a
tilted surface the depth changes across a plane, and the image is interpolated between depths.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import fft

from echobench.process.numerics import Complexes, Floats, Integers, phasor, slices
from echobench.process.sar.gate import Gate
from echobench.process.sar.material.rays import Rays, paths
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import Axes, Lattice, SarScan, in_threads, read_finite, row_blocks

PART_BYTES = 5e8
MAX_CELLS = 3e7
INTERPOLATION_ERROR = 1e-3


class Comb(NamedTuple):
    """The voxels of one axis that lie whole steps of the scan apart."""

    voxels: Integers
    cells: Integers
    """Where each lies in the convolution."""
    offsets: Floats
    """From a position to a voxel, for each cell of the kernel."""


def _combs(grid: Lattice, voxels: Floats, tolerance: float) -> list[Comb]:
    step = grid.step or float(np.ptp(voxels)) / max(len(voxels) - 1, 1) or 1.0
    left, groups = np.arange(len(voxels)), []
    while len(left):
        steps = (voxels[left] - voxels[left].min()) / step
        whole = np.abs(steps - np.rint(steps)) * step <= tolerance
        groups.append((left[whole], np.rint(steps[whole]).astype(np.intp)))
        left = left[~whole]
    size = max(int(steps.max()) for _, steps in groups) + grid.size
    lags = step * (np.arange(size if size < MAX_CELLS else 0) - (grid.size - 1))
    return [
        Comb(members, steps + grid.size - 1, voxels[members].min() - grid.origin + lags)
        for members, steps in groups
    ]


@dataclass(frozen=True)
class Convolution:
    scan: SarScan
    axes: Axes
    surface: Surface
    rays: Rays
    y: list[Comb]
    z: list[Comb]

    name = "convolution"

    @classmethod
    def design(
        cls, scan: SarScan, axes: Axes, surface: Surface, rays: Rays
    ) -> "Convolution | None":
        """None unless one antenna, or a fixed pair, keeps to a grid in a plane of constant x."""
        (y, z), tolerance = scan.grid, scan.tolerance_m
        baselines = scan.antennas_m[-1] - scan.positions_m
        wobble = max(np.ptp(scan.positions_m[:, 0]), np.ptp(baselines, axis=0).max())
        if not (y and z) or wobble > tolerance:
            return None
        method = cls(
            scan, axes, surface, rays, _combs(y, axes[1], tolerance), _combs(z, axes[2], tolerance)
        )
        return method if 0 < math.prod(method.shape) < MAX_CELLS else None

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(fft.next_fast_len(len(combs[0].offsets)) for combs in (self.y, self.z))

    @cached_property
    def gate(self) -> Gate | None:
        gate = Gate(self.scan.spatial_frequencies, self.rays.near, self.rays.far)
        return gate if gate.size < len(gate.measured) else None

    @cached_property
    def k(self) -> Floats:
        return (self.gate or self.scan).spatial_frequencies

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        corners = itertools.product([0.0], *(axis[[0, -1]] for axis in self.axes[1:]))
        depths = self._depths_needed(float(np.ptp(self.surface.depth(list(corners)))))
        kernels = len(self.axes[0]) * depths * len(self.y) * len(self.z)
        return kernels * (len(self.k) + 10) * (5.5 * math.prod(self.shape) + 3e4)

    def form(self, image: Complexes) -> None:
        """Adds the plain sum to `image`."""
        scan, (y, z) = self.scan, self.scan.grid
        assert y
        assert z
        read = partial(self.gate or read_finite, scan.sweeps)
        sweeps = np.concatenate(in_threads(read, row_blocks(scan.sweeps)))

        def transform(column: int) -> Complexes:
            cells = np.zeros((y.size, z.size), np.complex64)
            np.add.at(cells, (y.indices, z.indices), sweeps[:, column])
            return np.asarray(fft.fft2(cells, self.shape))

        def add(spectra: list[Complexes], k: Floats, plane: int) -> None:
            for along_y, along_z in itertools.product(self.y, self.z):
                values = self._plane(spectra, k, self.axes[0][plane], along_y, along_z)
                image[plane][np.ix_(along_y.voxels, along_z.voxels)] += values

        for band in slices(len(self.k), int(PART_BYTES / (8 * math.prod(self.shape)))):
            spectra = in_threads(transform, range(band.start, band.stop))
            in_threads(partial(add, spectra, self.k[band]), range(len(image)))

    def _plane(self, spectra: list[Complexes], k: Floats, x: float, y: Comb, z: Comb) -> Complexes:
        voxels = np.broadcast_arrays(x, self.axes[1][y.voxels, None], self.axes[2][z.voxels])
        depths = self.surface.depth(np.stack(voxels, axis=-1))
        values = np.zeros(depths.shape, np.complex64)
        for depth, weights in self._interpolation(depths):
            spectrum = np.zeros(self.shape, np.complex64)
            kernels = _phasors(k, self._paths(x, depth, y, z))
            for aperture, kernel in zip(spectra, kernels, strict=True):
                spectrum += aperture * fft.fft2(kernel, self.shape)
            values += weights * fft.ifft2(spectrum)[np.ix_(y.cells, z.cells)]
        return values

    def _paths(self, x: float, depth: float, y: Comb, z: Comb) -> Floats:
        """Half the optical way there and back, for each offset, with `depth` of it in material."""
        antennas = self.scan.antennas_m[:, 0]
        offsets = np.broadcast_arrays(x - antennas[0, 0], y.offsets[:, None], z.offsets)
        legs = []
        for antenna in antennas - antennas[0]:
            way = (np.stack(offsets, axis=-1) - antenna) @ self.surface.axes
            # An offset that would put the antenna in the material joins no position to a voxel.
            height = np.maximum(way[..., 0] - depth, self.scan.tolerance_m)
            rho_squared = way[..., 1] ** 2 + way[..., 2] ** 2
            legs.append(paths(self.surface, height, depth, rho_squared, self.rays.steps + 1))
        return np.asarray(np.mean(legs, axis=0))

    @cached_property
    def _turns_per_depth(self) -> tuple[float, float]:
        """The least and the most by which a metre of material, in place of air, turns the phase."""
        sine, k = self.rays.widest_sine, self.scan.spatial_frequencies
        oblique = math.sqrt(self.surface.permittivity - sine**2) - math.sqrt(1 - sine**2)
        return float(k.min()) * (self.surface.index - 1), float(k.max()) * oblique

    def _depths_needed(self, span: float) -> int:
        """By the bound 2 (phase / 2)^n / n! on the error of n Chebyshev nodes."""
        least, most = self._turns_per_depth
        phase = math.pi * (most - least) * span / 2 + 1e-30
        errors = (n * math.log(phase / 2) - math.lgamma(n + 1) for n in itertools.count(1))
        return next(n for n, log in enumerate(errors, 1) if log < math.log(INTERPOLATION_ERROR / 2))

    def _interpolation(self, depths: Floats) -> Iterator[tuple[float, np.ndarray]]:
        """The depths to convolve at, each with its weight at every voxel."""
        inside = depths > 0
        if not inside.all():
            yield 0.0, ~inside
        if not inside.any():
            return
        low, high = depths[inside].min(), depths[inside].max()
        count = self._depths_needed(high - low)
        angles = np.pi * (np.arange(count) + 0.5) / count
        nodes = (low + high) / 2 + (high - low) / 2 * np.cos(angles)
        carrier = sum(self._turns_per_depth) / 2
        for node in nodes:
            others = nodes[nodes != node]
            lagrange = np.prod((depths.clip(low)[..., None] - others) / (node - others), axis=-1)
            yield node, inside * lagrange * phasor(carrier * (depths - node))


def _phasors(k: Floats, lengths: Floats) -> Iterator[Complexes]:
    """exp(j 2 pi k length) for each k. Where k is evenly spaced, a product gives the next."""
    step = np.diff(k).mean() if len(k) > 1 else 0.0
    even = np.abs(k - k[0] - step * np.arange(len(k))).max() * lengths.max() < 1e-5
    phasors, advance = phasor(k[0] * lengths, np.complex64), phasor(step * lengths, np.complex64)
    yield phasors
    for each in k[1:]:
        phasors = phasors * advance if even else phasor(each * lengths, np.complex64)
        yield phasors
