"""What the pocket analysers share: S11 and S21, raw, at whole hertz, a segment at a time."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from echobench.errors import InputError
from echobench.instruments.extender import Port
from echobench.instruments.links import Link, SerialLink
from echobench.instruments.vna import Setup, Sweep, Sweeps, Vna, VnaSettings
from echobench.units import FREQUENCY

PARAMETERS = "S11", "S21"
MOST_STRAY_BYTES = 100_000
"""More than the longest reply that a program which was killed can have left behind."""


class PocketSettings(VnaSettings):
    sends_raw_data = True
    band_hz: ClassVar[tuple[float, float]]

    def check(self, sweep: Sweep) -> None:
        low, high = self.band_hz
        if sweep.start < low or sweep.stop > high:
            raise InputError(
                f"the sweep from {FREQUENCY.format(sweep.start)} to {FREQUENCY.format(sweep.stop)} "
                f"is outside the band of a {self.driver}, "
                f"{FREQUENCY.format(low)} to {FREQUENCY.format(high)}"
            )
        if others := [name for name in self.parameters(sweep) if name not in PARAMETERS]:
            raise InputError(f"a {self.driver} measures S11 and S21, and not {others[0]}")
        if sweep.power is not None:
            raise InputError(f"a {self.driver} has no level in dBm: take power out of the plan")
        frequencies_of(sweep)


def whole_share(rate_hz: int, most_hz: float) -> float:
    """The widest bandwidth up to `most_hz` of an analyser that averages readings at this rate."""
    shares = (rate_hz // count for count in range(1, rate_hz + 1) if rate_hz % count == 0)
    return float(next((each for each in shares if each <= most_hz * (1 + 1e-9)), 1))


def frequencies_of(sweep: Sweep) -> range:
    """In whole hertz. A sweep that has others is refused, so that a run holds the true ones."""
    steps = sweep.points - 1
    step = (sweep.stop - sweep.start) / steps if steps else 1
    start, whole_step = round(sweep.start), max(round(step), 1)
    frequencies = range(start, start + whole_step * steps + 1, whole_step)
    if max(abs(frequencies[0] - sweep.start), abs(frequencies[-1] - sweep.stop)) > 1e-3:
        # Rounded inwards, so that the remedy stays in the band.
        start = math.ceil(sweep.start - 1e-3)
        unit = 10_000 if step > 1e6 else 1
        stop = start + max(int(step // unit) * unit, 1) * steps
        raise InputError(
            f"this analyser tunes in whole hertz, and the sweep steps by {step:.3f} Hz from "
            f'{sweep.start:.3f} Hz: put start = "{FREQUENCY.format(start, 12)}" and '
            f'stop = "{FREQUENCY.format(stop, 12)}", or choose another number of points'
        )
    return frequencies


class PocketAnalyser(Vna[PocketSettings]):
    """No command switches its source off, so `make_safe` only hands it back to its own screen.

    `sweep_time` stays 0. The device holds little of what it measures, so `finish` must read all
    the while, and does the waiting.
    """

    most_points: int
    """In one segment."""
    _segments: list[range]
    _rows: list[int]
    """For each parameter that is wanted, its place in PARAMETERS."""
    _sweeps: Sweeps
    _handshakes = 0

    @classmethod
    def make_link(cls, role: str, settings: PocketSettings) -> Link:
        return SerialLink(role, settings.address, settings.timeout, baudrate=115_200)

    @abstractmethod
    def handshake(self, number: int) -> tuple[bytes, bytes]:
        """A harmless request, and the end of its reply, which differs with `number`."""

    @abstractmethod
    def set_up(self, sweep: Sweep) -> float:
        """Set what holds for every segment, and return the IF bandwidth."""

    @abstractmethod
    def begin_segment(self, frequencies: range) -> None:
        """Start to measure them, without waiting."""

    @abstractmethod
    def read_segment(self, frequencies: range) -> Sweeps:
        """Wait for the segment that was begun. It has a row for each parameter that is wanted."""

    def get_in_step(self) -> None:
        """Skip what is left of earlier replies. Neither protocol marks where one begins."""
        self._handshakes += 1
        request, ending = self.handshake(self._handshakes % 256)
        self.link.write(request)
        received = self.read(len(ending))
        for _ in range(MOST_STRAY_BYTES):
            if received == ending:
                return
            received = received[1:] + self.read(1)
        raise self.garbled(received)

    def read(self, count: int | None, extra_time: float = 0.0) -> bytes:
        return self.link.read(count, self.settings.timeout + extra_time)

    def configure(self, sweep: Sweep, levels: Mapping[Port, float] = {}) -> Setup:
        self.settings.check(sweep)
        frequencies = frequencies_of(sweep)
        length = math.ceil(sweep.points / math.ceil(sweep.points / self.most_points))
        self._segments = [frequencies[i : i + length] for i in range(0, sweep.points, length)]
        self._rows = [PARAMETERS.index(name) for name in self.settings.parameters(sweep)]
        self.get_in_step()
        return Setup(self.set_up(sweep))

    def trigger(self) -> None:
        self.begin_segment(self._segments[0])

    def finish(self) -> None:
        first, *others = self._segments
        pieces = [self.read_segment(first)]
        for segment in others:
            self.begin_segment(segment)
            pieces.append(self.read_segment(segment))
        self._sweeps = np.hstack(pieces)

    def fetch(self) -> Sweeps:
        return self._sweeps
