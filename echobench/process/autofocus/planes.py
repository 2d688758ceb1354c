"""Images of single planes at single frequencies, which no cable delay can blur."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.sar.scan import (
    Complexes,
    Floats,
    Lattice,
    Scan,
    in_threads,
    pick_rows,
    turned,
)
from echobench.process.sar.settings import Extent

WIDEST_ANGLE = math.radians(45)
MAX_CELLS, MAX_PLANES = 4_000_000, 2000
SAMPLED_POINTS, SAMPLED_VALUES, MOST_TERMS = 256, 2_000_000, 30_000_000


@dataclass(frozen=True)
class Planes:
    """The scan's points as cells of a grid, on which backprojection is a convolution."""

    x: float
    y: Lattice
    z: Lattice
    receiver: Floats
    """Where each receiver is, from its transmitter."""
    wavelength: float
    angle: float
    region: tuple[slice, slice]

    @classmethod
    def of(cls, scan: Scan, y: Extent | None, z: Extent | None) -> Self:
        wavelength, positions = 2 / float(scan.wavenumbers.mean()), scan.positions_m
        offsets = (positions if scan.receivers_m is None else scan.receivers_m) - positions
        if max(np.ptp(positions[:, 0]), np.ptp(offsets, axis=0).max()) > wavelength / 8:
            raise InputError(
                "autofocus needs a scan in a plane of constant x, by one antenna or a fixed pair"
            )
        middles, receiver = positions + offsets / 2, offsets.mean(axis=0)
        sides = np.ptp(middles[:, 1:], axis=0)
        sides = sides[sides > wavelength]
        if not len(sides) or len(positions) < 16:
            raise InputError("the aperture is too small to focus")
        mean_step = float(sides.prod() / len(positions)) ** (1 / len(sides))
        axes = [_cells(middles[:, i], mean_step, wavelength) for i in (1, 2)]
        if axes[0].size * axes[1].size > MAX_CELLS:
            raise InputError(f"autofocus takes a grid of up to {MAX_CELLS:,} positions")
        step = max(axis.step for axis in axes)
        angle = min(math.asin(min(wavelength / (4 * step), 1)), WIDEST_ANGLE)
        region = _inside(axes[0], y, "y"), _inside(axes[1], z, "z")
        return cls(
            float(middles[:, 0].mean()), axes[0], axes[1], receiver, wavelength, angle, region
        )

    @property
    def length(self) -> float:
        return max(axis.step * axis.size for axis in (self.y, self.z))

    @property
    def pixels(self) -> int:
        return math.prod(part.stop - part.start for part in self.region)

    @property
    def padded(self) -> list[int]:
        return [fft.next_fast_len(axis.size * 3 // 2) for axis in (self.y, self.z)]

    def depth_of_focus(self, depth: float) -> float:
        angle = min(self.angle, math.atan2(self.length / 2, depth))
        return self.wavelength / (2 * (1 - math.cos(angle)))

    def zones(self, depth: float) -> float:
        """The Fresnel zones across the part of the aperture that sees a pixel."""
        return min(self.length, 2 * depth * math.tan(self.angle)) ** 2 / (self.wavelength * depth)

    def depths(self, range: Extent | None) -> Floats:
        """Planes a third of the depth of focus apart, out to where focus means nothing."""
        # Nearer than this, too few points see a pixel.
        near = 4 * max(self.y.step, self.z.step) / math.tan(self.angle)
        far = max(self.length**2 / self.wavelength, 2 * near)
        if range:
            near, far = max(range[0] - self.x, near), range[1] - self.x
        if far < near:
            raise InputError(f"this scan's step can focus only from {self.x + near:.3g} m on")
        depths = [near]
        while depths[-1] < far:
            depths.append(min(depths[-1] + self.depth_of_focus(depths[-1]) / 3, far))
            if len(depths) > MAX_PLANES:
                raise InputError(f"there are over {MAX_PLANES:,} planes to try: give a range")
        return np.array(depths)

    def spectra(self, bands: Complexes) -> Complexes:
        """Of the sweeps and of their conjugates, shaped (sign, band, ky, kz)."""
        cells = np.zeros((bands.shape[1], self.y.size, self.z.size), np.complex64)
        cells[:, self.y.indices, self.z.indices] = bands.T
        return np.asarray(fft.fft2(np.stack([cells, cells.conj()]), self.padded))

    def ranges(self, depth: float, y: Floats, z: Floats) -> Floats:
        """Half the path to a pixel `y` and `z` beside the middle of the antennas, and back."""
        halves = self.receiver / 2, -self.receiver / 2
        return np.asarray(
            sum(np.sqrt((depth - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) for a, b, c in halves) / 2
        )

    def weights(self, depth: float, y: Floats, z: Floats) -> Floats:
        """A soft end to the views, before the angle at which the step would alias them."""
        reach = depth * math.tan(self.angle)
        return np.asarray(np.exp(-((np.hypot(y, z) / reach) ** 8)))

    def powers(self, spectra: Complexes, wavenumbers: Floats, depth: float) -> Floats:
        """One plane's power in the region, summed over the bands, for each sign."""
        y, z = (
            fft.fftfreq(n, 1 / n) * axis.step
            for n, axis in zip(self.padded, (self.y, self.z), strict=True)
        )
        ranges = self.ranges(depth, y[:, None], z)
        # Stationary phase: so weighted, every plane keeps the energy of the views that reach it.
        fresnel = [a.step * math.sqrt(2 / (self.wavelength * depth)) for a in (self.y, self.z)]
        weights = self.weights(depth, y[:, None], z) * math.prod(filter(None, fresnel))
        weights = (weights * (depth / ranges) ** 2).astype(np.float32)
        power = np.zeros(())
        for band, k in enumerate(wavenumbers):
            kernel = fft.fft2(weights * turned(k * ranges, np.complex64))
            power = power + np.abs(fft.ifft2(spectra[:, band] * kernel)[:, *self.region]) ** 2
        return power

    def brightest(self, scan: Scan, power: Floats, depth: float, conjugate: bool) -> Complexes:
        """The image at each frequency, at the brightest pixels: (pixel, frequency)."""
        rows = scan.sample(max(SAMPLED_VALUES // scan.sweeps.shape[1], SAMPLED_POINTS))
        sweeps = pick_rows(scan.sweeps, rows)
        sweeps = sweeps.conj() if conjugate else sweeps
        bright = np.argsort(power, axis=None)[::-1][: max(MOST_TERMS // sweeps.size, 8)]
        bright = bright[power.flat[bright] >= power.max() / 2][:64]

        def focused(pixel: int) -> Complexes:
            cells = divmod(pixel, power.shape[1])
            y, z = (
                (part.start + cell - axis.indices[rows]) * axis.step
                for cell, part, axis in zip(cells, self.region, (self.y, self.z), strict=True)
            )
            phasors = turned(np.outer(self.ranges(depth, y, z), scan.wavenumbers), np.complex64)
            return np.asarray(self.weights(depth, y, z) @ (sweeps * phasors))

        return np.array(in_threads(focused, bright.tolist()))


def _cells(values: Floats, mean_step: float, wavelength: float) -> Lattice:
    """The scan's own lattice, or else the nearest cells of one about as dense as its points."""
    if np.ptp(values) <= wavelength:
        return Lattice(float(values.mean()), 0.0, np.zeros(len(values), np.intp))
    for share in 1e-4, 3e-3, 0.019:
        if (lattice := Lattice.fit(values, share * mean_step)) and lattice.step > mean_step / 8:
            return lattice
    count = round(np.ptp(values) / mean_step)
    step = float(np.ptp(values)) / count
    return Lattice(float(values.min()), step, np.rint((values - values.min()) / step).astype(int))


def _inside(axis: Lattice, extent: Extent | None, name: str) -> slice:
    if not extent or axis.size == 1:
        return slice(0, axis.size)
    places = axis.origin + axis.step * np.arange(axis.size)
    inside = np.flatnonzero((places >= extent[0]) & (places <= extent[1]))
    if len(inside) < 3:
        span = f"{places[0] * 1e3:.4g} to {places[-1] * 1e3:.4g} mm"
        raise InputError(f"{name} must cover three steps of the aperture, which runs from {span}")
    return slice(inside[0], inside[-1] + 1)
