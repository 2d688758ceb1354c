"""Times the imaging of a 300 x 284 mm, 3001-point THz scan beside FastSAR's ExactFormer.

    pip install . -r benchmarks/requirements-peers.txt
    python benchmarks/imaging.py

`auto` does the whole job: 85,200 sweeps to 64 x 300 x 284 voxels. The two backprojections do a
part of it, and their times are scaled up. ExactFormer repeats its range compression for every
plane, so it is given sweeps of only 256 points. Then `auto` forms the same volume from positions
off the grid, and from random parts of the scan. The sweeps are simulated and take 2 GB of memory.

    python benchmarks/imaging.py --files

times `echobench image` and `echobench info` on a run file of that size, and on one of ten times
the area. It needs no FastSAR, but 23 GB in the temporary folder.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from echobench.acquire.plan import Column, Constant
from echobench.acquire.runfile.layout import POINTS, Blueprint, RowTable
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.writer import RunWriter
from echobench.analysis.image import Image
from echobench.process.sar.reconstruction import reconstruct
from echobench.process.sar.sampling import SPEED_OF_LIGHT as C

X = 0.985 + 0.85e-3 * np.arange(64)
Y, Z = 1e-3 * (np.arange(300) - 150), 1e-3 * (np.arange(284) - 142)
POSITIONS = np.stack(np.meshgrid([0.0], Y, Z, indexing="ij"), axis=-1).reshape(-1, 3)
FREQUENCIES, PEER_FREQUENCIES = (np.linspace(325e9, 500e9, count) for count in (3001, 256))
PLANE = 20
TARGETS = np.array([(X[PLANE], Y[0], Z[0]), (X[PLANE], Y[200], Z[90]), (X[60], Y[-1], Z[-1])])
REFERENCE_M = 1.05
REPEATS = 3
AGREEMENT_DB = -40
# How far positions stray from the grid along x, y and z, at most.
STRAYS_M = {"y, z off by 0.5 mm": (0, 5e-4, 5e-4), "and x by 20 um": (2e-5, 5e-4, 5e-4)}
PARTS = 4, 16, 64
# The scene of the run files: two flat faces, with a faint point between them.
FACES_M, POINT_M, POINT_AMPLITUDE = (1.0, 1.02), (1.01, 0.0, 0.0), 0.04
MAX_BYTES, MAX_RATIO, MAX_INFO_S = 8e9, 15, 1


def from_ranges(ranges, frequencies, amplitudes=1):
    """Sweeps of echoes at (point, echo) ranges. Each is a coarse comb times a fine one."""
    count, step = math.isqrt(len(frequencies)) + 1, frequencies[1] - frequencies[0]
    coarse, fine = (
        np.exp(-4j * np.pi / C * ranges[..., None] * comb).astype(np.complex64)
        for comb in (frequencies[::count], step * np.arange(count))
    )
    sweeps = (coarse.mT * np.float32(amplitudes)) @ fine
    return sweeps.reshape(len(ranges), -1)[:, : len(frequencies)]


def echoes(positions, frequencies):
    sweeps = np.empty((len(positions), len(frequencies)), np.complex64)
    for first in range(0, len(positions), 256):
        ranges = np.linalg.norm(positions[first : first + 256, None] - TARGETS, axis=2)
        sweeps[first : first + 256] = from_ranges(ranges, frequencies)
    return sweeps


def best_time(work):
    """The shortest of a few runs, which leaves out compiling; and the result."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def difference_db(image, reference):
    return 20 * np.log10(np.linalg.norm(image - reference) / np.linalg.norm(reference))


def peer_plane(positions):
    """ExactFormer's time for one plane, without its set-up; and that plane beside ours."""
    from fastsar import ExactFormer

    f = PEER_FREQUENCIES
    sweeps = echoes(positions, f)
    referred = (sweeps * np.exp(4j * np.pi * f * REFERENCE_M / C)).astype(np.complex64)
    former = ExactFormer(
        positions - (REFERENCE_M, 0, 0), f[0], f[1] - f[0], len(f), len(Y), len(Z), 1e-3, 1e-3,
        (0, 1, 0), (0, 0, 1), backend="cpu", window=False,
        ref=np.full(len(positions), REFERENCE_M), center=(X[PLANE] - REFERENCE_M, 0, 0),
    )  # fmt: skip
    seconds, plane = best_time(lambda: former(referred))
    ours = {
        method: reconstruct(sweeps, f, positions, X[[PLANE]], Y, Z, method=method)[0]
        for method in ("wavenumber", "backprojection")
    }
    return seconds, plane / sweeps.size, ours


def backproject(sweeps, positions, *axes):
    return reconstruct(sweeps, FREQUENCIES, positions, *axes, method="backprojection")


def whole_job(positions):
    """The time of `auto`, and its difference from backprojection on some of the voxels."""
    sweeps = echoes(positions, FREQUENCIES)
    seconds, image = best_time(partial(reconstruct, sweeps, FREQUENCIES, positions, X, Y, Z))
    thinned = backproject(sweeps, positions, X[::4], Y[::20], Z[::15])
    return seconds, difference_db(image[::4, ::20, ::15], thinned)


def time_arrays():
    """Prints the times, and returns what fell short."""
    some = POSITIONS[::7]
    seconds, theirs, ours = peer_plane(some)
    peer = seconds * len(X) * len(POSITIONS) / len(some)
    differences = {f"{name} against FastSAR": difference_db(ours[name], theirs) for name in ours}

    auto, differences["auto against backprojection"] = whole_job(POSITIONS)
    few = POSITIONS[::71]
    seconds, _ = best_time(partial(backproject, echoes(few, FREQUENCIES), few, X, Y, Z))
    backprojection = seconds * len(POSITIONS) / len(few)

    updates = len(POSITIONS) * len(X) * len(Y) * len(Z)
    for name, seconds in ("FastSAR", peer), ("backprojection", backprojection), ("auto", auto):
        rate = updates / seconds / 1e9
        print(f"{name:15}{seconds:9.2f} s{rate:9.2f}e9 updates/s{peer / seconds:8.1f}x")

    rng, faults = np.random.default_rng(0), []
    scans = {
        name: POSITIONS + rng.uniform(-1, 1, POSITIONS.shape) * stray
        for name, stray in STRAYS_M.items()
    }
    scans |= {f"1/{part} of the points": rng.permutation(POSITIONS)[::part] for part in PARTS}
    for name, positions in scans.items():
        seconds, differences[f"{name}, against backprojection"] = whole_job(positions)
        print(f"{name:20}{seconds:7.2f} s{seconds / auto:7.2f} of the full scan on its grid")
        if len(positions) < len(POSITIONS) and seconds >= auto:
            faults.append(f"{name} cost no less than all")
    for name, level in differences.items():
        print(f"{name}: {level:.0f} dB")
    if not max(differences.values()) < AGREEMENT_DB:
        faults.append(f"the images differ by more than {AGREEMENT_DB} dB")
    return faults


def write_run(path, area):
    """A scan in 1 mm steps, over `area` times the usual aperture. Returns its number of points."""
    counts = (round(len(axis) * math.sqrt(area)) for axis in (Y, Z))
    y, z = (1e-3 * (np.arange(count) - count // 2) for count in counts)
    positions = np.stack(np.meshgrid([0.0], y, z, indexing="ij"), axis=-1).reshape(-1, 3)
    constants = {
        "frequencies_hz": Constant(("frequency",), FREQUENCIES, "Hz"),
        "positions_m": Constant((POINTS, "xyz"), positions, "m"),
    }
    columns = {"sweeps": Column({"frequency": len(FREQUENCIES)}, "<c8")}
    layout = Blueprint({POINTS: RowTable(len(positions), columns)}, constants)
    layout.create(path, {"rig": "thz", "simulated": 1})
    ranges = np.tile([*FACES_M, 0], (len(positions), 1))
    # Faces without relief could not be told from the antenna's own echo.
    ranges += np.random.default_rng(0).uniform(0, 3e-3, ranges.shape)
    ranges[:, -1] = np.linalg.norm(positions - POINT_M, axis=1)
    with closing(RunWriter(Run(path))) as writer:
        for first in range(0, len(positions), 256):
            block = from_ranges(ranges[first : first + 256], FREQUENCIES, [1, 0.5, POINT_AMPLITUDE])
            for index, sweep in enumerate(block, first):
                writer.write(index, {"sweeps": sweep})
    return len(positions)


def command(*arguments):
    """The wall time and the peak resident bytes of an echobench command."""
    start, sizes = time.perf_counter(), [0]
    child = psutil.Popen([sys.executable, "-m", "echobench", *arguments], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            sizes.append(child.memory_info().rss)
        time.sleep(0.01)
    if child.returncode:
        sys.exit(f"echobench {arguments[0]} failed")
    return time.perf_counter() - start, max(sizes)


def time_file(area):
    """The time and memory of `image`, and the time of `info`, on a file that was just written."""
    with tempfile.TemporaryDirectory() as folder:
        run, out = Path(folder, "run.h5"), Path(folder, "image.h5")
        points = write_run(run, area)
        info, _ = min(command("info", run) for _ in range(REPEATS))
        seconds, peak = command("image", run, "--out", out)
        image, size = Image.load(out), run.stat().st_size
    found = image.gated(FACES_M[0] + 5e-3, FACES_M[1] - 5e-3).peak()
    if math.dist(found[:3], POINT_M) > 1.5e-3:
        sys.exit(f"the point at {POINT_M} was imaged at {found}")
    print(
        f"{points:7,} points, {size / 1e9:5.2f} GB: info {info:.2f} s; image {seconds:.1f} s, "
        f"{peak / 1e9:.2f} GB at most, {' x '.join(map(str, image.image.shape))} voxels"
    )
    return seconds, peak, info


def time_files(scale):
    """Prints the times, and returns what fell short. A first, small file takes any compiling."""
    _, (usual, _, info), (large, peak, _) = map(time_file, (0.1, scale, 10 * scale))
    print(f"ten times the points take {large / usual:.1f} times as long")
    limits = {
        f"info takes over {MAX_INFO_S} s": info > MAX_INFO_S,
        f"the large run takes over {MAX_BYTES / 1e9:g} GB": peak > MAX_BYTES,
        f"the large run takes over {MAX_RATIO} times as long": large > MAX_RATIO * usual,
    }
    return [fault for fault, exceeded in limits.items() if exceeded]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", action="store_true", help="time the commands on run files")
    parser.add_argument("--scale", type=float, default=1, help="of both files' sizes, from 0.1")
    options = parser.parse_args()
    sys.exit("; ".join(time_files(options.scale) if options.files else time_arrays()) or 0)


if __name__ == "__main__":
    main()
