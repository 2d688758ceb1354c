"""A formed image, and the views of it that people look at."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.gaps import slabs_of
from echobench.process.numerics import Complexes, Floats
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.settings import ImageSettings


class Peak(NamedTuple):
    x_m: float
    y_m: float
    z_m: float
    amplitude: float


@dataclass(frozen=True, eq=False)
class Volume:
    """`image` is shaped (x, y, z). Its views are amplitudes, shaped (y, z)."""

    image: Complexes
    x_m: Floats
    y_m: Floats
    z_m: Floats
    settings: ImageSettings
    """With every choice filled in: they form the same image again."""
    method: str
    evidence: tuple[str, ...] = field(default=(), kw_only=True)
    """What was chosen because the settings left it open, and why."""

    @cached_property
    def amplitude(self) -> NDArray[np.float32]:
        return np.abs(self.image)

    def projection(self) -> NDArray[np.float32]:
        """The maximum intensity projection along range."""
        return np.asarray(self.amplitude.max(axis=0))

    def depth_map(self) -> Floats:
        """The x of the strongest voxel behind each pixel."""
        return np.asarray(self.x_m[self.amplitude.argmax(axis=0)])

    def depth_slice(self, x_m: float) -> NDArray[np.float32]:
        """The plane nearest to `x_m`."""
        distances = np.abs(self.x_m - x_m)
        if not distances.min() <= (self.settings.range_pitch or 0) + 1e-9:
            raise self._outside(f"{x_m:g} m")
        return np.asarray(np.abs(self.image[distances.argmin()]))

    def depth_at(self, x_m: float, y_m: float, z_m: float) -> float | None:
        """How far that place lies under the material's surface. None if there is no surface."""
        surface = Surface.of(self.settings)
        return float(surface.depth((x_m, y_m, z_m))) if surface else None

    def gated(self, near_m: float, far_m: float) -> "Volume":
        """The part of the volume from `near_m` to `far_m`."""
        inside = np.flatnonzero((self.x_m >= near_m - 1e-9) & (self.x_m <= far_m + 1e-9))
        if not inside.size:
            raise self._outside(f"{near_m:g} to {far_m:g} m")
        planes = slice(inside[0], inside[-1] + 1)
        x_m = self.x_m[planes]
        near, far = float(x_m[0]), float(x_m[-1])
        cut = ((max(start, near), min(stop, far)) for start, stop in self.settings.slabs or ())
        slabs = tuple((start, stop) for start, stop in cut if start <= stop + 1e-9)
        update = {"range": (near, far), "slabs": slabs if len(slabs) > 1 else None}
        settings = self.settings.model_copy(update=update)
        return replace(self, image=self.image[planes], x_m=x_m, settings=settings)

    def slabs(self) -> list["Volume"]:
        """Its stretches of x that have no gap, nearest first."""
        return [self.gated(*self.x_m[planes][[0, -1]]) for planes in slabs_of(self.x_m)]

    def peak(self) -> Peak:
        """The strongest voxel."""
        return self._peak

    @cached_property
    def _peak(self) -> Peak:
        i, j, k = np.unravel_index(self.amplitude.argmax(), self.image.shape)
        return Peak(*map(float, (self.x_m[i], self.y_m[j], self.z_m[k], self.amplitude[i, j, k])))

    def _outside(self, asked: str) -> InputError:
        return InputError(f"no plane at {asked}: x runs from {self.x_m[0]:g} to {self.x_m[-1]:g} m")
