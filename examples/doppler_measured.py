"""Converts two published radar data sets to .npz files for `echobench train` and `audit`.

    python examples/doppler_measured.py DATA_FOLDER OUT_FOLDER

radar-raddar/data.npz holds the Real Doppler RAD-DAR maps (Roldan and others) as `x_decidb`, with
`label` and `group`. radar-bumblebee/data.npz holds one (samples, 2) array for each recording in
the GitHub repository dhruboroy29/MATLAB_Scripts, and index.csv their labels.
"""

import argparse
import csv
from pathlib import Path
from string import ascii_lowercase

import numpy as np

WINDOW = 1024


def raddar(folder):
    """The parts of a recording differ by a letter at the end of their name, and are one group."""
    with np.load(folder / "radar-raddar" / "data.npz") as data:
        return {
            "signals": data["x_decidb"] / np.float32(10),
            "labels": data["label"],
            "groups": np.strings.rstrip(data["group"], ascii_lowercase),
            "track": data["group"],
        }


def bumblebee(folder):
    """Walking or running against an empty room, in windows of 1024 samples."""
    signals, labels, groups = [], [], []
    folder = folder / "radar-bumblebee"
    with np.load(folder / "data.npz") as data, (folder / "index.csv").open() as index:
        for row in csv.DictReader(index):
            if row["label"] in ("walk", "run", "empty"):
                iq = data[row["recording"]] @ np.array([1, 1j], np.complex64)
                windows = iq[: len(iq) // WINDOW * WINDOW].reshape(-1, WINDOW)
                signals += list(windows)
                labels += ["empty" if row["label"] == "empty" else "moving"] * len(windows)
                # One run was logged twice, and must not be on both sides of a split.
                groups += [row["recording"].removesuffix("_hengxiang")] * len(windows)
    return {"signals": np.array(signals), "labels": labels, "groups": groups, "sample_rate_hz": 300}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    folders = parser.parse_args()
    folders.out.mkdir(parents=True, exist_ok=True)
    for read in raddar, bumblebee:
        np.savez(path := folders.out / f"{read.__name__}.npz", **read(folders.data))
        print(path)
