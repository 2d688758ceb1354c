"""How a scan is turned into an image. Whatever is left out is chosen from the scan."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.model import Angle, Duration, Length, LengthOrAuto, Model

Window = Literal["none", "hann", "hamming", "blackman"]
Extent = tuple[Length, Length]
Pitch = Annotated[Length, Field(gt=0)]
STEEPEST_TILT = math.radians(30)
Tilt = Annotated[Angle, Field(ge=-STEEPEST_TILT, le=STEEPEST_TILT)]


class ImageSettings(Model):
    """How sweeps are focused into a volume. What is left out is found from the data."""

    range: Extent | None = None
    """The first and last x of the volume. By default, where the echoes are."""
    slabs: tuple[Extent, ...] | None = None
    """The stretches of `range` to image, where echoes are far apart. By default, all of it."""
    y: Extent | None = None
    """The first and last y of the volume. By default, those of the aperture."""
    z: Extent | None = None
    """The first and last z of the volume. By default, those of the aperture."""
    pitch: Pitch | None = None
    """The distance between voxels along y and z. By default, from the step and the resolution."""
    range_pitch: Pitch | None = None
    """The distance between voxels along x. By default, about half the range resolution."""
    window: Window = "none"
    """A taper over frequency: lower sidelobes in range, for a wider peak."""
    aperture_window: Window = "none"
    """A taper over the aperture: lower sidelobes across, for a wider peak and dimmer edges."""
    delay: Duration | None = None
    """The delay of cables and extenders, there and back. By default, what the focus shows."""
    antenna_reach: Annotated[Length, Field(ge=0)] | None = None
    """Echoes from nearer than this are the antenna's own. By default, none is taken to be."""
    background: Literal["none", "mean"] | None = None
    """Use "mean" to subtract the mean sweep. By default, only where it hides the scene."""
    conjugate: bool | None = None
    """Whether the instrument's phase grows with delay. By default, what the focus shows."""
    permittivity: Annotated[float, Field(gt=0)] = 1.0
    """The relative permittivity behind `surface`. With no surface, that of the whole medium."""
    surface: LengthOrAuto | None = None
    """The x at which air ends and a material begins, or "auto" to find it. By default, none."""
    surface_tilt: tuple[Tilt, Tilt] | None = None
    """About y and then about z, through its x at y = z = 0. By default, what its echo shows."""
    remove_surface: bool = False
    """Take out the echoes of the surface, and of the back face and other layers parallel to it."""
    axis: tuple[Length, Length] | None = None
    """The x and y of a turntable's axis. By default, what the echoes circle."""
    reverse_rotation: bool | None = None
    """Whether a growing angle turns the objects from +x towards -y. By default not, unless the
    scan shows it."""
    widest_angle: Annotated[Angle, Field(gt=0, le=math.pi / 2 + 1e-9)] | None = None
    """Views further from boresight may be left out. By default, where grating lobes begin."""
    method: Literal["auto", "backprojection", "wavenumber"] = "auto"
    """Use "auto" for the fastest method that is accurate for the geometry."""

    @property
    def ambient_permittivity(self) -> float:
        """That of the medium in which the antennas stand."""
        return self.permittivity if self.surface is None else 1.0

    @model_validator(mode="after")
    def _extents_ascend(self) -> Self:
        for name, extent in ("range", self.range), ("y", self.y), ("z", self.z):
            if extent and extent[0] > extent[1]:
                raise InputError(f"{name} must go from the lower value to the higher")
        ends = [end for slab in self.slabs or () for end in slab]
        if ends != sorted(ends):
            raise InputError("slabs must go from the lowest x to the highest, and not overlap")
        if self.surface is not None and self.permittivity < 1:
            raise InputError("the permittivity behind a surface must be at least 1")
        return self
