"""Grids of positions, and the order in which they are visited."""

from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from echobench.acquire.bench import Region
from echobench.acquire.plan import MAX_POINTS
from echobench.acquire.progressive import passes
from echobench.errors import InputError
from echobench.model import Duration, Length, Model
from echobench.units import LENGTH, Kind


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


class Aperture(Model):
    """Rows along y, stacked along z."""

    y: Span
    z: Span
    order: Literal["snake", "raster", "progressive"] = "snake"
    """Snake turns round at the end of each row; raster runs every row the same way; progressive
    covers the whole aperture thinly first, and then fills it in."""
    shape: Literal["rectangle", "ellipse"] = "rectangle"
    """An ellipse keeps the positions inside the one that touches the rectangle's sides."""
    exclude: tuple[Region, ...] = Field((), max_length=100)
    """Boxes in y and z that are not measured."""
    settle: Duration = Field(0.1, ge=0, le=3600)
    """The wait after each move, for vibration to die down."""

    @model_validator(mode="after")
    def _has_points(self) -> Self:
        if (count := self.y.count * self.z.count) > MAX_POINTS:
            raise InputError(f"{count:,} positions are over the limit of {MAX_POINTS:,}")
        if any(region.x or region.rotation for region in self.exclude):
            raise InputError("exclude takes only y and z")
        if not self.mask().any():
            raise InputError("no position is left to measure")
        return self

    def mask(self) -> NDArray[np.bool_]:
        """Which cells of the (z, y) grid are measured."""
        y, z = self.y.values[None, :], self.z.values[:, None]
        mask = np.ones((z.size, y.size), bool)
        if self.shape == "ellipse":
            radius_y, radius_z = ((np.ptp(v) + s.step) / 2 for v, s in ((y, self.y), (z, self.z)))
            mask &= np.hypot((y - y.mean()) / radius_y, (z - z.mean()) / radius_z) <= 1
        for region in self.exclude:
            low, high = region.corners
            mask &= ~((low[1] <= y) & (y <= high[1]) & (low[2] <= z) & (z <= high[2]))
        return mask

    def path(self) -> dict[str, NDArray[np.float64]]:
        rows, columns = _cells_in_order(self)
        return {"y": self.y.values[columns], "z": self.z.values[rows]}


# Checking a plan, laying its file out and starting its scan each ask for the path.
@lru_cache(maxsize=1)
def _cells_in_order(aperture: Aperture) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rows, columns = np.nonzero(mask := aperture.mask())
    if aperture.order == "snake":
        backwards = np.unique(rows, return_inverse=True)[1] % 2 == 1
        columns = columns[np.lexsort((np.where(backwards, -columns, columns), rows))]
    elif aperture.order == "progressive":
        rows, columns = np.concatenate(passes(mask)).T
    return rows, columns
