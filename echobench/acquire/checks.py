"""Hooks that measure earlier points again, to follow drift and to see that nothing has moved."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from echobench.acquire.drift import DRIFT, REFERENCE, Drift, Offset, SceneChanged
from echobench.acquire.engine import Engine, Hook
from echobench.acquire.plan import Row, central_point
from echobench.acquire.routes import Poses
from echobench.acquire.runfile.reader import Indices

SECOND_LOOK_SECONDS = 15.0
WITNESSES = 5
"""How many finished points are measured again to see that nothing has moved."""

Compare = Callable[[Sequence[Row], Sequence[Row], Drift], Offset | None]
"""Takes points as they were stored, the same measured again, and the drift so far.

It raises SceneChanged if they differ by more than drift. A coherent rig's returns the present
offset, or None if there is no echo to go by. It is called for each of the plan's drift tables.
"""


class _Check(Hook):
    """With several `looks`, each point is measured so many times in a row, which shows noise."""

    def __init__(self, compare: Compare, looks: int = 1) -> None:
        self._compare, self._looks = compare, looks

    def _look_again(
        self, engine: Engine, points: list[int], before: list[Row], drifts: list[Drift]
    ) -> list[tuple[Drift, Offset]]:
        """The offsets that were found. A change gets a second look, in case someone passed."""
        engine.sound_run()  # Or else `before` may have come from another program's file.
        for wait in (0, SECOND_LOOK_SECONDS):
            engine.station.motion.wait(wait)
            now = [engine.visit(index) for index in points for _ in range(self._looks)]
            try:
                found = [(drift, self._compare(before, now, drift)) for drift in drifts]
            except SceneChanged as change:
                cause = f"the scene or the origin has moved: {change}"
                if engine.accept_scene:
                    engine.log("warning", f"going on as asked, although {cause}")
                    return []
            else:
                for drift, offset in found:
                    if engine.plan.coherent and not offset:
                        lack = f"there is no echo to tell drift by{_whose(drift)}"
                        engine.log("warning", f"{lack}, so none is corrected")
                return [(drift, offset) for drift, offset in found if offset]
        raise SceneChanged(f"{cause}. Put it back, or resume with --accept-scene")


class SceneCheck(_Check):
    """Keeps a run from joining two scenes."""

    def on_resume(self, engine: Engine) -> None:
        if not (engine.plan.coherent or engine.station.checks_still_scenes):
            return
        witnesses: list[int] = []
        for index in _spread(engine.poses, np.flatnonzero(engine.done)):
            if engine.can_visit([*witnesses, index]):
                witnesses.append(index)
        if not witnesses:
            engine.log("warning", "no scene check: a keep-out box is in the way")
            return
        ended, drifts = engine.time, _drifts(engine)
        before = [_stored(engine, index) for index in witnesses]
        for drift, offset in self._look_again(engine, witnesses, before, drifts):
            # It came about while nothing was measured, so it is a step and not a ramp.
            drift.add(math.nextafter(ended, math.inf), drift.latest, engine.writer)
            _add_offset(engine, drift, offset)


class DriftCheck(_Check):
    """Visits a reference point at each `drift_interval`, and compares it with the first visit."""

    _due = 0.0

    def before_segment(self, engine: Engine) -> None:
        if engine.time >= self._due:
            self._check(engine)

    def on_complete(self, engine: Engine) -> None:
        self._check(engine)

    def _check(self, engine: Engine) -> None:
        if REFERENCE not in engine.writer.run.tables:  # The scan is shorter than one interval.
            self._due = math.inf
            return
        self._due = engine.time + engine.plan.drift_interval
        reference = central_point(engine.poses)
        if not engine.can_visit([reference]):
            engine.log("warning", "no drift check: a keep-out box is in the way")
            return
        run = engine.sound_run()
        drifts, visited = _drifts(engine), len(run.intact(table=REFERENCE))
        engine.sound_run()  # Or else those may have come from another program's file.
        if not visited:
            point = engine.visit(reference)
            for drift in drifts:
                _add_offset(engine, drift, drift.latest)
            engine.writer.write(0, {f"reference_{k}": point[k] for k in point}, REFERENCE)
            return
        before = [_stored(engine, 0, "reference_")]
        try:
            for drift, offset in self._look_again(engine, [reference], before, drifts):
                _add_offset(engine, drift, offset)
        except SceneChanged:
            # Nobody knows when it moved, so every point since the last good check is in doubt.
            last_good = max((time for drift in drifts for time in drift.times), default=0.0)
            since = engine.sound_run().read("time_s") > last_good
            engine.sound_run()
            engine.take_back(np.flatnonzero(engine.done & since), "points since the last check")
            raise


def _drifts(engine: Engine) -> list[Drift]:
    return [Drift.of(engine.sound_run(), table) for table in engine.plan.drift_tables()]


def _whose(drift: Drift) -> str:
    return "" if drift.table == DRIFT else f" in {drift.table.removeprefix(f'{DRIFT}_')}"


def _stored(engine: Engine, index: int, prefix: str = "") -> Row:
    run, rows = engine.writer.run, slice(index, index + 1)
    return {name: run.read(prefix + name, rows)[0] for name in ("time_s", *engine.plan.columns())}


def _add_offset(engine: Engine, drift: Drift, offset: Offset) -> None:
    drift.add(engine.time, offset, engine.writer)
    degrees = math.degrees(offset.phase_rad)
    engine.log("drift", f"the phase offset{_whose(drift)} is {degrees:z.1f} deg")


def _spread(poses: Poses, candidates: Indices) -> list[int]:
    """A few of the candidates: the most central, then each time the farthest from those."""
    places = poses[candidates]
    if (places == places[0]).all():
        # A recording from one place goes on from its newest points.
        return sorted(candidates[-WITNESSES:].tolist())
    chosen = [central_point(places)]
    distances = np.full(len(places), np.inf)
    while len(chosen) < min(WITNESSES, len(places)):
        distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
        chosen.append(int(distances.argmax()))
    return sorted(set(candidates[chosen].tolist()))
