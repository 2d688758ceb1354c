"""What a SAR plan will resolve, and where its sampling falls short."""

import math
from dataclasses import dataclass

import numpy as np

from echobench.acquire.bench import Bench
from echobench.process.coherence import FLANGE_REACH_M
from echobench.process.sar import sampling
from echobench.process.sar.grating import Grating, ghost_level_db, range_without_ghosts
from echobench.process.sar.sampling import SPEED_OF_LIGHT, resolution
from echobench.process.sar.scan import Lattice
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
USUAL_RADIUS_M = 0.01
"""Few objects on a turntable are smaller, so with no range stated, the step must serve this."""


@dataclass(frozen=True)
class Travel:
    """How far one axis goes, and in what steps. Listed points may keep to no step."""

    low: float
    high: float
    step: float | None

    @property
    def length(self) -> float:
        return self.high - self.low


def review_sampling(plan: ThzPlan, bench: Bench | None) -> Review:
    index = math.sqrt(plan.scene.permittivity or 1)
    if plan.scene.surface is None:
        # A medium shortens every wavelength, as higher frequencies would in air.
        band = {"start": index * plan.sweep.start, "stop": index * plan.sweep.stop}
        return _review(plan.model_copy(update={"sweep": plan.sweep.model_copy(update=band)}), bench)
    # Behind a surface, the steps and the aperture act as they do in the air in front.
    stated = None if plan.scene.surface == "auto" else (plan.scene.surface, plan.scene.surface)
    scene = plan.scene.model_copy(update={"range": plan.scene.range or stated})
    review = _review(plan.model_copy(update={"scene": scene}), bench)
    if plan.scene.permittivity and (cell := review.figures.get("range_resolution_m")):
        return Review(review.figures | {"depth_resolution_m": cell / index}, review.warnings)
    return review


def _review(plan: ThzPlan, bench: Bench | None) -> Review:
    sweep, travels = plan.sweep, _travels(plan)
    distances, gratings = _distances(plan, bench, travels.get("x")), _gratings(plan, travels)
    sides = {axis: travels[axis].length for axis in "yz" if axis in travels}
    period = sampling.unambiguous_range((sweep.stop - sweep.start) / max(sweep.points - 1, 1))
    figures = {"range_resolution_m": resolution(sweep.start, sweep.stop, 0, 0).range_m}
    for axis, length in sides.items():
        if distances:
            across = resolution(sweep.start, sweep.stop, length, sum(distances) / 2)
            figures[f"{axis}_resolution_m"] = across.cross_range_m
        else:
            angle = SPEED_OF_LIGHT / (sweep.start + sweep.stop) / length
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
        warnings.append(_doubt_warning(plan, period, max(sides.values(), default=0.0)))
    if turn := travels.get("rotation"):
        of_turntable = _review_turn(plan, turn, sides.get("y", 0.0), distances)
        figures, warnings = figures | of_turntable.figures, warnings + of_turntable.warnings
    if uneven := [axis for axis in sides if axis not in gratings]:
        figures["point_spacing_m"] = _spacing(plan, uneven)
    finite = {key: value for key, value in figures.items() if math.isfinite(value)}
    return Review(finite, [each for each in warnings if each])


def _travels(plan: ThzPlan) -> dict[str, Travel]:
    """Of the axes that move."""
    travels = {
        axis: Travel(min(span.start, span.stop), max(span.start, span.stop), span.step)
        for axis, span in plan.aperture.spans.items()
    }
    for axis, values in plan.path().items() if plan.aperture.points else ():
        distinct = np.unique(values.round(6))
        lattice = Lattice.fit(distinct, 2e-6)
        # Any list lies on some very fine lattice, which says nothing of its ghosts.
        step = lattice.step if lattice and lattice.size <= 2 * len(distinct) else None
        if axis == "rotation" and step is None:
            step = float(np.quantile(np.diff(distinct), 0.9))
        travels[axis] = Travel(float(distinct[0]), float(distinct[-1]), step)
    return {axis: travel for axis, travel in travels.items() if travel.length}


def _spacing(plan: ThzPlan, axes: list[str]) -> float:
    """The usual distance from a listed point to its nearest neighbour."""
    from scipy.spatial import KDTree

    places = np.unique(np.column_stack([plan.path()[axis] for axis in axes]), axis=0)
    distances, _ = KDTree(places).query(places[:: 1 + len(places) // 1000], k=2)
    return float(np.median(distances[:, 1]))


def _distances(plan: ThzPlan, bench: Bench | None, along_x: Travel | None) -> Distances | None:
    if not plan.scene.range:
        return None
    places = [along_x.low, along_x.high] if along_x else [_standing_x(plan)]
    sign = -1 if bench and bench.stages_carry == "scene" else 1
    apart = [abs(x - sign * place) for x in plan.scene.range for place in places]
    wavelength = SPEED_OF_LIGHT / plan.sweep.stop
    return max(min(apart), wavelength), max(*apart, wavelength)


def _standing_x(plan: ThzPlan) -> float:
    if plan.aperture.x:
        return plan.aperture.x.start
    listed = plan.path() if plan.aperture.points else {}
    return float(listed["x"][0]) if "x" in listed else plan.hold.x or 0.0


def _gratings(plan: ThzPlan, travels: dict[str, Travel]) -> dict[str, Grating]:
    band = plan.sweep.start, plan.sweep.stop, plan.sweep.points
    gratings = {}
    for axis, other in "yz", "zy":
        travel, width = travels.get(axis), travels[other].length if other in travels else 0.0
        if travel and travel.step:
            gratings[axis] = Grating(travel.step, travel.length, width, *band)
    return gratings


def _review_turn(plan: ThzPlan, turn: Travel, side_m: float, distances: Distances | None) -> Review:
    """`side_m` is the aperture's length along y, which fills in between the table's angles."""
    assert turn.step
    start, stop = plan.sweep.start, plan.sweep.stop
    wavelength, swept = 2 * SPEED_OF_LIGHT / (start + stop), min(turn.length + turn.step, math.pi)
    figures = {"turntable_resolution_m": wavelength / (4 * math.sin(swept / 2))}
    if side_m >= turn.step * (sum(distances) / 2 if distances else USUAL_REACH_M):
        return Review(figures)
    radius_m = figures["alias_free_radius_m"] = sampling.alias_free_radius(turn.step, stop)
    if plan.scene.range:
        reach_m = (plan.scene.range[1] - plan.scene.range[0]) / 2
    else:
        reach_m = USUAL_RADIUS_M
    if reach_m <= radius_m:
        return Review(figures)
    finer_deg = math.degrees(turn.step * radius_m / reach_m)
    return Review(
        figures,
        [
            f"the rotation step samples fully only what lies within {_length(radius_m)} of the "
            f"axis, and what lies farther out casts ghosts; a step under {finer_deg:.2g} deg "
            f"would reach {_length(reach_m)}"
        ],
    )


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
