"""A plan is data: it lists its points, so a dry run and a resume need no instrument."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field, field_validator

from echobench.acquire.bench import AXES, Bench
from echobench.acquire.routes import Poses, move_times, travel_time
from echobench.errors import InputError
from echobench.model import Angle, Duration, Length, Model, Table

MAX_POINTS = 20_000_000
MAX_NOTE_LENGTH = 10_000
Row = dict[str, NDArray[Any]]
"""One point's value of each array, by name."""


@dataclass(frozen=True)
class Column:
    """An array with one row for each point: the named dimensions of a row, and its type."""

    dimensions: dict[str, int]
    dtype: DTypeLike
    units: str = "1"


@dataclass(frozen=True)
class Constant:
    """An array that is known before the scan."""

    dimensions: tuple[str, ...]
    values: NDArray[np.generic]
    units: str = "1"


class Hold(Model):
    """Where the bench's other axes stand during the scan."""

    x: Length | None = None
    y: Length | None = None
    z: Length | None = None
    rotation: Angle | None = None


class Plan(Model, ABC):
    """Each rig extends this with its own tables."""

    coherent: ClassVar[bool] = False
    """Whether the rig can tell drift from a changed scene, and so has a DriftCheck."""

    rig: str
    label: str | None = Field(None, max_length=200)
    """What is in front of the sensor, for training."""
    specimen: str | None = Field(None, max_length=200)
    """Which one of its kind it is. Runs of one specimen stay together when data is split."""
    notes: str | None = Field(None, max_length=MAX_NOTE_LENGTH)
    """Anything that you will want to know later. `info` shows it, and `list` searches it."""
    hold: Hold = Hold()
    drift_interval: Duration = Field(900.0, ge=0)
    """How often a reference point is measured again to track drift; "0 s" for never."""

    @abstractmethod
    def path(self) -> dict[str, NDArray[np.float64]]:
        """The coordinate at each point, in the order of the scan, for each axis that it moves."""

    @abstractmethod
    def columns(self) -> dict[str, Column]:
        """What is measured at each point."""

    def without_notes(self) -> Table:
        """What tells one plan from another. Notes may be reworded while a campaign is under way."""
        return {key: value for key, value in self.to_table().items() if key != "notes"}

    def constants(self) -> dict[str, Constant]:
        return {}

    @property
    @abstractmethod
    def settle(self) -> float:
        """Seconds between the end of a move and the measurement."""

    @property
    @abstractmethod
    def dwell(self) -> float:
        """Seconds that measuring one point should take."""

    def dwell_on(self, bench: Bench) -> float:
        """The same, for a rig whose instruments differ in speed."""
        return self.dwell

    @field_validator("drift_interval")
    @classmethod
    def _never_or_seldom(cls, seconds: float) -> float:
        if 0 < seconds < 1:
            raise InputError('give "0 s" for never, or at least "1 s"')
        return seconds

    def coordinates(self) -> dict[str, NDArray[np.float64] | float]:
        path, held = self.path(), self.hold.model_dump(exclude_none=True)
        if both := path.keys() & held.keys():
            raise InputError(f"hold: the plan scans {min(both)}, so it cannot hold it")
        return {**path, **held}

    def poses(self) -> Poses:
        coordinates = self.coordinates()
        columns = np.broadcast_arrays(*(coordinates.get(name, 0.0) for name in AXES))
        return np.column_stack(columns)

    def duration(self, bench: Bench | None) -> float:
        """Seconds on this bench, drift checks included. Raises if the bench forbids a move."""
        poses = self.poses()
        at_point = self.settle + (self.dwell_on(bench) if bench else self.dwell)
        if bench is None:
            return len(poses) * at_point
        if loose := bench.axes.present.keys() - self.coordinates().keys():
            raise InputError(f"say where the bench's {min(loose)} axis stands, under [hold]")
        seconds = travel_time(poses, bench) + len(poses) * at_point
        if self.tracks_drift(seconds):
            reference = np.broadcast_to(poses[central_point(poses)], poses.shape)
            detour = 2 * move_times(poses, reference, bench).mean() + at_point
            seconds += float(detour) * (1 + seconds / self.drift_interval)
        return seconds

    def tracks_drift(self, duration: float) -> bool:
        return self.coherent and 0 < self.drift_interval < duration


def central_point(poses: Poses) -> int:
    return int(np.linalg.norm(poses - poses.mean(axis=0), axis=1).argmin())
