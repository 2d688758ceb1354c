"""Finds the depths at which a planar scan has echoes, from the range profiles of a few points."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import i0

from echobench.errors import InputError
from echobench.process.sar.aliases import hidden_range
from echobench.process.sar.gate import Gate
from echobench.process.sar.scan import Floats, Integers, Scan, in_threads, pick_rows, slices

MIN_FREQUENCIES = 16
SAMPLE_SIZES = 384, 6144
# Sidelobes of this window are under -90 dB, and its main lobe is four range cells to each side.
KAISER_BETA, MAIN_LOBE, DYNAMIC_RANGE = 12.0, 4, 1e-8
# An echo this near that hardly changes from point to point comes from the antenna itself.
ANTENNA_ZONE_M = 0.15
# Beside the strongest echo, the scene takes in faint ones close by and strong ones anywhere.
FAINT, STRONG = 10 ** (-27 / 10), 10 ** (-8 / 10)
CLOSE_M = 0.08
# A group of echoes deeper than this many times CLOSE_M is clutter.
SMEARED = 2.5


def find_depths(scan: Scan, box: Floats) -> tuple[float, float]:
    """The least and greatest distance of the scene from the aperture, over the (y, z) `box`."""
    wavenumbers = np.unique(scan.wavenumbers)
    if len(wavenumbers) < MIN_FREQUENCIES:
        raise InputError(
            f"finding the range takes {MIN_FREQUENCIES} frequencies and this scan has "
            f"{len(wavenumbers)}: give a range"
        )
    cell, points = 1 / float(np.ptp(wavenumbers)), scan.sweeps.shape[0]
    unambiguous = min(1 / float(np.median(np.diff(wavenumbers))), 4 * len(wavenumbers) * cell)
    for size in SAMPLE_SIZES:
        # A random choice cannot fall into step with the rows of a raster.
        rows = np.sort(np.random.default_rng(0).choice(points, min(size, points), replace=False))
        ranges, mean, power = profile_moments(scan, rows, unambiguous)
        echoes = above_noise(power, len(rows))
        echoes[antenna_echo(ranges, mean, power, echoes > 0, cell)] = 0
        if echoes.any():
            near, far = _scene(ranges, echoes, cell)
            strongest = ranges[(echoes * ((near <= ranges) & (ranges <= far))).argmax()]
            hidden = hidden_range(scan, near, float(strongest), far, unambiguous)
            near, far = near + hidden, far + hidden
            sideways = _widest_gap(scan.positions_m[rows, 1:], box)
            return math.sqrt(max(near**2 - sideways**2, (near / 2) ** 2)), far
        if size >= points:
            break
    raise InputError("no echo stands out from the noise and the antenna's own: give a range")


def profile_moments(
    scan: Scan, rows: Integers, unambiguous: float
) -> tuple[Floats, Floats, Floats]:
    """Ranges, and the mean amplitude and mean power of the profiles of `rows` at each."""
    k = scan.wavenumbers
    across_band = 2 * (k - k.min()) / np.ptp(k) - 1
    window = i0(KAISER_BETA * np.sqrt((1 - across_band**2).clip(0))) / i0(KAISER_BETA)
    gate = Gate(k, 0.0, unambiguous)
    size = fft.next_fast_len(gate.size)
    ranges = np.arange(0, unambiguous, 1 / (size * gate.spacing))

    def add_up(part: slice) -> Floats:
        block = pick_rows(scan.sweeps, rows[part])
        gated = gate(block * window.astype(np.float32), slice(0, len(block)))
        amplitude = np.abs(fft.ifft(gated, size)[:, : len(ranges)]).astype(np.float64)
        return np.array([amplitude.sum(axis=0), (amplitude**2).sum(axis=0)])

    mean, power = np.sum(in_threads(add_up, slices(len(rows), 48)), axis=0) / len(rows)
    return ranges, mean, power


def _chance(profiles: int) -> float:
    """By what part of itself the mean power of noise is exceeded under once in a million ranges."""
    return 6 / math.sqrt(profiles) + 14 / profiles


def above_noise(power: Floats, profiles: int) -> Floats:
    """The power over the noise floor, where chance and sidelobes cannot explain it; else zero."""
    # The median of a mean of n exponential variables is about 1 - 1 / 3n of its expectation.
    floor = np.median(power) / (1 - 1 / (3 * profiles))
    excess = power - floor
    return np.where(
        excess > max(floor * _chance(profiles), DYNAMIC_RANGE * power.max()), excess, 0.0
    )


def antenna_echo(
    ranges: Floats, mean: Floats, power: Floats, present: NDArray[np.bool_], cell: float
) -> NDArray[np.bool_]:
    """Where the antenna's own echoes lie, which may wrap round to the far end of the profile."""
    zone = min(ANTENNA_ZONE_M, ranges[-1] / 4)
    near_zero = (ranges < zone) | (ranges > ranges[-1] - zone)
    # Flexing cables move an echo's phase, but hardly its amplitude.
    steady = near_zero & present & (power - mean**2 < 0.05 * power)
    reach = math.ceil(MAIN_LOBE * cell / ranges[1])
    return np.asarray(np.any([np.roll(steady, by) for by in range(-reach, reach + 1)], axis=0))


def _scene(ranges: Floats, echoes: Floats, cell: float) -> tuple[float, float]:
    """The slant ranges that hold the strong echoes and their faint neighbours, with a margin."""
    close = max(CLOSE_M, 2 * MAIN_LOBE * cell)
    found = np.flatnonzero(echoes >= FAINT * echoes.max())
    groups = np.split(found, np.flatnonzero(np.diff(ranges[found]) > close) + 1)
    strong = [group for group in groups if echoes[group].max() >= STRONG * echoes.max()]
    # Clutter is smeared over range, so it counts only where nothing compact is as strong.
    compact = [group for group in strong if np.ptp(ranges[group]) < SMEARED * close]
    kept = ranges[np.concatenate(compact or strong)]
    return max(float(kept[0]) - 2 * cell, cell), float(kept[-1]) + cell


def _widest_gap(positions: Floats, box: Floats) -> float:
    """How far to the side of the nearest position a target in the box can be."""
    y, z = (np.linspace(low, high, 17)[:, None] for low, high in box)
    squares = (y - positions[:, 0])[:, None] ** 2 + (z - positions[:, 1]) ** 2
    return math.sqrt(squares.min(axis=-1).max())
