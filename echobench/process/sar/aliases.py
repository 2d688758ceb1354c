"""Tells an echo's true range from its aliases, by the depth at which the scene comes into focus.

Evenly spaced frequencies give the same range profile for ranges a whole period apart, but the
wavefronts across the aperture still curve as the true range has them.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from echobench.process.sar.gate import HALF_WIDTH, Gate, turned
from echobench.process.sar.scan import (
    Complexes,
    Floats,
    Integers,
    Scan,
    in_threads,
    pick_rows,
    slices,
)

MAX_PERIODS = 16
POINTS, MAX_CELLS, HOLOGRAMS = 4096, 160, 8
# Where the aperture spans fewer Fresnel zones than this, a focus falls short of the true range.
LEAST_ZONES = 16
# How many times sharper than the nearest alias a farther one must be. A strip of few cells
# misjudges things that slant across it, so it must be surer.
CLEARLY_SHARPER, STRIP_SHARPER, STRIP_CELLS = 1.25, 2.0, 8


def hidden_range(scan: Scan, near: float, strongest: float, far: float, period: float) -> float:
    """The whole periods to add to echoes seen from `near` to `far`. In doubt, none."""
    steps = np.diff(np.unique(scan.wavenumbers)) * period
    if np.abs(steps - np.rint(steps)).max() > 0.01 or not _moves_as_one(scan):
        return 0.0
    turns = float(scan.wavenumbers.mean())
    # Cells must be much finer than the first Fresnel zone of the second alias.
    rows, cells, sides = _subsample(scan, coarsest=math.sqrt((strongest + period) / turns) / 4)
    shape = cells.max(axis=0) + 1
    farthest = turns * float((shape * sides).max()) ** 2 / LEAST_ZONES
    periods = min(math.floor((farthest - strongest) / period), MAX_PERIODS)
    if periods < 1:
        return 0.0

    wavenumbers, values = _gated(scan, rows, Gate(scan.wavenumbers, near, far))
    holograms = np.zeros((len(wavenumbers), *shape), np.complex64)
    holograms[:, *cells.T] = values.T
    holograms *= np.outer(*map(_taper, shape))
    sizes = [fft.next_fast_len(3 * count // 2) for count in shape]
    ky, kz = map(fft.fftfreq, sizes, sides)
    kx2 = wavenumbers[:, None, None] ** 2 - ky[:, None] ** 2 - kz**2
    kx = np.sqrt(kx2.clip(0))
    waves = fft.fft2(holograms, sizes)
    offsets = _from_main_wave(waves, sides)
    # A flat face looks alike at every depth, or comes to a false focus as a pinhole does. Taking
    # out its wave leaves its edges. Past the waves that a sparse scan samples lie only its gaps.
    gaps = (shape.prod() / len(rows) - 1) * sides.prod()
    weights = offsets * np.exp(-8 * gaps * offsets**2) * (kx2 > 0)
    waves = waves * weights * turned(kx * strongest)
    waves = (waves / (np.abs(waves).max() or 1)).astype(np.complex64)
    onward, sharpness = turned(kx * period).astype(np.complex64), []
    for _ in range(periods + 2):
        intensity = (np.abs(fft.ifft2(waves, norm="ortho")) ** 2).sum(axis=0)
        sharpness.append(float((intensity**2).sum()))
        waves *= onward
    best = int(np.argmax(sharpness))
    needed = STRIP_SHARPER if shape.min() < STRIP_CELLS else CLEARLY_SHARPER
    # A scene that still sharpens past the last period is too far for this aperture to place.
    return best * period if best <= periods and sharpness[best] > needed * sharpness[0] else 0.0


def _moves_as_one(scan: Scan) -> bool:
    """Whether the receiver keeps its place beside the transmitter."""
    if scan.receivers_m is None:
        return True
    slack = np.ptp(scan.receivers_m - scan.positions_m, axis=0).max()
    return bool(slack * scan.wavenumbers.max() < 0.1)


def _subsample(scan: Scan, coarsest: float) -> tuple[Integers, Integers, Floats]:
    """Rows that lie on or near a coarse grid, their (y, z) cells, and the sides of a cell."""
    places, spans = scan.positions_m[:, 1:], np.ptp(scan.antenna_box[:, 1:], axis=0)
    spacing = np.minimum(spans / math.sqrt(4 * len(places)), coarsest)
    steps = np.where(scan.steps_m, scan.steps_m, spacing)
    steps = np.where(steps > 0, steps, coarsest)
    thinning = round(math.sqrt(len(places) / POINTS)) if all(scan.steps_m) else 1
    strides = np.maximum(thinning, np.ceil(spans / steps / MAX_CELLS - 0.01))
    sides = steps * np.minimum(strides, coarsest // steps).clip(1)
    middle = np.abs(places - scan.antenna_box[:, 1:].mean(axis=0)).sum(axis=1).argmin()
    exact = (places - places[middle]) / sides
    cells = np.rint(exact).astype(np.intp)
    misses, outward = (np.maximum(*np.abs(each).T) for each in (exact - cells, cells))
    rows = np.flatnonzero((misses < 0.3) & (outward <= MAX_CELLS // 2))
    rows = rows[np.lexsort((outward[rows], np.rint(10 * misses[rows])))]
    _, firsts = np.unique(cells[rows] @ (2 * MAX_CELLS, 1), return_index=True)
    rows = np.sort(rows[np.sort(firsts)[:POINTS]])
    return rows, cells[rows] - cells[rows].min(axis=0), sides


def _gated(scan: Scan, rows: Integers, gate: Gate) -> tuple[Floats, Complexes]:
    """A few wavenumbers across the band, and the gated rows at those, as if taken in one plane."""
    inside = np.linspace(HALF_WIDTH - 1, gate.size - HALF_WIDTH - 1, HOLOGRAMS)
    kept = np.unique(inside.astype(np.intp))

    def read(part: slice) -> Complexes:
        block = pick_rows(scan.sweeps, rows[part])
        return gate(block, slice(0, len(block)))[:, kept]

    values = np.concatenate(in_threads(read, slices(len(rows), 128)))
    behind = scan.antenna_box[:, 0].mean() - scan.positions_m[rows, 0]
    values *= turned(np.outer(behind, gate.wavenumbers[kept]))
    return gate.wavenumbers[kept], values


def _from_main_wave(waves: Complexes, sides: Floats) -> Floats:
    """How far each wave is from the main one of its hologram, in turns a metre."""
    power, squares = np.abs(waves) ** 2, []
    for marginal, side in zip((power.sum(axis=2), power.sum(axis=1)), sides, strict=True):
        turns = fft.fftfreq(marginal.shape[1])
        main = np.angle(marginal @ turned(turns)) / (2 * np.pi)
        squares.append((((turns - main[:, None] + 0.5) % 1 - 0.5) / side) ** 2)
    return np.asarray(np.sqrt(squares[0][:, :, None] + squares[1][:, None]))


def _taper(count: int) -> NDArray[np.float32]:
    """Flat in its middle half. Without it, the aperture's own edges would be the sharpest."""
    inward = 1 - np.abs(np.linspace(-1, 1, count + 2, dtype=np.float32)[1:-1])
    return np.asarray(np.sin(np.pi * inward.clip(max=0.5)) ** 2)
