"""Times the imaging of a 300 x 284 mm, 3001-point THz scan beside FastSAR's ExactFormer.

    pip install . -r benchmarks/requirements-peers.txt
    python benchmarks/imaging.py

`auto` does the whole job: 85,200 sweeps to 64 x 300 x 284 voxels. The two backprojections do a
part of it, and their times are scaled up. ExactFormer repeats its range compression for every
plane, so it is given sweeps of only 256 points. The sweeps are simulated and take 2 GB of memory.
"""

import sys
import time

import numpy as np
from fastsar import ExactFormer

from echobench.process.sar import reconstruct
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


def echoes(positions, frequencies):
    sweeps = np.zeros((len(positions), len(frequencies)), np.complex64)
    for first in range(0, len(positions), 256):
        rows = slice(first, first + 256)
        for target in TARGETS:
            delays = 2 * np.linalg.norm(positions[rows] - target, axis=1) / C
            phase = (2 * np.pi * (np.outer(delays, frequencies) % 1)).astype(np.float32)
            sweeps[rows] += np.cos(phase) - 1j * np.sin(phase)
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


def main():
    some = POSITIONS[::7]
    seconds, theirs, ours = peer_plane(some)
    peer = seconds * len(X) * len(POSITIONS) / len(some)
    differences = {f"{name} against FastSAR": difference_db(ours[name], theirs) for name in ours}

    sweeps = echoes(POSITIONS, FREQUENCIES)
    auto, image = best_time(lambda: reconstruct(sweeps, FREQUENCIES, POSITIONS, X, Y, Z))

    def backproject(sweeps, positions, *axes):
        return reconstruct(sweeps, FREQUENCIES, positions, *axes, method="backprojection")

    few = slice(None, None, 71)
    seconds, _ = best_time(lambda: backproject(sweeps[few], POSITIONS[few], X, Y, Z))
    backprojection = seconds * len(POSITIONS) / len(POSITIONS[few])
    thinned = backproject(sweeps, POSITIONS, X[::4], Y[::20], Z[::15])
    differences["auto against backprojection"] = difference_db(image[::4, ::20, ::15], thinned)

    updates = len(POSITIONS) * image.size
    for name, seconds in ("FastSAR", peer), ("backprojection", backprojection), ("auto", auto):
        rate = updates / seconds / 1e9
        print(f"{name:15}{seconds:9.2f} s{rate:9.2f}e9 updates/s{peer / seconds:8.1f}x")
    for name, level in differences.items():
        print(f"{name}: {level:.0f} dB")
    if not max(differences.values()) < AGREEMENT_DB:
        sys.exit(f"the images differ by more than {AGREEMENT_DB} dB")


if __name__ == "__main__":
    main()
