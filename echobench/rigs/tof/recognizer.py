"""Material recognition as the rest of the product sees it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from echobench.acquire.runfile.reader import Run
from echobench.classify.dataset import Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.process.tof.transforms import FEATURE_SETS
from echobench.rigs.recognition import DEFAULT, Mark, Recognizer, Result
from echobench.rigs.results import marked
from echobench.rigs.tof.clips import Recording, to_dataset
from echobench.rigs.tof.default import FRAMES, DefaultMethod
from echobench.rigs.tof.mapping import HISTORY_FRAMES, MapFollower
from echobench.rigs.tof.paper import PaperMethod
from echobench.rigs.tof.pictures import save_result
from echobench.rigs.tof.plan import Region
from echobench.rigs.tof.settings import Settings
from echobench.rigs.tof.simulated import MATERIALS, anywhere

SPECIMENS, VIEWS = 150, 6
"""Of each material, for the built-in model."""


class TofRecognizer(Recognizer):
    methods = {  # noqa: RUF012
        DEFAULT: DefaultMethod(),
        "paper": PaperMethod(),
        **{name: PaperMethod(name) for name in FEATURE_SETS},
    }
    place: ClassVar[Mapping[str, float]] = {"top": 3, "left": 3, "height": 6, "width": 6}

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """The region of interest and those that were marked, over the first 300 frames."""
        recording = Recording(run)
        plan = recording.plan
        interest = Settings.parse(dict(settings), "the settings").region(plan.interest).model_dump()
        if not marks or (plan.label and not self.mark_of(interest, marks)):
            marks = [Mark("", "", interest), *marks]
        keys = list(Region.model_fields)
        regions = [Region.build(**dict(zip(keys, marked(m, *keys), strict=True))) for m in marks]
        if not len(run.done()):
            return Dataset.of([])
        points = recording.finished(HISTORY_FRAMES)
        examples = [recording.example(points, each.within(plan.stored)) for each in regions]
        return to_dataset(examples, [m.label for m in marks], [m.specimen for m in marks])

    def simulate(self, method: str, progress: Callable[[int, int], None]) -> Dataset:
        names = [(name, number) for name in (*MATERIALS, "wall") for number in range(SPECIMENS)]
        random, examples = np.random.default_rng(0), []
        for done, (name, number) in enumerate(names, 1):
            examples += [anywhere(name, number, FRAMES, random) for _ in range(VIEWS)]
            progress(done, len(names))
        labels, groups = [name for name, _ in names], [f"{name} {n}" for name, n in names]
        return to_dataset(examples, np.repeat(labels, VIEWS), np.repeat(groups, VIEWS))

    def read(self, path: Path) -> Dataset:
        if path.suffix.lower() == ".arff":
            raise InputError(f"{path} holds features and no frames: use `echobench tree`")
        return super().read(path)

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> MapFollower:
        chosen = Settings.parse(dict(settings), "the settings")
        return MapFollower(Recording(run), model.classifier if model else None, chosen)

    def draw(self, result: Result, png: Path) -> None:
        save_result(result, png)


RECOGNIZER = TofRecognizer()
