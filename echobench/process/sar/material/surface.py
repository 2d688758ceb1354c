"""A material's flat surface."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from echobench.errors import InputError
from echobench.process.numerics import Floats
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import STEEPEST_TILT, ImageSettings
from echobench.units import LENGTH


@dataclass(frozen=True)
class Surface:
    """Air lies on the side of lower x, and the material on the other."""

    x_m: float
    """Where it crosses y = z = 0."""
    permittivity: float
    tilt_rad: tuple[float, float] = (0.0, 0.0)
    """Right-handed, about y and then about z."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x_m) and all(abs(a) <= STEEPEST_TILT for a in self.tilt_rad)):
            limit = math.degrees(STEEPEST_TILT)
            raise InputError(f"a surface needs a finite x, and a tilt within {limit:.0f} deg")
        if not 1 <= self.permittivity < 1e15:
            raise InputError(
                f"the permittivity behind a surface must be at least 1, not {self.permittivity}"
            )

    @classmethod
    def of(cls, settings: ImageSettings) -> Self | None:
        """That of settings that are filled in, if they have one."""
        if settings.surface is None:
            return None
        if settings.surface == "auto":
            raise InputError(
                "the settings leave the surface open: fill it in with resolve_settings"
            )
        return cls(settings.surface, settings.permittivity, settings.surface_tilt or (0.0, 0.0))

    @property
    def index(self) -> float:
        return math.sqrt(self.permittivity)

    @cached_property
    def axes(self) -> Floats:
        """As columns: the normal into the material, and two directions along the surface."""
        (cos_y, cos_z), (sin_y, sin_z) = np.cos(self.tilt_rad), np.sin(self.tilt_rad)
        about_y = np.array([[cos_y, 0, sin_y], [0, 1, 0], [-sin_y, 0, cos_y]])
        about_z = np.array([[cos_z, -sin_z, 0], [sin_z, cos_z, 0], [0, 0, 1]])
        return np.asarray(about_z @ about_y)

    def local(self, points_m: ArrayLike) -> Floats:
        """Points (..., 3) as their depth, which is negative in air, and two ways along."""
        return np.asarray((np.asarray(points_m) - (self.x_m, 0.0, 0.0)) @ self.axes)

    def depth(self, points_m: ArrayLike) -> Floats:
        return self.local(points_m)[..., 0]

    def x_at(self, depth_m: float, y_m: ArrayLike, z_m: ArrayLike) -> Floats:
        """The x of the point at that depth, behind y and z."""
        nx, ny, nz = self.axes[:, 0]
        return np.asarray(self.x_m + (depth_m - ny * np.asarray(y_m) - nz * np.asarray(z_m)) / nx)

    def echo_ranges(self, scan: SarScan) -> Floats:
        """For each point, half the way from its sender by the surface to its receiver."""
        antennas = self.local(scan.antennas_m)
        return np.asarray(np.linalg.norm(antennas[0] - antennas[-1] * (-1, 1, 1), axis=1) / 2)


def require_antennas_in_air(scan: SarScan, surface: Surface) -> None:
    if surface.depth(scan.antennas_m).max() > -scan.tolerance_m:
        raise InputError(
            f"an antenna lies at or behind the surface at x = {LENGTH.format(surface.x_m, 6)}: "
            "all must look at it from the air in front. For antennas in or on the material, "
            "give the permittivity without a surface"
        )
