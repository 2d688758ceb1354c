"""A plan is data: it lists its points, so a dry run and a resume need no instrument."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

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
    may_leave_axes_out: ClassVar[bool] = False
    """Whether an axis that is neither scanned nor held stays where it is found, or is refused."""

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

    def constants_from(self, bench: Bench) -> dict[str, Constant]:
        """What a run keeps of the files that its bench names."""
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

    def left_out(self, bench: Bench) -> list[str]:
        """The bench's axes that the plan neither scans nor holds."""
        named = self.coordinates()
        return [name for name in bench.axes.present if name not in named]

    def holding(self, places: Mapping[str, float]) -> Self:
        """With those of `places` under [hold] whose axes the plan leaves out."""
        named = self.coordinates()
        more = {name: place for name, place in places.items() if name not in named}
        return self.model_copy(update={"hold": self.hold.model_copy(update=more)}) if more else self

    def standing_at(self, pose: Poses, bench: Bench) -> Self:
        """With the axes that it leaves out held where `pose` has them, if the bench allows that."""
        places = {name: round(float(pose[AXES.index(name)]), 9) for name in self.left_out(bench)}
        if not places:
            return self
        plan = self.holding(places)
        try:
            plan.duration(bench)
        except InputError as error:
            raise InputError(
                f"{error}. The plan leaves out {' and '.join(places)}, which would stay where "
                "it stands now: move it first, or give its place under [hold]"
            ) from None
        return plan

    def standing_as(self, earlier: "Plan") -> Self:
        """With the axes that it leaves out held where they stood in an earlier run."""
        held = earlier.hold.model_dump(exclude_none=True)
        return self.holding(held) if self.may_leave_axes_out else self

    def duration(self, bench: Bench | None) -> float:
        """Seconds on this bench, drift checks included. Raises if the bench forbids a move."""
        poses = self.poses()
        at_point = self.settle + (self.dwell_on(bench) if bench else self.dwell)
        if bench is None:
            return len(poses) * at_point
        if left_out := self.left_out(bench):
            if not self.may_leave_axes_out:
                raise InputError(f"say where the bench's {left_out[0]} axis stands, under [hold]")
            # What depends on where they stand is checked once that is read: see `standing_at`.
            bench = _without_axes(bench, left_out)
        seconds = travel_time(poses, bench) + len(poses) * at_point
        if self.tracks_drift(seconds):
            reference = np.broadcast_to(poses[central_point(poses)], poses.shape)
            detour = 2 * move_times(poses, reference, bench).mean() + at_point
            seconds += float(detour) * (1 + seconds / self.drift_interval)
        return seconds

    def drift_tables(self) -> list[str]:
        """A table for each thing that it measures which drifts by itself."""
        return ["drift"]

    def tracks_drift(self, duration: float) -> bool:
        return self.coherent and 0 < self.drift_interval < duration


def _without_axes(bench: Bench, names: list[str]) -> Bench:
    """Less those axes, and the keep-out boxes that depend on them."""
    axes = bench.axes.model_copy(update=dict.fromkeys(names))
    boxes = (box for box in bench.keep_out if not any(getattr(box, name) for name in names))
    return bench.model_copy(update={"axes": axes, "keep_out": tuple(boxes)})


def central_point(poses: Poses) -> int:
    return int(np.linalg.norm(poses - poses.mean(axis=0), axis=1).argmin())
