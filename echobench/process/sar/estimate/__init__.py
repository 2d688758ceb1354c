"""Settles what the settings leave open: the range, the sign, the delay and the background.

What is stated is taken as it is. The rest is settled by the data, through a test that can fail,
and what the data cannot settle is refused. The range profile shows each echo's apparent range, and
its focus shows its true distance. A reading of the profile must reconcile the two.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from echobench.errors import InputError
from echobench.process.sar import thresholds
from echobench.process.sar.estimate import evidence
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.profile import Echo
from echobench.process.sar.estimate.reading import NoEcho, Reading, aliased, by_focus, by_reach, mm
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.estimate.slabs import (
    depths_in_focus,
    locate,
    without_room,
)
from echobench.process.sar.framing import around_echoes, joined
from echobench.process.sar.scan import Scan
from echobench.process.sar.settings import Extent, ImageSettings

# In range cells: what is imaged beside an echo, and a gap that costs less to image than to skip.
MARGIN, NARROWEST_GAP = 1.5, 20
Focused = tuple[Echo | None, Focus]


@dataclass(frozen=True)
class Estimate:
    settings: ImageSettings
    """With `range`, `slabs`, `delay`, `conjugate` and `background` filled in."""
    evidence: tuple[str, ...] = ()
    """What was chosen, and why."""


@dataclass(frozen=True)
class _Finding:
    """A reading, and the echo whose focus gave it, if one did."""

    reading: Reading
    echo: Echo | None = None
    focus: Focus | None = None

    @property
    def unresolved(self) -> bool:
        """Whether the band cannot part what is in focus from the antenna."""
        band = self.reading.band
        return bool(self.focus and (not band.has_profile or self.focus.distance < band.lobe / 2))

    @property
    def hidden(self) -> bool:
        return bool(self.unresolved and self.focus and self.focus.under_mean)


def estimate(scan: Scan, settings: ImageSettings) -> Estimate:
    """`scan` holds the sweeps as measured."""
    stated = None not in (settings.range, settings.delay, settings.conjugate, settings.background)
    search = Search(scan, with_flat=settings.background != "mean")
    if stated or not scan.faces_scene:
        return Estimate(_filled(scan, settings, _Finding(_plain(search, settings)[0])))
    finding = _within_range(search, settings) if settings.range else _anywhere(search, settings)
    filled = _filled(scan, settings, finding)
    said = evidence.of_reading(
        settings, filled, finding.reading, finding.focus, search.is_faint(finding.echo)
    )
    if settings.range:
        return Estimate(filled, tuple(said))
    filled, more = _with_slabs(search, filled, finding)
    return Estimate(filled, (*said, *more))


def _filled(scan: Scan, settings: ImageSettings, finding: _Finding) -> ImageSettings:
    found = 2 * finding.reading.cable / scan.speed
    update = {
        "conjugate": finding.reading.conjugate,
        "delay": found if settings.delay is None else settings.delay,
        "background": settings.background or ("mean" if finding.hidden else "none"),
    }
    return settings.model_copy(update=update)


def _nearest(scan: Scan, settings: ImageSettings) -> float:
    """Nearer than a wavelength or so, an echo is at the antenna, and nothing can be focused."""
    return max(settings.antenna_reach or 0.0, 1.4 * scan.wavelength)


def _plain(search: Search, settings: ImageSettings) -> list[Reading]:
    """With no delay but a stated one: a reading for each sign that is open, the usual first."""
    signs = [False, True] if settings.conjugate is None else [settings.conjugate]
    cable = (settings.delay or 0.0) * search.scan.speed / 2
    return [Reading(search.band, conjugate, cable) for conjugate in signs]


def _foci(search: Search, settings: ImageSettings) -> Iterator[Focused]:
    for echo in search.candidates:
        focus = search.focus(echo)
        if not focus or settings.conjugate not in (None, focus.conjugate):
            continue
        if focus.zones >= thresholds.SURE_ZONES or not search.is_faint(echo):
            yield echo, focus


def _focused(search: Search, settings: ImageSettings) -> _Finding | None:
    """By the first echo whose focus settles the reading."""
    cable = None if settings.delay is None else _plain(search, settings)[0].cable
    foci = _foci(search, settings)
    for echo, focus in foci if cable is not None else _sharpest_first(foci):
        try:
            if reading := by_focus(focus, search.band, cable, search.echoes):
                return _Finding(reading, echo, focus)
        except InputError:
            if not search.is_faint(echo):
                raise
    return None


def _sharpest_first(foci: Iterator[Focused]) -> Iterator[Focused]:
    """A delay is only as exact as the focus that shows it. A lone point's ends the search."""
    seen = []
    for echo, focus in foci:
        seen.append((echo, focus))
        if focus.exact:
            break
    yield from sorted(seen, key=lambda each: each[1].span[1] - each[1].span[0])
    yield from foci


def _signs_left(search: Search, settings: ImageSettings) -> list[Reading]:
    """A focus that settles no alias may still settle the sign."""
    foci = (focus for _, focus in _foci(search, settings))
    clear = next((focus for focus in foci if focus.zones >= thresholds.FEWEST_ZONES), None)
    plain = _plain(search, settings)
    return [each for each in plain if not clear or each.conjugate == clear.conjugate]


def _anywhere(search: Search, settings: ImageSettings) -> _Finding:
    reach = _nearest(search.scan, settings)
    if finding := _focused(search, settings):
        reading, echo = finding.reading, finding.echo
        if search.is_faint(echo) and reading.anchor > reading.band.period:
            # It shows the sign and the delay, but the scene need not lie in the same period.
            reading = by_reach([reading], search.echoes, reach)
            if reading.band.period < thresholds.USUAL_REACH_M:
                raise aliased(reading)
            return replace(finding, reading=reading)
        if not (reading.cable or reading.in_material):
            require_no_hidden_cable(search, settings, reading, finding.focus)
        return finding
    if not search.band.has_profile:
        raise InputError(
            f"under {thresholds.FEWEST_FREQUENCIES} frequencies only focus can show the range, "
            "and nothing in this scan comes into focus: give a range"
        )
    reading = by_reach(_signs_left(search, settings), search.echoes, reach)
    require_no_other_focus(search, settings, reading)
    require_no_hidden_cable(search, settings, reading, None)
    return _Finding(reading)


def require_no_other_focus(search: Search, settings: ImageSettings, reading: Reading) -> None:
    """A focus that is too vague to give a reading may still speak against one."""
    for echo, focus in _foci(search, settings):
        if not echo or echo.flat or search.is_faint(echo) or reading.is_glint(focus):
            continue
        if focus.zones < thresholds.FEWEST_ZONES:
            continue
        seeming = reading.first(focus.range)
        if not (1 - thresholds.CURVED) * focus.wide_span[0] <= seeming <= focus.wide_span[1]:
            raise InputError(
                f"the echo from {mm(seeming)} comes into focus near {mm(focus.distance)}, but too "
                "vaguely to place it: give a range, and state the delay of any cables"
            )


def require_no_hidden_cable(
    search: Search, settings: ImageSettings, reading: Reading, focus: Focus | None
) -> None:
    """A flat echo well before the scene may be the antenna's own, unless the focus rules it out."""
    flat = [reading.of(echo) for echo in search.echoes if echo.flat]
    first = min((at for at in flat if at > _nearest(search.scan, settings)), default=math.inf)
    changing = [echo for echo in search.echoes if not (echo.flat or search.is_faint(echo))]
    behind = max((reading.first(echo.range) - first for echo in changing), default=0.0)
    possible = behind > (thresholds.GAP_M if focus else search.band.lobe)
    if focus:
        fits = reading.anchor - first > focus.wide_span[0]
        harmless = first < thresholds.HARMLESS * focus.depth_of_focus
        possible = (fits or (possible and focus.weak)) and not harmless
    if settings.delay is None and possible and min(flat) > thresholds.GAP_M / 2:
        raise InputError(
            f"the echo from {mm(first)} is the same at every position, as the antenna's own is "
            "behind its cables, and nothing behind it focuses sharply: state their delay "
            f'({2e9 * first / search.scan.speed:.2f} ns would put it at zero, "0 s" for none), or '
            "give a range"
        )


def _within_range(search: Search, settings: ImageSettings) -> _Finding:
    """Nothing is refused here: the plain reading stands unless the focus clearly shows another."""
    assert settings.range
    near, far = sorted(abs(end - search.scan.middles_m[:, 0].mean()) for end in settings.range)

    def holds(reading: Reading, echo: Echo) -> bool:
        ranges = (reading.unwrapped(each, (near + far) / 2) for each in echo.ranges)
        return any(near <= each <= far for each in ranges)

    plain = _plain(search, settings)
    resolved = search.band.lobe / 2 < near
    heard = resolved and any(holds(plain[0], echo) for echo in search.echoes)
    if heard and settings.delay is not None:
        return _Finding(plain[0])
    with suppress(InputError):
        finding = _focused(search, settings)
        if finding and finding.focus and (finding.focus.overlaps((near, far)) or not heard):
            return finding
    signs = plain[:1] if heard else _signs_left(search, settings)
    fitting = [each for each in signs if any(holds(each, echo) for echo in search.echoes)]
    return _Finding((fitting or signs)[0])


def _with_slabs(
    search: Search, settings: ImageSettings, finding: _Finding
) -> tuple[ImageSettings, list[str]]:
    """The settings with a grid that holds every echo within the dynamic range; and the evidence."""
    scan, band = search.scan, search.band
    nearest, brightest = _nearest(scan, settings), 0.0
    stretches: list[Extent] = []
    if finding.unresolved and finding.focus:
        patch = search.patch(finding.echo, widening=4)
        farthest = band.lobe if band.has_profile else math.inf
        stretches.append(depths_in_focus(patch, finding.focus, farthest))
        nearest, brightest = max(nearest, band.lobe / 2), finding.echo.level if finding.echo else 0

    located = [locate(search, e, finding.reading, settings.antenna_reach) for e in search.echoes]
    located = [each for each in located if each.reaches_beyond(nearest, band)]
    scene = without_room(located, thresholds.ROOM_LEFT_OUT)
    brightest = max([brightest, *(each.brightness(scan) for each in scene)])
    shown = [each for each in scene if each.echo.level >= brightest * thresholds.DYNAMIC_RANGE]
    margin = MARGIN * band.cell
    for each in shown:
        # A flat echo has no tail, and a coarse step casts ghosts of it a little nearer.
        level = each.echo.level / 2 if each.echo.flat else brightest * thresholds.DYNAMIC_RANGE
        near, far = each.stretch(level)
        stretches.append((max(near - margin, nearest), far + margin))
        if far - near > band.period / 2 and not each.echo.room:
            # Echoes that fill so much of a period may belong to either end of it.
            stretches.append((far, each.range + band.period))
    if not stretches:
        raise NoEcho

    slabs = joined(stretches, NARROWEST_GAP * band.cell)
    # A flat echo has no detail, so the nearest that has some sets the pitch.
    detailed = [each.range for each in shown if not each.echo.flat and each.range > nearest]
    finest = slabs[0][0] if finding.unresolved else min([*detailed, finding.reading.anchor])
    faces = [each.range for each in shown if each.echo.flat]
    framed = around_echoes(scan, settings, slabs, finest, faces)
    left_out = [each for each in located if each not in shown]
    return framed, evidence.of_slabs(framed, shown, left_out, finding.unresolved)
