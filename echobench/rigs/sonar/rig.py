"""The sonar rig as the rest of the product sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.checks import SceneCheck
from echobench.acquire.drift import Drift, SceneChanged
from echobench.acquire.engine import Hook
from echobench.acquire.plan import Row
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.instruments.nidaq_settings import Microphone, Speaker
from echobench.process.sonar.chirp import blind_s, separation_m
from echobench.rigs.daq import wired
from echobench.rigs.lookup import plan_of
from echobench.rigs.rig import Review, Rig
from echobench.rigs.sonar.plan import RECORDINGS, SonarPlan
from echobench.rigs.sonar.step import SonarStep


class SonarRig(Rig[SonarPlan]):
    plan = SonarPlan
    files = Path(__file__).parent
    demo_bench = "sim:sonar"
    recognizer = "echobench.rigs.sonar.analysis:RECOGNIZER"
    view = "echobench.gui.sonar:SonarView"

    def facts(self, run: Run) -> dict[str, Any]:
        plan = plan_of(run, SonarPlan)
        band = sorted([plan.chirp.start, plan.chirp.stop])
        return {"band_hz": band, "chirp_s": plan.chirp.duration, "reach_m": plan.listen.range}

    def step(self, plan: SonarPlan, station: Station) -> SonarStep:
        return SonarStep(plan, station)

    def hooks(self, plan: SonarPlan, bench: Bench, settings: Mapping[str, Any]) -> list[Hook]:
        sonar = plan.sonar._replace(rate_hz=settings.get("sample_rate_hz", plan.listen.rate))

        def compare(before: Sequence[Row], now: Sequence[Row], drift: Drift) -> None:
            from echobench.process.sonar.change import describe_change

            old, new = ([row[RECORDINGS] for row in rows] for rows in (before, now))
            if change := describe_change(old, new, sonar):
                raise SceneChanged(change)

        return [SceneCheck(compare)]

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
