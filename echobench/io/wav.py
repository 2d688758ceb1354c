"""WAV files from other recorders."""

import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.doppler.spectra import Complex

_DAMAGE = ValueError, TypeError, EOFError, struct.error, UnboundLocalError, ZeroDivisionError


def read_wav(path: Path) -> tuple[NDArray[Any], float]:
    """The samples as they are stored, (sample,) or (sample, channel), and their rate."""
    from scipy.io import wavfile

    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, samples = wavfile.read(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is not a PCM or floating-point WAV file ({error})") from None
    return samples, float(rate)


def wav_names(path: Path) -> tuple[str, str]:
    """A WAV file's label, which is the name of its folder, and its group."""
    folder = path.resolve().parent.name
    return folder, f"{folder}/{path.name}"


def read_iq_wav(path: Path) -> tuple[Complex, float]:
    """I is the left channel and Q the right. Returns I + jQ, and the sample rate."""
    samples, rate = read_wav(path)
    return as_iq(samples, path), rate


def as_iq(samples: NDArray[Any], path: Path) -> Complex:
    if samples.ndim == 2 and 2 in samples.shape and samples.dtype.kind in "iuf":
        i, q = (samples.T if samples.shape[1] == 2 else samples).astype(np.float32)
        samples = i + 1j * q
    if samples.ndim != 1 or samples.dtype.kind != "c":
        raise InputError(f"{path} must hold one recording, complex or in two channels (I and Q)")
    if not np.isfinite(samples).all():
        raise InputError(f"{path}: sample {np.isfinite(samples).argmin()} is not finite")
    return samples.astype(np.complex64)
