"""Grids and lists of positions, and the order in which they are visited."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, field_validator, model_validator

from echobench.acquire.bench import AXES, Region
from echobench.acquire.plan import MAX_POINTS, Plan
from echobench.acquire.progressive import passes
from echobench.errors import InputError
from echobench.model import Angle, Duration, Length, Model
from echobench.units import ANGLE, LENGTH, Kind

Coordinates = dict[str, NDArray[np.float64]]
"""For each axis that has them, by its name."""
PlanT = TypeVar("PlanT", bound=Plan)
USUAL_NESTING = "y", "z", "x", "rotation"


class Span(Model):
    """Evenly spaced positions, ends included."""

    kind: ClassVar[Kind] = LENGTH

    start: Length
    stop: Length
    step: Length = Field(ge=1e-9)

    @model_validator(mode="after")
    def _whole_steps(self) -> Self:
        steps = abs(self.stop - self.start) / self.step
        if steps > MAX_POINTS:
            raise InputError(f"over {MAX_POINTS:,} positions")
        if abs(steps - round(steps)) > 1e-6:
            length, step = self.kind.format(steps * self.step, 7), self.kind.format(self.step)
            raise InputError(f"{length} from start to stop is not a whole number of {step} steps")
        return self

    @property
    def count(self) -> int:
        return round(abs(self.stop - self.start) / self.step) + 1

    @property
    def values(self) -> NDArray[np.float64]:
        return np.linspace(self.start, self.stop, self.count).round(12) + 0.0


class Turn(Span):
    """Evenly spaced angles, ends included."""

    kind = ANGLE

    start: Angle
    stop: Angle
    step: Angle = Field(ge=1e-6)


@dataclass(frozen=True)
class PointList:
    """Points that were listed one by one. Two lists are equal if they lead to the same places."""

    axes: tuple[str, ...] = field(compare=False)
    poses: bytes = field(repr=False)

    @classmethod
    def of(cls, columns: Mapping[str, NDArray[np.float64]]) -> Self:
        poses = np.column_stack(np.broadcast_arrays(*(columns.get(name, 0.0) for name in AXES)))
        return cls(tuple(name for name in AXES if name in columns), (poses + 0.0).tobytes())

    def columns(self) -> Coordinates:
        poses = np.frombuffer(self.poses).reshape(-1, len(AXES))
        return {name: poses[:, AXES.index(name)] for name in self.axes}


class Aperture(Model):
    """A grid along any of the axes, or a list of points. An axis that is left out stands still."""

    x: Span | None = None
    y: Span | None = None
    z: Span | None = None
    rotation: Turn | None = None
    """A turntable's angle. As it grows, the objects turn from +x towards +y."""
    points: str | None = Field(None, min_length=1, max_length=4096)
    """In place of a grid: a table with a row for each point, and columns such as y_mm or
    rotation_deg. Its path is counted from the plan's file."""
    nesting: tuple[Literal["x", "y", "z", "rotation"], ...] | None = None
    """The grid's axes, from the one that moves most often to the one that moves least. By default
    y, z, x and rotation."""
    order: Literal["snake", "raster", "progressive"] = "snake"
    """Snake turns round at the end of each row; raster runs every row the same way; progressive
    covers the whole aperture thinly first, and then fills it in."""
    shape: Literal["rectangle", "ellipse"] = "rectangle"
    """An ellipse keeps the positions inside the one that touches the rectangle's sides."""
    exclude: tuple[Region, ...] = Field((), max_length=100)
    """Boxes, along the axes that are scanned, that are not measured."""
    settle: Duration = Field(0.1, ge=0, le=3600)
    """The wait after each move, for vibration to die down."""

    _listed: PointList | None = PrivateAttr(None)

    @field_validator("nesting", mode="before")
    @classmethod
    def _in_lower_case(cls, names: object) -> object:
        if isinstance(names, list | tuple):
            return [str(name).strip().lower() for name in names]
        return names

    @model_validator(mode="after")
    def _has_points(self) -> Self:
        scanned = [name for name in AXES if getattr(self, name)]
        if self.points:
            if scanned or self.nesting or self.order != "snake" or self.shape != "rectangle":
                raise InputError(
                    "points are measured as they are listed: leave out the axes, nesting, order "
                    "and shape, or else leave out points"
                )
            return self
        if not scanned:
            raise InputError("give at least one of x, y, z and rotation, or a file of points")
        if self.nesting is not None and sorted(self.nesting) != sorted(scanned):
            raise InputError(f"nesting must name each scanned axis once: {', '.join(scanned)}")
        if (count := math.prod(span.count for span in self.spans.values())) > MAX_POINTS:
            raise InputError(f"{count:,} positions are over the limit of {MAX_POINTS:,}")
        self.mask()
        return self

    @property
    def spans(self) -> dict[str, Span]:
        """Of the grid's axes, the slowest first."""
        names = reversed(self.nesting or USUAL_NESTING)
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def mask(self) -> NDArray[np.bool_]:
        """Which cells of the grid are measured. Its dimensions are those of `spans`."""
        spans = self.spans
        grid = dict(zip(spans, np.ix_(*(span.values for span in spans.values())), strict=True))
        mask = np.ones([span.count for span in spans.values()], bool)
        if self.shape == "ellipse":
            sides = ["y", "z"] if self.y and self.z else [n for n in spans if n != "rotation"]
            if len(sides) != 2:
                raise InputError("an ellipse needs two of x, y and z to be scanned")
            radii = {name: (np.ptp(grid[name]) + spans[name].step) / 2 for name in sides}
            mask &= np.hypot(*((grid[n] - grid[n].mean()) / radii[n] for n in sides)) <= 1
        return self._less_excluded(mask, grid)

    def _less_excluded(self, mask: NDArray[np.bool_], places: Coordinates) -> NDArray[np.bool_]:
        for region in self.exclude:
            inside = np.ones_like(mask)
            for name, low, high in zip(AXES, *region.corners, strict=True):
                if name in places:
                    inside &= (low <= places[name]) & (places[name] <= high)
                elif getattr(region, name):
                    raise InputError(f"exclude takes only {' and '.join(sorted(places))}")
            mask = mask & ~inside
        if not mask.any():
            raise InputError("no position is left to measure")
        return mask

    def passes(self) -> list[NDArray[np.intp]]:
        """The progressive order: for each pass, its cells' indices into the flattened `mask`."""
        mask = self.mask()
        # The rows of a grid of three axes or more are laid side by side, as a snake would go.
        rows = _snake(np.ones(mask.shape[:-1] or 1, bool))
        width = mask.shape[-1]
        routes = passes(mask.reshape(-1, width)[rows])
        return [rows[cells[:, 0]] * width + cells[:, 1] for cells in routes]

    def path(self) -> Coordinates:
        if self.points:
            if not self._listed:
                raise InputError(f"{self.points} is not read yet: pass the plan to load_plan first")
            return self._listed.columns()
        spans = self.spans
        indices = np.unravel_index(_cells_in_order(self), [span.count for span in spans.values()])
        return {name: spans[name].values[index] for name, index in zip(spans, indices, strict=True)}


def with_points(plan: PlanT, read: Callable[[str], Coordinates]) -> PlanT:
    """If the plan names a file of points that it does not hold yet, with those that `read` gives.

    A list may be far longer than a plan's text, so it is kept beside the plan's keys.
    """
    aperture = getattr(plan, "aperture", None)
    if not (isinstance(aperture, Aperture) and aperture.points) or aperture._listed:
        return plan
    columns = read(aperture.points)
    count = len(next(iter(columns.values())))
    kept = aperture._less_excluded(np.ones(count, bool), columns)
    filled = aperture.model_copy()
    filled._listed = PointList.of({name: values[kept] for name, values in columns.items()})
    return plan.model_copy(update={"aperture": filled})


def listed_points(plan: Plan) -> dict[str, Coordinates]:
    """The points that the plan holds, under the name of their file; or else nothing."""
    aperture = getattr(plan, "aperture", None)
    listed = isinstance(aperture, Aperture) and aperture.points
    return {listed: plan.path()} if listed else {}


# Checking a plan, laying its file out and starting its scan each ask for the path.
@lru_cache(maxsize=1)
def _cells_in_order(aperture: Aperture) -> NDArray[np.intp]:
    if aperture.order == "progressive":
        return np.concatenate(aperture.passes())
    return (_snake if aperture.order == "snake" else np.flatnonzero)(aperture.mask())


def _snake(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The flat indices of the true cells, with each axis turning round whenever a slower moves."""
    cells = np.flatnonzero(mask)
    lap = np.zeros(len(cells), np.intp)
    for index, size in zip(np.unravel_index(cells, mask.shape), mask.shape, strict=True):
        place = lap * size + np.where(lap % 2, size - 1 - index, index)
        # Only the rows that hold a cell count as laps.
        lap = np.cumsum(np.bincount(place) > 0)[place] - 1
    ordered = np.empty_like(cells)
    ordered[lap] = cells
    return ordered
