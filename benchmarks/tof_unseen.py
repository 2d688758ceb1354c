"""The default against the paper's feature pairs, on simulated specimens and poses that neither saw.

    python benchmarks/tof_unseen.py [--untaught]

Both learn from the same recordings of the paper's ten materials, with the paper's camera.
"""

import argparse
import math
import sys
from collections import defaultdict

import numpy as np

from echobench.classify.dataset import Dataset
from echobench.classify.pooling import vote
from echobench.process.tof.transforms import FEATURE_SETS
from echobench.rigs.tof.examples import to_dataset
from echobench.rigs.tof.methods.default import LEAST_CONFIDENCE, DefaultMethod
from echobench.rigs.tof.methods.paper import PaperMethod, pixels_of
from echobench.rigs.tof.training import MATERIALS, PAPER_CAMERA, simulate_example
from echobench.simulators.tof.settings import Panel

DISTANCES_M, ANGLES_DEG, SHUTTERS_MS = (0.75, 1, 1.5, 2), (-30, -15, 0, 15, 30), (3, 5, 10, 15, 20)
TRAINING, TUNING, TEST = 0, 500, 1000
"""The first specimen of each set. Features and estimator were chosen on the tuning set."""
PAIRS = [name for name in FEATURE_SETS if "+" in name]
PIXELS_TAUGHT = 40
"""Of each recording's 500, which hardly differ."""


def recordings(first, specimens, poses, frames=300):
    """One data set to a recording. Training poses lie on a grid, and the others between."""
    for number, material in enumerate(MATERIALS):
        for specimen in range(first, first + specimens):
            random = np.random.default_rng([number, specimen])
            for _ in range(poses):
                distance, angle = (
                    float(random.uniform(grid[0], grid[-1]) if first else random.choice(grid))
                    for grid in (DISTANCES_M, ANGLES_DEG)
                )
                # As in the paper, a near panel gets a short shutter.
                shutter = random.choice([s for s in SHUTTERS_MS if s <= 12 * distance**2]) / 1000
                panel = Panel(
                    material=material, specimen=specimen, distance=distance,
                    angle=math.radians(angle), offset=tuple(random.uniform(-0.05, 0.05, 2)),
                )  # fmt: skip
                seed = int(random.integers(2**32))
                example = simulate_example(panel, shutter, frames, seed, camera=PAPER_CAMERA)
                yield to_dataset([example], material, f"{material} {specimen}")


def first_frames(data, frames):
    return data.with_signals([clip[:frames] for clip in data.signals])


def compare(taught=(12, 5), tested=(10, 4), pairs=PAIRS, first=TEST):
    """Accuracy by method: of a vote over the region, and of single pixels (or patches).

    `taught` and `tested` are specimens to a material, and poses to a specimen.
    """
    default, paper, lessons = DefaultMethod(), PaperMethod(), []
    for each in recordings(TRAINING, *taught):
        pixels = pixels_of(paper.prepare(each), PIXELS_TAUGHT)
        lessons.append((default.prepare(each), each.with_signals([pixels.signals])))
    patches, pixels = map(Dataset.join, zip(*lessons, strict=True))
    ours, trees = default.fit(patches), {pair: PaperMethod(pair).fit(pixels) for pair in pairs}
    results = defaultdict(list)
    for each in recordings(first, *tested):
        rows, label = paper.prepare(each).signals[0], each.labels[0]
        ballots = {f"{pair}, 300 frames": tree.classify(rows) for pair, tree in trees.items()}
        for frames in 300, 30:
            features = default.prepare(first_frames(each, frames)).signals[0]
            ballots[f"default, {frames} frames"] = ours.classify(features)
        for name, cast in ballots.items():
            # An `unknown` counts as an error.
            voted = vote(cast, np.zeros(len(cast.known), int), 1)
            sure = voted.confidence[0] >= LEAST_CONFIDENCE * name.startswith("default")
            right = [(each.labels == label).mean() for each in (voted, cast)]
            results[name].append([right[0] * sure, right[1]])
    return {name: np.mean(rights, axis=0) for name, rights in results.items()}


def untaught(taught=(12, 5), tested=(10, 4), left_out=MATERIALS, first=TEST):
    """For each material left out of training: the share of its regions that are `unknown`, and
    that of the other materials' regions."""
    default = DefaultMethod()
    lessons, test = (
        Dataset.join([default.prepare(each) for each in recordings(start, *counts, frames=30)])
        for start, counts in ((TRAINING, taught), (first, tested))
    )
    shares = {}
    for name in left_out:
        unknown = ~default.fit(lessons[lessons.labels != name]).predict(test).known
        shares[name] = unknown[test.labels == name].mean(), unknown[test.labels != name].mean()
    return shares


def report_untaught(first):
    shares = untaught(first=first)
    print(f"{'Simulated: called unknown':30}{'itself':>8}{'others':>8}")
    for name, (own, others) in (shares | {"mean": np.mean([*shares.values()], axis=0)}).items():
        print(f"{name:30}{own:8.1%}{others:8.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tuning", action="store_true", help="score on the tuning specimens")
    parser.add_argument("--untaught", action="store_true", help="leave out each material in turn")
    arguments = parser.parse_args()
    first = TUNING if arguments.tuning else TEST
    if arguments.untaught:
        sys.exit(report_untaught(first))
    accuracy = compare(first=first)
    print(f"{'Simulated: 400 recordings':30}{'region':>8}{'pixel':>8}")
    for name, (region, pixel) in accuracy.items():
        print(f"{name:30}{region:8.1%}{pixel:8.1%}")
    best = np.max([accuracy[f"{pair}, 300 frames"] for pair in PAIRS], axis=0)
    share = (1 - accuracy["default, 300 frames"]) / (1 - best)
    print(f"{'errors, over the best pair':30}{share[0]:8.2f}{share[1]:8.2f}")
    sys.exit(0 if share[0] <= 0.5 and accuracy["default, 30 frames"][0] >= best[0] else 1)
