"""Runs a bench's simulators in a process of their own."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from echobench.clock import Clock, RealClock, VirtualClock
from echobench.errors import EchobenchError, InputError
from echobench.simulators.catalog import has_simulator
from echobench.simulators.settings import Simulation

Tables = Mapping[str, Mapping[str, Any]]


class _Process:
    """The simulator process. Each JSON line on its stdin gets one on its stdout."""

    def __init__(self) -> None:
        # Its own process group keeps it alive through a Ctrl-C, while the client makes things safe.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "echobench.simulators"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._turn = threading.Lock()

    def ask(self, request: object) -> Any:
        assert self._child.stdin
        assert self._child.stdout
        try:
            with self._turn:
                self._child.stdin.write(json.dumps(request).encode() + b"\n")
                self._child.stdin.flush()
                return json.loads(self._child.stdout.readline())
        except (OSError, ValueError):
            raise EchobenchError("the simulator process has stopped") from None

    def close(self) -> None:
        try:
            self._child.communicate(timeout=2)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.communicate()


@dataclass(frozen=True)
class SimulatedBench:
    """Running simulators: where to reach them, and the truth about them."""

    addresses: dict[str, str]
    clock: Clock
    clock_path: Path | None
    """The file behind a `VirtualClock`, or None when time is real."""
    _process: _Process

    def events(self) -> list[dict[str, Any]]:
        """Every injected fault and every harm so far, oldest first."""
        return list(self._process.ask("events"))

    def state(self) -> dict[str, Any]:
        """`positions` and `holding` by axis, and `moving` and `rf_on` for the whole bench."""
        return dict(self._process.ask("state"))


@contextmanager
def serve(
    simulation: Simulation, instruments: Tables, axes: Tables, speed: float | None = None
) -> Iterator[SimulatedBench]:
    """Serve each instrument that has a simulator: in instant time, or at `speed` x real time."""
    served = {
        role: {"extender": None, **table}
        for role, table in instruments.items()
        if has_simulator(table["driver"])
    }
    if speed is not None and not 0 < speed < float("inf"):
        raise InputError(f"a simulation's speed must be above 0, not {speed}")
    bench = {
        "simulation": simulation.model_dump(),
        "instruments": served,
        "axes": {name: dict(axis) for name, axis in axes.items() if axis["controller"] in served},
        "speed": speed,
    }
    with ExitStack() as stack:
        process = _Process()
        stack.callback(process.close)
        ready = process.ask(bench)
        if "error" in ready:
            kind = InputError if ready["bad_input"] else EchobenchError
            raise kind(f"the simulator did not start: {ready['error']}")
        if speed is not None:
            yield SimulatedBench(ready["addresses"], RealClock(speed), None, process)
            return
        path = Path(ready["clock_path"])
        stack.callback(remove_clock_file, path)
        clock = VirtualClock(path)
        stack.callback(clock.close)
        yield SimulatedBench(ready["addresses"], clock, path, process)


def remove_clock_file(path: Path) -> None:
    """Both processes try: either may be killed, and Windows refuses while the other maps it."""
    with suppress(OSError):
        path.unlink()
