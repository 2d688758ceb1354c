"""Finds the flat faces that a scan sees: their places and their tilts.

A face echoes alike at every position once its own range there is taken off. So a tilt shows as a
phase that runs across the aperture, and the right plane is the one whose echoes add up best.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, optimize, signal

from echobench.process.numerics import Complexes, Floats, phasor
from echobench.process.sar.corrections import windowed
from echobench.process.sar.gate import Gate
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import SarScan, mean_sweep, pick_rows
from echobench.process.sar.settings import ImageSettings

HANN = ImageSettings(window="hann")
SAMPLED_POINTS = 1000
STEEPEST_FOUND = math.radians(10)
# Of a face's power, the mean over the aperture holds the share of the aperture that it fills.
LEAST_SHARE = 0.15
# Beside the strongest echo. The sidelobes of a Hann window are a little fainter.
FAINTEST = 10 ** (-28 / 20)
# Two echoes that nearly cancel leave their near sidelobes standing.
NEARBY_CELLS, FAINTEST_NEARBY = 4, 10 ** (-20 / 20)
MOST_TRIED = 6
# Against the lower quartile of a range profile. Noise passes this once in a million ranges.
OVER_NOISE = 7
# A tilt that moves no echo by this part of a wavelength changes nothing in an image.
NEGLIGIBLE_TILT = 1 / 400


@dataclass(frozen=True)
class Face:
    surface: Surface
    """Its place is apparent, as if there were only air in front of it."""
    amplitude: float
    preceded: bool = False
    """Whether a weaker echo hides just in front of it, as a thin coat's does on metal."""


def find_faces(scan: SarScan, near_m: float, far_m: float) -> list[Face]:
    """The faces that pass the middle of the aperture between these x, nearest first."""
    rows = scan.sample(SAMPLED_POINTS)
    sample = windowed(scan.subset(rows, pick_rows(scan.sweeps, rows)), HANN)
    echoes = _Echoes(sample, near_m, far_m)
    faces = [face for tilt in echoes.likely_tilts() for face in echoes.faces_at(tilt)]
    floor = OVER_NOISE * _noise(sample)
    faces = [face for face in faces if face.amplitude > floor]
    # A sidelobe changes with the window, and an echo does not. Hann's square has a mean of 1.5.
    smoother = _Echoes(windowed(sample, HANN), near_m, far_m)
    faces = [
        face
        for face in faces
        if abs(smoother.mean_echo(face.surface) / 1.5 / echoes.mean_echo(face.surface) - 1) < 0.5
    ]

    def explains(stronger: Face, face: Face) -> bool:
        """Whether `face` may be the same echo again, or a sidelobe of it."""
        apart = abs(echoes.x_in_middle(face.surface) - echoes.x_in_middle(stronger.surface))
        least = FAINTEST_NEARBY if apart < NEARBY_CELLS * echoes.cell else FAINTEST
        return apart < echoes.cell or face.amplitude < least * stronger.amplitude

    kept: list[Face] = []
    for face in sorted(faces, key=lambda each: -each.amplitude):
        if not any(explains(stronger, face) for stronger in kept):
            kept.append(face)
    fitted = []
    for face in kept[:MOST_TRIED]:
        x = echoes.x_in_middle(face.surface)
        fitted.append(_Echoes(sample, x, x).fitted(face.surface.tilt_rad))
    return sorted(fitted, key=lambda each: echoes.x_in_middle(each.surface))


def _noise(scan: SarScan) -> float:
    """The lower quartile of the mean sweep's range profile. With one point, all noise is flat."""
    k = scan.spatial_frequencies
    ranges = np.linspace(0, len(k) / np.ptp(k), 128, endpoint=False)
    profile = phasor(np.outer(ranges, k)) @ mean_sweep(scan.sweeps) / len(k)
    return float(np.quantile(np.abs(profile), 0.25))


class _Echoes:
    """Some sweeps, gated to where a face is looked for."""

    def __init__(self, scan: SarScan, near_m: float, far_m: float) -> None:
        self._scan, self._near, self._far = scan, near_m, far_m
        self.cell = 1 / float(np.ptp(scan.spatial_frequencies))
        places = scan.middles_m[:, 1:]
        self._middle, self._sides = (places.min(0) + places.max(0)) / 2, np.ptp(places, axis=0)
        slack = 4 * self.cell + self._sides.sum() / 2 * STEEPEST_FOUND
        nearest, farthest = (self._plane(x).echo_ranges(scan) for x in (near_m, far_m))
        self._gate = Gate(scan.spatial_frequencies, nearest.min() - slack, farthest.max() + slack)
        self._sweeps = self._gate(scan.sweeps, slice(0, len(places))) / len(scan.frequencies_hz)

    def x_in_middle(self, surface: Surface) -> float:
        return float(surface.x_at(0.0, *self._middle))

    def _plane(self, x_in_middle: float, tilt: tuple[float, float] = (0.0, 0.0)) -> Surface:
        through_origin = Surface(0.0, 1.0, tilt)
        return replace(through_origin, x_m=x_in_middle - self.x_in_middle(through_origin))

    def _levelled(self, surface: Surface) -> Complexes:
        turns = np.outer(surface.echo_ranges(self._scan), self._gate.spatial_frequencies)
        return np.asarray(self._sweeps * phasor(turns, np.complex64))

    def mean_echo(self, surface: Surface) -> complex:
        return complex(self._levelled(surface).sum(dtype=complex)) / len(self._sweeps)

    def _profiles(self, tilt: tuple[float, float]) -> tuple[Floats, Complexes]:
        """The x of planes with that tilt, and what each point hears from each: (point, plane)."""
        first = self._plane(self._near, tilt)
        size = fft.next_fast_len(3 * self._gate.size)
        profiles = fft.ifft(self._levelled(first), size, norm="forward")
        behind = np.arange(size) / (size * self._gate.spacing)
        # Between two antennas, an echo's range grows more slowly than the plane's distance.
        planes = np.linspace(self._near, self._far + self.cell, 32)
        ranges = np.array([self._plane(x, tilt).echo_ranges(self._scan).mean() for x in planes])
        inside = behind <= ranges[-1] - ranges[0]
        return np.interp(behind[inside], ranges - ranges[0], planes), profiles[:, inside]

    def likely_tilts(self) -> list[tuple[float, float]]:
        """For each of the strongest echoes, the tilt that its phase across the aperture shows."""
        _, profiles = self._profiles((0.0, 0.0))
        power = np.mean(np.abs(profiles) ** 2, axis=0)
        peaks, _ = signal.find_peaks(np.pad(power, 1), FAINTEST**2 * power.max(), distance=6)
        strongest = sorted(peaks - 1, key=lambda peak: -power[peak])[:MOST_TRIED]
        k, slopes, waves = 2 / self._scan.wavelength, [], []
        for axis, (side, step) in enumerate(zip(self._sides, self._scan.steps_m, strict=True), 1):
            # Beyond half a turn from step to step, one slope cannot be told from another.
            steepest = min(math.tan(STEEPEST_FOUND), 1 / (2 * k * step) if step else 1)
            count = min(math.floor(3 * k * side * steepest), 500)
            slopes.append(np.arange(-count, count + 1) * steepest / max(count, 1))
            waves.append(
                phasor(k * np.outer(slopes[-1], self._scan.middles_m[:, axis]), np.complex64)
            )
        tilts = set()
        for peak in strongest:
            beams = np.abs((waves[0] * profiles[:, peak]) @ waves[1].T)
            along_y, along_z = np.unravel_index(beams.argmax(), beams.shape)
            tilts.add((math.atan(slopes[1][along_z]), -math.atan(slopes[0][along_y])))
        return sorted(tilts)

    def faces_at(self, tilt: tuple[float, float]) -> list[Face]:
        planes, profiles = self._profiles(tilt)
        mean, power = np.abs(profiles.mean(axis=0)), np.mean(np.abs(profiles) ** 2, axis=0)
        peaks, _ = signal.find_peaks(mean, FAINTEST * math.sqrt(power.max()))
        # The mean of noise holds one part in as many as there are points.
        share = max(LEAST_SHARE, min(20 / len(profiles), 0.9))
        flat = [peak for peak in peaks if mean[peak] ** 2 > share * power[peak]]
        return [Face(self._plane(planes[peak], tilt), float(mean[peak])) for peak in flat]

    def fitted(self, tilt: tuple[float, float]) -> Face:
        """The plane nearby whose echoes add up best."""
        wavelength, sides = self._scan.wavelength, self._sides[::-1]
        # A unit of each unknown changes the sum about as much. A line shows only one tilt.
        units = np.array(
            [self.cell, *np.where(sides > wavelength, wavelength / (sides + wavelength), 0)]
        )
        start = np.array([self._near, *tilt])

        def amplitude(unknowns: Floats) -> float:
            x, about_y, about_z = start + units * unknowns
            return abs(self.mean_echo(self._plane(x, (about_y, about_z))))

        options = {"initial_simplex": np.vstack([np.zeros(3), 0.1 * np.eye(3)]), "xatol": 2e-4}
        best = optimize.minimize(
            lambda unknowns: -amplitude(unknowns),
            np.zeros(3),
            method="Nelder-Mead",
            bounds=[(-0.3, 0.3)] * 3,
            options=options,
        )
        x, *angles = start + units * best.x
        about_y, about_z = np.where(
            np.abs(angles) * sides > NEGLIGIBLE_TILT * wavelength, angles, 0
        )
        ahead = max(amplitude(best.x - (cells, 0, 0)) for cells in (2, 2.5, 3))
        plane = self._plane(float(x), (float(about_y), float(about_z)))
        return Face(plane, -float(best.fun), ahead > FAINTEST_NEARBY * -best.fun)
