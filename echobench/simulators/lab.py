"""The one world that a bench's simulators share: its time, its axes, and what truly happened."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from echobench.clock import Clock, VirtualClock
from echobench.simulators.motion import Axis
from echobench.simulators.settings import Simulation, Table

POLL_STEP_S = 0.01


class Instrument(Protocol):
    """What the lab asks of each simulator in it."""

    @property
    def radiating(self) -> bool: ...

    def update(self, now: float) -> None: ...

    def look(self) -> float | None: ...

    def power_cycle(self) -> None: ...

    def attach(self, what: str, distance_m: float) -> None: ...


class Lab:
    """Whoever reads or changes anything in the lab holds `lock`."""

    def __init__(self, simulation: Simulation, clock: Clock, axes: Mapping[str, Table]) -> None:
        self.simulation = simulation
        self.lock = threading.Lock()
        self.instant = isinstance(clock, VirtualClock)
        self.axes = {name: Axis(name, table) for name, table in axes.items()}
        self.devices: dict[str, Instrument] = {}
        self.events: list[dict[str, Any]] = []
        self._clock = clock
        self.started = self._latest = clock.now()

    def now(self) -> float:
        # A client that waits without taking turns can set a virtual clock back.
        self._latest = max(self._latest, self._clock.now())
        return self._latest

    def update(self) -> None:
        """Let everything happen that was due by now."""
        now = self.now()
        for device in self.devices.values():
            device.update(now)

    def wait(self, end: Callable[[], float]) -> None:
        """Let time pass until `end()`, which other connections may change meanwhile."""
        while (moment := end()) > self.now():
            if self.instant:
                self._skip_to(moment)
            else:
                self.lock.release()
                try:
                    self._clock.sleep(min(moment - self._clock.now(), 0.05))
                finally:
                    self.lock.acquire()
            self.update()

    def polled(self, end: float) -> None:
        """A client asked about something that lasts until `end`: instant time creeps towards it."""
        if self.instant and end > self.now():
            self._skip_to(min(end, self.now() + POLL_STEP_S))
            self.update()

    def _skip_to(self, moment: float) -> None:
        self._clock.sleep(moment - self._clock.now())
        self._latest = moment

    def pose(self, time: float) -> tuple[float, ...]:
        """The true x, y, z and rotation in bench coordinates."""
        return tuple(
            self.axes[name].coordinate(time) if name in self.axes else 0.0
            for name in ("x", "y", "z", "rotation")
        )

    def drift(self, time: float) -> float:
        drift = self.simulation.drift
        return drift.offset + drift.rate * (time - self.started)

    def record(self, kind: str, instrument: str, **details: object) -> None:
        time = self.now() - self.started
        self.events.append({"kind": kind, "instrument": instrument, "time": time, **details})

    def state(self) -> dict[str, Any]:
        now = self.now()
        return {
            "positions": {name: axis.coordinate(now) for name, axis in self.axes.items()},
            "holding": {name: axis.powered for name, axis in self.axes.items()},
            "moving": any(axis.end > now for axis in self.axes.values()),
            "rf_on": any(device.radiating for device in self.devices.values()),
        }
