"""OpenCV's camera model: where each pixel looks, and how to find that out."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError

Raster = NDArray[np.floating[Any]]
LEAST_VIEWS = 5
LEAST_TURN_RAD = math.radians(15)
ZOOM = 4
"""Corners are found in an enlarged picture, because a square is only a few pixels wide."""


class Lens(NamedTuple):
    """In pixels: x counts columns and y rows."""

    focal_x: float
    focal_y: float
    centre_x: float
    centre_y: float
    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0

    @classmethod
    def pinhole(cls, shape: Sequence[int], focal: float) -> Self:
        return cls(focal, focal, (shape[1] - 1) / 2, (shape[0] - 1) / 2)

    @classmethod
    def spanning(cls, shape: Sequence[int], field_of_view: float) -> Self:
        """A pinhole that sees so many radians from left to right."""
        return cls.pinhole(shape, shape[1] / 2 / math.tan(field_of_view / 2))

    def cropped(self, top: int, left: int) -> Self:
        return self._replace(centre_x=self.centre_x - left, centre_y=self.centre_y - top)

    @property
    def opencv(self) -> tuple[Raster, Raster]:
        matrix = [[self.focal_x, 0, self.centre_x], [0, self.focal_y, self.centre_y], [0, 0, 1]]
        return np.array(matrix, float), np.array(self[4:], float)


@lru_cache(maxsize=8)
def rays(lens: Lens, rows: int, columns: int) -> Raster:
    """Unit vectors (rows, columns, 3): to the right, down, and along the optical axis."""
    pixels = np.indices((rows, columns), float)[::-1].reshape(2, -1).T
    plane = cv2.undistortPoints(np.ascontiguousarray(pixels[:, None]), *lens.opencv)
    vectors = np.dstack([plane.reshape(rows, columns, 2), np.ones((rows, columns))])
    return np.asarray(vectors / np.linalg.norm(vectors, axis=2, keepdims=True), np.float32)


def undistort(clip: Raster, lens: Lens) -> Raster:
    """As a pinhole would see it. The nearest pixel is taken: a blend would lower the noise."""
    matrix, distortion = lens.opencv
    rows, columns = clip.shape[1:3]
    size = columns, rows
    maps = cv2.initUndistortRectifyMap(matrix, distortion, np.eye(3), matrix, size, cv2.CV_32FC1)
    x, y = np.rint(maps).astype(int)
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    straight = clip[:, y * inside, x * inside]
    straight[:, ~inside] = np.nan, 0
    return straight


def find_corners(amplitude: Raster, squares: tuple[int, int]) -> Raster | None:
    """The (x, y) of a checkerboard's inner corners, or None if they are not all in view."""
    white = np.percentile(np.nan_to_num(amplitude), 99) or 1
    brightness = np.nan_to_num(amplitude / white, nan=1)
    enlarged = cv2.resize(brightness, None, None, ZOOM, ZOOM, cv2.INTER_CUBIC)
    grey = (255 * enlarged.clip(0, 1)).astype(np.uint8)
    found, corners = cv2.findChessboardCornersSB(grey, (squares[0] - 1, squares[1] - 1))
    return (corners.reshape(-1, 2) + 0.5) / ZOOM - 0.5 if found else None


def calibrate(
    views: Sequence[Raster], squares: tuple[int, int], shape: Sequence[int]
) -> tuple[Lens, float]:
    """The lens that explains the corners in each view, and the RMS error left, in pixels.

    Only k1 and k2 are fitted: so few pixels do not determine more.
    """
    if len(views) < LEAST_VIEWS:
        raise InputError(f"the board was found in {len(views)} views, and {LEAST_VIEWS} are needed")
    y, x = np.indices((squares[1] - 1, squares[0] - 1)).reshape(2, -1)
    board = np.column_stack([x, y, 0 * x]).astype(np.float32)
    boards, seen = [board] * len(views), [view.astype(np.float32) for view in views]
    flags = cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    error, matrix, distortion, turns, _ = cv2.calibrateCamera(
        boards, seen, (shape[1], shape[0]), np.eye(3), np.zeros(5), flags=flags
    )
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    if np.abs(normals @ normals.T).min() > math.cos(LEAST_TURN_RAD):
        raise InputError("the board faces the same way in every view: turn it by 20 deg or more")
    values = [*matrix.diagonal()[:2], *matrix[:2, 2], *distortion.ravel()]
    return Lens(*map(float, values)), error
