"""Backprojection: every voxel reads every range profile at its own distance. Any geometry."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.sar.gate import Gate, aligned_zeros, turned
from echobench.process.sar.lanes import (
    LANES,
    floor,
    inlined,
    kernel,
    load,
    load_neighbours,
    phasor,
    single,
    sqrt,
    store,
    times,
)
from echobench.process.sar.scan import (
    THREADS,
    Axes,
    Complexes,
    Integers,
    Scan,
    energy_of,
    in_threads,
    slices,
)

TILE = 512
PROFILE_BYTES = 32_000_000
MAX_GATED_SAMPLES = 250_000


@dataclass(frozen=True)
class Backprojection:
    scan: Scan
    axes: Axes
    careful: bool = False

    name = "backprojection"

    @cached_property
    def gate(self) -> Gate:
        near, far = self.scan.range_span(self.axes)
        # The kernel checks no bounds, so the nearest voxel must not round to before the gate.
        return Gate(self.scan.wavenumbers, near * (1 - 1e-12), far)

    @property
    def profile_size(self) -> int:
        """Samples enough for linear interpolation to err by -63 dB, or -99 dB if careful."""
        return (128 if self.careful else 16) * self.gate.size

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        points, frequencies = self.scan.sweeps.shape
        voxels = math.prod(map(len, self.axes))
        return 2e6 + points * (2 * frequencies + 6 * self.profile_size + 0.7 * voxels)

    def form(self, image: Complexes) -> float:
        """Adds the plain sum to `image`, and returns the energy of the gated sweeps."""
        scan, gate = self.scan, self.gate
        if gate.size > MAX_GATED_SAMPLES:
            raise InputError(
                f"the voxels lie {gate.near:g} to {gate.far:g} m from the antennas, which is over "
                f"{MAX_GATED_SAMPLES:,} range cells: are positions and axes in metres?"
            )
        size, middle = fft.next_fast_len(self.profile_size), gate.size // 2
        bins = np.arange(gate.size) - middle
        # Dividing by sinc^2 undoes the droop of linear interpolation.
        weights = turned(gate.wavenumbers * gate.near) / np.sinc(bins / size) ** 2
        weights = weights.astype(np.complex64)
        points = scan.sweeps.shape[0]
        batch = min(points, max(PROFILE_BYTES // (8 * max(size, len(gate.measured))), 1))
        profiles = np.empty((batch, size), np.complex64)

        def compress(first: int, rows: slice) -> float:
            gated = gate(scan.sweeps, slice(first + rows.start, first + rows.stop)) * weights
            spectra = profiles[rows]
            spectra[:] = 0
            spectra[:, bins] = gated
            profiles[rows] = fft.ifft(spectra, norm="forward", overwrite_x=True)
            return energy_of(gated)

        def project(rows: slice, corners: Integers) -> None:
            receivers = scan.positions_m if scan.receivers_m is None else scan.receivers_m
            _project(
                profiles, scan.positions_m[rows], receivers[rows], scan.receivers_m is not None,
                gate.near, size * gate.spacing, gate.wavenumbers[middle],
                *self.axes, corners, tile, aligned_zeros((3, TILE), np.float64),
                aligned_zeros((5, TILE), np.float32), aligned_zeros((TILE,), np.int32), image,
            )  # fmt: skip

        tile = _compact_tile(self.axes)
        starts = np.meshgrid(*map(np.arange, (0, 0, 0), image.shape, tile), indexing="ij")
        corners = np.stack(starts, axis=-1).reshape(-1, 3)
        shares = np.array_split(corners, min(len(corners), 8 * THREADS))
        energy = 0.0
        for rows in slices(points, batch):
            count = rows.stop - rows.start
            parts = slices(count, math.ceil(count / THREADS))
            energy += sum(in_threads(partial(compress, rows.start), parts))
            in_threads(partial(project, rows), shares)
        return energy


def _compact_tile(axes: Axes) -> tuple[int, ...]:
    """The shape of a block of voxels near to a cube, which reads little of each profile."""
    shape = [1, 1, 1]
    while math.prod(shape) < TILE:
        growing = [i for i in range(3) if shape[i] < len(axes[i])]
        if not growing:
            break
        shape[min(growing, key=lambda i: shape[i] * np.ptp(axes[i]) / len(axes[i]))] *= 2
    return tuple(shape)


@inlined
def _distance(voxels: Any, v: int, x: float, y: float, z: float) -> Any:
    dx, dy, dz = load(voxels, v) - x, load(voxels, TILE + v) - y, load(voxels, 2 * TILE + v) - z
    return sqrt(dx * dx + dy * dy + dz * dz)


@kernel
def _project(
    profiles: Any, senders: Any, receivers: Any, bistatic: bool,
    near: float, samples_per_m: float, carrier: float,
    x: Any, y: Any, z: Any, corners: Any, tile: Any, voxels: Any, work: Any, indices: Any,
    image: Any,
) -> None:  # fmt: skip
    fractions, cosines, sines, reals, imags = 0, TILE, 2 * TILE, 3 * TILE, 4 * TILE
    for c in range(len(corners)):
        i0, j0, k0 = corners[c, 0], corners[c, 1], corners[c, 2]
        ny, nz = min(tile[1], len(y) - j0), min(tile[2], len(z) - k0)
        count = min(tile[0], len(x) - i0) * ny * nz
        for v in range(TILE):
            u = v % count  # Spare lanes repeat real voxels, so that they too read within bounds.
            voxels[0, v] = x[i0 + u // (ny * nz)]
            voxels[1, v] = y[j0 + u // nz % ny]
            voxels[2, v] = z[k0 + u % nz]
            work[3, v] = work[4, v] = 0
        for n in range(len(senders)):
            sx, sy, sz = senders[n, 0], senders[n, 1], senders[n, 2]
            for v in range(0, count, LANES):
                r = _distance(voxels, v, sx, sy, sz)
                if bistatic:
                    back = _distance(voxels, v, receivers[n, 0], receivers[n, 1], receivers[n, 2])
                    r = 0.5 * (r + back)
                r -= near
                sample = r * samples_per_m
                below = floor(sample)
                cos, sin = phasor(r * carrier)
                store(indices, v, below + n * profiles.shape[1])
                store(work, fractions + v, single(sample - below))
                store(work, cosines + v, cos)
                store(work, sines + v, sin)
            for v in range(0, count, LANES):
                real, imag, next_real, next_imag = load_neighbours(profiles, indices, v)
                t = load(work, fractions + v)
                echo = real + t * (next_real - real), imag + t * (next_imag - imag)
                real, imag = times(echo, (load(work, cosines + v), load(work, sines + v)))
                store(work, reals + v, load(work, reals + v) + real)
                store(work, imags + v, load(work, imags + v) + imag)
        for v in range(count):
            voxel = i0 + v // (ny * nz), j0 + v // nz % ny, k0 + v % nz
            image[voxel] += complex(work[3, v], work[4, v])
