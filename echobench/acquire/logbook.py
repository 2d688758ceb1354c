"""The per-point arrays that the engine keeps for every rig: where, when, and sensor readings."""

import math
from collections.abc import Iterator

import numpy as np

from echobench.acquire.bench import Bench
from echobench.acquire.drift import drift_tables
from echobench.acquire.event import Log
from echobench.acquire.plan import Column, Constant, Plan
from echobench.acquire.routes import Poses
from echobench.acquire.runfile.layout import POINTS, Blueprint, RowTable
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.instruments.errors import InstrumentError
from echobench.instruments.logged import Sensor, SensorSettings


def blueprint(
    plan: Plan, bench: Bench | None, step: type[Step] | None = None, duration: float | None = None
) -> Blueprint:
    """Raises if the bench forbids one of the plan's moves, as finding its `duration` does."""
    poses, duration = plan.poses(), duration or plan.duration(bench)
    constants = {"positions_m": Constant((POINTS, "xyz"), poses[:, :3], "m"), **plan.constants()}
    constants |= plan.constants_from(bench) if bench else {}
    columns = {"readback_m": Column({"xyz": 3}, "<f8", "m"), "time_s": Column({}, "<f8", "s")}
    if "rotation" in plan.coordinates():
        constants["rotation_rad"] = Constant((POINTS,), poses[:, 3], "rad")
        columns["readback_rad"] = Column({}, "<f8", "rad")
    for role, settings in bench.instruments.items() if bench else ():
        if isinstance(settings, SensorSettings):
            columns |= {name: Column({}, "<f8") for name, _ in _quantities(role, settings)}
    points = RowTable(len(poses), {**columns, **(step or Step).extra_columns, **plan.columns()})
    return Blueprint({POINTS: points, **drift_tables(plan, duration)}, constants)


def stored_poses(run: Run) -> Poses:
    turns = run.constant("rotation_rad") if "rotation_rad" in run.extents else np.zeros(len(run))
    return np.column_stack([run.constant("positions_m"), turns])


class Sensors:
    """A sensor that fails leaves NaN and a line in the log. It never stops a scan."""

    def __init__(self, station: Station, log: Log) -> None:
        self._station, self._log = station, log
        self._sensors = station.of_kind(Sensor)
        self._due = dict.fromkeys(self._sensors, -math.inf)
        self._failed: set[str] = set()

    def read(self, time: float) -> dict[str, float]:
        readings: dict[str, float] = {}
        for role, sensor in self._sensors.items():
            quantities = dict(_quantities(role, sensor.settings))
            readings |= dict.fromkeys(quantities, math.nan)
            if time < self._due[role]:
                continue
            self._due[role] = time + sensor.settings.interval
            try:
                if role in self._failed:
                    sensor.connect()
                readings |= {name: sensor.read(quantity) for name, quantity in quantities.items()}
                self._failed.discard(role)
            except InstrumentError as error:
                # Each try at a dead sensor costs the scan a timeout, so tries are kept rare.
                self._due[role] += 100 * sensor.settings.timeout
                if role not in self._failed:
                    self._log("warning", str(error))
                self._failed.add(role)
        return readings


def _quantities(role: str, settings: SensorSettings) -> Iterator[tuple[str, str]]:
    for quantity in settings.read:
        yield f"log_{role}_{quantity.replace('.', '_')}", quantity
