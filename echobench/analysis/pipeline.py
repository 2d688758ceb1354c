"""What is in a run. Live analysis and `recognize` are both this code."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from echobench.acquire.damage import damage_notes, require_points
from echobench.acquire.identity import source_of
from echobench.acquire.runfile.reader import Run
from echobench.analysis.labels import read_marks
from echobench.analysis.projection import caption, save_projection
from echobench.analysis.recognizer import ModelSource, find_recognizer, model_for
from echobench.analysis.result import DEFAULT, Result
from echobench.analysis.settings import RunSettings
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.files import printable
from echobench.model import Model, merged
from echobench.notes import collecting_notes, tell
from echobench.outputs import Output, checked_picture, png_bytes
from echobench.rigs.rig import find_rig


class Analysis:
    """Follows one run. Each point is read and checked once."""

    def __init__(
        self,
        run: Run | str | Path,
        model: ModelSource | None = None,
        method: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.run = Run.of(run)
        self.recognizer = find_recognizer(self.run.rig)
        self.model = model_for(self.run, model, method)
        self.method = self.model.method if self.model else (method or DEFAULT).lower()
        self.recognizer.method(self.method)
        self.settings = RunSettings(self.run, settings or {})
        self._follower = self.recognizer.follow(self.run, self.method, self.model, self.settings)
        self._damaged = np.zeros(len(self.run), bool)
        self._taken = np.zeros(len(self.run), bool)

    @property
    def refusal(self) -> str:
        """Why no object can be found in this run, if that is so. `result` still has its picture."""
        return self._follower.refusal

    @property
    def points_used(self) -> int:
        return int(self._taken.sum())

    @property
    def points_damaged(self) -> int:
        return int(self._damaged.sum())

    def advance(self, up_to: int | None = None) -> bool:
        """Take in the points that are new, until there are `up_to` in all. Were there any?"""
        done = self.run.done()
        fresh = done[~self._taken[done]]
        fresh = fresh if up_to is None else fresh[: up_to - self.points_used]
        self._damaged[fresh] = True
        fresh = self.run.intact(fresh)
        self._damaged[fresh] = False
        if len(fresh):
            self._taken[fresh] = True
            self._follower.add(fresh)
        return bool(len(fresh))

    def result(self) -> Result:
        require_points(self.run, self.points_used)
        result = self._follower.result()
        with collecting_notes() as notes:
            marks = read_marks(self.run)
        notes += damage_notes(self.run, self.points_damaged)
        taught = [self.recognizer.mark_of(found, marks) for found in result.objects]
        objects = [
            replace(found, taught_label=mark.label) if mark else found
            for found, mark in zip(result.objects, taught, strict=True)
        ]
        summary = dict(result.summary)
        if notes:
            summary["notes"] = [*summary.get("notes", ()), *notes]
        if self.points_damaged:
            summary["points_damaged"] = self.points_damaged
        if self.settings.kept:
            summary["kept_settings"] = self.settings.kept
        result = replace(result, objects=objects, summary=summary, method=self.method)
        return described(result, self.run, self.model, self.points_used, len(self.run))

    def of_all_points(self) -> Result:
        """The result for every point that is finished by now."""
        if self.refusal:
            raise InputError(f"{self.run.path}: {self.refusal}")
        with self.settings.in_use():
            self.advance()
            tell(*damage_notes(self.run, self.points_damaged))
            return self.result()

    def draw(self, result: Result, picture: Output) -> None:
        with picture.drawing() as sketch:
            self.recognizer.draw(result, sketch)


def recognize(
    run: Run | str | Path,
    model: ModelSource | None = None,
    *,
    method: str | None = None,
    png: str | Path | None = None,
    settings: Model | None = None,
    **changes: Any,
) -> Result:
    """Find and name the objects in a run, finished or not, and draw them to `png` if given.

    `model` is a file, `builtin:RIG` or "none". `settings` are the rig's, such as ThzSettings, and
    `changes` single fields of them. Both go before those that are kept for the run. With `png` they
    are kept too; without it, nothing is written.
    """
    analysis = Analysis(run, model, method, merged(settings, changes))
    if png is None:
        return analysis.of_all_points()
    picture = checked_picture(png, "recognize", source_of(png, analysis.run.path))
    result = analysis.of_all_points()
    analysis.draw(result, picture)
    analysis.settings.keep()
    return result


def described(
    result: Result, run: Run, model: TrainedModel | None, points_used: int, points_total: int
) -> Result:
    """A follower's result, with where it comes from."""
    origin = replace(result, run=printable(str(run.path)), rig=run.rig, simulated=run.simulated)
    counted = replace(origin, points_used=points_used, points_total=points_total)
    draw = find_recognizer(run.rig).draw
    return replace(counted, model=model.describe() if model else None, plot=draw)


def picture_of(run: Run) -> bytes:
    """A PNG with default settings: the rig's own, or else of the run's image or its objects."""
    rig = find_rig(run.rig)
    if rig.draw:
        return png_bytes(partial(rig.draw, run))
    if rig.imager:
        volume = resolve_name(rig.imager)(run)
        return png_bytes(lambda png: save_projection(volume, png, caption(run)))
    analysis = Analysis(run)
    return png_bytes(partial(analysis.recognizer.draw, analysis.of_all_points()))
