"""Spectrograms, the acoustic fingerprint, and the features of Kroh, Simon and Rupitsch."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from echobench.process.sonar.chirp import Real, Sonar
from echobench.process.sonar.matched import Correlation

REGION_S = 3e-3
WINDOW_S, HOP_S = 0.25e-3, 0.2e-3
FINGERPRINT_S = 1.2e-3


class Spectrogram(NamedTuple):
    level_db: Real
    """(time, frequency)"""
    times_s: Real
    frequencies_hz: Real


def spectrogram(values: Real, rate: float, window_s: float, hop_s: float) -> Spectrogram:
    """With Hann's window, of a real or a complex signal. A sine of 1 reads 0 dB."""
    window = np.hanning(max(round(window_s * rate), 4) + 2)[1:-1]
    starts = np.arange(0, len(values) - len(window) + 0.5, hop_s * rate).astype(int)
    frames = sliding_window_view(values, len(window))[starts] * (window / window.sum())
    spectra = fft.fft(frames) if np.iscomplexobj(values) else 2 * fft.rfft(frames)
    times_s = (starts + len(window) / 2) / rate
    frequencies_hz = np.arange(spectra.shape[1]) * rate / len(window)
    return Spectrogram(20 * np.log10(np.abs(spectra) + 1e-12), times_s, frequencies_hz)


def around(correlation: Correlation, time_s: float, duration_s: float) -> Real:
    count = round(duration_s * correlation.rate_hz)
    first = round(time_s * correlation.rate_hz) - count // 2
    return np.take(correlation.values, first + np.arange(count), mode="clip")


def paper_features(correlation: Correlation, sonar: Sonar, range_m: float) -> Real:
    """FSP and then FTS, of the 3 ms about a known range.

    FSP is the correlation's spectrogram in dB over the chirp's band, flattened. FTS is the
    correlation's peak in dB, plus 40 log10(range) for the spreading there and back.
    """
    region = around(correlation, sonar.time_at(range_m), REGION_S)
    low, high = sonar.sweep.band_hz
    levels = spectrogram(region, correlation.rate_hz, WINDOW_S, HOP_S).level_db
    fsp = levels[:, : int((high - low) * WINDOW_S) + 1]
    fts = 20 * np.log10(np.abs(region).max() + 1e-12) + 40 * np.log10(range_m)
    return np.append(fsp, fts).astype(np.float32)


def echo_spectrum(correlation: Correlation, sonar: Sonar, range_m: float) -> tuple[Real, Real]:
    """One column of a fingerprint: frequencies in Hz, and the echo's level at each in dB."""
    cut = around(correlation, sonar.time_at(range_m), FINGERPRINT_S)
    low, high = sonar.sweep.band_hz
    gate = np.exp(-(np.linspace(-1.3, 1.3, len(cut)) ** 8))
    frequencies = low + np.arange(2 * len(cut)) * correlation.rate_hz / (2 * len(cut))
    levels = np.abs(fft.fft(cut * gate, 2 * len(cut))) * sonar.sweep.bandwidth_hz
    inside = frequencies <= high
    return frequencies[inside], 20 * np.log10(levels[inside] / correlation.rate_hz + 1e-12)
