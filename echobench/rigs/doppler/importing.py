"""Recordings of I and Q in other people's WAV and .npz files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.imported import writing_run
from echobench.acquire.logbook import blueprint
from echobench.acquire.runfile.reader import Run
from echobench.classify.dataset import read_arrays
from echobench.errors import InputError
from echobench.process.doppler.spectra import Complex
from echobench.rigs.daq import read_wav
from echobench.rigs.doppler.plan import DopplerPlan


def read_iq_wav(path: Path) -> tuple[Complex, float]:
    """I is the left channel and Q the right. Returns I + jQ, and the sample rate."""
    samples, rate = read_wav(path)
    return _as_iq(samples, path), rate


def import_recording(
    source: str | Path, out: str | Path, carrier: str, *, sample_rate: str | None = None,
    key: str | None = None, label: str | None = None, specimen: str | None = None,
) -> Run:  # fmt: skip
    """Make a run of a WAV file, or of the array `key` of an .npz file. Quantities carry units."""
    source, out = Path(source), Path(out)
    iq, rate = read_iq_wav(source) if source.suffix.lower() == ".wav" else _read_npz(source, key)
    if not (sample_rate or rate):
        raise InputError(f"{source} has no sample_rate_hz: give --sample-rate")
    asked = {"carrier": carrier, "sample_rate": sample_rate or f"{rate} Hz", "duration": "1 s"}

    def planned(recording: dict[str, str]) -> DopplerPlan:
        table = {"recording": recording, "label": label, "specimen": specimen}
        return DopplerPlan.parse(table, str(source))

    recording = planned(asked).recording
    rate, block = recording.sample_rate, recording.block
    if not (count := len(iq) // block):
        raise InputError(f"{source} is too short: it has {len(iq)} samples")
    plan = planned(asked | {"duration": f"{(count - 0.5) * block / rate} s"})
    settings = json.dumps({"sample_rate_hz": rate})
    facts = {"rig": "doppler", "plan": plan.to_toml(), "settings": settings, "source": source.name}
    with writing_run(out, blueprint(plan, None), {**facts, "simulated": 0}) as writer:
        for index, samples in enumerate(iq[: count * block].reshape(count, block)):
            row: dict[str, Any] = {"iq": samples, "first_sample": index * block}
            row |= {"gap_s": 0 if index else np.nan, "time_s": (index + 1) * block / rate}
            writer.write(index, {**row, "readback_m": np.full(3, np.nan)})
    return Run(out)


def _read_npz(path: Path, key: str | None) -> tuple[Complex, float]:
    arrays = {name.lower(): values for name, values in read_arrays(path).items()}
    rate = arrays.pop("sample_rate_hz", np.zeros(1))
    names = [name for name in arrays if name in ("iq", "signals")] or list(arrays)
    chosen = key.lower() if key else names[0] if len(names) == 1 else ""
    if chosen not in arrays:
        raise InputError(f"say which array of {path} with --key: {', '.join(list(arrays)[:8])}")
    if rate.size != 1 or rate.dtype.kind not in "iuf":
        raise InputError(f"{path}: sample_rate_hz must be one number")
    return _as_iq(arrays[chosen].squeeze(), path), float(rate.item())


def _as_iq(samples: NDArray[Any], path: Path) -> Complex:
    if samples.ndim == 2 and 2 in samples.shape and samples.dtype.kind in "iuf":
        i, q = (samples.T if samples.shape[1] == 2 else samples).astype(np.float32)
        samples = i + 1j * q
    if samples.ndim != 1 or samples.dtype.kind != "c":
        raise InputError(f"{path} must hold one recording, complex or in two channels (I and Q)")
    if not np.isfinite(samples).all():
        raise InputError(f"{path}: sample {np.isfinite(samples).argmin()} is not finite")
    return samples.astype(np.complex64)
