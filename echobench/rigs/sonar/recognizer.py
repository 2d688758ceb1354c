"""The sonar's part in `train`, `evaluate`, `predict`, `recognize` and live analysis."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Rows, Run
from echobench.classify.dataset import Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.process.sonar.chirp import DEPTH_M
from echobench.rigs.recognition import DEFAULT, Follower, Mark, Recognizer, Result, method_of
from echobench.rigs.results import marked
from echobench.rigs.sonar.default import DefaultMethod
from echobench.rigs.sonar.follower import PaperFollower, SonarFollower
from echobench.rigs.sonar.paper import PaperMethod, paper_examples
from echobench.rigs.sonar.pictures import save_result
from echobench.rigs.sonar.pings import Scan, wav_example
from echobench.rigs.sonar.plan import RECORDINGS
from echobench.rigs.sonar.settings import Settings


class SonarRecognizer(Recognizer):
    methods = {  # noqa: RUF012
        DEFAULT: DefaultMethod(),
        "paper": PaperMethod("FC"),
        "paper-fsp": PaperMethod("FSP"),
        "paper-fts": PaperMethod("FTS"),
    }
    place: ClassVar[Mapping[str, float]] = {"point": 0, "range_m": DEPTH_M / 2}
    suffixes = (".npz", ".wav")

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """One to a ping; or, if objects are marked, one to each of them in each of its pings."""
        scan, points = Scan.of(run), sound_points(run)
        chosen = Settings.parse(dict(settings), "the settings")
        if method != DEFAULT:
            return paper_examples(scan, partial(run.read, RECORDINGS), points)
        if not marks:
            gate = dict(zip(("nearest_m", "farthest_m"), chosen.range, strict=True))
            signals = Rows(run, RECORDINGS, points)
            return scan.dataset(signals, range_m=scan.target_ranges_m[points], **gate)
        places = np.array([marked(mark, "point", "range_m") for mark in marks])
        firsts = places[:, 0].astype(int)
        since = points - firsts[:, None]
        which, where = np.nonzero((since >= 0) & (since < (chosen.pings or len(run))))
        ranges = places[which, 1] + (scan.shifts_m[points[where]] - scan.shifts_m[firsts[which]])
        labels, specimens = np.array([(mark.label, mark.specimen) for mark in marks])[which].T
        return scan.dataset(
            Rows(run, RECORDINGS, points[where]), labels, specimens,
            nearest_m=ranges - DEPTH_M, farthest_m=ranges + DEPTH_M,
        )  # fmt: skip

    def read(self, path: Path) -> Dataset:
        return wav_example(path) if path.suffix.lower() == ".wav" else super().read(path)

    def simulate(self, method: str, progress: Callable[[int, int], None]) -> Dataset:
        from echobench.rigs.sonar.simulated import SCENES, varied_pings

        if method != DEFAULT:
            raise InputError("the paper's method learns from a campaign: see `sonar-table`")
        return varied_pings(SCENES, 1, progress)

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> Follower:
        if model and method != DEFAULT:
            return PaperFollower(run, method_of(model), model, settings)
        return SonarFollower(run, model, settings)

    def draw(self, result: Result, png: Path) -> None:
        save_result(result, png)


RECOGNIZER = SonarRecognizer()
