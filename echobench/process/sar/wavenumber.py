"""The wavenumber method: the plain sum as a convolution, for scans in a plane.

At the spatial frequency k = 2 f / c, in turns a metre, the sum convolves the aperture with
exp(j 2 pi k R). By Weyl's identity, the transform of that kernel over a plane at depth x is exactly

    j x k / kx^2 (1 + j / (2 pi kx x)) exp(j 2 pi kx x),    kx^2 = k^2 - ky^2 - kz^2.

The wave (ky, kz) builds the kernel near the offset x (ky, kz) / kx. Fading out the slopes that
join no position to any voxel makes the kernel finite, so that a padded transform does not wrap.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from echobench.errors import InputError
from echobench.process.numerics import Complexes, Floats
from echobench.process.sar.aperture import Aperture, Part
from echobench.process.sar.gate import Gate
from echobench.process.sar.kernels import END, MARGIN, Propagator, Waves, even_runs, whole_lanes
from echobench.process.sar.scan import Axes, SarScan, in_threads, shares
from echobench.process.sar.spectrum import LateralAxis
from echobench.process.sar.spreading import Layers

CAREFUL_WIDENING = 1.5
# What interpolating between planes of positions may cost, as a part of each echo.
LAYER_ERROR, CAREFUL_LAYER_ERROR = 1e-3, 1e-5
MAX_SLOPE = 3.0
MAX_BYTES = 6e9


class NotAccurateError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f'the wavenumber method {cause}: use "auto" or "backprojection"')


@dataclass(frozen=True)
class Wavenumber:
    aperture: Aperture
    x: Floats
    slopes: Floats
    """For y and for z, the lowest and the highest slope from a position to a voxel."""
    fresnel: Floats
    """For y and for z, how far the slope of a wave is blurred at the lowest frequency."""

    name = "wavenumber"

    @classmethod
    def design(
        cls, scan: SarScan, axes: Axes, widest_angle: float | None, careful: bool = False
    ) -> "Wavenumber":
        if scan.receivers_m is not None:
            raise NotAccurateError("needs one antenna that both sends and receives")
        ends, offsets, slopes = _views(scan, axes)
        if widest_angle is not None:
            slopes = slopes.clip(-math.tan(widest_angle), math.tan(widest_angle))

        k = scan.spatial_frequencies
        turns = ends[0] * k.min() / (CAREFUL_WIDENING**2 if careful else 1)
        fresnel = _fresnel_slopes(np.abs(slopes).max(axis=1), turns)
        outward = np.outer(fresnel, [-1, 1])
        # How far sideways the faded kernel extends: (axis, low or high side, least or most depth).
        reach = (slopes + 2 * MARGIN * outward)[:, :, None] * ends
        sideways = np.minimum(np.abs(offsets).max(axis=1), np.abs(reach).max(axis=(1, 2)))
        gate = Gate(k, ends[0], math.hypot(ends[1], *sideways), keep_positive=True)
        shorter = whole_lanes(gate.size) < 0.9 * len(k)

        bands = _lateral_bands(slopes + END * outward, gate.spatial_frequencies if shorter else k)
        lowest, highest = reach[:, 0].min(axis=1), reach[:, 1].max(axis=1)
        periods = np.maximum(highest - offsets[:, 0], offsets[:, 1] - lowest)
        if periods.max() * k.max() > 1e6:
            raise NotAccurateError("would need too much memory for so wide a scene")
        y = LateralAxis.design(scan, 1, axes[1], periods[0], bands[0], careful)
        z = LateralAxis.design(scan, 2, axes[2], periods[1], bands[1], careful)
        layers = _layers(scan, axes[0], slopes, ends[0], careful)
        aperture = Aperture(scan, gate if shorter else None, y, z, layers)
        method = cls(aperture, axes[0], slopes, fresnel)
        if method.memory > MAX_BYTES:
            raise NotAccurateError("would need too much memory for this grid")
        return method

    @property
    def memory(self) -> float:
        y, z = self.aperture.y, self.aperture.z
        return self.aperture.memory + 8.0 * y.bins * len(z.voxels) * len(self.x)

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        aperture, planes = self.aperture, len(self.x)
        y, z, width, layers = aperture.y, aperture.z, len(aperture.k), aperture.layers
        runs = len(even_runs(np.abs(self.x - layers.middle), aperture.scan.tolerance_m))
        waves = len(y.orders) * width * (z.size + len(z.orders) * (0.6 * runs + 0.014 * planes))
        lines = len(aperture.bands) * y.bins * (5e4 + planes * (z.cost + 2 * z.bins))
        voxels = planes * len(z.voxels) * y.cost
        return aperture.cost + len(layers.offsets) * (5e6 + waves + lines) + voxels

    def form(self, image: Complexes) -> float:
        """Adds the plain sum to `image`, and returns the energy of the gated sweeps."""
        y, z = self.aperture.y, self.aperture.z
        parts, energy = self.aperture.read()
        lines = np.zeros((y.bins, len(self.x), len(z.voxels)), np.complex64)
        for part in parts:
            self._add_waves(part, lines)

        def sum_lines(plane: int) -> None:
            image[plane] += y.to_voxels(lines[:, plane])

        in_threads(sum_lines, range(len(self.x)))
        return energy

    def _add_waves(self, part: Part, lines: Complexes) -> None:
        """Carries one part's waves to every depth and z, into `lines` (y bin, depth, z)."""
        scan, y, z = self.aperture.scan, self.aperture.y, self.aperture.z
        shrinkage = np.sqrt(scan.spatial_frequencies.min() / part.k).clip(max=1)
        fresnel = np.outer(self.fresnel, shrinkage)
        depths = np.abs(self.x - part.x)
        propagate = Propagator(part.k, depths, scan.tolerance_m, self.slopes, fresnel)
        bounds, ky, sources, turns, gains = y.waves

        def sum_waves(bins: slice) -> None:
            for index in range(bins.start, bins.stop):
                own = slice(bounds[index], bounds[index + 1])
                if own.start == own.stop:
                    continue
                rows, row_of_wave = np.unique(sources[own], return_inverse=True)
                spectra = np.zeros((len(rows), z.size, len(part.k)), np.complex64)
                spectra[:, : z.footprints.cells] = part.spectrum[rows]
                spectra = fft.fft(spectra, axis=1, overwrite_x=True)
                one_bin = np.array([0, len(row_of_wave)])
                waves = Waves(one_bin, ky[own], row_of_wave, turns[own], gains[own])
                lines[index] += z.to_voxels(propagate(spectra, waves, z.waves)).T

        in_threads(sum_waves, shares(y.bins))


def _views(scan: SarScan, axes: Axes) -> tuple[Floats, Floats, Floats]:
    """From a position to a voxel: the least and greatest depth, offset and slope.

    Depths are (2,) and offsets (axis, 2), in metres. Slopes are offset / depth, also (axis, 2).
    """
    planes = scan.antenna_box[:, 0]
    beyond = np.maximum(axes[0] - planes[1], planes[0] - axes[0])
    ends = np.array([beyond.min(), beyond.max() + np.ptp(planes)])
    if ends[0] * scan.spatial_frequencies.min() < 30:
        raise NotAccurateError("is not accurate within 15 wavelengths of the aperture")
    offsets = np.array([(axis.min(), axis.max()) for axis in axes[1:]])
    offsets -= scan.antenna_box[::-1, 1:].T
    slopes = offsets[:, :, None] / ends
    return ends, offsets, np.stack([slopes[:, 0].min(axis=1), slopes[:, 1].max(axis=1)], axis=1)


def _lateral_bands(slopes: Floats, k: Floats) -> Floats:
    """The lowest and the highest ky, and kz, of waves within the (axis, 2) `slopes`."""
    # A wave's share of k along one axis is greatest when it has no slope along the other.
    others = np.array([np.zeros(2), np.abs(slopes[::-1]).max(axis=1)]).T
    sines = slopes[:, :, None] / np.sqrt(1 + slopes[:, :, None] ** 2 + others[:, None] ** 2)
    lateral = (sines[..., None] * [k.min(), k.max()]).reshape(2, -1)
    return np.stack([lateral.min(axis=1), lateral.max(axis=1)], axis=1)


def _layers(scan: SarScan, x: Floats, slopes: Floats, nearest: float, careful: bool) -> Layers:
    planes = scan.antenna_box[:, 0]
    if np.ptp(planes) <= scan.tolerance_m:
        return Layers(float(planes[0]), np.zeros(1))
    extremes = np.array([np.clip(0, *slopes.T), np.abs(slopes).max(axis=1)])
    sides = np.unique(np.sign(x - planes[0]))
    cosines = np.outer(sides, 1 / np.sqrt(1 + (extremes**2).sum(axis=1)))
    error = CAREFUL_LAYER_ERROR if careful else LAYER_ERROR
    layers = Layers.design(planes, cosines, float(scan.spatial_frequencies.max()), nearest, error)
    if layers is None:
        raise NotAccurateError("needs positions that lie close to one plane of constant x")
    return layers


def _fresnel_slopes(slopes: Floats, turns: float) -> Floats:
    """How far the slope of one plane wave is blurred along y and z, `turns` from the aperture.

    The blur grows with the slope, so it is taken where the fade is: MARGIN blurs further out.
    """
    fresnel = np.zeros(2)
    for _ in range(6):
        outer = slopes + MARGIN * fresnel
        if outer.max() > MAX_SLOPE:
            raise NotAccurateError("is not accurate at angles so wide, this near to the aperture")
        fresnel = np.sqrt((1 + outer**2) * math.hypot(1, *outer) / (2 * np.pi * turns))
    return fresnel
