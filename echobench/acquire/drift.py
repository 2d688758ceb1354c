"""Drift of a coherent measurement, as a phase and a delay that change with time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.plan import Column, Plan
from echobench.acquire.runfile.layout import RowTable
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.writer import RunWriter
from echobench.errors import EchobenchError

DRIFT, REFERENCE = "drift", "reference"
SPARE_ROWS = 4096


class SceneChanged(EchobenchError):
    """Points that were measured again differ by more than drift."""


@dataclass(frozen=True)
class Offset:
    """The echo is multiplied by exp(j phase - j 2 pi (f - centre frequency) delay)."""

    phase_rad: float = 0.0
    delay_s: float = 0.0


def drift_tables(plan: Plan, duration: float) -> dict[str, RowTable]:
    checks = int(duration / plan.drift_interval) if plan.tracks_drift(duration) else 0
    units = {"time_s": "s", "phase_rad": "rad", "delay_s": "s"}
    tables = {}
    for table in plan.drift_tables():
        columns = {f"{table}_{name}": Column({}, "<f8", unit) for name, unit in units.items()}
        tables[table] = RowTable(SPARE_ROWS + 4 * min(checks, 10**6), columns)
    if checks:
        measured = {f"reference_{name}": column for name, column in plan.columns().items()}
        tables[REFERENCE] = RowTable(1, {"reference_time_s": Column({}, "<f8", "s"), **measured})
    return tables


@dataclass
class Drift:
    """The offsets found so far. Between two of them, drift is taken to be steady."""

    times: list[float]
    offsets: list[Offset]
    next_row: int = 0
    table: str = DRIFT

    @classmethod
    def of(cls, run: Run, table: str = DRIFT) -> Self:
        if table not in run.tables:
            return cls([], [], table=table)
        rows = run.intact(table=table)
        times, phases, delays = (run.read(name, rows).tolist() for name in run.tables[table])
        return cls(times, list(map(Offset, phases, delays)), int(rows.max(initial=-1)) + 1, table)

    @property
    def latest(self) -> Offset:
        return self.offsets[-1] if self.offsets else Offset()

    def at(self, times: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The phase and the delay at each time."""
        known, offsets = self.times or [0.0], self.offsets or [Offset()]
        phases = np.interp(times, known, [offset.phase_rad for offset in offsets])
        return phases, np.interp(times, known, [offset.delay_s for offset in offsets])

    def add(self, time: float, offset: Offset, writer: RunWriter) -> None:
        if self.next_row == writer.run.extents[f"{self.table}_done"].shape[0]:
            raise EchobenchError(f"{writer.run.path} has no room for more drift checks")
        values = time, offset.phase_rad, offset.delay_s
        row = dict(zip(writer.run.tables[self.table], values, strict=True))
        writer.write(self.next_row, row, self.table)
        self.times.append(time)
        self.offsets.append(offset)
        self.next_row += 1
