"""The ping with which the sonar's feature sets are probed."""

import numpy as np

from echobench.classify.features import Signals
from echobench.process.sonar.chirp import Sonar, Sweep

SONAR = Sonar(400e3, Sweep(150e3, 20e3, 1e-3), 343.0)
RANGE_M = 0.5


def ping(random: np.random.Generator) -> Signals:
    """A target with two glints, and a fainter one behind it."""
    chirp, recording = SONAR.sweep.waveform(SONAR.rate_hz), random.normal(0, 0.004, 2800)
    for first, volts in (1166, 0.3), (1193, 0.12), (2100, 0.05):
        recording[first : first + len(chirp)] += volts * chirp
    return (recording.astype(np.float32),)
