"""What is in a run. Live analysis and `recognize` are both this code."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.files import check_picture
from echobench.rigs.recognition import DEFAULT, ModelSource, Result, find_recognizer, model_for
from echobench.rigs.results import described
from echobench.workflows.labels import read_marks


class Analysis:
    """Follows one run. Each point is read and checked once."""

    def __init__(
        self, run: Run | str | Path, model: ModelSource | None = None, method: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:  # fmt: skip
        self.run = Run.of(run)
        self.recognizer = find_recognizer(self.run.rig)
        self.model = model_for(self.run, model, method)
        self.method = self.model.method if self.model else (method or DEFAULT).lower()
        self.recognizer.method(self.method)
        self._follower = self.recognizer.follow(self.run, self.method, self.model, settings or {})
        self._taken = np.zeros(len(self.run), bool)

    @property
    def points_used(self) -> int:
        return int(self._taken.sum())

    def advance(self, up_to: int | None = None) -> bool:
        """Take in the points that are new, until there are `up_to` in all. Were there any?"""
        done = self.run.done()
        fresh = done[~self._taken[done]]
        fresh = self.run.intact(fresh if up_to is None else fresh[: up_to - self.points_used])
        if len(fresh):
            self._taken[fresh] = True
            self._follower.add(fresh)
        return bool(len(fresh))

    def result(self) -> Result:
        if not self.points_used:
            raise InputError(f"{self.run.path} has no finished point yet")
        result, marks = self._follower.result(), read_marks(self.run)
        taught = [self.recognizer.mark_of(found, marks) for found in result.objects]
        objects = [
            found | {"taught_label": mark.label} if mark else found
            for found, mark in zip(result.objects, taught, strict=True)
        ]
        result = replace(result, objects=objects, method=self.method)
        return described(result, self.run, self.model, self.points_used, len(self.run))


def recognize(
    run: Run | str | Path, model: ModelSource | None = None, *, method: str | None = None,
    png: str | Path | None = None, **settings: Any,
) -> Result:  # fmt: skip
    """Find and name the objects in a run, finished or not, and draw them to `png` if given.

    `model` is a file, `builtin:RIG` or "none". `settings` are the rig's, typed with units.
    """
    if png is not None:
        check_picture(Path(png))
    analysis = Analysis(run, model, method, settings)
    analysis.advance()
    result = analysis.result()
    if png is not None:
        analysis.recognizer.draw(result, Path(png))
    return result
