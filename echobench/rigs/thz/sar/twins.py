"""The parameter and the points of another run that match a run's own."""

from typing import Protocol

import numpy as np

from echobench.acquire.logbook import stored_poses
from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Indices, Run
from echobench.process.numerics import Floats

SAME_PLACE_M, STANDING_STILL_M = 1e-6, 20e-6
NO_TWIN = -1


class Placed(Protocol):
    """What is needed here of a SarRun."""

    @property
    def run(self) -> Run: ...
    @property
    def pairs_m(self) -> Floats: ...
    @property
    def angles_rad(self) -> Floats | None: ...


def counterpart(run: Run, parameter: str, other: Run) -> str | None:
    """Which parameter to read of a run to compare with. An import need not know its only one."""
    runs = run, other
    unsure = any("plan" not in each.attributes for each in runs)
    return None if unsure and all(len(parameters_of(each)) == 1 for each in runs) else parameter


def twins_of(own: Placed, points: Indices, other: Placed, theirs: Indices) -> Indices:
    """For each of `points`, the one of `theirs` at the same place, or NO_TWIN."""
    from scipy.spatial import KDTree

    places = [each.pairs_m for each in (other, own)]
    # An axis that was left out reads a little differently in each run.
    spread = np.ptp(np.vstack(places), axis=0)
    places = [each * (spread > STANDING_STILL_M) for each in places]
    # A table that has not turned serves for every angle.
    if other.angles_rad is not None:
        turns = (np.exp(1j * stored_poses(each.run)[:, 3]) for each in (other, own))
        places = [np.c_[p, t.real, t.imag] for p, t in zip(places, turns, strict=True)]
    distances, nearest = KDTree(places[0][theirs]).query(places[1][points])
    return np.where(distances > SAME_PLACE_M, NO_TWIN, theirs[nearest])
