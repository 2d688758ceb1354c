"""A corrected copy of a run, for programs that know nothing of calibrations."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.runfile.reader import Run
from echobench.acquire.scene import stated_scene
from echobench.files import printable
from echobench.io.scans.source import Places, Source
from echobench.model import Table
from echobench.notes import tell
from echobench.process.sar.scan import row_blocks
from echobench.rigs.thz.sar.importing import save_source
from echobench.rigs.thz.sar.run import RunSource, SarRun


def correct(run: RunSource, out: str | Path, **corrections: Any) -> Run:
    """A new run with the finished points as `image` would see them before its own settings.

    `corrections` are `calibration`, `empty`, `inverse` and `receiver_offset`. Drift and the
    bench's delay come off too.
    """
    sar = SarRun.of(run, **corrections)
    sar.require_no_turn("for a corrected copy: give its corrections to `image`")
    done, points = sar.run.done(), sar.finished()
    sar = sar.aligned(points)
    tell(*sar.evidence())
    sweeps, advance = sar.sweeps(points), np.exp(2j * np.pi * sar.frequencies_hz * sar.delay_s)
    blocks = ((np.arange(p.start, p.stop), sweeps[p] * advance) for p in row_blocks(sweeps))
    damaged = len(np.setdiff1d(done, points))
    made = sar.describe() | {"delay_s": sar.delay_s, "points_damaged": damaged}
    source = Source(sar.frequencies_hz, Places(sar.positions_m, sar.receivers_m)[points], blocks)
    origin: Table = {"source": printable(sar.run.path.name), "simulated": int(sar.run.simulated)}
    records = {"scene": stated_scene(sar.run).to_toml(), "corrections": json.dumps(made)}
    return save_source(source, Path(out), origin | records)
