"""The Doppler rig as the rest of the product sees it."""

from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.errors import InputError
from echobench.instruments.nidaq_settings import Radar
from echobench.rigs.daq import wired
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.rigs.doppler.step import DopplerStep
from echobench.rigs.lookup import plan_of
from echobench.rigs.rig import Review, Rig
from echobench.simulators.doppler.settings import Scene
from echobench.units import FREQUENCY

WALKING_FOOT_M_S = 4.0


class DopplerRig(Rig[DopplerPlan]):
    plan = DopplerPlan
    files = Path(__file__).parent
    demo_bench = "sim:doppler"
    recognizer = "echobench.rigs.doppler.analysis:RECOGNIZER"
    view = "echobench.gui.doppler:DopplerView"

    def facts(self, run: Run) -> dict[str, Any]:
        recording = plan_of(run, DopplerPlan).recording
        return {
            "band_hz": [recording.carrier] * 2,
            "sample_rate_hz": recording.sample_rate,
            "duration_s": recording.duration,
        }

    def step(self, plan: DopplerPlan, station: Station) -> DopplerStep:
        return DopplerStep(plan, station)

    def review(self, plan: DopplerPlan, bench: Bench | None) -> Review:
        from echobench.process.doppler.spectra import FRAME, speed_per_bin, working_rate

        rate, carrier = plan.recording.sample_rate, plan.recording.carrier
        if bench:
            wired(Radar, bench)
        if bench and bench.simulation is not None:
            simulated = Scene.parse(bench.simulation.get("doppler", {}), "simulation").carrier
            if abs(simulated / carrier - 1) > 0.01:
                raise InputError(
                    f"the simulated radar's carrier is {FREQUENCY.format(simulated)}: "
                    "give the plan the same, or set carrier under [simulation.doppler]"
                )
        step = speed_per_bin(working_rate(rate, carrier), carrier)
        fastest, warnings = step * FRAME / 2, []
        if fastest < WALKING_FOOT_M_S:
            warnings.append(f"feet faster than {fastest:.1f} m/s will alias: raise sample_rate")
        return Review({"speed_resolution_m/s": step, "fastest_speed_m/s": fastest}, warnings)


RIG = DopplerRig()
