"""A fifth rig. Limits, recovery, resuming, replay and campaigns come with the engine."""

from pathlib import Path
from typing import Literal

import numpy as np

from beam_profile.voltmeter import Voltmeter
from echobench.acquire.aperture import Aperture
from echobench.acquire.bench import Bench
from echobench.acquire.plan import Column, Plan, Row
from echobench.acquire.station import Station, role_of
from echobench.acquire.step import Step
from echobench.rigs.lookup import device_of
from echobench.rigs.rig import Review, Rig


class BeamPlan(Plan):
    rig: Literal["beam"] = "beam"
    aperture: Aperture

    def path(self) -> dict[str, np.ndarray]:
        return self.aperture.path()

    def columns(self) -> dict[str, Column]:
        return {"detector_v": Column({}, float, "V")}

    @property
    def settle(self) -> float:
        return self.aperture.settle

    @property
    def dwell(self) -> float:
        return 0.2


class BeamStep(Step):
    def __init__(self, meter: Voltmeter) -> None:
        self.meter = meter

    def prepare(self) -> dict[str, float]:
        return {}

    def measure(self) -> None:
        self.volts = self.meter.read()

    def collect(self) -> Row:
        return {"detector_v": np.array(self.volts)}


class BeamRig(Rig[BeamPlan]):
    plan = BeamPlan
    files = Path(__file__).parent
    recognizer = "beam_profile.analysis:RECOGNIZER"

    def step(self, plan: BeamPlan, station: Station) -> BeamStep:
        return BeamStep(device_of(Voltmeter, station, "voltmeter"))

    def review(self, plan: BeamPlan, bench: Bench | None) -> Review:
        if bench:
            role_of(Voltmeter, bench, "voltmeter")
        return Review({"pitch_m": plan.aperture.y.step})


RIG = BeamRig()
