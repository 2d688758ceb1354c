"""The pictures with which the THz rig's feature sets are probed."""

import numpy as np

from echobench.classify.features import Signals


def handset(random: np.random.Generator) -> Signals:
    """The picture and the relief of a face with a dark, sunken screen, and rows of keys."""
    picture, relief = random.rayleigh(8, (30, 70)), random.normal(0, 1e-4, (30, 70))
    picture[4:26, 44:64] /= 6
    relief[4:26, 44:64] += 1e-3
    picture[:, 6:36:6] /= 3
    picture[:3, :5] = np.nan
    return picture.astype(np.float32), relief.astype(np.float32)


def blotches(random: np.random.Generator) -> Signals:
    """A smooth, uneven picture, and the corners of a cluster in it."""
    rows, columns = np.indices((26, 38))
    waves = random.normal(0, 0.25, (8, 2, 1, 1))
    picture = 8 + np.cos(waves[:, 0] * rows + waves[:, 1] * (columns - 9)).sum(axis=0)
    # At 14 degrees. At 0 and below, versions of OpenCV count the angle from opposite ends.
    corners = np.array([(0, 4), (8, 36), (24, 32), (16, 0)])
    return picture.astype(np.float32), corners
