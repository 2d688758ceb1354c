"""Objects in a range-normalised volume. Each scale is a length, never a pixel count."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, spatial

from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.outline import Outline, fine_outline, pictured, rough_outline
from echobench.process.detect.patches import Level
from echobench.process.numerics import Floats

SMOOTHING_M = 1.8e-3
# Parts nearer than this, across and in depth, are one object.
JOINED_M, LAYER_M = 6e-3, 10e-3
# So many times farther apart, they still are if a faint echo runs from one to the other.
BRIDGED = 7
# A face that slopes more sends too little back to be seen.
STEEPEST = 0.5


@dataclass(eq=False)
class _Body:
    points_m: Floats
    face: Outline
    certain: bool
    walls_m: list[float] = field(default_factory=list)
    """How far behind the face its farther layers lie."""


def find_surfaces(view: SearchVolume) -> list[Outline]:
    """Faces that stand out from the noise, each with the parts and the back wall that are its."""
    if view.slabs:
        return [face for slab in view.slabs for face in find_surfaces(slab)]
    finer, coarser = sorted(view.resolution_m[1:])
    blur = max(SMOOTHING_M, 0.6 * min(coarser, 3 * finer))
    noise = _noise(view.amplitude)
    tolerance = max(view.resolution_m[0], view.pitch_m[0]) / 2
    level = Level.of(view, noise, blur)
    pieces = [_Body(each, rough_outline(each, tolerance), sure) for each, sure in level.pieces()]
    bodies = _joined(pieces, level, tolerance)
    found = []
    for body in _without_walls([body for body in bodies if body.certain], 4 * blur):
        face = fine_outline(view, noise, body.points_m, body.face, 2 * blur)
        relief = np.ptp(np.quantile(face.locate(body.points_m)[0], [0.03, 0.97]))
        found.append(replace(face, thickness_m=max([relief, 2 * tolerance, *body.walls_m])))
    # Under a faint scene there may be nothing but the room, whose echoes are mere points.
    speck = 2.2 * coarser + 4e-3 if view.depths.faint else 0
    # Their ghosts are streaks that run deep.
    found = [each for each in found if each.sides_m.min() > speck or each.thickness_m < LAYER_M]
    if any(each.sides_m.max() > 2.5 * speck for each in found):
        return found
    return [each for each in found if _is_more_than(each, speck)]


def union(view: SearchVolume, one: Outline, other: Outline) -> Outline | None:
    """The face of which both could be pieces, if they lie close together on one plane."""
    rims = [np.column_stack([o.depth_at(o.corners_m), o.corners_m]) for o in (one, other)]
    points = np.concatenate(rims)
    whole = rough_outline(points, view.resolution_m[0])
    gap = spatial.distance.cdist(*rims).min()
    flat = np.abs(whole.locate(points)[0]).mean() <= LAYER_M / 4
    if gap > BRIDGED * JOINED_M or not flat or np.hypot(*whole.slopes) > STEEPEST:
        return None
    whole = replace(whole, thickness_m=max(one.thickness_m, other.thickness_m))
    slab = view.slab_at(whole.centre_m[0])
    return pictured(slab, _noise(slab.amplitude), whole)


def _is_more_than(found: Outline, speck_m: float) -> bool:
    assert found.picture is not None
    picture = np.nan_to_num(found.picture)
    bright = np.mean(picture >= 0.4 * picture.max()) * found.sides_m.prod()
    return bool(bright > speck_m**2 and not any(found.cut))


def _noise(amplitude: NDArray[np.float32]) -> Floats:
    """The mean amplitude of the noise in each plane. Normalising keeps it under 0.89."""
    # A quarter of Rayleigh's distribution lies under 0.605 of its mean.
    by_plane = np.quantile(amplitude[:, ::3, ::3], 0.25, axis=(1, 2)) / 0.605
    steady = ndimage.median_filter(by_plane, 9, mode="nearest")
    return np.asarray(np.clip(1.1 * steady, 0.55, 0.89))


def _joined(bodies: list[_Body], level: Level, tolerance_m: float) -> list[_Body]:
    """The largest first, each body takes in the smaller ones that touch it, and grows by them."""
    waiting, whole = sorted(bodies, key=lambda body: -len(body.points_m)), []
    layer = max(LAYER_M, 6 * tolerance_m)
    while waiting:
        body = waiting.pop(0)
        while parts := [each for each in waiting if _touches(body, each, level, layer)]:
            waiting = [each for each in waiting if each not in parts]
            points = np.concatenate([each.points_m for each in (body, *parts)])
            certain = any(each.certain for each in (body, *parts))
            body = _Body(points, rough_outline(points, tolerance_m), certain)
        whole.append(body)
    return whole


def _touches(body: _Body, part: _Body, level: Level, layer_m: float) -> bool:
    """Whether `part` lies on the body's plane, and beside it or joined to it by a faint echo."""
    behind, along = body.face.locate(part.points_m)
    gaps = np.linalg.norm((np.abs(along) - body.face.sides_m / 2).clip(0), axis=1)
    joined = max(JOINED_M, 2 * level.blur_m)
    near = gaps <= gaps.min() + joined
    if gaps.min() > BRIDGED * joined or not -layer_m / 2 <= np.median(behind[near]) <= layer_m:
        return False
    distances, nearest = spatial.KDTree(body.points_m).query(part.points_m[near])
    # A neighbour may stand close to an empty corner of the rectangle.
    if np.median(gaps) <= joined / 2 or (gaps.min() <= joined and distances.min() <= 1.5 * joined):
        return True
    # A small, bright part hides a dim one beside it, but leaves no dark gap between them.
    smaller = min(each.face.sides_m.max() for each in (body, part))
    flush = np.median(np.abs(behind)) < level.resolution_m[0]
    if not (flush or smaller < 4 * joined) or not (body.certain and part.certain):
        return False
    if abs(np.median(behind[near])) > 0.4 * layer_m:
        return False
    best = distances <= distances.min() + level.blur_m
    lines = np.linspace(part.points_m[near][best], body.points_m[nearest[best]], 15)
    bridge = level.excess_at(lines.reshape(-1, 3)).reshape(15, -1).mean(axis=1)
    dimmer = min(np.median(level.excess_at(each.points_m)) for each in (body, part))
    return bool(bridge.min() > max(0.22 * dimmer, 2.5 * level.deviation))


def _without_walls(bodies: list[_Body], margin_m: float) -> list[_Body]:
    """A layer behind a face is its back wall if it fills the outline, and else a thing inside."""
    kept: list[_Body] = []
    for body in sorted(bodies, key=lambda body: -len(body.points_m)):
        if not any(_claims_wall(front, body, margin_m) for front in bodies if front is not body):
            kept.append(body)
    return kept


def _claims_wall(front: _Body, layer: _Body, margin_m: float) -> bool:
    """Whether `layer` is a wall behind `front`. If so, its depth is added to the front's walls."""
    behind, along = front.face.locate(layer.points_m)
    depth, half = float(np.median(behind)), front.face.sides_m / 2
    within = (np.abs(along) <= half + margin_m).all(axis=1)
    if depth <= 0 or within.mean() < 0.6:
        return False
    reached = np.sum([along.min(axis=0) < margin_m - half, along.max(axis=0) > half - margin_m])
    if reached < 2 and not any(abs(depth - wall) < margin_m / 2 for wall in front.walls_m):
        return False
    front.walls_m.append(depth)
    return True
