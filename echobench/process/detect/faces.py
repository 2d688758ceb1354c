"""An object's face, squared up, and the numbers by which the default classifier judges it."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from echobench.process.detect.outline import Outline, Raster

ROWS, COLUMNS = 96, 48


@dataclass(frozen=True, eq=False)
class Face:
    """Its long side comes first in everything. `picture` is 0 at the noise and about 1 on it."""

    picture: Raster
    relief_mm: Raster
    seen: Raster
    sides_mm: NDArray[np.float64]
    cut: NDArray[np.float64]
    thickness_mm: float

    @classmethod
    def of(cls, found: Outline) -> "Face":
        assert found.picture is not None
        assert found.relief_m is not None
        seen = ~np.isnan(found.picture)
        excess = np.sqrt(np.nan_to_num(found.picture, nan=1.0).clip(1)) - 1
        picture = excess / max(np.quantile(excess[seen], 0.75) if seen.any() else 0, 0.1)
        sides, thickness = np.maximum(1e3 * found.size_m[1:], 1), 1e3 * found.thickness_m
        rasters = picture.astype(np.float32), 1e3 * found.relief_m, seen.astype(np.float32)
        return cls(*rasters, sides, np.array(found.cut), thickness).lengthwise()

    def mapped(self, change: Any, **fields: Any) -> "Face":
        images = {name: change(getattr(self, name)) for name in ("picture", "relief_mm", "seen")}
        return replace(self, **images, **fields)

    def lengthwise(self) -> "Face":
        if self.sides_mm[0] >= self.sides_mm[1]:
            return self
        return self.mapped(np.transpose, sides_mm=self.sides_mm[::-1], cut=self.cut[::-1])


def features_of(face: Face, upside_down: bool = False) -> NDArray[np.float32]:
    """A row of numbers: the face's size, brightness, symmetry, bands and rows of keys.

    It is the same for all four ways up, since a face's orientation says nothing of its kind.
    """
    picture, relief, seen = (
        cv2.resize(np.ascontiguousarray(each), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
        for each in (face.picture, face.relief_mm, face.seen)
    )
    picture = np.where(seen > 0.5, picture.clip(0, 2), 0.8).astype(np.float32)
    smooth = cv2.GaussianBlur(picture, (0, 0), 1.8)
    relief = np.asarray((relief - np.median(relief)) * seen * smooth.clip(0, 1), np.float32)
    # The end with the darkest band, which is a screen or a grip, goes on top.
    first, last, *_ = _darkest_band(smooth)
    if (first + last > ROWS) != upside_down:
        picture, smooth, relief = picture[::-1], smooth[::-1], relief[::-1]
    length, width = np.log(face.sides_mm)
    sizes = [length, width, length - width, *face.cut, np.log(max(face.thickness_mm, 10))]
    rims = smooth[:, 1:5], smooth[:, -5:-1], smooth[1:6].T, smooth[-6:-1].T
    parts = [
        sizes,
        np.quantile(smooth, [0.03, 0.1, 0.25, 0.5, 0.97]),
        np.sort([np.quantile(rim.max(axis=1)[4:-4], 0.15) for rim in rims]),
        [np.abs(smooth - smooth[:, ::-1]).mean(), np.abs(smooth - smooth[::-1]).mean()],
        _blocks(picture),
        _blocks(relief)[::3],
        *(_darkest_band(each) for each in (smooth, 1 - np.abs(cv2.blur(relief, (5, 5))))),
        *(_key_spectra(each) for each in (picture, relief)),
    ]
    return np.concatenate(parts).astype(np.float32)


def _blocks(image: Raster) -> NDArray[Any]:
    """Twelve bands along the length, each at the middle, the flanks and the rims."""
    means = image.reshape(12, 8, 8, 6).mean(axis=(1, 3))
    folded = (means[:, :4] + means[:, :3:-1]) / 2
    return np.column_stack([folded[:, 2:].mean(axis=1), folded[:, 1], folded[:, 0]]).ravel()


def _darkest_band(smooth: NDArray[Any]) -> list[float]:
    """The band, such as a screen, that is most unlike the rest: where, how long and how dark."""
    profile = smooth[:, 12:-12].mean(axis=1)
    sums, count = np.append(0, (profile - profile.mean()).cumsum()), len(profile)
    lengths = np.maximum(np.arange(count + 1) - np.arange(count + 1)[:, None], 0)
    deviations = np.sqrt((lengths + 2) * (count - lengths + 2))
    contrast = (sums[:, None] - sums) * (lengths > 0) / deviations
    first, last = divmod(int(contrast.argmax()), count + 1)
    band = smooth[first : max(last, first + 1)]
    inside, rim = band[:, 12:-12].mean(), max(band[:, :8].mean(), band[:, -8:].mean())
    return [first, last, last - first, contrast.max(), inside, rim - inside]


def _key_spectra(image: Raster) -> NDArray[Any]:
    """Spectra across and along the lower part, where rows and columns of keys show."""
    lower = image[44:-4]
    across = lower.reshape(2, -1, COLUMNS).mean(axis=1)
    across = np.fft.rfft(across - across.mean(axis=1, keepdims=True), 2 * COLUMNS)[:, 4:19]
    centred = across * np.exp(1j * np.pi * np.arange(4, 19) * (COLUMNS - 1) / (2 * COLUMNS))
    along = lower[:, 6:-6].mean(axis=1)
    along = np.abs(np.fft.rfft((along - along.mean()) * np.hanning(len(along))))[2:12]
    rest = lower - lower.mean(axis=0) - lower.mean(axis=1, keepdims=True)
    return np.concatenate([centred.real.mean(axis=0), along, [rest.std()]])
