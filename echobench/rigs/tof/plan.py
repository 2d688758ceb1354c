"""The plan of a recording: so many frames of one scene, at one shutter."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from echobench.acquire.bench import Bench
from echobench.acquire.plan import Column, Plan
from echobench.errors import InputError
from echobench.model import Angle, Duration, Frequency, Length, Model

Pixel = Annotated[int, Field(ge=0, le=4096)]
Pixels = Annotated[int, Field(ge=1, le=4096)]
PAPER_REGION = 20, 25
LARGEST_BLOCK = 30


class Region(Model):
    """A rectangle of pixels. Rows count down and columns to the right, from 0."""

    top: Pixel
    left: Pixel
    height: Pixels
    width: Pixels

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def within(self, other: "Region") -> "Region":
        """The same pixels, counted from the corner of `other`."""
        top, left = self.top - other.top, self.left - other.left
        if not (0 <= top <= other.height - self.height and 0 <= left <= other.width - self.width):
            raise InputError(f"the region ({self}) reaches outside the pixels there are ({other})")
        return self.model_copy(update={"top": top, "left": left})

    def __str__(self) -> str:
        bottom, right = self.top + self.height - 1, self.left + self.width - 1
        return f"rows {self.top} to {bottom}, columns {self.left} to {right}"


class TofPlan(Plan):
    """A recording of a depth camera's frames."""

    rig: Literal["tof"] = "tof"
    frames: int = Field(300, ge=1, le=10_000_000, strict=True)
    """How many frames are recorded."""
    shutter: Duration | None = Field(None, ge=1e-6, le=1)
    """Left out, it is the longest that keeps the region clear of saturation."""
    region: Region | None = None
    """Where the labelled material is. Left out, it is the 20 x 25 pixels in the middle."""
    store: Literal["frame", "region"] = "frame"
    """Whether whole frames are stored, or only the region."""
    active_brightness: bool = True
    """Whether analysis leaves out dim and doubtful readings. They are stored either way."""
    distance: Length | None = Field(None, gt=0)
    """Where a panel was put by hand. On stages, [hold] says it."""
    angle: Angle | None = None
    """The angle at which a panel was put by hand."""
    resolution: tuple[Pixels, Pixels] = (132, 176)
    """The rows and columns of the camera's frames."""
    frame_rate: Frequency = Field(30.0, gt=0)
    """As the camera is set. It serves only to estimate the time."""
    stage_settle: Duration = Field(0.5, ge=0, le=600)
    """The wait between a move and the first frame."""

    @model_validator(mode="after")
    def _in_view(self) -> Self:
        self.interest.within(self.frame)
        return self

    @property
    def frame(self) -> Region:
        return Region(top=0, left=0, height=self.resolution[0], width=self.resolution[1])

    @property
    def interest(self) -> Region:
        rows, columns = self.resolution
        height, width = map(min, PAPER_REGION, self.resolution)
        top, left = (rows - height) // 2, (columns - width) // 2
        return self.region or Region(top=top, left=left, height=height, width=width)

    @property
    def stored(self) -> Region:
        return self.frame if self.store == "frame" else self.interest

    @property
    def pose(self) -> tuple[float, float]:
        """The panel's distance and angle as planned, or 0."""
        return self.distance or self.hold.x or 0.0, self.angle or self.hold.rotation or 0.0

    @property
    def on_stages(self) -> bool:
        return bool(self.hold.model_dump(exclude_none=True))

    @property
    def block(self) -> int:
        """Frames to a point. Stages are read at each point, which takes longer than a frame."""
        largest = LARGEST_BLOCK if self.on_stages else 1
        return max(size for size in range(1, largest + 1) if self.frames % size == 0)

    def path(self) -> dict[str, NDArray[np.float64]]:
        return {"x": np.full(self.frames // self.block, self.hold.x or 0.0)}

    def coordinates(self) -> dict[str, NDArray[np.float64] | float]:
        return {**self.hold.model_dump(exclude_none=True), **self.path()}

    def duration(self, bench: Bench | None) -> float:
        if bench and bench.axes.x and self.hold.x is None:
            raise InputError("say where the bench's x axis stands, under [hold]")
        return super().duration(bench)

    def columns(self) -> dict[str, Column]:
        each = {"frame": self.block}
        image = each | {"row": self.stored.height, "column": self.stored.width}
        return {
            "distance_mm": Column(image, "<u2", "mm"),
            "amplitude": Column(image, "<u2"),
            "flags": Column(image, "u1"),
            "shutter_s": Column(each, "<f8", "s"),
            "frame_number": Column(each, "<u4"),
            "frame_time_s": Column(each, "<f8", "s"),
        }

    @property
    def settle(self) -> float:
        return 0.0

    @property
    def dwell(self) -> float:
        return self.block / self.frame_rate
