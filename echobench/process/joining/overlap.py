"""Compares two scans where they overlap: is the scene the same, and how far has the phase moved?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from echobench.process.alignment import ENOUGH_POINTS
from echobench.process.coherence import FEWEST_FOR_A_PROFILE, SURE, Match, compare_sweeps
from echobench.process.joining.cells import Cells
from echobench.process.joining.seam import jump_at_seam, lines_across
from echobench.process.numerics import Complexes, Floats, Integers
from echobench.process.sar.scan import SarScan, pick_rows

SMOOTH_ENOUGH = 0.25
"""The most of its energy that a sweep may differ from the blend of its neighbours."""


@dataclass(frozen=True)
class Overlap:
    points: int
    """Of the coarser scan, that lie in the finer or next to it."""
    kind: Literal["shared", "interpolated", "adjoining"]
    """Whether both measured at those places, or the finer around them, or only beside them."""
    match: Match | None
    """From the finer scan to the coarser. None if there is nothing to go by."""


def compare_overlap(
    fine: tuple[SarScan, Cells], coarse: tuple[SarScan, Cells], flange_delay_s: float
) -> Overlap | None:
    """None if no point of the coarser scan lies among those of the finer, or next to them."""
    (fine_scan, cells), (coarse_scan, theirs) = fine, coarse
    places = theirs.centres / cells.sides
    distances, nearest = cells.tree.query(places, p=np.inf, distance_upper_bound=0.501)
    inside = np.flatnonzero(np.isfinite(distances))
    apart = np.abs(coarse_scan.middles_m[inside] - fine_scan.middles_m[nearest[inside]]).max(axis=1)
    twins = inside[(apart < fine_scan.wavelength / 50) & (distances[inside] < 0.02)]

    def compare(before: Complexes, now: Complexes) -> Match | None:
        frequencies, columns = fine_scan.frequencies_hz, slice(None)
        steps = np.diff(frequencies)
        if len(steps) and np.ptp(steps) > 1e-2 * abs(steps.mean()):
            # Uneven frequencies give no range profile, and so few are compared without one.
            columns = slice(None, None, 1 + len(frequencies) // (FEWEST_FOR_A_PROFILE - 1))
        before, now = before[:, columns], now[:, columns]
        scene = compare_sweeps(before, now, frequencies[columns], flange_delay_s)
        whole = compare_sweeps(before, now, frequencies[columns], None)
        if not (scene and whole and scene.delay_error_s):
            return scene
        # A faint scene leaves the delay in doubt. The flange settles it, if it has moved alike.
        turn = abs(np.angle(np.exp(1j * (whole.phase_rad - scene.phase_rad))))
        same_cycle = abs(whole.delay_s - scene.delay_s) * frequencies.mean() < 0.5
        alike = same_cycle and turn < SURE * scene.phase_error_rad
        return whole._replace(change=scene.change) if alike else scene

    if len(twins):
        rows = _sample(twins)
        match = compare(_read(fine_scan, nearest[rows]), _read(coarse_scan, rows))
        return Overlap(len(twins), "shared", match)
    if not len(inside):
        before, after = lines_across(cells, theirs)
        if not len(some := _sample(np.arange(len(before)))):
            return None
        lines = np.hstack([_read(fine_scan, before[some]), _read(coarse_scan, after[some])])
        jump = jump_at_seam(lines, float(np.ptp(fine_scan.band_hz)), compare)
        return Overlap(len(before), "adjoining", jump)
    rows = _sample(inside)
    among, blends = _interpolated(fine_scan, cells, places[rows], skip=0)
    if not len(blends):
        return None
    # If the finer scan's own sweeps do not follow from their neighbours', no others will.
    own_rows = nearest[rows[among]]
    own, own_blends = _interpolated(fine_scan, cells, cells.tree.data[own_rows], skip=1)
    trial = compare(own_blends, _read(fine_scan, own_rows[own])) if len(own_blends) else None
    if not (trial and trial.change < SMOOTH_ENOUGH):
        return Overlap(len(inside), "interpolated", None)
    return Overlap(len(inside), "interpolated", compare(blends, _read(coarse_scan, rows[among])))


def _sample(rows: Integers) -> Integers:
    """Drawn at random, since a stride could keep to one column of the grid."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:ENOUGH_POINTS])


def _read(scan: SarScan, rows: Integers) -> Complexes:
    """Any rows, in any order and shape."""
    distinct, where = np.unique(rows, return_inverse=True)
    return pick_rows(scan.sweeps, distinct)[where.reshape(rows.shape)]


def _interpolated(
    scan: SarScan, cells: Cells, places: Floats, skip: int
) -> tuple[Integers, Complexes]:
    """Which of the places lie between the scan's points, and the sweeps there, to first order.

    `places` are counted in the cells' sides. The `skip` nearest points are not used.
    """
    axes = places.shape[1]
    count = 2 * axes if skip else 2**axes
    nothing = np.empty(0, np.intp), np.empty((0, scan.sweeps.shape[1]), np.complex64)
    if not len(places) or len(cells.centres) < skip + count:
        return nothing
    _, neighbours = cells.tree.query(places, range(skip + 1, skip + count + 1))
    offsets = cells.tree.data[neighbours] - places[:, None]
    # The shares add up to one, and their centre of gravity is the place.
    terms = np.concatenate([np.ones((*neighbours.shape, 1)), offsets], axis=2)
    shares = np.linalg.pinv(terms)[:, 0]
    centred = np.abs(np.einsum("pn,pna->pa", shares, offsets)).max(axis=1) < 1e-3
    among = np.flatnonzero(centred & (shares.min(axis=1) > -0.1))
    if not len(among):
        return nothing
    blends = np.einsum("pn,pnf->pf", shares[among], _read(scan, neighbours[among]))
    return among, blends.astype(np.complex64)
