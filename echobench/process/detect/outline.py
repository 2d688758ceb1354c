"""An object's front face: its plane, the rectangle round it, and its picture squared up."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from echobench.process.detect.growing import SearchVolume
from echobench.process.numerics import Floats

Raster = NDArray[np.float32]
PICTURE_PITCH_M = 1e-3
LARGEST_PICTURE = 400
# How far before and behind its plane a face has keys, screens and plugs.
RELIEF_M = -1.5e-3, 3e-3
# The share of a bright part's amplitude that its sidelobes carry past its edge.
GLOW = 0.12


@dataclass(frozen=True, eq=False)
class Outline:
    centre_m: Floats
    """x, y and z of the middle of the front face."""
    sides_m: Floats
    """As seen from the antenna: along the side that is nearer to y, and along the other."""
    rotation_rad: float
    """About the range axis, from +y towards +z, within 45 degrees."""
    slopes: Floats
    """Of x, by y and by z."""
    thickness_m: float = 0.0
    """To the farthest part that shows."""
    picture: Raster | None = None
    """Amplitude over the face, along its two sides, in units of the noise; NaN out of view."""
    relief_m: Raster | None = None
    cut: tuple[float, float] = (0.0, 0.0)
    """The share of the rim that is at the edge of the view, at the ends of each of its sides."""

    @property
    def directions(self) -> Floats:
        """Of its two sides in y and z, as columns."""
        cos, sin = math.cos(self.rotation_rad), math.sin(self.rotation_rad)
        return np.array([[cos, -sin], [sin, cos]])

    @property
    def size_m(self) -> Floats:
        """The thickness, and the true lengths of the sides."""
        lengths = self.sides_m * np.hypot(1, self.slopes @ self.directions)
        return np.append(self.thickness_m, lengths)

    @property
    def corners_m(self) -> Floats:
        """(4, 2), in y and z."""
        unit = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
        return np.asarray(self.centre_m[1:] + unit * self.sides_m @ self.directions.T)

    def depth_at(self, places_m: Floats) -> Floats:
        """The x of its plane at (..., 2) values of y and z."""
        return np.asarray(self.centre_m[0] + (places_m - self.centre_m[1:]) @ self.slopes)

    def locate(self, points_m: Floats) -> tuple[Floats, Floats]:
        """How far (n, 3) points lie behind the face, and where on it they fall along its sides."""
        normal = np.append(1, -self.slopes) / math.hypot(1, *self.slopes)
        behind = (points_m - self.centre_m) @ normal
        feet = points_m - behind[:, None] * normal
        return behind, (feet - self.centre_m)[:, 1:] @ self.directions


def rough_outline(points_m: Floats, tolerance_m: float) -> Outline:
    """The least rectangle round (n, 3) points, on the plane x = a + b y + c z that fits most.

    The fit is least squares, reweighted until points `tolerance_m` off the plane count little.
    """
    middle = points_m.mean(axis=0)
    offsets = points_m - middle
    design = np.column_stack([np.ones(len(offsets)), offsets[:, 1:]])
    weights = np.ones(len(offsets))
    for scale in (4, 2, 1, 0.5, 0.5):
        weighted = design.T * weights
        # The ridge keeps a speck or a thin line from having a slope that it cannot show.
        ridge = np.diag([0, 1, 1]) * weights.sum() * tolerance_m**2
        plane = np.linalg.solve(weighted @ design + ridge, weighted @ offsets[:, 0])
        weights = 1 / (1 + ((offsets[:, 0] - design @ plane) / (scale * tolerance_m)) ** 2)
    degrees = cv2.minAreaRect(1e3 * offsets[:, 1:].astype(np.float32))[2]
    middle[0] += plane[0]
    flat = Outline(middle, np.zeros(2), _upright(math.radians(degrees)), plane[1:])
    along = offsets[:, 1:] @ flat.directions
    return _bounded(flat, along.min(axis=0), along.max(axis=0))


def fine_outline(
    view: SearchVolume, noise: Floats, points_m: Floats, rough: Outline, reach_m: float
) -> Outline:
    """The edges at the volume's full resolution. `noise` is the mean amplitude in each plane.

    Only what lies within `reach_m` of `points_m` counts, so that a neighbour does not.
    """
    pitch = max(PICTURE_PITCH_M, float(rough.sides_m.max()) / LARGEST_PICTURE)
    roomy = replace(rough, sides_m=rough.sides_m + 4 * reach_m)
    places, picture, _ = sample_face(view, noise, roomy, pitch)
    cells = ((points_m[:, 1:] - places[0, 0]) @ rough.directions / pitch).round().astype(int)
    elsewhere = np.ones(picture.shape, np.uint8)
    elsewhere[*cells.clip(0, np.array(picture.shape) - 1).T] = 0
    own = cv2.distanceTransform(elsewhere, cv2.DIST_L2, 3) * pitch <= reach_m
    seen = ~np.isnan(picture)
    excess = np.nan_to_num(picture - 1.2).clip(0)
    glow = GLOW * ndimage.maximum_filter(excess, 2 * round(3 * reach_m / pitch) + 1)
    excess = (excess - glow).clip(0)
    # Bright parts are evened out with their surroundings, or their glow would count as the edge.
    typical = max(float(np.median(excess[own & seen])), 0.3)
    crest = ndimage.maximum_filter(excess, 2 * round(reach_m / pitch) + 1)
    cover = own * np.minimum(excess / np.maximum(0.7 * crest, typical), 1) ** 1.5

    turned = replace(rough, rotation_rad=_upright(rough.rotation_rad + _best_rotation(cover, seen)))
    along = (places[own & seen] - rough.centre_m[1:]) @ turned.directions
    ends = np.array([_edges(each, cover[own & seen], pitch, reach_m) for each in along.T])
    return pictured(view, noise, _bounded(turned, *ends.T))


def pictured(view: SearchVolume, noise: Floats, found: Outline) -> Outline:
    """The outline with its `picture`, `relief_m` and `cut` filled in."""
    pitch = max(PICTURE_PITCH_M, float(found.sides_m.max()) / LARGEST_PICTURE)
    _, picture, relief = sample_face(view, noise, found, pitch)
    rim = replace(found, sides_m=found.sides_m + 4 * view.pitch_m[1:].max()).corners_m
    spots = rim + np.linspace(0, 1, 20)[:, None, None] * (np.roll(rim, -1, axis=0) - rim)
    out = _outside(view, spots).mean(axis=0)
    cut = float(out[1] + out[3]), float(out[0] + out[2])
    return replace(found, picture=picture, relief_m=relief, cut=cut)


def sample_face(
    view: SearchVolume, noise: Floats, face: Outline, pitch: float
) -> tuple[Floats, Raster, Raster]:
    """Samples the volume on a (row, column) grid along the face's sides, `pitch` metres apart.

    Returns each sample's y and z, shaped (row, column, 2); the greatest amplitude near the face's
    plane, in units of the noise; and how many metres behind the plane that lies.
    """
    counts = np.maximum(np.round(face.sides_m / pitch).astype(int), 2)
    grid = np.moveaxis(np.indices(counts), 0, -1) - (counts - 1) / 2
    places = face.centre_m[1:] + pitch * grid @ face.directions.T
    first = np.array([axis[0] for axis in view.axes])
    step = view.pitch_m[0]
    offsets = np.arange(round(RELIEF_M[0] / step), round(RELIEF_M[1] / step) + 1)
    planes = (face.depth_at(places) - first[0]) / step + offsets[:, None, None]
    across = np.moveaxis((places - first[1:]) / view.pitch_m[1:], -1, 0)
    where = np.broadcast_arrays(planes, across[0], across[1])
    layers = ndimage.map_coordinates(view.amplitude, where, order=1, mode="nearest")
    layers /= np.interp(planes[0] - offsets[0], np.arange(len(noise)), noise)
    layers = ndimage.gaussian_filter(layers, (0, 0.8, 0.8))
    picture = np.where(_outside(view, places), np.nan, layers.max(axis=0))
    weights = (layers / (layers.max(axis=0) + 1e-20)) ** 4 + 1e-9
    relief = step * np.tensordot(offsets, weights, 1) / weights.sum(axis=0)
    return places, picture.astype(np.float32), relief.astype(np.float32)


def _outside(view: SearchVolume, places_m: Floats) -> NDArray[np.bool_]:
    low, high = np.array([axis[[0, -1]] for axis in view.axes[1:]]).T
    half = view.pitch_m[1:] / 2
    return np.asarray(((places_m < low - half) | (places_m > high + half)).any(axis=-1))


def _upright(angle: float) -> float:
    return (angle + math.pi / 4) % (math.pi / 2) - math.pi / 4


def _bounded(face: Outline, low: Floats, high: Floats) -> Outline:
    middle = face.centre_m[1:] + face.directions @ (low + high) / 2
    return replace(face, centre_m=np.append(face.depth_at(middle), middle), sides_m=high - low)


def _best_rotation(cover: Any, seen: NDArray[np.bool_]) -> float:
    """The angle at which the steps in `cover` line up best. The edge of the view is no step."""
    smooth = ndimage.gaussian_filter(cover, 1.5)
    slopes = np.array(np.gradient(smooth)) * ndimage.minimum_filter(seen, 7)
    steepness = np.hypot(*slopes)
    cells = np.argwhere(steepness >= 0.3 * steepness.max())
    cells = cells[:: 1 + len(cells) // 3000]
    place, slope = cells @ (1, 1j), slopes[:, *cells.T].T @ (1, 1j)

    def alignment(angle: float) -> float:
        total = 0.0
        for turn in np.exp(-1j * np.array([angle, angle + math.pi / 2])):
            at, step = (place * turn).real, (slope * turn).real
            lines = np.bincount((4 * (at - at.min())).astype(int), step)
            total += float((np.convolve(lines, np.hanning(11)) ** 2).sum())
        return total

    coarse = max(np.radians(np.arange(0, 90, 2.5)), key=alignment)
    return float(max(coarse + np.radians(np.arange(-1.5, 1.6, 0.5)), key=alignment))


def _edges(along_m: Floats, cover: Any, pitch: float, reach_m: float) -> tuple[float, float]:
    """Where, at each end, the cover has fallen to half of what it is just inside."""
    start, fine = along_m.min() - 2 * pitch, pitch / 4
    profile = np.pad(np.bincount(((along_m - start) / fine).round().astype(int), cover), (0, 8))
    profile = ndimage.gaussian_filter1d(profile, 2.5)
    nearby = ndimage.maximum_filter1d(profile, 2 * round(1.5 * reach_m / fine) + 1)
    inside = np.flatnonzero(profile >= np.maximum(nearby / 2, 0.06 * profile.max()))
    return start + fine * (inside[0] - 0.5), start + fine * (inside[-1] + 0.5)
