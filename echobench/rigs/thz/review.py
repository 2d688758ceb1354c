"""What a SAR plan will resolve, and where its sampling falls short."""

import math

import numpy as np

from echobench.acquire.bench import Bench
from echobench.process.coherence import FLANGE_REACH_M
from echobench.process.sar import sampling
from echobench.process.sar.grating import Grating, ghost_level_db, range_without_ghosts
from echobench.process.sar.sampling import SPEED_OF_LIGHT, resolution
from echobench.process.sar.thresholds import USUAL_REACH_M
from echobench.rigs.rig import Review
from echobench.rigs.thz.plan import ThzPlan
from echobench.units import LENGTH

Distances = tuple[float, float]
"""From the antenna to the nearest and the farthest object, in metres."""

FAINT_GHOST_DB, STRONG_GHOST_DB = -20.0, -10.0
"""A faint ghost is lost among sidelobes. A strong one passes for an object."""
USUAL_NEAREST_M = 0.03
"""Few labs work nearer, so with no range stated, ghosts that stay nearer get no warning."""


def review_sampling(plan: ThzPlan, bench: Bench | None) -> Review:
    sweep, distances, gratings = plan.sweep, _distances(plan, bench), _gratings(plan)
    period = sampling.unambiguous_range((sweep.stop - sweep.start) / max(sweep.points - 1, 1))
    figures = {"range_resolution_m": resolution(sweep.start, sweep.stop, 0, 0).range_m}
    for axis, grating in gratings.items():
        if distances:
            across = resolution(sweep.start, sweep.stop, grating.length_m, sum(distances) / 2)
            figures[f"{axis}_resolution_m"] = across.cross_range_m
        else:
            angle = SPEED_OF_LIGHT / (sweep.start + sweep.stop) / grating.length_m
            figures[f"{axis}_angular_resolution_mrad"] = 1e3 * angle
    figures["unambiguous_range_m"] = period
    for axis, grating in gratings.items():
        angle = sampling.alias_free_angle(grating.step_m, sweep.stop)
        figures[f"{axis}_alias_free_angle_deg"] = math.degrees(angle)
    if gratings:
        clear = [range_without_ghosts(each, FAINT_GHOST_DB) for each in gratings.values()]
        figures["step_is_fine_beyond_m"] = max(clear)
    warnings = [_ghost_warning(axis, grating, distances) for axis, grating in gratings.items()]
    if distances:
        for axis, grating in gratings.items():
            figures[f"{axis}_ghost_level_db"] = round(_worst_ghost(grating, distances), 1) + 0.0
        warnings.append(_folding_warning(plan, period, distances))
    else:
        longest = max((each.length_m for each in gratings.values()), default=0.0)
        warnings.append(_doubt_warning(plan, period, longest))
    finite = {key: value for key, value in figures.items() if math.isfinite(value)}
    return Review(finite, [each for each in warnings if each])


def _distances(plan: ThzPlan, bench: Bench | None) -> Distances | None:
    if not plan.scene.range:
        return None
    held_m = plan.hold.x or 0.0
    antenna_m = -held_m if bench and bench.stages_carry == "scene" else held_m
    wavelength = SPEED_OF_LIGHT / plan.sweep.stop
    near, far = sorted(max(abs(x - antenna_m), wavelength) for x in plan.scene.range)
    return near, far


def _gratings(plan: ThzPlan) -> dict[str, Grating]:
    """Of the axes that move."""
    band = plan.sweep.start, plan.sweep.stop, plan.sweep.points
    y, z = plan.aperture.y, plan.aperture.z
    return {
        axis: Grating(span.step, abs(span.stop - span.start), abs(other.stop - other.start), *band)
        for axis, span, other in (("y", y, z), ("z", z, y))
        if span.count > 1
    }


def _worst_ghost(grating: Grating, distances: Distances) -> float:
    near, far = distances
    # Ghosts may be at their strongest just before they leave the picture.
    far = max(near, min(far, 0.99 * grating.reach_m))
    count = 2 + math.ceil(math.log(far / near, 1.4))
    return max(ghost_level_db(grating, each) for each in np.geomspace(near, far, count).tolist())


def _ghost_warning(axis: str, grating: Grating, distances: Distances | None) -> str:
    near, far = distances or (USUAL_NEAREST_M, math.inf)
    level = _worst_ghost(grating, (near, far))
    if level < STRONG_GHOST_DB:
        return ""
    where = "at the stated range"
    if not distances:
        where = f"nearer than {_length(range_without_ghosts(grating, STRONG_GHOST_DB))}"
    # The step that puts the ghost outside the aperture, or does away with it.
    step = SPEED_OF_LIGHT / (2 * grating.stop_hz) * max(1, near / grating.length_m)
    return (
        f"the {axis} step leaves ghosts only {abs(level):.0f} dB below an object {where}; "
        f"a step under {_length(step)} avoids them, and a wider band weakens them"
    )


def _folding_warning(plan: ThzPlan, period_m: float, distances: Distances) -> str:
    """A stated range settles which alias is meant. What can still fall on top of it?"""
    near, far = distances
    if far - near > period_m:
        harm = "the stated range is deeper, and each object will appear in it more than once"
    elif far >= period_m and far // period_m * period_m + FLANGE_REACH_M >= near:
        harm = "the antenna's own echo can fall into the stated range"
    else:
        return ""
    return (
        f"echoes repeat every {_length(period_m)}, so {harm}; "
        f"{_frequencies_to_reach(plan, far):,} frequencies would avoid that"
    )


def _doubt_warning(plan: ThzPlan, period_m: float, aperture_m: float) -> str:
    """With no range stated, it takes focus to tell one alias from the next."""
    start, stop = plan.sweep.start, plan.sweep.stop
    across = resolution(start, stop, aperture_m, USUAL_REACH_M).cross_range_m
    depth_of_focus = 8 * across**2 * (start + stop) / (2 * SPEED_OF_LIGHT)
    if period_m >= min(USUAL_REACH_M, depth_of_focus):
        return ""
    return (
        f"echoes repeat every {_length(period_m)}, and this aperture may not tell them apart: "
        f"state the range under [scene], or {_frequencies_to_reach(plan, USUAL_REACH_M):,} "
        f"frequencies would reach {USUAL_REACH_M:g} m"
    )


def _frequencies_to_reach(plan: ThzPlan, range_m: float) -> int:
    return math.floor(2 * range_m * (plan.sweep.stop - plan.sweep.start) / SPEED_OF_LIGHT) + 2


def _length(metres: float) -> str:
    return LENGTH.format(float(f"{metres:.3g}"))
