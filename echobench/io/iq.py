"""A Doppler radar's recording in a WAV or NumPy file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.io.arrays import open_arrays, reading
from echobench.io.wav import read_wav
from echobench.notes import tell
from echobench.process.doppler.spectra import Complex

RATE = "sample_rate_hz"


def read_recording(path: Path, key: str | None = None) -> tuple[Complex, float]:
    """I + jQ, where a single channel is I, and the sample rate, or 0 if the file has none."""
    if path.suffix.lower() == ".wav":
        if key:
            raise InputError(f"--key has no use for {path}, which has no arrays: leave it out")
        samples, rate = read_wav(path)
        if samples.ndim > 1 and samples.shape[1] > 2:
            raise InputError(
                f"{path} has {samples.shape[1]} channels: save only the radar's one or two"
            )
        return _as_iq(samples, str(path)), rate
    with open_arrays(path) as stored:
        arrays = {name.lower(): array for name, array in stored.items()}
        rates = arrays.pop(RATE, None)
        long = [name for name, array in arrays.items() if array.size > 1]
        names = [name for name in long if name in ("iq", "signals")] or long
        if not names:
            raise InputError(f"{path} holds no array of samples: save the recording as `iq`")
        chosen = key.lower() if key else names[0] if len(names) == 1 else ""
        if chosen not in arrays:
            raise InputError(f"say which array of {path} with --key: {', '.join(long[:8])}")
        if rates and (rates.size != 1 or rates.dtype.kind == "c"):
            raise InputError(f"{path}: {RATE} is {rates}: save it as one number")
        with reading(path):
            samples, rate = arrays[chosen].whole(), float(rates.whole().item()) if rates else 0.0
    return _as_iq(samples.squeeze(), f"{chosen} in {path}"), rate


def _as_iq(samples: NDArray[Any], name: str) -> Complex:
    with np.errstate(over="ignore", invalid="ignore"):
        if samples.ndim == 2 and 2 in samples.shape and samples.dtype.kind != "c":
            i, q = samples.T if samples.shape[1] == 2 else samples
            if _is_clock(i) and not _is_clock(q):
                tell(f"{name}: the first channel only rises, so it is taken for the time")
                i, q = q, np.zeros_like(q)
            samples = i.astype(np.float32) + 1j * q.astype(np.float32)
        iq = samples.astype(np.complex64)
    if iq.ndim != 1:
        raise InputError(
            f"{name} is shaped {samples.shape}, and must hold one recording: "
            "save one row of real or complex samples, or two for I and Q"
        )
    if not np.isfinite(iq).all():
        raise InputError(
            f"{name}: sample {np.isfinite(iq).argmin()} is not finite: cut it off, or replace it"
        )
    return iq


def _is_clock(channel: NDArray[Any]) -> bool:
    """A logger saves the time beside each sample, perhaps in steps coarser than theirs."""
    return bool((channel[1:] >= channel[:-1]).all() and len(np.unique(channel)) > 100)
