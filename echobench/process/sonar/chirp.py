"""The chirp, and the range that a delay stands for. Plans use it, so it needs only NumPy."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TAPER = 0.1
"""The share of a chirp that fades in, and again that fades out."""
USUAL_AMPLITUDE_V = 100.0
DEPTH_M = 0.09
"""Peaks closer than this are taken as parts of one target."""

Real = NDArray[np.floating[Any]]


def sound_speed(temperature_c: float = 20.0, humidity_percent: float = 50.0) -> float:
    """In m/s, by Cramer (1993), at 101.325 kPa and 400 ppm of carbon dioxide."""
    t = temperature_c
    vapour = humidity_percent / 100 * 611.2 * math.exp(17.62 * t / (243.12 + t)) / 101_325
    dry = 331.4477 + 0.606743 * t - 5.5766e-4 * t**2
    return dry + (51.4916 + 0.1495874 * t - 7.82e-4 * t**2) * vapour - 2.835149 * vapour**2


class Sweep(NamedTuple):
    """A linear chirp."""

    start_hz: float
    stop_hz: float
    duration_s: float

    def waveform(self, rate: float) -> NDArray[np.float64]:
        """Of unit amplitude, from 0 and back to 0."""
        t = np.arange(round(self.duration_s * rate)) / rate
        cycles = self.start_hz * t + (self.stop_hz - self.start_hz) * t**2 / (2 * self.duration_s)
        edge = np.minimum(t, self.duration_s - t) / (TAPER * self.duration_s)
        return np.asarray(np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2 * np.sin(2 * np.pi * cycles))

    @property
    def bandwidth_hz(self) -> float:
        return max(abs(self.stop_hz - self.start_hz), 1 / self.duration_s)

    @property
    def band_hz(self) -> tuple[float, float]:
        """With the skirts that a short chirp has."""
        low, high = sorted((self.start_hz, self.stop_hz))
        return max(low - 4 / self.duration_s, 0.0), high + 4 / self.duration_s

    def __str__(self) -> str:
        start, stop = self.start_hz / 1e3, self.stop_hz / 1e3
        return f"{start:g} to {stop:g} kHz in {self.duration_s * 1e3:g} ms"


class Sonar(NamedTuple):
    """How a recording was made. Its first sample is taken as the chirp begins."""

    rate_hz: float
    sweep: Sweep
    speed_m_per_s: float = sound_speed()
    delay_s: float = 0.0
    offset_m: float = 0.0
    """From the speaker to the microphone."""
    amplitude_v: float = USUAL_AMPLITUDE_V

    def range_at(self, time: Any) -> Any:
        """From midway between speaker and microphone."""
        path = (time - self.delay_s) * self.speed_m_per_s
        return np.sqrt(np.maximum(np.maximum(path, 0) ** 2 - self.offset_m**2, 0)) / 2

    def time_at(self, range_m: Any) -> Any:
        return np.hypot(2 * range_m, self.offset_m) / self.speed_m_per_s + self.delay_s


def separation_m(sonar: Sonar) -> float:
    """The least distance in range at which two targets are told apart."""
    blur_s = min(4 / sonar.sweep.bandwidth_hz, sonar.sweep.duration_s)
    return max(DEPTH_M, blur_s * sonar.speed_m_per_s / 2)


def blind_s(sonar: Sonar) -> float:
    """Until then the microphone hears the speaker itself."""
    return float(sonar.time_at(0.0) + sonar.sweep.duration_s)
