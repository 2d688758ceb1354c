"""Tells an echo's true range from its aliases.

Evenly spaced frequencies give the same range profile for ranges a whole period apart, but the
wavefronts across the aperture still curve as the true range has them.
"""

import numpy as np

from echobench.errors import InputError
from echobench.process.sar.patch import Patch, Sharpness
from echobench.process.sar.sampling import USUAL_REACH_M
from echobench.process.sar.scan import Floats, Scan, in_threads

NEAREST_M, FARTHEST_M, DEPTHS, MOST_ALIASES = 0.03, 6.0, 32, 40
# In the log of sharpness: how far a focus, or the best alias, must stand out.
CLEAR = 0.1
# How much sharper a depth that is no alias must be. A small aperture focuses somewhat short.
ELSEWHERE = 0.6
# A lone point's wavefront must fit this well, and so many times better than at any other alias.
MISFIT, BETTER = 0.2, 3.0
# The brightest of a few points must explain this much of the echo, and twice what others do.
SHARE = 0.2


def true_alias(scan: Scan, apparent: float, period: float) -> float:
    """The range of an echo that seems to be at `apparent`, which is under one period.

    It is refused if the echo focuses at no alias, or if two in usual reach cannot be told apart.
    """
    if len(aliases := _aliases(scan, apparent, period)) == 1:
        return apparent
    if patch := Patch.of(scan, apparent, period):
        for test in _by_lone_point, _by_brightest_point, _by_focus:
            if (true := test(patch, aliases)) and not _is_glint(patch, aliases, true):
                return true
    if aliases[1] <= USUAL_REACH_M:
        raise InputError(
            f"this sweep's echoes repeat every {period:.3f} m, and the scan does not show whether "
            f"the scene is at {aliases[0]:.3f} m, {aliases[1]:.3f} m or further: give a range, or "
            "sweep more points"
        )
    return apparent


def is_lone_point(scan: Scan, apparent: float, period: float) -> bool:
    """Whether the echo's wavefront is a sphere's, as the antenna's own echo's is not."""
    patch, aliases = Patch.of(scan, apparent, period), _aliases(scan, apparent, period)
    if not patch or len(aliases) == 1:
        return False
    return bool(_by_lone_point(patch, aliases) or _by_brightest_point(patch, aliases))


def _aliases(scan: Scan, apparent: float, period: float) -> Floats:
    steps = np.diff(np.unique(scan.wavenumbers)) * period
    if np.abs(steps - np.rint(steps)).max() > 0.01:
        return np.array([apparent])
    return np.arange(apparent, max(FARTHEST_M, apparent + 1.5 * period), period)[:MOST_ALIASES]


def _is_glint(patch: Patch, aliases: Floats, found: float) -> bool:
    """A nearly flat face glints as a far point would, but comes into focus at its own range."""
    if found <= USUAL_REACH_M or not (sharpness := next(patch.sharpnesses(1.0), None)):
        return False
    usual, there = aliases[aliases <= USUAL_REACH_M], sharpness(found)
    return any(sharpness(each) > there and _peaks_at(sharpness, each) for each in usual)


def _by_lone_point(patch: Patch, aliases: Floats) -> float | None:
    """The alias whose sphere fits, if the echo is a lone point's. A small aperture serves."""
    misfits = patch.misfits(np.append(aliases, np.inf))
    best, second = np.argsort(misfits)[:2]
    fits = best < len(aliases) and misfits[best] < min(MISFIT, misfits[second] / BETTER)
    return float(aliases[best]) if fits else None


def _by_brightest_point(patch: Patch, aliases: Floats) -> float | None:
    """The alias at which one point stands out, however coarse the scan's step."""
    shares = np.array([patch.share(alias) for alias in aliases])
    second, best = np.sort(shares)[-2:]
    alias = float(aliases[shares.argmax()])
    peaks = best > max(patch.share(0.8 * alias), patch.share(1.25 * alias))
    return alias if peaks and best > max(SHARE, 2 * second) else None


def _by_focus(patch: Patch, aliases: Floats) -> float | None:
    """The alias at which sharpness peaks, unless another is nearly as sharp."""
    depths = np.union1d(aliases, np.geomspace(NEAREST_M, 1.5 * aliases[-1], DEPTHS))
    for sharpness in patch.sharpnesses(min(aliases[0], 1.0)):
        if aliases[1] > USUAL_REACH_M and _peaks_at(sharpness, aliases[0]):
            return float(aliases[0])
        prominence = _prominence(np.array(in_threads(sharpness, depths)))
        if (peak := prominence.max()) < CLEAR:
            continue
        scores = prominence[np.searchsorted(depths, aliases)]
        second, best = np.sort(scores)[-2:]
        if peak - best > max(peak / 2, ELSEWHERE):
            depth = depths[prominence.argmax()]
            raise InputError(
                f"the echoes seem to come from {aliases[0]:.3f} m but focus near {depth:.2g} m: "
                "state the cables' delay, use autofocus, or give a range"
            )
        # The room behind the scene folds onto it and focuses too, so a nearer rival counts more.
        nearer = scores[: scores.argmax()].max(initial=0)
        if best - second > CLEAR + (peak - best) and nearer < best / 2:
            return float(aliases[scores.argmax()])
    return None


def _peaks_at(sharpness: Sharpness, depth: float) -> bool:
    nearer, here, further = in_threads(sharpness, depth * np.array([0.75, 1, 1.25]))
    return here > max(nearer, further)


def _prominence(curve: Floats) -> Floats:
    """Heights over the higher of the valleys to either side.

    The highest point would not do: a scan's own gaps and edges are sharpest at the aperture.
    """
    valleys = np.minimum.accumulate(curve), np.minimum.accumulate(curve[::-1])[::-1]
    return np.asarray(curve - np.maximum(*valleys))
