"""Which moves a bench allows, and how long they take. Nothing here touches an instrument.

Axes run independently, so a move is taken to sweep the whole box between its two ends.
"""

from collections.abc import Iterable
from itertools import pairwise, permutations

import numpy as np
from numpy.typing import NDArray

from echobench import units
from echobench.acquire.bench import AXES, Bench
from echobench.errors import InputError

Poses = NDArray[np.float64]
"""Shaped (..., 4), with the columns of AXES. An axis that the bench lacks stays at zero."""


def describe(pose: Poses, bench: Bench) -> str:
    return ", ".join(
        f"{name} = {axis.kind.format(round(pose[AXES.index(name)], 9), 7)}"
        for name, axis in bench.axes.present.items()
    )


def check_reach(pose: Poses, bench: Bench, staying: Iterable[bool] = (False,) * len(AXES)) -> None:
    for name, value, stays in zip(AXES, pose.tolist(), staying, strict=True):
        axis = getattr(bench.axes, name)
        low, high = axis.travel if axis else (0.0, 0.0)
        if stays or low - 1e-12 <= value <= high + 1e-12:
            continue
        kind = units.ANGLE if name == "rotation" else units.LENGTH
        place, ends = kind.format(value, 7), f"{kind.format(low, 7)} to {kind.format(high, 7)}"
        if not axis:
            raise InputError(f"cannot go to {name} = {place}: the bench has no {name} axis")
        raise InputError(f"{name} = {place} is beyond the travel of {ends}")


def route(start: Poses, end: Poses, bench: Bench) -> list[Poses]:
    """The stops on the way to `end`: none, or one axis at a time around a keep-out box."""
    if not _blocked(start, end, bench):
        return [end]
    for pose in (end, start):
        if _blocked(pose, pose, bench):
            raise InputError(f"{describe(pose, bench)} is in a keep-out box")
    for order in permutations(np.flatnonzero(start != end)):
        stops = [start]
        for column in order:
            stops.append(np.where(np.arange(len(AXES)) == column, end, stops[-1]))
        if not any(_blocked(a, b, bench) for a, b in pairwise(stops)):
            return stops[1:]
    move = f"from {describe(start, bench)} to {describe(end, bench)}"
    raise InputError(f"the move {move} would touch a keep-out box")


def allows(poses: Poses, bench: Bench) -> bool:
    """Whether the keep-out boxes leave a way from each pose to the next."""
    try:
        for start, end in pairwise(poses):
            route(start, end, bench)
    except InputError:
        return False
    return True


def move_times(start: Poses, end: Poses, bench: Bench) -> NDArray[np.float64]:
    """Seconds for each direct move: the slowest axis, on its trapezoid of speed."""
    seconds = np.zeros(start.shape[:-1])
    for name, axis in bench.axes.present.items():
        distance = np.abs(end[..., AXES.index(name)] - start[..., AXES.index(name)])
        peak_speed = np.minimum(axis.speed, np.sqrt(distance * axis.acceleration))
        ramps = peak_speed / axis.acceleration
        seconds = np.maximum(seconds, 2 * ramps + (distance - peak_speed * ramps) / axis.speed)
    return seconds


def travel_time(poses: Poses, bench: Bench) -> float:
    """Seconds to visit the poses in turn. Raises if a pose or a move is not allowed."""
    check_reach(poses.min(axis=0), bench)
    check_reach(poses.max(axis=0), bench)
    route(poses[0], poses[0], bench)
    starts, ends = poses[:-1], poses[1:]
    seconds = move_times(starts, ends, bench)
    for move in np.flatnonzero(_blocked(starts, ends, bench)):
        stops = np.array([starts[move], *route(starts[move], ends[move], bench)])
        seconds[move] = move_times(stops[:-1], stops[1:], bench).sum()
    return float(seconds.sum())


def _blocked(start: Poses, end: Poses, bench: Bench) -> NDArray[np.bool_]:
    blocked = np.zeros(start.shape[:-1], bool)
    for region in bench.keep_out:
        low, high = region.corners
        blocked |= ((np.maximum(start, end) >= low) & (np.minimum(start, end) <= high)).all(axis=-1)
    return blocked
