"""How often `image` is right with no options, on scenes drawn afresh from closed forms.

    python benchmarks/scenes.py                 500 new scenes
    python benchmarks/scenes.py --seed N        the same scenes again
    python benchmarks/scenes.py --ablate        what each rule of the estimator is needed for

A scene is wrong if the sign is, or if one of its targets is missing from the volume or misplaced:
by over half a range cell, plus one depth of focus where only focus can place it (behind a cable,
or in a narrow band). A lone point must also come out within 3 dB of its true brightness.
"""

import argparse
import secrets
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.stats import binomtest

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.closed_form_scenes import C, draw
from echobench.errors import InputError
from echobench.process.sar.estimate import estimate
from echobench.process.sar.imaging import form_image
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings

OUTCOMES = "right", "unanchored", "refused", "wrong"
OPTIONS = "range", "delay", "conjugate"
ESTIMATE = "echobench.process.sar.estimate."
THRESHOLD = "echobench.process.sar.thresholds."
RULES = {
    "the fit of a lone point": {THRESHOLD + "POINT_MISFIT": 0.0},
    "sharpness": {THRESHOLD + "LEAST_LEAD": 1e9},
    "a lead over chance": {THRESHOLD + "CLEAR_LEAD": 0.0},
    "a least lead": {THRESHOLD + "LEAST_LEAD": 0.0},
    "plane waves alone in many zones": {THRESHOLD + "MANY_ZONES": np.inf},
    "directions alone in a thin grid": {THRESHOLD + "THIN": 0.0},
    "flat echoes": {THRESHOLD + "FLAT": 2.0},
    "the room": {THRESHOLD + "ROOM_ECHOES": np.inf},
    "spots": {THRESHOLD + "SPOT_CONTRAST": np.inf},
    "faint echoes": {THRESHOLD + "FAINT": 0.0},
    "the room's depth of focus": {THRESHOLD + "ROOM_BEHIND": 1},
    "the period of an outshone echo": {THRESHOLD + "OUTSHONE": 0.0},
    "noisy foci": {THRESHOLD + "NOISY_ERROR": 0.0},
    "an error in range": {THRESHOLD + "RANGE_ERROR": 0.0},
    "spurious foci": {THRESHOLD + "SPURIOUS": 0.0},
    "glints": {THRESHOLD + "GLINTING": 0.0},
    "the lead of a glint": {THRESHOLD + "GLINT_LEAD": 1e-9},
    "convex bodies": {THRESHOLD + "CONVEX": 0.0},
    "the length of a bench": {THRESHOLD + "BENCH_M": 1e3},
    "the antenna's echo": {THRESHOLD + "HEARD_ANTENNA": 0.0},
    "flat echoes off the scene": {THRESHOLD + "OFF_SCENE": 1.0},
    "materials": {THRESHOLD + "EMBEDDED": 0.0},
    "back faces": {THRESHOLD + "ONE_FACE": 1.0},
    "a clear win": {THRESHOLD + "CLEAR_WIN": 0.5},
    "a visible blur": {THRESHOLD + "VISIBLE_BLUR": np.inf},
    "the usual reach": {THRESHOLD + "USUAL_REACH_M": 0.0},
    "the odds of the sign": {THRESHOLD + "SIGN_ODDS": np.inf},
    "a flat echo before the scene": {ESTIMATE + "require_no_hidden_cable": lambda *_: None},
}


def peak_along_range(scene, settings, target):
    """Of the image on the line through a target."""
    line = settings.model_copy(update={"y": (target[1],) * 2, "z": (target[2],) * 2})
    return form_image(scene.sweeps, scene.frequencies, scene.positions, line).peak()


def judge(scene):
    """One of OUTCOMES, and why."""
    scan = SarScan.checked(scene.sweeps, scene.frequencies, scene.positions, None, 1.0)
    try:
        found = estimate(scan, ImageSettings())
    except InputError as error:
        return "refused" if any(name in str(error) for name in OPTIONS) else "wrong", str(error)
    settings, count = found.settings, len(scene.frequencies)
    cell = C / (2 * np.ptp(scene.frequencies)) if count > 1 else np.inf
    period = cell * max(count - 1, 1)
    shift = (scene.cable - settings.delay * C / 2 + period / 2) % period - period / 2
    by_focus = count < 32 or cell > scene.targets[0][0] / 2
    blur = scene.depth_of_focus + scene.refraction if scene.cable or by_focus else 0.0

    def is_held(x):
        place, slack = (x, scene.depth_of_focus / 2) if by_focus else (x + shift, 0.0)
        slabs = settings.slabs or [settings.range]
        return any(near - slack <= place <= far + slack for near, far in slabs)

    faults = []
    if settings.conjugate != scene.conjugate:
        faults.append("the sign is wrong")
    if count > 1 and abs(shift) > cell / 2 + blur:
        faults.append(f"ranges are {shift * 1e3:.1f} mm off")
    faults += [f"{x * 1e3:.1f} mm is missing" for x, *_ in scene.targets if not is_held(x)]
    if scene.kind == "point" and not faults:
        (target,) = scene.targets
        truth = {"conjugate": scene.conjugate, "delay": 2 * scene.cable / C}
        truth |= {"range": (target[0],) * 2, "slabs": None}
        best = peak_along_range(scene, settings.model_copy(update=truth), target)
        if peak_along_range(scene, settings, target).amplitude < 0.7 * best.amplitude:
            faults.append("the point is blurred")
    # No scan can tell a bare face from one behind a cable, or from its mirror image.
    if faults and scene.kind == "bare face" and "counted from" in " ".join(found.evidence):
        return "unanchored", ""
    return "wrong" if faults else "right", ", ".join(faults)


def score(seeds):
    tallies = {}
    for scene in map(draw, seeds):
        outcome, why = judge(scene)
        for group in "all", scene.kind, scene.layout:
            tallies.setdefault(group, Counter())[outcome] += 1
        if outcome == "wrong":
            print(f"wrong: {scene.seed}, {scene.kind}, {scene.layout}, {scene.notes}: {why}")
    print(f"{'simulated':16}", *(f"{outcome:>10}" for outcome in OUTCOMES))
    for group, tally in sorted(tallies.items()):
        print(f"{group:16}", *(f"{tally[outcome]:10}" for outcome in OUTCOMES))
    for outcome in "refused", "wrong":
        low, high = binomtest(tallies["all"][outcome], len(seeds)).proportion_ci()
        print(f"{outcome}: {tallies['all'][outcome] / len(seeds):.1%} ({low:.1%} to {high:.1%})")
    return tallies["all"]


def ablate(seeds):
    """Takes out each rule in turn, and counts the scenes that come out worse, and better."""
    changes = {rule: Counter() for rule in RULES}
    for scene in map(draw, seeds):
        before = OUTCOMES.index(judge(scene)[0])
        for rule, replacements in RULES.items():
            with ExitStack() as stack:
                for name, value in replacements.items():
                    stack.enter_context(patch(name, value))
                after = OUTCOMES.index(judge(scene)[0])
            if after != before:
                changes[rule][f"{scene.kind} {OUTCOMES[before]} > {OUTCOMES[after]}"] += 1
    for rule, changed in changes.items():
        print(f"without {rule}: {dict(changed.most_common())}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--ablate", action="store_true")
    given = parser.parse_args()
    print(f"--seed {given.seed}", flush=True)
    seeds = range(given.seed, given.seed + given.count)
    if given.ablate:
        ablate(seeds)
    else:
        tally = score(seeds)
        sys.exit(bool(tally["wrong"] or tally["refused"] > 0.1 * given.count))
