"""The system delay: how much later an echo is heard than sound alone would explain."""

from pathlib import Path

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.process.sonar.echoes import CERTAIN
from echobench.rigs.sonar.examples import SonarScan
from echobench.rigs.sonar.methods.default import listen
from echobench.rigs.sonar.plan import RECORDINGS
from echobench.units import LENGTH

SEARCH_M = 0.2


def sonar_delay(run: Run | str | Path, range: float | str) -> float:
    """The system delay in seconds, from pings of a flat target at that range when x is 0."""
    run, range_m = Run.of(run), LENGTH.parse(range) if isinstance(range, str) else range
    scan, delays = SonarScan.of(run), []
    sonar = scan.sonar._replace(delay_s=0.0)
    for point in sound_points(run).tolist():
        recording = run.read(RECORDINGS, slice(point, point + 1))[0]
        true = range_m + scan.shifts_m[point]
        echoes, _ = listen(recording, sonar, scan.full_scale_v)
        echoes = echoes.within(true - SEARCH_M, true + SEARCH_M)
        if echoes.clearance.max(initial=0) > CERTAIN:
            heard = echoes.range_m[echoes.clearance.argmax()]
            delays.append(sonar.time_at(heard) - sonar.time_at(true))
    if not delays:
        raise InputError(f"{run.path} has no clear, unclipped echo from near {range_m:g} m")
    return float(np.median(delays))
