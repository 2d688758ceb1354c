"""Recordings that must not be classified."""

import math

import numpy as np

from echobench.process.sonar.chirp import Real

CLIPPED, SILENT = "clipped", "silent"
FEW_STEPS = 8
"""A converter's own noise spans about so many of its steps."""


def find_flaw(recording: Real, full_scale: float = math.inf) -> str:
    """`clipped`, `silent` or "". An amplifier may clip well below the converter's `full_scale`."""
    low, high = float(recording.min()), float(recording.max())
    if max(-low, high) >= 0.999 * full_scale:
        return CLIPPED
    if low == high:
        return SILENT
    # An unclipped wave touches its extreme less often than it comes close to it.
    near = (high - low) / 40
    for gaps in high - recording, recording - low:
        at_extreme = np.count_nonzero(gaps == 0)
        if at_extreme >= 6 and at_extreme > 0.6 * np.count_nonzero(gaps < near):
            step = np.diff(np.unique(recording)).min()
            if high - low > 100 * step:
                return CLIPPED
            return SILENT if high - low <= FEW_STEPS * step else ""
    return ""
