"""Looks for the focus of a scan's echoes, on ever wider patches of the aperture."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus, Region
from echobench.process.sar.estimate.hypotheses import Rivals, Tolerance, weigh
from echobench.process.sar.estimate.patch import MOST_SAMPLES, Patch, depth_of_focus
from echobench.process.sar.estimate.profile import Band, Echo, Profile
from echobench.process.sar.estimate.reading import Reading
from echobench.process.sar.estimate.sharpness import by_sharpness
from echobench.process.sar.estimate.wavefront import by_wavefront
from echobench.process.sar.scan import SarScan, pick_rows
from echobench.process.sar.settings import Extent

# These bound the cost: a wider patch, or one more echo, would add little.
ENOUGH_ZONES, MOST_TRIED = 16, 4
EVERYWHERE = Region()


class Search:
    """A scan's echoes, and the focus of each once it is asked for."""

    def __init__(self, scan: SarScan, with_flat: bool = True, region: Region = EVERYWHERE) -> None:
        self.scan, self.band = scan, Band.of(scan)
        self._with_flat, self._region = with_flat, region
        self._foci: dict[Echo | None, Focus | None] = {}

    @cached_property
    def profile(self) -> Profile:
        return Profile.of(self.scan, self.band) if self.band.has_profile else Profile([], 0.0)

    @cached_property
    def echoes(self) -> list[Echo]:
        return [echo for echo in self.profile.echoes if self._with_flat or not echo.flat]

    @cached_property
    def candidates(self) -> list[Echo | None]:
        """The echoes that may come into focus, the likeliest first.

        With too few frequencies for a profile, None stands for all that they hear.
        """
        if not self.band.has_profile:
            return [None]
        by_level = sorted(self.echoes, key=lambda echo: -echo.level)
        changing = [echo for echo in by_level if not echo.flat]
        changing = [e for e in changing if e.level >= changing[0].level * thresholds.DYNAMIC_RANGE]
        changing = ([echo for echo in changing if not echo.room] or changing)[:MOST_TRIED]
        # To a small aperture, a point is flat too.
        return [*changing, *[echo for echo in by_level if echo.flat][: MOST_TRIED // 2]]

    @cached_property
    def can_focus(self) -> bool:
        """It takes one antenna, or a fixed pair, that moves in a plane of constant x."""
        scan = self.scan
        baselines = scan.middles_m - scan.positions_m
        wobble = max(np.ptp(scan.middles_m[:, 0]), np.ptp(baselines, axis=0).max())
        return bool(4 * wobble < scan.wavelength < self._side and len(baselines) >= 16)

    def is_faint(self, echo: Echo | None) -> bool:
        """Whether it may be the room's, beside something that the scan is of."""
        flat = sorted(each.level for each in self.echoes if each.flat)
        # Of several flat echoes, the strongest may be the antenna's own.
        levels = [*(flat[:-1] or flat), *(each.level for each in self.echoes if not each.flat)]
        strongest = max(levels, default=0.0)
        return bool(echo and echo.level < strongest * thresholds.FAINT)

    def focus(self, echo: Echo | None) -> Focus | None:
        """The most exact that any patch gives."""
        if echo not in self._foci:
            self._foci[echo] = self._find(echo) if self.can_focus else None
        return self._foci[echo]

    def rivals(self, echo: Echo | None, focus: Focus, known: Reading, cabled: float) -> Rivals:
        """`known` has the delay that is known, and `cabled` is the prior chance of another."""
        level = echo.level if echo else 0.0
        others = [e for e in self.echoes if e is not echo and (e.flat or e.level > level)]
        step = max(each or 0.0 for each in self.scan.steps_m)
        whole = depth_of_focus(focus.distance, self.scan.wavelength, self._side, step)
        # The scene lies in front of the room, where the depth of focus is less.
        share = thresholds.ROOM_BEHIND**-2 if echo and (echo.room or self.is_faint(echo)) else 1
        found = focus.depth_of_focus * share
        overlooked = min(whole * share, found)
        return weigh(focus, known, others, cabled, Tolerance(overlooked, found))

    def patch(self, echo: Echo | None, thinning: int = 1, widening: int = 1) -> Patch:
        gate = self._gate(echo) if echo else (0.0, 0.0)
        return Patch.of(self.scan, self.band, gate, self._centre(echo), thinning, widening)

    def _find(self, echo: Echo | None) -> Focus | None:
        found: list[Focus] = []
        thinning, patch = 1, self.patch(echo)
        while True:
            found += self._foci_in(patch, echo)
            if patch.whole or (found and _sharpest(found).zones > ENOUGH_ZONES):
                break
            whole = 1.02 * self._side / max(patch.length, self._side / 100)
            thinning = math.ceil(thinning * min(whole, 3))
            patch = self.patch(echo, thinning)
        near, far = _sharpest(found).wide_span if found else (0.0, 0.0)
        leaves_aliases = self.band.period < min(far - near, thresholds.USUAL_REACH_M)
        if leaves_aliases and patch.sparse and self.band.has_profile and not patch.whole:
            # Thinning a sparse scan misplaces its points, so this costs more.
            found += self._foci_in(self.patch(echo, widening=2), echo)
        return self._for_pair(_sharpest(found)) if found else None

    def _foci_in(self, patch: Patch, echo: Echo | None) -> list[Focus]:
        if patch.length <= patch.wavelength or not patch.values.any():
            return []
        foci = [focus for focus in self._tests(patch, echo) if focus]
        foci = [focus for focus in foci if focus.overlaps(self._region.distances)]
        if not echo:
            return foci
        # A stronger neighbour may have leaked through the gate.
        near, far = echo.ranges[0] - self.band.cell, echo.ranges[-1] + self.band.cell
        return [focus for focus in foci if near < focus.range < far]

    def _tests(self, patch: Patch, echo: Echo | None) -> list[Focus | None]:
        anywhere = not (self._region.y or self._region.z)
        lone = by_wavefront(patch) if anywhere else None
        if (echo and echo.flat) or (lone and lone.doubt < 1 / 2):
            return [lone]
        mean_power = np.mean(np.abs(patch.values.mean(axis=0)) ** 2)
        if mean_power <= thresholds.FLAT * np.mean(np.abs(patch.values) ** 2):
            return [lone, by_sharpness(patch, self._region)]
        hidden = self._under_mean(patch.without_background(), anywhere)
        if echo and not hidden:
            hidden = self._under_mean(patch.without_flex(), anywhere)
        return [lone, *hidden]

    def _under_mean(self, rest: Patch, anywhere: bool) -> list[Focus]:
        lone = by_wavefront(rest) if anywhere else None
        # Without its own mean, a point that fills few zones is no sphere.
        lone = lone if lone and lone.zones >= thresholds.FEWEST_ZONES else None
        foci = lone, by_sharpness(rest, self._region)
        return [replace(focus, exact=False, under_mean=True) for focus in foci if focus]

    def _gate(self, echo: Echo) -> Extent:
        nearby = np.abs(echo.ranges - echo.range) < MOST_SAMPLES * self.band.cell / 4
        near, far = echo.ranges[nearby & (echo.levels >= echo.level / 100)][[0, -1]]
        return near, far

    def _centre(self, echo: Echo | None) -> int:
        """The point at which the echo is heard best, or else the one nearest to the region."""
        extents = self._region.y, self._region.z
        if any(extents):
            places = self.scan.middles_m[:, 1:].T
            misses = [abs(p - sum(e) / 2) for p, e in zip(places, extents, strict=True) if e]
            return int(np.sum(misses, axis=0).argmin())
        return echo.loudest if echo else self._loudest

    @cached_property
    def _loudest(self) -> int:
        rows = self.scan.sample(4096)
        sweeps = pick_rows(self.scan.sweeps, rows)
        return int(rows[np.abs(sweeps - sweeps.mean(axis=0)).sum(axis=1).argmax()])

    @cached_property
    def _side(self) -> float:
        return float(np.ptp(self.scan.middles_m[:, 1:], axis=0).max())

    def _for_pair(self, focus: Focus) -> Focus:
        """A pair of antennas was taken for one in their middle, which is not exact nearby."""
        half = float(np.linalg.norm(self.scan.middles_m[0] - self.scan.positions_m[0]))
        detour = math.hypot(focus.distance, half) - focus.distance
        error = min(4 * detour, focus.wide_span[0] / 2)
        return replace(
            focus,
            range=focus.range + (detour if focus.conjugate else -detour),
            span=(focus.span[0] - error, focus.span[1] + error),
            wide_span=(focus.wide_span[0] - error, focus.wide_span[1] + error),
        )


def _sharpest(foci: list[Focus]) -> Focus:
    """The one that leaves the least curvature open."""
    return min(foci, key=lambda focus: 1 / focus.span[0] - 1 / focus.span[1])
