"""A scan with each pocket analyser on a printer at real speed, beside sweep + move + settle.

    python benchmarks/printer.py

It takes about a minute, and every figure is simulated. The sum is worked out here, from the
simulated devices' rates and the bench's ramps. Exits with 1 if a scan takes over 5 % longer.
"""

import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import echobench
from echobench.model import overlay

POINTS, SETTLE_S = 101, 0.2
SECONDS_PER_FREQUENCY = {"litevna": 1 / 500, "nanovna-v2": 1 / 400, "nanovna": 0.2e-3 + 9 / 4000}
PLAN = echobench.ThzPlan.build(
    aperture={
        "y": {"start": "0 mm", "stop": "100 mm", "step": "12.5 mm"},
        "z": {"start": "0 mm", "stop": "12.5 mm", "step": "12.5 mm"},
        "settle": SETTLE_S,
    },
    sweep={"start": "1 GHz", "stop": "1.5 GHz", "points": POINTS, "if_bandwidth": "500 Hz"},
)


def move_seconds(distance, axis):
    ramps = axis.speed**2 / axis.acceleration
    if distance < ramps:
        return 2 * math.sqrt(distance / axis.acceleration)
    return (distance + ramps) / axis.speed


def excess(driver, folder):
    """From the end of the first point to the end of the last, so that connecting is left out."""
    table = echobench.load_bench("sim:printer").to_table()
    bench = echobench.Bench.parse(overlay(table, {"instruments": {"vna": {"driver": driver}}}), "")
    times = []
    control = echobench.Control(on_point=lambda *_: times.append(time.perf_counter()))
    echobench.run(PLAN, bench, folder / f"{driver}.h5", speed=1.0, control=control)
    steps = np.abs(np.diff(PLAN.poses(), axis=0))
    moves = sum(
        max(move_seconds(y, bench.axes.y), move_seconds(z, bench.axes.z)) for _, y, z, _ in steps
    )
    ideal = moves + len(steps) * (SETTLE_S + POINTS * SECONDS_PER_FREQUENCY[driver])
    return (times[-1] - times[0]) / ideal - 1


def main():
    with tempfile.TemporaryDirectory() as folder:
        excesses = {driver: excess(driver, Path(folder)) for driver in SECONDS_PER_FREQUENCY}
    for driver, share in excesses.items():
        print(f"{driver:12}{share:+.1%} on sweep + move + settle")
    sys.exit(bool(max(excesses.values()) > 0.05))


if __name__ == "__main__":
    main()
