"""The spectrogram of the MAFAT radar challenge's baseline."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.process.doppler.spectra import FRAME, Complex, Real


def baseline_spectrogram(iq: Complex, burst: NDArray[np.integer[Any]]) -> Real:
    """(segment, 128, 32) I/Q and the (segment, 32) bins of the body's line, to (segment, 126, 32).

    The window's two zeros are dropped before the FFT, and the bins are not shifted.
    """
    windowed = (iq * np.hanning(FRAME)[:, None])[:, 1:-1]
    level = np.log(np.abs(np.fft.fft(windowed, axis=1)) + 1e-30)
    on_line = np.arange(FRAME - 2)[:, None] == burst[:, None]
    level = np.where(on_line, level.max(axis=(1, 2), keepdims=True), level)
    level -= level.mean(axis=(1, 2), keepdims=True)
    return np.asarray(level / (level.std(axis=(1, 2), keepdims=True) + 1e-30), np.float32)
