"""The paper's table 1 on a campaign, and the default method on the same examples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Indices
from echobench.classify.classifiers import Method
from echobench.classify.dataset import Dataset, Names
from echobench.errors import InputError
from echobench.process.sonar.spectra import REGION_S
from echobench.rigs.sonar.examples import NO_TARGET, PASS_LENGTH, Passes, SonarScan
from echobench.rigs.sonar.methods.default import DefaultMethod, Heard
from echobench.rigs.sonar.methods.paper import FEATURES, PaperMethod, paper_examples
from echobench.rigs.sonar.plan import RECORDINGS
from echobench.rigs.sonar.training import CHIRPS, PAPER_SCENE, TARGETS, paper_campaign
from echobench.simulators.sonar.settings import Scene
from echobench.workflows.campaign_folder import campaign_runs

FOLDS = 5
SHAPES = (NO_TARGET, "disc", "cylinder", "hemisphere")
SIZES = (NO_TARGET, *TARGETS)
# Precision and recall in percent, for SHAPES and then for the six targets. The paper's row labels
# are garbled: they are read here as wideband and narrowband pairs of FSP, FTS and FC.
PUBLISHED = {
    ("wideband", "FSP"): "98.8 100 94.5 74.1 84.6 92.5 91.5 100 "
    "83.3 70.2 95.3 69.5 73.1 92.5 100 92.6 98.2 100 86.3 100",
    ("narrowband", "FSP"): "97.6 98.8 96.1 90.0 99.2 100 98.3 100 "
    "91.3 76.4 80.7 83.6 98.3 93.4 93.5 100 96.3 100 100 100",
    ("wideband", "FTS"): "96.2 98.6 95.3 87.0 88.8 97.9 97.0 98.1 "
    "69.6 27.1 54.2 78.9 93.5 95.6 85.2 100 93.8 96.8 100 77.1",
    ("narrowband", "FTS"): "94.1 96.7 81.9 70.8 67.1 97.0 96.3 63.6 "
    "43.3 25.5 49.1 57.8 61.2 98.1 75.9 95.7 85.7 29.0 72.9 72.9",
    ("wideband", "FC"): "99.7 99.7 97.1 98.0 98.3 97.4 99.1 99.1 "
    "84.4 77.6 82.8 90.6 98.2 90.3 91.4 98.1 98.2 98.2 100 100",
    ("narrowband", "FC"): "99.7 98.6 95.8 97.5 98.2 95.0 94.0 100 "
    "82.8 84.2 79.0 80.3 100 89.5 96.9 100 100 100 90.3 100",
}


class Examples(NamedTuple):
    """Of one chirp. Each has the extras `x` and `row`, which number its range and its pass."""

    paper: Dataset
    passes: Dataset
    """The same examples for the default, which is told only where a late region begins."""
    pings: Dataset
    """What the default is trained on."""


@dataclass(frozen=True, eq=False)
class TableRow:
    chirp: str
    method: str
    truth: Names
    answers: Names

    @property
    def errors(self) -> int:
        return int((self.truth != self.answers).sum())

    def percentages(self, classes: tuple[str, ...]) -> Any:
        """(class, 2): precision and recall, of SHAPES or of SIZES."""
        true, said = (
            np.array([np.strings.startswith(names, name) for name in classes])
            for names in (self.truth, self.answers)
        )
        totals = np.column_stack([said.sum(axis=1), true.sum(axis=1)])
        return 100 * (true & said).sum(axis=1, keepdims=True) / np.maximum(totals, 1)

    def to_json(self) -> dict[str, Any]:
        facts = {"chirp": self.chirp, "method": self.method, "errors": self.errors}
        return {**facts, "examples": len(self.truth)} | {
            name: dict(zip(classes, self.percentages(classes).tolist(), strict=True))
            for name, classes in {"shape": SHAPES, "size": SIZES}.items()
        }

    def published(self, classes: tuple[str, ...]) -> Any:
        if not (text := PUBLISHED.get((self.chirp, self.method))):
            return None
        pairs = np.array(text.split(), float).reshape(-1, 2)
        return pairs[:4] if classes == SHAPES else np.vstack([pairs[:1], pairs[4:]])


def gather(scans: Iterable[tuple[SonarScan, Any, Indices]]) -> dict[str, Examples]:
    """From each scan, a function that reads its recordings, and its finished points."""
    parts: dict[str, list[Examples]] = {name: [] for name in CHIRPS}
    for seed, (scan, read, points) in enumerate(scans):
        for name, sweep in CHIRPS.items():
            if scan.sonar.sweep == sweep and scan.plan.label in TARGETS:
                parts[name].append(_examples(scan, read, points, seed))
    parts = {name: each for name, each in parts.items() if each}
    if not parts:
        raise InputError(f"no run has one of the paper's chirps and labels ({', '.join(TARGETS)})")
    return {name: Examples(*map(Dataset.join, zip(*parts[name], strict=True))) for name in parts}


def gather_simulated(seed: int = 0, noise: str = "1 mV", **changes: Any) -> dict[str, Examples]:
    """The paper's campaign, with `changes` to its plans."""
    scene = Scene.parse(PAPER_SCENE.to_table() | {"noise": noise}, "")
    campaign = paper_campaign(seed, scene, **changes)
    return gather((scan, pings.__getitem__, np.arange(len(pings))) for scan, pings in campaign)


def compare(examples: dict[str, Examples], by: str, folds: int = FOLDS) -> Iterator[TableRow]:
    """Every example is tested once, by a model that saw nothing of its `row` or of its `x`."""
    for chirp, (paper, passes, pings) in examples.items():
        for feature, columns in FEATURES.items():
            data = paper.with_signals(paper.signals[:, :, columns])
            (answers,) = _held_out(PaperMethod(feature), data, [data], by, folds)
            yield TableRow(chirp, feature, data.labels, answers)
        middle = slice(PASS_LENGTH // 2, PASS_LENGTH // 2 + 1)
        ones = [Heard(h.sweep, h.pings[middle], h.flaws[middle], h.range_m) for h in passes.signals]
        singles = passes.with_signals(ones)
        both = _held_out(DefaultMethod(calibration_folds=0), pings, [passes, singles], by, folds)
        yield TableRow(chirp, "default", passes.labels, both[0])
        yield TableRow(chirp, "default, 1 ping", passes.labels, both[1])


def _held_out(
    method: Method, training: Dataset, tests: list[Dataset], by: str, folds: int
) -> list[Names]:
    groups = np.unique(training.extras[by])
    if len(groups) < 2:
        raise InputError("the campaign has too few positions to hold any out")
    if by == "row":
        groups = np.random.default_rng(0).permutation(groups)
    answers = [np.full(len(data), "", "<U32") for data in tests]
    for fold in range(min(folds, len(groups))):
        held = groups[fold::folds]
        classifier = method.fit(training[~np.isin(training.extras[by], held)])
        for said, data in zip(answers, tests, strict=True):
            if (rows := np.isin(data.extras[by], held)).any():
                said[rows] = classifier.predict(data[rows]).best_labels
    return answers


def _examples(scan: SonarScan, read: Any, points: Indices, seed: int) -> Examples:
    label, (x, *_, turn) = scan.plan.label or "", scan.poses.T

    def placed(data: Dataset, at: Indices) -> Dataset:
        millimetres, degrees = np.rint(1000 * x[at]), np.rint(np.degrees(turn[at]))
        extras = {**data.extras, "x": millimetres, "row": 1000 * millimetres + degrees}
        return replace(data.filled(label, label), extras=extras)

    paper = paper_examples(scan, read, points, seed)
    paper = PaperMethod("FC").prepare(placed(paper, paper.extras["points"][:, 0]))
    single = scan.dataset(Passes(read, points[:, None]), range_m=scan.target_ranges_m[points])
    pings = DefaultMethod().prepare(placed(single, points))
    heard, passes = dict(zip(points.tolist(), pings.signals, strict=True)), []
    fives, regions = paper.extras["points"], paper.extras["range_m"]
    for five, ranges, name in zip(fives, regions, paper.labels, strict=True):
        start = ranges.min() - REGION_S * scan.sonar.speed_m_per_s / 4 if name == NO_TARGET else 0
        echoes = tuple(heard[point].pings[0].within(start, np.inf) for point in five)
        flaws = tuple(heard[point].flaw for point in five)
        passes.append(Heard(scan.sonar.sweep, echoes, flaws, np.full(len(five), np.nan)))
    # A model answers only with labels that it was given, and an empty room is one of them.
    alike = replace(paper, signals=passes, extras={key: paper.extras[key] for key in ("x", "row")})
    return Examples(paper, alike, Dataset.join([pings, alike[paper.labels == NO_TARGET]]))


class SonarTable(NamedTuple):
    origin: str
    """Whether the echoes are simulated or measured."""
    rows: dict[str, list[TableRow]]
    """Under "row" with each pass along y kept together, and under "x" on unseen ranges."""


def sonar_table(folder: str | Path | None = None, noise: str = "1 mV", seed: int = 0) -> SonarTable:
    """Table 1 of Kroh, Simon and Rupitsch, of a campaign's folder or else of a simulated one."""
    runs = campaign_runs(folder) if folder else []
    scans = ((SonarScan.of(run), partial(run.read, RECORDINGS), sound_points(run)) for run in runs)
    examples = gather(scans) if folder else gather_simulated(seed, noise)
    origin = "measured" if folder and not any(run.simulated for run in runs) else "simulated"
    return SonarTable(origin, {by: list(compare(examples, by)) for by in ("row", "x")})
