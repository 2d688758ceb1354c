"""The time-of-flight rig as the rest of the product sees it."""

from pathlib import Path

from echobench.acquire.bench import Bench
from echobench.acquire.station import Station, role_of
from echobench.errors import InputError
from echobench.instruments.depth import CameraSettings, DepthCamera
from echobench.rigs.rig import Review, Rig
from echobench.rigs.tof.plan import TofPlan
from echobench.rigs.tof.step import KIND, TofStep
from echobench.units import DURATION


def camera_of(bench: Bench) -> CameraSettings:
    camera = bench.instruments[role_of(DepthCamera, bench, KIND)]
    assert isinstance(camera, CameraSettings)
    return camera


class TofRig(Rig[TofPlan]):
    plan = TofPlan
    files = Path(__file__).parent
    demo_bench = "sim:tof"
    recognizer = "echobench.rigs.tof.analysis:RECOGNIZER"
    view = "echobench.gui.tof:TofView"

    def step(self, plan: TofPlan, station: Station) -> TofStep:
        return TofStep(plan, station)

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
