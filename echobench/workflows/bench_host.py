"""The process that holds a connected bench for the window.

The orders in JOBS run one at a time on the main thread; the rest act at once. When the line goes
dead, a scan goes on to its end and anything else is halted; then the bench is made safe and the
process exits.
"""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from echobench.acquire.bench import AXES
from echobench.acquire.control import Control
from echobench.acquire.event import Event
from echobench.acquire.motion import Halted
from echobench.acquire.routes import Poses, move_times
from echobench.acquire.safety import NotSafe
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.errors import InputError
from echobench.instruments.errors import InstrumentError
from echobench.ipc.line import Line
from echobench.ipc.messages import Failure, Message
from echobench.model import Table
from echobench.rigs.rig import find_rig
from echobench.workflows import bench_messages as messages
from echobench.workflows import scans, streams
from echobench.workflows.benches import assemble, parse_bench
from echobench.workflows.failsafe import off_if_killed
from echobench.workflows.guards import SIGNALS, Interrupted
from echobench.workflows.plans import parse_plan
from echobench.workflows.remote import STATUS_SECONDS, ScanStatus, Steer

IDLE_SECONDS, LIVE_SECONDS = 0.5, 0.1


class Host:
    def __init__(self, station: Station, line: Line) -> None:
        self._station, self._motion, self._line = station, station.motion, line
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._changed, self._alone = threading.Event(), threading.Event()
        self._activity, self._question = "connecting", ""
        self._control: Control | None = None
        self._step: Step | None = None
        self._faults: dict[str, str] = {}
        self._position: dict[str, float] = {}
        self._unreferenced: list[str] = []
        self._orders = 0

    def serve(self) -> None:
        threading.Thread(target=self._take_orders, daemon=True).start()
        threading.Thread(target=self._report, daemon=True).start()
        for role in self._station.devices:
            self._station.connect(role)
        self._work(lambda: None)
        due = 0.0
        while not self._alone.is_set() or self._activity != "idle":
            try:
                job = self._jobs.get(timeout=max(due - time.monotonic(), 0))
            except queue.Empty:
                due = time.monotonic() + (LIVE_SECONDS if self._step else IDLE_SECONDS)
                with self._reporting_failure():
                    self._look()
            else:
                job()

    def leave(self) -> None:
        self._alone.set()
        if self._activity not in ("scanning", "connecting"):
            self._halt()

    def _do(self, job: Message) -> None:
        station, control = self._station, self._control
        if control:
            self._switch_off()
        match job:
            case messages.Move(steps, relative=True):
                here = station.position()
                self._go_to({name: here.get(name, 0.0) + step for name, step in steps.items()})
            case messages.Move(coordinates):
                self._go_to(coordinates)
            case messages.Home():
                station.home()
            case messages.StartLive(plan):
                self._start_live(plan)
            case messages.Measure(plan, out):
                scans.run(parse_plan(plan, "the plan"), station, out, control=control)
            case messages.Stream(plan, out):
                streams.stream(parse_plan(plan, "the plan"), station, out, control=control)
            case messages.Resume(out, accept_scene):
                scans.resume(out, station, accept_scene=accept_scene, control=control)

    def _go_to(self, coordinates: dict[str, float]) -> None:
        motion, clock = self._motion, self._station.clock
        pose = motion.pose_with(coordinates)
        due = clock.now() + float(move_times(motion.rest(), pose, self._station.bench))
        motion.start(pose)
        while clock.now() < due - STATUS_SECONDS:
            self._note(motion.read()[1])
            motion.wait(STATUS_SECONDS)
        motion.go(pose)

    def _start_live(self, plan: Table) -> None:
        self._switch_off()
        parsed = parse_plan(plan, "the plan")
        rig = find_rig(parsed.rig)
        rig.check_limits(parsed, self._station.bench)
        self._step = rig.preview_step(parsed, self._station)
        try:
            self._step.prepare()
        except InputError:
            self._switch_off()
            raise

    def _take_orders(self) -> None:
        for order in self._line:
            match order:
                case Steer("halt"):
                    self._halt()
                case Steer(action) if control := self._control:
                    getattr(control, action)()
                case messages.MayHome(yes):
                    self._answers.put(yes)
                case messages.EndLive():
                    self._jobs.put(self._switch_off_as_ordered)
                case _ if type(order) in messages.JOBS:
                    self._accept(order)
            self._orders += 1
            self._changed.set()
        self.leave()

    def _accept(self, job: Message) -> None:
        if self._activity != "idle":
            self._fail(InputError(f"the bench is {self._activity}: wait, or press STOP"))
            return
        # Cleared here and not when the job starts, so that a halt sent after the order holds.
        self._motion.halted.clear()
        if isinstance(job, messages.Measure | messages.Stream | messages.Resume):
            on_event = partial(self._on_event, job.out)
            self._control = Control(on_event=on_event, may_home=self._may_home)
        self._activity = messages.JOBS[type(job)]
        self._jobs.put(partial(self._work, partial(self._do, job)))

    def _halt(self) -> None:
        self._motion.halt()
        if control := self._control:
            control.halt()
        self._jobs.put(self._switch_off_as_ordered)

    def _switch_off_as_ordered(self) -> None:
        with self._reporting_failure():
            self._switch_off(always=not self._faults)

    def _switch_off(self, always: bool = False) -> None:
        if self._step or always:
            self._step = None
            self._station.make_safe()

    def _work(self, job: Callable[[], None]) -> None:
        with self._reporting_failure():
            for role in self._faults.keys() & self._station.devices.keys():
                self._station.connect(role)
            self._faults = {}
            self._motion.wait(0)
            job()
        if not self._faults:
            with self._reporting_failure():
                self._unreferenced = self._motion.unreferenced()
                self._note(self._motion.read()[1])
        self._control, self._activity = None, "idle"
        self._changed.set()

    def _look(self) -> None:
        if not self._faults:
            self._note(self._motion.read()[1])
        if step := self._step:
            step.measure()
            self._line.send(messages.LiveReading(dict(step.collect())))

    def _note(self, pose: Poses) -> None:
        self._position = {n: float(pose[AXES.index(n)]) for n in self._station.bench.axes.present}

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        """A refusal has changed nothing. After anything else the bench is made safe."""
        try:
            yield
        except InputError as refusal:
            self._fail(refusal)
        except Exception as error:
            failure, self._step = error, None
            try:
                self._station.make_safe()
            except NotSafe as unsafe:
                failure = error if isinstance(error, NotSafe) else NotSafe(f"{error}; {unsafe}")
                self._faults = dict.fromkeys(self._station.devices, "not made safe")
            if isinstance(error, InstrumentError):
                self._faults = {**self._faults, error.role: error.cause}
            if not isinstance(failure, Halted):
                self._fail(failure)

    def _fail(self, error: Exception) -> None:
        self._line.send(Failure.of(error))

    def _on_event(self, out: str, event: Event) -> None:
        if event["kind"] == "start":
            run = streams.stream_parts(out)[-1] if Path(out).is_dir() else out
            self._line.send(messages.ScanStarted(str(run)))

    def _may_home(self, cause: str) -> bool:
        control, self._answers = self._control, queue.SimpleQueue()
        self._question = cause
        try:
            while control and not (control.stop_reason or self._alone.is_set()):
                with suppress(queue.Empty):
                    return self._answers.get(timeout=STATUS_SECONDS)
            return False
        finally:
            self._question = ""

    def _report(self) -> None:
        """On a thread, so that a window that has stopped reading cannot hold up a scan."""
        sent = None
        while not self._alone.is_set():
            self._changed.clear()
            orders, control = self._orders, self._control
            status = messages.BenchStatus(
                activity=self._activity,
                orders=orders,
                live=self._step is not None,
                identities=self._station.identities,
                simulated=self._station.simulated,
                faults=self._faults,
                position=self._position,
                unreferenced=self._unreferenced,
                question=self._question,
                scan=ScanStatus.of(control) if control else None,
            )
            if status != sent:
                self._line.send(sent := status)
            self._changed.wait(STATUS_SECONDS)


def hold(line: Line, request: messages.Connect) -> None:
    try:
        with (
            suppress(Interrupted),
            assemble(parse_bench(request.bench, "the bench"), speed=request.speed) as station,
            off_if_killed(station),
            station.safe_afterwards(),
        ):
            host = Host(station, line)
            for number in SIGNALS:
                signal.signal(number, lambda *_: threading.Thread(target=host.leave).start())
            host.serve()
    except Exception as error:
        line.send(Failure.of(error))
    # The libraries' clean-up would wait for an instrument that is frozen.
    os._exit(0)
