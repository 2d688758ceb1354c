"""The material map of a run's newest frames, live or afterwards."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.recognizer import Follower, Mark, Recognizer
from echobench.analysis.result import Detection, Result
from echobench.classify.dataset import UNKNOWN, Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.process.tof.history import History, summarise
from echobench.process.tof.regions import largest_square, segment
from echobench.rigs.tof.examples import Example, TofRun, to_dataset
from echobench.rigs.tof.methods import METHODS
from echobench.rigs.tof.methods.default import FRAMES, LEAST_CONFIDENCE
from echobench.rigs.tof.methods.method import MaterialClassifier, MaterialMap
from echobench.rigs.tof.plan import Region
from echobench.rigs.tof.plots import save_result
from echobench.rigs.tof.settings import TofSettings
from echobench.spread import Progress

Mask = NDArray[np.bool_]
HISTORY_FRAMES = 300
LEAST_OBJECT_PIXELS, MOST_OBJECTS, LARGEST_SAMPLE = 100, 30, 31


class MapFollower(Follower):
    """Holds only the frames that the model looks at, so a long stream takes no more memory."""

    def __init__(
        self, recording: TofRun, model: MaterialClassifier | None, settings: TofSettings
    ) -> None:
        self._recording, self._model, self._stored = recording, model, recording.plan.stored
        region = settings.region(recording.plan.interest)
        self._region = region.within(self._stored)
        self._pixel = settings.pixel(region).within(self._stored)
        self._frames = model.frames if model else FRAMES
        self._clip = np.empty((0, self._stored.height, self._stored.width, 2), np.float32)
        self._history = np.empty((0, 2), np.float32)
        self._shutter_s, self._first_frame = math.nan, 0

    def add(self, points: Indices) -> None:
        block = self._recording.plan.block
        points = points[-math.ceil(max(self._frames, HISTORY_FRAMES) / block) :]
        clip, shutter_s = self._recording.clip(points)
        if shutter_s != self._shutter_s:
            self._clip, self._history = self._clip[:0], self._history[:0]
        history = clip[:, self._pixel.top, self._pixel.left]
        self._history = np.concatenate([self._history, history])[-HISTORY_FRAMES:]
        self._clip = np.concatenate([self._clip, clip[-self._frames :]])[-self._frames :]
        self._shutter_s = shutter_s
        self._first_frame = (int(points[-1]) + 1) * block - len(self._history)

    def result(self) -> Result:
        plan, lens, history = self._recording.plan, self._recording.lens, summarise(self._clip)
        example = Example(self._clip, lens, self._shutter_s, *plan.pose, plan.active_brightness)
        segments = segment(history)
        model, blank = self._model, MaterialMap.blank(segments.shape)
        materials = model.map(example, history, segments) if model else blank
        inside = np.zeros(segments.shape, bool)
        inside[self._region.slices] = True
        objects = [self._found("region", inside, self._region, materials, history)]
        keys = segments * 1000 + (materials.labels + 1) * bool(model and not model.speckled)
        names, sizes = np.unique(keys[segments > 0], return_counts=True)
        for number in np.argsort(-sizes, kind="stable")[:MOST_OBJECTS]:
            if sizes[number] >= LEAST_OBJECT_PIXELS:
                top, left, side = largest_square(mask := keys == names[number], LARGEST_SAMPLE)
                sample = Region(top=top, left=left, height=side, width=side)
                objects.append(self._found("surface", mask, sample, materials, history))
        arrays = {
            "distance_m": history.distance,
            "amplitude": history.amplitude,
            "materials": materials.labels,
            "history": self._history,
        }
        return Result(objects, arrays, self._summary(history))

    def _found(
        self, kind: str, mask: Mask, box: Region, materials: MaterialMap, history: History
    ) -> Detection:
        distances = history.distance[mask & np.isfinite(history.distance)]
        place = {
            "kind": kind,
            "distance_m": float(np.median(distances)) if len(distances) else None,
            "pixels": int(mask.sum()),
            **box.model_dump(),
            "top": box.top + self._stored.top,
            "left": box.left + self._stored.left,
        }
        if not self._model:
            return Detection(place)
        votes = materials.probabilities[mask].sum(axis=0)
        known = (materials.labels[mask] == votes.argmax()).mean() >= LEAST_CONFIDENCE
        label = self._model.classes[votes.argmax()] if known else UNKNOWN
        return Detection(place, label, float(votes.max() / (votes.sum() or 1)))

    def _summary(self, history: History) -> dict[str, Any]:
        notes, saturated = [], float(history.saturated[self._region.slices].mean())
        if saturated > 0.05:
            notes.append(f"{saturated:.0%} of the region is saturated: shorten the shutter.")
        if self._model and history.frames < self._frames:
            notes.append(f"The model takes {self._frames} frames, and has {history.frames}.")
        return {
            "classes": list(self._model.classes) if self._model else [],
            "corner": [self._stored.top, self._stored.left],
            "pixel": [self._pixel.top + self._stored.top, self._pixel.left + self._stored.left],
            "first_frame": self._first_frame,
            "shutter_s": self._shutter_s,
            "notes": notes,
        }


class TofRecognizer(Recognizer):
    methods = METHODS
    draw = staticmethod(save_result)
    place: ClassVar[Mapping[str, float]] = {"top": 3, "left": 3, "height": 6, "width": 6}

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """The region of interest and those that were marked, over the first 300 frames."""
        recording = TofRun(run)
        plan = recording.plan
        chosen = TofSettings.parse(dict(settings), "the settings")
        interest = chosen.region(plan.interest).model_dump()
        if not marks or (plan.label and not self.mark_of(interest, marks)):
            marks = [Mark("", "", interest), *marks]
        keys = list(Region.model_fields)
        regions = [Region.build(**dict(zip(keys, m.at(*keys), strict=True))) for m in marks]
        if not len(run.done()):
            return Dataset.of([])
        points = recording.finished(HISTORY_FRAMES)
        examples = [recording.example(points, each.within(plan.stored)) for each in regions]
        return to_dataset(examples, [m.label for m in marks], [m.specimen for m in marks])

    def simulate(self, method: str, progress: Progress, cluster: str | None) -> Dataset:
        from echobench.rigs.tof.training import varied_clips

        if cluster:
            raise InputError("this rig makes its training set on this computer: give no cluster")
        return varied_clips(progress)

    def read(self, path: Path) -> Dataset:
        if path.suffix.lower() == ".arff":
            raise InputError(f"{path} holds features and no frames: use `echobench tree`")
        return super().read(path)

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> MapFollower:
        chosen = TofSettings.parse(dict(settings), "the settings")
        classifier = model.classifier if model else None
        assert isinstance(classifier, MaterialClassifier | None)
        return MapFollower(TofRun(run), classifier, chosen)


RECOGNIZER = TofRecognizer()
