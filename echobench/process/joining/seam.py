"""Compares two scans that lie side by side, and share no position.

Across the aperture the echoes' phase changes smoothly. So its change in the step over the seam
should be the mean of its changes in the steps to either side, and what is left over is drift.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from echobench.process.coherence import Match
from echobench.process.joining.cells import Cells
from echobench.process.numerics import Complexes, Floats, Integers

DEPTH = 4
"""The points that are taken from each side, on each line that crosses the seam."""
SIGNIFICANT = 3
HARMLESS_RAD, LOOSEST_RAD = 0.05, 0.2


def lines_across(first: Cells, second: Cells) -> tuple[Integers, Integers]:
    """The rows of each scan, shaped (line, DEPTH), that follow on in even steps."""
    best = np.empty((0, DEPTH), np.intp), np.empty((0, DEPTH), np.intp)
    for step in *np.diag(first.sides), *np.diag(-first.sides):
        begins = second.centres[_rows_at(first, second.centres - step) >= 0]
        line = begins[:, None] + np.arange(-DEPTH, DEPTH)[:, None] * step
        before, after = _rows_at(first, line[:, :DEPTH]), _rows_at(second, line[:, DEPTH:])
        whole = (np.hstack([before, after]) >= 0).all(axis=1)
        if whole.sum() > len(best[0]):
            best = before[whole], after[whole]
    return best


def _rows_at(cells: Cells, places: Floats) -> Integers:
    """-1 where the scan has no point."""
    distances, rows = cells.tree.query(places / cells.sides, p=np.inf, distance_upper_bound=0.02)
    return np.asarray(np.where(np.isfinite(distances), rows, -1))


def jump_at_seam(
    lines: Complexes, band_hz: float, compare: Callable[[Complexes, Complexes], Match | None]
) -> Match | None:
    """From sweeps shaped (line, 2 DEPTH, frequency). None if they do not run smoothly enough.

    The same test within each scan shows how sure it is. A jump that is no greater counts as none.
    """
    steps = [compare(before, now) for before, now in pairwise(lines.swapaxes(0, 1))]
    if not all(steps):
        return None
    phases, delays = np.array([step[:2] for step in steps if step]).T
    turns = np.angle(np.exp(1j * np.diff(phases)))
    # A jump of half a turn could wrap the way into the seam's step, and not the way out of it.
    turns[DEPTH - 1] = np.angle(np.exp(1j * (phases[DEPTH] - phases[DEPTH - 2]))) - turns[DEPTH - 2]
    phase, phase_error = _at_seam(-np.diff(turns) / 2)
    delay, delay_error = _at_seam(-np.diff(delays, 2) / 2)
    if phase_error > LOOSEST_RAD:
        return None
    if abs(phase) < max(SIGNIFICANT * phase_error, HARMLESS_RAD):
        phase = 0.0
    # Once the phase shows a drift, a delay is to be expected.
    least_s = delay_error * (1 if phase else SIGNIFICANT)
    if abs(delay) < least_s or np.pi * band_hz * abs(delay) < HARMLESS_RAD:
        delay = 0.0
    return Match(phase, delay, 0.0, phase_error, delay_error)


def _at_seam(bends: Floats) -> tuple[float, float]:
    """From each step less its neighbours' mean: the seam's, and the most that lies beside it."""
    return float(bends[DEPTH - 2]), float(np.abs(bends[[0, -1]]).max())
