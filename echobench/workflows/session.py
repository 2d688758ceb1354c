"""One session at a bench: connected, prepared, then measuring into one run file or several."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from echobench.acquire.control import Control
from echobench.acquire.engine import Engine
from echobench.acquire.heartbeat import beating
from echobench.acquire.plan import Plan
from echobench.acquire.recovery import prepare, require_same
from echobench.acquire.routes import Poses, route
from echobench.acquire.runfile.guard import GuardedWriter
from echobench.acquire.runfile.layout import Blueprint
from echobench.acquire.runfile.reader import Indices, Run
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.rigs.rig import find_rig
from echobench.workflows.benches import BenchSource, connect
from echobench.workflows.console import unbreakable_output
from echobench.workflows.failsafe import off_if_killed
from echobench.workflows.guards import awake, halt_on_signals
from echobench.workflows.remote import open_to_watchers
from echobench.workflows.stop_rule import stop_rule

NO_SPARE = (
    "the disk has no room for a spare copy of the run, "
    "so its points are lost if another program overwrites it in mid-scan"
)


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
        # The failsafe is dismissed last, once the bench has been made safe.
        with (
            halt_on_signals(control),
            unbreakable_output(),
            ExitStack() as outermost,
            connect(bench, speed=speed, record=record) as station,
        ):
            outermost.enter_context(off_if_killed(station))
            station.motion.halted.clear()
            control.halt_motion = station.motion.halt
            if control.halting:
                station.motion.halt()
            yield station
    finally:
        control.halt_motion, control.state = outer_halt, "ended"
        control.suspension = None


def guarded(run: Run, control: Control) -> closing[GuardedWriter]:
    """The run's writer. If the file is taken away, the scan halts and its points are saved."""
    return closing(GuardedWriter(run, control.halt))


def step_name(step: Callable[..., Step] | None) -> str:
    return step.__name__ if step else ""


class Session:
    """Configures the instruments. Homing comes last, because it is the first thing to move.

    `first` is the pose to begin at, if that is not the plan's first.
    """

    def __init__(
        self,
        plan: Plan,
        station: Station,
        control: Control,
        first: Poses | None = None,
        home: bool = False,
        step: Callable[..., Step] | None = None,
        expected: Mapping[str, Any] | None = None,
    ) -> None:
        self._station, self._control = station, control
        self._step_name = step_name(step)
        self._rig = find_rig(plan.rig)
        self._step = (step or self._rig.step)(plan, station)
        motion = station.motion
        if not home and (names := station.retrying(motion.unreferenced)) and control.may_home:
            cause = f"not referenced: {', '.join(names)}"
            control.call_for_help(cause)
            home, control.state = control.may_home(cause), "starting"
        self.settings = station.retrying(lambda: prepare(station, self._step))
        if expected is not None:
            require_same(expected, self.settings)
        if home:
            motion.home()
        here = station.retrying(motion.ready)
        self.plan = plan.standing_at(here, station.bench)
        """It holds the axes that were left out, so that the run records where they stood."""
        route(here, self.plan.poses()[0] if first is None else first, station.bench)

    def create(self, layout: Blueprint, path: Path) -> Run:
        attributes: dict[str, str | int] = {
            "rig": self.plan.rig,
            "plan": self.plan.to_toml(),
            "bench": self._station.bench.to_toml(),
            "step": self._step_name,
            "settings": json.dumps(self.settings),
            "simulated": int(self._station.simulated),
            "replayed": int(self._station.replayed),
        }
        layout.create(path, attributes)
        return Run(path)

    def measure(
        self,
        writer: GuardedWriter,
        intact: Indices | None = None,
        *,
        accept_scene: bool = False,
        keep_going: bool = False,
    ) -> None:
        """`intact` are the run's sound points, if the caller has checked them already.

        `keep_going` leaves the instruments running for the next file of a stream.
        """
        run = writer.run
        intact = run.intact() if intact is None else intact
        plan, station, control = self.plan, self._station, self._control
        step, settings = self._step, self.settings
        mode = self._rig.scan_mode(plan, station, step)
        hooks = self._rig.hooks(plan, station.bench, settings)
        engine = Engine(
            plan, station, step, mode, hooks, settings, writer, control, intact, accept_scene
        )
        with ExitStack() as stack:
            real = station.bench.simulation is None and not station.replayed
            if real and not stack.enter_context(awake()):
                engine.log("warning", "this PC would not promise to stay awake: turn its sleep off")
            if not writer.has_spare:
                engine.log("warning", NO_SPARE)
            stack.enter_context(beating(run.path, control))
            stack.enter_context(open_to_watchers(run, control))
            stack.enter_context(stop_rule(plan, run, control))
            engine.run(keep_going)
