"""The inner loop of backprojection."""

import math
from typing import Any, NamedTuple

import numpy as np

from echobench.process.numerics import Complexes, Floats, Integers
from echobench.process.sar.kernels import lanes
from echobench.process.sar.kernels.lanes import LANES, aligned_zeros, inlined, kernel, load, store
from echobench.process.sar.scan import Axes

TILE = 512
"""The most voxels in a tile."""
# Where each quantity of a tile's voxels starts in the kernel's work array. The gaps
# between them keep loads and stores from meeting in the same cache sets.
X, Y, Z, SQUARE, DETOUR, FRACTION, COS, SIN, REAL, IMAG, WORK_SIZE = (
    n * (TILE + LANES) for n in range(11)
)


class Projector(NamedTuple):
    """Adds profile(r) exp(j 2 pi carrier r) to voxels, where r is their distance less `near`.

    Lengths are in metres, and the carrier is in turns a metre. Voxels are taken in blocks shaped
    `tile`, each of which takes the positions within `reach` along y and z.
    """

    near: float
    samples_per_m: float
    carrier: float
    axes: Axes
    tile: tuple[int, ...]
    reach: float

    def add(self, profiles: Complexes, antennas: Floats, corners: Integers, out: Complexes) -> None:
        """Adds (position, sample) `profiles` to the tiles that begin at the (tile, 3) `corners`.

        `antennas` is (1, position, 3), or (2, position, 3) for senders and separate receivers.
        Each r must lie within the profile, which is not checked.
        """
        scratch = aligned_zeros((WORK_SIZE,), np.float32), aligned_zeros((TILE,), np.int32)
        _project(self, profiles, antennas, corners, scratch, out)


@inlined
def _view(antennas: Any, n: int, x: float, y: float, z: float) -> Any:
    """The distance from an antenna to a tile's origin, and twice the vector that joins them."""
    dx, dy, dz = x - antennas[n, 0], y - antennas[n, 1], z - antennas[n, 2]
    return math.sqrt(dx * dx + dy * dy + dz * dz), 2 * dx, 2 * dy, 2 * dz


@inlined
def _detour(work: Any, v: int, view: Any) -> Any:
    """How much further voxels are than their tile's origin, with no difference of large numbers."""
    r, dx, dy, dz = view
    x, y, z = load(work, X + v), load(work, Y + v), load(work, Z + v)
    gain = load(work, SQUARE + v) + dx * x + dy * y + dz * z
    return gain / (r + lanes.sqrt(lanes.maximum(r * r + gain, 1e-30)))


@inlined
def _add_echoes(work: Any, v: int, neighbours: Any) -> None:
    real, imag, next_real, next_imag = neighbours
    t, cos, sin = load(work, FRACTION + v), load(work, COS + v), load(work, SIN + v)
    real, imag = real + t * (next_real - real), imag + t * (next_imag - imag)
    store(work, REAL + v, load(work, REAL + v) + real * cos - imag * sin)
    store(work, IMAG + v, load(work, IMAG + v) + real * sin + imag * cos)


@kernel
def _project(
    projector: Any, profiles: Any, antennas: Any, corners: Any, scratch: Any, image: Any
) -> None:
    near, samples_per_m, carrier, (x, y, z), tile, reach = projector
    senders, receivers, bistatic = antennas[0], antennas[-1], len(antennas) == 2
    work, indices = scratch
    in_view = np.empty(len(senders), np.intp)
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
                    _add_echoes(work, v, lanes.load_neighbours(profiles, profile, indices, v))
                detour = load(work, DETOUR + v)
                sample = start + detour * samples_per_m
                cos, sin = lanes.cos_sin(lanes.fraction(turns + detour * carrier))
                store(indices, v, lanes.floor(sample))
                store(work, FRACTION + v, sample - lanes.floor(sample))
                store(work, COS + v, cos)
                store(work, SIN + v, sin)
                detour = _detour(work, v, out)
                if bistatic:
                    detour = 0.5 * (detour + _detour(work, v, back))
                store(work, DETOUR + v, detour)
        for v in range(count):
            voxel = i0 + v // (ny * nz), j0 + v // nz % ny, k0 + v % nz
            image[voxel] += complex(work[REAL + v], work[IMAG + v])
