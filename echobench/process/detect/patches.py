"""Patches of a range-normalised volume that stand out from its noise."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echobench.process.detect.ghosts import haze
from echobench.process.detect.growing import SearchVolume
from echobench.process.numerics import Floats

# In deviations of the smoothed noise: what may be part of an object.
LIKELY = 4.0
# What makes one: so many deviations, or an area with a side of so many blurs.
CERTAIN, CERTAIN_IN_HAZE = (8.0, 8), (24.0, 14)
# What a bright place casts on its surroundings: reach across and along, in resolutions; amplitude.
GLOWS = (2, 3, 0.22), (7, 10, 0.07)
# Normalising lifts the range sidelobes of a lone, strong echo: so many cells away, to this share.
SIDELOBES = 12, 0.3
RAYLEIGH_SPREAD = 0.523


@dataclass(frozen=True, eq=False)
class Level:
    """The smoothed amplitude on a coarser grid, where noise has a mean of 1."""

    values: NDArray[np.float32]
    origin_m: Floats
    pitch_m: Floats
    resolution_m: Floats
    blur_m: float
    deviation: float
    haze: NDArray[np.float32] | None
    """The floor that ghosts lay over the noise."""

    @classmethod
    def of(cls, view: SearchVolume, noise: Floats, blur_m: float) -> Self:
        """`noise` is the mean amplitude in each plane, and `blur_m` the smoothing across range."""
        shape, resolution = np.array(view.amplitude.shape), np.array(view.resolution_m)
        bins = np.clip((1.2 * blur_m / view.pitch_m).astype(int), 1, (1, *shape[1:]))
        _, rows, columns = shape // bins * bins
        values = np.zeros(shape // bins, np.float32)
        for i, j in np.ndindex(*bins[1:]):
            values += view.amplitude[:, i : rows : bins[1], j : columns : bins[2]]
        values /= (noise * bins.prod())[:, None, None].astype(np.float32)
        pitch, blurs = view.pitch_m * bins, np.array([0.6 * resolution[0], blur_m, blur_m])
        sigmas = blurs / pitch
        values = ndimage.gaussian_filter(values, sigmas, mode="constant", cval=1, truncate=2.5)
        # The taper over the band widens a range cell.
        cells = np.maximum(resolution * (1.3, 1, 1), view.pitch_m)
        looks = np.sqrt(1 + 4 * np.pi * (blurs / cells) ** 2).prod()
        origin = np.array([axis[0] for axis in view.axes]) + view.pitch_m * (bins - 1) / 2
        deviation = RAYLEIGH_SPREAD / math.sqrt(looks)
        floor = haze(values) if view.ghosts else None
        return cls(values, origin, pitch, resolution, blur_m, deviation, floor)

    def excess_at(self, points_m: Floats) -> Floats:
        """The most above the noise within two planes of each of (n, 3) points."""
        cells = ((points_m - self.origin_m) / self.pitch_m).round().astype(int)
        cells = (cells + np.outer(range(-2, 3), (1, 0, 0))[:, None]).T
        flat = np.ravel_multi_index(tuple(cells), self.values.shape, mode="clip")
        return np.asarray(self.values.take(flat).max(axis=1) - 1)

    def pieces(self) -> list[tuple[Floats, bool]]:
        """Connected patches, as the (n, 3) points of their crests, and whether each is certain."""
        raw, pitch, blur, hazy = self.values, self.pitch_m, self.blur_m, self.haze is not None
        values = raw if self.haze is None else raw / self.haze
        widths = np.append(self.resolution_m[0], self.resolution_m[1:].clip(blur, 4 * blur))
        excess = values - 1
        for across, along, share in GLOWS:
            reach = np.round(widths * (along, across, across) / pitch).astype(int)
            excess -= share * (ndimage.maximum_filter(values, 2 * reach + 1) - 1).clip(0)
        along, share = SIDELOBES
        peaks = ndimage.maximum_filter1d(raw, 2 * round(along * widths[0] / pitch[0]) + 1, 0)
        likely = (excess > LIKELY * self.deviation) & (raw - 1 > share * (peaks - 1))
        thick = likely.copy()
        thick[1:] |= likely[:-1]
        thick[:-1] |= likely[1:]
        labels, _ = ndimage.label(thick, np.ones((3, 3, 3)))
        pieces, highest = [], excess.max()
        for number, box in enumerate(ndimage.find_objects(labels), 1):
            own = (labels[box] == number) & likely[box]
            rows, columns = np.nonzero(own.any(axis=0))
            planes = np.where(own, raw[box], 0).argmax(axis=0)[rows, columns]
            crest = np.column_stack([planes, rows, columns]) + [each.start for each in box]
            top = excess[box][own].max()
            # Whatever casts a ghost is brighter than it.
            height, side = CERTAIN_IN_HAZE if hazy and top < highest else CERTAIN
            broad = len(crest) * pitch[1] * pitch[2] > (side * blur) ** 2
            pieces.append((self._refined(crest), bool(broad or top > height * self.deviation)))
        return pieces

    def _refined(self, crest: NDArray[np.intp]) -> Floats:
        """In metres, with x at the vertex of a parabola through three planes."""
        planes, across = crest[:, 0], crest.T[1:]
        neighbours = np.add.outer([-1, 0, 1], planes).clip(0, len(self.values) - 1)
        before, at, after = self.values[neighbours, *across]
        vertex = (after - before) / np.maximum(4 * at - 2 * (before + after), 1e-6)
        return self.origin_m + self.pitch_m * (crest + np.outer(vertex.clip(-0.5, 0.5), (1, 0, 0)))
