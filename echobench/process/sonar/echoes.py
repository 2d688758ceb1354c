"""Finds the echoes in a matched filter's output, describes each, and links them across pings."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from echobench.process.sonar.chirp import DEPTH_M, Real, Sonar, Sweep, blind_s, separation_m
from echobench.process.sonar.matched import Correlation, correlate

FALSE_ALARMS = 0.3
"""The peaks to a ping that noise alone may give. A model tells them from targets."""
CERTAIN = 5.0
"""Times the envelope's median. Noise alone reaches it in one wideband ping of 5,000."""
HARMONIC, SIDELOBE = 10 ** (-32 / 20), 10 ** (-50 / 20)
"""How strong an echo's ghosts may be, within 0.7 of a chirp's length and out to its end."""
MOST_ECHOES = 16
FLOOR = 3e-3
"""Detail this far below an echo's peak is left out, since noise would mostly hide it."""
TIME_BINS, FREQUENCY_BINS = 64, 24

Rows = NDArray[np.intp]


class Echoes(NamedTuple):
    """Nearest first."""

    range_m: Real
    level_db: Real
    """With the spreading there and back made up for."""
    clearance: Real
    """The peak over the noise's median."""
    features: Real
    """(echo, feature)"""
    heard: bool
    """Whether anything rose above the noise, if only the sound straight from the speaker."""

    def within(self, nearest_m: float, farthest_m: float) -> "Echoes":
        kept = (nearest_m <= self.range_m) & (self.range_m <= farthest_m)
        ranges, levels, clearance, features = (each[kept] for each in self[:4])
        return Echoes(ranges, levels, clearance, features, self.heard)


def find_echoes(correlation: Correlation, sonar: Sonar) -> Echoes:
    envelope, rate = np.abs(correlation.values), correlation.rate_hz
    full, mellow = _over_noise(envelope), _over_noise(correlation.mellow)
    clearance = np.maximum(full, mellow)
    peaks = _peaks(envelope, clearance, rate, sonar)
    before, top, after = np.log(envelope[peaks + np.array([[-1], [0], [1]])] + 1e-30)
    fractions = (before - after) / (2 * (before - 2 * top + after) - 1e-12)
    ranges = np.maximum(sonar.range_at(_arrivals(envelope, peaks, rate, sonar)), 1e-3)
    levels = envelope[peaks] * ranges**2
    # An echo that went to and fro twice has a stronger one at half its range.
    halfway = sonar.time_at(ranges / 2)[:, None] * rate + np.linspace(-1, 1, 41) * 50e-6 * rate
    source = np.take(envelope, halfway.astype(int), mode="clip").max(axis=1)
    facts = [levels, ranges, full[peaks], mellow[peaks], np.maximum(source / envelope[peaks], 1)]
    shapes = _shapes(correlation, sonar, peaks, fractions)
    features = np.column_stack([np.log(facts).T, ranges, shapes]).astype(np.float32)
    heard = bool(clearance.max() > CERTAIN)
    return Echoes(ranges, 20 * np.log10(levels), clearance[peaks], features, heard)


def _over_noise(envelope: Real) -> Real:
    # Even with no noise at all, rounding leaves ripples that are no echoes.
    return envelope / max(float(np.median(envelope[::7])), 1e-5 * float(envelope.max()), 1e-20)


def _peaks(envelope: Real, clearance: Real, rate: float, sonar: Sonar) -> Rows:
    """Strongest first, each hiding its own parts and its sidelobes."""
    # Noise has a Rayleigh envelope, which passes t times its median with a chance of 2^(-t^2).
    chances = max(sonar.sweep.bandwidth_hz * len(envelope) / rate, 10)
    middle, threshold = envelope[1:-1], np.sqrt(np.log2(3 * chances / FALSE_ALARMS))
    tops = (clearance[1:-1] > threshold) & (middle >= envelope[:-2]) & (middle > envelope[2:])
    left = 1 + np.flatnonzero(tops)
    left = left[left > blind_s(sonar) * rate]
    own = 2 * separation_m(sonar) / sonar.speed_m_per_s * rate
    chirp, found = sonar.sweep.duration_s * rate, list[int]()
    while len(left) and len(found) < MOST_ECHOES:
        found.append(peak := left[envelope[left].argmax()])
        apart = np.abs(left - peak)
        ghosts = np.where(apart < 0.7 * chirp, HARMONIC, SIDELOBE * (apart < own + chirp))
        left = left[(apart > own) & (envelope[left] > ghosts * envelope[peak])]
    return np.sort(np.array(found, np.intp))


def _arrivals(envelope: Real, peaks: Rows, rate: float, sonar: Sonar) -> Real:
    """Timed by the rise through half height: a rim's echo, just behind, would drag the peak."""
    half_width = _half_width_s(sonar.sweep, sonar.rate_hz)
    earlier = np.take(envelope, peaks[:, None] - np.arange(5 * half_width * rate + 2, dtype=int))
    lead = [_fall_to_half(np.append(each, 0)) for each in earlier]
    return np.asarray((peaks - lead) / rate + half_width)


@lru_cache(maxsize=16)
def _half_width_s(sweep: Sweep, rate: float) -> float:
    chirp = sweep.waveform(rate)
    ideal = correlate(np.pad(chirp, (0, 3 * len(chirp))), Sonar(rate, sweep))
    return _fall_to_half(np.abs(ideal.values)) / ideal.rate_hz


def _fall_to_half(values: Real) -> float:
    below = int((values < values[0] / 2).argmax())
    return float(below - (values[0] / 2 - values[below]) / (values[below - 1] - values[below]))


def _shapes(correlation: Correlation, sonar: Sonar, peaks: Rows, fractions: Real) -> Real:
    """Logarithms, relative to each peak: its surroundings in two bands, and two spectra."""
    rate, (low, high) = correlation.rate_hz, sonar.sweep.band_hz
    half = max(round(2 * separation_m(sonar) / sonar.speed_m_per_s * rate), 4)
    bands, gates, in_time, in_frequency = _windows(half, rate, high - low)
    cuts = np.take(correlation.values, peaks[:, None] + np.arange(-half, half), mode="clip")
    spectra = fft.fft(cuts / np.abs(cuts[:, [half]]))
    spectra *= np.exp(2j * np.pi * np.outer(fractions, np.arange(2 * half)) / (2 * half))
    profiles = np.abs(fft.ifft(spectra[:, None] * bands)) ** 2 @ in_time
    colours = np.abs(fft.fft(fft.ifft(spectra)[:, None] * gates)) ** 2 @ in_frequency
    parts = [each.reshape(len(peaks), 2 * each.shape[2]) for each in (profiles, colours)]
    return np.asarray(np.log(np.hstack(parts) + FLOOR**2) / 2)


@lru_cache(maxsize=16)
def _windows(half: int, rate: float, bandwidth: float) -> tuple[Real, ...]:
    time, frequency = np.arange(-half, half) / half, np.arange(2 * half) * rate / (2 * half)
    frequency /= bandwidth
    bands = np.exp(-(((frequency - np.array([[0.15], [0.45]])) / np.array([[0.12], [0.25]])) ** 2))
    gates = np.exp(-((time / np.array([[0.15], [0.7]])) ** 4))
    # Finer near the peak, where small targets have all their detail.
    warped = np.arcsinh(3 * time) / np.arcsinh(3) / 2 + 0.5
    in_frequency = pooling(np.sqrt(frequency), min(FREQUENCY_BINS, half // 3 + 1))
    return bands, gates, pooling(warped, min(TIME_BINS, half)), in_frequency


def pooling(places: Real, count: int) -> Real:
    """(place, bin): weighted means about `count` even steps from 0 to 1."""
    weights = np.maximum(1 - np.abs(places[:, None] * count - 0.5 - np.arange(count)), 0)
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-9), np.float32)


def link(pings: Sequence[Echoes], shifts_m: Real | None = None, least: float = 1) -> list[Rows]:
    """Each target's echoes, at most one to a ping, as rows of all the pings' echoes end to end.

    A target's strongest echo comes first. `shifts_m` is how far the scene had moved away.
    Targets with fewer than `least` echoes are left out.
    """
    ping = np.repeat(np.arange(len(pings)), [len(each.range_m) for each in pings])
    ranges = np.concatenate([each.range_m for each in pings])
    ranges = ranges if shifts_m is None else ranges - shifts_m[ping]
    left, tracks = np.argsort(-np.concatenate([each.level_db for each in pings])), []
    while len(left) >= max(least, 1):
        apart = np.abs(ranges[left] - ranges[left[0]])
        near = np.argsort(apart, kind="stable")[: np.count_nonzero(apart < DEPTH_M)]
        taken = np.sort(near[np.unique(ping[left[near]], return_index=True)[1]])
        tracks.append(left[taken])
        left = np.delete(left, taken)
    return [track for track in tracks if len(track) >= least]
