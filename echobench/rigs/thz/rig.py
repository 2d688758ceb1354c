"""The THz rig as the rest of the product sees it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.checks import DriftCheck, SceneCheck
from echobench.acquire.drift import Drift, Offset, SceneChanged
from echobench.acquire.engine import Hook
from echobench.acquire.parameters import parameters_of
from echobench.acquire.plan import Row
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.process.coherence import LARGEST_JUMP_M, compare_sweeps, remove_offset
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.rigs.rig import Review, Rig
from echobench.rigs.thz.plan import ThzPlan, analyser_of
from echobench.rigs.thz.review import review_sampling
from echobench.rigs.thz.step import ThzStep

LARGEST_CHANGE = 0.03
"""The share of the echoes' energy that may differ, once drift and noise are accounted for."""


def compare_echoes(
    plan: ThzPlan, bench: Bench, before: Sequence[Row], now: Sequence[Row], drift: Drift
) -> Offset | None:
    frequencies, latest = plan.sweep.frequencies, drift.latest
    old, new = (np.array([row["sweeps"] for row in rows]) for rows in (before, now))
    times = np.array([row["time_s"] for row in before])
    match = compare_sweeps(
        remove_offset(old, frequencies, *drift.at(times)),
        remove_offset(new, frequencies, latest.phase_rad, latest.delay_s),
        frequencies,
        analyser_of(bench).delay,
    )
    if not match:
        return None
    if match.change > LARGEST_CHANGE:
        raise SceneChanged(f"the echoes differ by {min(match.change, 1):.0%} of their energy")
    jump_m = abs(match.delay_s) * SPEED_OF_LIGHT / 2
    if jump_m > LARGEST_JUMP_M:
        raise SceneChanged(f"the echoes have shifted by {jump_m * 1e3:.2f} mm in range")
    return Offset(latest.phase_rad + match.phase_rad, latest.delay_s + match.delay_s)


class ThzRig(Rig[ThzPlan]):
    plan = ThzPlan
    files = Path(__file__).parent
    demo_bench = "sim:thz-case-1"
    # The levelled image finds objects from few points, but only the plain one shows their keys.
    demo_settings = MappingProxyType({"image": "plain"})
    recognizer = "echobench.rigs.thz.analysis:RECOGNIZER"
    imager = "echobench.rigs.thz.sar.imaging:image"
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
        compare = partial(compare_echoes, plan, bench)
        return [SceneCheck(compare), DriftCheck(compare)]

    def check_limits(self, plan: ThzPlan, bench: Bench) -> None:
        analyser_of(bench).check(plan.sweep)

    def review(self, plan: ThzPlan, bench: Bench | None) -> Review:
        if bench:
            self.check_limits(plan, bench)
        return review_sampling(plan, bench)


RIG = ThzRig()
