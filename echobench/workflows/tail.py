"""The newest points and log lines of a run, whoever is writing it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.bench import Bench
from echobench.acquire.event import Event
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.layout import EVENTS, POINTS, flag_names
from echobench.acquire.runfile.reader import Indices, Run
from echobench.errors import InputError
from echobench.rigs.lookup import bench_of

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Points:
    """The latest few points, oldest first: of a run, or of live readings that are not stored."""

    rows: Arrays
    """Each of the plan's columns, with the points along its first axis."""
    constants: Arrays
    plan: Plan | None
    """None for an imported run."""
    indices: Indices | None
    """The points' numbers in the run. None for live readings."""
    bench: Bench | None = None
    """None if the run has none, or needs a driver that is not installed."""

    def latest(self, name: str) -> NDArray[Any]:
        return np.asarray(self.rows[name][-1])


class News(NamedTuple):
    done: NDArray[np.bool_]
    points: Points | None
    events: list[Event]


class Tail:
    def __init__(self, run: Run, plan: Plan | None) -> None:
        self._run, self._plan = run, plan
        self._bench: Bench | None = None
        with suppress(InputError):
            self._bench = bench_of(run)
        varying = {EVENTS}
        for table, names in run.tables.items():
            varying |= {*names, *flag_names(table)}
        self.constants = {name: run.read(name) for name in run.extents.keys() - varying}
        self._done: NDArray[np.bool_] | None = None
        self._log_size = self._events = 0

    def news(self, history: int = 1) -> News | None:
        """What has changed since the last call, if anything."""
        run, points, events = self._run, None, []
        done = run.read("done").astype(bool)
        fresh = np.flatnonzero(done if self._done is None else done & ~self._done)
        if (size := len(run.log_bytes())) != self._log_size:
            events = run.events()[self._events :]
            self._log_size, self._events = size, self._events + len(events)
        if not (len(fresh) or events or self._done is None):
            return None
        self._done = done
        if len(fresh):
            indices = run.intact(np.flatnonzero(done[: fresh[-1] + 1])[-history:])
            if len(indices):
                rows = {name: run.read(name, indices) for name in run.tables[POINTS]}
                points = Points(rows, self.constants, self._plan, indices, self._bench)
        return News(done, points, events)
