"""What a rig looks up: its instrument on a station, and its plan and bench in a run."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from echobench.acquire.aperture import Coordinates, with_points
from echobench.acquire.bench import AXES, Bench
from echobench.acquire.logbook import stored_poses
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station, role_of
from echobench.errors import InputError
from echobench.rigs.rig import PlanT, find_rig

DeviceT = TypeVar("DeviceT")


def device_of(kind: Callable[..., DeviceT], station: Station, name: str) -> DeviceT:
    """The station's one device of this kind, which messages call `name`."""
    return station.of_kind(kind)[role_of(cast(type, kind), station.bench, name)]


def plan_of(run: Run, kind: type[PlanT]) -> PlanT:
    """Refuses a run of another rig."""
    if run.rig != (rig := kind.model_fields["rig"].default):
        raise InputError(f"{run.path} is a {run.rig} run, not a {rig} run")
    plan = kind.parse(*_stored(run, "plan"))

    def its_own(file: str) -> Coordinates:
        """A run holds the points that were listed for it, whatever has become of their file."""
        axes = AXES if "rotation_rad" in run.extents else AXES[:3]
        columns = dict(zip(AXES, stored_poses(run).T, strict=True))
        return {name: columns[name] for name in axes if getattr(plan.hold, name) is None}

    return with_points(plan, its_own)


def stored_plan(run: Run) -> Plan:
    """Whichever rig it is of."""
    plan: Plan = plan_of(run, find_rig(run.rig).plan)
    return plan


def bench_of(run: Run) -> Bench:
    return Bench.parse(*_stored(run, "bench"))


def _stored(run: Run, name: str) -> tuple[dict[str, Any], str]:
    if name not in run.attributes:
        raise InputError(f"{run.path} was imported, so it has no {name}")
    return run.stored(name), f"the {name} in {run.path}"
