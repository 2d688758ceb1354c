"""The paper's three experiments, on simulated frames of its camera.

Each tree learns from 80 % of the pixels of its recordings, as in the paper, and is then scored
three ways: on the other pixels, on new recordings of the same panels, and on other specimens.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix
from echobench.classify.metrics import score
from echobench.classify.tree import Tree
from echobench.process.tof.transforms import COEFFICIENTS, FEATURE_SETS, TRANSFORMS, transform
from echobench.rigs.tof.methods.paper import CONDITIONS, Features, pixel_rows
from echobench.rigs.tof.training import MATERIALS, PAPER_CAMERA, WOODS, simulate_example
from echobench.simulators.tof.settings import Panel

SPLITS = "pixel", "recording", "specimen"
EIGHT = tuple(name for name in MATERIALS if name not in ("fir", "glass"))
FOUR = "plywood", "plastic", "reflective", "glass"
FIXED_POSE = [(1.0, 0, shutter) for shutter in (5, 10, 20)]
"""Distance in m, angle in degrees, shutter in ms."""
MANY_POSES = [
    (distance, angle, shutter)
    for distance, shutters in ((0.75, (3, 5, 10)), (1.0, (5, 10, 20)), (1.5, (10, 15, 20)))
    for angle, shutter in product((-30, 0, 30), shutters)
]


def tof_paper(
    frames: int = 300,
    pixels: int = 500,
    coefficients: int = COEFFICIENTS,
    seed: int = 0,
    progress: Callable[[str], None] = lambda name: None,
) -> dict[str, Any]:
    """The ToF paper's three experiments, for JSON.

    `pixels` are taken from each region; a fifth as many where poses are many."""
    random = np.random.default_rng(seed)

    def splits(materials: Iterable[str], poses: Any, count: int) -> dict[str, Dataset]:
        def once(specimen: int, count: int) -> Dataset:
            views = product(materials, poses)
            parts = [_record(kind, pose, specimen, frames, count, random) for kind, pose in views]
            return Dataset.join(parts)

        first, fifth = once(2 * seed, count), math.ceil(count / 5)
        held = np.arange(len(first)) % count < fifth
        tests = first[held], once(2 * seed, fifth), once(2 * seed + 1, fifth)
        return {"training": first[~held], **dict(zip(SPLITS, tests, strict=True))}

    def scores(name: str, sets: dict[str, Dataset]) -> dict[str, Any]:
        progress(name)
        return dict(_score_feature_sets(sets, coefficients))

    eight, fir = splits(EIGHT, FIXED_POSE, pixels), splits(["fir"], FIXED_POSE, pixels)
    four = splits(FOUR, MANY_POSES, max(pixels // 5, 2))
    both = {name: Dataset.join([eight[name], fir[name]]) for name in fir}
    experiments = {
        "eight_materials": scores("eight materials", eight | {"fir": fir["recording"]}),
        "four_materials_with_poses": scores("four materials with poses", four),
        "second_wood": scores("the second wood", both | {"fir": fir["recording"]}),
    }
    return {
        "data": "simulated",
        "frames": frames,
        "experiments": experiments,
        "microseconds_per_pixel": _time_transforms(eight["training"].signals[:500], coefficients),
    }


def _record(
    material: str, pose: Any, specimen: int, frames: int, pixels: int, random: np.random.Generator
) -> Dataset:
    """Each panel is put up anew, to within 5 mm in distance, 1 degree, and 2 cm sideways."""
    distance, degrees, shutter_ms = pose
    angle, errors = math.radians(degrees), random.uniform(-1, 1, 4) * (5e-3, 0.0175, 0.02, 0.02)
    actual = {"distance": distance + errors[0], "angle": angle + errors[1]}
    panel = Panel.build(material=material, specimen=specimen, offset=tuple(errors[2:]), **actual)
    noise = int(random.integers(2**32))
    example = simulate_example(panel, shutter_ms / 1000, frames, noise, camera=PAPER_CAMERA)
    table = pixel_rows(example._replace(distance_m=distance, angle_rad=angle))
    label = "wood" if material in WOODS else material
    return Dataset.of(table[random.permutation(len(table))[:pixels]], label)


def _score_feature_sets(sets: dict[str, Dataset], coefficients: int) -> Iterator[tuple[str, Any]]:
    basis = Features.fit("kl", sets["training"].signals, coefficients).basis
    tables = {
        (split, name): Features(name, basis).table(each.signals)[:, : -len(CONDITIONS)]
        for (split, each), name in product(sets.items(), TRANSFORMS)
    }

    def table(split: str, names: str) -> Matrix:
        parts = [tables[split, name] for name in names.split("+")]
        return np.hstack([*parts, sets[split].signals[:, -len(CONDITIONS) :]])

    for names in FEATURE_SETS:
        attributes = Features(names, basis).attributes
        tree = Tree.fit(attributes, table("training", names), sets["training"].labels)
        tests = (split for split in sets if split != "training")
        yield names, {split: _metrics(tree, table(split, names), sets[split]) for split in tests}


def _metrics(tree: Tree, table: Matrix, pixels: Dataset) -> dict[str, Any]:
    prediction = tree.classify(table)
    scores, right = score(pixels.labels, prediction), prediction.labels == pixels.labels
    confusion, plain = scores.confusion, scores.to_json()
    hits, taken, there = confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)
    false_alarms, misses = taken - hits, there - hits
    counts = {"tp": hits, "tn": len(right) - taken - misses, "fp": false_alarms, "fn": misses}
    columns = {key: values.tolist() for key, values in counts.items()}
    columns |= {key: plain[key] for key in ("precision", "recall", "f_score")}
    conditions = dict(zip(CONDITIONS, pixels.signals[:, -len(CONDITIONS) :].T, strict=True))
    return {
        "accuracy": scores.accuracy,
        "materials": {
            name: {key: values[number] for key, values in columns.items()}
            for number, name in enumerate(scores.classes)
        },
        "accuracy_by": {
            key: {f"{value:g}": float(right[values == value].mean()) for value in np.unique(values)}
            for key, values in conditions.items()
            if np.ptp(values)
        },
    }


def _time_transforms(rows: Matrix, coefficients: int) -> dict[str, float]:
    """The best of three. The Karhunen-Loeve transform's time includes finding its basis."""
    vectors, basis = rows[:, : -len(CONDITIONS)], Features.fit("kl", rows, coefficients).basis

    def once(name: str) -> float:
        began = time.perf_counter()
        used = Features.fit(name, rows, coefficients).basis if name == "kl" else basis
        transform(name, vectors, used)
        return (time.perf_counter() - began) / len(rows) * 1e6

    times = {name: min(once(name) for _ in range(3)) for name in TRANSFORMS}
    return {names: sum(times[name] for name in names.split("+")) for names in FEATURE_SETS}
