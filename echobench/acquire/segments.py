"""A segment is the points that one motion measures. In a stop-and-go scan it is one point."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from echobench.acquire.plan import Plan
from echobench.acquire.routes import Poses
from echobench.acquire.station import Station
from echobench.acquire.step import Step

Segment = list[int]
"""The numbers of its points in the run."""
Point = dict[str, Any]
"""A step's row, and where and when it was measured: `readback_m`, `readback_rad` and `time_s`."""


class ScanMode(ABC):
    """How the axes and the step work together. After a `Glitch` the whole segment is repeated."""

    @abstractmethod
    def segments(self, points: list[int], poses: Poses) -> Iterable[Segment]:
        """Divide the points that are missing, in the order of the scan. `poses` are the run's."""

    @abstractmethod
    def approach(self, poses: Poses) -> None:
        """Set off towards the next segment, without waiting. This call may be left out."""

    @abstractmethod
    def measure(self, poses: Poses) -> None:
        """Measure at a segment's poses, and return when the axes are free. A check gives one."""

    @abstractmethod
    def collect(self) -> list[Point]:
        """Transfer a point for each of those poses, with `time_s` as the station's clock read."""


class StopAndGo(ScanMode):
    """Move, settle, measure, and verify that the axes stayed in place."""

    def __init__(self, plan: Plan, station: Station, step: Step) -> None:
        self._settle, self._step = plan.settle, step
        self._motion, self._clock = station.motion, station.clock

    def segments(self, points: list[int], poses: Poses) -> Iterable[Segment]:
        return ([index] for index in points)

    def approach(self, poses: Poses) -> None:
        self._motion.start(poses[0])

    def measure(self, poses: Poses) -> None:
        self._motion.go(poses[0])
        self._motion.wait(self._settle)
        self._step.measure()
        pose = self._motion.verify()
        self._where = {"readback_m": pose[:3], "readback_rad": pose[3], "time_s": self._clock.now()}

    def collect(self) -> list[Point]:
        return [{**self._where, **self._step.collect()}]
