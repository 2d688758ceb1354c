"""Surfaces that hang together in a picture, and votes that stay within them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echobench.process.tof.history import History
from echobench.process.tof.lens import Raster
from echobench.process.tof.surface import STRIDE, patches

Numbers = NDArray[np.int32]
DISTANCE_STEP, AMPLITUDE_STEP = 0.03, 0.4
"""Between neighbours, as a share, and on top of four times their noise: more is an edge."""
VOTE_REACH = 3.0
"""The standard deviation of a vote's weight, in patches."""


def segment(history: History) -> Numbers:
    """A number for each surface, and 0 for pixels with no reading or beside an edge."""
    usable = (history.valid >= 0.5) & (history.amplitude > 0)
    inner = usable.copy()
    for mean, variance, step in (
        (history.distance, history.distance_variance, DISTANCE_STEP),
        (history.amplitude, history.amplitude_variance, AMPLITUDE_STEP),
    ):
        filled = np.where(usable, mean, 1)
        level, noise = np.log(filled), variance / filled**2 / history.frames
        for before, after in np.s_[:-1, 1:], (np.s_[:, :-1], np.s_[:, 1:]):
            limit = step + 4 * np.sqrt(noise[before] + noise[after])
            smooth = np.abs(level[before] - level[after]) < limit
            smooth |= ~(usable[before] & usable[after])
            inner[before] &= smooth
            inner[after] &= smooth
    numbers = cv2.connectedComponents(inner.astype(np.uint8), connectivity=4)[1]
    return np.asarray(numbers, np.int32)


def owners(segments: Numbers) -> Numbers:
    """For each patch, the surface that it lies on, or 0 if it reaches over an edge."""
    windows = patches(segments)  # type: ignore[arg-type]
    highest = windows.max(axis=(-2, -1))
    pure = windows.min(axis=(-2, -1)) == highest
    return np.asarray(highest * pure, np.int32)


def vote_within(ballots: Raster, owner: Numbers, segments: Numbers) -> Raster:
    """(rows, columns, choice): the mean ballot of the near patches on each pixel's own surface.

    `ballots` is (patch rows, patch columns, choice). A pixel that no patch reaches has zeros.
    """
    rows = (np.arange(segments.shape[0]) // STRIDE - 1).clip(0, owner.shape[0] - 1)
    columns = (np.arange(segments.shape[1]) // STRIDE - 1).clip(0, owner.shape[1] - 1)
    weighted = np.dstack([ballots, np.ones(owner.shape)]).astype(np.float32)
    votes = np.zeros((*segments.shape, ballots.shape[2]), np.float32)
    for number in np.unique(owner[owner > 0]):
        sums = cv2.GaussianBlur(weighted * (owner == number)[..., None], (0, 0), VOTE_REACH)
        means = sums[..., :-1] / np.maximum(sums[..., -1:], 1e-12)
        y, x = np.nonzero(segments == number)
        votes[y, x] = means[rows[y], columns[x]]
    return votes


def largest_square(mask: NDArray[np.bool_], most: int) -> tuple[int, int, int]:
    """The top, left and side of a square that lies wholly on `mask`."""
    depth = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), mask.shape[1])
    reach = min(int(depth.max()) - 1, most // 2)
    return row - reach, column - reach, 2 * reach + 1
