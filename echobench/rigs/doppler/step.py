"""Takes the next block from the DAQ's stream, and says whether any time was lost before it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from echobench.acquire.plan import Row
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.rigs.daq import daq_of
from echobench.rigs.doppler.plan import DopplerPlan


class DopplerStep(Step):
    """`first_sample` counts from the DAQ's last start. `gap_s` is 0 where a block follows on from
    the one before, the time lost where it does not, and NaN for the first of a session."""

    def __init__(self, plan: DopplerPlan, station: Station) -> None:
        self._recording, self._clock = plan.recording, station.clock
        self._daq = daq_of(station)
        self._stored_until = math.nan

    def prepare(self) -> Mapping[str, Any]:
        self._rate = self._daq.start_stream(self._recording.sample_rate)
        self._started, self._samples_read = self._clock.now(), 0
        return {"sample_rate_hz": self._rate}

    def measure(self) -> None:
        self._volts = self._daq.read_stream(self._recording.block)
        self._samples_read += self._recording.block

    def collect(self) -> Row:
        first = self._samples_read - self._recording.block
        gap = self._started + first / self._rate - self._stored_until
        self._stored_until = self._started + self._samples_read / self._rate
        # The PC's clock and the DAQ's drift apart, but a new start is never without a gap.
        gap = np.maximum(gap, 1 / self._rate) if first == 0 else gap
        i, *q = self._volts
        iq = i + 1j * (q[0] if q else 0)
        return {"iq": iq, "first_sample": np.array(first), "gap_s": np.array(gap)}
