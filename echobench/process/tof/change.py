"""Whether two sets of depth frames show the same scene."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import median_filter

from echobench.process.numerics import Floats

DRIFT_MM = 10.0
"""A camera's distances move by up to this much as it warms up."""
DIMMING = 1.25
"""And its lamp's brightness by up to this factor."""
DIMMING_WITH_ANOTHER_SHUTTER = 2.0
"""Amplitudes near the noise, or near saturation, are not in proportion to the shutter."""
PATCH = 5
"""Pixels to a side of the smallest patch that is judged by itself."""
STANDARD_ERRORS = 6.0
SMALLEST_SHARE = 0.005
"""Of all the pixels: fewer than this, or than a patch holds, may flicker at an edge."""


class Frames(NamedTuple):
    """Images are (frames, rows, columns)."""

    distance_mm: NDArray[np.uint16]
    amplitude: NDArray[np.uint16]
    valid: NDArray[np.bool_]
    shutter_s: Floats

    def mean(self, images: NDArray[np.generic]) -> Floats:
        """Over the frames in which a pixel is valid, and NaN where it never is."""
        counts = self.valid.sum(axis=0)
        total = np.sum(images, axis=0, where=self.valid, dtype=float)
        return np.asarray(total / np.where(counts > 0, counts, np.nan))

    @property
    def brightness(self) -> Floats:
        """Counts to a second, which the choice of shutter does not change."""
        return self.mean(np.maximum(self.amplitude, 1) / self.shutter_s[:, None, None])


def describe_change(before: Frames, now: Frames, region: tuple[slice, slice]) -> str:
    """What differs by more than drift and noise, or "". `region` is also judged as a whole."""
    moved_mm = now.mean(now.distance_mm) - before.mean(before.distance_mm)
    if found := _find_step(moved_mm, DRIFT_MM, region):
        size, pixels = found
        return f"{pixels:,} pixels are {abs(size):.0f} mm {'farther' if size > 0 else 'nearer'}"
    same_shutter = np.isclose(before.shutter_s.mean(), now.shutter_s.mean())
    allowed = np.log(DIMMING if same_shutter else DIMMING_WITH_ANOTHER_SHUTTER)
    if found := _find_step(np.log(now.brightness / before.brightness), allowed, region):
        size, pixels = found
        return f"{pixels:,} pixels return {np.exp(size):.2f} times as much light"
    # Another shutter loses other pixels to saturation and to darkness.
    if same_shutter:
        gained = now.valid.mean(axis=0) - before.valid.mean(axis=0)
        if found := _find_step(gained, 0.9, region):
            size, pixels = found
            return f"{pixels:,} pixels have {'gained' if size > 0 else 'lost'} their reading"
    return ""


def _find_step(
    difference: Floats, drift: float, region: tuple[slice, slice]
) -> tuple[float, int] | None:
    """The size of a difference that neither drift nor noise explains, and its number of pixels."""
    # One frame may be all there is, so the noise is told from how neighbours differ.
    roughness = np.abs(difference - np.roll(difference, 1, axis=1))
    # With Gaussian noise of deviation s, the median of that is 0.95 s.
    noise = median_filter(np.nan_to_num(roughness, nan=np.inf), 2 * PATCH - 1) / 0.95

    def stands_out(median: ArrayLike, deviation: ArrayLike, count: int) -> NDArray[np.bool_]:
        standard_error = 1.25 * np.asarray(deviation) / np.sqrt(count)
        return np.asarray(np.abs(median) > np.maximum(drift, STANDARD_ERRORS * standard_error))

    known = np.isfinite(difference[region])
    if (count := int(known.sum())) >= PATCH**2:
        overall = np.median(difference[region][known])
        if stands_out(overall, np.median(noise[region][known]), count):
            return float(overall), count
    patches = median_filter(np.nan_to_num(difference), PATCH)
    changed = np.sort(patches[stands_out(patches, noise, PATCH**2)])
    if len(changed) >= max(PATCH**2, SMALLEST_SHARE * difference.size):
        return float(changed[len(changed) // 2]), len(changed)
    return None
