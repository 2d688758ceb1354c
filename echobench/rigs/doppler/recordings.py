"""Reads the I and Q in run files, stretch by unbroken stretch."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from echobench.acquire.runfile.reader import Indices, Run
from echobench.errors import InputError
from echobench.process.doppler.spectra import Complex
from echobench.rigs.daq import sample_rate_of
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.rigs.lookup import plan_of

BLOCKS_AT_ONCE = 64


class Piece(NamedTuple):
    """Samples with no gap among them."""

    iq: Complex
    start_s: float
    """In recorded time, which stands still during a gap."""
    gap_s: float
    """Lost before it: 0 if it follows on from the last piece, NaN if that is not known."""


class RunReader:
    """Reads a run, or the runs of a stream in turn, and finds where samples are lost."""

    def __init__(self, run: Run) -> None:
        self.run, self.plan = run, plan_of(run, DopplerPlan)
        self.rate_hz = sample_rate_of(run)
        self._earlier_blocks, self._last = 0, (-2, -1, -math.inf)

    def go_on_with(self, run: Run) -> None:
        if plan_of(run, DopplerPlan).recording != self.plan.recording:
            raise InputError(f"{run.path} was recorded with other settings than {self.run.path}")
        done = max(self._last[0] + 1, 0)
        self.run, self._earlier_blocks, self._last = run, done, (*self._last[:2], -math.inf)

    def pieces(self, points: Indices) -> Iterator[Piece]:
        block = self.plan.recording.block
        for first in range(0, len(points), BLOCKS_AT_ONCE):
            rows = points[first : first + BLOCKS_AT_ONCE]
            iq, counts, gaps, times = (
                self.run.read(name, rows) for name in ("iq", "first_sample", "gap_s", "time_s")
            )
            numbers = rows + self._earlier_blocks
            # A damaged block that was measured again is later than the block that follows it.
            steps = [
                np.diff(now, prepend=last)
                for now, last in zip((numbers, counts, times), self._last, strict=True)
            ]
            follows = (steps[0] == 1) & (steps[1] == block) & (steps[2] >= 0) & (gaps == 0)
            self._last = numbers[-1], counts[-1], times[-1]
            lost = np.where(follows, 0, np.where(gaps > 0, gaps, np.nan))
            starts = np.union1d([0], np.flatnonzero(~follows))
            for start, part in zip(starts, np.split(iq, starts[1:]), strict=True):
                start_s = float(numbers[start] * block / self.rate_hz)
                yield Piece(part.ravel(), start_s, float(lost[start]))
