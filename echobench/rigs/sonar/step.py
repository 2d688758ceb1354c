"""Plays one chirp and records its echoes."""

from collections.abc import Mapping
from typing import Any

from echobench.acquire.plan import Row
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.rigs.daq import daq_of
from echobench.rigs.sonar.plan import RECORDINGS, SonarPlan


class SonarStep(Step):
    def __init__(self, plan: SonarPlan, station: Station) -> None:
        self._plan, self._daq = plan, daq_of(station)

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
