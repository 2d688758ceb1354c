"""Predicts the ghosts of a coarse grid of positions, before anything is measured.

With a step d, a point is imaged again where sin(angle) = wavelength / 2d. That angle changes with
frequency, and the wavefront from there has another curvature, so a ghost is weaker than its point.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from echobench.process.numerics import Floats
from echobench.process.sar.sampling import SPEED_OF_LIGHT

BEAM_WIDTH = math.radians(25)
"""Of a usual horn, between the half-power angles. A narrower beam leaves stronger ghosts."""
MOST_SAMPLES = 192
"""Of the aperture. Without the grid's own frequency, what is summed over it varies slowly."""


@dataclass(frozen=True)
class Grating:
    """One axis of a rectangular aperture, and the sweep that is taken at each position."""

    step_m: float
    length_m: float
    width_m: float
    """The aperture's side along its other axis."""
    start_hz: float
    stop_hz: float
    frequencies: int

    def sine(self, frequency_hz: float) -> float:
        """Of the angle between a point and its first ghost. From 1 on, there is none."""
        return SPEED_OF_LIGHT / (2 * frequency_hz * self.step_m)

    @property
    def reach_m(self) -> float:
        """Beyond this range, a point and its ghost are never both in front of the aperture."""
        sine = self.sine(self.stop_hz)
        return self.length_m / sine if sine < 1 else 0.0


@lru_cache(maxsize=4096)
def ghost_level_db(grating: Grating, range_m: float) -> float:
    """The peak of a point's first ghost in front of the aperture, against the point's own.

    The point is opposite the aperture's middle, or as little aside as brings its ghost into view.
    """
    if range_m >= grating.reach_m:
        return -math.inf
    edge, centre_hz = grating.length_m / 2, (grating.start_hz + grating.stop_hz) / 2
    sine = min(grating.sine(centre_hz), 1)
    point_m = float(np.clip(edge - range_m * sine, -edge, 0))
    y, y_weights = _lit_positions(-edge, edge, point_m, range_m, grating.step_m)
    z, z_weights = _lit_positions(-grating.width_m / 2, grating.width_m / 2, 0, range_m, 0)
    to_point = np.hypot(range_m, y - point_m)
    middle_m = y @ y_weights
    distance_m = math.hypot(range_m, point_m - middle_m)
    wavenumber = 2 * np.pi * centre_hz / SPEED_OF_LIGHT
    step_hz = (grating.stop_hz - grating.start_hz) / max(grating.frequencies - 1, 1)

    def amplitudes(distances: Floats, sines: Floats) -> Floats:
        """The image, shaped (distance, sine), as seen from the middle of the lit positions."""
        distances, sines = distances[:, None, None], sines[None, :, None]
        across = middle_m + distances * sines
        excess = np.hypot(distances * np.sqrt(1 - sines**2), y - across) - to_point
        # The sum over frequencies has a closed form. The grid's own frequency is taken out of the
        # sum over y, which changes nothing at its positions and lets fewer stand for them.
        turns = 2 * excess * step_hz / SPEED_OF_LIGHT
        band = np.sinc(grating.frequencies * turns) / np.sinc(turns)
        phases = 2 * wavenumber * excess + 2 * np.pi * y / grating.step_m
        along_y = (band * np.exp(1j * phases)) @ y_weights
        defocus = np.hypot(distances, z) - np.hypot(distance_m, z)
        along_z = np.exp(2j * wavenumber * defocus) @ z_weights
        return np.asarray(np.abs(along_y * along_z) * (across[..., 0] <= edge))

    # The band puts the ghost at the point's distance, and focus along y would have it nearer.
    band_hz = grating.stop_hz - grating.start_hz
    cell_m = SPEED_OF_LIGHT / (2 * band_hz) if band_hz else math.inf
    nearer_m = min(2 * cell_m, 1.3 * distance_m * sine**2, 0.9 * distance_m)
    distances = np.linspace(distance_m - nearer_m, distance_m + nearer_m / 2, 15)
    # Its direction is uncertain by its own width, and by a twentieth for its aberrations.
    slack = sine * (2 * grating.step_m / max(np.ptp(y), grating.step_m) + 0.05)
    ends = grating.sine(grating.stop_hz) - slack, grating.sine(grating.start_hz) + slack
    sines = (point_m - middle_m) / distance_m + np.linspace(*ends, 31)
    for _ in range(3):
        sines = sines.clip(-1, 1)
        found = amplitudes(distances, sines)
        row, column = divmod(int(found.argmax()), len(sines))
        distances, sines = _around(distances, row), _around(sines, column)
    return 20 * math.log10(found.max()) if found.any() else -math.inf


def range_without_ghosts(grating: Grating, level_db: float) -> float:
    """The range beyond which ghosts stay below this level. It is 0 where there are never any."""
    near = far = grating.reach_m
    while ghost_level_db(grating, near) < level_db:
        if near <= grating.step_m:
            return 0.0
        near, far = near / 1.4, near
    for _ in range(3):
        middle = math.sqrt(near * far)
        near, far = (near, middle) if ghost_level_db(grating, middle) < level_db else (middle, far)
    return far


def _lit_positions(
    low_m: float, high_m: float, point_m: float, range_m: float, step_m: float
) -> tuple[Floats, Floats]:
    """Positions whose beam reaches the point, and their shares of its echo."""
    reach_m = range_m * math.tan(1.2 * BEAM_WIDTH)
    first, last, count = max(low_m, point_m - reach_m), min(high_m, point_m + reach_m), MOST_SAMPLES
    if step_m:
        # Widened to whole steps, so that a short row is sampled at its very positions.
        first = low_m + step_m * math.floor((first - low_m) / step_m)
        count = math.ceil((last - first) / step_m - 1e-6) + 1
        last = first + (count - 1) * step_m
    positions = np.linspace(first, last, min(count, MOST_SAMPLES))
    # There and back, the amplitude follows the antenna's power pattern.
    weights = 0.5 ** ((2 * np.arctan2(positions - point_m, range_m) / BEAM_WIDTH) ** 2)
    return positions, weights / weights.sum()


def _around(values: Floats, best: int) -> Floats:
    """A finer row of values, between the neighbours of the best."""
    return np.linspace(values[max(best - 1, 0)], values[min(best + 1, len(values) - 1)], 7)
