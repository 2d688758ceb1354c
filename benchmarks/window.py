"""How the window bears a case III scan, and how soon STOP reaches the stage controller.

    python benchmarks/window.py            # about three minutes
    python benchmarks/window.py --whole    # the instant scan runs to its last point

Everything is simulated. The window is drawn in full, off screen unless QT_QPA_PLATFORM is set.
Memory is read with psutil.
"""

import argparse
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import echobench
from echobench.gui import app
from echobench.gui.tools import Tools
from echobench.workflows.bench_messages import Measure, Move
from echobench.workflows.benches import parse_bench

PLAN, BENCH = Path(__file__).parents[1] / "examples/thz-case-3.toml", "sim:thz-case-3"
TICK_MS, INSTANT_SECONDS, PACED_POINTS, STOPS = 5, 60, 36, 5
OPEN_AND_QUIT = """
import os
from echobench.gui import launch
launch.obstacle()
from PySide6.QtCore import QTimer
from echobench.gui.app import run
def begin(window):
    window.work.begin()
    QTimer.singleShot(0, lambda: (window.grab(), os._exit(0)))
run(begin)
"""


def wait(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()
    # A loop within a loop would otherwise keep every widget that the window has discarded.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        wait(0.05)


def start(work, bench, out, speed=0.0):
    work.benches.set_speed(speed)
    work.benches.load("the benchmark's bench", echobench.load_bench(bench).to_table())
    work.scan.start(out)
    until(lambda: work.link.scan and work.link.scan.state == "running")


def stop(work):
    work.link.halt()
    until(lambda: not work.link.busy)


def opening_time():
    times = []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", OPEN_AND_QUIT], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    print(f"opening, to the first drawn window: {statistics.median(times):.2f} s (median of 3)")


def responsiveness(work, folder, whole):
    """A timer's lateness, while points come as fast as the PC can make them."""
    ticks, memory, results, process = [], [], [0], psutil.Process()
    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    work.feed.analysed.connect(lambda _: results.__setitem__(0, results[0] + 1))
    start(work, BENCH, folder / "instant.h5")
    timer.start()
    while work.link.scan and (whole or len(memory) < INSTANT_SECONDS):
        wait(1)
        memory.append(process.memory_info().rss / 1e6)
    timer.stop()
    if not work.feed.result:
        raise RuntimeError("the window never showed an image")
    stop(work)
    # What counts is how long an event that comes at any moment must wait, so a long gap between
    # two ticks weighs as much as the time that it covers.
    moments = np.arange(ticks[0], ticks[-1], 1e-3)
    delays = 1e3 * (np.array(ticks)[np.searchsorted(ticks, moments)] - moments)
    print(
        f"instant scan, {len(memory)} s, {work.feed.points_done:,} points, {results[0]} images: "
        f"event delay median {np.median(delays):.1f} ms, 99th percentile "
        f"{np.percentile(delays, 99):.1f} ms, worst {delays.max():.0f} ms"
    )
    parts = (f"{np.median(part):.0f}" for part in np.array_split(memory, min(6, len(memory))))
    volume = sum(array.nbytes for array in work.feed.result.arrays.values()) / 1e6
    print(
        f"the window's memory, in each sixth of that time: {', '.join(parts)} MB "
        f"(it steps up and down by whole volumes, of {volume:.0f} MB)"
    )


def pace(path):
    times = (run := echobench.Run(path)).read("time_s", run.done())[:PACED_POINTS]
    return (times[-1] - times[0]) / (len(times) - 1)


def scan_alone(folder):
    control = echobench.Control()
    control.on_progress = lambda progress: progress.done >= PACED_POINTS and control.stop()
    return pace(echobench.run(PLAN, BENCH, folder / "alone.h5", speed=1, control=control).path)


def slowdown(work, folder, alone):
    start(work, BENCH, out := folder / "watched.h5", speed=1.0)
    until(lambda: work.link.scan.done >= PACED_POINTS)
    stop(work)
    print(
        f"real speed, {PACED_POINTS} points: {alone * 1e3:.1f} ms a point alone, "
        f"{pace(out) * 1e3:.1f} ms with the window ({pace(out) / alone - 1:+.2%})"
    )


@contextmanager
def tapped(address, arrivals):
    """A relay in front of the simulated controller, which notes when each stop command passes."""

    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(4096):
                if b"1ST" in data:
                    arrivals.append(time.perf_counter())
                sink.sendall(data)

    def serve():
        with server.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            threading.Thread(target=relay, args=(far, near), daemon=True).start()
            relay(near, far)

    port = int(address.rpartition(":")[2])
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"socket://127.0.0.1:{server.getsockname()[1]}"


def stop_delay(window, arrivals, before=lambda: None):
    """From a key press that is queued by another thread, as the system would, to the wire.

    `before` is queued just ahead of the key, which is the worst moment for it.
    """
    pressed = []

    def press():
        pressed.append(time.perf_counter())
        window.work.link.post(before)
        window.work.link.post(QTest.keyClick, window, Qt.Key.Key_Escape)

    threading.Timer(random.uniform(0.1, 0.4), press).start()
    until(lambda: pressed and arrivals and arrivals[-1] > pressed[0], 30)
    until(lambda: not window.work.link.busy)
    return 1e3 * (next(each for each in arrivals if each > pressed[0]) - pressed[0])


def stop_delays(window, folder):
    work, arrivals, sides = window.work, [], cycle([1, -1])
    table = echobench.load_bench(BENCH).to_table()
    with echobench.simulate(BENCH, 1) as lab, tapped(lab.addresses["stage"], arrivals) as stage:
        del table["simulation"]
        table["instruments"]["vna"]["address"] = lab.addresses["vna"]
        table["instruments"]["stage"]["address"] = stage
        work.benches.load("the tapped bench", parse_bench(table, "bench").to_table())
        work.benches.connect_bench()
        until(lambda: work.link.activity == "idle")
        spot = {"start": "0 mm", "stop": "1 mm", "step": "1 mm"}
        sweep = {**work.plans.table()["sweep"], "if_bandwidth": "100 Hz"}
        slow = {"rig": "thz", "aperture": {"y": spot, "z": spot}, "sweep": sweep}

        def long_sweep(number):
            work.link.order(Measure(slow, str(folder / f"slow-{number}.h5")))
            wait(0.5)

        def move(number):
            work.link.order(Move({"y": 0.15 * next(sides)}))

        def reconstruction(number):
            if not number or work.feed.analysis.finished.is_set():
                work.feed.open(folder / "instant.h5")
                wait(2.5)
            move(number)

        def during(job, start):
            def begin(number):
                if not tools.jobs[job].busy:
                    start(number)
                    wait(1.5)
                move(number)

            return begin

        def change_colours():
            window.use_theme("Light" if window.memory.get("theme", "") == "Dark" else "Dark")

        work.feed.close()
        tools = window.findChild(Tools)
        for name, begin, *before in [
            ("a 30 s sweep", long_sweep), ("a move", move), ("a reconstruction", reconstruction),
            ("an export", during("export", lambda n: tools.export(folder / f"{n}.mat"))),
            ("a report", during("report", lambda _: tools.report())),
            ("a change of colours", move, change_colours),
        ]:  # fmt: skip
            delays = []
            for number in range(STOPS):
                begin(number)
                delays.append(stop_delay(window, arrivals, *before))
            for job in tools.jobs.values():
                job.cancel()
            print(
                f"STOP during {name}: median {statistics.median(delays):.1f} ms, "
                f"worst {max(delays):.1f} ms of {STOPS}"
            )
        work.link.close()
        until(lambda: work.link.activity == "offline")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--whole", action="store_true", help="scan all of case III")
    whole = parser.parse_args().whole
    with tempfile.TemporaryDirectory() as name:
        os.environ["ECHOBENCH_HOME"], folder = name, Path(name)
        opening_time()
        alone = scan_alone(folder)

        def measure(window):
            try:
                window.resize(1366, 768)
                window.activateWindow()
                window.work.benches.load(BENCH)
                window.work.open(PLAN)
                slowdown(window.work, folder, alone)
                responsiveness(window.work, folder, whole)
                stop_delays(window, folder)
            except Exception as error:
                failures.append(error)
            failures.extend(
                RuntimeError(n.text)
                for n in window.work.notices.shown.values()
                if n.property("bad")
            )
            window.work.link.halt()
            window.work.shut_down()
            QApplication.exit()

        failures = []
        app.run(lambda window: QTimer.singleShot(0, lambda: measure(window)))
        if failures:
            raise ExceptionGroup("the benchmark failed", failures)


if __name__ == "__main__":
    main()
