"""`reconstruct`: picks the cheapest accurate method for each slab of the volume, and runs it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from echobench.errors import InputError
from echobench.process.gaps import slabs_of
from echobench.process.numerics import Complexes, Floats, energy_of
from echobench.process.sar.backprojection import Backprojection
from echobench.process.sar.material.focusing import focus_through
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import (
    Axes,
    SarScan,
    Sweeps,
    coordinates,
    real_array,
    require_voxels_fit,
)
from echobench.process.sar.wavenumber import NotAccurateError, Wavenumber

Former = Backprojection | Wavenumber
METHODS = ("auto", "backprojection", "wavenumber")
# Errors scale with the sweeps. An image this much darker than their incoherent sum, such as
# one that holds only far sidelobes, is formed again with wider margins.
DARK = 0.05
# A slab that takes fewer nanoseconds than this is not worth the time to plan its halves.
WORTH_SPLITTING = 1e8


def reconstruct(
    sweeps: Sweeps,
    frequencies_hz: ArrayLike,
    positions_m: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    receivers_m: ArrayLike | None = None,
    permittivity: float = 1.0,
    method: str = "auto",
    surface_m: float | None = None,
    surface_tilt_rad: tuple[float, float] = (0.0, 0.0),
) -> Complexes:
    """The mean over points and frequencies of sweep * exp(+j 2 pi f delay), at every voxel.

    `sweeps` is (point, frequency), and `positions_m` and `receivers_m` are (point, 3). `x`, `y`
    and `z` are voxel axes in metres. The result is shaped (len(x), len(y), len(z)), and a point
    whose echo has unit amplitude images as 1. `method` is "auto", "backprojection" or
    "wavenumber"; the last is refused where it would not be accurate.

    `permittivity` is that of the whole medium. With `surface_m`, there is air up to that x and the
    permittivity behind it, and each delay is that of the refracted ray. The surface is tilted by
    `surface_tilt_rad` about y and then about z, through its point at y = z = 0.
    """
    scan = SarScan.checked(sweeps, frequencies_hz, positions_m, receivers_m, permittivity)
    about_y, about_z = real_array("surface_tilt_rad", surface_tilt_rad, (2,))
    surface = None
    if surface_m is not None:
        (x_m,) = coordinates("surface_m", surface_m, (1,))
        surface = Surface(x_m, permittivity, (about_y, about_z))
        scan = replace(scan, permittivity=1.0)
    elif about_y or about_z:
        raise InputError("surface_tilt_rad needs surface_m")
    axes = coordinates("x", x), coordinates("y", y), coordinates("z", z)
    return focus(scan, axes, method, surface=surface)[0]


def focus(
    scan: SarScan,
    axes: Axes,
    method: str,
    widest_angle: float | None = None,
    surface: Surface | None = None,
) -> tuple[Complexes, str]:
    """The image, and the methods that formed it. Views past `widest_angle` may be left out."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: use {', '.join(METHODS)}")
    require_voxels_fit(*map(len, axes))
    if surface:
        return focus_through(scan, axes, surface, method)
    image = np.zeros([len(axis) for axis in axes], np.complex64)
    planner = _Planner(scan, axes, method, widest_angle)
    slabs = [slab for planes in _between_gaps(axes[0]) for slab in planner.plan(planes)]
    energies = [former.form(image[planes]) * image[planes].size for planes, former in slabs]
    if widest_angle is None and energy_of(image) < DARK * sum(energies):
        image[:] = 0
        slabs = [(planes, planner.cheapest(planes, careful=True)) for planes, _ in slabs]
        for planes, former in slabs:
            former.form(image[planes])
    image /= math.prod(scan.sweeps.shape)
    return image, " and ".join(sorted({former.name for _, former in slabs}))


def _between_gaps(x: Floats) -> list[slice]:
    """An even axis with a few gaps is formed stretch by stretch, and any other as a whole."""
    stretches = slabs_of(x) if (np.diff(x) > 0).all() else []
    return stretches if 0 < 4 * len(stretches) <= len(x) else [slice(0, len(x))]


@dataclass(frozen=True)
class _Planner:
    scan: SarScan
    axes: Axes
    method: str
    widest_angle: float | None

    def cheapest(self, planes: slice, careful: bool = False) -> Former:
        axes = self.axes[0][planes], self.axes[1], self.axes[2]
        options: list[Former] = []
        if self.method != "wavenumber":
            options.append(Backprojection(self.scan, axes, self.widest_angle, careful))
        if self.method != "backprojection":
            try:
                options.append(Wavenumber.design(self.scan, axes, self.widest_angle, careful))
            except NotAccurateError:
                if not options:
                    raise
        return min(options, key=lambda option: option.cost)

    def plan(self, planes: slice, splits: int = 5) -> list[tuple[slice, Former]]:
        """Slabs of planes, each with its method. A thinner slab has a shorter gate."""
        whole = self.cheapest(planes)
        middle = (planes.start + planes.stop) // 2
        if not splits or middle == planes.start or whole.cost < WORTH_SPLITTING:
            return [(planes, whole)]
        halves = self.plan(slice(planes.start, middle), splits - 1)
        halves += self.plan(slice(middle, planes.stop), splits - 1)
        cheaper = sum(former.cost for _, former in halves) < 0.9 * whole.cost
        return halves if cheaper else [(planes, whole)]
