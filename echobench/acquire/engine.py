"""The scan engine, the same for every rig: it measures and stores one segment after another."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import chain, pairwise
from typing import Any

import numpy as np

from echobench.acquire.control import Control, Progress
from echobench.acquire.event import Cause, Event
from echobench.acquire.logbook import Sensors, stored_poses
from echobench.acquire.motion import Halted
from echobench.acquire.plan import Plan
from echobench.acquire.recovery import Recovery
from echobench.acquire.routes import allows, travel_time
from echobench.acquire.runfile.guard import GuardedWriter
from echobench.acquire.runfile.layout import POINTS
from echobench.acquire.runfile.reader import Indices, Run
from echobench.acquire.segments import Point, ScanMode, Segment
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.errors import EchobenchError
from echobench.instruments.errors import PositionInDoubt


class Hook:
    """A check that the engine makes between segments, on the scan's thread.

    It may read the engine's public attributes, and call `sound_run`, `can_visit`, `visit`,
    `take_back` and `log`. An error that it raises ends the scan, with the bench made safe.
    """

    def on_resume(self, engine: "Engine") -> None:
        """Before points are added to earlier ones: on resuming, after homing or a suspension."""

    def before_segment(self, engine: "Engine") -> None:
        """Before every segment, so it must be quick when it has nothing to do."""

    def on_complete(self, engine: "Engine") -> None:
        """Once the last point is stored. A scan that is stopped does not get here."""


class Engine:
    """Measures the points of a run that are not among the `intact`. `step` has been prepared."""

    def __init__(
        self,
        plan: Plan,
        station: Station,
        step: Step,
        mode: ScanMode,
        hooks: Sequence[Hook],
        settings: Mapping[str, Any],
        writer: GuardedWriter,
        control: Control,
        intact: Indices,
        accept_scene: bool = False,
    ) -> None:
        self.plan, self.station, self.writer = plan, station, writer
        self.accept_scene = accept_scene
        """Whether to go on even if a check finds that the scene has changed."""
        self.poses = stored_poses(writer.run)
        self.done = np.zeros(len(writer.run), bool)
        self.done[intact] = True
        self.time = _latest_time(writer.run, intact)
        """Scan time at the latest point. It stands still between sessions."""
        self._epoch = station.clock.now() - self.time
        self._step, self._mode, self._hooks, self._control = step, mode, hooks, control
        self._motion = station.motion
        self._recovery = Recovery(station, step, settings, self.log)
        self._sensors = Sensors(station, self.log)

    def run(self, keep_going: bool = False) -> None:
        """Return when the run is complete or was asked to stop.

        The bench is left safe, unless the caller keeps it going and sees to that.
        """
        cause: Cause = "complete"
        outcome, control = "complete", self._control
        try:
            with nullcontext() if keep_going else self.station.safe_afterwards():
                try:
                    self._log_start()
                    marked = self.writer.run.done()
                    self.take_back(marked[~self.done[marked]], "damaged points")
                    self._scan_asking_when_in_doubt()
                except Halted:
                    outcome, cause = control.stop_reason or "stopped on request", control.stop_cause
                finally:
                    control.state = "stopping"
        except BaseException as error:
            with suppress(EchobenchError):
                self.log("end", str(error) or repr(error), failed=True, cause="failed")
            raise
        self.log("end", outcome, failed=False, cause=cause)

    def sound_run(self) -> Run:
        """The run, to read. It is read by name, so the scan halts if that leads elsewhere now."""
        if not self.writer.is_sound():
            raise Halted(self._control.stop_reason)
        return self.writer.run

    def can_visit(self, points: list[int]) -> bool:
        """Whether the axes may go from where they are, by these points, to the next to measure."""
        here = self._recovery.persist(self._motion.rest)
        onwards = self.poses[[*points, *np.flatnonzero(~self.done)[:1]]]
        return allows(np.vstack([here, onwards]), self.station.bench)

    def visit(self, index: int) -> Point:
        """Measure at one of the run's points, without storing it."""
        return self._measure([index], following=[])[0]

    def take_back(self, points: Indices, which: str) -> None:
        """Mark these points as missing, so that resuming measures them again."""
        for index in points.tolist():
            self.writer.unmark(index)
        if len(points):
            self.log("warning", f"{len(points)} {which} will be measured again")

    def log(self, kind: str, message: str, **details: Any) -> None:
        event = Event(kind, message, self.time, **details)
        try:
            event = self.writer.log(event)
        finally:
            self._control.tell(event)

    def _log_start(self) -> None:
        message = f"{self.done.sum()} of {len(self.done)} points are done"
        if self._step.measures:
            message += f"; measuring {', '.join(self._step.measures)}"
        self.log("start", message)
        for warning in self._step.warnings:
            self.log("warning", warning)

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
                return self._scan()
            except Halted:
                if not self._sit_out_suspension():
                    raise
            except PositionInDoubt as doubt:
                self.station.make_safe()
                self._control.state = "asking"
                self.log("help", str(doubt))
                if not (self._control.may_home and self._control.may_home(str(doubt))):
                    raise
                self._recovery.start_over()
                homing = True

    def _scan(self) -> None:
        todo: list[int] = np.flatnonzero(~self.done).tolist()
        if not todo:
            return
        if self.done.any():
            for hook in self._hooks:
                hook.on_resume(self)
        done, total = len(self.done) - len(todo), len(self.done)
        planned = travel_time(self.poses[todo], self.station.bench) / len(todo)
        planned += self.plan.settle + self.plan.dwell_on(self.station.bench)
        self._report(Progress(done, total, planned * len(todo)))
        began, count = self.time, 0
        for segment, following in pairwise(chain(self._mode.segments(todo, self.poses), [[]])):
            self._obey()
            for hook in self._hooks:
                hook.before_segment(self)
            self._store(segment, self._measure(segment, following))
            count += len(segment)
            # The plan's figure counts as 100 points, so that the first few do not mislead.
            pace = (self.time - began + 100 * planned) / (count + 100)
            self._report(Progress(done + count, total, pace * (len(todo) - count)))
        for hook in self._hooks:
            hook.on_complete(self)

    def _measure(self, segment: Segment, following: Segment) -> list[Point]:
        def once() -> list[Point]:
            self._mode.measure(self.poses.take(segment, axis=0))
            # The transfer costs no time while the axes are on their way.
            if following and not (self._control.stop_reason or self._control.pausing.is_set()):
                self._mode.approach(self.poses.take(following, axis=0))
            return self._mode.collect()

        points = self._recovery.persist(once)
        for point in points:
            point["time_s"] -= self._epoch
        self.time = points[-1]["time_s"]
        return points

    def _store(self, segment: Segment, points: list[Point]) -> None:
        for index, point in zip(segment, points, strict=True):
            self.writer.write(index, {**point, **self._sensors.read(point["time_s"])})
            self.done[index] = True
        # Only now, so that a callback that raises loses nothing that was measured.
        if self._control.on_point:
            for index, point in zip(segment, points, strict=True):
                self._control.on_point(index, point)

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

    def _sit_out_suspension(self) -> bool:
        """Whether the halt was only for a suspension, which is over by the time this returns."""
        control = self._control
        if (sleep := control.suspension) is None or control.stop_reason:
            return False
        self.station.make_safe()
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

    def _report(self, progress: Progress) -> None:
        self._control.progress = progress
        if self._control.on_progress:
            self._control.on_progress(progress)


def _latest_time(run: Run, intact: Indices) -> float:
    """Of the points, and of the rows that checks have stored in tables of their own."""
    times = [run.read("time_s", intact)]
    for table in run.tables.keys() - {POINTS}:
        times.append(run.read(f"{table}_time_s", run.intact(table=table)))
    return float(np.concatenate(times).max(initial=0))
