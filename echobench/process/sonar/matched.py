"""The matched filter."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from echobench.process.sonar.chirp import USUAL_AMPLITUDE_V, Real, Sonar, Sweep

MELLOW = 3.0
"""The lower frequencies end at this multiple of the lowest."""

Complex = NDArray[np.complexfloating[Any, Any]]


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
