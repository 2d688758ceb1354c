"""The `[[simulation.scene.slabs]]` tables of a THz bench."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.model import Angle, Length, Model
from echobench.simulators.thz.limits import Coordinate, Extent, between
from echobench.units import LENGTH

MAX_GAPS = 16


class Void(Model):
    """A flat, round pocket of air, parallel to the faces of its slab."""

    depth: Annotated[Length, between("0.01 mm", "500 mm")]
    """From the slab's front face to the front of the pocket."""
    centre: tuple[Coordinate, Coordinate] = (0.0, 0.0)
    """Its y and z, from the centre of the slab."""
    diameter: Annotated[Length, between("0.05 mm", "100 mm")] = 3e-3
    """Across the pocket."""
    thickness: Annotated[Length, between("0.001 mm", "20 mm")] = 0.4e-3
    """Of the air."""


class Delamination(Void):
    """A wide, thin gap between two plies."""

    diameter: Annotated[Length, between("0.05 mm", "100 mm")] = 20e-3
    """Across the gap."""
    thickness: Annotated[Length, between("0.001 mm", "20 mm")] = 0.05e-3
    """Of the air."""


class Slab(Model):
    """A dielectric with two flat, parallel faces."""

    position: tuple[Coordinate, Coordinate, Coordinate] = (0.1, 0.0, 0.0)
    """The centre of its front face, about which it is tilted."""
    thickness: Annotated[Length, between("0.01 mm", "500 mm")] = 20e-3
    """From face to face."""
    size: tuple[Extent, Extent] | None = None
    """Width (y) and height (z). By default it is endless."""
    permittivity: Annotated[float, Field(ge=1, le=100)] = 2.56
    """Relative: the square of the refractive index."""
    loss_tangent: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The same at every frequency."""
    tilt: tuple[Angle, Angle] = (0.0, 0.0)
    """Right-handed, about y and then about z."""
    voids: Annotated[tuple[Void, ...], Field(max_length=MAX_GAPS)] = ()
    delaminations: Annotated[tuple[Delamination, ...], Field(max_length=MAX_GAPS)] = ()

    @property
    def gaps(self) -> tuple[Void, ...]:
        return (*self.voids, *self.delaminations)

    @model_validator(mode="after")
    def _gaps_lie_inside(self) -> Self:
        for gap in self.gaps:
            reach = [2 * abs(offset) + gap.diameter for offset in gap.centre]
            beside = self.size and (reach[0] > self.size[0] or reach[1] > self.size[1])
            if beside or gap.depth + gap.thickness >= self.thickness:
                raise InputError(
                    f"the gap {LENGTH.format(gap.depth)} deep reaches out of its slab. "
                    "Move it, or make the slab larger"
                )
        return self
