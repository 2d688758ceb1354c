"""Signals, closed pipes, kills and frozen instruments, and the locks on instruments."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
import types
from contextlib import contextmanager, redirect_stdout
from functools import partial

import psutil
import pytest
from filelock import FileLock

import echobench
from echobench.acquire import locks
from echobench.acquire.locks import lock_instrument
from echobench.workflows import guards
from tests.cli.test_commands import done, posix_only, wait_for
from tests.support import assert_complete_and_true, bench, kinds, plan, real, write

FAR = plan(aperture={"z": {"start": "190 mm", "stop": "190 mm"}})
SHORT_STEP = {"start": "0 mm", "stop": "0.1 mm", "step": "0.1 mm"}
NEAR = plan(aperture={"y": SHORT_STEP, "z": SHORT_STEP, "settle": "0 s"})
SLOW = {"z": {"speed": "2 mm/s"}}


@contextmanager
def scanning(folder, described, scanned, *options, speed=1, start=("-m", "echobench"), **pipes):
    """`echobench run` on a bench that outlives it."""
    with echobench.simulate(described, speed=speed) as simulator:
        lab = write(folder / "bench.toml", real(described, simulator))
        line = [sys.executable, *start, "run", write(folder / "plan.toml", scanned)]
        line += ["--bench", lab, "--out", folder / "run.h5", *options]
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **pipes}
        with subprocess.Popen(line, text=True, process_group=0, **pipes) as child:
            try:
                yield simulator, child
            finally:
                child.kill()


def is_safe(simulator):
    state = simulator.state()
    return not (state["moving"] or state["rf_on"])


@posix_only
def test_ctrl_z_makes_safe_until_it_is_over_and_sigquit_for_good(tmp_path):
    with scanning(tmp_path, bench(axes=SLOW), FAR) as (simulator, child):
        wait_for(lambda: simulator.state()["moving"])
        child.send_signal(signal.SIGTSTP)
        wait_for(lambda: psutil.Process(child.pid).status() == psutil.STATUS_STOPPED)
        assert not simulator.state()["rf_on"]
        wait_for(lambda: is_safe(simulator))
        child.send_signal(signal.SIGCONT)
        wait_for(lambda: simulator.state()["moving"] and simulator.state()["rf_on"])
        child.send_signal(signal.SIGQUIT)
        assert "stopped by SIGQUIT" in child.communicate()[1]
        assert not simulator.state()["rf_on"]
        wait_for(lambda: is_safe(simulator))
        assert simulator.state()["positions"]["z"] < 0.15


def test_a_halt_that_ends_a_suspension_is_still_urgent(tmp_path):
    control = echobench.Control(on_point=lambda *_: control.suspend(sleep=control.halt))
    with echobench.connect(bench()) as station:
        run = echobench.run(NEAR, station, tmp_path / "run.h5", control=control)
        assert station.motion.halted.is_set()
    assert len(run.intact()) == 1


@posix_only
@pytest.mark.parametrize("name", ["QUIT", "USR1", "USR2", "VTALRM", "XCPU", "PWR", "RTMIN"])
def test_every_fatal_signal_asks_for_a_halt(name):
    if (number := getattr(signal, f"SIG{name}", None)) is None:
        pytest.skip("this system has no such signal")
    with pytest.raises(KeyboardInterrupt, match=name), guards.halt_on_signals(echobench.Control()):  # noqa: PT012
        assert callable(signal.getsignal(number))
        signal.raise_signal(number)
    assert signal.getsignal(number) == signal.SIG_DFL


@posix_only
def test_a_signal_that_the_script_uses_itself_stays_its_own():
    control, heard = echobench.Control(), []
    signal.signal(signal.SIGUSR1, lambda *_: heard.append("mine"))
    try:
        with guards.halt_on_signals(control):
            signal.raise_signal(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    assert (heard, control.halting) == (["mine"], False)


@posix_only
def test_a_closing_console_is_kept_waiting_until_the_scan_has_ended(monkeypatch):
    """Against a stand-in for Windows, which calls the handler on a thread of its own."""
    handlers, control = [], echobench.Control()
    kernel = types.SimpleNamespace(SetConsoleCtrlHandler=lambda call, add: handlers.append(call))
    monkeypatch.setattr(ctypes, "windll", types.SimpleNamespace(kernel32=kernel), raising=False)
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE, raising=False)
    with guards._halt_when_console_closes(control):
        assert not handlers[0](0)  # Ctrl-C is left to Python.
        (windows := threading.Thread(target=handlers[0], args=[2])).start()
        wait_for(lambda: control.halting)
        windows.join(0.05)
        assert windows.is_alive()
    windows.join()


@posix_only
def test_a_closed_pipe_ends_neither_the_scan_nor_its_notice(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    # The glitch is what the scan prints.
    fault = {"instrument": "vna", "kind": "garbage-sweep", "after": 3}
    hook = f"echo first; echo $ECHOBENCH_EVENT > {tmp_path / 'told'}"
    described, options = bench(simulation={"faults": [fault]}), ["--notify", hook]
    pipes = {"stdout": writer, "stderr": writer}
    with scanning(tmp_path, described, NEAR, *options, speed=200, **pipes) as (_, child):
        os.close(writer)
        assert child.wait() == 0
    run = echobench.Run(tmp_path / "run.h5")
    assert "glitch" in kinds(run)
    assert_complete_and_true(run)
    wait_for(lambda: (tmp_path / "told").exists() and (tmp_path / "told").read_text() == "end\n")


def test_a_callback_that_raises_is_an_interlock(tmp_path):
    def interlock(*arguments):
        raise BrokenPipeError("the thermometer has gone")

    controls = [
        (echobench.Control(on_event=lambda event: event["kind"] == "start" and interlock()), 0),
        (echobench.Control(on_progress=interlock), 0),
        (echobench.Control(on_point=interlock), 1),
        (None, 4),  # It is left to on_run.
    ]
    with echobench.simulate(bench(), speed=200) as simulator:
        lab = real(bench(), simulator)
        for number, (control, points) in enumerate(controls):
            folder = tmp_path / str(number)
            with pytest.raises(BrokenPipeError, match="thermometer"):
                echobench.run_campaign([NEAR, NEAR], lab, folder, control=control, on_run=interlock)
            assert not simulator.state()["rf_on"]
            (run,) = echobench.campaign_runs(folder)
            assert (len(run.intact()), kinds(run)[-1]) == (points, "end")


def test_a_callback_that_prints_into_a_closed_pipe_runs_on(tmp_path):
    def report(*arguments):
        print(*arguments, flush=True)
        calls.append(arguments)

    for name, scan in {
        "run.h5": partial(echobench.run, NEAR, control=echobench.Control(on_point=report)),
        "campaign": partial(echobench.run_campaign, [NEAR], on_run=report),
    }.items():
        reader, writer = os.pipe()
        os.close(reader)
        calls = []
        with os.fdopen(writer, "w") as pipe, redirect_stdout(pipe):
            scan(bench(), tmp_path / name)
        assert len(calls) == (4 if name == "run.h5" else 1)


@posix_only
def test_ctrl_c_does_not_sit_out_the_timeouts_of_frozen_instruments(tmp_path):
    scanned = plan(aperture={name: {"start": "0 mm"} for name in "yz"})
    impatient = (
        "-c",
        (
            "from echobench.acquire import safety; safety.PATIENCE_SECONDS = 1\n"
            "from echobench.cli import main; main()"
        ),
    )
    frozen = scanning(tmp_path, bench(timeout="10 min"), scanned, start=impatient)
    with frozen as (simulator, child):
        wait_for(lambda: done(tmp_path / "run.h5") > 0)
        instruments = psutil.Process(simulator._worker.process.pid)
        instruments.suspend()
        try:
            wait_for(lambda: instruments.status() == psutil.STATUS_STOPPED)
            child.send_signal(signal.SIGINT)
            complaint = child.communicate(timeout=60)[1]
        finally:
            instruments.resume()
        assert "the axes on stage may still be moving" in complaint
        assert "the output of vna may still be on" in complaint
        # The commands were sent all the same, and are obeyed on waking.
        wait_for(lambda: is_safe(simulator))


@posix_only
def test_rf_goes_off_after_kill_9(tmp_path):
    with scanning(tmp_path, bench(axes=SLOW), FAR) as (simulator, child):
        wait_for(lambda: simulator.state()["moving"])
        assert simulator.state()["rf_on"]
        os.killpg(child.pid, signal.SIGKILL)
        # The pipe closes when the failsafe has ended too.
        assert "killed" not in child.communicate()[1]
        assert not simulator.state()["rf_on"]


def test_the_instrument_lock_does_not_follow_the_environment(tmp_path):
    address = f"socket://127.0.0.1:1/{tmp_path.name}-{os.getpid()}"
    script = (
        "import sys; from echobench.acquire.locks import lock_instrument\n"
        "with lock_instrument('stage', sys.argv[1]): pass"
    )
    elsewhere = dict.fromkeys(["TMPDIR", "TEMP", "TMP", "HOME", "ECHOBENCH_HOME"], str(tmp_path))
    with lock_instrument("stage", address):
        other = subprocess.run(
            [sys.executable, "-c", script, address], env=os.environ | elsewhere, capture_output=True
        )
    assert b"another program is using" in other.stderr


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="only root gives files away")
def test_a_lock_that_another_users_killed_scan_left_is_no_obstacle(tmp_path, monkeypatch):
    address, left = f"socket://127.0.0.1:1/{tmp_path.name}-{os.getpid()}", []

    def leave_first(path, **options):
        path.touch()
        os.chown(path, 54321, 54321)
        left.append(path)
        return FileLock(path, **options)

    monkeypatch.setattr(locks, "FileLock", leave_first)
    with lock_instrument("stage", address):
        assert left[-1].parent.stat().st_mode & 0o7777 == 0o777


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("TCPIP::vna.invalid::5025::SOCKET", "tcpip0::192.0.2.7::hislip0::INSTR", True),
        ("TCPIP::vna.invalid::INSTR", "TCPIP::192.0.2.8::INSTR", False),
        ("TCPIP::192.0.2.7::gpib0,4::INSTR", "TCPIP::192.0.2.7::gpib0,5::INSTR", False),
        ("TCPIP::localhost::7::SOCKET", "socket://127.0.0.1:7", True),
        ("TCPIP::127.0.0.1,7::inst0::INSTR", "TCPIP::127.0.0.1,9::inst0::INSTR", False),
        ("socket://vna.invalid:4001", "rfc2217://192.0.2.7:4001?timeout=2", True),
        ("socket://192.0.2.7:4001", "socket://192.0.2.7:4002", False),
        ("vna.invalid", "192.0.2.7:50010:80", True),
        ("grpc://vna.invalid:31763/Dev1", "grpc://192.0.2.7:31763/Dev2", False),
        ("GPIB::16", "GPIB0::16::INSTR", True),
        ("USB::0x0957::0x0118::MY1::INSTR", "USB0::2391::280::MY1::0::INSTR", True),
        ("ASRL91::INSTR", r"\\.\com91", True),
        pytest.param("{folder}/ttyUSB0", "{folder}/by-id", True, marks=posix_only),
        pytest.param("{folder}/ttyUSB0", "ASRL{folder}/by-id::INSTR", True, marks=posix_only),
    ],
)
def test_one_instrument_under_two_spellings_is_one_lock(one, other, same, tmp_path, monkeypatch):
    """Nothing is connected to, and no name server is asked."""
    numbers = {"vna.invalid": "192.0.2.7", "localhost": "127.0.0.1"}
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, port: [(0, 0, 0, "", (numbers.get(host, host), 0))]
    )
    if "{folder}" in one:
        (tmp_path / "by-id").symlink_to(tmp_path / "ttyUSB0")
    refused = False
    with lock_instrument("a", one.format(folder=tmp_path)):
        try:
            with lock_instrument("b", other.format(folder=tmp_path)):
                pass
        except echobench.EchobenchError:
            refused = True
    assert refused == same
