"""The THz rig as the rest of the product sees it."""

from pathlib import Path
from types import MappingProxyType

from echobench.acquire.bench import Bench
from echobench.acquire.station import Station, role_of
from echobench.instruments.vna import Vna, VnaSettings
from echobench.rigs.rig import Review, Rig
from echobench.rigs.thz.plan import ThzPlan
from echobench.rigs.thz.review import review_sampling
from echobench.rigs.thz.step import ThzStep


class ThzRig(Rig[ThzPlan]):
    plan = ThzPlan
    files = Path(__file__).parent
    demo_bench = "sim:thz-case-1"
    # The levelled image finds objects from few points, but only the plain one shows their keys.
    demo_settings = MappingProxyType({"image": "plain"})
    recognizer = "echobench.rigs.thz.analysis:RECOGNIZER"
    imager = "echobench.rigs.thz.sar.imaging:image"
    view = "echobench.gui.thz:ThzView"

    def step(self, plan: ThzPlan, station: Station) -> ThzStep:
        return ThzStep(plan, station)

    def check_limits(self, plan: ThzPlan, bench: Bench) -> None:
        vna = bench.instruments[role_of(Vna, bench, "network analyser")]
        assert isinstance(vna, VnaSettings)
        vna.check(plan.sweep)

    def review(self, plan: ThzPlan, bench: Bench | None) -> Review:
        if bench:
            self.check_limits(plan, bench)
        return review_sampling(plan, bench)


RIG = ThzRig()
