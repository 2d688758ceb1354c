"""The simulator process. It serves a bench until its line goes dead."""

import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from echobench.errors import InputError
from echobench.ipc.line import Line
from echobench.ipc.messages import Failure, Message
from echobench.simulators.catalog import start_simulators
from echobench.simulators.lab import Lab
from echobench.simulators.launch import (
    Attach,
    Question,
    Serving,
    Simulate,
    Truth,
    Visit,
    shared_clock,
)
from echobench.simulators.settings import Simulation


def simulate(line: Line, bench: Simulate) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack:
        try:
            lab, serving = _start(bench, stack)
        except Exception as error:
            line.send(Failure.of(error, quiet=True))
            return
        stack.callback(lab.lock.acquire)  # no connection may touch the clock once it is closed
        line.send(serving)
        for question in line:
            with lab.lock:
                lab.update()
                reply = _answer(lab, question)
            line.send(reply)


def _answer(lab: Lab, question: Message) -> Truth | Failure:
    if not isinstance(question, Attach | Visit):
        return Truth(list(lab.events) if question == Question("events") else lab.state())
    try:
        if question.role not in lab.devices:
            raise InputError(f"no simulator has the role {question.role!r}")
        device = lab.devices[question.role]
        if isinstance(question, Attach):
            device.attach(question.what, question.distance_m)
        elif question.to == "look":
            return Truth(device.look())
        else:
            device.power_cycle()
    except InputError as error:
        return Failure.of(error, quiet=True)
    return Truth(None)


def _start(bench: Simulate, stack: ExitStack) -> tuple[Lab, Serving]:
    clock_path = None
    if bench.speed is None:
        handle, name = tempfile.mkstemp(prefix="echobench-clock-")
        os.close(handle)
        clock_path = Path(name)
    clock = stack.enter_context(shared_clock(clock_path, bench.speed))
    lab = Lab(Simulation.model_validate(bench.simulation), clock, bench.axes)
    return lab, Serving(start_simulators(lab, bench.instruments), clock_path)
