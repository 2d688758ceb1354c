"""What the Doppler rig's own commands do: import I and Q, and list the tracks of a stream."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.imported import writing_run
from echobench.acquire.logbook import blueprint
from echobench.acquire.runfile.reader import Run
from echobench.analysis.recognizer import ModelSource, model_for
from echobench.analysis.result import Result
from echobench.classify.dataset import read_arrays
from echobench.errors import InputError
from echobench.io.wav import as_iq, read_iq_wav
from echobench.process.doppler.spectra import Complex
from echobench.rigs.doppler.analysis import follow_runs
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.rigs.doppler.settings import DopplerSettings
from echobench.workflows.streams import stream_parts


def import_recording(
    source: str | Path,
    out: str | Path,
    carrier: str,
    *,
    sample_rate: str | None = None,
    key: str | None = None,
    label: str | None = None,
    specimen: str | None = None,
) -> Run:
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
    return as_iq(arrays[chosen].squeeze(), path), float(rate.item())


def tracks(
    source: str | Path, model: ModelSource | None = None, until: float | str | None = None
) -> Result:
    """Who passed a Doppler radar, in a run or a stream's folder. The picture ends at `until`."""
    paths = stream_parts(source) if Path(source).is_dir() else [Path(source)]
    if not paths:
        raise InputError(f"{source} holds no stream")
    until_s = DopplerSettings.build(until=until).until
    result = follow_runs(map(Run, paths), model_for(Run(paths[0]), model, None), until_s)
    return replace(result, run=str(source))
