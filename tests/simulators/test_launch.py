"""The life of the simulator process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from echobench.clock import VirtualClock
from echobench.errors import EchobenchError
from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation
from tests.simulators.wire_client import Client, axis

STAGE = {"stage": {"driver": "newport-esp"}}
PARENT = f"""
import signal, time
from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation

with serve(Simulation(), {STAGE}, {{}}) as bench:
    signal.signal(signal.SIGINT, lambda *_: None)
    print(bench.addresses["stage"], bench.clock_path, sep="\\n", flush=True)
    time.sleep(60)
"""


def test_it_outlives_ctrl_c_but_not_its_parent():
    command = [sys.executable, "-c", PARENT]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as parent:
        try:
            address, clock_path = (parent.stdout.readline().strip() for _ in range(2))
            if sys.platform != "win32":
                os.killpg(parent.pid, signal.SIGINT)
                time.sleep(0.2)
            with Client(address, "\r") as esp:
                assert esp.ask("TE?") == "0"
            assert Path(clock_path).exists()
        finally:
            parent.kill()
    deadline = time.monotonic() + 10
    while Path(clock_path).exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_another_clock_can_attach_and_nothing_is_left():
    with serve(Simulation(), STAGE, {"y": axis("stage", "1")}) as bench:
        with Client(bench.addresses["stage"], "\r") as esp:
            esp.ask("1PA10;TE?")
        assert bench.state()["moving"]
        with closing(VirtualClock(bench.clock_path)) as clock:
            clock.sleep(1)
        expected = {"positions": {"y": 0.01}, "holding": {"y": True}}
        assert bench.state() == expected | {"moving": False, "rf_on": False}
    assert not bench.clock_path.exists()
    with pytest.raises(EchobenchError, match="has stopped"):
        bench.events()


def test_a_failed_start_names_its_cause():
    with (
        pytest.raises(EchobenchError, match="stage has no free channel '7' for y"),
        serve(Simulation(), STAGE, {"y": axis("stage", "7")}),
    ):
        pass
