"""Backprojection: every voxel reads every range profile at its own distance. Any geometry."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.sar.gate import Gate
from echobench.process.sar.lanes import (
    LANES,
    aligned_zeros,
    cos_sin,
    floor,
    fraction,
    inlined,
    kernel,
    load,
    load_neighbours,
    maximum,
    sqrt,
    store,
)
from echobench.process.sar.scan import (
    THREADS,
    Axes,
    Complexes,
    Integers,
    SarScan,
    energy_of,
    in_threads,
    phasor,
    shares,
    slices,
)

TILE = 512
# Where each quantity of a tile's voxels starts in the kernel's work array. The gaps
# between them keep loads and stores from meeting in the same cache sets.
X, Y, Z, SQUARE, DETOUR, FRACTION, COS, SIN, REAL, IMAG, WORK_SIZE = (
    n * (TILE + LANES) for n in range(11)
)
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
        scan, gate = self.scan, self.gate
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
            gated = gate(scan.sweeps, slice(first + rows.start, first + rows.stop)) * weights
            spectra = profiles[rows]
            spectra[:] = 0
            spectra[:, bins] = gated
            profiles[rows] = fft.ifft(spectra, norm="forward", overwrite_x=True)
            return energy_of(gated)

        def project(rows: slice, corners: Integers) -> None:
            receivers = scan.positions_m if scan.receivers_m is None else scan.receivers_m
            _project(
                profiles,
                scan.positions_m[rows],
                receivers[rows],
                scan.receivers_m is not None,
                gate.near,
                size * gate.spacing,
                gate.spatial_frequencies[middle],
                *self.axes,
                corners,
                tile,
                self.reach,
                np.empty(batch, np.intp),
                aligned_zeros((WORK_SIZE,), np.float32),
                aligned_zeros((TILE,), np.int32),
                image,
            )

        tile = _compact_tile(self.axes, self.tile_width)
        starts = np.meshgrid(*map(np.arange, (0, 0, 0), image.shape, tile), indexing="ij")
        corners = np.stack(starts, axis=-1).reshape(-1, 3)
        tiles = [corners[share] for share in shares(len(corners))]
        energy = 0.0
        for rows in slices(points, batch):
            count = rows.stop - rows.start
            parts = slices(count, math.ceil(count / THREADS))
            energy += sum(in_threads(partial(compress, rows.start), parts))
            in_threads(partial(project, rows), tiles)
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


@inlined
def _view(antennas: Any, n: int, x: float, y: float, z: float) -> Any:
    """The distance from an antenna to a tile's origin, and twice the vector that joins them."""
    dx, dy, dz = x - antennas[n, 0], y - antennas[n, 1], z - antennas[n, 2]
    return math.sqrt(dx * dx + dy * dy + dz * dz), 2 * dx, 2 * dy, 2 * dz


@inlined
def _detour(work: Any, v: int, view: Any) -> Any:
    """How much further voxels are than their tile's origin, with no difference of large numbers."""
    r, dx, dy, dz = view
    gain = (
        load(work, SQUARE + v)
        + dx * load(work, X + v)
        + dy * load(work, Y + v)
        + dz * load(work, Z + v)
    )
    return gain / (r + sqrt(maximum(r * r + gain, 1e-30)))


@inlined
def _add_echoes(work: Any, v: int, neighbours: Any) -> None:
    real, imag, next_real, next_imag = neighbours
    t, cos, sin = load(work, FRACTION + v), load(work, COS + v), load(work, SIN + v)
    real, imag = real + t * (next_real - real), imag + t * (next_imag - imag)
    store(work, REAL + v, load(work, REAL + v) + real * cos - imag * sin)
    store(work, IMAG + v, load(work, IMAG + v) + real * sin + imag * cos)


@kernel
def _project(
    profiles: Any,
    senders: Any,
    receivers: Any,
    bistatic: bool,
    near: float,
    samples_per_m: float,
    carrier: float,
    x: Any,
    y: Any,
    z: Any,
    corners: Any,
    tile: Any,
    reach: float,
    in_view: Any,
    work: Any,
    indices: Any,
    image: Any,
) -> None:
    for c in range(len(corners)):
        i0, j0, k0 = corners[c, 0], corners[c, 1], corners[c, 2]
        views = 0
        for n in range(len(senders)):
            if abs(senders[n, 1] - y[j0]) <= reach and abs(senders[n, 2] - z[k0]) <= reach:
                in_view[views] = n
                views += 1
        if not views:
            continue
        ny, nz = min(tile[1], len(y) - j0), min(tile[2], len(z) - k0)
        count = min(tile[0], len(x) - i0) * ny * nz
        for v in range(count + -count % LANES):
            u = v % count  # Spare lanes repeat real voxels, so that they too read within bounds.
            dx = x[i0 + u // (ny * nz)] - x[i0]
            dy, dz = y[j0 + u // nz % ny] - y[j0], z[k0 + u % nz] - z[k0]
            work[X + v], work[Y + v], work[Z + v] = dx, dy, dz
            work[SQUARE + v] = dx * dx + dy * dy + dz * dz
            work[REAL + v] = work[IMAG + v] = 0
        # A pipeline: one pass reads the profile of position n - 2, turns the distances from n - 1
        # into samples and phases, and finds those from n. None of the three waits for another.
        r, first = 0.0, 0
        for n in range(views + 2):
            profile = first + in_view[max(n - 2, 0)] * profiles.shape[1]
            first = int(r * samples_per_m)
            start, turns = r * samples_per_m - first, r * carrier - math.floor(r * carrier)
            position = in_view[min(n, views - 1)]
            out = _view(senders, position, x[i0], y[j0], z[k0])
            back = _view(receivers, position, x[i0], y[j0], z[k0]) if bistatic else out
            r = (out[0] + back[0]) / 2 - near
            for v in range(0, count, LANES):
                if n >= 2:
                    _add_echoes(work, v, load_neighbours(profiles, profile, indices, v))
                detour = load(work, DETOUR + v)
                sample = start + detour * samples_per_m
                cos, sin = cos_sin(fraction(turns + detour * carrier))
                store(indices, v, floor(sample))
                store(work, FRACTION + v, sample - floor(sample))
                store(work, COS + v, cos)
                store(work, SIN + v, sin)
                detour = _detour(work, v, out)
                if bistatic:
                    detour = 0.5 * (detour + _detour(work, v, back))
                store(work, DETOUR + v, detour)
        for v in range(count):
            voxel = i0 + v // (ny * nz), j0 + v // nz % ny, k0 + v % nz
            image[voxel] += complex(work[REAL + v], work[IMAG + v])
