"""Features that tell whether anything moves at all, even too faintly or briefly to leave a line."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter

from echobench.process.doppler.spectra import BINS, FRAME, Complex, Real, mirrored
from echobench.process.doppler.tracking import Line

_EDGES = np.array([0, 2, 4, 8, 14, 22, 32, 45, 65])
_INSIDE = (np.abs(BINS)[:, None] >= _EDGES[:-1]) & (np.abs(BINS)[:, None] < _EDGES[1:])
BANDS = (_INSIDE / _INSIDE.sum(axis=0)).astype(np.float32)
"""(bin, band): the weights that average each band of speeds, both ways together."""
PATCHES = (5, 5), (9, 11), (17, 21), (31, 5)
"""In frames and bins."""


def presence_features(segments: Complex, power: Real, line: Line) -> Real:
    """(segment, feature). Noise and hum are steady and alike on both sides; movement is neither."""
    power = power + 1e-9 * power.max(axis=(1, 2), keepdims=True) + 1e-30
    bands = power @ BANDS
    level = np.log(bands)
    usual = np.median(level, axis=1)
    lean = (((power * (BINS > 0)) @ BANDS) / bands - 0.5)[..., 1:]
    one_sided = np.log(power / mirrored(power))[..., FRAME // 2 + 2 :]
    spectrum = np.log(power.mean(axis=1))
    around = sliding_window_view(np.pad(spectrum, ((0, 0), (4, 4)), "wrap"), 9, axis=1)
    tones = np.sort(spectrum - np.sort(around, axis=2)[..., 4], axis=1)
    folded = uniform_filter(spectrum + mirrored(spectrum), (1, 3))[:, FRAME // 2 + 2 :: 4]
    steps = np.abs(np.diff(segments)) ** 2 + 1e-30
    steps /= steps.mean(axis=1, keepdims=True)
    parts = [
        line.strength_db,
        np.log(line.bins.std(axis=1) + 0.01),
        np.sort(np.log(line.contrast + 1e-9).mean(axis=1), axis=1)[:, [-1, -4, -10]],
        usual - usual[:, -2:].mean(axis=1, keepdims=True),
        level.std(axis=1),
        level.max(axis=1) - usual,
        np.abs(lean).mean(axis=1),
        np.abs(lean.mean(axis=1)),
        *(np.abs(uniform_filter(one_sided, (1, *patch))).max(axis=(1, 2)) for patch in PATCHES),
        folded - folded.mean(axis=1, keepdims=True),
        tones[:, [-2, -4]],
        np.log((steps**2).mean(axis=1)),
        np.log(steps).mean(axis=1),
    ]
    return np.column_stack(parts).astype(np.float32)
