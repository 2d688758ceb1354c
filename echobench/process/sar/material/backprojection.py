"""Backprojection through a surface: every voxel reads every range profile at its own optical path.

It takes any positions, and separate receivers.
"""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.numerics import Complexes, phasor, slices
from echobench.process.sar.backprojection import PROFILE_BYTES
from echobench.process.sar.gate import Gate
from echobench.process.sar.material.kernels import project
from echobench.process.sar.material.rays import Rays
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import THREADS, Axes, SarScan, in_threads

# The profiles hold the carrier. With so many samples to a turn, a line between two errs by -57 dB.
SAMPLES_PER_TURN = 32
MAX_SAMPLES = 30_000_000
# Single precision holds a path of so many turns to a few milliradians.
SINGLE_TURNS = 4000
TILE = 8, 16, 16


@dataclass(frozen=True)
class Backprojection:
    scan: SarScan
    axes: Axes
    surface: Surface
    rays: Rays

    name = "backprojection"

    @property
    def turn(self) -> float:
        """The range in which the phase turns once, at the top of the band."""
        return 1 / float(self.scan.spatial_frequencies.max())

    @property
    def samples(self) -> int:
        return math.ceil(SAMPLES_PER_TURN * ((self.rays.far - self.rays.near) / self.turn + 2))

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        per_voxel = 0.9 + len(self.scan.antennas_m) * (0.6 + 0.12 * self.rays.steps)
        per_point = 15 * self.samples + per_voxel * math.prod(map(len, self.axes))
        return self.scan.sweeps.shape[0] * per_point

    def form(self, image: Complexes) -> None:
        """Adds the plain sum to `image`."""
        scan, surface = self.scan, self.surface
        if self.samples > MAX_SAMPLES:
            raise InputError(
                f"the voxels lie {self.rays.near:g} to {self.rays.far:g} m from the antennas, "
                "which is too deep a volume: are positions and axes in metres?"
            )
        near, far = self.rays.near - self.turn, self.rays.far + self.turn
        gate = Gate(scan.spatial_frequencies, near, far)
        k = gate.spatial_frequencies
        size = fft.next_fast_len(
            max(math.ceil(SAMPLES_PER_TURN / (self.turn * gate.spacing)), len(k))
        )
        per_m = size * gate.spacing
        count = math.ceil((far - near) * per_m)
        # Dividing by sinc^2 undoes the droop of linear interpolation.
        weights = (phasor(k * near) / np.sinc(k / per_m) ** 2).astype(np.complex64)
        carrier = phasor(k[0] * np.arange(count) / per_m, np.complex64)

        def compress(rows: slice) -> Complexes:
            profiles = fft.ifft(gate(scan.sweeps, rows) * weights, size, norm="forward")
            return np.asarray(profiles[:, :count] * carrier)

        precision = np.float32 if far < SINGLE_TURNS * self.turn else np.float64
        antennas = surface.local(scan.antennas_m)
        # Small coordinates keep their digits.
        middle = antennas.mean(axis=(0, 1)) * (0, 1, 1)
        antennas = (antennas - middle).astype(precision)

        def add(profiles: Complexes, rows: slice, tile: tuple[slice, ...]) -> None:
            grid = np.meshgrid(*(a[t] for a, t in zip(self.axes, tile, strict=True)), indexing="ij")
            voxels = surface.local(np.stack(grid, axis=-1).reshape(-1, 3)) - middle
            sums = project(
                profiles,
                precision(near),
                precision(per_m),
                antennas[:, rows].copy(),
                np.ascontiguousarray(voxels.T, precision),
                precision(surface.permittivity),
                self.rays.steps,
            )
            image[tile] += sums.reshape(grid[0].shape)

        tiles = list(itertools.product(*map(slices, image.shape, TILE)))
        batch = PROFILE_BYTES // (8 * max(size, len(gate.measured)))
        for rows in slices(scan.sweeps.shape[0], batch):
            parts = slices(rows.stop - rows.start, math.ceil(batch / THREADS))
            parts = [slice(rows.start + part.start, rows.start + part.stop) for part in parts]
            in_threads(partial(add, np.concatenate(in_threads(compress, parts)), rows), tiles)
