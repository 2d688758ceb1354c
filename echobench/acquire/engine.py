"""The scan engine, the same for every rig: move, settle, measure, check, store."""

import math
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.control import Control, Progress
from echobench.acquire.drift import REFERENCE, Drift, Offset, SceneChanged
from echobench.acquire.logbook import Sensors, stored_poses
from echobench.acquire.motion import Halted
from echobench.acquire.plan import Plan, Row, central_point
from echobench.acquire.recovery import Recovery
from echobench.acquire.routes import Poses, allows, travel_time
from echobench.acquire.runfile.guard import GuardedWriter
from echobench.acquire.runfile.reader import Indices
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.errors import EchobenchError
from echobench.instruments.errors import PositionInDoubt

SECOND_LOOK_SECONDS = 15.0
WITNESSES = 5
"""How many finished points are measured again to see that nothing has moved."""


class Engine:
    """Measures the points of a run that are not among the `intact`. `step` has been prepared."""

    def __init__(
        self,
        plan: Plan,
        station: Station,
        step: Step,
        settings: Mapping[str, Any],
        writer: GuardedWriter,
        control: Control,
        intact: Indices,
        accept_scene: bool = False,
    ) -> None:
        self._accept_scene = accept_scene
        self._plan, self._station, self._step = plan, station, step
        self._writer, self._run, self._control = writer, writer.run, control
        self._motion = station.motion
        self._recovery = Recovery(station, step, settings, self.log)
        self._sensors = Sensors(station, self.log)
        self._poses = stored_poses(self._run)
        self._drift = Drift.of(self._run)
        self._done = np.zeros(len(self._run), bool)
        self._done[intact] = True
        # Scan time stands still between sessions; the log pairs it with the time of day.
        self._time = max([0.0, *self._drift.times, self._run.read("time_s", intact).max(initial=0)])
        self._epoch = station.clock.now() - self._time
        self._drift_due = 0.0 if REFERENCE in self._run.tables else math.inf

    def run(self, keep_going: bool = False) -> None:
        """Return when the run is complete or was asked to stop.

        The bench is left safe, unless the caller keeps it going and sees to that.
        """
        outcome = "complete"
        try:
            with nullcontext() if keep_going else self._station.safe_afterwards():
                try:
                    self.log("start", f"{self._done.sum()} of {len(self._done)} points are done")
                    marked = self._run.done()
                    self._take_back(marked[~self._done[marked]], "damaged points")
                    self._scan_asking_when_in_doubt()
                except Halted:
                    outcome = self._control.stop_reason or "stopped on request"
                finally:
                    self._control.state = "stopping"
        except BaseException as error:
            with suppress(EchobenchError):
                self.log("end", str(error) or repr(error), failed=True)
            raise
        self.log("end", outcome, failed=False)

    def _take_back(self, points: Indices, which: str) -> None:
        for index in points.tolist():
            self._writer.unmark(index)
        if len(points):
            self.log("warning", f"{len(points)} {which} will be measured again")

    def _scan_asking_when_in_doubt(self) -> None:
        homing = False
        while True:
            self._control.state = "running"
            try:
                if homing:
                    homing = False
                    self._recovery.persist(lambda: None)
                    self.log("homing", "homing, as asked")
                    self._motion.home()
                if self._done.any() and not self._done.all():
                    self._check_scene()
                return self._scan()
            except Halted:
                if not self._sit_out_suspension():
                    raise
            except PositionInDoubt as doubt:
                self._station.make_safe()
                self._control.state = "asking"
                self.log("help", str(doubt))
                if not (self._control.may_home and self._control.may_home(str(doubt))):
                    raise
                self._recovery.start_over()
                homing = True

    def _sit_out_suspension(self) -> bool:
        """Whether the halt was only for a suspension, which is over by the time this returns."""
        control = self._control
        if (sleep := control.suspension) is None or control.stop_reason:
            return False
        self._station.make_safe()
        self.log("pause", "suspended, with the bench made safe")
        sleep()
        control.suspension = None
        self._motion.halted.clear()
        # The shell's `kill` wakes a suspended job, so a halt may have come just before the clear.
        if control.halting:
            self._motion.halt()
        self.log("pause", "the suspension is over")
        self._recovery.start_over()
        return not control.stop_reason

    def _scan(self) -> None:
        todo: list[int] = np.flatnonzero(~self._done).tolist()
        if not todo:
            return
        done, total = len(self._done) - len(todo), len(self._done)
        planned = travel_time(self._poses[todo], self._station.bench) / len(todo)
        planned += self._plan.settle + self._plan.dwell
        self._report(Progress(done, total, planned * len(todo)))
        began = self._time
        for count, index in enumerate(todo, start=1):
            self._obey()
            if self._time >= self._drift_due:
                self._check_drift()
            row = self._visit(index, todo[count] if count < len(todo) else None)
            self._writer.write(index, {**row, **self._sensors.read(self._time)})
            self._done[index] = True
            if self._control.on_point:
                self._control.on_point(index, row)
            # The plan's figure counts as 100 points, so that the first few do not mislead.
            pace = (self._time - began + 100 * planned) / (count + 100)
            self._report(Progress(done + count, total, pace * (len(todo) - count)))
        if REFERENCE in self._run.tables:
            self._check_drift()

    def _visit(self, index: int, following: int | None = None) -> dict[str, Any]:
        def once() -> dict[str, Any]:
            self._motion.go(self._poses[index])
            self._motion.wait(self._plan.settle)
            self._step.measure()
            pose = self._motion.verify()
            self._time = self._station.clock.now() - self._epoch
            control = self._control
            if following is not None and not (control.stop_reason or control.pausing.is_set()):
                self._motion.start(self._poses[following])
            return {
                "readback_m": pose[:3],
                "readback_rad": pose[3],
                "time_s": self._time,
                **self._step.collect(),
            }

        return self._recovery.persist(once)

    def _obey(self) -> None:
        control = self._control
        if control.pausing.is_set() and not control.stop_reason:
            self._recovery.persist(self._motion.rest)
            control.state = "paused"
            self.log("pause", "paused")
            while control.pausing.is_set() and not control.stop_reason:
                self._motion.wait(0)
                time.sleep(0.02)  # A person's time, which no bench clock may skip.
            control.state = "running"
            self.log("pause", "the pause is over")
            self._motion.forget()
        if control.stop_reason:
            raise Halted(control.stop_reason)

    def _check_scene(self) -> None:
        still = self._step.scene_stands_still and self._station.checks_still_scenes
        if not (self._plan.coherent or still):
            return
        witnesses: list[int] = []
        for index in _spread(self._poses, np.flatnonzero(self._done)):
            if self._can_detour([*witnesses, index]):
                witnesses.append(index)
        ended, before = self._time, [self._stored(index) for index in witnesses]
        times = self._run.read("time_s", np.array(witnesses, int))
        if offset := self._measure_offset(witnesses, before, times):
            # It came about while nothing was measured, so it is a step and not a ramp.
            self._drift.add(math.nextafter(ended, math.inf), self._drift.latest, self._writer)
            self._add_offset(offset)

    def _check_drift(self) -> None:
        """The first visit to the reference point is stored; later ones are compared with it."""
        self._drift_due = self._time + self._plan.drift_interval
        reference = central_point(self._poses)
        if not self._can_detour([reference]):
            return self.log("warning", "no drift check: a keep-out box is in the way")
        visited = len(self._run.intact(table=REFERENCE))
        self._require_own_file()
        if not visited:
            row = self._visit(reference)
            self._add_offset(self._drift.latest)
            return self._writer.write(0, {f"reference_{k}": row[k] for k in row}, REFERENCE)
        before, times = self._stored(0, "reference_"), self._run.read("reference_time_s")
        try:
            if offset := self._measure_offset([reference], [before], times):
                self._add_offset(offset)
        except SceneChanged:
            # Nobody knows when it moved, so every point since the last good check is in doubt.
            since = self._run.read("time_s") > max(self._drift.times, default=0.0)
            self._require_own_file()
            self._take_back(np.flatnonzero(self._done & since), "points since the last check")
            raise

    def _measure_offset(
        self, points: list[int], before: list[Row], times: NDArray[np.float64]
    ) -> Offset | None:
        """Measure points again. A change gets a second look, in case someone was walking past."""
        self._require_own_file()
        for wait in (0, SECOND_LOOK_SECONDS):
            self._motion.wait(wait)
            now = [self._visit(index) for index in points]
            try:
                if offset := self._step.compare(before, times, now, self._drift) if now else None:
                    self._step.check_offset(self._drift.latest, offset)
                elif not now:
                    self.log("warning", "no scene check: a keep-out box is in the way")
                elif self._plan.coherent:
                    self.log("warning", "there is no echo to tell drift by, so none is corrected")
                return offset
            except SceneChanged as change:
                cause = f"the scene or the origin has moved: {change}"
                if self._accept_scene:
                    self.log("warning", f"going on as asked, although {cause}")
                    return None
        raise SceneChanged(f"{cause}. Put it back, or resume with --accept-scene")

    def _require_own_file(self) -> None:
        """Rows are read by the run's name, so they are ours only if that name still is."""
        if not self._writer.is_sound():
            raise Halted(self._control.stop_reason)

    def _add_offset(self, offset: Offset) -> None:
        self._drift.add(self._time, offset, self._writer)
        self.log("drift", f"the phase offset is {math.degrees(offset.phase_rad):z.1f} deg")

    def _can_detour(self, points: list[int]) -> bool:
        """Whether the axes may go from where they are, by these points, to the next to measure."""
        here = self._recovery.persist(self._motion.rest)
        onwards = self._poses[[*points, *np.flatnonzero(~self._done)[:1]]]
        return allows(np.vstack([here, onwards]), self._station.bench)

    def _stored(self, index: int, prefix: str = "") -> Row:
        rows = slice(index, index + 1)
        return {name: self._run.read(prefix + name, rows)[0] for name in self._plan.columns()}

    def _report(self, progress: Progress) -> None:
        self._control.progress = progress
        if self._control.on_progress:
            self._control.on_progress(progress)

    def log(self, kind: str, message: str, **details: Any) -> None:
        event = {"kind": kind, "message": message, "time_s": self._time, **details}
        try:
            event = self._writer.log(**event)
        finally:
            if self._control.on_event:
                self._control.on_event(event)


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
