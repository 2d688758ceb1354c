"""The system delay: how much later an echo is heard than sound alone would explain."""

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.process.sonar.echoes import CERTAIN
from echobench.rigs.sonar.default import listen
from echobench.rigs.sonar.pings import Scan
from echobench.rigs.sonar.plan import RECORDINGS

SEARCH_M = 0.2


def measure_delay(run: Run, range_m: float) -> float:
    """In seconds, from pings of a flat target that is `range_m` away at x = 0."""
    scan, delays = Scan.of(run), []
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
