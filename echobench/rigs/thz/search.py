"""From a volume to named objects, by the default chain or by the paper's."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import Dataset
from echobench.errors import InputError
from echobench.model import Length, Level
from echobench.process.detect.keypoints import Cluster, find_clusters
from echobench.process.detect.outline import Detection
from echobench.process.detect.spots import find_spots
from echobench.process.detect.surfaces import find_surfaces
from echobench.process.detect.survey import View
from echobench.process.sar import ImageSettings
from echobench.rigs.recognition import Found
from echobench.rigs.thz.appearance import Appearance
from echobench.rigs.thz.words import BagOfWords

METHODS: dict[str, Method] = {
    "default": Appearance(),
    "paper": BagOfWords("surf"),
    "paper-sift": BagOfWords("sift"),
}
Sighting = Detection | Cluster


class SearchSettings(ImageSettings):
    """The image's settings, and those of the search."""

    image: Literal["levelled", "plain"] = "levelled"
    """The volume that is shown, and that the paper's chain searches. Plain is that of `image`."""
    origin: tuple[Length, Length, Length] = (0.0, 0.0, 0.0)
    """Where the bench's origin lies in the room. Objects then get `room_m` too."""
    threshold: Level = Field(4.0, ge=0, le=100)
    """The paper's chain: how far over the noise floor the image begins."""
    radius: Length = Field(13e-3, gt=0, le=1)
    """The paper's chain: the distance within which keypoints are neighbours."""
    least_points: int = Field(10, ge=1, le=10_000)
    """The paper's chain: the neighbours that make a keypoint the core of a cluster."""

    @classmethod
    def of(cls, settings: Mapping[str, Any], method: str) -> Self:
        unused = settings.keys() & {"threshold", "radius", "least_points"}
        if unused and not isinstance(METHODS[method], BagOfWords):
            raise InputError(f"{min(unused)} is a setting of the method paper")
        return cls.build(**settings)

    @property
    def imaging(self) -> ImageSettings:
        given = self.model_fields_set & ImageSettings.model_fields.keys()
        return ImageSettings(**{name: getattr(self, name) for name in given})


def search(view: View | None, method: Method, settings: SearchSettings) -> list[Sighting]:
    """From the top down, so that an object keeps its number from one call to the next."""
    found: list[Any] = []
    if view and min(view.amplitude.shape[1:]) < 4:
        raise InputError("objects can be found only in a scan that covers both y and z")
    if view and isinstance(method, BagOfWords):
        limits = settings.threshold, settings.radius, settings.least_points
        found = find_clusters(view, method.keypoints, *limits)
    elif view:
        found = find_surfaces(view) if view.levelled else find_spots(view)
    return sorted(found, key=lambda each: -box_of(each).centre_m[2])


def box_of(sighting: Sighting) -> Detection:
    return sighting.box if isinstance(sighting, Cluster) else sighting


def named(
    sightings: list[Sighting], method: Method, classifier: Classifier | None,
    settings: SearchSettings,
) -> list[Found]:  # fmt: skip
    names: list[Found] = [{"label": None, "confidence": None}] * len(sightings)
    if classifier and sightings:
        guess = classifier.predict(method.prepare(Dataset.of(sightings)))
        columns = guess.labels.tolist(), guess.confidence.tolist(), guess.best_labels.tolist()
        keys = "label", "confidence", "best_label"
        names = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    return [
        name | placed(box_of(each), settings) for name, each in zip(names, sightings, strict=True)
    ]


def placed(found: Detection, settings: SearchSettings) -> Found:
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
