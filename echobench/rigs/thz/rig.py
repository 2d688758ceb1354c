"""The THz rig as the rest of the product sees it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.engine import Hook
from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.rigs.rig import Review, Rig
from echobench.rigs.thz.checks import echo_checks
from echobench.rigs.thz.plan import ThzPlan, analyser_of
from echobench.rigs.thz.review import review_sampling
from echobench.rigs.thz.step import ThzStep
from echobench.rigs.thz.survey.kept import SurveyCheck


class ThzRig(Rig[ThzPlan]):
    plan = ThzPlan
    files = Path(__file__).parent
    demo_bench = "sim:thz-case-1"
    # The levelled image finds objects from few points, but only the plain one shows their keys.
    demo_settings = MappingProxyType({"image": "plain"})
    recognizer = "echobench.rigs.thz.analysis:RECOGNIZER"
    imager = "echobench.rigs.thz.sar.imaging:image"
    unfocused = "echobench.rigs.thz.sar.unfocused:in_place_of_an_image"
    view = "echobench.gui.thz:ThzView"
    fact_arrays = ("frequencies_hz",)

    def facts(self, run: Run) -> dict[str, Any]:
        frequencies, parameters = run.constant("frequencies_hz"), parameters_of(run).values()
        return {
            "band_hz": [float(frequencies.min()), float(frequencies.max())],
            "frequencies": len(frequencies),
            "parameters": [each.parameter for each in parameters],
            "parameter_names": {each.parameter: each.name for each in parameters if each.name},
        }

    def step(self, plan: ThzPlan, station: Station) -> ThzStep:
        return ThzStep(plan, station)

    def hooks(self, plan: ThzPlan, bench: Bench, settings: Mapping[str, Any]) -> list[Hook]:
        surveyed = [SurveyCheck(analyser_of(bench), plan.sweep)] if plan.survey else []
        return [*surveyed, *echo_checks(plan, bench)]

    def check_limits(self, plan: ThzPlan, bench: Bench) -> None:
        analyser_of(bench).check(plan.sweep)

    def review(self, plan: ThzPlan, bench: Bench | None) -> Review:
        if bench:
            self.check_limits(plan, bench)
        default = analyser_of(bench).default_parameter if bench else "the RF port's reflection"
        measures = [str(each) for each in plan.sweep.parameters or [default]]
        return replace(review_sampling(plan, bench), measures=measures)


RIG = ThzRig()
