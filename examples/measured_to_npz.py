"""Converts three published SAR scans to .npz files for `echobench import`, with x as range.

    python examples/measured_to_npz.py DATA_FOLDER OUT_FOLDER

DATA_FOLDER holds files from these GitHub repositories:

    sar-nine-targets/  RosaZheng/Compressive-Sensing-for-Microwave-Imaging
    sar-letter-r/      Ritchizh/Radar-Image-Processing-Class
    sar-merit/         EMFMed/MERIT
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.io import loadmat


def raster(rows, columns, step):
    """Positions from the origin, with columns along y and rows along z."""
    z, y = np.indices((rows, columns)).reshape(2, -1) * step
    return np.column_stack([np.zeros_like(y), y, z])


def nine_targets(folder):
    raw = loadmat(folder / "blue_foam_2d.mat")["rawData"]
    return {
        "sweeps": raw.reshape(-1, 1),
        "frequencies_hz": [44.56e9],
        "positions_m": raster(*raw.shape, step=2e-3),
    }


def letter_r(folder):
    with (folder / "d_R.npy").open("rb") as file:
        raw, first, last, count, steps = (np.load(file) for _ in range(5))
    return {
        "sweeps": raw.reshape(len(raw), -1).T,
        "frequencies_hz": np.linspace(first, last, count),
        # Its rows run from the top down, as those of a picture do.
        "positions_m": raster(*raw.shape[1:], steps[0]) * [1, 1, -1],
    }


def merit(folder):
    """The difference of two scans a rotation apart, which cancels the skin. Axes as published."""

    def table(name, kind=float):
        lines = (folder / f"{name}.csv").read_text().replace("i", "j").splitlines()
        return np.loadtxt(lines, kind, delimiter=",")

    antennas = table("antenna_locations")
    senders, receivers = table("channel_names", int).T - 1
    return {
        "sweeps": (table("B0_P3_p000", complex) - table("B0_P3_p036", complex)).T,
        "frequencies_hz": table("frequencies"),
        "positions_m": antennas[senders],
        "receivers_m": antennas[receivers],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    folders = parser.parse_args()
    folders.out.mkdir(parents=True, exist_ok=True)
    for name, read in ("nine-targets", nine_targets), ("letter-r", letter_r), ("merit", merit):
        np.savez(folders.out / f"{name}.npz", **read(folders.data / f"sar-{name}"))
        print(folders.out / f"{name}.npz")
