"""Trains the default Doppler method beside the MAFAT baseline's CNN, on simulated sets.

    pip install ".[cnn]"
    python benchmarks/doppler_baseline.py [PICTURE.png]

Both learn, on one thread, what the challenge's baseline does: the training set and the first three
segments of each experiment track, less every sixth segment. Those are the leaky split. The test
set is from eight other sites. The default was tuned on seed 100 and on yet other sites.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from echobench.classify.audit import EVERY, Audit
from echobench.classify.dataset import Dataset
from echobench.io.mafat import to_dataset
from echobench.rigs.doppler.analysis import RECOGNIZER
from echobench.simulators.doppler.sets import challenge_sets


def parts():
    sets = challenge_sets(seed=0)
    tracks = sets["experiment"]["track_id"]
    early = np.arange(len(tracks)) - np.searchsorted(tracks, tracks) < 3
    given = Dataset.join([to_dataset(sets["training"]), to_dataset(sets["experiment"])[early]])
    leaky, test = np.arange(len(given)) % EVERY == 0, to_dataset(sets["test"])
    reversed_pairs = (test.labels == "human") == (test.extras["snr_type"] == "LowSNR")
    tests = {"leaky split": given[leaky], "new sites": test, "SNR reversed": test[reversed_pairs]}
    return given[~leaky], tests


def measure(name, training, tests):
    method = RECOGNIZER.method(name)
    method.fit(method.prepare(training[:200]))  # Imports and compiles.
    with threadpool_limits(1):
        began = time.process_time()
        classifier = method.fit(method.prepare(training))
        seconds = time.process_time() - began
    prepared = {part: method.prepare(data) for part, data in tests.items()}
    audit = Audit(classifier, training.groups.tolist(), prepared, ["snr_type", "geolocation_id"])
    print(f"{name}: {seconds:.1f} s of CPU to learn {len(training):,} simulated segments")
    for part, table in (tables := audit.to_json()).items():
        by_snr = table["by"]["snr_type"].items()
        detail = "".join(f", {snr} {each['auc']:.3f}" for snr, each in by_snr if each["auc"])
        print(f"  {part}: AUC {table['auc']:.3f}{detail}; {len(table['leaking_groups'])} leaks")
    return seconds, 1 - tables["new sites"]["auc"], audit


if __name__ == "__main__":
    torch.set_num_threads(1)
    data = parts()
    (seconds, error, _), (cnn_seconds, cnn_error, cnn_audit) = (
        measure(name, *data) for name in ("default", "baseline")
    )
    print(f"1 - AUC at new sites is {error / cnn_error:.2f} of the baseline's")
    print(f"training is {cnn_seconds / seconds:.1f} times as fast")
    if sys.argv[1:]:
        cnn_audit.draw(Path(sys.argv[1]))
