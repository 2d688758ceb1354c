"""Made-up faces, which let one scan of a kind suffice: others of its kind, and outliers."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from echobench.process.detect.faces import Face

SCALING, STRETCH = 0.05, 0.03
FLAT_MM = 6


def variant(face: Face, rng: np.random.Generator, spread: float) -> Face:
    """The same thing in another scan: cropped, blurred, noisier, and lit otherwise."""
    if rng.random() < 0.25 and not face.cut.any():
        axis, kept = rng.integers(2), rng.uniform(0.65, 0.95)
        count = max(2, round(kept * face.picture.shape[axis]))
        part = np.arange(count) + rng.integers(2) * (face.picture.shape[axis] - count)
        chosen = np.eye(2)[axis]
        face = face.mapped(
            lambda image: image.take(part, axis), sides_mm=face.sides_mm * kept**chosen, cut=chosen
        )
    shape = face.picture.shape
    light = cv2.resize(rng.normal(0, 0.12 * spread, (4, 3)), shape[::-1])
    speckle = cv2.GaussianBlur(rng.normal(0, rng.uniform(0, 0.4), shape), (0, 0), 0.9)
    picture = cv2.GaussianBlur(np.ascontiguousarray(face.picture), (0, 0), rng.uniform(0.1, 1.2))
    picture = picture.clip(0) ** np.exp(rng.normal(0, 0.2 * spread)) * np.exp(light) + speckle
    sides = face.sides_mm * np.exp(rng.normal(0, SCALING) + rng.normal(0, STRETCH, 2))
    sides += rng.normal(0, 0.7 * spread, 2)
    return replace(face, picture=picture.astype(np.float32), sides_mm=sides.clip(1)).lengthwise()


def outlier(face: Face, rng: np.random.Generator) -> Face:
    """Something else of about its size: blotches, strokes, patches, another outline, or a bend."""
    if face.thickness_mm < FLAT_MM and rng.random() < 0.08:
        return replace(face, thickness_mm=rng.uniform(2, 5) * FLAT_MM)
    rows, columns = shape = face.picture.shape

    def blotches(cells: Any, smooth: bool = True) -> Any:
        way = cv2.INTER_CUBIC if smooth else cv2.INTER_NEAREST
        return cv2.resize(rng.standard_normal(cells), shape[::-1], interpolation=way)

    match rng.integers(8):
        case 0:
            picture = 0.8 + rng.uniform(0.2, 0.5) * blotches(rng.integers((1, 4), 12))
        case 1:
            picture = np.zeros(shape)
            path = (rng.random((rng.integers(3, 7), 2)) * (columns, rows)).astype(np.int32)
            thickness = max(1, round(columns * rng.uniform(0.1, 0.3)))
            cv2.polylines(picture, [path], False, 1.0, thickness)
            picture = np.maximum(picture, picture[:, ::-1] * rng.integers(2))
        case 2:
            widths = rng.permutation([1, 0.35, 0.45, *rng.uniform(0.2, 1, 2)])
            widths = np.interp(np.linspace(0, 4, rows), range(5), widths)
            picture = 1.0 * (np.abs(np.linspace(-1, 1, columns)) <= widths[:, None])
        case 3:
            # A disc or a ring, alone or with a shaft.
            length = min(1, columns / rows * rng.uniform(0.9, 1.3)) if rng.random() < 0.6 else 1
            along, across = np.linspace(0, 1, rows)[:, None], np.linspace(-1, 1, columns)
            radius = np.hypot(2 * along / length - 1, across)
            picture = 1.0 * ((radius <= 1) & (radius >= rng.uniform(-0.5, 0.6)))
            picture[(along > 0.9 * length) & (np.abs(across) < rng.uniform(0.2, 0.5))] = 1
        case 4 | 5:
            # A plate with parts of several sizes strewn on it.
            picture = np.full(shape, rng.uniform(0.4, 1))
            for _ in range(rng.integers(6, 30)):
                low = rng.integers(shape)
                high = low + 1 + (min(shape) * rng.uniform(0.04, 0.3, 2)).astype(int)
                picture[low[0] : high[0], low[1] : high[1]] = rng.uniform(0.2, 1.8)
        case _:
            raised = blotches(rng.integers(6, 18, 2), smooth=False) > rng.uniform(0.6, 1.4)
            picture = np.where(raised, rng.uniform(1.1, 2), rng.uniform(0.4, 0.9))
    grain = cv2.GaussianBlur(rng.normal(0, rng.uniform(0.2, 0.7), shape), (0, 0), 1.0)
    picture = (cv2.GaussianBlur(picture, (0, 0), 1.0) * (1 + grain)).clip(0) + rng.uniform(0, 0.15)
    relief = rng.uniform(0, 0.6) * blotches(rng.integers(4, 14, 2)) + rng.uniform(0, 2) * grain
    picture = (picture / max(np.quantile(picture, 0.75), 0.05)).astype(np.float32)
    relief = relief.astype(np.float32)
    sides = face.sides_mm * np.exp(rng.normal(0, 0.12, 2))
    return replace(face, picture=picture, relief_mm=relief, sides_mm=sides).lengthwise()
