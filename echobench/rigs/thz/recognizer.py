"""Recognition for the THz rig, as the rest of the product sees it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Indices, Run
from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.process.detect.survey import Survey, View
from echobench.rigs.recognition import Follower, Mark, Recognizer, Result, StopRule, method_of
from echobench.rigs.thz.focusing import Focusing
from echobench.rigs.thz.pictures import save_objects
from echobench.rigs.thz.plan import ThzPlan
from echobench.rigs.thz.search import (
    METHODS,
    Sighting,
    box_of,
    check_settings,
    is_line,
    named,
    placed,
    search,
    unions,
)
from echobench.rigs.thz.search_settings import SearchSettings
from echobench.rigs.thz.stability import Stable
from echobench.rigs.thz.words import BagOfWords
from echobench.spread import spread


class ThzFollower(Follower):
    """Its result's arrays are `amplitude` (x, y, z) with the axes `x_m`, `y_m` and `z_m`, and
    `outlines_m` (object, corner, y and z). There are none until an echo stands out."""

    def __init__(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> None:
        self._focusing = focusing = Focusing(run, settings)
        check_settings(method, focusing.choices.given)
        self._method = method_of(model) if model else METHODS[method]
        self._settings = focusing.chosen
        self._classifier = model.classifier if model else None
        self._points = np.empty(0, np.intp)
        self._settled_at = 0

    def _settle(self) -> None:
        """Begin anew: align the empty scene and settle the settings, on the points so far."""
        focusing, points = self._focusing, self._points
        focusing.take(points)
        sar = focusing.sar

        def survey(level: bool) -> Survey:
            made = Survey(
                sar.sweeps,
                sar.frequencies_hz,
                sar.positions_m,
                focusing.settings,
                sar.receivers_m,
                level,
                estimator=lambda scan, _: focusing.estimate(self._points, scan),
            )
            made.add(points)
            return made

        self._shown = self._searched = survey(self._settings.image == "levelled")
        if self._settings.image == "plain" and not isinstance(self._method, BagOfWords):
            self._searched = survey(level=True)

    def add(self, points: Indices) -> None:
        self._points = np.union1d(self._points, points)
        for survey in {self._shown, self._searched} if self._settled_at else ():
            survey.add(points)

    def look(self) -> tuple[View | None, list[Sighting]]:
        count, total = len(self._points), len(self._focusing.sar.run)
        # As often as a survey reads its sweeps anew, so the last view is that of the whole run.
        if count >= 2 * self._settled_at or self._settled_at < count == total:
            self._settle()
            self._settled_at = count
        view = self._searched.view()
        return view, search(view, self._method, self._settings, self._namer(view))

    def _namer(self, view: View | None) -> Classifier | None:
        return None if view and view.ghosts and view.ghosts.crowded else self._classifier

    def result(self) -> Result:
        view, sightings = self.look()
        view = view if self._shown is self._searched else self._shown.view()
        if not view:
            note = "No echo stands out from the noise and the antenna's own: try setting the range."
            return Result([], summary={"notes": [note]})
        arrays: dict[str, Any] = {
            "amplitude": view.amplitude,
            **dict(zip(("x_m", "y_m", "z_m"), view.axes, strict=True)),
            "outlines_m": np.reshape([box_of(each).corners_m for each in sightings], (-1, 4, 2)),
        }
        notes = list(_notes(view))
        summary = {"range_m": view.x_m[[0, -1]].tolist(), "levelled": view.levelled, "notes": notes}
        if view.evidence:
            summary["evidence"] = list(view.evidence)
        objects = named(sightings, self._method, self._namer(view), self._settings)
        return Result(objects, arrays, summary)


def _notes(view: View) -> Iterator[str]:
    if not view.broad:
        yield "Too little of the aperture is measured to show objects."
    if is_line(view):
        yield "The scan is too narrow, along y or z, to resolve objects."
    if view.ghosts:
        harm = "objects are not named, and" if view.ghosts.crowded else "small, faint objects"
        yield (
            f"The grid's step casts ghosts {view.ghosts.aside_m * 1e3:.0f} mm to each side, so "
            f"{harm} may be missed. A finer step in progressive order casts none."
        )


class ThzRecognizer(Recognizer):
    methods = METHODS
    plan_labels_one = True
    place: ClassVar[Mapping[str, float]] = {"x_m": 0.005, "y_m": 0.01, "z_m": 0.01}

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> ThzFollower:
        return ThzFollower(run, method, model, settings)

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        follower = self.follow(run, method, None, settings)
        follower.add(points := sound_points(run))
        view, sightings = follower.look() if len(points) else (None, [])
        if view and view.ghosts and view.ghosts.crowded:
            raise InputError(
                "its step is over six wavelengths, so ghosts spoil the objects' shapes: "
                "scan in finer steps, in progressive order to save time"
            )
        if view and marks and not isinstance(METHODS[method], BagOfWords):
            # A label may have been put on pieces that a model had joined.
            plain = SearchSettings()
            seen = [self.mark_of(placed(box_of(each), plain), marks) for each in sightings]
            loose = [box_of(each) for each, mark in zip(sightings, seen, strict=True) if not mark]
            lost = [mark for mark in marks if mark not in seen]
            wholes = (whole for whole, *_ in unions(view, loose if lost else []))
            sightings += [whole for whole in wholes if self.mark_of(placed(whole, plain), lost)]
        objects = named(sightings, METHODS[method], None, SearchSettings())
        labels, groups = [""] * len(objects), [""] * len(objects)
        for number, found in enumerate(objects):
            if mark := self.mark_of(found, marks):
                labels[number], groups[number] = mark.label, mark.specimen
        if lost := [mark for mark in marks if not any(self.mark_of(o, [mark]) for o in objects)]:
            raise InputError(
                f"the object labelled {lost[0].label} is not found in {run.path}: "
                "use the method and the settings with which it was labelled"
            )
        return Dataset.of(sightings, labels, groups)

    def read(self, path: Path) -> Dataset:
        raise InputError(f"{path} is not a run: a SAR scan from elsewhere needs `echobench import`")

    def simulate(self, method: str, progress: Callable[[int, int], None]) -> Dataset:
        return self.simulate_on(None, method, progress)

    def simulate_on(
        self, cluster: str | None, method: str, progress: Callable[[int, int], None]
    ) -> Dataset:
        from echobench.rigs.thz.trials import TRAINING_SEEDS, training_examples

        parts = []
        for part in spread(partial(training_examples, method), TRAINING_SEEDS, cluster):
            parts.append(part)
            progress(len(parts), len(TRAINING_SEEDS))
        return Dataset.join(parts)

    def draw(self, result: Result, png: Path) -> None:
        save_objects(result, png)

    def stop_rule(self, plan: Plan) -> StopRule:
        assert isinstance(plan, ThzPlan)
        return Stable(plan)


RECOGNIZER = ThzRecognizer()
