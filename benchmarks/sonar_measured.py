"""The default sonar method beside MiniRocket, on measured echoes split by set-up.

    python benchmarks/sonar_measured.py FOLDER --peer PYTHON

FOLDER holds the data.npz of sonar-five-objects (rina-yadav08/Machine-Learning on GitHub), with
`x`, `label` and `setup`. PYTHON is that of an environment with requirements-sonar-peers.txt.
Both methods get the same folds and one thread, and are timed in CPU seconds after a warm-up.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS":
    os.environ[name] = "1"

import numpy as np  # noqa: E402

RATE_HZ = 1.953125e6
FOLDS, SEEDS = 5, (0, 1, 2)


def timed(fit, signals, labels, setups, folds):
    """`fit(signals, labels, rows)` gives a function from signals to labels."""
    fit(signals[::20], labels[::20], np.arange(len(labels))[::20])(signals[:2])
    right, training, predicting = np.zeros(folds.shape, bool), 0.0, 0.0
    for split, fold_of in enumerate(folds):
        for fold in np.unique(fold_of):
            train, test = np.flatnonzero(fold_of != fold), fold_of == fold
            began = time.process_time()
            predict = fit(signals[train], labels[train], train)
            fitted = time.process_time()
            right[split, test] = predict(signals[test]) == labels[test]
            training += fitted - began
            predicting += time.process_time() - fitted
    # Echoes of one set-up are much alike, so the set-ups are the sample.
    surplus = np.bincount(setups, right.mean(axis=0) - right.mean())
    return {
        "accuracies": right.mean(axis=1).tolist(),
        "standard_error": surplus.std(ddof=1) * np.sqrt(len(surplus)) / len(labels),
        "fit_s": training / len(folds) / FOLDS,
        "predict_ms": 1e3 * predicting / len(folds) / len(labels),
    }


def minirocket(view):
    from aeon.classification.convolution_based import MiniRocketClassifier
    from scipy.signal import hilbert

    def seen(signals):
        if view == "envelope":
            envelope = np.abs(hilbert(signals - signals.mean(axis=1, keepdims=True)))
            signals = envelope.reshape(len(signals), -1, 8).mean(axis=2)
        return signals.astype(np.float32)

    def fit(signals, labels, rows):
        model = MiniRocketClassifier(random_state=0).fit(seen(signals), labels)
        return lambda signals: model.predict(seen(signals))

    return fit


def default(setups):
    from echobench.classify.dataset import Dataset
    from echobench.workflows.learning import predict, train

    def fit(signals, labels, rows):
        model = train(Dataset.of(signals, labels, setups[rows], sample_rate_hz=RATE_HZ), "sonar")
        return lambda signals: (
            predict(model, Dataset.of(signals, sample_rate_hz=RATE_HZ)).best_labels
        )

    return fit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", help="the Python that has aeon")
    parser.add_argument("--views", nargs="+", default=["envelope", "waveform"])
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    data = np.load(options.folder / "data.npz")
    signals, labels, setups = data["x"], data["label"], data["setup"]
    if options.as_peer:
        folds = np.load(options.as_peer)
        fit = minirocket(options.views[0])
        return print(json.dumps(timed(fit, signals, labels, setups, folds)))

    from echobench.classify.splits import grouped_folds

    folds = np.zeros((len(SEEDS), len(labels)), int)
    for fold_of, seed in zip(folds, SEEDS, strict=True):
        for fold, (_, test) in enumerate(grouped_folds(labels, setups, FOLDS, seed)):
            fold_of[test] = fold
    print(f"{len(labels)} measured echoes, {FOLDS} folds by set-up, seeds {SEEDS}")
    report("echobench", timed(default(setups), signals, labels, setups, folds))
    with tempfile.TemporaryDirectory() as scratch:
        np.save(path := Path(scratch, "folds.npy"), folds)
        for view in options.views if options.peer else ():
            command = [options.peer, __file__, options.folder, "--as-peer", path, "--views", view]
            report(f"MiniRocket, {view}", json.loads(subprocess.check_output(command)))
    return None


def report(name, result):
    each = ", ".join(f"{accuracy:.1%}" for accuracy in result["accuracies"])
    print(
        f"{name:22}{np.mean(result['accuracies']):.1%} +- {result['standard_error']:.1%} "
        f"({each})   fit {result['fit_s']:.2f} s   "
        f"predict {result['predict_ms']:.2f} ms an echo",
        flush=True,
    )


if __name__ == "__main__":
    sys.exit(main())
