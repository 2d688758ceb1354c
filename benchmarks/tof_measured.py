"""Materials and noise on other people's time-of-flight measurements.

    python benchmarks/tof_measured.py DATA_FOLDER [--png noise.png]

DATA_FOLDER holds data from these GitHub repositories:

    tof-cheapspad/data.npz  princeton-computational-imaging/CheapSPAD, measured and labelled by
                            Callenberg, Shi, Heide and Hullin: x, label, sample, position, repeat
    tof-sr4000/data.npz     rising-turtle/slam_matlab: x, y, z, amplitude
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from echobench.classify.dataset import Dataset
from echobench.process.tof.transforms import FEATURE_SETS
from echobench.rigs.tof.methods.default import DefaultMethod
from echobench.rigs.tof.methods.paper import PaperMethod
from echobench.simulators.tof.sensor import SENSORS, SPEED_OF_LIGHT, Light

BIN_M = 0.0375
"""A nominal width. No method depends on it."""
MEDIAN_VARIANCE = 0.7887
"""The median of the variance of four normal values, over the true variance."""
PAIRS = [name for name in FEATURE_SETS if "+" in name]


def cheapspad(folder):
    """Zones are 4 x 4 pixels and repeats are frames. A histogram's centroid is the distance."""
    with np.load(folder / "tof-cheapspad" / "data.npz") as file:
        order = np.lexsort((file["repeat"], file["position"], file["sample"]))
        histograms = file["x"][order].reshape(-1, 25, 4, 4, 16)
        label, sample, position = (
            file[key][order][::25] for key in ("label", "sample", "position")
        )
    amplitude = histograms.sum(axis=-1)
    distance = BIN_M * (histograms @ np.arange(16)) / amplitude
    data = Dataset.of(np.stack([distance, amplitude], axis=-1), label, position)
    return data, position, np.strings.replace(sample, "_ambient", "")


def right_answers(method, data, folds):
    data, right = method.prepare(data), np.zeros(len(data), bool)
    for fold in np.unique(folds):
        test = folds == fold
        right[test] = method.fit(data[~test]).predict(data[test]).best_labels == data.labels[test]
    return right


def materials(folder):
    """The default was tuned on the even positions, so the odd ones are the test."""
    data, position, specimen = cheapspad(folder)
    methods = {pair: PaperMethod(pair) for pair in PAIRS} | {"default": DefaultMethod()}
    print(f"{'Measured: CheapSPAD':24}{'unseen position':>20}{'unseen specimen':>20}")
    print(f"{'positions':24}" + f"{'odd':>10}{'all':>10}" * 2)
    scores = {}
    for name, method in methods.items():
        answers = [right_answers(method, data, folds) for folds in (position // 2 % 5, specimen)]
        scores[name] = [
            part.mean() for right in answers for part in (right[position % 2 > 0], right)
        ]
        print(f"{name:24}" + "".join(f"{score:10.1%}" for score in scores[name]), flush=True)
    share = (1 - np.array(scores.pop("default"))) / (1 - np.max(list(scores.values()), axis=0))
    print(f"{'errors, over best pair':24}" + "".join(f"{each:10.2f}" for each in share))
    return share[0] <= 0.5


def simulated_noise(sensor):
    """Amplitude in counts, and the noise of the distance in m: as simulated, and by the formula."""
    window, shutter_s = np.s_[60:61, 60:100], 10e-3
    level = np.geomspace(0.03, 0.7, 40, dtype=np.float32)[None]
    light = Light(level * np.complex64(np.exp(1j)), level)
    frames = sensor.expose(light, shutter_s, 2000, np.random.default_rng(0), window)
    counts = frames.amplitude.mean(axis=0).ravel()
    electrons = counts * sensor.electrons_per_count
    offset = electrons / sensor.contrast + sensor.read_noise**2
    formula = SPEED_OF_LIGHT / (4 * np.pi * sensor.modulation_hz) * np.sqrt(offset / 2) / electrons
    return counts, frames.distance_mm.std(axis=0).ravel() / 1000, formula


def sr4000_noise(folder):
    """The noise in each bin of amplitude: by the median, since some pixels see edges move."""
    with np.load(folder / "tof-sr4000" / "data.npz") as file:
        distance = np.sqrt(file["x"] ** 2 + file["y"] ** 2 + file["z"] ** 2)
        amplitude = file["amplitude"].mean(axis=1)
    variance, bins = (
        distance.var(axis=1, ddof=1),
        np.digitize(amplitude, np.geomspace(150, 3000, 16)),
    )
    for number in range(1, 16):
        if (chosen := bins == number).sum() >= 100:
            yield amplitude[chosen].mean(), np.sqrt(np.median(variance[chosen]) / MEDIAN_VARIANCE)


def noise(folder, png):
    figure = Figure(figsize=(7, 5), dpi=120, layout="constrained")
    axes, worst = figure.subplots(), 0.0
    for name, sensor in SENSORS.items():
        counts, simulated, formula = simulated_noise(sensor)
        worst = max(worst, np.abs(simulated / formula - 1).max())
        (dots,) = axes.loglog(counts, 1000 * simulated, ".", label=f"{name}, simulated")
        axes.loglog(
            counts, 1000 * formula, color=dots.get_color(), lw=1, label="four-phase formula"
        )
    counts, measured = np.transpose(list(sr4000_noise(folder)))
    axes.loglog(counts, 1000 * measured, "ks", label="SR4000, measured (rising-turtle/slam_matlab)")
    axes.set(xlabel="amplitude (each camera's own counts)", ylabel="noise of the distance (mm)")
    axes.legend()
    figure.savefig(png)
    print(f"Simulated noise is within {worst:.1%} of the four-phase formula.")
    print(f"Beside the SR4000's measured noise: {png}")
    return worst <= 0.1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--png", type=Path, default=Path("tof-noise.png"))
    arguments = parser.parse_args()
    sys.exit(0 if noise(arguments.data, arguments.png) & materials(arguments.data) else 1)
