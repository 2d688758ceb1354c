"""How a scan is turned into an image. Whatever is left out is chosen from the scan."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.model import Angle, Duration, Length, Model

Window = Literal["none", "hann", "hamming", "blackman"]
Extent = tuple[Length, Length]
Pitch = Annotated[Length, Field(gt=0)]


class ImageSettings(Model):
    range: Extent | None = None
    """The first and last x of the volume. By default, where the echoes are."""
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
    delay: Duration = 0.0
    """The delay of cables and extenders, there and back, to take off every sweep."""
    background: Literal["none", "mean"] = "none"
    """Use "mean" to subtract the mean sweep: it removes all that is the same at every position."""
    conjugate: bool = False
    """For instruments whose phase grows with delay."""
    permittivity: Annotated[float, Field(gt=0)] = 1.0
    """The relative permittivity of the medium."""
    widest_angle: Annotated[Angle, Field(gt=0, le=math.pi / 2 + 1e-9)] | None = None
    """Views further from boresight may be left out. By default, where grating lobes begin."""
    method: Literal["auto", "backprojection", "wavenumber"] = "auto"
    """Use "auto" for the fastest method that is accurate for the geometry."""

    @model_validator(mode="after")
    def _extents_ascend(self) -> Self:
        for name, extent in ("range", self.range), ("y", self.y), ("z", self.z):
            if extent and extent[0] > extent[1]:
                raise InputError(f"{name} must go from the lower value to the higher")
        return self
