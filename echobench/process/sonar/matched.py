"""The chirp, its matched filter, and the range that a delay stands for."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

TAPER = 0.1
"""The share of a chirp that fades in, and again that fades out."""
USUAL_AMPLITUDE_V = 100.0
MELLOW = 3.0
"""The lower frequencies end at this multiple of the lowest."""

Real = NDArray[np.floating[Any]]
Complex = NDArray[np.complexfloating[Any, Any]]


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


class Correlation(NamedTuple):
    """The matched filter's output, analytic and shifted down by the band's lower edge.

    A faithful echo of 1 V from a chirp of the usual amplitude peaks at 1.
    """

    values: Complex
    rate_hz: float
    mellow: Real
    """The envelope of the lower frequencies alone: all that air and edges leave of a faint echo."""

    @property
    def times_s(self) -> Real:
        return np.arange(len(self.values)) / self.rate_hz


def correlate(recording: Real, sonar: Sonar) -> Correlation:
    size, band, replicas, kept = _filter(sonar.sweep, sonar.rate_hz, len(recording))
    spectrum = fft.rfft(np.asarray(recording - recording.mean(), np.float32), size)
    products = spectrum[band] * replicas * (USUAL_AMPLITUDE_V / sonar.amplitude_v)
    values, mellow = fft.ifft(products, kept, norm="forward")[:, : len(recording) * kept // size]
    return Correlation(values, sonar.rate_hz * kept / size, np.abs(mellow))


@lru_cache(maxsize=16)
def _filter(sweep: Sweep, rate: float, count: int) -> tuple[int, slice, Complex, int]:
    chirp, (low, high) = sweep.waveform(rate), sweep.band_hz
    size = fft.next_fast_len(count + len(chirp), real=True)
    band = slice(round(low / rate * size), round(high / rate * size))
    replica = fft.rfft(chirp, size)[band].conj() * 2 / (size * chirp @ chirp)
    above = np.linspace(low, high, len(replica)) / min(sweep.start_hz, sweep.stop_hz)
    replicas = np.array([replica, replica / (1 + (above / MELLOW) ** 4)], np.complex64)
    # Three samples to a peak's width, so that a parabola finds its top.
    return size, band, replicas, fft.next_fast_len(3 * len(replica))


def likeness(recording: Real, sonar: Sonar) -> float:
    """How like the chirp the loudest stretch of a recording is: 1 for a faithful copy."""
    chirp = sonar.sweep.waveform(sonar.rate_hz)
    energy = np.cumsum(np.pad((recording - recording.mean()).astype(float) ** 2, len(chirp)))
    loudest = (energy[len(chirp) :] - energy[: -len(chirp)]).max()
    peak = np.abs(correlate(recording, sonar._replace(amplitude_v=USUAL_AMPLITUDE_V)).values).max()
    return float(peak * np.sqrt(chirp @ chirp / (loudest or 1)))
