"""From apparent ranges to true ones: the sign, the delay and the alias."""

import math
from dataclasses import dataclass, replace

from echobench.errors import InputError
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.profile import Band, Echo
from echobench.process.sar.settings import Extent


class NoEcho(InputError):
    def __init__(self) -> None:
        super().__init__("no echo stands out from the noise and the antenna's own: give a range")


@dataclass(frozen=True)
class Reading:
    """A hypothesis: true range = sign x apparent range - cable + whole periods."""

    band: Band
    conjugate: bool
    cable: float
    """The delay, as range."""
    anchor: float = 0.0
    """The true range of the echo that settled it."""
    doubt: float = 0.0
    """How far off the cable may be, if the focus gave it."""
    in_material: bool = False
    """Whether the echo seems further than it focuses, and a face in front of it explains that."""

    def unwrapped(self, apparent: float, near: float) -> float:
        """The true range that lies nearest to `near`."""
        true = (-apparent if self.conjugate else apparent) - self.cable
        if math.isinf(self.band.period):
            return true
        return true + round((near - true) / self.band.period) * self.band.period

    def first(self, apparent: float) -> float:
        """The nearest true range. The antenna's own echo may come out a little under zero."""
        period = self.band.period
        lowest = -min(self.band.cell + self.doubt, period / 8)
        return self.unwrapped(apparent, lowest + period / 2)

    def is_glint(self, focus: Focus) -> bool:
        """Whether a glint from the nearest alias is likelier than a scene beyond any bench."""
        long = self.band.period >= thresholds.USUAL_REACH_M
        return long and focus.diffuse and self.band.lobe < self.first(focus.range) < focus.span[0]

    def of(self, echo: Echo) -> float:
        """Its nearest true range, which is negative for that of a connector along the cable."""
        at, period = self.first(echo.range), self.band.period
        off_the_bench = echo.flat and at > max(
            thresholds.USUAL_REACH_M, self.anchor + thresholds.GAP_M
        )
        return at - period if off_the_bench and period - at < self.cable + self.band.cell else at


def mm(length: float) -> str:
    return f"{length * 1e3:z.{0 if abs(length) >= 0.1 else 1}f} mm"


def by_focus(focus: Focus, band: Band, cable: float | None, echoes: list[Echo]) -> Reading | None:
    """The plainest reading that puts an echo where it focuses. None if the focus leaves it open.

    `cable` is None unless it is stated.
    """
    plain = Reading(band, focus.conjugate, cable or 0.0, focus.distance)
    unsure = focus.zones < thresholds.FEWEST_ZONES or focus.wide_span[1] > thresholds.FARTHEST_M
    if not band.has_profile and not focus.exact and (unsure or focus.diffuse):
        return None
    if band.count == 1:
        return plain
    period, seeming = band.period, plain.unwrapped(focus.range, focus.distance)

    def aliases_in(span: Extent) -> list[float]:
        near, far = span[0] - band.cell / 4, span[1] + band.cell / 4
        others = [seeming + n * period for n in (-2, -1, 1, 2)]
        return [at for at in (seeming, *others) if near <= at <= far]

    fitting = aliases_in(focus.span)
    if not band.has_profile:
        return plain if fitting or cable is not None else with_cable(focus, band)
    # If any cable would leave the echo in focus at some alias, a fit proves nothing.
    untestable = cable is None and not focus.exact and focus.depth_of_focus > 0.7 * period
    if untestable or plain.is_glint(focus) or len(aliases_in(focus.wide_span)) > 1:
        return None
    if fitting:
        return replace(plain, anchor=fitting[0])
    if focus.zones < thresholds.FEWEST_ZONES:
        return None

    behind = replace(plain, anchor=seeming if seeming > focus.distance else seeming + period)
    face = _face_before(focus, behind, echoes) - band.cell / 2
    if not focus.weak and face <= focus.span[1] and _has_depth_for(focus, behind, echoes):
        return replace(behind, in_material=True)
    plain = replace(plain, anchor=seeming if seeming > 0 else behind.anchor)
    if _is_due_to_shape(focus, plain, stated=cable is not None):
        return plain

    mismatch = f"the echo from {mm(plain.anchor)} comes into focus at {mm(focus.distance)}"
    if cable is not None:
        if focus.zones < thresholds.SURE_ZONES:
            return None
        raise InputError(f"{mismatch}: correct the delay or the permittivity, or give a range")
    if face <= focus.wide_span[1] or not _is_due_to_cable(focus, plain, echoes):
        raise InputError(
            f"{mismatch}, which may be due to its shape or to cables: "
            'state their delay ("0 s" for none), or give a range'
        )
    return with_cable(focus, band)


def _is_due_to_shape(focus: Focus, plain: Reading, stated: bool) -> bool:
    """Whether the focus misses the plain reading by no more than the scene itself can cause."""
    miss, period = plain.anchor - focus.distance, plain.band.period
    harmless = thresholds.HARMLESS * max(focus.depth_of_focus, plain.band.cell)
    if not focus.exact and abs(miss) < harmless:
        return True
    curved = abs(miss) < min(thresholds.CURVED * focus.distance, period / 4)
    if stated:
        return curved
    # A smooth face glints as something further away would. A cable looks the same only if it is
    # nearly a whole period long.
    glints = curved and not focus.exact and miss < 0 and plain.anchor < period
    return glints and (plain.anchor >= focus.wide_span[0] or period >= thresholds.USUAL_REACH_M)


def _is_due_to_cable(focus: Focus, plain: Reading, echoes: list[Echo]) -> bool:
    """Whether a cable is clearly the cause, and the focus sharp enough to measure it by."""
    nearest, period = plain.first(focus.range), plain.band.period
    # Only in a short period is a cable likely to fold an echo to just in front of the antenna.
    folded = period < thresholds.USUAL_REACH_M and focus.distance > 4 * nearest
    convex = nearest < focus.distance < nearest + thresholds.CONVEX * period and not folded
    not_ruled_out = focus.distance < plain.anchor < focus.wide_span[1]
    small = focus.zones < thresholds.SURE_ZONES and not focus.exact
    vague = focus.doubt > thresholds.VAGUE or focus.weak or small
    cabled = with_cable(focus, plain.band)
    strongest = max(echoes, key=lambda echo: echo.level, default=None)
    # Only a lone point is believed if the strongest echo would then lie inside the cable.
    buries = bool(strongest and cabled.of(strongest) < -cabled.doubt and not focus.exact)
    return _is_at_antenna(focus, cabled, echoes) or not (convex or not_ruled_out or vague or buries)


def _is_at_antenna(focus: Focus, cabled: Reading, echoes: list[Echo]) -> bool:
    """Whether the cable puts a flat echo at zero, where the antenna's own belongs."""
    near = min(focus.depth_of_focus / 2, cabled.cable / 4, cabled.band.period / 16)
    return any(echo.flat and abs(cabled.unwrapped(echo.range, 0)) < near for echo in echoes)


def with_cable(focus: Focus, band: Band) -> Reading:
    """With the shortest cable that puts the echo where it focuses."""
    plain = Reading(band, focus.conjugate, 0.0, focus.distance)
    cable = plain.unwrapped(focus.range, focus.distance + band.period / 2) - focus.distance
    return replace(plain, cable=cable, doubt=focus.depth_of_focus)


def _face_before(focus: Focus, reading: Reading, echoes: list[Echo]) -> float:
    """The range of the last face before the echo in focus, or infinity.

    In a material, an echo focuses between that face and where it seems to be. A flat echo that a
    cable would put at the antenna is no face.
    """
    band, seeming = reading.band, reading.anchor
    antenna = thresholds.FACE * min(focus.distance, band.period / 4)
    flat = [echo.range for echo in echoes if echo.flat]
    depth = seeming - focus.distance * (1 - focus.cosine) - band.cell / 2

    def last_face(flat: list[float]) -> float:
        faces = (reading.unwrapped(at, depth - band.period / 2) for at in flat)
        face = max((at for at in faces if at < depth), default=0.0)
        # Where a cable would put it.
        near, best, far = (
            face - seeming + at for at in (focus.span[0], focus.distance, focus.span[1])
        )
        if best < thresholds.FACE * focus.distance:
            return math.inf
        # That may be whole periods from the antenna, too. But a slab has a second face.
        folded = len(flat) < 2 and (near - antenna) // band.period < far // band.period
        return math.inf if folded else face

    # The antenna's own echo may fold to between the face and what lies under it.
    beyond = [at for at in flat if reading.first(at) > antenna]
    return min(last_face(flat), last_face(beyond) if seeming > band.period else math.inf)


def _has_depth_for(focus: Focus, reading: Reading, echoes: list[Echo]) -> bool:
    """Behind a slab, an echo focuses nearer than it seems by less than the slab seems thick."""
    middle = reading.anchor - reading.band.period / 2
    faces = [reading.unwrapped(echo.range, middle) for echo in echoes if echo.flat]
    return len(faces) < 2 or reading.anchor - focus.distance < max(faces) - min(faces)


def by_reach(plain: list[Reading], echoes: list[Echo], antenna_reach: float) -> Reading:
    """With no focus to go by: the only reading that puts the strongest echo on a bench.

    `plain` has a reading for each sign that is open, the usual one first.
    """

    def anchored(reading: Reading) -> Reading:
        ranges = [(echo.level, reading.of(echo)) for echo in echoes]
        scene = [(level, at) for level, at in ranges if at > antenna_reach]
        return replace(reading, anchor=max(scene, default=(0, math.inf))[1])

    usual, other, period = anchored(plain[0]), anchored(plain[-1]), plain[0].band.period
    if math.isinf(usual.anchor) and (math.isfinite(period) or math.isinf(other.anchor)):
        raise NoEcho
    if usual.anchor > max(other.anchor, thresholds.USUAL_REACH_M):
        if usual.anchor < 2 * thresholds.USUAL_REACH_M:
            raise InputError(
                f"the scan does not show whether the scene is at {mm(usual.anchor)}, or at "
                f"{mm(other.anchor)} with the other sign: state conjugate, or give a range"
            )
        usual = other
    if usual.anchor + period <= thresholds.USUAL_REACH_M:
        raise aliased(usual)
    return usual


def aliased(reading: Reading) -> InputError:
    first, period = reading.anchor, reading.band.period
    return InputError(
        f"this sweep's echoes repeat every {period:.3f} m, and the scan does not show whether the "
        f"scene is at {mm(first)}, {mm(first + period)} or further: give a range, or sweep more "
        "points"
    )
