"""The time-of-flight rig as the rest of the product sees it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.checks import SceneCheck
from echobench.acquire.drift import Drift, SceneChanged
from echobench.acquire.engine import Hook
from echobench.acquire.plan import Row
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station, role_of
from echobench.errors import InputError
from echobench.instruments.depth import INVALID, CameraSettings, DepthCamera
from echobench.rigs.lookup import plan_of
from echobench.rigs.rig import Review, Rig
from echobench.rigs.tof.plan import TofPlan
from echobench.rigs.tof.step import KIND, NewestFrame, TofStep
from echobench.units import DURATION


def camera_of(bench: Bench) -> CameraSettings:
    camera = bench.instruments[role_of(DepthCamera, bench, KIND)]
    assert isinstance(camera, CameraSettings)
    return camera


def compare_frames(plan: TofPlan, before: Sequence[Row], now: Sequence[Row], drift: Drift) -> None:
    from echobench.process.tof.change import Frames, describe_change

    def frames(rows: Sequence[Row]) -> Frames:
        joined = {name: np.concatenate([row[name] for row in rows]) for name in plan.columns()}
        valid = joined["flags"] & INVALID == 0
        return Frames(joined["distance_mm"], joined["amplitude"], valid, joined["shutter_s"])

    region = plan.interest.within(plan.stored).slices
    if change := describe_change(frames(before), frames(now), region):
        raise SceneChanged(change)


class TofRig(Rig[TofPlan]):
    plan = TofPlan
    files = Path(__file__).parent
    demo_bench = "sim:tof"
    recognizer = "echobench.rigs.tof.analysis:RECOGNIZER"
    view = "echobench.gui.tof:TofView"

    def facts(self, run: Run) -> dict[str, Any]:
        plan = plan_of(run, TofPlan)
        return {"frames": plan.frames, "pixels": str(plan.stored), "shutter_s": plan.shutter}

    def step(self, plan: TofPlan, station: Station) -> TofStep:
        return TofStep(plan, station)

    def preview_step(self, plan: TofPlan, station: Station) -> TofStep:
        return NewestFrame(plan, station)

    def hooks(self, plan: TofPlan, bench: Bench, settings: Mapping[str, Any]) -> list[Hook]:
        return [SceneCheck(partial(compare_frames, plan))]

    def review(self, plan: TofPlan, bench: Bench | None) -> Review:
        warnings = []
        if bench:
            camera = camera_of(bench)
            if plan.shutter and plan.shutter > camera.longest_shutter:
                raise InputError(
                    f"the shutter of {DURATION.format(plan.shutter)} is over the bench's "
                    f"longest_shutter of {DURATION.format(camera.longest_shutter)}"
                )
            if camera.lens is None and bench.simulation is None:
                warnings.append(
                    "the lens is taken to have no distortion: see `echobench calibrate`"
                )
        if plan.on_stages and plan.block < min(5, plan.frames):
            warnings.append("reading the stages so often may lose frames: take a round number")
        return Review({"frames": plan.frames}, warnings)


RIG = TofRig()
