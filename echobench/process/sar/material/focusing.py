"""Picks the cheaper method for a volume behind a surface, and runs it."""

import math

import numpy as np

from echobench.errors import InputError
from echobench.process.numerics import Complexes
from echobench.process.sar.material.backprojection import Backprojection
from echobench.process.sar.material.convolution import Convolution
from echobench.process.sar.material.rays import Rays
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import Axes, SarScan


def focus_through(
    scan: SarScan, axes: Axes, surface: Surface, method: str
) -> tuple[Complexes, str]:
    """The image, and the method that formed it. The convolution stands in for "wavenumber"."""
    rays = Rays.between(scan, axes, surface)
    options: list[Backprojection | Convolution] = []
    if method != "wavenumber":
        options.append(Backprojection(scan, axes, surface, rays))
    if method != "backprojection" and (on_grid := Convolution.design(scan, axes, surface, rays)):
        options.append(on_grid)
    if not options:
        raise InputError(
            "through a surface, the wavenumber method needs positions on a grid in a plane of "
            'constant x: use "auto" or "backprojection"'
        )
    cheapest = min(options, key=lambda option: option.cost)
    image = np.zeros([len(axis) for axis in axes], np.complex64)
    cheapest.form(image)
    image /= math.prod(scan.sweeps.shape)
    return image, cheapest.name
