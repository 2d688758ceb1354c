"""How often the whole-frame material map updates while a 30 frames/s stream is stored.

    python benchmarks/tof_live.py [SECONDS]

Simulator, engine and analysis each have their own process, as under the window.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import echobench
from echobench.analysis.live import LiveAnalysis
from echobench.rigs.tof.methods.default import FRAMES
from echobench.rigs.tof.plan import TofPlan


def watch(out, scan):
    """When each map arrived, and how many frames it then lagged behind the file."""
    while not (out.exists() or scan.done()):
        time.sleep(0.01)
    run = echobench.Run(out)
    with LiveAnalysis(run) as analysis:
        while not scan.done():
            if (result := analysis.poll()) and result.points_used >= FRAMES:
                assert result.arrays["materials"].shape == (132, 176)
                assert (result.arrays["materials"] >= 0).mean() > 0.5
                yield time.perf_counter(), len(run.done()) - result.points_used
            time.sleep(0.005)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seconds", type=int, nargs="?", default=20)
    plan = TofPlan(frames=30 * parser.parse_args().seconds, shutter=6e-3)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        out = Path(folder, "live.h5")
        scan = pool.submit(echobench.run, plan, "sim:tof", out, speed=1)
        times, lags = np.reshape(list(watch(out, scan)), (-1, 2)).T
        run = scan.result()
        lost = int((np.diff(run.read("frame_number").ravel()) - 1).sum())
        stored, stamps = len(run.intact()), run.read("time_s")
    print(
        f"Simulated: {stored} frames stored at {(stored - 1) / np.ptp(stamps):.1f}/s, {lost} lost"
    )
    if len(times) < 2:
        sys.exit("The analysis gave no maps")
    rate = (len(times) - 1) / np.ptp(times)
    print(f"The map updates {rate:.1f} times a second")
    print(
        f"Longest gap {np.diff(times).max() * 1000:.0f} ms; median lag {np.median(lags):.0f} frames"
    )
    sys.exit(0 if rate >= 10 and stored == plan.frames and not lost else 1)
