"""Runs a bench's simulators in a process of their own."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from echobench.clock import Clock, RealClock, VirtualClock
from echobench.errors import EchobenchError, InputError
from echobench.ipc.messages import Failure, Message
from echobench.ipc.worker import Worker
from echobench.simulators.catalog import has_simulator
from echobench.simulators.settings import Simulation, Table

Tables = Mapping[str, Table]
STOPPED = "the simulator process has stopped"


class Simulate(Message):
    simulation: dict[str, Any]
    instruments: Tables
    axes: Tables
    speed: float | None


class Serving(Message):
    addresses: dict[str, str]
    clock_path: Path | None


class Question(Message):
    about: Literal["events", "state"]


class Attach(Message):
    role: str
    what: str
    distance_m: float


class Visit(Message):
    role: str
    to: Literal["look", "power cycle"]


class Truth(Message):
    answer: Any


@dataclass(frozen=True)
class SimulatedBench:
    """Running simulators: where to reach them, and the truth about them."""

    addresses: dict[str, str]
    clock: Clock
    clock_path: Path | None
    """The file behind a `VirtualClock`, or None when time is real."""
    _worker: Worker
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def events(self) -> list[dict[str, Any]]:
        """Every injected fault and every harm so far, oldest first."""
        return list(self._ask(Question("events")))

    def state(self) -> dict[str, Any]:
        """`positions` and `holding` by axis, and `moving` and `rf_on` for the whole bench."""
        return dict(self._ask(Question("state")))

    def attach(self, role: str, what: str, distance_m: float = 0.0) -> None:
        """Put a standard such as "open" on a pocket analyser's cables, or its "antenna" back."""
        self._ask(Attach(role, what, distance_m))

    def look(self, role: str) -> float | None:
        """What a person would measure there, such as the true voltage at a DAQ's speaker."""
        truth: float | None = self._ask(Visit(role, "look"))
        return truth

    def power_cycle(self, role: str) -> None:
        """Switch an instrument off and on."""
        self._ask(Visit(role, "power cycle"))

    def _ask(self, question: Message) -> Any:
        with self._turn:
            self._worker.send(question)
            reply = self._worker.receive()
        if isinstance(reply, Failure):
            raise InputError(reply.text)
        if not isinstance(reply, Truth):
            raise EchobenchError(STOPPED)
        return reply.answer


@contextmanager
def serve(
    simulation: Simulation, instruments: Tables, axes: Tables, speed: float | None = None
) -> Iterator[SimulatedBench]:
    """Serve each instrument that has a simulator: in instant time, or at `speed` x real time."""
    served = {role: table for role, table in instruments.items() if has_simulator(table["driver"])}
    if speed is not None and not 0 < speed < float("inf"):
        raise InputError(f"a simulation's speed must be above 0, not {speed}")
    moved = {name: axis for name, axis in axes.items() if axis["controller"] in served}
    request = Simulate(simulation.model_dump(), served, moved, speed)
    with ExitStack() as stack:
        worker = Worker("echobench.simulators.worker:simulate", request)
        stack.callback(worker.close, patience_s=2)
        match worker.receive():
            case Serving(addresses, clock_path):
                clock = stack.enter_context(shared_clock(clock_path, speed))
                yield SimulatedBench(addresses, clock, clock_path, worker)
            case Failure(text, types):
                cause = " ".join(text.split())
                if "InputError" in types:
                    raise InputError(f"the simulator did not start: {cause}")
                raise EchobenchError(f"the simulator did not start: {types[0]}: {cause}")
            case _:
                raise EchobenchError(STOPPED)


@contextmanager
def shared_clock(path: Path | None, speed: float | None) -> Iterator[Clock]:
    """The clock of either process: instant, if it has a file."""
    if not path:
        yield RealClock(speed or 1)
        return
    try:
        with closing(VirtualClock(path)) as clock:
            yield clock
    finally:
        # Both try: either may be killed, and Windows refuses while the other maps the file.
        with suppress(OSError):
            path.unlink()
