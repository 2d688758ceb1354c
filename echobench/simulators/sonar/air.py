"""Sound in air at sea-level pressure. Temperatures are in Celsius, humidities in percent."""

import numpy as np
from numpy.typing import NDArray

DRY_SPEED_AT_FREEZING = 331.45


def _vapour_fraction(temperature: float, humidity: float) -> float:
    """Of the molecules, by ISO 9613-1, annex B."""
    saturation = 10 ** (4.6151 - 6.8346 * (273.16 / (temperature + 273.15)) ** 1.261)
    return float(humidity / 100 * saturation)


def sound_speed(temperature: float, humidity: float) -> float:
    """Of an ideal gas, which water vapour makes lighter and softer."""
    vapour = _vapour_fraction(temperature, humidity)
    stiffness = (7 + vapour) / (5 + vapour) / 1.4
    mass = 1 - vapour * (1 - 18.015 / 28.965)
    return DRY_SPEED_AT_FREEZING * float(np.sqrt((1 + temperature / 273.15) * stiffness / mass))


def absorption(
    frequencies: NDArray[np.float64], temperature: float, humidity: float
) -> NDArray[np.float64]:
    """In dB/m, by ISO 9613-1: viscosity, and the relaxation of oxygen and of nitrogen."""
    kelvin, h = temperature + 273.15, 100 * _vapour_fraction(temperature, humidity)
    t, f2 = kelvin / 293.15, frequencies**2
    oxygen_hz = 24 + 4.04e4 * h * (0.02 + h) / (0.391 + h)
    nitrogen_hz = t**-0.5 * (9 + 280 * h * np.exp(-4.17 * (t ** (-1 / 3) - 1)))
    oxygen = 0.01275 * np.exp(-2239.1 / kelvin) / (oxygen_hz + f2 / oxygen_hz)
    nitrogen = 0.1068 * np.exp(-3352 / kelvin) / (nitrogen_hz + f2 / nitrogen_hz)
    return np.asarray(8.686 * f2 * (1.84e-11 * t**0.5 + t**-2.5 * (oxygen + nitrogen)))
