"""The bench's axes as one machine, whichever controllers they are on. Every move is checked."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby

import numpy as np

from echobench.acquire.bench import AXES, Bench
from echobench.acquire.routes import Poses, check_reach, describe, move_times, route
from echobench.clock import Clock
from echobench.errors import EchobenchError, InputError
from echobench.instruments.errors import InstrumentError, PositionInDoubt
from echobench.instruments.stage import Stage

FIRST_POLL, SLOWEST_POLL = 0.002, 0.2
PATIENCE = 2.0
"""Seconds that an overdue axis may go without getting closer.

One that stays within its tolerance for this long is there, whatever its controller says: a servo's
own settling window may be far narrower than the bench needs.
"""


class Halted(EchobenchError):
    """Someone asked for everything to stop."""


class Motion:
    def __init__(
        self, bench: Bench, stages: Mapping[str, Stage], clock: Clock, replayed: bool = False
    ) -> None:
        self.halted = threading.Event()
        self._bench, self._stages, self._clock = bench, stages, clock
        self._axes = [(AXES.index(name), name, axis) for name, axis in bench.axes.present.items()]
        self._tolerance = np.array([getattr(getattr(bench.axes, n), "tolerance", 1) for n in AXES])
        self._target: Poses | None = None
        self._stops: list[Poses] = []
        self._destination: list[float] | None = None
        self._due = 0.0
        for role, stage in stages.items():
            stage.is_hardware = bench.simulation is None and not replayed
            stage.drives = [axis.drive() for *_, axis in self._axes if axis.controller == role]

    def wait(self, seconds: float) -> None:
        """A wait that a halt cuts short."""
        self._clock.sleep(seconds, self.halted)
        if self.halted.is_set():
            raise Halted("stopped on request")

    def halt(self) -> None:
        """Stop at once, from any thread. Nothing moves again until `halted` is cleared."""
        self.halted.set()
        self._brake(self._stages.values())

    def interrupt(self) -> None:
        """Give up the move that is under way. It runs on where stopping would cost the homing."""
        self._brake(each for each in self._stages.values() if not each.halting_costs_reference)
        self.forget()

    def forget(self) -> None:
        """After a stop or a fault: the next move begins by checking everything again."""
        self._target = self._destination = None

    def read(self) -> tuple[bool, Poses]:
        """Whether any axis moves, and where the controllers say that the axes are."""
        statuses = {role: stage.status() for role, stage in self._stages.items()}
        pose = np.zeros(len(AXES))
        for column, _, axis in self._axes:
            pose[column] = axis.from_controller(statuses[axis.controller].positions[axis.channel])
        return any(status.moving for status in statuses.values()), pose

    def unreferenced(self) -> list[str]:
        return [
            name
            for _, name, axis in self._axes
            if not self._stages[axis.controller].referenced(axis.channel)
        ]

    def ready(self) -> Poses:
        """Check the references, set the speeds, and return where the axes stand."""
        self.forget()
        if names := self.unreferenced():
            cause = f"not referenced: {', '.join(names)}. Clear the way, then home with --home"
            raise PositionInDoubt(self._bench.axes.present[names[0]].controller, cause)
        pose = self._await_rest()
        for stage in self._stages.values():
            stage.configure()
        self._target = pose
        return pose

    def home(self) -> None:
        """Reference every axis in the bench's order. Only ever called when a person asks."""
        self.forget()
        present = self._bench.axes.present.values()
        ordered = sorted(present, key=lambda axis: (axis.homing_order, axis.controller))
        # A home search is slow, and may cross the whole travel and come back.
        allowed = 60 + sum(20 * (axis.travel[1] - axis.travel[0]) / axis.speed for axis in ordered)
        deadline = self._clock.now() + allowed
        for role, axes in groupby(ordered, key=lambda axis: axis.controller):

            def pause(role: str = role) -> None:
                self.wait(SLOWEST_POLL)
                if self._clock.now() > deadline:
                    raise PositionInDoubt(role, f"homing did not end within {allowed:.0f} s")

            self.wait(0)
            try:
                self._stages[role].home([axis.channel for axis in axes], pause)
            except (Halted, KeyboardInterrupt) as stop:
                stop.add_note(self._stages[role].stopped_homing)
                raise

    def pose_with(self, coordinates: Mapping[str, float]) -> Poses:
        """The present pose with some coordinates changed."""
        if unknown := coordinates.keys() - self._bench.axes.present.keys():
            raise InputError(f"the bench has no {min(unknown)} axis")
        pose = self.ready().copy()
        for name, value in coordinates.items():
            pose[AXES.index(name)] = value
        return pose

    def start(self, pose: Poses) -> None:
        """Set off towards `pose`, without waiting."""
        origin = self.rest()
        # An axis that stays where it is may lie outside its travel, as after homing.
        check_reach(pose, self._bench, staying=pose == origin)
        self._stops = route(origin, pose, self._bench)
        self._start_leg(origin)
        self._destination = pose.tolist()

    def go(self, pose: Poses) -> None:
        """Move to `pose`, or finish the move there that was started."""
        if self._destination != pose.tolist():
            self.start(pose)
        self.rest()

    def rest(self) -> Poses:
        """Wait for the move that was started, if there is one, and return where it ends."""
        if self._target is None:
            return self.ready()
        if self._destination is not None:
            self._destination = None
            self._await_target()
            while self._stops:
                self._start_leg(self._target)
                self._await_target()
        return self._target

    def verify(self) -> Poses:
        """The read-back, which must be within tolerance of the target."""
        pose = self.read()[1]
        if (self._errors(pose) > 1).any():
            raise self._doubt(pose, "left its place")
        return pose

    def _brake(self, stages: Iterable[Stage]) -> None:
        for stage in stages:
            with suppress(InstrumentError):
                stage.halt()

    def _start_leg(self, origin: Poses) -> None:
        self._target = target = self._stops.pop(0)
        for role, stage in self._stages.items():
            targets = {
                axis.channel: axis.to_controller(target[column])
                for column, _, axis in self._axes
                if axis.controller == role and target[column] != origin[column]
            }
            if targets:
                self.wait(0)
                stage.move(targets)
        self._due = self._clock.now() + float(move_times(origin, target, self._bench))
        self.wait(0)

    def _await_target(self) -> None:
        """A move may take as long as it likes while it gets closer. "Stopped" is not believed."""
        self.wait(self._due - self._clock.now())
        closest, deadline, poll = np.inf, 0.0, FIRST_POLL
        settled_at = np.inf
        while True:
            moving, pose = self.read()
            errors = self._errors(pose)
            in_place = (errors <= 1).all()
            if in_place and not moving:
                return
            now = self._clock.now()
            settled_at = min(settled_at, now + PATIENCE) if in_place else np.inf
            if now > settled_at:
                return
            if errors.sum() < closest - 1:
                closest, deadline = errors.sum(), now + PATIENCE
            elif now > deadline and not in_place:
                raise self._doubt(pose, "stalled" if moving else "stopped out of tolerance")
            self.wait(poll)
            poll = min(2 * poll, SLOWEST_POLL)

    def _await_rest(self) -> Poses:
        braking = max((axis.speed / axis.acceleration for *_, axis in self._axes), default=0)
        since = self._clock.now()
        deadline = since + braking + PATIENCE
        moving, pose = self.read()
        place = pose
        while moving:
            now = self._clock.now()
            if (np.abs(pose - place) > self._tolerance).any():
                if now > deadline:
                    raise PositionInDoubt(", ".join(self._stages), "an axis is moving unasked")
                place, since = pose, now
            elif now > since + PATIENCE:
                break
            self.wait(SLOWEST_POLL / 4)
            moving, pose = self.read()
        return pose

    def _errors(self, pose: Poses) -> Poses:
        """Each axis's distance from the target, in tolerances."""
        assert self._target is not None
        errors: Poses = np.abs(pose - self._target) / self._tolerance
        return errors

    def _doubt(self, pose: Poses, what: str) -> PositionInDoubt:
        assert self._target is not None
        errors = self._errors(pose)
        _, name, axis = max(self._axes, key=lambda entry: errors[entry[0]])
        found, wanted = describe(pose, self._bench), describe(self._target, self._bench)
        cause = f"axis {name} {what}: it reads {found} in place of {wanted}"
        return PositionInDoubt(axis.controller, cause)
