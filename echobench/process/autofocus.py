"""Finds a planar scan's sign convention, range and cable delay from its echoes alone.

A delay turns the phase of each frequency as a whole, so it cannot blur the image of a single
frequency. The sign and the range are those that make such images sharpest. The delay is then the
one that makes the frequencies add up at the brightest pixels of that plane.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from echobench.errors import InputError
from echobench.process.sar.corrections import corrected
from echobench.process.sar.framing import framed
from echobench.process.sar.profile import MIN_FREQUENCIES
from echobench.process.sar.scan import (
    Complexes,
    Floats,
    Integers,
    Lattice,
    Scan,
    in_threads,
    read_rows,
    require_finite,
    row_blocks,
)
from echobench.process.sar.settings import Extent, ImageSettings

BANDS = 6
WIDEST_ANGLE = math.radians(45)
MAX_CELLS, MAX_PLANES = 4_000_000, 2000
SAMPLED_POINTS, SAMPLED_VALUES, DELAY_TERMS = 256, 2_000_000, 30_000_000
# Noise, and whatever travels with the antenna, is about as sharp with either sign.
LEAST_CONTRAST = 2.0


@dataclass(frozen=True)
class Focus:
    conjugate: bool
    range_m: float
    """The x of the sharpest plane."""
    delay_m: float
    """The range that cables add."""
    delay_s: float
    """The same, as a time there and back."""
    ambiguity_m: float | None
    """Delays this far apart fit equally well. None for a single frequency, which shows no delay."""
    depth_of_focus_m: float
    gain_db: float
    """What taking off the delay adds at the brightest pixels."""
    contrast: float
    """How many times sharper the plane is than with the other sign."""

    def applied(self, scan: Scan, settings: ImageSettings) -> ImageSettings:
        """The settings that image `scan` so. Unless they say otherwise, the mean sweep goes."""
        found: dict[str, object] = {"conjugate": self.conjugate, "delay": self.delay_s}
        if "background" not in settings.model_fields_set:
            found["background"] = "mean"
        if not settings.range and len(np.unique(scan.frequencies_hz)) < MIN_FREQUENCIES:
            half = self.depth_of_focus_m / 2
            found["range"] = self.range_m - half, self.range_m + half
        settings = settings.model_copy(update=found)
        if settings.range:
            return settings
        return framed(corrected(scan, settings), settings, self.range_m)

    def summary(self) -> list[str]:
        """Lines for people."""
        lines = [
            f"Conjugate: {'yes, the phase grows with delay' if self.conjugate else 'no'}",
            f"Range: {self.range_m:.3f} m (depth of focus {self.depth_of_focus_m:.3f} m)",
        ]
        if not self.ambiguity_m:
            return [*lines, "Delay: a single frequency shows none, and needs none"]
        return [
            *lines,
            f"Delay: {self.delay_m:.3f} m of range ({self.delay_s * 1e9:.3f} ns), "
            f"which gains {self.gain_db:.1f} dB",
            f"Ambiguity: delays {self.ambiguity_m:.2f} m apart fit equally well",
        ]


def autofocus(
    scan: Scan, range: Extent | None = None, y: Extent | None = None, z: Extent | None = None
) -> Focus:
    """The focus of what lies in the region. The mean sweep is taken off first."""
    aperture, band = _Aperture.of(scan, y, z), _Band.of(scan)
    scan = corrected(scan, ImageSettings(background="mean"))
    wavenumbers, bands = band.reduced(scan)
    spectra = aperture.spectra(bands)

    def sharpness(depth: float) -> Floats:
        return np.array([_sharpness(p) for p in aperture.powers(spectra, wavenumbers, depth)])

    depths = aperture.depths(range)
    coarse = np.array(in_threads(sharpness, depths))
    other = coarse[:, ::-1]
    chance = LEAST_CONTRAST + 60 / math.sqrt(aperture.pixels * len(wavenumbers))
    lead = (coarse - other) * (coarse > chance * other)
    best, sign = map(int, np.unravel_index(lead.argmax(), lead.shape))
    if not lead.any():
        raise InputError(
            f"nothing comes into focus between {aperture.x + depths[0]:.3g} and "
            f"{aperture.x + depths[-1]:.3g} m: check the positions and the frequencies, or "
            "give a range, or a y and z around one object"
        )
    fine = np.linspace(depths[max(best - 1, 0)], depths[min(best + 1, len(depths) - 1)], 13)
    depth = float(fine[np.array(in_threads(sharpness, fine))[:, sign].argmax()])

    delay, gain, period = 0.0, 1.0, 1 / band.spacing if band.spacing else None
    if period:
        power = aperture.powers(spectra, wavenumbers, depth)[sign]
        echoes = _echoes(scan, aperture, power, depth, conjugate=bool(sign))
        delay, gain = band.best_delay(echoes, depth, conjugate=bool(sign))
        # No cable is shorter than nothing, but the range may be found a little too long.
        if period - delay < min(aperture.depth_of_focus(depth), period / 10):
            delay -= period
    return Focus(
        bool(sign), aperture.x + depth, delay, 2 * delay / scan.speed, period,
        aperture.depth_of_focus(depth), 10 * math.log10(gain),
        float(coarse[best, sign] / other[best, sign]),
    )  # fmt: skip


def _sharpness(power: Floats) -> float:
    """The fourth power of the amplitude's slopes: it favours points and the edges of faces."""
    amplitude = np.sqrt(power)
    return float(sum((np.diff(amplitude, axis=axis) ** 4).sum(dtype=float) for axis in (0, 1)))


@dataclass(frozen=True)
class _Aperture:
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
    def of(cls, scan: Scan, y: Extent | None, z: Extent | None) -> "_Aperture":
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

    def depths(self, range: Extent | None) -> Floats:
        """Planes a third of the depth of focus apart, out to where focus means little."""
        # Nearer than this, too few points see a pixel.
        near = 4 * max(self.y.step, self.z.step) / math.tan(self.angle)
        far = max(self.length**2 / (8 * self.wavelength), 2 * near)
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
            phase = (2 * np.pi * (k * ranges % 1)).astype(np.float32)
            kernel = fft.fft2(weights * (np.cos(phase) + 1j * np.sin(phase)))
            power = power + np.abs(fft.ifft2(spectra[:, band] * kernel)[:, *self.region]) ** 2
        return power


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


@dataclass(frozen=True)
class _Band:
    """The frequencies as steps of an even grid, and where the scene seems to be in range."""

    steps: Integers
    spacing: float
    """In turns per metre."""
    echo: float = 0.0
    """The scene's apparent range, as a share of the unambiguous range."""
    width: int = 1
    """How many frequencies can be averaged at that range without losing any of the scene."""

    @classmethod
    def of(cls, scan: Scan) -> "_Band":
        distinct = np.unique(scan.wavenumbers)
        if len(distinct) == 1:
            return cls(np.zeros(len(scan.wavenumbers), np.intp), 0.0)
        gaps = np.diff(distinct)
        spacing = float(np.ptp(distinct) / np.rint(gaps / gaps.min()).sum())
        steps = (scan.wavenumbers - distinct[0]) / spacing
        if np.abs(steps - np.rint(steps)).max() > 0.05 or steps.max() > 16 * len(distinct):
            raise InputError("autofocus needs evenly spaced frequencies")
        band = cls(np.rint(steps).astype(np.intp), spacing)
        if (size := int(band.steps.max()) + 1) <= 4 * BANDS:
            return band
        sweeps = require_finite(_sample(scan, SAMPLED_POINTS)[1], 0) * np.hanning(size)[band.steps]
        # The antenna's own echo is as strong at every point, and the scene's is not.
        change = band.profiles(sweeps, size).var(axis=0)
        change = ndimage.uniform_filter1d(change - np.median(change), 1 + size // 100, mode="wrap")
        peak = int(change.argmax())
        faint = np.roll(change, -peak) < change[peak] / 10
        cells = int(max(faint.argmax(), faint[::-1].argmax()))
        return replace(band, echo=peak / size, width=size // max(2 * cells + 2, BANDS))

    def profiles(self, sweeps: Complexes, size: int) -> Floats:
        """Amplitudes at `size` parts of the unambiguous range."""
        even = np.zeros((len(sweeps), size), complex)
        even[:, self.steps] = sweeps
        return np.asarray(np.abs(fft.ifft(even)))

    def reduced(self, scan: Scan) -> tuple[Floats, Complexes]:
        """A few wavenumbers, and at each the mean of its neighbours at the scene's range."""
        distinct = np.unique(self.steps)
        centres = np.unique(
            distinct[((np.arange(BANDS) + 0.5) * len(distinct) / BANDS).astype(int)]
        )
        apart = self.steps[:, None] - centres
        window = np.cos(np.pi * apart / self.width) ** 2 * (np.abs(apart) < self.width / 2)
        used = np.flatnonzero(window.any(axis=1))
        mix = (window * np.exp(2j * np.pi * apart * self.echo))[used].astype(np.complex64)
        parts = in_threads(lambda rows: scan.sweeps[rows][:, used] @ mix, row_blocks(scan.sweeps))
        bands = np.concatenate(parts)
        # The fourth power of a weak or a strong echo would leave single precision.
        return scan.wavenumbers.min() + centres * self.spacing, bands / (np.abs(bands).max() or 1)

    def best_delay(self, echoes: Complexes, depth: float, conjugate: bool) -> tuple[float, float]:
        """The range at which the frequencies add up, and the power there over that at zero."""
        size = fft.next_fast_len(max(8 * int(self.steps.max()), 4096))
        power = np.square(self.profiles(echoes, size)).mean(axis=0)
        off = np.arange(size) / size + depth * self.spacing + self.echo * (1 if conjugate else -1)
        peak = int((power * (np.abs((off + 0.5) % 1 - 0.5) <= 2 / self.width)).argmax())
        return peak / (size * self.spacing), float(power[peak] / max(power[0], 1e-12 * power[peak]))


def _sample(scan: Scan, count: int) -> tuple[Integers, Complexes]:
    points = scan.sweeps.shape[0]
    if count >= points:
        return np.arange(points), read_rows(scan.sweeps, slice(0, points))
    rows = np.sort(np.random.default_rng(0).choice(points, count, replace=False))
    return rows, np.concatenate([read_rows(scan.sweeps, slice(n, n + 1)) for n in rows])


def _echoes(
    scan: Scan, aperture: _Aperture, power: Floats, depth: float, conjugate: bool
) -> Complexes:
    """The image at each frequency, at the brightest pixels: (pixel, frequency)."""
    rows, sweeps = _sample(scan, max(SAMPLED_VALUES // scan.sweeps.shape[1], SAMPLED_POINTS))
    bright = np.argsort(power, axis=None)[::-1][: max(DELAY_TERMS // sweeps.size, 8)]
    bright = bright[power.flat[bright] >= power.max() / 2][:64]
    sweeps = sweeps.conj() if conjugate else sweeps

    def focused(pixel: int) -> Complexes:
        y, z = (
            (part.start + cell - axis.indices[rows]) * axis.step
            for cell, part, axis in zip(
                divmod(pixel, power.shape[1]),
                aperture.region,
                (aperture.y, aperture.z),
                strict=True,
            )
        )
        turns = np.outer(aperture.ranges(depth, y, z), scan.wavenumbers) % 1
        phase = (2 * np.pi * turns).astype(np.float32)
        return np.asarray(
            aperture.weights(depth, y, z) @ (sweeps * (np.cos(phase) + 1j * np.sin(phase)))
        )

    return np.array(in_threads(focused, bright.tolist()))
