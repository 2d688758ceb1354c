"""The clip with which the ToF rig's feature sets are probed."""

import numpy as np

from echobench.classify.features import Signals
from echobench.process.tof.lens import Lens, Raster
from echobench.rigs.tof.examples import Example


def clip(random: np.random.Generator) -> Signals:
    """Six frames of a rough, mottled panel at a slant, in which one reading is missing."""
    down, across = np.indices((8, 12))
    distance = 1 + 0.003 * across + 0.001 * down + random.normal(0, 0.002, down.shape)
    amplitude = 400 - 5 * across + random.normal(0, 25, down.shape)
    frames = np.stack([distance, amplitude], axis=-1) + random.normal(0, [0.002, 4], (6, 8, 12, 2))
    frames[2, 3, 4, 0] = np.nan
    return (frames.astype(np.float32),)


def example(frames: Raster) -> Example:
    return Example(frames, Lens.pinhole(frames.shape[1:], 152.0), 4e-3, 1.0, 0.3)
