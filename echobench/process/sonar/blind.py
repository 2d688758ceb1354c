"""Features of a recording's strongest echo, for a sonar whose chirp is unknown.

Frequencies are measured against the band that the echoes fill and times against their usual
length, so that the same features serve any sonar.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from echobench.process.sonar.chirp import Real
from echobench.process.sonar.echoes import pooling

BINS = 40
STEPS_PER_LENGTH, LEAD, FOLLOWING = 16, 1, 4
"""The envelope is sampled from one length before its rise to four after."""
IN_TIME = 14 + 2 * BINS + BINS // 2
"""The first so many features describe the echo's course in time, and the rest its spectrum."""
FLOOR = 0.01


class Scales(NamedTuple):
    low_hz: float
    high_hz: float
    length_s: float


def direct_sound_s(recordings: Sequence[Real], rates: Sequence[float]) -> float:
    """When the burst ends with which all recordings open alike: the sonar hearing itself."""
    if len(set(rates)) > 1 or len(recordings) < 8:
        return 0.0
    count = min(map(len, recordings))
    heads = np.array([each[:count] - np.median(each) for each in recordings], float)
    powers = heads.mean(axis=0) ** 2, heads.var(axis=0)
    common, varying = uniform_filter1d(powers, 1 + count // 200)
    alike = common > 20 * varying
    if not alike[: count // 20].any():
        return 0.0
    start = int(alike.argmax())
    end = start + int(alike[start:].argmin())
    return end / rates[0] if start < end < count / 2 else 0.0


def measure_scales(recordings: Sequence[Real], rates: Sequence[float]) -> Scales:
    """The band that holds 99 % of the power above the noise, and the median length of an echo."""
    grid, power = np.linspace(0, min(rates) / 2, 4097), np.zeros(4096)
    for recording, rate in zip(recordings, rates, strict=True):
        spectrum = np.abs(fft.rfft(recording - recording.mean())) ** 2
        share = np.cumsum(spectrum) / spectrum.sum()
        power += np.diff(np.interp(grid, fft.rfftfreq(len(recording), 1 / rate), share))
    share = np.cumsum(np.maximum(power - 1.5 * np.quantile(power, 0.25), 1e-6 * power))
    first, last = np.searchsorted(share / share[-1], [0.005, 0.995])
    low, high = float(grid[first]), float(grid[last + 1])
    lengths = []
    for recording, rate in zip(recordings, rates, strict=True):
        baseband, baseband_rate = _baseband(recording, rate, (low, high))
        envelope = uniform_filter1d(np.abs(baseband), 5)
        lengths.append(np.count_nonzero(envelope > envelope.max() / 2) / baseband_rate)
    return Scales(low, high, float(np.median(lengths)))


def blind_features(recordings: Sequence[Real], rates: Sequence[float], scales: Scales) -> Real:
    """(recording, feature)"""
    cuts = [_cut(*pair, scales) for pair in zip(recordings, rates, strict=True)]
    envelopes, pitches, spectra, roughness = map(np.array, zip(*cuts, strict=True))
    peaks = envelopes.max(axis=1, keepdims=True) + 1e-30
    shapes, spectra = envelopes / peaks, spectra / (spectra.sum(axis=1, keepdims=True) + 1e-30)
    # The autocorrelation shows the spacing of a target's parts whatever the chirp's phase.
    ripple = np.abs(fft.rfft(spectra, 2 * spectra.shape[1]))[:, 1:]
    colour = spectra @ pooling(np.linspace(0, 1, spectra.shape[1]), BINS)
    coarse = shapes.reshape(len(shapes), BINS, -1).mean(axis=2)
    parts = [
        np.log(peaks),
        np.log(roughness + 1e-3),
        *_outline(shapes, spectra),
        coarse,
        np.log(coarse + FLOOR),
        pitches,
        np.log(colour / colour.max(axis=1, keepdims=True) + FLOOR**2),
        ripple @ pooling(np.sqrt(np.linspace(0, 1, ripple.shape[1])), BINS),
    ]
    return np.column_stack(parts).astype(np.float32)


def _outline(shapes: Real, spectra: Real) -> Iterator[Real]:
    """Twelve numbers that change little with range or pose."""
    yield from (np.log((shapes > height).sum(axis=1) + 1) for height in (0.75, 0.5, 0.2))
    energies = (shapes**2).reshape(len(shapes), LEAD + FOLLOWING, -1).mean(axis=2)
    yield from np.log(energies + FLOOR**2).T
    yield np.log(np.maximum(np.diff(shapes), 0).sum(axis=1) + 0.1)
    yield np.log(np.abs(np.diff(shapes)).max(axis=1) + FLOOR)
    frequency = np.linspace(0, 1, spectra.shape[1])
    yield (centre := spectra @ frequency)
    yield np.log(np.maximum(spectra @ frequency**2 - centre**2, 1e-6))


def _cut(recording: Real, rate: float, scales: Scales) -> tuple[Real, Real, Real, float]:
    """The strongest echo's envelope, changes of pitch, power spectrum and roughness."""
    baseband, rate = _baseband(recording, rate, scales[:2])
    length, raw = scales.length_s * rate, np.abs(baseband)
    smooth = uniform_filter1d(raw, max(round(length / 8), 1))
    peak = int(smooth.argmax())
    earliest = max(peak - round(2 * length), 0)
    rise = earliest + int((smooth[earliest : peak + 1] >= smooth[peak] / 2).argmax())
    places = rise + length * np.arange(-LEAD, FOLLOWING, 1 / STEPS_PER_LENGTH)
    span = slice(max(int(places[0]), 0), int(places[-1]) + 2)
    power = np.abs(fft.fft(baseband[span], fft.next_fast_len(max(2 * len(raw[span]), 1024)))) ** 2
    edges = np.linspace(0, (scales.high_hz - scales.low_hz) / rate * len(power), 257)
    spectrum = np.diff(np.interp(edges, np.arange(len(power)), np.cumsum(power, dtype=float)))
    roughness = np.abs(raw[span] - smooth[span]).sum() / (smooth[span].sum() + 1e-30)
    # Overlapping echoes from a target's parts pull the pitch to and fro.
    turns = uniform_filter1d(baseband[1:] * baseband[:-1].conj(), max(round(length / 4), 1))
    turns *= np.exp(-1j * np.angle(turns.sum())) / (np.abs(turns).max() + 1e-30)
    pitch = np.interp(places[::4], np.arange(len(turns)), turns.imag / (np.abs(turns) + FLOOR))
    return np.interp(places, np.arange(len(raw)), smooth), pitch, spectrum, float(roughness)


def _baseband(recording: Real, rate: float, band: Sequence[float]) -> tuple[Real, float]:
    size = fft.next_fast_len(len(recording), real=True)
    first, last = (int(edge / rate * size) for edge in band)
    spectrum = fft.rfft(recording - recording.mean(), size)[first : last + 2]
    kept = fft.next_fast_len(4 * (last + 2 - first))
    return fft.ifft(spectrum, kept, norm="forward") * (2 / size), rate * kept / size
