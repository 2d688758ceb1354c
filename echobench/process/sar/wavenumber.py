"""The wavenumber method: the plain sum as a convolution, for scans on a planar grid.

At k turns a metre, the sum convolves the aperture with exp(j 2 pi k R). By Weyl's identity, the
transform of that kernel over a plane at depth x is exactly

    j x k / kx^2 (1 + j / (2 pi kx x)) exp(j 2 pi kx x),    kx^2 = k^2 - ky^2 - kz^2.

The wave (ky, kz) builds the kernel near the offset x (ky, kz) / kx. Fading out the slopes that
join no position to any voxel makes the kernel finite, so that a padded transform does not wrap.
"""

import math
import threading
from dataclasses import dataclass

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.sar.gate import Gate, aligned_zeros, whole_lanes
from echobench.process.sar.lanes import LANES
from echobench.process.sar.propagation import (
    CHAINS,
    END,
    MARGIN,
    STATE,
    even_runs,
    fade_tables,
    propagate,
)
from echobench.process.sar.scan import (
    Axes,
    Complexes,
    Floats,
    Lattice,
    Scan,
    energy_of,
    in_threads,
    read_rows,
    require_finite,
    row_blocks,
    slices,
)
from echobench.process.sar.spectrum import LateralAxis

CAREFUL_WIDENING = 1.5
MAX_SLOPE = 3.0
MAX_BYTES = 6e9


class NotAccurateError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f'the wavenumber method {cause}: use "auto" or "backprojection"')


@dataclass(frozen=True)
class Wavenumber:
    scan: Scan
    grid: tuple[Lattice, Lattice]
    depths: Floats
    gate: Gate | None
    y: LateralAxis
    z: LateralAxis
    slopes: Floats
    """For y and for z, the lowest and the highest slope from a position to a voxel."""
    fresnel: Floats
    """For y and for z, how far the slope of a wave is blurred at the lowest frequency."""

    name = "wavenumber"

    @classmethod
    def design(
        cls, scan: Scan, axes: Axes, widest_angle: float | None, careful: bool = False
    ) -> "Wavenumber":
        if scan.grid is None:
            raise NotAccurateError("needs one antenna that moves on a regular grid at constant x")
        depths = np.abs(axes[0] - scan.antenna_box[0, 0])
        ends = np.array([depths.min(), depths.max()])
        if ends[0] * scan.wavenumbers.min() < 30:
            raise NotAccurateError("is not accurate within 15 wavelengths of the aperture")
        offsets = np.array([(axis.min(), axis.max()) for axis in axes[1:]])
        offsets -= scan.antenna_box[::-1, 1:].T
        slopes = offsets[:, :, None] / ends
        slopes = np.stack([slopes[:, 0].min(axis=1), slopes[:, 1].max(axis=1)], axis=1)
        if widest_angle is not None:
            slopes = slopes.clip(-math.tan(widest_angle), math.tan(widest_angle))

        turns = ends[0] * scan.wavenumbers.min() / (CAREFUL_WIDENING**2 if careful else 1)
        fresnel = _fresnel_slopes(np.abs(slopes).max(axis=1), turns)
        outward = np.outer(fresnel, [-1, 1])
        reach = (slopes + 2 * MARGIN * outward)[:, :, None] * ends
        sideways = np.minimum(np.abs(offsets).max(axis=1), np.abs(reach).max(axis=(1, 2)))
        gate = Gate(scan.wavenumbers, ends[0], math.hypot(ends[1], *sideways), keep_positive=True)
        shorter = whole_lanes(gate.size) < 0.9 * len(scan.wavenumbers)

        passed = slopes + END * outward
        # A wave's share of k along one axis is greatest when it has no slope along the other.
        others = np.array([np.zeros(2), np.abs(passed[::-1]).max(axis=1)]).T
        sines = passed[:, :, None] / np.sqrt(1 + passed[:, :, None] ** 2 + others[:, None] ** 2)
        wavenumbers = gate.wavenumbers[[0, -1]] if shorter else scan.wavenumbers
        bands = sines[..., None] * [wavenumbers.min(), wavenumbers.max()]
        periods = np.maximum(
            reach[:, 1].max(axis=1) - offsets[:, 0], offsets[:, 1] - reach[:, 0].min(axis=1)
        )
        if (periods * scan.wavenumbers.max()).max() > 1e6:
            raise NotAccurateError("would need too much memory for so wide a scene")
        y, z = (
            LateralAxis.design(
                aperture, voxels, period, np.array([band.min(), band.max()]), scan.tolerance_m
            )
            for aperture, voxels, period, band in zip(
                scan.grid, axes[1:], periods, bands, strict=True
            )
        )
        method = cls(scan, scan.grid, depths, gate if shorter else None, y, z, slopes, fresnel)
        if method.memory > MAX_BYTES:
            raise NotAccurateError("would need too much memory for this grid")
        return method

    @property
    def width(self) -> int:
        return whole_lanes(self.gate.size if self.gate else len(self.scan.wavenumbers))

    @property
    def memory(self) -> float:
        aperture = self.y.size * self.grid[1].size * self.width
        return 8.0 * (aperture + self.y.bins * len(self.z.voxels) * len(self.depths))

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        y, z, planes = self.y, self.z, len(self.depths)
        reading = 2 * math.prod(self.scan.sweeps.shape)
        transforms = 2.5 * self.width * (y.size * self.grid[1].size + len(y.orders) * z.size)
        runs = len(even_runs(self.depths, self.scan.tolerance_m))
        waves = len(y.orders) * len(z.orders) * self.width * (0.6 * runs + 0.014 * planes)
        voxels = planes * (y.bins * (z.cost + 2 * z.bins) + len(z.voxels) * y.cost)
        return 5e6 + 5e4 * y.bins + reading + transforms + waves + voxels

    def form(self, image: Complexes) -> float:
        """Adds the plain sum to `image`, and returns the energy of the gated sweeps."""
        aperture, energy = self._aperture_spectrum()
        y, z, depths = self.y, self.z, self.depths
        wavenumbers = self.gate.wavenumbers if self.gate else np.sort(self.scan.wavenumbers)
        wavenumbers = np.pad(wavenumbers, (0, self.width - len(wavenumbers)), mode="edge")
        shrinkage = np.sqrt(self.scan.wavenumbers.min() / wavenumbers).clip(max=1)
        fades = fade_tables(self.slopes, np.outer(self.fresnel, shrinkage))
        runs = even_runs(depths, self.scan.tolerance_m)
        bounds, ky, sources, turns = y.waves
        scale = (1j * depths / (y.period * z.period)).astype(np.complex64)
        replicas = int(np.diff(bounds).max() * np.diff(z.waves[0]).max())
        lines = np.zeros((y.bins, len(z.voxels), len(depths)), np.complex64)

        def sum_waves(bins: slice) -> None:
            states = aligned_zeros((replicas * self.width // LANES + CHAINS, STATE), np.float32)
            sums = aligned_zeros((len(depths) + 1, 2, LANES), np.float32)
            padded = aligned_zeros((np.diff(bounds).max(), z.size, self.width), np.complex64)
            for index in range(bins.start, bins.stop):
                waves = slice(bounds[index], bounds[index + 1])
                if waves.start == waves.stop:
                    continue
                rows, row_of_wave = np.unique(sources[waves], return_inverse=True)
                spectra = padded[: len(rows)]
                spectra[:, aperture.shape[1] :] = 0
                for spectrum, row in zip(spectra, rows, strict=True):
                    spectrum[: aperture.shape[1]] = aperture[row]
                spectra = fft.fft(spectra, axis=1, overwrite_x=True)
                line = np.empty((z.bins, len(depths)), np.complex64)
                propagate(
                    spectra, wavenumbers, (ky[waves], row_of_wave, turns[waves]), z.waves,
                    fades, depths, runs, states, sums, line,
                )  # fmt: skip
                np.multiply(z.to_voxels(line), scale, out=lines[index])

        def sum_lines(columns: slice) -> None:
            summed = y.to_voxels(lines[:, columns].reshape(y.bins, -1))
            image[:, :, columns] += summed.reshape(len(y.voxels), -1, len(depths)).transpose(
                2, 0, 1
            )

        in_threads(sum_waves, slices(y.bins, 8))
        in_threads(sum_lines, slices(len(z.voxels), 8))
        return energy

    def _aperture_spectrum(self) -> tuple[Complexes, float]:
        """The gated sweeps on their grid and transformed along y, shaped (ky, z, k)."""
        sweeps, (y, z) = self.scan.sweeps, self.grid
        aperture = np.zeros((self.y.size, z.size, self.width), np.complex64)
        cells, places = aperture.reshape(-1, self.width), y.indices * z.size + z.indices
        repeats, lock = np.bincount(places).max() > 1, threading.Lock()
        order = np.argsort(self.scan.wavenumbers)

        def place(rows: slice) -> float:
            if self.gate:
                block = self.gate(sweeps, rows)
            else:
                block = require_finite(read_rows(sweeps, rows), rows.start).take(order, axis=1)
            if repeats:
                with lock:
                    np.add.at(cells[:, : block.shape[1]], places[rows], block)
            else:
                cells[places[rows], : block.shape[1]] = block
            return energy_of(block)

        def transform(column: int) -> None:
            aperture[:, column] = fft.fft(aperture[:, column], axis=0, overwrite_x=True)

        energy = sum(in_threads(place, row_blocks(sweeps)))
        in_threads(transform, range(z.size))
        return aperture, energy


def _fresnel_slopes(slopes: Floats, turns: float) -> Floats:
    """How far the slope of one plane wave is blurred along y and z, `turns` from the aperture.

    The blur grows with the slope, so it is taken where the fade is: MARGIN blurs further out.
    """
    fresnel = np.zeros(2)
    for _ in range(6):
        outer = slopes + MARGIN * fresnel
        if outer.max() > MAX_SLOPE:
            raise NotAccurateError("is not accurate at angles so wide, this near to the aperture")
        fresnel = np.sqrt((1 + outer**2) * math.hypot(1, *outer) / (2 * np.pi * turns))
    return fresnel
