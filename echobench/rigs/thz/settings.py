"""The settings of `recognize` for SAR runs. A form can be made from them without loading more."""

from typing import Literal

from pydantic import Field

from echobench.model import Length, Level
from echobench.process.sar.settings import ImageSettings


class ThzSettings(ImageSettings):
    """The image's settings, and those of the search."""

    autofocus: bool = False
    """Find the sign and the delay from the sharpest plane, and take off the mean sweep."""
    image: Literal["levelled", "plain"] = "levelled"
    """The volume that is shown, and that the paper's chain searches. Plain is that of `image`.
    In a material, the levelled one is that with the surface taken out."""
    origin: tuple[Length, Length, Length] = (0.0, 0.0, 0.0)
    """Where the bench's origin lies in the room. Objects then get `room_m` too."""
    threshold: Level = Field(4.0, ge=0, le=100)
    """The paper's chain: how far over the noise floor the image begins."""
    radius: Length = Field(9e-3, gt=0, le=1)
    """The paper's chain: the distance within which keypoints are neighbours."""
    least_points: int = Field(10, ge=1, le=10_000)
    """The paper's chain: the neighbours that make a keypoint the core of a cluster."""

    @property
    def imaging(self) -> ImageSettings:
        given = self.model_fields_set & ImageSettings.model_fields.keys()
        return ImageSettings(**{name: getattr(self, name) for name in given})
