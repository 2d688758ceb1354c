"""The paper's detector: threshold, keypoints, DBSCAN, boxes, and range from the volume."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.detect.outline import Detection
from echobench.process.detect.survey import View
from echobench.process.sar.scan import Floats

Keypoints = Literal["surf", "sift"]
# SURF's count depends heavily on the pixel pitch, so every image is brought to this one.
PIXELS_PER_RESOLUTION, FINEST_PIXEL_M = 16, {"surf": 0.33e-3, "sift": 0.7e-3}
GREY_RANGE_DB = 10.0
BORDER = 40
DENSE_POINTS = 8_000


@dataclass(frozen=True, eq=False)
class Cluster:
    box: Detection
    descriptors: NDArray[np.float32]


def find_clusters(
    view: View, kind: Keypoints, threshold_db: float, radius_m: float, least_points: int
) -> list[Cluster]:
    return clustered(view, *keypoints(view, kind, threshold_db), radius_m, least_points)


def keypoints(view: View, kind: Keypoints, threshold_db: float) -> tuple[Floats, Any]:
    """Their y and z, and their descriptors."""
    projection = view.amplitude.max(axis=0)
    # The words were learnt on thin scans, so a dense one is given the same floor.
    raised = math.sqrt(max(1, view.points / DENSE_POINTS)) if view.levelled else 1
    pixel = max(FINEST_PIXEL_M[kind], min(view.resolution_m[1:]) / PIXELS_PER_RESOLUTION)
    zoom = view.pitch_m[1:] / pixel
    grey = cv2.resize(
        _thresholded(projection, threshold_db, raised),
        None,
        None,
        zoom[1],
        zoom[0],
        cv2.INTER_LINEAR,
    )
    grey = np.pad(grey, BORDER)
    pixels, descriptors = (_surf if kind == "surf" else _sift)(grey.astype(np.uint8))
    on_object = cv2.erode(grey, np.ones((2, 2), np.uint8))[*pixels.round().astype(int).T] > 0
    pixels, descriptors = pixels[on_object], descriptors[on_object]
    corner = np.array([view.y_m[0], view.z_m[0]])
    return corner + (pixels - BORDER + 0.5) * pixel - view.pitch_m[1:] / 2, descriptors


def clustered(
    view: View, places: Floats, descriptors: Any, radius_m: float, least_points: int
) -> list[Cluster]:
    from sklearn.cluster import DBSCAN

    if not len(places):
        return []
    clusters = DBSCAN(radius_m, min_samples=least_points).fit_predict(places)
    return [
        Cluster(_box(view, places[clusters == number]), descriptors[clusters == number])
        for number in range(clusters.max() + 1)
    ]


def _thresholded(
    projection: NDArray[np.float32], threshold_db: float, raised: float
) -> NDArray[np.uint8]:
    """Black up to `threshold_db` over the noise floor, which is the level of the darkest part."""
    smooth = cv2.GaussianBlur(projection, (0, 0), 1.5)
    floor = raised * np.quantile(smooth, 0.1) + 1e-30
    level = 20 * np.log10(projection / floor + 1e-9)
    shown = smooth > floor * 10 ** (threshold_db / 20)
    span = max(GREY_RANGE_DB, float(np.quantile(level[shown], 0.98)) if shown.any() else 0)
    return np.asarray(shown * 255 * (level / span).clip(0, 1), np.uint8)


def _surf(grey: NDArray[np.uint8]) -> tuple[Floats, Any]:
    try:
        from mahotas.features import surf
    except ImportError:
        raise InputError(
            'SURF needs an extra: pip install "echobench[surf]", or use the method paper-sift'
        ) from None
    points = surf.surf(grey, nr_octaves=3, nr_scales=5, initial_step_size=1, max_points=20_000)
    return points[:, :2], np.nan_to_num(points[:, 6:]).astype(np.float32)


def _sift(grey: NDArray[np.uint8]) -> tuple[Floats, Any]:
    points, descriptors = cv2.SIFT.create(contrastThreshold=0.02).detectAndCompute(grey, None)
    pixels = np.array([point.pt[::-1] for point in points]).reshape(-1, 2)
    return pixels, np.reshape(descriptors if points else [], (-1, 128)).astype(np.float32) / 512


def _box(view: View, places_m: Floats) -> Detection:
    """Upright, round the keypoints, at the middle depth of the strongest voxels behind them."""
    low, high = places_m.min(axis=0), places_m.max(axis=0)
    cells = ((places_m - (view.y_m[0], view.z_m[0])) / view.pitch_m[1:]).round().astype(int)
    behind = view.amplitude[:, *cells.clip(0, np.array(view.amplitude.shape[1:]) - 1).T]
    near, x, far = np.quantile(view.x_m[behind.argmax(axis=0)], [0.1, 0.5, 0.9])
    box = Detection(np.append(x, (low + high) / 2), high - low, 0.0, np.zeros(2))
    return replace(box, thickness_m=float(far - near))
