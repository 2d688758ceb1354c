"""What a band and an aperture can resolve, and how finely they must be sampled."""

import math
from typing import NamedTuple

SPEED_OF_LIGHT = 299_792_458.0


class Resolution(NamedTuple):
    """Peak-to-first-null distances of a point's image; infinite where nothing resolves it."""

    range_m: float
    cross_range_m: float


def wave_speed(permittivity: float = 1.0) -> float:
    return SPEED_OF_LIGHT / math.sqrt(permittivity)


def resolution(
    start_hz: float, stop_hz: float, aperture_m: float, range_m: float, permittivity: float = 1.0
) -> Resolution:
    """c / 2B in range, and wavelength x range / 2L across, but never under a quarter wavelength."""
    speed = wave_speed(permittivity)
    bandwidth, wavelength = abs(stop_hz - start_hz), 2 * speed / (start_hz + stop_hz)
    along = speed / (2 * bandwidth) if bandwidth else math.inf
    across = wavelength * max(range_m / (2 * aperture_m), 1 / 4) if aperture_m else math.inf
    return Resolution(along, across)


def unambiguous_range(step_hz: float, permittivity: float = 1.0) -> float:
    """The range in metres after which echoes repeat, for frequencies `step_hz` apart."""
    return wave_speed(permittivity) / (2 * abs(step_hz)) if step_hz else math.inf


def alias_free_radius(step_rad: float, frequency_hz: float, permittivity: float = 1.0) -> float:
    """How far from a turntable's axis an echo's phase turns by half a cycle in one step."""
    return wave_speed(permittivity) / (4 * frequency_hz * step_rad)


def alias_free_angle(step_m: float, frequency_hz: float, permittivity: float = 1.0) -> float:
    """The widest angle from boresight, in radians, that positions `step_m` apart sample fully."""
    quarter_wavelength = wave_speed(permittivity) / (4 * frequency_hz)
    return math.asin(quarter_wavelength / max(abs(step_m), quarter_wavelength))
