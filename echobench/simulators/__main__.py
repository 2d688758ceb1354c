"""The simulator process: reads a bench from stdin, and serves it until stdin closes."""

import gc
import json
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from echobench.clock import Clock, RealClock, VirtualClock
from echobench.errors import InputError
from echobench.simulators.catalog import start_simulators
from echobench.simulators.lab import Lab
from echobench.simulators.launch import remove_clock_file
from echobench.simulators.settings import Simulation


def _start(bench: dict[str, Any], stack: ExitStack) -> tuple[Lab, dict[str, Any]]:
    clock: Clock
    ready: dict[str, Any] = {}
    if bench["speed"] is None:
        handle, ready["clock_path"] = tempfile.mkstemp(prefix="echobench-clock-")
        os.close(handle)
        stack.callback(remove_clock_file, Path(ready["clock_path"]))
        clock = VirtualClock(Path(ready["clock_path"]))
        stack.callback(clock.close)
    else:
        clock = RealClock(bench["speed"])
    lab = Lab(Simulation.model_validate(bench["simulation"]), clock, bench["axes"])
    ready["addresses"] = start_simulators(lab, bench["instruments"])
    return lab, ready


def _say(reply: object) -> None:
    with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        pipe.write(json.dumps(reply).encode() + b"\n")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack, suppress(OSError):  # the parent may be gone at any moment
        try:
            lab, ready = _start(json.loads(sys.stdin.readline()), stack)
        except Exception as error:
            bad_input = isinstance(error, InputError)
            cause = str(error) if bad_input else f"{type(error).__name__}: {error}"
            _say({"error": " ".join(cause.split()), "bad_input": bad_input})
            return
        stack.callback(lab.lock.acquire)  # no connection may touch the clock once it is closed
        _say(ready)
        for request in sys.stdin:
            with lab.lock:
                lab.update()
                reply = list(lab.events) if json.loads(request) == "events" else lab.state()
            _say(reply)


if __name__ == "__main__":
    main()
    gc.freeze()  # The client waits for this process, and a last collection would only slow it.
