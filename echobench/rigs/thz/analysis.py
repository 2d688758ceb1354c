"""Finds and names the objects in a SAR run, as it grows."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.recognizer import Follower, Mark, Recognizer, StopRule, method_of
from echobench.analysis.result import Result
from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.process.detect.growing import GrowingVolume, SearchVolume
from echobench.process.detect.outline import Outline
from echobench.rigs.thz.methods import METHODS
from echobench.rigs.thz.methods.method import ThzMethod, is_line, locate
from echobench.rigs.thz.plan import ThzPlan
from echobench.rigs.thz.plots import save_result
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.sar.geometry import is_plane
from echobench.rigs.thz.settings import ThzSettings
from echobench.rigs.thz.stop_rule import Stable
from echobench.rigs.thz.through import TransmissionFollower
from echobench.rigs.thz.unnamed import ImageFollower
from echobench.spread import Progress


class ThzFollower(Follower):
    """Its result's arrays are `amplitude` (x, y, z) with the axes `x_m`, `y_m` and `z_m`, and
    `outlines_m` (object, corner, y and z). There are none until an echo stands out."""

    def __init__(self, focusing: Focusing, method: str, model: TrainedModel | None) -> None:
        self._focusing = focusing
        self._method = cast(ThzMethod, method_of(model)) if model else METHODS[method]
        given = focusing.choices.given
        # Kept settings of another method are passed over, but to give them is a mistake.
        for name, other in METHODS.items():
            for key in other.own_settings:
                if given.get(key) is not None and key not in self._method.own_settings:
                    raise InputError(f"{key} is a setting of the method {name}")
        self._settings = focusing.chosen
        self._classifier = model.classifier if model else None
        self._points = np.empty(0, np.intp)
        self._settled_at = 0

    def _settle(self) -> None:
        """Begin anew: align the empty scene and settle the settings, on the points so far."""
        focusing, points = self._focusing, self._points
        focusing.take(points)
        sar = focusing.sar

        layout = sar.sweeps, sar.frequencies_hz, sar.positions_m, focusing.settings, sar.receivers_m

        def volume(normalised: bool) -> GrowingVolume:
            made = GrowingVolume(
                *layout, normalised, estimator=lambda scan, _: focusing.estimate(self._points, scan)
            )
            made.add(points)
            return made

        self._shown = self._searched = volume(self._settings.image == "levelled")
        if self._settings.image == "plain" and not self._method.searches_what_is_shown:
            self._searched = volume(normalised=True)

    def add(self, points: Indices) -> None:
        self._points = np.union1d(self._points, points)
        for volume in {self._shown, self._searched} if self._settled_at else ():
            volume.add(points)

    def look(self) -> tuple[SearchVolume | None, list[Outline]]:
        count, total = len(self._points), len(self._focusing.sar.run)
        # As often as a volume reads its sweeps anew, so the last view is that of the whole run.
        if count >= 2 * self._settled_at or self._settled_at < count == total:
            self._settle()
            self._settled_at = count
        view = self._searched.view()
        return view, self._method.find(view, self._settings, self._classifier_for(view))

    def _classifier_for(self, view: SearchVolume | None) -> Classifier | None:
        return None if view and view.ghosts and view.ghosts.crowded else self._classifier

    def result(self) -> Result:
        view, outlines = self.look()
        view = view if self._shown is self._searched else self._shown.view()
        if not view:
            note = "No echo stands out from the noise and the antenna's own: try setting the range."
            return Result([], summary={"notes": [note]})
        arrays: dict[str, Any] = {
            "amplitude": view.amplitude,
            **dict(zip(("x_m", "y_m", "z_m"), view.axes, strict=True)),
            "outlines_m": np.reshape([each.corners_m for each in outlines], (-1, 4, 2)),
        }
        summary = {"range_m": view.x_m[[0, -1]].tolist(), "levelled": view.normalised}
        summary["notes"] = list(_notes(view))
        if view.evidence:
            summary["evidence"] = list(view.evidence)
        objects = self._method.detections(outlines, self._settings, self._classifier_for(view))
        return Result(objects, arrays, summary)


def _notes(view: SearchVolume) -> Iterator[str]:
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
    draw = staticmethod(save_result)
    plan_labels_one = True
    place: ClassVar[Mapping[str, float]] = {"x_m": 0.005, "y_m": 0.01, "z_m": 0.01}

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> Follower:
        focusing = Focusing(run, settings)
        if focusing.sar.sees_through:
            return TransmissionFollower(focusing)
        if is_plane(focusing.sar):
            return ThzFollower(focusing, method, model)
        return ImageFollower(focusing)

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        follower = self.follow(run, method, None, settings)
        if not isinstance(follower, ThzFollower):
            raise InputError(follower.refusal)
        follower.add(points := sound_points(run))
        view, outlines = follower.look() if len(points) else (None, [])
        if view and view.ghosts and view.ghosts.crowded:
            raise InputError(
                "its step is over six wavelengths, so ghosts spoil the objects' shapes: "
                "scan in finer steps, in progressive order to save time"
            )
        plain = ThzSettings()
        seen = [self.mark_of(locate(each, plain), marks) for each in outlines]
        lost = [mark for mark in marks if mark not in seen]
        if view and lost:
            # A label may have been put on pieces that a model had joined.
            loose = [each for each, mark in zip(outlines, seen, strict=True) if not mark]
            wholes = METHODS[method].wholes(view, loose)
            outlines += [whole for whole in wholes if self.mark_of(locate(whole, plain), lost)]
        objects = [locate(each, plain) for each in outlines]
        taught = [self.mark_of(place, marks) or Mark("", "", place) for place in objects]
        if lost := [mark for mark in marks if not any(self.mark_of(o, [mark]) for o in objects)]:
            raise InputError(
                f"the object labelled {lost[0].label} is not found in {run.path}: "
                "use the method and the settings with which it was labelled"
            )
        labels, specimens = [mark.label for mark in taught], [mark.specimen for mark in taught]
        return Dataset.of(outlines, labels, specimens)

    def read(self, path: Path) -> Dataset:
        raise InputError(f"{path} is not a run: a SAR scan from elsewhere needs `echobench import`")

    def simulate(self, method: str, progress: Progress, cluster: str | None) -> Dataset:
        from echobench.rigs.thz.training import varied_objects

        return varied_objects(method, progress, cluster)

    def stop_rule(self, plan: Plan) -> StopRule:
        assert isinstance(plan, ThzPlan)
        return Stable(plan)


RECOGNIZER = ThzRecognizer()
