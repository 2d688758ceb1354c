"""What the Doppler rig's own commands do: import I and Q, and list the tracks of a stream."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.imported import writing_run
from echobench.acquire.logbook import blueprint
from echobench.acquire.runfile.reader import Run
from echobench.analysis.recognizer import ModelSource, model_for
from echobench.analysis.result import Result
from echobench.errors import InputError
from echobench.io.iq import read_recording
from echobench.notes import tell
from echobench.process.doppler.spectra import resample
from echobench.rigs.doppler.analysis import ONE_OUTPUT, follow_runs
from echobench.rigs.doppler.examples import RunReader
from echobench.rigs.doppler.plan import FASTEST_HZ, DopplerPlan
from echobench.rigs.doppler.settings import DopplerSettings
from echobench.units import FREQUENCY
from echobench.workflows.streams import stream_parts

FASTEST_IMPORTED_HZ = 100e6
"""Software radios save far faster than a run is sampled."""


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
    """Make a run of a WAV or .npy file, or of the array `key` of an .npz file.

    It holds I and Q, or the one output of a simpler radar. Quantities carry units.
    """
    source, out = Path(source), Path(out)
    iq, rate = read_recording(source, key)
    if not (sample_rate or rate):
        raise InputError(f"{source} has no sample_rate_hz: give --sample-rate")
    rate = FREQUENCY.parse(sample_rate) if sample_rate else rate
    if FASTEST_HZ < rate <= FASTEST_IMPORTED_HZ:
        slower = rate / math.ceil(rate / FASTEST_HZ)
        tell(f"{source} is resampled from {FREQUENCY.format(rate)} to {FREQUENCY.format(slower)}")
        iq, rate = resample(iq, rate, slower), slower
    asked = {"carrier": carrier, "sample_rate": f"{rate} Hz", "duration": "1 s"}

    def planned(recording: dict[str, str]) -> DopplerPlan:
        table = {"recording": recording, "label": label, "specimen": specimen}
        return DopplerPlan.parse(table, str(source))

    recording = planned(asked).recording
    rate, block = recording.sample_rate, recording.block
    if not (count := len(iq) // block):
        raise InputError(f"{source} is too short, at {len(iq)} samples: record {block} or more")
    plan = planned(asked | {"duration": f"{(count - 0.5) * block / rate} s"})
    settings = json.dumps({"sample_rate_hz": rate})
    facts = {"rig": "doppler", "plan": plan.to_toml(), "settings": settings, "source": source.name}
    with writing_run(out, blueprint(plan, None), {**facts, "simulated": 0}) as writer:
        for index, samples in enumerate(iq[: count * block].reshape(count, block)):
            row: dict[str, Any] = {"iq": samples, "first_sample": index * block}
            row |= {"gap_s": 0 if index else np.nan, "time_s": (index + 1) * block / rate}
            writer.write(index, {**row, "readback_m": np.full(3, np.nan)})
    run = Run(out)
    if RunReader(run).direction is not None:
        tell(ONE_OUTPUT)
    return run


def tracks(
    source: str | Path, model: ModelSource | None = None, until: float | str | None = None
) -> Result:
    """Who passed a Doppler radar, in a run or a stream's folder. The picture ends at `until`."""
    paths = stream_parts(source) if Path(source).is_dir() else [Path(source)]
    if not paths:
        raise InputError(f"{source} holds no stream: name a run, or the folder of `stream`")
    until_s = DopplerSettings.build(until=until).until
    result = follow_runs(map(Run, paths), model_for(Run(paths[0]), model, None), until_s)
    return replace(result, run=str(source))
