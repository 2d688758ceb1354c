"""What each pixel did over the frames of a clip."""

from typing import NamedTuple

import numpy as np

from echobench.process.tof.lens import Raster


class History(NamedTuple):
    """Each is (rows, columns). A pixel with no usable reading has NaN for its means."""

    distance: Raster
    amplitude: Raster
    distance_variance: Raster
    """From frame to frame."""
    amplitude_variance: Raster
    valid: Raster
    """The share of frames."""
    saturated: Raster
    frames: int


def summarise(clip: Raster) -> History:
    distance, distance_variance, valid = _moments(clip[..., 0])
    amplitude, amplitude_variance, unsaturated = _moments(clip[..., 1])
    variances, saturated = (distance_variance, amplitude_variance), 1 - unsaturated
    return History(distance, amplitude, *variances, valid, saturated, len(clip))


def _moments(values: Raster) -> tuple[Raster, Raster, Raster]:
    """The mean, variance and share of the values that are there, along the first axis."""
    values = np.array(values, np.float32)
    missing = np.isnan(values)
    count = len(values) - missing.sum(axis=0, dtype=np.float32)
    values[missing] = 0
    mean = values.sum(axis=0) / np.maximum(count, 1)
    values -= mean
    values[missing] = 0
    variance = np.einsum("f...,f...->...", values, values) / np.maximum(count - 1, 1)
    return np.where(count > 0, mean, np.nan), variance, count / len(values)
