"""Takes the frames of one point, from a stream that runs on between points."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from echobench.acquire.plan import Row
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.instruments.depth import SATURATED, DepthCamera, Frame
from echobench.instruments.errors import InstrumentError
from echobench.rigs.lookup import device_of
from echobench.rigs.tof.plan import TofPlan

KIND = "depth camera"
SHUTTERS_TRIED = 8
HEADROOM = 0.8
"""Of the first shutter at which nothing saturates, since noise saturates a pixel now and then."""


class TofStep(Step):
    def __init__(self, plan: TofPlan, station: Station) -> None:
        self._plan, self._motion, self._shutter = plan, station.motion, plan.shutter
        self._camera = device_of(DepthCamera, station, KIND)
        self._streaming = False

    def prepare(self) -> Mapping[str, Any]:
        """One frame shows that the camera takes the shutter, before anything moves or is stored."""
        self._fresh(self._shutter or self._camera.settings.longest_shutter)
        self._camera.make_safe()
        self._streaming = False
        return {"shutter_s": self._plan.shutter or "automatic"}

    def measure(self) -> None:
        if not self._streaming:
            self._motion.wait(self._plan.stage_settle * self._plan.on_stages)
            self._shutter = self._shutter or self._choose_shutter()
            self._camera.start(self._shutter)
        # Anything that interrupts a point starts a new stream, with no frame from before.
        self._streaming, self._frames = False, []
        for _ in range(self._plan.block):
            self._motion.wait(0)
            self._frames.append(self._grab())
        self._streaming = True

    def collect(self) -> Row:
        columns = map(np.array, zip(*self._frames, strict=True))
        row = dict(zip(self._plan.columns(), columns, strict=True))
        window = (slice(None), *self._plan.stored.slices)
        return {name: each[window] if each.ndim == 3 else each for name, each in row.items()}

    def _choose_shutter(self) -> float:
        shutter: float = self._camera.settings.longest_shutter
        for _ in range(SHUTTERS_TRIED):
            flags = self._fresh(shutter).flags[self._plan.interest.slices]
            if not (flags & SATURATED).any():
                break
            shutter /= 2
        return max(round(HEADROOM * shutter, 6), 1e-6)

    def _fresh(self, shutter: float) -> Frame:
        self._camera.start(max(shutter, 1e-6))
        return self._grab()

    def _grab(self) -> Frame:
        frame = self._camera.grab()
        if (shape := frame.flags.shape) != self._plan.resolution:
            cause = f"sends frames of another size: put resolution = {list(shape)} in the plan"
            raise InstrumentError(self._camera.role, cause)
        return frame


class NewestFrame(TofStep):
    """For a viewer that is slower than the stream."""

    def measure(self) -> None:
        self._shutter = self._shutter or self._choose_shutter()
        self._frames = [self._fresh(self._shutter)]
