"""I + jQ to Doppler spectra, without the receiver's flaws. What comes nearer is positive."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

SPEED_OF_LIGHT = 299_792_458.0
X_BAND_HZ = 10.525e9
FRAME, FRAMES = 128, 32
"""Samples in a frame, which is also the number of Doppler bins; frames in a segment."""
SEGMENT = FRAME * FRAMES
BINS = np.arange(FRAME) - FRAME // 2
Complex = NDArray[np.complexfloating[Any, Any]]
Real = NDArray[np.floating[Any]]


def speed_per_bin(sample_rate_hz: float, carrier_hz: float) -> float:
    """In m/s."""
    return sample_rate_hz / FRAME * SPEED_OF_LIGHT / carrier_hz / 2


def working_rate(sample_rate_hz: float, carrier_hz: float) -> float:
    """The rate to analyse at: at most that which spans 14 m/s to each side, in bins of 0.22 m/s."""
    return min(sample_rate_hz, 2000 * carrier_hz / X_BAND_HZ)


def resample(signal: Complex, from_hz: float, to_hz: float) -> Complex:
    finest = max(2000, round(4 * from_hz / to_hz))
    if (ratio := Fraction(to_hz / from_hz).limit_denominator(finest)) == 1:
        return signal
    from scipy.signal import resample_poly

    return np.asarray(resample_poly(signal, ratio.numerator, ratio.denominator, -1, padtype="mean"))


def segment_frames(signals: Complex) -> Complex:
    """(..., samples) to (..., FRAMES, FRAME). Frames overlap if there are under SEGMENT samples."""
    starts = np.linspace(0, signals.shape[-1] - FRAME, FRAMES).round().astype(int)
    return sliding_window_view(signals, FRAME, axis=-1)[..., starts, :]


def spectrogram_db(signal: Complex, sample_rate_hz: float, hop: int) -> Real:
    """(frame, bin) for the eye, in dB over the noise. Frames are centred `hop` samples apart, and
    are short enough to show single steps."""
    length = int(np.clip(0.16 * sample_rate_hz, 16, FRAME))
    padded = np.pad(signal, (length // 2, length - length // 2 - 1), mode="mean")
    power = doppler_power(sliding_window_view(padded, length)[::hop]) + 1e-30
    return np.asarray(10 * np.log10(power / np.median(power[:: 1 + len(power) // 200])))


def doppler_power(frames: Complex) -> Real:
    """(..., frame, sample) to (..., frame, bin), with the bins in the order of BINS.

    Each segment's DC offset and I/Q imbalance are estimated from itself, and taken out.
    """
    centred = (frames - frames.mean(axis=(-2, -1), keepdims=True)).astype(np.complex64)
    window = np.hanning(frames.shape[-1] + 1)[:-1].astype(np.float32)
    spectra = fft.fftshift(fft.fft(centred * window, FRAME), axes=-1)
    spectra -= image_ratio(spectra)[..., None, None] * mirrored(spectra).conj()
    return np.asarray(spectra.real**2 + spectra.imag**2)


def image_ratio(spectra: Complex) -> Complex:
    """The w by which unequal gain or phase of I and Q turns z into z + w conj(z).

    A line at +f then has an image of w conj(Z) at -f. Only cells that far outweigh their mirror
    are fitted, which leaves out hum and clutter, since those are on both sides by nature.
    """
    power = spectra.real**2 + spectra.imag**2
    one_sided = (power > 8 * mirrored(power)) & (np.abs(BINS) > 1)
    images = (one_sided * spectra * mirrored(spectra)).sum(axis=(-2, -1))
    return np.asarray(images / ((one_sided * power).sum(axis=(-2, -1)) + 1e-30))


def mirrored(spectra: NDArray[Any]) -> NDArray[Any]:
    """The value at -f in the place of that at +f."""
    return np.roll(spectra[..., ::-1], 1, axis=-1)


def background(power: Real) -> Real:
    """(..., 1, bin): noise, hum and clutter. They are alike at +f and -f, and a walker is not."""
    mean = power.mean(axis=-2, keepdims=True)
    weaker = np.minimum(mean, mirrored(mean))
    around = np.concatenate([weaker[..., -7:], weaker, weaker[..., :7]], axis=-1)
    smooth = np.sort(sliding_window_view(around, 15, axis=-1), axis=-1)[..., 7]
    return np.asarray(np.maximum(weaker, 1.1 * smooth) + 1e-9 * mean.max(-1, keepdims=True) + 1e-30)
