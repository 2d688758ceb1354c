"""I and Q from run files and arrays, cut into the segments that a model knows."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.runfile.reader import Indices, Run
from echobench.classify.dataset import Dataset
from echobench.classify.stored import Stored
from echobench.errors import InputError
from echobench.process.doppler import spectra
from echobench.process.doppler.one_output import as_two_outputs, output_direction, sole_output
from echobench.process.doppler.spectra import FRAME, FRAMES, SEGMENT, X_BAND_HZ, Complex
from echobench.process.numerics import slices
from echobench.rigs.daq import sample_rate_of
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.rigs.lookup import plan_of

SEGMENT_S = 2.048
SHORTEST = 2 * FRAME
AUDIO_HZ = 8000.0
BATCH = 64
BLOCKS_AT_ONCE = 64


def is_iq(data: Dataset) -> bool:
    """Whether it is samples, from two outputs or one, and not maps."""
    return bool(np.iscomplexobj(data.signals[0]) or data.signals[0].ndim == 1)


def direction_of(pieces: Iterable[Complex], rate_hz: float, carrier_hz: float) -> complex | None:
    """`output_direction` of a recording at its own rate."""
    rate = spectra.working_rate(rate_hz, carrier_hz)
    return output_direction((spectra.resample(each, rate_hz, rate) for each in pieces), rate)


def as_signals(data: Dataset) -> Dataset:
    """One row of complex samples to an example, with a rate and a carrier (0 where not known)."""
    signals = data.signals
    if isinstance(signals, np.ndarray):
        if signals.shape[1:] == (FRAME, FRAMES):
            signals = signals.transpose(0, 2, 1)
        elif signals.ndim != 2 and signals.shape[1:] != (FRAMES, FRAME):
            raise InputError(
                f"I/Q must be (N, samples) or (N, 128, 32), not {signals.shape}: reshape it"
            )
        signals = np.ascontiguousarray(signals, np.complex64).reshape(len(data), -1)
    for number, signal in enumerate(signals):
        if len(signal) < SHORTEST:
            raise InputError(
                f"signal {number} has {len(signal)} samples, under {SHORTEST}: leave it out"
            )
        if not np.isfinite(signal).all():
            raise InputError(f"signal {number} holds values that are not finite: leave it out")
    known = {name: _hertz(data, name) for name in ("sample_rate_hz", "carrier_hz")}
    return Dataset(signals, data.labels, data.groups, data.simulated, {**data.extras, **known})


def _hertz(data: Dataset, name: str) -> NDArray[np.float64]:
    values = data.extras.get(name, np.zeros(len(data)))
    if values.ndim > 1 or values.dtype.kind not in "iuf":
        raise InputError(f"{name} must be one number, or one to a signal")
    low, high = (10, 1e6) if name == "sample_rate_hz" else (1e8, 1e12)
    if not ((values == 0) | ((values >= low) & (values <= high))).all():
        raise InputError(f"{name} must be from {low:g} to {high:g}: give it in Hz")
    return values.astype(float)


@dataclass(frozen=True)
class Grid(Stored, kind="doppler.grid"):
    """A model's segments. A rate or a carrier of 0 is one that its training data did not state."""

    samples: int = SEGMENT
    rate_hz: float = 0.0
    carrier_hz: float = 0.0

    @classmethod
    def suited_to(cls, data: Dataset) -> Self:
        rates, carriers = data.extras["sample_rate_hz"], data.extras["carrier_hz"]
        lengths = np.array([len(signal) for signal in data.signals], float)
        rate, carrier = (float(min(each[each > 0], default=0)) for each in (rates, carriers))
        if carrier or rate >= AUDIO_HZ:
            rate = spectra.working_rate(rate, carrier or X_BAND_HZ)
        lengths[rates > 0] *= rate / rates[rates > 0]
        usual = max(round(SEGMENT_S * rate), 2 * SHORTEST) if rate else SEGMENT
        shortest = max(int(lengths.min()), SHORTEST)
        return cls(shortest if shortest <= 2 * usual else usual, rate, carrier)

    def fit_to(self, rate_hz: float, carrier_hz: float) -> tuple[float, int]:
        """The rate that gives such a signal the model's speed to a bin, and a segment's length."""
        if not (rate_hz and self.rate_hz):
            return rate_hz and spectra.working_rate(rate_hz, carrier_hz or X_BAND_HZ), self.samples
        scale = carrier_hz / self.carrier_hz if carrier_hz and self.carrier_hz else 1.0
        return self.rate_hz * scale, max(round(self.samples * scale), SHORTEST)

    def batches(self, data: Dataset) -> Iterator[tuple[NDArray[np.intp], Complex]]:
        """The example that each segment is from, and the (segment, sample) themselves."""
        for _, alike in groupby(self._segments(data), key=lambda pair: len(pair[1])):
            while batch := list(islice(alike, BATCH)):
                yield np.array([row for row, _ in batch]), np.array([each for _, each in batch])

    def _segments(self, data: Dataset) -> Iterator[tuple[int, Complex]]:
        facts = (data.extras[name].tolist() for name in ("sample_rate_hz", "carrier_hz"))
        for row, (signal, own_rate, carrier) in enumerate(zip(data.signals, *facts, strict=True)):
            rate, length = self.fit_to(own_rate, carrier)
            signal = spectra.resample(signal, own_rate, rate) if rate else signal
            if len(signal) < 0.9 * length:
                needed = f"{length / rate:.3g} s" if rate else f"{length} samples"
                raise InputError(
                    f"signal {row}, of {data.groups[row] or 'no group'}, is too short: "
                    f"the model needs {needed}. Leave it out"
                )
            spare = max(len(signal) - length, 0)
            starts = np.linspace(0, spare, 1 + round(spare / length)).astype(int)
            segments = np.array([signal[start : start + length] for start in starts], np.complex64)
            for segment in as_two_outputs(segments, rate):
                yield row, segment


class Piece(NamedTuple):
    """Samples with no gap among them."""

    iq: Complex
    start_s: float
    """In recorded time, which stands still during a gap."""
    gap_s: float
    """Lost before it: 0 if it follows on from the last piece, NaN if that is not known."""


class RunReader:
    """Reads a run, or the runs of a stream in turn, and finds where samples are lost.

    If the radar has one output, in whichever channels, the pieces hold it as I, with a Q of zero.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.plan = run, plan_of(run, DopplerPlan)
        self.rate_hz = sample_rate_of(run)
        self._earlier_blocks, self._last = 0, (-2, -1, -math.inf)
        self.direction = self._find_direction()

    def go_on_with(self, run: Run) -> None:
        if plan_of(run, DopplerPlan).recording != self.plan.recording:
            raise InputError(
                f"{run.path} was recorded with other settings than {self.run.path}: move it out"
            )
        done = max(self._last[0] + 1, 0)
        self.run, self._earlier_blocks, self._last = run, done, (*self._last[:2], -math.inf)
        self.direction = self._find_direction()

    def _find_direction(self) -> complex | None:
        """From what is recorded so far. A bench with one output needs none: its Q is zero."""
        points = self.run.intact()
        parts = (points[part] for part in slices(len(points), BLOCKS_AT_ONCE))
        stretches = (self.run.read("iq", rows).ravel() for rows in parts)
        return direction_of(stretches, self.rate_hz, self.plan.recording.carrier)

    def pieces(self, points: Indices) -> Iterator[Piece]:
        block = self.plan.recording.block
        for first in range(0, len(points), BLOCKS_AT_ONCE):
            rows = points[first : first + BLOCKS_AT_ONCE]
            names = "iq", "first_sample", "gap_s", "time_s"
            iq, counts, gaps, times = (self.run.read(name, rows) for name in names)
            numbers = rows + self._earlier_blocks
            last_number, last_count, last_time = self._last
            follows = (gaps == 0) & (np.diff(numbers, prepend=last_number) == 1)
            follows &= np.diff(counts, prepend=last_count) == block
            # A damaged block that was measured again is later than the block that follows it.
            follows &= np.diff(times, prepend=last_time) >= 0
            self._last = numbers[-1], counts[-1], times[-1]
            lost = np.where(follows, 0, np.where(gaps > 0, gaps, np.nan))
            starts = np.union1d([0], np.flatnonzero(~follows))
            for start, part in zip(starts, np.split(iq, starts[1:]), strict=True):
                start_s = float(numbers[start] * block / self.rate_hz)
                yield Piece(sole_output(part.ravel(), self.direction), start_s, float(lost[start]))
