"""Streams sim:doppler through the DAQ's driver, and checks every sample against the physics.

    python benchmarks/doppler_stream.py [MINUTES]

Prints the peak memory as the stream grows (on Linux), and the CPU time to analyse a segment.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import echobench
from echobench.analysis.recognizer import load_model
from echobench.rigs.doppler.analysis import OVERLAP, TrackFollower
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.simulators.doppler.settings import Scene
from echobench.simulators.doppler.world import World
from echobench.workflows.streams import stream

RATE_HZ, STEP_V = 2000.0, 2 / 2**16
PLAN = DopplerPlan.parse({"recording": {"carrier": "10.525 GHz", "duration": "1 min"}}, "plan")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def growth(peaks):
    return f"{peaks[1]:.1f} MB after 2 minutes, {peaks[-1]:.1f} MB after {len(peaks)}"


def record(folder, minutes):
    peaks, began = [], time.process_time()
    paths = stream(
        PLAN, "sim:doppler", folder, duration=60 * minutes,
        on_run=lambda run: peaks.append(peak_megabytes()),
    )  # fmt: skip
    print(f"recording: {time.process_time() - began:.1f} s of CPU; {growth(peaks)}")
    return paths


def compare(paths):
    world = World(Scene.parse(echobench.load_bench("sim:doppler").simulation["doppler"], "scene"))
    samples = wrong = 0
    for path in paths:
        run = echobench.Run(path)
        iq = run.read("iq", run.intact()).ravel()
        wrong += np.sum(np.abs(iq - world.signal(samples, len(iq), RATE_HZ)) > STEP_V)
        samples += len(iq)
    print(f"{samples:,} samples in {len(paths)} files; {wrong} differ from the physics")
    return samples - wrong


def analyse(paths):
    """One block at a time, as live analysis gets them."""
    follower = TrackFollower(echobench.Run(paths[0]), load_model("builtin:doppler"))
    peaks, costs, redraws = [], [], []
    for path in paths:
        follower.reader.go_on_with(run := echobench.Run(path))
        began = time.process_time()
        for point in run.done():
            follower.add(np.array([point]))
        costs.append((time.process_time() - began) / (60 / 2.048 * OVERLAP))
        began = time.process_time()
        result = follower.result()
        redraws.append(time.process_time() - began)
        peaks.append(peak_megabytes())
    print(
        f"analysis: {np.median(costs) * 1e3:.2f} ms a segment, read from the file and labelled; "
        f"{np.median(redraws) * 1e3:.0f} ms for a minute's spectrogram; {growth(peaks)}"
    )
    print(f"{len(result.objects)} tracks, {len(result.summary['gaps'])} gaps")


if __name__ == "__main__":
    minutes = int(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as scratch:
        paths = record(Path(scratch, "stream"), minutes)
        good = compare(paths)
        analyse(paths)
    sys.exit(int(good != 60 * minutes * RATE_HZ))
