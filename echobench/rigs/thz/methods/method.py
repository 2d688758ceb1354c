"""What the THz methods share: each finds objects in a volume in its own way."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from echobench.analysis.result import Detection, Place
from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import Dataset
from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.outline import Outline
from echobench.rigs.thz.settings import ThzSettings


class ThzMethod(Method):
    """Its examples are the outlines that it finds."""

    own_settings: ClassVar[tuple[str, ...]] = ()
    """Those of ThzSettings that no other method uses."""
    searches_what_is_shown: ClassVar[bool] = False
    """Otherwise it searches the range-normalised volume, whichever is shown."""

    @abstractmethod
    def detect(
        self, view: SearchVolume, settings: ThzSettings, classifier: Classifier | None
    ) -> Sequence[Outline]: ...

    def wholes(self, view: SearchVolume, pieces: Sequence[Outline]) -> list[Outline]:
        """What `detect` may make of these pieces, once it has a classifier."""
        return []

    def find(
        self, view: SearchVolume | None, settings: ThzSettings, classifier: Classifier | None = None
    ) -> list[Outline]:
        """From the top down, so that an object keeps its number from one call to the next."""
        if not (view and view.broad) or is_line(view):
            return []
        return sorted(self.detect(view, settings, classifier), key=lambda each: -each.centre_m[2])

    def detections(
        self, outlines: list[Outline], settings: ThzSettings, classifier: Classifier | None = None
    ) -> list[Detection]:
        places = [locate(each, settings) for each in outlines]
        if not (classifier and outlines):
            return list(map(Detection, places))
        prediction = classifier.predict(self.prepare(Dataset.of(outlines)))
        return [Detection.predicted(place, prediction, row) for row, place in enumerate(places)]


def is_line(view: SearchVolume) -> bool:
    return min(len(view.y_m), len(view.z_m)) < 4


def locate(found: Outline, settings: ThzSettings) -> Place:
    slope_y, slope_z = found.slopes.tolist()
    place = {
        **dict(zip(("x_m", "y_m", "z_m"), found.centre_m.round(6).tolist(), strict=True)),
        "size_m": found.size_m.round(6).tolist(),
        "rotation_deg": round(math.degrees(found.rotation_rad), 1) + 0.0,
        "tilt_deg": (np.degrees(np.arctan([slope_z, -slope_y])).round(1) + 0.0).tolist(),
        "cropped": any(found.cut),
    }
    if "origin" in settings.model_fields_set:
        place["room_m"] = (settings.origin + found.centre_m).round(6).tolist()
    return place
