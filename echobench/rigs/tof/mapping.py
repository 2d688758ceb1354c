"""The material map of a run's newest frames, live or afterwards."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.runfile.reader import Indices
from echobench.classify.classifiers import Classifier
from echobench.classify.dataset import UNKNOWN
from echobench.classify.estimators import Matrix
from echobench.process.tof.history import History, summarise
from echobench.process.tof.lens import rays
from echobench.process.tof.regions import Numbers, largest_square, owners, segment, vote_within
from echobench.process.tof.surface import describe
from echobench.rigs.recognition import Follower, Found, Result
from echobench.rigs.tof.clips import Example, Recording
from echobench.rigs.tof.default import FRAMES, LEAST_CONFIDENCE, PatchVote
from echobench.rigs.tof.paper import PixelVote, pixel_rows
from echobench.rigs.tof.plan import Region
from echobench.rigs.tof.settings import Settings

HISTORY_FRAMES = 300
LEAST_OBJECT_PIXELS, MOST_OBJECTS, LARGEST_SAMPLE = 100, 30, 31


class MaterialMap(NamedTuple):
    probabilities: Matrix
    """(rows, columns, class); zeros where there is no answer."""
    labels: NDArray[np.int16]
    """The number of each pixel's class, or -1 for unknown."""


def map_materials(
    model: Classifier | None, example: Example, history: History, segments: Numbers
) -> MaterialMap:
    shape, owner = segments.shape, owners(segments)
    if isinstance(model, PixelVote) and history.frames >= model.columns.frames:
        probabilities = model.classify(pixel_rows(example)).probabilities.reshape(*shape, -1)
        return MaterialMap(probabilities, probabilities.argmax(axis=2).astype(np.int16))
    if not (isinstance(model, PatchVote) and owner.any()):
        return MaterialMap(np.zeros((*shape, 1)), np.full(shape, -1, np.int16))
    features = describe(history, rays(example.lens, *shape), example.shutter_s)
    each = model.classify(features[owner > 0])
    ballots = np.zeros((*owner.shape, len(model.classes) + 1), np.float32)
    ballots[owner > 0] = np.column_stack([each.probabilities, each.known])
    votes = vote_within(ballots, owner, segments)
    probabilities, known = votes[..., :-1], votes[..., -1] >= 0.5
    sure = known & (probabilities.max(axis=2) >= LEAST_CONFIDENCE)
    labels = np.where(sure, probabilities.argmax(axis=2), -1).astype(np.int16)
    return MaterialMap(probabilities, labels)


class MapFollower(Follower):
    """Holds only the frames that the model looks at, so a long stream takes no more memory."""

    def __init__(self, recording: Recording, model: Classifier | None, settings: Settings) -> None:
        self._recording, self._model, self._stored = recording, model, recording.plan.stored
        self._region = settings.region(recording.plan.interest).within(self._stored)
        self._pixel = settings.pixel(settings.region(recording.plan.interest)).within(self._stored)
        self._frames = model.columns.frames if isinstance(model, PixelVote) else FRAMES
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
        plan, history = self._recording.plan, summarise(self._clip)
        example = Example(
            self._clip, self._recording.lens, self._shutter_s, *plan.pose, plan.active_brightness
        )
        segments = segment(history)
        materials = map_materials(self._model, example, history, segments)
        inside = np.zeros(segments.shape, bool)
        inside[self._region.slices] = True
        objects = [self._found("region", inside, self._region, materials, history)]
        # The paper's map is speckled, so there a surface is one object whatever its labels.
        keys = segments * 1000 + (materials.labels + 1) * isinstance(self._model, PatchVote)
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
        self, kind: str, mask: NDArray[np.bool_], box: Region, materials: MaterialMap,
        history: History,
    ) -> Found:  # fmt: skip
        found: Found = {"label": None, "confidence": None}
        if self._model:
            votes = materials.probabilities[mask].sum(axis=0)
            best, confidence = self._model.classes[votes.argmax()], votes.max() / (votes.sum() or 1)
            known = (materials.labels[mask] == votes.argmax()).mean() >= LEAST_CONFIDENCE
            found = {"label": best if known else UNKNOWN, "confidence": float(confidence)}
        distances = history.distance[mask & np.isfinite(history.distance)]
        return found | {
            "kind": kind,
            "distance_m": float(np.median(distances)) if len(distances) else None,
            "pixels": int(mask.sum()),
            **box.model_dump(),
            "top": box.top + self._stored.top,
            "left": box.left + self._stored.left,
        }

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
