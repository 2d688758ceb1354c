"""The sonar rig as the rest of the product sees it."""

from pathlib import Path

from echobench.acquire.bench import Bench
from echobench.acquire.station import Station
from echobench.instruments.nidaq_settings import Microphone, Speaker
from echobench.process.sonar.chirp import blind_s, separation_m
from echobench.rigs.daq import wired
from echobench.rigs.rig import Review, Rig
from echobench.rigs.sonar.plan import SonarPlan
from echobench.rigs.sonar.step import SonarStep


class SonarRig(Rig[SonarPlan]):
    plan = SonarPlan
    files = Path(__file__).parent
    demo_bench = "sim:sonar"
    recognizer = "echobench.rigs.sonar.analysis:RECOGNIZER"
    view = "echobench.gui.sonar:SonarView"

    def step(self, plan: SonarPlan, station: Station) -> SonarStep:
        return SonarStep(plan, station)

    def review(self, plan: SonarPlan, bench: Bench | None) -> Review:
        if bench:
            wired(Speaker, bench).check(-plan.chirp.amplitude, plan.chirp.amplitude)
        sonar = plan.sonar
        figures = {
            "range_resolution_m": sonar.speed_m_per_s / 2 / sonar.sweep.bandwidth_hz,
            "target_separation_m": separation_m(sonar),
            "nearest_range_m": float(sonar.range_at(blind_s(sonar))),
            "farthest_range_m": plan.listen.range,
        }
        warnings = []
        if figures["nearest_range_m"] >= plan.listen.range:
            warnings.append("the recording ends before any echo is clear of the chirp itself")
        if bench and not wired(Microphone, bench).delay:
            warnings.append("ranges include the system delay: measure it with `sonar-delay`")
        return Review(figures, warnings)


RIG = SonarRig()
