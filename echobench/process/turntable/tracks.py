"""Finds the axis's range from the echoes of points that stay put on the table.

A corner or a pin at (x, y) from the axis draws a sinusoid about the axis's range, a little bent
because the antenna is near. The flash of a flat face draws none, and so cannot mislead.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, optimize

from echobench.process.numerics import Floats, phasor
from echobench.process.sar.scan import SarScan, pick_rows
from echobench.process.turntable.sinogram import CLEAR, FEWEST_ANGLES, Sinogram, Unsettled

LEAST_ARC = np.radians(120)
SEARCH_STEPS, CANDIDATES = 32, 12
ON_TRACK = 1 / 6
"""In range cells."""
LEAST_OF_A_POINT, LEAST_OF_A_CORNER, LEAST_OF_OUTLINE = 0.5, 0.1, 0.7
"""Shares of the angles: at which a track has an echo, and at which the corners' tracks have."""
OVER_CHANCE = 2.0
MOST_CORNERS, HEARD_AT_ONCE = 6, 1.25
SURE_OF_SIGN = 20.0
"""In standard errors."""
SHARP_BEND = 0.02
"""A bend that is known to this share of itself gives the distance without other help."""


@dataclass(frozen=True)
class Tracks:
    range_m: float
    """At which the axis appears, cables included, within a period."""
    curvature: float
    """One over the antenna's true distance from the axis, in 1/m."""
    points_m: Floats
    """Shaped (point, 2): along the line of sight and across it, with the table at zero."""
    shares: Floats
    """For each point, the share of the angles at which it is heard."""
    heard: float = 0.0
    """The share at which any is."""
    misfit_m: float = 0.0
    range_error_m: float = 0.0
    curvature_error: float = 0.0
    """Standard errors."""

    @property
    def shows_distance(self) -> bool:
        return self.curvature_error < SHARP_BEND * self.curvature

    @property
    def bends_backwards(self) -> bool:
        """As the tracks of conjugate data do."""
        return SURE_OF_SIGN * self.curvature_error < -self.curvature

    def ranges_at(self, sinogram: Sinogram) -> Floats:
        """Shaped (point, angle)."""
        return self.range_m + beyond_axis(self.points_m, sinogram.angles_rad, self.curvature)


def beyond_axis(points_m: Floats, angles_rad: Floats, curvature: float) -> Floats:
    """How much farther than the axis each (x, y) lies at each angle, shaped (point, angle).

    It is sqrt(D^2 + 2 D u + r^2) - D, in a form that also holds where the distance D is endless.
    """
    x, y = points_m.T[:, :, None]
    u, r_squared = x * np.cos(angles_rad) - y * np.sin(angles_rad), x**2 + y**2
    root = np.sqrt(np.abs(1 + 2 * curvature * u + curvature**2 * r_squared))
    return np.asarray((2 * u + curvature * r_squared) / (1 + root))


def no_tracks(lone: bool) -> Unsettled:
    if lone:
        return Unsettled("its one echo may be a pin's, or that of the near side of something round")
    return Unsettled("no echo moves as a corner or a pin on the table would")


def require_turn(angles_rad: Floats) -> None:
    turned = np.unique(angles_rad % (2 * np.pi))
    gap = np.diff(turned, append=turned[0] + 2 * np.pi).max()
    if len(turned) < FEWEST_ANGLES or 2 * np.pi - gap < LEAST_ARC:
        raise Unsettled(
            f"no position of the antenna has seen {FEWEST_ANGLES} angles over "
            f"{np.degrees(LEAST_ARC):.0f} deg"
        )


def tracks_of_points(sinogram: Sinogram) -> Tracks | None:
    """Of points that are heard for much of the turn, if most of them circle one range."""
    cell, depth = sinogram.cell_m, sinogram.far_m - sinogram.near_m
    clear = (sinogram.levels > CLEAR).sum(axis=1).mean()
    by_chance = clear * 2 * ON_TRACK * cell / (depth + cell)
    found = _distinct(sinogram, max(LEAST_OF_A_POINT, OVER_CHANCE * by_chance))
    agreeing = [each for each in found if abs(each.range_m - found[0].range_m) < cell / 2]
    if 3 * len(agreeing) <= 2 * len(found):
        return None
    points = np.vstack([each.points_m for each in agreeing])
    joint = _fitted(sinogram, replace(found[0], points_m=points), cell / 8, bends=True)
    points = _apart(joint.points_m[joint.shares >= LEAST_OF_A_POINT / 2], cell)
    return _fitted(sinogram, replace(joint, points_m=points), cell / 8, bends=True)


def by_phase(sinogram: Sinogram, scan: SarScan, track: Tracks) -> Tracks:
    """A lone point's track, fitted again to its phase, which is far more exact than its range."""
    k, ranges = scan.spatial_frequencies, track.ranges_at(sinogram)[0]
    sweeps = pick_rows(scan.sweeps, sinogram.rows) * np.hamming(len(k))[np.argsort(np.argsort(k))]
    echoes = (sweeps * phasor(np.outer(ranges, k))).sum(axis=1)
    order = np.argsort(sinogram.angles_rad)
    farther = np.empty(len(order))
    farther[order] = -np.unwrap(np.angle(echoes[order])) / (2 * np.pi * k.mean())
    exact = replace(sinogram, ranges_m=(ranges + farther - np.median(farther))[:, None])
    refitted = _fitted(exact, track, sinogram.cell_m / 8, bends=True)
    return refitted if refitted.curvature_error < track.curvature_error else track


def tracks_of_outline(sinogram: Sinogram, distance_m: float) -> Tracks | None:
    """The nearest echo passes from corner to corner, also where rough faces hide all behind it.

    Such short arcs cannot show the curvature too, so it takes the axis's distance, roughly.
    """
    outline, depth = sinogram.outline(), sinogram.far_m - sinogram.near_m
    trials = sinogram.near_m + depth * np.linspace(0, 1.5, 2 * SEARCH_STEPS)
    polygons = [_polygon(outline, range_m, 1 / distance_m) for range_m in trials]
    # With corners enough, a polygon about any range would fit.
    best = max(polygons, key=lambda each: each.heard - LEAST_OF_A_CORNER / 2 * len(each.points_m))
    if len(best.points_m) < 2:
        return None
    best = _fitted(outline, best, outline.cell_m / 4)
    # Two corners that are close together may be the wavering near side of one round thing.
    points = _apart(best.points_m[best.shares >= LEAST_OF_A_CORNER], 3 * outline.cell_m)
    if best.heard < LEAST_OF_OUTLINE or len(points) < 2:
        return None
    # A smooth outline has no corners to be heard once they are no longer the nearest.
    blurred = replace(sinogram, cell_m=outline.cell_m)
    whole = _fitted(blurred, replace(best, points_m=points), outline.cell_m / 4)
    return whole if whole.shares.sum() > HEARD_AT_ONCE * whole.heard else None


def _polygon(outline: Sinogram, range_m: float, curvature: float) -> Tracks:
    """The few corners that explain most of the outline, if the axis is at this range."""
    heard = np.isfinite(outline.ranges_m[:, 0])
    angles, beyond = outline.angles_rad[heard], outline.ranges_m[heard, 0] - range_m
    # Each pair of views, some 40 degrees apart, fixes a point.
    first = np.arange(len(angles))
    second = np.cos(angles - angles[:, None] - np.radians(40)).argmax(axis=1)
    pairs = np.column_stack([first, second])
    inverses = np.linalg.pinv(np.stack([np.cos(angles), -np.sin(angles)], axis=1)[pairs])
    points = np.zeros((len(angles), 2))
    for _ in range(4):
        misses = beyond - beyond_axis(points, angles, curvature)
        points += np.einsum("pij,pj->pi", inverses, np.take_along_axis(misses, pairs, axis=1))
    misses = (beyond - beyond_axis(points, angles, curvature)) / (ON_TRACK * outline.cell_m)
    # No corner can come nearer than the nearest echo.
    possible = (misses > 3).mean(axis=1) < 0.2
    explains = (np.abs(misses) < 1) & possible[:, None]
    corners: list[int] = []
    left = np.ones(len(angles), bool)
    while len(corners) < MOST_CORNERS:
        gains = (explains & left).mean(axis=1)
        if gains.max() < LEAST_OF_A_CORNER:
            break
        corners.append(int(gains.argmax()))
        left &= ~explains[corners[-1]]
    return Tracks(range_m, curvature, points[corners], np.zeros(len(corners)), 1 - left.mean())


def _apart(points_m: Floats, least_m: float) -> Floats:
    """Less those that lie near an earlier one."""
    distances = np.linalg.norm(points_m[:, None] - points_m, axis=2)
    return np.asarray(points_m[~np.tril(distances < least_m, -1).any(axis=1)])


def _distinct(sinogram: Sinogram, least_share: float) -> list[Tracks]:
    """Single tracks, the best heard first."""
    cell, depth = sinogram.cell_m, sinogram.far_m - sinogram.near_m
    step = max(cell / 3, depth / SEARCH_STEPS)
    fits = [_fitted(sinogram, each, step, bends=True) for each in _candidates(sinogram, step)]
    found: list[Tracks] = []
    for fit in sorted(fits, key=lambda each: -each.heard):
        radius = float(np.linalg.norm(fit.points_m))
        on_table = cell < radius < 2 * (depth + cell)
        gaps = (fit.ranges_at(sinogram) - each.ranges_at(sinogram) for each in found)
        is_new = all(np.median(np.abs(gap)) > cell / 2 for gap in gaps)
        if fit.heard >= least_share and on_table and abs(fit.curvature) * radius < 1 and is_new:
            found.append(fit)
    return found


def _candidates(sinogram: Sinogram, step: float) -> list[Tracks]:
    """A Hough transform: every echo votes for the tracks that pass it."""
    depth = sinogram.far_m - sinogram.near_m + sinogram.cell_m
    side = step * np.arange(-round(depth / step), round(depth / step) + 1)
    points = np.stack(np.meshgrid(side, side, indexing="ij"), axis=-1).reshape(-1, 2)
    # The far side of a solid object is hidden, so the axis may lie behind every echo.
    axis_ranges = np.arange(sinogram.near_m, sinogram.far_m + depth / 2, step)
    margin = 2 * len(side)
    votes = np.zeros((len(sinogram.angles_rad), len(axis_ranges) + 2 * margin), np.float32)
    angle, echo = np.nonzero(np.isfinite(sinogram.ranges_m))
    bins = np.rint((sinogram.ranges_m[angle, echo] - axis_ranges[0]) / step).astype(np.intp)
    bins = (bins + margin).clip(0, votes.shape[1] - 1)
    np.maximum.at(votes, (angle, bins), sinogram.levels[angle, echo] ** 0.25)
    votes = ndimage.gaussian_filter1d(votes, 0.7, axis=1)
    shifted = np.lib.stride_tricks.sliding_window_view(votes, len(axis_ranges), axis=1)

    # From far away to twice the echoes' depth, and with the other sign too.
    curvatures = np.arange(-2, 3) / (4 * depth)
    scores = np.zeros((len(curvatures), len(points), len(axis_ranges)), np.float32)
    some = slice(None, None, 1 + len(votes) // 64)
    for score, curvature in zip(scores, curvatures, strict=True):
        beyond = beyond_axis(points, sinogram.angles_rad[some], curvature)
        for profile, shifts in zip(shifted[some], np.rint(beyond.T / step), strict=True):
            score += profile[margin + shifts.astype(np.intp)]
    best = scores.max(axis=(0, 2)).reshape(len(side), len(side))
    peaks = np.flatnonzero(best == ndimage.maximum_filter(best, 3))
    candidates = []
    for peak in peaks[np.argsort(-best.flat[peaks])][:CANDIDATES]:
        bend, at = np.unravel_index(scores[:, peak].argmax(), scores[:, peak].shape)
        candidates.append(Tracks(axis_ranges[at], curvatures[bend], points[[peak]], np.zeros(1)))
    return candidates


def _fitted(sinogram: Sinogram, start: Tracks, slack_m: float, bends: bool = False) -> Tracks:
    """Moved onto the echoes nearest to them. Those over `slack_m` away count for little.

    The curvature is fitted only if the track `bends`.
    """
    cell, echoes = sinogram.cell_m, np.nan_to_num(sinogram.ranges_m, nan=np.inf)

    def misses(unknowns: Floats) -> Floats:
        range_m, points = unknowns[0], unknowns[2:].reshape(-1, 2)
        curvature = unknowns[1] if bends else start.curvature
        expected = range_m + beyond_axis(points, sinogram.angles_rad, curvature)
        gaps = echoes - expected[:, :, None]
        nearest = np.take_along_axis(gaps, np.abs(gaps).argmin(axis=2)[:, :, None], axis=2)
        return np.asarray(nearest.ravel().clip(-4 * max(slack_m, cell), 4 * max(slack_m, cell)))

    unknowns = np.array([start.range_m, start.curvature, *start.points_m.ravel()])
    # What moves a track by about a cell.
    sizes = np.full(len(unknowns), cell)
    sizes[1] = cell / max(float((start.points_m**2).sum(axis=1).max()), cell**2)
    for slack in np.geomspace(slack_m, cell / 12, 3):
        shift = optimize.least_squares(
            lambda steps, now=unknowns: misses(now + steps * sizes) / cell,
            np.zeros(len(unknowns)),
            loss="arctan",
            f_scale=slack / cell,
            max_nfev=20,
            ftol=1e-4,
        )
        unknowns = unknowns + shift.x * sizes
    left, points = misses(unknowns), unknowns[2:].reshape(-1, 2)
    on_track = np.abs(left) < ON_TRACK * cell
    shares = on_track.reshape(len(points), -1).mean(axis=1)
    misfit = float(np.sqrt((left[on_track] ** 2).sum() / max(on_track.sum(), 1)))
    slopes = optimize.approx_fprime(unknowns, misses, 1e-8)[on_track]
    # Neighbouring angles err alike, so a track is worth only about a dozen measurements.
    alike = max(on_track.sum() / (FEWEST_ANGLES * len(points)), 1)
    errors = misfit * np.sqrt(alike * np.abs(np.diag(np.linalg.pinv(slopes.T @ slopes))))
    heard = float(on_track.reshape(len(points), -1).any(axis=0).mean())
    if len(points) > 1:
        # Echoes that cross pull at each other, and that does not average out.
        errors[:2] = np.maximum(errors[:2], [misfit, 4 * misfit / (points**2).sum(axis=1).max()])
    curvature, doubt = (unknowns[1], errors[1]) if bends else (start.curvature, np.inf)
    return Tracks(unknowns[0], curvature, points, shares, heard, misfit, errors[0], doubt)
