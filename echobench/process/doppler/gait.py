"""Features of a gait that do not depend on the site, the sensor's gain or the direction of travel.

The spectrogram is centred on the body's line and measured against its own background. Limb speeds
are taken as multiples of the body's, because the heading scales them all alike.
"""

import numpy as np
from scipy import fft

from echobench.process.doppler.spectra import BINS, FRAME, FRAMES, Real, mirrored
from echobench.process.doppler.tracking import Line

LIMB_EDGES = np.array([0.2, 0.55, 0.85, 1.15, 1.45, 1.8, 2.2, 2.7, 3.4, 4.5])
"""Of the bands of speed, in multiples of the body's."""
OFFSETS = np.arange(-4, 6)
"""Bins from the body's line."""
SUMMARY = slice(25)
"""The first features: the strength and speed of the line, and how much each band swings."""
_TIME = np.linspace(-1, 1, FRAMES)
_TREND = np.linalg.qr(np.vander(_TIME, 2))[0].astype(np.float32)


def gait_features(line: Line) -> Real:
    """(segment, feature)"""
    receding = line.bins.mean(axis=1) < 0
    level = np.log1p(np.where(receding[:, None, None], mirrored(line.contrast), line.contrast))
    bins = np.where(receding[:, None], -line.bins, line.bins).astype(np.float32)
    trend = bins @ _TREND @ _TREND.T
    speed = np.maximum(trend.mean(axis=1), 1)

    limbs = level @ _bands(speed[:, None] * LIMB_EDGES)
    centred = _sample(level, trend[..., None] + OFFSETS)
    surge = (bins - trend)[..., None]
    echo = np.maximum(level - 1.5, 0) * (BINS > 1) * (4.5 * speed[:, None, None] + 3 > BINS)
    weight = echo.sum(axis=2, keepdims=True) + 1
    centroid = (echo @ BINS.astype(np.float32))[..., None] / weight / speed[:, None, None]
    signals = np.concatenate([surge, centroid, np.log(weight), limbs, centred], axis=2)

    swings = signals - _TREND @ (_TREND.T @ signals)
    spread = swings.std(axis=1)
    waves = fft.rfft(swings, 2 * FRAMES, axis=1)
    surging, limb_waves, line_waves = waves[..., :1], waves[..., 3:12], waves[..., 12:]
    slope = line_waves[..., 5:8].sum(axis=2) - line_waves[..., 1:4].sum(axis=2)
    # The cadence, as the trunk's surge, the line's lean, and the limbs ahead of it each show it.
    ahead = limb_waves[..., 4:].sum(axis=2, keepdims=True)
    carriers = surging, slope[..., None], line_waves, ahead, limb_waves
    rhythms = np.stack([(np.abs(each) ** 2).sum(axis=2) for each in carriers], axis=1)
    cadence = np.sqrt(rhythms[..., 1:] / (rhythms.mean(axis=2, keepdims=True) + 1e-9))
    # Two legs kick out in step with the surge and in turn; four legs keep each band busy.
    unit = swings / (spread[:, None] + 1e-6)
    together = unit[..., :2].transpose(0, 2, 1) @ unit[..., 2:] / FRAMES
    before = unit[:, 1:, :1].transpose(0, 2, 1) @ unit[:, :-1] / FRAMES
    after = unit[:, :-1, :1].transpose(0, 2, 1) @ unit[:, 1:] / FRAMES
    parts = [
        line.strength_db / 10,
        np.log(speed),
        3 / speed,
        np.log(spread + 0.01),
        signals.mean(axis=1),
        (unit**2 * unit).mean(axis=1),
        cadence,
        together,
        after - before,
    ]
    return np.column_stack([part.reshape(len(bins), -1) for part in parts]).astype(np.float32)


def _bands(edges: Real) -> Real:
    """(segment, bin, band): the weights that average the bins between neighbouring edges."""
    below = np.clip(edges[:, None] - BINS[:, None] + 0.5, 0, 1).astype(np.float32)
    return np.asarray(np.diff(below, axis=2) / np.diff(edges)[:, None], np.float32)


def _sample(level: Real, bins: Real) -> Real:
    """`level` between its bins, by linear interpolation."""
    whole, part = np.divmod(bins.astype(np.float32) + FRAME // 2, 1)
    low, high = (np.take_along_axis(level, (whole.astype(int) + n) % FRAME, 2) for n in (0, 1))
    return np.asarray(low + part * (high - low))
