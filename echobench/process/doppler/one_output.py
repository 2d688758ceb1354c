"""Radars with one output. Their spectrum is the same at +f and -f, so a speed has no sign.

All else in this package takes what is on both sides for background. So such a signal is first made
into the I + jQ that the same targets would give if they all came nearer.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from echobench.process.doppler.spectra import FRAME, SEGMENT, Complex, Real

MAINS_HZ, MAINS_TOLERANCE, HARMONICS = (50, 60), 0.003, 9
CLUTTER_BINS, SKIRT_BINS = 2, 4
"""Still things, and plants in the wind, fill the first bins."""
NEAR_BINS, WIDE_BINS = 15, 61
"""A body's line is far narrower than the first, and its limbs spread over less than the second."""
LINE_CONTRAST = 2.0
"""Noise alone stays under this many times the level of its neighbours."""
STRONG_LINE = 300.0
"""A line that is this far above the least background is taken to be so far above all of it."""
ONE_SIDED, MOST_FRAMES, IN_ONE_LINE = 8.0, 0.7, 0.8
BROAD_BINS = 8
"""A tone that interferes with both I and Q fills fewer."""
_WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)
_SIDE = np.arange(2, FRAME // 2)


def output_direction(stretches: Iterable[Complex], rate_hz: float) -> complex | None:
    """The u for which Re(z / u) is the radar's only output, or None if z is truly I + jQ.

    u is 1 if only I is wired, j if only Q is, and between them if both carry the same signal.
    That shows as a coherence of Z(f) with conj Z(-f), which the noise of two mixers lacks, and a
    walker seen by both. One line that stands on one side alone proves that there are I and Q.
    """
    doubled_direction = 0j
    for stretch in stretches:
        if (length := min(len(stretch), SEGMENT)) < 8 * FRAME:
            continue
        segments = sliding_window_view(stretch, length)[:: length // 2]
        one_sided, in_one_line = _symmetry(segments)
        if one_sided:
            return None
        if in_one_line and not doubled_direction:
            i, q = (without_hum(part, rate_hz) for part in (segments.real, segments.imag))
            doubled_direction = _symmetry(i + 1j * q)[1]
    return complex(np.exp(0.5j * np.angle(doubled_direction))) if doubled_direction else None


def _symmetry(segments: Complex) -> tuple[bool, complex]:
    """Whether any bin is one-sided; and the sum of Z(f) Z(-f) over those of a single output."""
    centred = segments - segments.mean(axis=-1, keepdims=True)
    spectra = fft.fft(_frames(centred)).astype(complex)
    above, below = spectra[..., _SIDE], spectra[..., -_SIDE]
    up, down = (side.real**2 + side.imag**2 for side in (above, below))
    # In most frames, because a click in both channels can lean either way.
    leaning = (up > ONE_SIDED * down).mean(axis=1), (down > ONE_SIDED * up).mean(axis=1)
    one_sided = np.maximum(*leaning) > MOST_FRAMES
    products = (above * below).mean(axis=1)
    coherent = np.abs(products) > IN_ONE_LINE * (up + down).mean(axis=1) / 2
    in_one_channel = coherent & (np.abs(products.imag) < 0.2 * np.abs(products.real))
    telling = (coherent.sum(axis=1) >= BROAD_BINS) | (in_one_channel.sum(axis=1) >= 2)
    return bool(one_sided.any()), complex(products[coherent & telling[:, None]].sum())


def sole_output(iq: Complex, direction: complex | None) -> Complex:
    """Re(iq / direction), with a Q of zero, by which `as_two_outputs` knows it."""
    return iq if direction is None else (iq / direction).real.astype(np.complex64)


def as_two_outputs(segments: Complex, rate_hz: float) -> Complex:
    """(segment, sample). One whose Q is zero gets a Q. `rate_hz` is 0 if it is not known."""
    single = ~segments.imag.any(axis=-1)
    if not single.any():
        return segments
    segments = segments.astype(np.complex64)
    segments[single] = _approaching(without_hum(segments[single].real, rate_hz))
    return segments


def _approaching(signals: Real) -> Complex:
    """The analytic signal, with noise as strong as its background at the negative frequencies."""
    length = signals.shape[-1]
    power = np.abs(fft.rfft(_frames(signals))) ** 2 / (_WINDOW**2).sum()
    floor = np.sqrt(_background(power) * length / 2)
    bins = fft.fftfreq(length) * FRAME
    spread = np.array([np.interp(np.abs(bins), np.arange(len(each)), each) for each in floor])
    # Always the same noise, so that a recording always gives the same result.
    noise = np.random.default_rng(0).standard_normal(2 * length).view(complex)
    return np.asarray(fft.ifft(np.where(bins > 0, fft.fft(signals), spread * noise)))


def _background(power: Real) -> Real:
    """(segment, frame, bin) to (segment, bin), from 0 Hz up: the noise, and the clutter.

    With no line in it, a spectrum is all background. Otherwise the limbs would pass for noise, so
    that is taken to be even, unless an amplifier's pass band stands well above it in most frames.
    """
    mean, share = power.mean(axis=1), 0.25
    # A recorder may begin with digital silence, which says nothing of the noise.
    level = np.median(power, axis=2, keepdims=True)
    power = np.where(level < 0.03 * level.mean(axis=1, keepdims=True), mean[:, None], power)
    steady = np.quantile(power, share, axis=1) / -np.log(1 - share)
    even = _running_median(np.minimum(mean, 1.4 * steady), WIDE_BINS)
    even = np.minimum(even, 2 * np.quantile(even, share, axis=1, keepdims=True))
    under_a_line = np.maximum(even, _running_median(steady, NEAR_BINS) / LINE_CONTRAST)
    smooth = _running_median(mean, NEAR_BINS)
    lines = mean > LINE_CONTRAST * smooth
    # Next to the clutter, only a peak is a line. A slope is the clutter's own skirt.
    lines[:, 1:SKIRT_BINS] &= np.diff(mean[:, :SKIRT_BINS]) > 0
    has_line = lines[:, CLUTTER_BINS:].any(axis=1, keepdims=True)
    background = np.where(has_line, np.minimum(under_a_line, 1.3 * smooth), smooth)
    # The limbs of a very strong walker are never still, and would pass for a pass band.
    clear = (lines & (mean > 2 * LINE_CONTRAST * smooth))[:, CLUTTER_BINS:]
    ceiling = (mean[:, CLUTTER_BINS:] * clear).max(axis=1, keepdims=True) / STRONG_LINE
    very_strong = ceiling > background.min(axis=1, keepdims=True)
    background = np.where(very_strong, np.minimum(background, ceiling), background)
    background[:, :CLUTTER_BINS] = np.maximum(background, mean)[:, :CLUTTER_BINS]
    return np.asarray(background)


def _running_median(spectra: Real, bins: int) -> Real:
    """Of the bins beyond the clutter."""
    ends = bins // 2 + CLUTTER_BINS, bins // 2
    padded = np.pad(spectra[:, CLUTTER_BINS:], [(0, 0), ends], "reflect")
    return np.asarray(np.median(sliding_window_view(padded, bins, axis=-1), axis=-1))


def without_hum(signals: Real, rate_hz: float) -> Real:
    """(segment, sample) without its mean, and without steady tones at multiples of the mains.

    Hum is strongest in its first two harmonics. What exceeds them at a higher one is a target.
    """
    signals = signals - signals.mean(axis=-1, keepdims=True, dtype=float)
    length = signals.shape[-1]
    if length < rate_hz or not rate_hz:
        return np.asarray(signals)  # In under a second, a walker's line is as narrow as hum.
    window, ramp = np.hanning(length), np.linspace(-1, 1, length)
    for mains_hz in MAINS_HZ:
        strongest = np.zeros(len(signals))
        for harmonic in range(1, min(HARMONICS, int(rate_hz / 2 / mains_hz)) + 1):
            tones = _tones_near(harmonic * mains_hz / rate_hz, length)
            fits = 2 * ((signals * window) @ tones.T).conj() / window.sum()
            best = np.abs(fits).argmax(axis=1)
            tone, amplitude = tones[best], fits[np.arange(len(fits)), best]
            # A frequency between those tried shows as a drift of the amplitude's phase.
            drift = 2 * (signals * tone.conj()) @ (window * ramp) / (window @ ramp**2)
            hum = ((amplitude[:, None] + drift[:, None] * ramp) * tone).real
            if harmonic <= 2:
                strongest = np.maximum(strongest, np.abs(amplitude))
            signals = signals - hum * (np.abs(amplitude) <= 2 * strongest)[:, None]
    return np.asarray(signals)


@lru_cache(maxsize=len(MAINS_HZ) * HARMONICS)
def _tones_near(cycles_per_sample: float, length: int) -> Complex:
    """(tone, sample), over the range in which the mains wander."""
    tried = cycles_per_sample * (1 + MAINS_TOLERANCE * np.linspace(-1, 1, 13))
    return np.exp(2j * np.pi * tried[:, None] * np.arange(length))


def _frames(signals: Complex | Real) -> Complex | Real:
    """(segment, sample) to (segment, frame, sample), windowed, and overlapping by half."""
    return sliding_window_view(signals, FRAME, axis=-1)[:, :: FRAME // 2] * _WINDOW
