"""Run a plan, and resume a run. Everything that can be refused is refused before a move."""

from pathlib import Path

from echobench.acquire.bench import Bench
from echobench.acquire.control import Control
from echobench.acquire.locks import lock_run
from echobench.acquire.logbook import blueprint, stored_poses
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.errors import InputError
from echobench.parsing import load_json
from echobench.rigs.lookup import bench_of, stored_plan
from echobench.rigs.rig import find_rig
from echobench.workflows.benches import BenchSource, load_bench
from echobench.workflows.plans import PlanSource, load_plan
from echobench.workflows.session import Session, guarded, steered, step_name


def run(
    plan: PlanSource,
    bench: BenchSource | Station,
    out: str | Path,
    *,
    home: bool = False,
    speed: float | None = None,
    record: str | Path | None = None,
    control: Control | None = None,
    step: type[Step] | None = None,
) -> Run:
    """Measure `plan` into the new file `out`, and return when it is complete or was stopped.

    `home` references the axes first. `speed` runs a simulated bench at that multiple of real
    time in place of instantly. `record` saves a transcript. `control` watches and steers.
    `step` is a class of your own, called with the plan and the station, in place of the rig's.
    """
    plan, described, out = load_plan(plan), load_bench(bench), Path(out)
    find_rig(plan.rig).check_limits(plan, described)
    layout = blueprint(plan, described, step)
    layout.check_room(out)
    if record and Path(record).resolve() == out.resolve():
        raise InputError(f"the run and its transcript cannot both be {out}")
    control = control or Control()
    with lock_run(out), steered(bench, control, speed, record) as station:
        session = Session(plan, station, control, home=home, step=step)
        if session.plan is not plan:
            layout = blueprint(session.plan, described, step)
        with guarded(session.create(layout, out), control) as writer:
            session.measure(writer)
    return writer.run


def resume(
    path: str | Path,
    bench: BenchSource | Station | None = None,
    *,
    home: bool = False,
    accept_scene: bool = False,
    speed: float | None = None,
    record: str | Path | None = None,
    control: Control | None = None,
    step: type[Step] | None = None,
) -> Run:
    """Measure the points that are missing or damaged, on the run's own bench unless given one.

    `accept_scene` goes on even if finished points no longer measure the same.
    """
    stored, control = Run(path), control or Control()
    with lock_run(stored.path):
        version = _version(stored.path)
        if len(intact := stored.intact()) == len(stored):
            return stored
        plan, original = stored_plan(stored), bench_of(stored)
        if bench is None and stored.attributes["replayed"]:
            raise InputError(f"{path} was replayed: name the bench to resume it on")
        if (used := stored.attributes["step"]) != step_name(step):
            raise InputError(f"{path} was measured with step={used or None}: resume it so too")
        if bench is None:
            require_usable(original, path)
            bench = original
        described = load_bench(bench)
        original.require_same(described, "run's")
        find_rig(plan.rig).check_limits(plan, described)
        first_missing = min(set(range(len(intact) + 1)) - set(intact.tolist()))
        approach = stored_poses(stored)[first_missing]
        settings = load_json(stored.attributes["settings"], f"the settings in {path}")
        if _version(stored.path) != version:
            raise InputError(f"another program changed {path} while it was checked: try again")
        # Guarded from here on, because connecting and homing can take minutes.
        with guarded(stored, control) as writer, steered(bench, control, speed, record) as station:
            session = Session(plan, station, control, approach, home, step, settings)
            session.measure(writer, intact, accept_scene=accept_scene)
    return stored


def require_usable(stored: Bench, path: str | Path) -> None:
    """Refuse the bench that a run or a campaign holds, if it lacks a line that hardware needs."""
    try:
        stored.require_held()
    except InputError as error:
        raise InputError(
            f"{error}. {path} keeps the bench as it was, so then name that file: "
            f"echobench resume {path} --bench BENCH.toml"
        ) from None


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
