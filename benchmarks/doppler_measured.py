"""Scores the default Doppler method on two measured data sets, in splits by recording.

    python benchmarks/doppler_measured.py DATA_FOLDER [raddar] [bumblebee]

examples/doppler_measured.py says what DATA_FOLDER holds. The features were chosen on splits with
seeds from 101 up, of the same recordings.
"""

import argparse
import runpy
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.scoring import pool_along
from echobench.classify.dataset import Dataset
from echobench.classify.evaluation import cross_validate
from echobench.classify.splits import grouped_folds
from echobench.rigs.doppler.methods.default import DefaultMethod

READERS = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "doppler_measured.py"))
METHOD, FOLDS = DefaultMethod(), 5


def spread(figures):
    return f"{np.mean(figures):.2%} ({' '.join(f'{each:.1%}' for each in figures)})"


def raddar(data):
    single, pooled = [], []
    for train, test in grouped_folds(data.labels, data.groups, FOLDS, seed=0):
        prediction = METHOD.fit(data[train]).predict(data[test])
        truth, tracks = np.searchsorted(data.classes, data.labels[test]), data.extras["track"][test]
        single.append(np.mean(prediction.probabilities.argmax(axis=1) == truth))
        right = pool_along(prediction.probabilities, tracks, window=5).argmax(axis=1) == truth
        pooled.append(right[4:][tracks[4:] == tracks[:-4]].mean())
    print(f"RAD-DAR, single maps: {spread(single)}")
    print(f"RAD-DAR, five in a row: {spread(pooled)}")


def bumblebee(data):
    """There are only eleven recordings of movement, so the figure depends much on the split."""
    balanced = []
    for seed in range(10):
        tested, prediction = cross_validate(METHOD, data, FOLDS, seed)
        labels = data.labels[tested]
        recalls = [np.mean(prediction.best_labels[labels == name] == name) for name in data.classes]
        balanced.append(np.mean(recalls))
    print(f"BumbleBee, balanced accuracy: {spread(balanced)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["raddar", "bumblebee"])
    arguments = parser.parse_args()
    for name in arguments.sets:
        score = {"raddar": raddar, "bumblebee": bumblebee}[name]
        score(METHOD.prepare(Dataset.of(**READERS[name](arguments.data))))
