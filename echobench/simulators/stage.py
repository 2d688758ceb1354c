"""What every stage controller does, whatever its protocol: move, home, stop, and come to grief."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from echobench.errors import InputError
from echobench.simulators.lab import Lab
from echobench.simulators.motion import Axis
from echobench.simulators.settings import LINK_FAULTS, MOTION_FAULTS, StageSetup, Table
from echobench.simulators.wire import Device, RefusedError, Server

HESITATION_S = 0.5
_UNWIRED = {"unit": "mm", "origin": 0.0, "direction": 1, "travel": (-1e3, 1e3)}
_DEFAULT_RAMP = {"speed": 0.02, "acceleration": 0.08}


def finite_number(text: str, if_garbled: int, if_infinite: int) -> float:
    """Anything else is refused with one of these two codes."""
    try:
        number = float(text)
    except ValueError:
        raise RefusedError(if_garbled) from None
    if not math.isfinite(number):
        raise RefusedError(if_infinite)
    return number


class Controller(Device):
    serial = True
    faults: ClassVar[tuple[str, ...]] = LINK_FAULTS + MOTION_FAULTS
    breakable: ClassVar[tuple[str, ...]] = (
        *("arrives", "direction", "distance", "stopped-means-there", "speed", "halts"),
        "restart-shows",
    )
    channels: Sequence[str] = ()
    """The axis names that the controller can have; any, if empty."""
    models: Sequence[str]
    """What it can stand in for. The first is the default."""

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self.setup = lab.simulation.stages.get(role, StageSetup())
        names = {model.lower(): model for model in self.models}
        wanted = self.setup.model or self.models[0]
        if wanted.lower() not in names:
            raise InputError(f"{role} has no model {wanted!r}: use {', '.join(self.models)}")
        self.model = names[wanted.lower()]
        self.axes: dict[str, Axis] = {}
        self._trips: dict[Axis, tuple[float, str]] = {}
        for axis in lab.axes.values():
            if axis.controller != role:
                continue
            if axis.channel in self.axes or (self.channels and axis.channel not in self.channels):
                raise InputError(f"{role} has no free channel {axis.channel!r} for {axis.name}")
            self.axes[axis.channel] = axis
            axis.powered = axis.referenced = lab.simulation.referenced
            axis.offset = 0.0 if axis.referenced else -axis.rest
            axis.gearing = -1 if "direction" in self.broken else 1
            axis.gearing *= 2 if "distance" in self.broken else 1
            axis.haste = 2 if "speed" in self.broken else 1

    def listen(self) -> str:
        return f"socket://127.0.0.1:{Server(self).port}"

    def wired_or_spare(self, channel: str) -> Axis:
        """A board counts steps on all its outputs. One that the bench leaves out has no name."""
        table = {"controller": self.role, "channel": channel, **_UNWIRED, **_DEFAULT_RAMP}
        return self.axes.setdefault(channel, Axis("", table))

    @abstractmethod
    def tripped(self, axis: Axis, cause: str, time: float) -> None:
        """React to a "stall" or a "limit-switch", which has stopped `axis` at `time`."""

    @property
    def end(self) -> float:
        return max((axis.end for axis in self.axes.values()), default=0.0)

    @property
    def homing(self) -> bool:
        return any(axis.homing for axis in self.axes.values())

    def seems_moving(self, axis: Axis) -> bool:
        return axis.end > self.lab.now() and not axis.claims_stopped

    def move(self, readings: Mapping[Axis, float], time: float) -> None:
        """Start these axes towards these readings: one opportunity for each fault of motion."""
        for axis, reading in readings.items():
            self.stop(axis, time)
            axis.target = reading - axis.offset - 0.1 * axis.small * ("arrives" in self.broken)
        movers = [axis for axis in readings if abs(axis.target - axis.rest) > 1e-9 * axis.small]
        if not movers:
            return
        fault = next(filter(self.suffers, ("stall", "limit-switch", "early-stopped")), None)
        for axis in movers:
            start, halfway = max(time, axis.end), (axis.rest + axis.target) / 2
            if fault == "early-stopped":
                axis.claims_stopped = True
                axis.travel(halfway, start)
                axis.travel(axis.target, axis.end + HESITATION_S)
            else:
                axis.claims_stopped = "stopped-means-there" in self.broken
                axis.travel(axis.target, start)
            low, high = axis.switches
            if fault in ("stall", "limit-switch") and axis is movers[0] and low < halfway < high:
                self._plan_trip(axis, axis.time_at(halfway, start), fault)
            elif not low <= axis.target <= high:
                switch = low if axis.target < low else high
                self._plan_trip(axis, axis.time_at(switch, start), "limit-switch")

    def _plan_trip(self, axis: Axis, time: float, cause: str) -> None:
        self._trips[axis] = time, cause
        axis.halt(time)

    def home(self, axis: Axis, time: float) -> None:
        self.stop(axis, time)
        axis.homing, axis.referenced, axis.target = True, False, axis.home
        axis.travel(axis.home, time)

    def stop(self, axis: Axis, time: float, *, dead: bool = False) -> None:
        if "halts" in self.broken and axis.end > time:
            return
        axis.homing = axis.claims_stopped = False
        trip = self._trips.pop(axis, None)
        if dead:
            axis.halt(time)
        else:
            axis.brake(time)
            if trip and axis.end > trip[0]:  # too late
                self._plan_trip(axis, *trip)

    def release(self, axis: Axis, time: float, cause: str) -> float:
        """Cut a motor's power, and say by how much that changed its position."""
        self.stop(axis, time, dead=True)
        before = axis.rest
        if axis.powered and axis.held:
            self.lab.record("motor-released", self.role, axis=axis.name, cause=cause)
        elif axis.powered and axis.name == "z":
            distance = axis.fall(time)
            self.lab.record("axis-dropped", self.role, axis="z", cause=cause, distance=distance)
        axis.powered = False
        return axis.rest - before

    def update(self, now: float) -> None:
        for axis in self.axes.values():
            if axis in self._trips and self._trips[axis][0] <= now:
                time, cause = self._trips.pop(axis)
                axis.claims_stopped = False
                if min(abs(axis.rest - switch) for switch in axis.switches) < 1e-6 * axis.small:
                    self.lab.record("limit-hit", self.role, axis=axis.name)
                self.tripped(axis, cause, time)
            if axis.homing and axis.end <= now:
                axis.homing, axis.referenced, axis.offset = False, True, 0.0

    def power_cycle(self) -> None:
        if "restart-shows" not in self.broken:  # else it has stored its whole state
            self.reboot()

    def reboot(self) -> None:
        for axis in self.axes.values():
            self.release(axis, self.lab.now(), "reboot")
            axis.referenced, axis.offset, axis.target = False, -axis.rest, axis.rest
            axis.use_default_ramps()
