"""Run a plan, and resume a run. Everything that can be refused is refused before a move."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.control import Control
from echobench.acquire.engine import Engine
from echobench.acquire.locks import lock_run
from echobench.acquire.logbook import blueprint, stored_poses
from echobench.acquire.plan import Plan
from echobench.acquire.recovery import prepare, require_same
from echobench.acquire.routes import Poses, route
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.writer import RunWriter
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.errors import InputError
from echobench.model import parse_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.benches import BenchSource, connect, load_bench, parse_bench
from echobench.workflows.guards import awake, halt_on_signals
from echobench.workflows.live import stop_rule
from echobench.workflows.plans import PlanSource, load_plan, stored_plan
from echobench.workflows.remote import open_to_watchers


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
    plan, described, out = load_plan(plan), _described(bench), Path(out)
    find_rig(plan.rig).review(plan, described)
    layout = blueprint(plan, described, step)
    layout.check_room(out)
    control = control or Control()
    with lock_run(out), steered(bench, control, speed, record) as station:
        measuring, settings = _prepare(plan, station, step, plan.poses()[0], home, control)
        layout.create(
            out,
            {
                "rig": plan.rig,
                "plan": plan.to_toml(),
                "bench": described.to_toml(),
                "step": _name(step),
                "settings": json.dumps(settings),
                "simulated": int(station.simulated),
                "replayed": int(station.replayed),
            },
        )
        _measure(plan, station, measuring, settings, Run(out), control)
    return Run(out)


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
        if len(intact := stored.intact()) == len(stored):
            return stored
        plan, original = stored_plan(stored), stored_bench(stored)
        if bench is None and stored.attributes["replayed"]:
            raise InputError(f"{path} was replayed: name the bench to resume it on")
        if (used := stored.attributes["step"]) != _name(step):
            raise InputError(f"{path} was measured with step={used or None}: resume it so too")
        bench = original if bench is None else bench
        if changes := original.differences(_described(bench)):
            raise InputError(f"the bench differs from the run's: {'; '.join(changes)}")
        with steered(bench, control, speed, record) as station:
            first_missing = min(set(range(len(intact) + 1)) - set(intact.tolist()))
            approach = stored_poses(stored)[first_missing]
            measuring, settings = _prepare(plan, station, step, approach, home, control)
            require_same(json.loads(stored.attributes["settings"]), settings)
            _measure(plan, station, measuring, settings, stored, control, not accept_scene)
    return stored


def stored_bench(run: Run) -> Bench:
    source = f"the bench in {run.path}"
    return parse_bench(parse_toml(str(run.attributes["bench"]), source), source)


def _name(step: type[Step] | None) -> str:
    return step.__name__ if step else ""


def _described(bench: BenchSource | Station) -> Bench:
    return bench.bench if isinstance(bench, Station) else load_bench(bench)


@contextmanager
def steered(
    bench: BenchSource | Station,
    control: Control | None = None,
    speed: float | None = None,
    record: str | Path | None = None,
) -> Iterator[Station]:
    """A connected station that `control` and the process's signals can halt."""
    control = control or Control()
    outer_halt = control.halt_motion
    try:
        with halt_on_signals(control), connect(bench, speed=speed, record=record) as station:
            station.motion.halted.clear()
            control.halt_motion = station.motion.halt
            if control.halting:
                station.motion.halt()
            yield station
    finally:
        control.halt_motion, control.state = outer_halt, "ended"


def _prepare(
    plan: Plan,
    station: Station,
    own_step: Callable[..., Step] | None,
    first: Poses,
    home: bool,
    control: Control,
) -> tuple[Step, dict[str, Any]]:
    """The outputs are checked before homing, which is the first thing that may move."""
    step = (own_step or find_rig(plan.rig).step)(plan, station)
    settings = station.retrying(lambda: prepare(station, step))
    if not home and (names := station.retrying(station.motion.unreferenced)) and control.may_home:
        home = control.may_home(f"not referenced: {', '.join(names)}")
    if home:
        station.motion.home()
    route(station.retrying(station.motion.ready), first, station.bench)
    return step, settings


def _measure(
    plan: Plan,
    station: Station,
    step: Step,
    settings: Mapping[str, Any],
    run: Run,
    control: Control,
    check_scene: bool = True,
) -> None:
    with ExitStack() as stack:
        writer = stack.enter_context(closing(RunWriter(run)))
        real = not (station.bench.simulation is not None or station.replayed)
        engine = Engine(plan, station, step, settings, writer, control)
        if real and not stack.enter_context(awake()):
            engine.log("warning", "this PC would not promise to stay awake: turn its sleep off")
        stack.enter_context(open_to_watchers(run, control))
        stack.enter_context(stop_rule(plan, run, control))
        engine.run(check_scene)
