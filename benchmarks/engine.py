"""The engine's cost per point beside QCoDeS's `dond`, and a scan at real instrument speed.

    python benchmarks/engine.py [--side 50]

QCoDeS comes with the `ci` extra. Every figure is simulated.
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import qcodes.dataset as peer
from qcodes.parameters import ManualParameter, Parameter, ParameterWithSetpoints
from qcodes.validators import Arrays

import echobench
from echobench.acquire.station import Station
from echobench.clock import VirtualClock
from echobench.instruments.stage import Stage, StageStatus

FREQUENCIES = np.linspace(325e9, 500e9, 3001)
SWEEP = np.exp(1j * FREQUENCIES).astype(np.complex64)


def square(side: int, **aperture) -> echobench.ThzPlan:
    span = {"start": 0, "stop": (side - 1) * 1e-3, "step": 1e-3}
    sweep = {"start": 325e9, "stop": 500e9, "points": 3001, "if_bandwidth": 1e4}
    return echobench.ThzPlan(
        aperture={"y": span, "z": span, **aperture}, sweep=sweep, drift_interval=0
    )


class InstantStage(Stage):
    identify = check = configure = home = halt = make_safe = lambda self, *_: None

    def __init__(self):
        self.identity, self.positions = "instant", {"1": 0.0, "2": 0.0}

    def referenced(self, channel):
        return True

    def move(self, targets):
        self.positions.update(targets)

    def status(self):
        return StageStatus(False, self.positions)


class InstantStep(echobench.Step):
    def __init__(self, plan, station):
        pass

    def prepare(self):
        return {}

    def measure(self):
        pass

    def collect(self):
        return {"sweeps": SWEEP}


def per_point(plan, bench, path, **options) -> float:
    """Seconds from the first point to the closed file, so that connecting is left out."""
    times = []
    control = echobench.Control(on_progress=lambda _: times.append(time.perf_counter()))
    run = echobench.run(plan, bench, path, control=control, **options)
    return ((times[-1] if isinstance(bench, str) else time.perf_counter()) - times[0]) / len(run)


def ours_in_process(side: int, folder: Path) -> float:
    bench = echobench.load_bench("sim:thz-point")
    with contextlib.closing(VirtualClock(folder / "clock")) as clock:
        station = Station(bench, clock, {"stage": InstantStage()})
        return per_point(square(side), station, folder / "instant.h5", step=InstantStep)


def theirs(side: int, folder: Path) -> tuple[float, float]:
    peer.initialise_or_create_database_at(folder / "qcodes.db")
    peer.load_or_create_experiment("scan", "none")
    shape = FREQUENCIES.shape
    axis = Parameter("frequency", get_cmd=lambda: FREQUENCIES, vals=Arrays(shape=shape))
    sweep = ParameterWithSetpoints(
        "sweep", get_cmd=lambda: SWEEP, setpoints=[axis],
        vals=Arrays(shape=shape, valid_types=[np.complexfloating]),
    )  # fmt: skip
    axes = [peer.LinSweep(ManualParameter(name), 0, side - 1, side) for name in "zy"]
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        data = peer.dond(*axes, sweep, do_plot=False, show_progress=False)[0]
    measured = time.perf_counter()
    loaded = peer.load_by_id(data.run_id).get_parameter_data()["sweep"]["sweep"]
    assert loaded.size == side**2 * 3001
    return (measured - began) / side**2, time.perf_counter() - measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=50, help="the scan has side x side points")
    side = parser.parse_args().side
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        their_point, their_load = theirs(side, folder)
        point = ours_in_process(side, folder)
        began = time.perf_counter()
        run = echobench.Run(folder / "instant.h5")
        assert run.read("sweeps", run.intact()).size == side**2 * 3001
        load = time.perf_counter() - began
        wired = per_point(square(side), "sim:thz-point", folder / "wired.h5")
        slow = square(6)
        real = per_point(slow, "sim:thz-point", folder / "real.h5", speed=1.0) * 36
        ideal = echobench.check(slow, "sim:thz-point").duration_s
    print(f"QCoDeS dond, no instrument:   {their_point * 1e3:.3f} ms a point")
    print(f"in-process devices:           {point * 1e3:.3f} ms, {point / their_point:.2f} of it")
    print(f"sockets and sim:thz-point:    {wired * 1e3:.3f} ms, {wired / their_point:.2f} of it")
    print(f"loading, checksums included:  {load:.3f} s, {their_load / load:.1f} times as fast")
    print(f"at real speed:                {real / ideal - 1:+.2%} on sweep + move + settle")


if __name__ == "__main__":
    main()
