"""One lateral axis of the wavenumber method: from positions to plane waves, and on to voxels."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import fft

from echobench.process.numerics import Complexes, Floats, phasor
from echobench.process.sar.kernels import Waves
from echobench.process.sar.scan import Lattice, SarScan
from echobench.process.sar.spreading import Footprints

# Taps and oversampling that keep aliases under -90 dB, and under -120 dB if careful.
SPREADING, CAREFUL_SPREADING = (8, 1.25), (9, 1.5)
# A grid this many times finer than the waves need, such as an encoder's, is cheaper to spread.
TOO_FINE = 4


@dataclass(frozen=True)
class LateralAxis:
    """Plane waves of `order / period` turns a metre, for each of `orders`.

    Orders run past the aperture's Nyquist limit wherever voxels are seen at such angles: those
    replicas of its spectrum are what makes an undersampled scan agree with the plain sum.
    """

    voxels: Floats
    """Measured from the aperture's first cell."""
    period: float
    size: int
    """The length of the aperture's zero-padded transform."""
    voxel_lattice: Lattice | None
    """None if no transform over this period lands on the voxels."""
    orders: range
    footprints: Footprints
    centre: int = 0
    """The order that is shifted to zero before positions are spread."""

    @classmethod
    def design(
        cls, scan: SarScan, axis: int, voxels: Floats, period: float, band: Floats, careful: bool
    ) -> "LateralAxis":
        """Axis 1 or 2, repeating after no less than `period`, with waves from band[0] to band[1].

        Lengths are in metres, and the band is in turns a metre.
        """
        positions, grid = scan.positions_m[:, axis], scan.grid[axis - 1]
        if grid and (not grid.step or TOO_FINE * grid.step * np.ptp(band) > 1):
            return cls._on_grid(grid, voxels, period, band, scan.tolerance_m)
        taps, oversampling = CAREFUL_SPREADING if careful else SPREADING
        period = max(period, float(np.ptp(positions) + (taps + 1) / np.ptp(band)))
        lattice = Lattice.fit(voxels, scan.tolerance_m)
        if lattice and 8 * lattice.step * np.ptp(band) > 1:
            period = lattice.step * fft.next_fast_len(math.ceil(period / lattice.step))
        else:
            lattice = None
        orders = _orders(band, period)
        size = _fast_size(oversampling * len(orders))
        step, first = period / size, positions.min()
        footprints = Footprints((positions - first) / step, taps, oversampling)
        voxels = voxels - (first - footprints.lead * step)
        return cls(voxels, period, size, lattice, orders, footprints, orders[len(orders) // 2])

    @classmethod
    def _on_grid(
        cls, aperture: Lattice, voxels: Floats, period: float, band: Floats, tolerance: float
    ) -> "LateralAxis":
        lattice = Lattice.fit(voxels, tolerance)
        pitch = lattice.step if lattice else 0.0
        step = aperture.step or pitch or period
        ratio = Fraction(pitch / step).limit_denominator(20)
        size = max(math.ceil(period / step), aperture.size)
        steps = ratio.numerator
        fits = lattice and abs(step * ratio - pitch) * lattice.size <= tolerance
        if fits and 0 < steps <= size and _fast_size(steps) == steps:
            size = steps * _fast_size(size / steps)
        else:
            size, lattice = _fast_size(size), None
        period = size * step
        orders = _orders(band, period)
        if lattice and period / pitch > 8 * len(orders):
            lattice = None
        footprints = Footprints(aperture.indices)
        return cls(voxels - aperture.origin, period, size, lattice, orders, footprints)

    @property
    def centring(self) -> Floats:
        """For each position, the turns of phase that shift the `centre` order to zero."""
        return -self.centre / self.size * (self.footprints.places + self.footprints.lead)

    @property
    def bins(self) -> int:
        """How many distinct waves the voxels can tell apart."""
        lattice = self.voxel_lattice
        return round(self.period / lattice.step) if lattice else len(self.orders)

    @cached_property
    def waves(self) -> Waves:
        orders = np.array(self.orders)
        bins = (orders if self.voxel_lattice else orders - orders[0]) % self.bins
        orders = orders[np.argsort(bins, kind="stable")]
        bounds = np.searchsorted(np.sort(bins), np.arange(self.bins + 1))
        k, shifted = orders / self.period, orders - self.centre
        gains = 1 / (self.period * self.footprints.response(shifted / self.size))
        return Waves(bounds, k, shifted % self.size, k * self.voxels.min(), gains)

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds to take one line of bins to the voxels."""
        return self.bins * (4 if self.voxel_lattice else 2 + 0.1 * len(self.voxels))

    def to_voxels(self, spectrum: Complexes) -> Complexes:
        """Sums the waves along the first axis of `spectrum`, which it may overwrite."""
        if self.voxel_lattice is None:
            return self._waves_at_voxels @ spectrum
        summed: Complexes = fft.ifft(spectrum, axis=0, norm="forward", overwrite_x=True)
        return summed.take(self.voxel_lattice.indices, axis=0, mode="wrap")

    @cached_property
    def _waves_at_voxels(self) -> Complexes:
        return phasor(np.outer(self.voxels - self.voxels.min(), self.waves.k), np.complex64)


def _fast_size(least: float) -> int:
    """The next length whose factors are 2, 3 and 5."""
    return int(fft.next_fast_len(math.ceil(least), real=True))


def _orders(band: Floats, period: float) -> range:
    return range(math.floor(band[0] * period), math.ceil(band[1] * period) + 1)
