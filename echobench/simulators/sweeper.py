"""What an analyser's traces hold at any moment, given when it swept and where the stage was."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.lab import Lab
from echobench.simulators.thz.world import World

Trace = NDArray[np.complex128]
SLICES = 8
"""A sweep taken on the move is pieced together from this many places."""


class Stimulus(NamedTuple):
    start: float
    stop: float
    points: int
    if_bandwidth: float
    sweep_time: float
    """For all its source ports together."""
    point_averages: int
    sweep_averages: int
    parameters: tuple[str, ...]
    """Those that have a trace."""
    source_ports: tuple[int, ...]
    """Every receiver listens while each of these is driven."""
    paths: Mapping[str, str]
    """The scene's name for each of the analyser's parameters that sees it. Others read noise."""


@dataclass
class Run:
    """Sweeps in a row, from one trigger or free-running."""

    stimulus: Stimulus
    start: float
    count: float
    end: float
    before: "Run | None"
    averaged: int
    """How many sweeps the average held at the start."""
    stale: bool = False
    unaveraged: bool = False
    traces: dict[str, Trace] = field(default_factory=dict)
    """By parameter, those that were read after its end."""

    def progress(self, time: float) -> float:
        """Sweeps done by `time`, the unfinished one as a fraction."""
        if time >= self.start + self.count * self.stimulus.sweep_time:
            time = math.inf
        if self.end < self.start + self.count * self.stimulus.sweep_time:
            time = min(time, self.end)
        return min(self.count, (time - self.start) / self.stimulus.sweep_time)


class Sweeper:
    """Runs the physics only when a trace is read, and once for each finished run."""

    def __init__(self, lab: Lab, stimulus: Stimulus, blank: complex) -> None:
        self._lab = lab
        self._blank = blank
        self._world = World(lab.simulation.scene, lab.simulation.seed)
        self._rng = np.random.default_rng(lab.simulation.seed)
        self._beginnings: set[bytes] = set()
        self._sides: dict[str, float] = {}
        self._grid: tuple[float, float, int] | None = None
        self._cleared = True
        self.run = Run(stimulus, lab.now(), 0, lab.now(), None, 0)
        # This compiles the physics before the first client comes.
        self._look(stimulus, next(iter(stimulus.paths), "S11"), lab.now(), 1)

    def frequencies(self, stimulus: Stimulus) -> NDArray[np.float64]:
        if self._grid != stimulus[:3]:
            self._grid = stimulus[:3]
            self._frequencies = np.linspace(*self._grid)
        return self._frequencies

    def start(self, stimulus: Stimulus, count: float) -> None:
        """End the present run, and begin `count` sweeps: none to hold, infinity to run free."""
        now, last = self._lab.now(), self.run
        last.end = min(last.end, now)
        done = last.progress(now)
        averaged = 0 if self._cleared or last.stimulus != stimulus else last.averaged + int(done)
        before: Run | None = last
        if last.stimulus[:3] != stimulus[:3]:
            before = None
        elif not done:
            before = last.before
        else:
            # No chain of runs may build up, so what depends on an earlier one is worked out now.
            if last.stale or done < 1 or self._old_share(last, int(done)):
                for parameter in last.stimulus.parameters:
                    self._trace(last, parameter, now)
            last.before = None
        self.run = Run(stimulus, now, count, now + count * stimulus.sweep_time, before, averaged)
        self._cleared = False

    def clear_average(self) -> None:
        self._cleared = True

    def read(self, parameter: str) -> Trace:
        return self._trace(self.run, parameter, self._lab.now())

    def _trace(self, run: Run, parameter: str, now: float) -> Trace:
        if parameter in run.traces:
            return run.traces[parameter]
        stimulus = run.stimulus
        measured = int(parameter[2]) in stimulus.source_ports and not run.stale
        done = run.progress(now) if measured else 0.0
        whole, old_share = int(done), self._old_share(run, int(done))
        trace = np.empty(0, complex)
        if old_share:
            blank = np.full(stimulus.points, self._blank)
            trace = self._trace(run.before, parameter, now) if run.before else blank
        if whole:
            sweeps = 1 if run.unaveraged else min(whole, stimulus.sweep_averages)
            first = run.start + (whole - sweeps) * stimulus.sweep_time
            new = self._measure(stimulus, parameter, first, sweeps)
            if run.count == 1 and parameter in stimulus.paths and not self._world.scene.noise:
                new = self._unlike_any_other(new, parameter)
            trace = old_share * trace + (1 - old_share) * new if old_share else new
        if fresh := int((done - whole) * stimulus.points):
            new = self._measure(stimulus, parameter, run.start + whole * stimulus.sweep_time, 1)
            trace = np.concatenate([new[:fresh], trace[fresh:]])
        if run.end <= now:
            run.traces[parameter] = trace
        return trace

    @staticmethod
    def _old_share(run: Run, sweeps: int) -> float:
        """What is left of the earlier trace after `sweeps` more. A full average forgets slowly."""
        factor = run.stimulus.sweep_averages
        if not sweeps:
            return 1.0
        if not run.averaged or run.unaveraged:
            return 0.0
        filling = max(0, min(sweeps, factor - run.averaged))
        return run.averaged / (run.averaged + filling) * (1 - 1 / factor) ** (sweeps - filling)

    def _measure(self, stimulus: Stimulus, parameter: str, start: float, sweeps: int) -> Trace:
        duration = sweeps * stimulus.sweep_time
        times = [start + duration * (index + 0.5) / SLICES for index in range(SLICES)]
        if all(axis.still(start, start + duration) for axis in self._lab.axes.values()):
            return self._look(stimulus, parameter, start + duration / 2, sweeps)
        views = [self._look(stimulus, parameter, time, sweeps) for time in times]
        if sweeps > 1:
            return np.asarray(np.mean(views, axis=0))
        points = np.arange(stimulus.points)
        return np.asarray(np.array(views)[points * SLICES // stimulus.points, points])

    def _look(self, stimulus: Stimulus, parameter: str, time: float, sweeps: int) -> Trace:
        *position, rotation = self._lab.pose(time)

        def sweep() -> Trace:
            trace = self._world.sweep(
                np.array(position),
                self.frequencies(stimulus),
                stimulus.if_bandwidth,
                rotation_rad=rotation,
                drift_m=self._lab.drift(time),
                averages=sweeps * stimulus.point_averages,
                parameter=stimulus.paths.get(parameter, "S11"),
            )
            return np.asarray(trace, complex)

        # Two sweeps from one place differ by their noise alone.
        return sweep() if parameter in stimulus.paths else (sweep() - sweep()) / math.sqrt(2)

    def _unlike_any_other(self, trace: Trace, parameter: str) -> Trace:
        """No real receiver reads 0, or the same twice, and a client tells stale sweeps by that.

        So with the noise off, a repeat still differs in the last bit of its 32-bit numbers.
        """
        parts = (trace + 1e-15).astype(np.complex64).view(np.float32)
        side = self._sides[parameter] = -self._sides.get(parameter, np.inf)
        while (beginning := parts[:16].tobytes()) in self._beginnings:
            towards = self._rng.choice([-np.inf, np.inf], len(parts)).astype(np.float32)
            towards[::2] = side  # Up and down by turns, so no value is as in the last sweep.
            parts = np.nextafter(parts, towards)
        self._beginnings.add(beginning)
        return parts.view(np.complex64).astype(complex)
