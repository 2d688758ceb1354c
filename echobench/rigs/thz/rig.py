"""The THz rig as the rest of the product sees it."""

import math
from pathlib import Path
from types import MappingProxyType

from echobench.acquire.bench import Bench
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station, role_of
from echobench.instruments.vna import Vna, VnaSettings
from echobench.process.sar.sampling import (
    USUAL_REACH_M,
    alias_free_angle,
    resolution,
    unambiguous_range,
)
from echobench.rigs.rig import Review, Rig
from echobench.rigs.thz.plan import ThzPlan
from echobench.rigs.thz.step import ThzStep

NOMINAL_RANGE_M = 1.0


class ThzRig(Rig[ThzPlan]):
    plan = ThzPlan
    files = Path(__file__).parent
    demo_bench = "sim:thz-case-1"
    # The levelled image finds objects from few points, but only the plain one shows their keys.
    demo_settings = MappingProxyType({"image": "plain"})
    recognizer = "echobench.rigs.thz.recognizer:RECOGNIZER"
    view = "echobench.gui.thz:ThzView"

    def step(self, plan: ThzPlan, station: Station) -> ThzStep:
        return ThzStep(plan, station)

    def review(self, plan: ThzPlan, bench: Bench | None) -> Review:
        sweep, spans = plan.sweep, {"y": plan.aperture.y, "z": plan.aperture.z}
        if bench:
            vna = bench.instruments[role_of(Vna, bench, "network analyser")]
            assert isinstance(vna, VnaSettings)
            vna.check(sweep)
        figures = {
            "range_resolution_m": resolution(sweep.start, sweep.stop, 0, 0).range_m,
            "unambiguous_range_m": unambiguous_range(
                (sweep.stop - sweep.start) / max(sweep.points - 1, 1)
            ),
        }
        warnings = []
        for name, span in spans.items():
            if span.count == 1:
                continue
            length, angle = abs(span.stop - span.start), alias_free_angle(span.step, sweep.stop)
            across = resolution(sweep.start, sweep.stop, length, NOMINAL_RANGE_M).cross_range_m
            figures[f"{name}_resolution_at_1_metre_m"] = across
            figures[f"{name}_alias_free_angle_deg"] = math.degrees(angle)
            if (nearest := length / math.tan(angle)) > NOMINAL_RANGE_M:
                warnings.append(
                    f"the {name} step undersamples objects at the aperture's edge that are nearer "
                    f"than {nearest:.2f} m; a wide band keeps their ghosts weak"
                )
        if (period := figures["unambiguous_range_m"]) < USUAL_REACH_M:
            enough = math.ceil((sweep.points - 1) * USUAL_REACH_M / period) + 1
            warnings.append(
                f"echoes repeat every {period:.2f} m, so `image` and `recognize` may need to be "
                f"given the range; {enough:,} frequencies would reach {USUAL_REACH_M:g} m"
            )
        return Review({k: v for k, v in figures.items() if math.isfinite(v)}, warnings)

    def draw(self, run: Run, png: Path) -> None:
        from echobench.rigs.thz.imaging import image
        from echobench.rigs.thz.pictures import caption, save_projection

        save_projection(image(run), png, caption(run))


RIG = ThzRig()
