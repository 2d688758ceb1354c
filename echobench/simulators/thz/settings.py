"""The `[simulation.scene]` table of a THz bench."""

import math
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from echobench.errors import InputError
from echobench.model import Angle, Duration, Length, Level, Model
from echobench.simulators.thz.limits import Coordinate, Extent, between
from echobench.simulators.thz.waves.settings import Slab

MAX_OBJECTS = 16

Taught = Literal["keyboard", "calculator", "phone", "usb-stick", "box"]
Untaught = Literal["key", "scissors", "coin", "mug", "circuit-board", "pen", "wrench"]
Kind = Literal["point", "plate", Taught, Untaught]
TAUGHT_KINDS: tuple[Kind, ...] = get_args(Taught)
UNTAUGHT_KINDS: tuple[Kind, ...] = get_args(Untaught)


Imperfection = Annotated[Length, between("0 mm", "1 mm")]
EchoLevel = Annotated[Level, Field(ge=-200, le=0)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class SceneObject(Model):
    """One thing in front of the antenna. Unposed, its front faces the antenna, top towards +z."""

    kind: Kind = "point"
    specimen: Seed = 0
    """Picks one of its kind: its size, layout and finish."""
    size: tuple[Extent, Extent, Extent] | None = None
    """Thickness (x), width (y) and height (z) before posing; by default the specimen's own."""
    position: tuple[Coordinate, Coordinate, Coordinate] = (1.0, 0.0, 0.0)
    """The centre of its front face, about which it is turned. The body lies behind."""
    rotation: Angle = 0.0
    """About the range axis, from +y towards +z."""
    tilt: tuple[Angle, Angle] = (0.0, 0.0)
    """Right-handed, about y and then about z, after `rotation`."""
    roughness: Imperfection | None = None
    """The RMS height of all its surfaces; by default each has its own."""


class Antenna(Model):
    size: Extent = 1.93e-3
    """The half-power beam is wavelength / size wide."""
    beamwidth: Angle | None = Field(None, gt=0, le=math.pi)
    """In place of `size`: a half-power beam that is the same in every band, as a Vivaldi's is."""
    beam: bool = True
    """False lights every direction alike."""


class SecondModule(Model):
    """The module on port 2. It has the same antenna as the first, and moves with it."""

    offset: tuple[Coordinate, Coordinate, Coordinate] = (0.2, 0.0, 0.0)
    """From the first antenna to the second."""
    faces: Literal["back", "ahead"] = "back"
    """With "back" it looks at the first from behind the objects; with "ahead" it stands beside."""

    @model_validator(mode="after")
    def _stands_ahead_to_look_back(self) -> Self:
        if self.faces == "back" and self.offset[0] < 1e-3:
            raise InputError(
                "a module that faces back must stand at least 1 mm ahead of the first. "
                'For one that stands beside it, set faces = "ahead"'
            )
        return self


class Scene(Model):
    """The objects, the room and the flaws of the rig."""

    objects: Annotated[tuple[SceneObject, ...], Field(max_length=MAX_OBJECTS)] = ()
    slabs: Annotated[tuple[Slab, ...], Field(max_length=MAX_OBJECTS)] = ()
    antenna: Antenna = Antenna()
    second_module: SecondModule | None = None
    """Without one, S21, S12 and S22 are noise."""
    noise: bool = True
    noise_level: EchoLevel = -85.0
    """The RMS noise at an IF bandwidth of 10 kHz. Its power follows the bandwidth."""
    flange: bool = True
    flange_level: EchoLevel = -35.0
    """The echo of the waveguide flange, which travels with the antenna."""
    clutter: bool = True
    clutter_level: EchoLevel = -70.0
    """The RMS echo of the room behind the objects."""
    cable_delay: Annotated[Duration, Field(ge=0, le=1e-6)] = 0.0
    """Added to the round trip of every echo."""
    cable_flex: Imperfection = 3e-6
    """The RMS change of one-way path as the cables bend across the travel."""
    flatness: Imperfection = 5e-6
    """The RMS distance by which the stages stray from their plane."""
    room: Seed = 0
    """Picks the clutter, and the shapes of the flex and flatness errors."""
    stages_carry: Literal["antenna", "scene"] = "antenna"
    """With "scene" (inverse SAR) the antenna stays at the origin and the objects move."""
    turntable: tuple[Coordinate, Coordinate] = (1.0, 0.0)
    """The x and y of the vertical axis about which a turntable turns the objects."""
