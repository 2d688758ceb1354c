"""Backprojection: every voxel reads every range profile at its own distance. Any geometry.

    profile[n](r) = sum over k of sweep[n, k] exp(j 2 pi k r)
    image(voxel) = sum over n of profile[n](distance from position n to the voxel)

k is the spatial frequency 2 f / c. With a separate receiver, the distance is half the whole path.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.numerics import Complexes, energy_of, phasor, slices
from echobench.process.sar.gate import Gate
from echobench.process.sar.kernels import TILE, Projector
from echobench.process.sar.scan import THREADS, Axes, SarScan, in_threads, shares

PROFILE_BYTES = 32_000_000
MAX_GATED_SAMPLES = 250_000
# Views end abruptly, and at another place for each tile, so no narrower limit than this is used.
NARROWEST_CUT_OFF = math.radians(60)


@dataclass(frozen=True)
class Backprojection:
    scan: SarScan
    axes: Axes
    widest_angle: float | None = None
    careful: bool = False

    name = "backprojection"

    @cached_property
    def depth(self) -> float:
        """The greatest distance along x from an antenna to a voxel."""
        return float(np.abs(self.axes[0][:, None] - self.scan.antenna_box[:, 0]).max())

    @cached_property
    def tile_width(self) -> float:
        """Single precision holds within a tile that is few turns wide, and narrow for its range."""
        turn = 1 / self.scan.spatial_frequencies.max()
        return float(np.clip(self.scan.range_span(self.axes)[0], 4 * turn, 1000 * turn))

    @cached_property
    def reach(self) -> float:
        """Positions further than this from a tile's corner, along y or z, are left out."""
        if not (self.widest_angle and self.scan.faces_scene and self.scan.receivers_m is None):
            return math.inf
        angle = min(max(self.widest_angle, NARROWEST_CUT_OFF), math.pi / 2)
        return self.depth * math.tan(angle) + self.tile_width

    @cached_property
    def gate(self) -> Gate:
        near, far = self.scan.range_span(self.axes)
        aside = self.reach + self.tile_width
        far = max(near, min(far, math.hypot(self.depth, aside, aside)))
        # The kernel checks no bounds, so no distance may round to outside the gate.
        slack = 0.1 / float(self.scan.spatial_frequencies.max())
        return Gate(self.scan.spatial_frequencies, near - slack, far + slack)

    @property
    def profile_size(self) -> int:
        """Samples enough for linear interpolation to err by -63 dB, or -99 dB if careful."""
        return (128 if self.careful else 16) * self.gate.size

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        points, frequencies = self.scan.sweeps.shape
        sides = np.array([np.ptp(axis) for axis in self.axes[1:]])
        share = np.prod(1 / np.maximum(sides / (2 * self.reach), 1))
        voxels = float(share * math.prod(map(len, self.axes)))
        return 2e6 + points * (2 * frequencies + 6 * self.profile_size + 0.45 * voxels)

    def form(self, image: Complexes) -> float:
        """Adds the plain sum to `image`, and returns the energy of the gated sweeps."""
        scan, gate, axes = self.scan, self.gate, self.axes
        if gate.size > MAX_GATED_SAMPLES:
            raise InputError(
                f"the voxels lie {gate.near:g} to {gate.far:g} m from the antennas, which is over "
                f"{MAX_GATED_SAMPLES:,} range cells: are positions and axes in metres?"
            )
        size, middle = fft.next_fast_len(self.profile_size), gate.size // 2
        bins = np.arange(gate.size) - middle
        # Dividing by sinc^2 undoes the droop of linear interpolation.
        weights = phasor(gate.spatial_frequencies * gate.near) / np.sinc(bins / size) ** 2
        weights = weights.astype(np.complex64)
        points = scan.sweeps.shape[0]
        batch = min(points, max(PROFILE_BYTES // (8 * max(size, len(gate.measured))), 1))
        profiles = np.empty((batch, size), np.complex64)

        def compress(first: int, rows: slice) -> float:
            """Fills those rows of `profiles`, of the batch that begins at the point `first`."""
            gated = gate(scan.sweeps, slice(first + rows.start, first + rows.stop)) * weights
            spectra = profiles[rows]
            spectra[:] = 0
            spectra[:, bins] = gated
            profiles[rows] = fft.ifft(spectra, norm="forward", overwrite_x=True)
            return energy_of(gated)

        carrier, tile = gate.spatial_frequencies[middle], _compact_tile(axes, self.tile_width)
        projector = Projector(gate.near, size * gate.spacing, carrier, axes, tile, self.reach)
        starts = np.meshgrid(*map(np.arange, (0, 0, 0), image.shape, tile), indexing="ij")
        corners = np.stack(starts, axis=-1).reshape(-1, 3)
        tiles = [corners[share] for share in shares(len(corners))]
        energy, antennas = 0.0, scan.antennas_m
        for rows in slices(points, batch):
            count = rows.stop - rows.start
            parts = slices(count, math.ceil(count / THREADS))
            energy += sum(in_threads(partial(compress, rows.start), parts))
            in_threads(partial(projector.add, profiles, antennas[:, rows].copy(), out=image), tiles)
        return energy


def _compact_tile(axes: Axes, widest: float) -> tuple[int, ...]:
    """The shape of a block of voxels near to a cube, which reads little of each profile."""

    def doubled_width(i: int) -> float:
        starts = np.arange(0, len(axes[i]), 2 * shape[i])
        widths = np.maximum.reduceat(axes[i], starts) - np.minimum.reduceat(axes[i], starts)
        return float(widths.max()) if shape[i] < len(axes[i]) else math.inf

    shape = [1, 1, 1]
    while math.prod(shape) < TILE:
        width, axis = min((doubled_width(i), i) for i in range(3))
        if width > widest:
            break
        shape[axis] *= 2
    return tuple(shape)
