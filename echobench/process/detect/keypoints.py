"""The paper's detector: threshold, keypoints, DBSCAN, boxes, and range from the volume.

The keypoints are mostly speckle: they tell where a thing is, and not what it is. So each cluster
is then described on a grid, at fixed physical sizes, as is usual for a bag of words.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.outline import Outline, Raster
from echobench.process.numerics import Floats

Keypoints = Literal["surf", "sift"]
Grey = NDArray[np.uint8]
Descriptors = NDArray[np.float32]
# Lengths are in grains: a millimetre, or more in an image that is too coarse to show one.
GRAINS_PER_RESOLUTION = 4
OUTLINE_BLUR, PICTURE_BLUR = 1.8, 0.8
GRID_STEP, WINDOWS = 5, (16, 32, 64, 128)
# Bright things cast a glow of up to this share of their level, which is a floor as the noise is.
GLOW = 0.34


@dataclass(frozen=True, eq=False)
class Cluster(Outline):
    descriptors: Descriptors = field(kw_only=True)


class _Surf:
    zoom = 4.0
    """Pixels to a grain. The count of keypoints depends heavily on it."""

    def __init__(self) -> None:
        try:
            from mahotas.features import surf
        except ImportError:
            raise InputError(
                'SURF needs an extra: pip install "echobench[surf]", or use the method paper-sift'
            ) from None
        self._surf = surf

    def detect(self, grey: Grey) -> Floats:
        """Rows and columns."""
        return np.asarray(self._surf.interest_points(grey, nr_octaves=2, nr_scales=4)[:, :2])

    def describe(self, grey: Grey, places: Any, window: int, degrees: float) -> Descriptors:
        # SURF finds its own direction, in a window of 20 times its scale.
        points = np.column_stack([places, np.tile([window / 20, 1, 1], (len(places), 1))])
        found = self._surf.descriptors(grey, points, descriptor_only=True)
        return np.asarray(np.nan_to_num(found), np.float32)


class _Sift:
    zoom = 2.0

    def __init__(self) -> None:
        self._sift = cv2.SIFT.create(contrastThreshold=0.02)

    def detect(self, grey: Grey) -> Floats:
        places = [point.pt[::-1] for point in self._sift.detect(grey)]
        return np.unique(np.reshape(places, (-1, 2)), axis=0)

    def describe(self, grey: Grey, places: Any, window: int, degrees: float) -> Descriptors:
        """`degrees` is the direction of the thing's long side."""
        # SIFT reads every pixel of a window, which is 6 times its size, so the image is shrunk.
        shrink = min(1, 16 / window)
        small = cv2.resize(grey, None, None, shrink, shrink, cv2.INTER_AREA)
        points = [
            cv2.KeyPoint(column, row, shrink * window / 6, degrees % 360)
            for row, column in (shrink * places).tolist()
        ]
        return np.asarray(self._sift.compute(small, points)[1] / 512, np.float32)


def find_clusters(
    view: SearchVolume, kind: Keypoints, threshold_db: float, radius_m: float, least_points: int
) -> list[Cluster]:
    from sklearn.cluster import DBSCAN

    features = _Surf() if kind == "surf" else _Sift()
    grain = max(1e-3, min(view.resolution_m[1:]) / GRAINS_PER_RESOLUTION)
    speckle = _projection(view, 0, grain / features.zoom)
    outlines, picture = (_projection(view, n * grain, grain) for n in (OUTLINE_BLUR, PICTURE_BLUR))
    dark, bright = np.quantile(outlines, [0.1, 0.9])
    shown = outlines > max(dark, GLOW * bright) * 10 ** (threshold_db / 20)

    low, high = np.log(np.quantile(speckle, [0.05, 0.995]) + 1e-30)
    grey = _grey((np.log(speckle + 1e-30) - low) / (high - low + 1e-9))
    border = 20
    grains = (features.detect(np.pad(grey, border, "reflect")) - border + 0.5) / features.zoom
    grains = grains[((grains >= 0) & (grains < shown.shape)).all(axis=1)]
    grains = grains[shown[*grains.astype(int).T]]
    if not len(grains):
        return []
    numbers = DBSCAN(radius_m / grain, min_samples=least_points).fit_predict(grains)
    corner_m = np.array([view.y_m[0], view.z_m[0]]) - view.pitch_m[1:] / 2
    excess = picture - np.quantile(picture, 0.1)
    clusters = []
    for number in range(numbers.max() + 1):
        own = grains[numbers == number]
        box = _box(view, corner_m + grain * own)
        descriptors = describe_cluster(kind, excess, own.astype(int))
        clusters.append(Cluster(**vars(box), descriptors=descriptors))
    return clusters


def _projection(view: SearchVolume, blur_m: float, pixel_m: float) -> Raster:
    """The greatest amplitude along x. Blurred before that, noise has no peaks left to offer."""
    (blur_y, blur_z), (zoom_y, zoom_z) = blur_m / view.pitch_m[1:], view.pitch_m[1:] / pixel_m
    greatest = np.zeros(view.amplitude.shape[1:], np.float32)
    for plane in view.amplitude:
        smooth = cv2.GaussianBlur(plane, (0, 0), sigmaX=blur_z, sigmaY=blur_y) if blur_m else plane
        np.maximum(greatest, smooth, out=greatest)
    return np.asarray(cv2.resize(greatest, None, None, zoom_z, zoom_y), np.float32)


def _grey(brightness: Any) -> Grey:
    return np.asarray(255 * brightness.clip(0, 1), np.uint8)


def describe_cluster(kind: Keypoints, excess: Raster, cells: NDArray[np.intp]) -> Descriptors:
    """Of the cluster's own part of the picture, cut out and laid on black."""
    features = _Surf() if kind == "surf" else _Sift()
    low, high, border = cells.min(axis=0), cells.max(axis=0) + 1, 2 * max(WINDOWS)
    hull = cv2.convexHull((cells - low)[:, ::-1].astype(np.int32))
    inside = cv2.fillConvexPoly(np.zeros(high - low, np.uint8), hull, 1) > 0
    part = inside * excess[low[0] : high[0], low[1] : high[1]].clip(0)
    grey = np.pad(_grey(np.sqrt(part / (2 * np.quantile(part[inside], 0.75) + 1e-30))), border)
    # A cluster that the grid misses is described at one of its keypoints.
    grid = GRID_STEP * np.argwhere(inside[::GRID_STEP, ::GRID_STEP])
    places = border + np.vstack([grid, cells[:1] - low])
    _, (width, height), degrees = cv2.minAreaRect(hull)
    degrees += 90 * (width < height)
    return np.vstack([features.describe(grey, places, window, degrees) for window in WINDOWS])


def _box(view: SearchVolume, places_m: Floats) -> Outline:
    """Upright, round the keypoints, at the middle depth of the strongest voxels behind them."""
    low, high = places_m.min(axis=0), places_m.max(axis=0)
    cells = ((places_m - (view.y_m[0], view.z_m[0])) / view.pitch_m[1:]).round().astype(int)
    behind = view.amplitude[:, *cells.clip(0, np.array(view.amplitude.shape[1:]) - 1).T]
    near, x, far = np.quantile(view.x_m[behind.argmax(axis=0)], [0.1, 0.5, 0.9])
    centre = np.append(x, (low + high) / 2)
    return Outline(centre, high - low, 0.0, np.zeros(2), thickness_m=float(far - near))
