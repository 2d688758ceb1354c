"""A corrected copy of a run, for programs that know nothing of calibrations."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.parameters import parameters_attribute, parameters_of
from echobench.acquire.runfile.reader import Indices, Run
from echobench.acquire.scene import stated_scene
from echobench.acquire.setup import Setup, setup_of
from echobench.errors import InputError
from echobench.files import printable
from echobench.io.scans.source import Blocks, Places, Source
from echobench.model import Table
from echobench.notes import tell
from echobench.process.sar.scan import row_blocks
from echobench.rigs.thz.sar.importing import save_source
from echobench.rigs.thz.sar.run import RunSource, SarRun
from echobench.rigs.thz.sar.statements import all_corrections, empty_evidence


def correct(run: RunSource, out: str | Path, **corrections: Any) -> Run:
    """A new run with the finished points as `image` would see them before its own settings.

    `corrections` are `calibration`, `empty`, `inverse` and `receiver_offset`. Drift and the
    bench's delay come off too. The copy holds every parameter, unless `parameter` picks one.
    """
    run, wanted = Run.of(run), corrections.pop("parameter", None)
    names = [wanted] if wanted else [each.parameter for each in parameters_of(run).values()]
    if len(names) > 1 and corrections.get("receiver_offset") is not None:
        raise InputError(f"a receiver offset is of one of {', '.join(names)}: add --parameter")
    sars = [SarRun.of(run, parameter=name, **corrections) for name in names]
    sars[0].require_no_turn("for a corrected copy: give its corrections to `image`")
    done, points = run.done(), sars[0].finished()
    sars = [each.aligned(points) for each in sars]
    for each in sars:
        tell(*(f"{each.parameter}. " * (len(sars) > 1) + line for line in empty_evidence(each)))
    records = {
        "source": printable(run.path.name),
        "scene": stated_scene(run).to_toml(),
        "corrections": json.dumps(
            _record(sars) | {"points_damaged": len(np.setdiff1d(done, points))}
        ),
    }
    places, antennas = _antennas(sars)
    source = Source(
        sars[0].frequencies_hz,
        places[points],
        _blocks(sars, points),
        parameters=[each.parameter.parameter for each in sars],
    )
    return save_source(source, Path(out), {"simulated": int(run.simulated), **records, **antennas})


def _blocks(sars: Sequence[SarRun], points: Indices) -> Blocks:
    """The parameters side by side, each less its own delay."""
    sweeps = [each.sweeps(points) for each in sars]
    advances = [np.exp(2j * np.pi * each.frequencies_hz * each.delay_s) for each in sars]
    return (
        (
            np.arange(rows.start, rows.stop),
            np.hstack([each[rows] * by for each, by in zip(sweeps, advances, strict=True)]),
        )
        for rows in row_blocks(sweeps[0])
    )


def _antennas(sars: Sequence[SarRun]) -> tuple[Places, dict[str, str]]:
    """A lone parameter gets its antennas' own places. Several share the first antenna's."""
    first, port = sars[0], setup_of(sars[0].run).antenna_port
    parameters = [each.parameter for each in sars]
    if len(sars) == 1 or "receivers_m" in first.run.extents:
        places = Places(first.positions_m, first.receivers_m)
        parameters = [each.model_copy(update={"receiver_offset": None}) for each in parameters]
    else:
        places = Places(first.positions_m - (first.geometry.transmitter_offset or (0, 0, 0)))
    setup = Setup(antenna_port=port)
    return places, {"parameters": parameters_attribute(parameters), "setup": setup.to_toml()}


def _record(sars: Sequence[SarRun]) -> Table:
    """Of the first parameter, with those of the others under `further`."""
    made = {}
    for each in sars:
        earlier = all_corrections(each)
        made[each.parameter.parameter] = earlier | {
            "delay_s": each.delay_s + earlier.get("delay_s", 0.0)
        }
    first = made.pop(sars[0].parameter.parameter)
    return first | {"further": made} if made else first
