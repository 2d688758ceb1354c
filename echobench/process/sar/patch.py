"""One echo over a small grid of the aperture: enough of a scan to try many depths quickly."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from echobench.process.sar.scan import (
    Complexes,
    Floats,
    Integers,
    Scan,
    energy_of,
    in_threads,
    pick_rows,
    slices,
    turned,
)

Sharpness = Callable[[float], float]

RANGE_CELLS, FULL_CELLS, SPARSE_CELLS, BLOCK = 48, 64, 128, 8
# A patch should span this many Fresnel zones at 1 m. Under a quarter as many mislead.
ZONES = 32
LAGS = 1, 2, 4, 8


@dataclass(frozen=True)
class Patch:
    profiles: Complexes
    """Shaped (range, y, z), a range cell apart, with the echo a third of the way in."""
    measured: NDArray[np.bool_]
    """Which (y, z) cells hold a point."""
    sides: Floats
    """Of a cell, along y and z."""
    wavenumbers: Floats
    """Of the profiles' transform along range. The first is the middle of the band."""

    @classmethod
    def of(cls, scan: Scan, apparent: float, period: float) -> Self | None:
        """Around where the echo is strongest. None unless the receiver moves with the sender."""
        k = scan.wavenumbers
        if scan.receivers_m is not None and (
            np.ptp(scan.receivers_m - scan.positions_m, axis=0).max() * k.max() > 0.1
        ):
            return None
        middle, cell = (k.min() + k.max()) / 2, 1 / float(np.ptp(k))
        count = min(RANGE_CELLS, int(0.75 * period / cell))
        ranges = apparent + cell * (np.arange(count) - count // 3)
        window = _taper(len(k))[np.argsort(np.argsort(k)), None]
        compression = window * turned(np.outer(k - middle, ranges), np.complex64)

        def compressed(rows: Integers) -> Complexes:
            def read(part: slice) -> Complexes:
                return np.asarray(pick_rows(scan.sweeps, rows[part]) @ compression)

            # As if all were taken in one plane.
            behind = scan.antenna_box[:, 0].mean() - scan.positions_m[rows, :1]
            profiles = np.concatenate(in_threads(read, slices(len(rows), 128)))
            return np.asarray(profiles * turned(middle * behind, np.complex64))

        sample = scan.sample(256)
        loudest = sample[np.abs(compressed(sample)).max(axis=1).argmax()]
        rows, cells, sides = _cells_around(scan, loudest, math.sqrt(ZONES / middle))
        shape = cells.max(axis=0) + 1
        profiles, measured = np.zeros((count, *shape), np.complex64), np.zeros(shape, bool)
        profiles[:, *cells.T], measured[*cells.T] = compressed(rows).T, True
        profiles /= np.abs(profiles).max() or 1
        return cls(profiles, measured, sides, middle + fft.fftfreq(count, cell))

    def misfits(self, ranges: Floats) -> Floats:
        """How badly a sphere of each radius fits the echo's wavefront.

        For three cells s apart on a sphere of radius R, left x right / middle^2 is
        exp(-j 2 pi k s^2 / R), wherever its centre is.
        """
        echo = np.where(self.measured, self.profiles[len(self.profiles) // 3], np.nan)
        errors, weights = np.zeros(len(ranges)), 0.0
        for lines, side in zip((echo, echo.T), self.sides, strict=True):
            for lag in LAGS:
                outer, inner = lines[2 * lag :] * lines[: -2 * lag], lines[lag:-lag] ** 2
                whole = np.isfinite(outer * inner)
                outer, inner = outer[whole].astype(complex), inner[whole].astype(complex)
                sphere = turned(-self.wavenumbers[0] * (lag * side) ** 2 / ranges)
                energy = np.vdot(outer, outer).real + np.vdot(inner, inner).real
                errors += energy - 2 * (np.vdot(outer, inner) * sphere).real
                weights += energy / 2
        return errors / weights if weights else np.full(len(ranges), np.inf)

    def share(self, distance: float) -> float:
        """The part of the echo, at mid-band, that one point about so far away can explain."""
        hologram, shape, k = self.profiles.sum(axis=0), self.measured.shape, self.wavenumbers[0]
        y, z = map(np.multiply, (np.arange(n) - (n - 1) / 2 for n in shape), self.sides)
        aside = y[:, None] ** 2 + z**2
        # Seen from the side, a point seems a few cells further, which may pass its depth of focus.
        slant = min(10 / np.ptp(self.wavenumbers), distance / 4)
        radii = distance - np.arange(0, slant, max(distance**2 / (k * aside.max() + 1), slant / 8))
        spheres = turned(k * np.sqrt(radii[:, None, None] ** 2 + aside), np.complex64)
        directions = fft.fft2(hologram * spheres, [2 * n for n in shape])
        energy = self.measured.sum() * energy_of(hologram)
        return float(np.abs(directions).max() ** 2 / (energy or 1))

    def sharpnesses(self, nearest: float) -> Iterator[Sharpness]:
        """Measures of how thin surfaces are when focused at a depth, the most exact first."""
        shape = np.array(self.measured.shape)
        if self.wavenumbers[0] * (shape * self.sides).max() ** 2 < nearest * ZONES / 4:
            return
        # Levelled, a glint cannot drown the rough echoes in the noise of a scan's gaps.
        power = ndimage.gaussian_filter1d(np.abs(self.profiles) ** 2, 1.5, axis=0)
        levelled = self.profiles / np.sqrt(power + 1e-6)
        if self.measured.mean() > 0.5:
            # Whole planes have no false focus, as the Fresnel zones of a smooth face have.
            yield self._sharpness(self.profiles * np.outer(*map(_taper, shape)), block=None)
            yield self._sharpness(levelled, BLOCK)
            return
        # The gaps alone are as sharp if each point's phase is scrambled.
        scrambled = levelled * turned(np.random.default_rng(0).random(shape), np.complex64)
        both, gaps = self._sharpness(levelled, BLOCK), self._sharpness(scrambled, BLOCK)
        yield lambda depth: both(depth) - gaps(depth)

    def _sharpness(self, profiles: Complexes, block: int | None) -> Sharpness:
        """How steeply the power in blocks of cells, or in planes, changes along range. A log."""
        sizes = [n if n < BLOCK else BLOCK * -(-n // BLOCK) for n in self.measured.shape]
        count = len(profiles)
        waves = fft.fftn(profiles * _taper(count)[:, None, None], (count, *sizes))
        # No wave counts for more than the median one, so that a mirror's does not decide alone.
        power = (np.abs(waves) ** 2).mean(axis=0)
        waves /= np.sqrt(np.maximum(power, np.median(power) + 1e-12))
        k = self.wavenumbers[:, None, None]
        ky, kz = map(fft.fftfreq, sizes, self.sides)
        lag = (np.sqrt((k**2 - ky[:, None] ** 2 - kz**2).clip(0)) - k).astype(np.float32)

        def sharpness(depth: float) -> float:
            focused = waves * turned(lag * np.float32(depth), np.complex64)
            # By Parseval's theorem, a plane's power needs no transform across it.
            focused = fft.ifftn(focused, axes=(0, 1, 2) if block else 0, overwrite_x=True)
            power = np.abs(focused) ** 2
            for axis, size in enumerate(sizes, 1):
                power = np.add.reduceat(power, np.arange(0, size, block or size), axis)
            # Amplitudes, so that a surface outweighs the room's points that fold onto it.
            levels = (power / (power.mean() + 1e-30)) ** 0.5
            return math.log(np.mean((levels[2:] - levels[:-2]) ** 2) + 1e-30)

        return sharpness


def _cells_around(scan: Scan, centre: int, length: float) -> tuple[Integers, Integers, Floats]:
    """Rows on or near a grid around one row, their (y, z) cells, and the sides of a cell.

    A scan with few gaps is thinned until the grid is about `length` wide.
    """
    places, spans = scan.positions_m[:, 1:], np.ptp(scan.antenna_box[:, 1:], axis=0)
    spacing = spans.max() / math.sqrt(len(places)) / 3 or length
    sides = np.where(scan.steps_m, scan.steps_m, spacing)
    full = len(places) > 0.5 * np.prod(spans / sides + 1)
    most = FULL_CELLS if full and spans.min() > BLOCK * sides.max() else SPARSE_CELLS
    sides = sides * np.rint(np.minimum(length, spans) / most / sides).clip(1)
    exact = (places - places[centre]) / sides
    cells = np.rint(exact).astype(np.intp)
    misses = np.abs(exact - cells).max(axis=1)
    cells -= cells.min(axis=0)
    cells -= np.minimum(cells[centre] - most // 2, cells.max(axis=0) + 1 - most).clip(0)
    rows = np.flatnonzero(((cells >= 0) & (cells < most)).all(axis=1))
    rows = rows[np.argsort(misses[rows], kind="stable")]
    rows = np.sort(rows[np.unique(cells[rows] @ (most, 1), return_index=True)[1]])
    return rows, cells[rows], sides


def _taper(count: int) -> NDArray[np.float32]:
    """Flat in its middle half."""
    inward = 1 - np.abs(np.linspace(-1, 1, count + 2, dtype=np.float32)[1:-1])
    return np.asarray(np.sin(np.pi * inward.clip(max=0.5)) ** 2)
