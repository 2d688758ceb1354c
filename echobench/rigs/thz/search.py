"""From a volume to named objects, by the default chain or by the paper's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import UNKNOWN, Dataset
from echobench.errors import InputError
from echobench.process.detect.keypoints import Cluster, find_clusters
from echobench.process.detect.outline import Detection
from echobench.process.detect.spots import find_spots
from echobench.process.detect.surfaces import find_surfaces, union
from echobench.process.detect.survey import View
from echobench.rigs.recognition import Found
from echobench.rigs.thz.appearance import Appearance
from echobench.rigs.thz.search_settings import SearchSettings
from echobench.rigs.thz.words import BagOfWords

METHODS: dict[str, Method] = {
    "default": Appearance(),
    "paper": BagOfWords("surf"),
    "paper-sift": BagOfWords("sift"),
}
Sighting = Detection | Cluster
MOST_PIECES = 20


def check_settings(method: str, given: Mapping[str, Any]) -> None:
    """Kept settings of another method are passed over, but to give them is a mistake."""
    unused = [key for key in ("least_points", "radius", "threshold") if given.get(key) is not None]
    if unused and not isinstance(METHODS[method], BagOfWords):
        raise InputError(f"{unused[0]} is a setting of the method paper")


def is_line(view: View) -> bool:
    return min(len(view.y_m), len(view.z_m)) < 4


def search(
    view: View | None, method: Method, settings: SearchSettings,
    classifier: Classifier | None = None,
) -> list[Sighting]:  # fmt: skip
    """From the top down, so that an object keeps its number from one call to the next."""
    found: list[Any]
    if not (view and view.broad) or is_line(view):
        return []
    if isinstance(method, BagOfWords):
        limits = settings.threshold, settings.radius, settings.least_points
        found = find_clusters(view, method.keypoints, *limits)
    elif view.levelled:
        found = find_surfaces(view)
        found = _reunited(view, found, method, classifier) if classifier and found else found
    else:
        found = find_spots(view)
    return sorted(found, key=lambda each: -box_of(each).centre_m[2])


def unions(view: View, pieces: Sequence[Detection]) -> Iterator[tuple[Detection, ...]]:
    """Each face that two of the pieces could make, and those two."""
    for pair in combinations(pieces[:MOST_PIECES], 2):
        if whole := union(view, *pair):
            yield whole, *pair


def _reunited(
    view: View, found: list[Detection], method: Method, classifier: Classifier
) -> list[Detection]:
    """A faint face can fall apart.

    Two unknown things that together are a known one are one. So are a known thing and an unknown
    scrap at its end, if together they are of the same kind.
    """

    def labels_of(faces: list[Detection]) -> list[str]:
        return list(classifier.predict(method.prepare(Dataset.of(faces))).labels)

    labels = dict(zip(found, labels_of(found), strict=True))
    for whole, *pair in unions(view, found if UNKNOWN in labels.values() else []):
        small, large = sorted(pair, key=lambda piece: piece.sides_m.prod())
        if labels[small] != UNKNOWN or not (small in found and large in found):
            continue
        if labels[large] == UNKNOWN:
            joined = labels_of([whole]) != [UNKNOWN]
        else:
            joined = _is_scrap(small, large, whole) and labels_of([whole]) == [labels[large]]
        if joined:
            found = [whole, *(each for each in found if each not in pair)]
    return found


def _is_scrap(small: Detection, large: Detection, whole: Detection) -> bool:
    in_line = whole.sides_m.min() < 1.25 * large.sides_m.min() + 2e-3
    return bool(in_line and small.sides_m.prod() < large.sides_m.prod() / 3)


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
