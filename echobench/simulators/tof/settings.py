"""The `[simulation.tof]` table of a bench."""

from typing import Literal

from pydantic import Field

from echobench.model import Angle, Frequency, Length, Model

Board = Literal["iron", "fir", "plywood", "plastic", "polystyrene", "reflective"]
Fabric = Literal["white-fabric", "dark-fabric"]
Material = Literal[Board, Fabric, "aluminium", "glass", "wall", "checkerboard"]


class Panel(Model):
    material: Material = "plywood"
    specimen: int = Field(0, ge=0)
    """Which one of its kind it is. This fixes its reflectance, gloss, roughness and pattern."""
    distance: Length = Field(1.0, ge=0.1, le=10)
    """Of its centre, along the optical axis. The first panel rides on the bench's x axis."""
    angle: Angle = Field(0.0, gt=-1.5, lt=1.5)
    """About the vertical. The first panel rides on the bench's rotation axis."""
    tilt: Angle = Field(0.0, gt=-1.5, lt=1.5)
    """About its own horizontal."""
    offset: tuple[Length, Length] = (0.0, 0.0)
    """Of its centre: to the right in the picture, and up."""
    size: tuple[Length, Length] = (0.6, 0.6)
    """Its width and height."""


class Scene(Model):
    camera: Literal["o3d303", "fotonic-e70"] = "o3d303"
    """Whose size, lens and noise the frames have. The wire is always the O3D's."""
    panels: tuple[Panel, ...] = Field((Panel(),), max_length=64)
    wall: Length = Field(2.5, gt=0.1, le=20)
    """How far away the wall behind the panels is."""
    ambient: float = Field(0.3, ge=0, le=1000)
    """Steady light, as a multiple of the camera's own light at 1 m."""
    frame_rate: Frequency = Field(30.0, ge=0.1, le=100)
    trigger: Literal["free", "software"] | None = None
    """Unless given, the camera runs free in real time and waits for triggers in instant time."""
