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
from echobench.process.sar.estimate.reading import NoEcho, Reading, aliased, by_reach, mm
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.estimate.slabs import depths_in_focus, locate, without_room
from echobench.process.sar.framing import around_echoes, joined
from echobench.process.sar.scan import SarScan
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
    likely_ranges: Extent = (math.inf, 0.0)

    @property
    def unresolved(self) -> bool:
        """Whether the band cannot part what is in focus from the antenna."""
        band = self.reading.band
        return bool(self.focus and (not band.has_profile or self.focus.distance < band.lobe / 2))

    @property
    def hidden(self) -> bool:
        return bool(self.unresolved and self.focus and self.focus.under_mean)


def estimate(scan: SarScan, settings: ImageSettings) -> Estimate:
    """`scan` holds the sweeps as measured."""
    stated = None not in (settings.range, settings.delay, settings.conjugate, settings.background)
    search = Search(scan, with_flat=settings.background != "mean")
    if stated or not scan.faces_scene:
        return Estimate(_filled(scan, settings, _Finding(_plain(search, settings)[0])))
    finding = _within_range(search, settings) if settings.range else _anywhere(search, settings)
    filled = _filled(scan, settings, finding)
    said = evidence.of_reading(settings, filled, finding.reading, finding.focus)
    if settings.range:
        return Estimate(filled, tuple(said))
    filled, more = _with_slabs(search, filled, finding)
    return Estimate(filled, (*said, *more))


def _filled(scan: SarScan, settings: ImageSettings, finding: _Finding) -> ImageSettings:
    found = 2 * finding.reading.cable / scan.speed
    update = {
        "conjugate": finding.reading.conjugate,
        "delay": found if settings.delay is None else settings.delay,
        "background": settings.background or ("mean" if finding.hidden else "none"),
    }
    return settings.model_copy(update=update)


def _nearest(scan: SarScan, settings: ImageSettings) -> float:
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
        if focus and settings.conjugate in (None, focus.conjugate):
            yield echo, focus


def _focused(search: Search, settings: ImageSettings) -> _Finding | None:
    """By the first echo whose focus gives a clear winner. Raises if the delay is left in doubt."""
    known, stated = _plain(search, settings)[0], _knows_delay(search, settings)
    prior = thresholds.MISSTATED if stated else thresholds.CABLED
    foci, doubts, disputed = _foci(search, settings), [], False
    for echo, focus in foci if stated else _sharpest_first(foci):
        rivals = search.rivals(echo, focus, known, prior)
        winner, faint = rivals.winner, search.is_faint(echo)
        if winner and stated and winner.cable not in (0, known.cable):
            if not faint:
                raise InputError(
                    f"{_mismatch(focus, rivals.plain)}: correct the delay or the permittivity, or "
                    "give a range"
                )
        elif winner and not (disputed and winner is rivals.plain):
            return _Finding(winner, echo, focus, rivals.likely_ranges)
        elif not stated and (rivals.plain.chance < 1 / 2 or not faint):
            doubts.append(_mismatch(focus, rivals.plain))
            disputed |= rivals.plain.chance < 1 / 2
    if doubts and search.band.count > 1:
        raise InputError(
            f"{doubts[0]}, which does not show whether cables add to its range: state their delay "
            '("0 s" for none), or give a range'
        )
    return None


def _knows_delay(search: Search, settings: ImageSettings) -> bool:
    """Also if a flat echo lies within the antenna's stated reach, and hardly by chance."""
    plain, reach = _plain(search, settings)[0], settings.antenna_reach or 0.0
    telling = 0 < reach < search.band.period * (1 - thresholds.CLEAR_WIN)
    heard = (echo.flat and abs(plain.first(echo.range)) < reach for echo in search.echoes)
    return settings.delay is not None or (telling and any(heard))


def _mismatch(focus: Focus, plain: Reading) -> str:
    seeming = plain.unwrapped(focus.range, max(focus.distance, plain.band.period / 2))
    near, far = map(mm, focus.span)
    where = f"at {near}" if near == far else f"between {near} and {far}"
    return f"the echo from {mm(seeming)} comes into focus {where}"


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
        return _in_period_of_scene(search, finding, reach)
    if not search.band.has_profile:
        raise InputError(
            f"under {thresholds.FEWEST_FREQUENCIES} frequencies only focus can show the range, "
            "and nothing in this scan comes clearly into focus: give a range"
        )
    reading = by_reach(_signs_left(search, settings), search.echoes, reach)
    if not _knows_delay(search, settings):
        require_no_hidden_cable(search, reading, reach)
    return _Finding(reading)


def _in_period_of_scene(search: Search, finding: _Finding, reach: float) -> _Finding:
    """A faint echo shows the sign and the delay, but the scene need not lie in its period."""
    reading, echo, band = finding.reading, finding.echo, search.band
    if not echo or reading.anchor < band.period:
        return finding
    antenna = -math.inf if search.is_faint(echo) else 2 * thresholds.ANTENNA_M + band.cell
    scene = [each for each in search.echoes if not each.flat or reading.first(each.range) > antenna]
    misses = (reading.unwrapped(each.range, reading.anchor) - reading.anchor for each in scene)
    others = [each for each, miss in zip(scene, misses, strict=True) if abs(miss) > band.cell]
    if all(each.level * thresholds.OUTSHONE <= echo.level for each in others):
        return finding
    reading = by_reach([reading], scene, reach)
    if reading.anchor + band.period < thresholds.BENCH_M:
        raise aliased(reading)
    return replace(finding, reading=reading)


def require_no_hidden_cable(search: Search, reading: Reading, reach: float) -> None:
    """With no focus to rule it out, a flat echo well before the scene may be the antenna's own."""
    flat = [reading.of(echo) for echo in search.echoes if echo.flat]
    first = min((at for at in flat if at > reach), default=math.inf)
    changing = [echo for echo in search.echoes if not (echo.flat or search.is_faint(echo))]
    behind = max((reading.first(echo.range) - first for echo in changing), default=0.0)
    if behind > search.band.lobe / 2 and min(flat) > thresholds.GAP_M / 2:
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
        near, far = depths_in_focus(patch, finding.focus, farthest)
        likely = finding.likely_ranges
        stretches.append((max(min(near, likely[0]), min(near, nearest)), max(far, likely[1])))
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
