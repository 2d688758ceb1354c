"""What the ToF rig asks of a depth camera. Another camera needs only these three methods."""

import math
from abc import abstractmethod
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from echobench.instruments.device import Device, DeviceSettings
from echobench.model import Angle, Duration, Model

INVALID, SATURATED, DOUBTFUL = 1, 2, 4
"""The bits of a pixel's flags. A saturated pixel is invalid too; a doubtful one has a value."""


class Frame(NamedTuple):
    distance_mm: NDArray[np.uint16]
    """Radial, (rows, columns). It is 0 where the pixel is invalid."""
    amplitude: NDArray[np.uint16]
    """In the camera's counts, which grow with the shutter."""
    flags: NDArray[np.uint8]
    shutter_s: float
    """As the camera reports it for this frame."""
    number: int
    """The camera's own count, modulo 2^32."""
    time_s: float
    """On the camera's own clock."""


class LensCalibration(Model):
    """OpenCV's camera model, as `echobench calibrate` prints it."""

    focal_px: tuple[PositiveFloat, PositiveFloat]
    """The focal lengths fx and fy, in pixels."""
    centre_px: tuple[float, float]
    """Column, then row."""
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2, k3."""


class CameraSettings(DeviceSettings):
    longest_shutter: Duration = Field(10e-3, ge=1e-4, le=1)
    """No plan may ask for more, and an automatic shutter stays within it."""
    field_of_view: Angle = Field(math.radians(60), gt=0, lt=3)
    """From left to right. It stands in for a calibration."""
    lens: LensCalibration | None = None


CameraSettingsT = TypeVar("CameraSettingsT", bound=CameraSettings)


class DepthCamera(Device[CameraSettingsT]):
    Settings: ClassVar[type[DeviceSettings]] = CameraSettings

    @abstractmethod
    def start(self, shutter_s: float) -> None:
        """Begin a stream, in which no frame is older than this call."""

    @abstractmethod
    def grab(self) -> Frame:
        """The next frame. Raises Glitch if one was lost, or has another shutter."""

    @abstractmethod
    def make_safe(self) -> None:
        """End the stream, and leave the camera's settings as they were found."""
