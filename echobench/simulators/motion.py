"""The mechanics of one axis, in its controller's unit and as the controller reads once homed."""

import math
from collections import deque
from typing import NamedTuple

from echobench.simulators.settings import Table

UNITS = {"mm": 1e-3, "um": 1e-6, "in": 0.0254, "deg": math.pi / 180}


class Piece(NamedTuple):
    """Constant acceleration from `time` until the next piece."""

    time: float
    position: float
    velocity: float = 0.0
    acceleration: float = 0.0

    def at(self, time: float) -> "Piece":
        lapse = time - self.time
        velocity = self.velocity + self.acceleration * lapse
        return Piece(time, self.position + (self.velocity + velocity) / 2 * lapse, velocity)


class Axis:
    """Keeps its path, past and planned, so that a sweep can ask where it was at any time."""

    def __init__(self, name: str, table: Table) -> None:
        self.name = name
        self.controller: str = table["controller"]
        self.channel = str(table["channel"])
        self.unit: str = table["unit"]
        size = UNITS[self.unit]
        self._origin: float = table["origin"] / size
        self._per_si: float = table["direction"] / size
        self.small = 1.0 if self.unit == "deg" else UNITS["mm"] / size
        """A millimetre or a degree."""
        self.reach = sorted(self._origin + self._per_si * end for end in table["travel"])
        """The lowest and the highest reading that the bench allows."""
        self.home = 0.0
        self.held = bool(table.get("held_by"))
        ends = [self.home, self._origin, *self.reach]
        self.soft_limits = [min(ends) - self.small, max(ends) + self.small]
        self.switches = (min(ends) - 2 * self.small, max(ends) + 2 * self.small)
        self.bench_speed: float = table["speed"] / size
        self.bench_acceleration: float = table["acceleration"] / size
        self.top_speed = max(100 * self.small, self.bench_speed) * (1 + 1e-6)
        self.top_acceleration = max(1000 * self.small, self.bench_acceleration) * (1 + 1e-6)
        self.powered = self.referenced = self.homing = self.claims_stopped = False
        self.gearing = self.haste = 1.0
        """How far the load moves, and how fast the axis goes, over what the controller thinks."""
        self.offset = 0.0
        """What the controller reads, less the true position."""
        self.target = self._origin
        self._path = deque([Piece(0.0, self._origin)], maxlen=4096)
        self.use_default_ramps()

    def use_default_ramps(self) -> None:
        self.speed = 20 * self.small
        self.acceleration = self.deceleration = 80 * self.small

    @property
    def end(self) -> float:
        """When it comes, or came, to rest."""
        return self._path[-1].time

    @property
    def rest(self) -> float:
        """Where it comes to rest."""
        return self._path[-1].position

    def at(self, time: float) -> Piece:
        for piece in reversed(self._path):
            if piece.time <= time:
                return piece.at(time)
        return Piece(time, self._path[0].position)

    def still(self, start: float, end: float) -> bool:
        """Whether it stayed in one place between these times."""
        for piece in reversed(self._path):
            if piece.time < end:
                return piece.time <= start and not (piece.velocity or piece.acceleration)
        return True

    def reading(self, time: float) -> float:
        return self.at(time).position + self.offset

    def coordinate(self, time: float) -> float:
        return self.gearing * (self.at(time).position - self._origin) / self._per_si

    def halt(self, time: float) -> None:
        """Stop dead."""
        self._path.append(Piece(time, self._cut(time).position))

    def brake(self, time: float) -> None:
        if self.end <= time:
            return
        state = self._cut(time)
        ramp = state._replace(acceleration=-math.copysign(self.deceleration, state.velocity))
        stop = ramp.at(time + abs(state.velocity) / self.deceleration)
        self._path += ramp, stop._replace(velocity=0.0)

    def travel(self, target: float, time: float) -> None:
        """Add a trapezoid that starts at `time`, or when the axis has come to rest."""
        distance = abs(target - self.rest)
        if not distance:
            return
        up, down, sign = self.acceleration, self.deceleration, math.copysign(1, target - self.rest)
        peak = min(self.haste * self.speed, math.sqrt(2 * distance * up * down / (up + down)))
        cruise_s = max(0.0, distance / peak - peak / (2 * up) - peak / (2 * down))
        rise = Piece(max(time, self.end), self.rest, 0.0, sign * up)
        cruise = rise.at(rise.time + peak / up)
        fall = cruise.at(cruise.time + cruise_s)._replace(acceleration=-sign * down)
        self._path += rise, cruise, fall, Piece(fall.time + peak / down, target)

    def time_at(self, position: float, start: float) -> float:
        """When the travel that begins at `start` passes `position`."""
        early, late = start, self.end
        for _ in range(50):
            middle = (early + late) / 2
            short = (position - self.at(middle).position) * (self.rest - position) > 0
            early, late = (middle, late) if short else (early, middle)
        return late

    def fall(self, time: float) -> float:
        """Drop to the bottom of the travel, and say how far that was, in metres."""
        height = self.coordinate(time)
        self.jump(self.switches[self._per_si < 0], time)
        return height - self.coordinate(time)

    def jump(self, position: float, time: float) -> None:
        """Come to rest somewhere else, in no time."""
        self._cut(time)
        self._path.append(Piece(time, position))
        self.target = position

    def _cut(self, time: float) -> Piece:
        state = self.at(time)
        while self._path and self._path[-1].time > time:
            self._path.pop()
        return state
