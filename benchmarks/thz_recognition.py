"""How well, how early and how quickly objects are recognised in SAR scans.

python benchmarks/thz_recognition.py cases          the paper's four cases, simulated
python benchmarks/thz_recognition.py scenes         200 random simulated scenes
python benchmarks/thz_recognition.py coarse         60 of them, on regular grids of 2 to 3 mm
python benchmarks/thz_recognition.py teach          new kinds, from one simulated scan each
python benchmarks/thz_recognition.py measured DIR   the .npz files of examples/measured_to_npz.py
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import replace
from itertools import accumulate, count, islice
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
import echobench
from benchmarks.scoring import outcomes
from echobench.acquire.progressive import passes
from echobench.acquire.routes import travel_time
from echobench.analysis.recognizer import load_model
from echobench.analysis.result import Result
from echobench.classify.dataset import Dataset
from echobench.process.detect.growing import GrowingVolume
from echobench.process.sar.settings import ImageSettings
from echobench.rigs.thz.methods import METHODS
from echobench.rigs.thz.settings import ThzSettings
from echobench.rigs.thz.stop_rule import Stable
from echobench.rigs.thz.training import TEST_SEEDS, labelled, main_detections, trial
from echobench.simulators.thz.objects import truth
from echobench.simulators.thz.settings import TAUGHT_KINDS, UNTAUGHT_KINDS, Scene
from echobench.simulators.thz.world import World
from echobench.spread import spread

EXAMPLES = Path(__file__).parents[1] / "examples"
# As in the paper, its chain gets the depths of the box and of the calculator in it, an image each.
PAPER_RANGES = {4: [("995 mm", "1005 mm"), ("1016 mm", "1026 mm")]}
NINE_TARGETS = [
    (34, 8, 15), (34, 13, 28), (34, 19, 41), (65, 30, 14), (65, 30, 27), (65, 30, 39),
    (81, 41, 20), (81, 42, 32), (81, 41, 44),
]  # fmt: skip


def built_in(method):
    return load_model(f"builtin:thz:{method}").classifier


def objects_in(view, method="default", model=built_in):
    classifier, settings = model(method), ThzSettings()
    outlines = METHODS[method].find(view, settings, classifier)
    return METHODS[method].detections(outlines, settings, classifier)


def verdict(objects, truths):
    tally = Counter(outcome for _, outcome in outcomes(objects, truths))
    return f"{tally['right']} of {len(truths)} named, {tally['invented']} invented"


def progressive(plan):
    aperture = plan.aperture.model_copy(update={"order": "progressive"})
    return plan.model_copy(update={"aperture": aperture})


def bench_seconds(plan, bench, points, speed):
    axes = {
        name: axis.model_copy(update={"speed": speed}) for name, axis in bench.axes.present.items()
    }
    bench = bench.model_copy(update={"axes": bench.axes.model_copy(update=axes)})
    return travel_time(plan.poses()[:points], bench) + points * (plan.settle + plan.dwell)


def cases(numbers=(1, 2, 3, 4)):
    default = built_in("default")
    for number in numbers:
        snake = echobench.load_plan(EXAMPLES / f"thz-case-{number}.toml")
        plan, bench = progressive(snake), echobench.load_bench(f"sim:thz-case-{number}")
        scene = Scene.parse(bench.simulation["scene"], "the scene")
        positions, frequencies, truths = plan.poses()[:, :3], plan.sweep.frequencies, truth(scene)
        sweeps = World(scene, number).sweeps(positions, frequencies, plan.sweep.if_bandwidth)
        ends = list(accumulate(map(len, passes(plan.aperture.mask()))))

        def view_of(points, at=(sweeps, frequencies, positions, scene.cable_delay), **settings):
            imaging = ImageSettings.build(delay=at[3], **settings)
            survey = GrowingVolume(at[0].__getitem__, at[1], at[2], imaging)
            survey.add(np.arange(points))
            return survey.view()

        print(f"Case {number}")
        for share, points in (32, ends[1]), (16, ends[2]):
            times = ", ".join(
                f"{bench_seconds(plan, bench, points, speed) / full:.3f} at {speed * 1e3:g} mm/s"
                for speed in (0.02, 0.005)
                for full in [bench_seconds(snake, bench, len(positions), speed)]
            )
            found = objects_in(view_of(points))
            print(f"  1/{share}: {verdict(found, truths)}; share of the snake's time {times}")
        began = time.process_time()
        view = view_of(len(positions))
        formed = time.process_time()
        found = objects_in(view, model=lambda _: default)
        seconds = (
            f"{formed - began:.2f} s to form, {time.process_time() - formed:.2f} s to recognise"
        )
        errors = np.abs([
            np.array([found[n][key] for key in ("x_m", "y_m", "z_m")]) - truths[owner].centre_m
            for owner, n in main_detections(found, truths).items()
        ]).max(axis=0)  # fmt: skip
        print(f"  all: {verdict(found, truths)}; worst x, y, z {(errors * 1e3).round(2)} mm")
        print(f"  processor time: {seconds}")
        views = [view_of(len(positions), range=each) for each in PAPER_RANGES.get(number, [])]
        for method in "paper", "paper-sift":
            found = [o for each in views or [view] for o in objects_in(each, method)]
            print(f"  {method}: {verdict(found, truths)}", flush=True)


def outlines(seed):
    """Every object of a scan that is refused counts as missed."""
    try:
        view = trial(seed).view()
    except echobench.InputError as error:
        print(f"{seed} is refused: {error}")
        return {name: [] for name in METHODS}
    return {name: objects_in(view, name) for name in METHODS}


def scenes(seeds=TEST_SEEDS):
    tallies = {name: Counter() for name in METHODS}
    by_condition, by_kind, sure = {}, {}, []
    for each, seen in zip(map(trial, seeds), spread(outlines, seeds), strict=True):
        for name, found in seen.items():
            results = outcomes(found, each.truth)
            tallies[name].update(outcome for _, outcome in results)
            if name != "default":
                continue
            for condition in each.conditions:
                by_condition.setdefault(condition, Counter()).update(o for _, o in results)
            for kind, outcome in results:
                by_kind.setdefault(kind, Counter())[outcome] += 1
            sure += [
                (found[n]["confidence"], found[n]["best_label"] == each.truth[owner].kind)
                for owner, n in main_detections(found, each.truth).items()
                if each.truth[owner].kind in TAUGHT_KINDS
            ]
    for name, tally in (tallies | by_condition).items():
        errors = tally["wrong"] + tally["missed"] + tally["invented"]
        share = tally["right"] / max(tally["right"] + errors, 1)
        untaught = tally["unknown"] + tally["named"] + tally["overlooked"]
        print(
            f"{name}: {share:.1%} right ({tally['right']}; "
            f"{tally['wrong']} wrong, {tally['missed']} missed, {tally['invented']} invented); "
            f"{tally['unknown']} of {untaught} untaught are unknown"
        )
    print("default:", {kind: dict(tally) for kind, tally in by_kind.items() if kind})
    print("default: mean confidence {:.3f}, likeliest class right {:.3f}".format(*np.mean(sure, 0)))


def coarse_outcomes(seed):
    # The trial's aperture, scanned whole in coarser steps.
    scan, step_m = trial(seed), (2e-3, 2.5e-3, 3e-3)[seed % 3]
    low, high = scan.positions_m.min(axis=0), scan.positions_m.max(axis=0)
    cells = np.indices(((high - low) // step_m).astype(int) + 1).reshape(3, -1).T
    scan = replace(scan, positions_m=low + step_m * cells)
    return [outcome for _, outcome in outcomes(objects_in(scan.view()), scan.truth)]


def coarse(seeds=TEST_SEEDS[:60]):
    print(dict(Counter(outcome for each in spread(coarse_outcomes, seeds) for outcome in each)))


def poses(kind, first_seed):
    """Scans of one specimen, rotated and tilted at random, at random ranges."""
    trials = (trial(seed, (kind,), specimen=77) for seed in count(first_seed))
    return (each for each in trials if set(each.conditions) <= {"rotated", "tilted", "inverse"})


def teach(first_seed=20_000, repeats=10):
    """One model learns all twelve kinds, from one scan each."""
    kinds = {
        kind: poses(kind, first_seed + 100 * n)
        for n, kind in enumerate(UNTAUGHT_KINDS + TAUGHT_KINDS)
    }
    lessons = [labelled(each.view(), each.truth, "default") for each in map(next, kinds.values())]
    model = echobench.train(lessons, "thz")
    right = Counter()
    for kind in UNTAUGHT_KINDS:
        for each in islice(kinds[kind], repeats):
            found = objects_in(each.view(), model=lambda _: model.classifier)
            main = main_detections(found, each.truth)
            right[kind] += bool(main) and found[main[0]]["label"] == kind
    print(f"named in new poses: {right.total()} of {repeats * len(UNTAUGHT_KINDS)}", dict(right))
    print(*echobench.evaluate(model, Dataset.join(lessons)).notes)


def measured(folder):
    def survey_of(name, order=slice(None)):
        scan = np.load(folder / f"{name}.npz")
        sweeps, positions = scan["sweeps"][order], scan["positions_m"][order]
        survey = GrowingVolume(
            sweeps.__getitem__, scan["frequencies_hz"], positions, ImageSettings()
        )
        return survey, len(sweeps)

    survey, total = survey_of("nine-targets")
    survey.add(np.arange(total))
    found = objects_in(survey.view(), model=lambda _: None)
    places = 1e3 * np.array([[each[key] for key in ("x_m", "z_m", "y_m")] for each in found])
    hits = (np.abs(places[:, None] - np.multiply(NINE_TARGETS, (1, 2, 2))) <= (6, 3, 3)).all(axis=2)
    print(f"nine targets: {hits.any(axis=0).sum()} found, {(~hits.any(axis=1)).sum()} others")

    span = {"start": 0.0, "stop": 0.074, "step": 0.001}
    plan = echobench.load_plan(EXAMPLES / "thz-case-1.toml")
    square = plan.aperture.build(y=span, z=span, order="progressive")
    rule = Stable(plan.model_copy(update={"aperture": square}))
    order = np.concatenate(passes(square.mask())) @ (75, 1)
    survey, total = survey_of("letter-r", order)
    for start, end in zip([0, *rule.checkpoints], [*rule.checkpoints, total], strict=True):
        survey.add(np.arange(start, end))
        result = Result(objects_in(survey.view(), model=lambda _: None), points_used=end)
        fired = "the stop rule fires" if end < total and rule.reason(result) else "no stop"
        print(f"letter R, 1/{total / end:.0f}: {len(result.objects)} objects, {fired}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["cases", "scenes", "coarse", "teach", "measured"])
    parser.add_argument("folder", nargs="?", type=Path)
    given = parser.parse_args()
    globals()[given.part](*filter(None, [given.folder]))
