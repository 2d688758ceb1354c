"""Range-normalised sweeps: each range profile divided by its own local amplitude.

In the plain sum, one glint from a smooth face outweighs a thousand echoes of rough ones, and with
few positions it is smeared over the whole image. Normalised, every position has one vote at every
range. Rough surfaces stand out, whatever their tilt or their cover, and the noise floor of an image
of N positions is 1 / N everywhere.
"""

import numpy as np
from scipy import fft

from echobench.process.numerics import Complexes, Floats

# In range cells: the width of the local mean, and of the skirt that keeps sidelobes down.
LOCAL_CELLS, SKIRT_CELLS, SKIRT = 1.5, 5.0, 0.02
DYNAMIC_RANGE = 1e-6


def band_taper(frequencies_hz: Floats) -> Floats:
    """Tukey's window: it costs little resolution, and its far sidelobes fall quickly."""
    lowest, highest = frequencies_hz.min(), frequencies_hz.max()
    from_edge = np.minimum(frequencies_hz - lowest, highest - frequencies_hz)
    rise = np.minimum(4 * from_edge / (highest - lowest), 1)
    return np.asarray(np.sin(np.pi / 2 * rise) ** 2)


def range_normalised(sweeps: Complexes) -> Complexes:
    """Evenly spaced (point, frequency) sweeps whose range profiles have about unit power.

    profile(r) becomes profile(r) / sqrt(the mean of |profile|^2 around r).
    """
    count = sweeps.shape[1]
    size = fft.next_fast_len(count + count // 4, real=True)
    cells = np.abs(fft.fftfreq(size)) * count
    kernel = np.exp(-((cells / LOCAL_CELLS) ** 2) / 2) + SKIRT / (1 + (cells / SKIRT_CELLS) ** 4)
    profiles = fft.ifft(sweeps, size)
    power = profiles.real**2 + profiles.imag**2
    local = fft.irfft(fft.rfft(power) * fft.rfft(kernel / kernel.sum()).astype(np.complex64), size)
    least = DYNAMIC_RANGE * power.max(axis=1, keepdims=True) + np.finfo(np.float32).tiny
    profiles *= (count / size) / np.sqrt(np.maximum(local, least))
    return np.ascontiguousarray(fft.fft(profiles, overwrite_x=True)[:, :count])
