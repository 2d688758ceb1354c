"""The sonar rig as the rest of the product sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.plan import Row
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station, role_of
from echobench.acquire.step import Step
from echobench.errors import InputError
from echobench.instruments.nidaq import NiDaq
from echobench.instruments.nidaq_settings import Microphone, NiDaqSettings, Speaker
from echobench.process.sonar.echoes import blind_s, separation_m
from echobench.rigs.rig import Review, Rig
from echobench.rigs.sonar.plan import RECORDINGS, SonarPlan


def transducers(bench: Bench) -> tuple[Speaker, Microphone]:
    daq = bench.instruments[role := role_of(NiDaq, bench, "DAQ")]
    assert isinstance(daq, NiDaqSettings)
    if not (daq.speaker and daq.microphone):
        raise InputError(
            f"a sonar needs [instruments.{role}.speaker] and [instruments.{role}.microphone]"
        )
    return daq.speaker, daq.microphone


class SonarStep(Step):
    def __init__(self, plan: SonarPlan, station: Station) -> None:
        self._plan = plan
        self._daq = station.of_kind(NiDaq)[role_of(NiDaq, station.bench, "DAQ")]

    def prepare(self) -> Mapping[str, Any]:
        plan, chirp = self._plan, self._plan.chirp
        # With room for the DAQ to choose a higher rate.
        longest = round(1.05 * chirp.duration * plan.listen.rate) + 1
        rates = self._daq.prepare_pings(plan.listen.rate, longest, plan.samples)
        self._daq.load_chirp(chirp.amplitude * chirp.sweep.waveform(rates.output))
        return {"output_rate_hz": rates.output, "sample_rate_hz": rates.input}

    def measure(self) -> None:
        self._recording = self._daq.ping()

    def collect(self) -> Row:
        return {RECORDINGS: self._recording}


class SonarRig(Rig[SonarPlan]):
    plan = SonarPlan
    files = Path(__file__).parent
    demo_bench = "sim:sonar"
    recognizer = "echobench.rigs.sonar.recognizer:RECOGNIZER"
    view = "echobench.gui.sonar:SonarView"

    def step(self, plan: SonarPlan, station: Station) -> SonarStep:
        return SonarStep(plan, station)

    def review(self, plan: SonarPlan, bench: Bench | None) -> Review:
        if bench:
            transducers(bench)[0].check(-plan.chirp.amplitude, plan.chirp.amplitude)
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
        if bench and not transducers(bench)[1].delay:
            warnings.append("ranges include the system delay: measure it with `sonar-delay`")
        return Review(figures, warnings)

    def draw(self, run: Run, png: Path) -> None:
        from echobench.rigs.sonar.recognizer import RECOGNIZER

        RECOGNIZER.draw_run(run, png)


RIG = SonarRig()
