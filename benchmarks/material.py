"""Imaging inside a material: the time it takes, and how far it is from Fermat's direct sum.

A scan of 100 x 100 points and 201 frequencies sees a void 10 mm deep in a slab 20 mm thick. The
sweeps are closed forms. Run it from the repository's root: python -m benchmarks.material
"""

import time

import numpy as np

from echobench.process.sar import resolution
from tests.process.echoes import plane
from tests.process.test_material import VOID, Slab

GRID = plane(100, 100, 1e-3)
JITTER = np.random.default_rng(0).normal(0, 0.1e-3, GRID.shape)
CASES = {
    "index 1.4": Slab(1.96, positions=GRID),
    "index 3": Slab(9.0, positions=GRID),
    "325-500 GHz": Slab(positions=GRID / 2, f=np.linspace(325e9, 500e9, 401)),
    "tilted 0.2 deg": Slab(positions=GRID, tilt=(0.0, np.radians(0.2))),
    "tilted 3 deg": Slab(positions=GRID, tilt=(0.0, np.radians(3))),
    "off the grid": Slab(positions=GRID + JITTER),
}


def main():
    print(f"{'':16}{'voxels':>16}{'method':>16}{'CPU s':>7}{'wall s':>7}{'cells off':>10}{'dB':>6}")
    Slab().image(surface=0.1, method="backprojection")  # compiles
    for name, slab in CASES.items():
        sweeps = slab.sweeps().astype(np.complex64)
        cpu, wall = time.process_time(), time.perf_counter()
        volume = slab.image(sweeps, surface=0.1)
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall

        axes = volume.x_m, volume.y_m, volume.z_m
        chosen = np.random.default_rng(0).integers(volume.image.shape, size=(12, 3))
        voxels = np.column_stack([axis[i] for axis, i in zip(axes, chosen.T, strict=True)])
        exact = np.array([np.mean(sweeps * slab.point(voxel).conj()) for voxel in voxels])
        error = np.linalg.norm(volume.image[tuple(chosen.T)] - exact) / np.linalg.norm(exact)
        along, across = resolution(*slab.f[[0, -1]], np.ptp(slab.positions[:, 1]), 0.105)
        cell = np.array([along / np.sqrt(slab.permittivity), across, across])
        off = np.abs(volume.gated(0.107, 0.113).peak()[:3] - VOID) / cell
        shape = " x ".join(map(str, volume.image.shape))
        figures = f"{cpu:7.1f}{wall:7.1f}{off.max():10.2f}{20 * np.log10(error):6.0f}"
        print(f"{name:16}{shape:>16}{volume.method:>16}{figures}", flush=True)


if __name__ == "__main__":
    main()
