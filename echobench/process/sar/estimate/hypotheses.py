"""Weighs every way in which an echo's apparent range and its focus can both be true.

A hypothesis is a sign and a true range. Most ranges take a cable; a few, one period apart, take
none. Each is weighed by how usual it is, by how well it explains the focus, and by where it puts
the flat echoes. A reading's chance is the share of the weight under which its image is right.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from echobench.process.numerics import Floats
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.profile import Band, Echo
from echobench.process.sar.estimate.reading import Reading
from echobench.process.sar.settings import Extent

# These bound the cost: ranges anywhere, ranges near the focus, and other echoes of each kind.
FAR_SAMPLES, NEAR_SAMPLES, MOST_OTHERS = 4000, 400, 4


class Rivals(NamedTuple):
    """The best reading with no delay but a known one, and the best with another."""

    plain: Reading
    cabled: Reading
    likely_ranges: Extent
    """The true range of the echo in focus lies between these, whichever is right."""

    @property
    def winner(self) -> Reading | None:
        clear = (each for each in (self.cabled, self.plain) if each.chance > thresholds.CLEAR_WIN)
        return next(clear, None)


class Tolerance(NamedTuple):
    """How far off a range may be, in an image that is right."""

    overlooked: float
    """For a delay that is overlooked: the image's depth of focus."""
    found: float
    """For one that is found, which is only as exact as the focus."""


def weigh(
    focus: Focus, known: Reading, others: list[Echo], cabled: float, tolerance: Tolerance
) -> Rivals:
    """`known` has the delay that is known, and `cabled` is the prior chance of another.

    `others` are the scan's other echoes.
    """
    plain = replace(known, conjugate=focus.conjugate)
    likely = _Hypotheses(focus, plain, others, cabled)
    mirrored = replace(likely, plain=replace(plain, conjugate=not plain.conjugate))
    total = likely.weights.sum() + mirrored.weights.sum()

    def judged(reading: Reading, among: NDArray[np.bool_], within: float) -> Reading:
        embedded = likely.in_material[among].sum() > likely.in_air[among].sum()
        return replace(
            reading,
            chance=float(likely.right_with(reading.anchor, within)[among].sum() / total),
            in_material=bool(embedded and reading.anchor > focus.wide_span[1]),
        )

    everywhere, delayed = np.ones_like(likely.is_plain), ~likely.is_plain
    best = int(np.argmax(likely.weights * likely.is_plain))
    plain = replace(plain, anchor=float(likely.ranges[best]))
    middle, at_focus = (
        judged(with_cable(focus, plain.band, anchor), delayed, tolerance.found)
        for anchor in (likely.quantile(0.5, delayed), focus.distance)
    )
    # The antenna's echo may place it more exactly than the focus does, unless that is a point's.
    helped = middle.in_material or not focus.exact
    first, second = (middle, at_focus) if helped else (at_focus, middle)
    plain = judged(plain, everywhere & likely.is_plain[best], tolerance.overlooked)
    blurred = np.abs(likely.ranges - plain.anchor) > thresholds.VISIBLE_BLUR * tolerance.overlooked
    sharp = 1 - float(likely.in_air[blurred].sum() / total)
    if sharp < 1 / 2:
        plain = replace(plain, chance=min(plain.chance, sharp))
    tail = (1 - thresholds.CLEAR_WIN) / 2
    return Rivals(
        plain,
        first if first.chance > min(thresholds.CLEAR_WIN, second.chance) else second,
        (likely.quantile(tail, everywhere), likely.quantile(1 - tail, everywhere)),
    )


def with_cable(focus: Focus, band: Band, anchor: float) -> Reading:
    """With the shortest cable that puts the echo in focus at that range."""
    plain = Reading(band, focus.conjugate, 0.0, anchor)
    if band.count == 1:
        return plain
    cable = plain.unwrapped(focus.range, anchor + band.period / 2) - anchor
    return replace(plain, cable=cable, doubt=focus.depth_of_focus)


@dataclass(frozen=True)
class _Hypotheses:
    """Those of one sign. Each array has a value for each true range of the echo in focus."""

    focus: Focus
    plain: Reading
    others: list[Echo]
    cabled: float

    @cached_property
    def flat(self) -> list[Echo]:
        return _strongest([echo for echo in self.others if echo.flat])

    @cached_property
    def ranges(self) -> Floats:
        return np.concatenate([self._aliases, self._samples])

    @cached_property
    def is_plain(self) -> NDArray[np.bool_]:
        return np.arange(len(self.ranges)) < len(self._aliases)

    @cached_property
    def weights(self) -> Floats:
        return self.in_air + self.in_material

    @cached_property
    def in_air(self) -> Floats:
        focus, ranges = self.focus, self.ranges
        octaves = math.log(thresholds.FARTHEST_M / thresholds.NEAREST_M)
        spurious = thresholds.SPURIOUS / (1 + focus.significance**4)
        density = np.full_like(ranges, spurious / (2 * focus.distance * octaves))
        if self.plain.conjugate == focus.conjugate:
            clarity = min(focus.significance, math.log(focus.contrast) / thresholds.GLINT_LEAD)
            glinting = thresholds.GLINTING / (1 + clarity**2)
            density += self._focus_density(ranges, ranges)
            density += self._focus_density(ranges, ranges * thresholds.CURVED) * thresholds.CONVEX
            density += self._focus_density(ranges, ranges * thresholds.FARTHEST_GLINT) * glinting
        return np.asarray(self._prior * density * (self._as_strays + sum(self._as_antenna)))

    @cached_property
    def in_material(self) -> Floats:
        if self.plain.conjugate != self.focus.conjugate:
            return np.zeros_like(self.ranges)
        behind_any = sum(self._behind(face) for face in range(len(self.flat)))
        return np.asarray(self._prior * thresholds.EMBEDDED * behind_any)

    def right_with(self, anchor: float, depth_of_focus: float) -> Floats:
        """The weights under which an image that puts the echo at `anchor` is right."""
        focus, band, ranges = self.focus, self.plain.band, self.ranges
        if band.count == 1:
            # Only the sign can be wrong, as the volume will hold every likely range.
            return self.weights
        # The depth of focus is least for the nearest thing in the scene.
        nearest = ranges
        for echo in [*self.flat, *_strongest([each for each in self.others if not each.flat])]:
            face = ranges - self._lead(echo) % band.period
            nearest = np.where(
                face > thresholds.NEAREST_FACE * ranges, face.clip(max=nearest), nearest
            )
        harmless = depth_of_focus * (nearest / focus.distance).clip(max=1) ** 2
        harmless += band.cell / 2
        # Refraction blurs an echo in a material as much, whatever the reading.
        refraction, miss = np.abs(ranges - focus.distance), np.abs(ranges - anchor)
        right = self.in_air * (miss < harmless) + self.in_material * (miss < harmless + refraction)
        return np.asarray(right * (miss < band.period / 2) if band.has_profile else right)

    def quantile(self, share: float, among: NDArray[np.bool_]) -> float:
        weights = self.weights[among] + np.finfo(float).tiny
        return float(np.quantile(self.ranges[among], share, weights=weights, method="inverted_cdf"))

    @cached_property
    def _first(self) -> float:
        return self.plain.unwrapped(self.focus.range, self.plain.band.period / 2)

    @cached_property
    def _aliases(self) -> Floats:
        """One frequency shows no range, so it has none."""
        if self.plain.band.count == 1 or self._first <= 0:
            return np.empty(0)
        step = min(self.plain.band.period, thresholds.FARTHEST_M)
        return np.arange(self._first, thresholds.FARTHEST_M, step)

    @cached_property
    def _samples(self) -> Floats:
        far = np.geomspace(thresholds.NEAREST_M, thresholds.FARTHEST_M, FAR_SAMPLES)
        errors = special.stdtrit(thresholds.TAILS, (np.arange(NEAR_SAMPLES) + 0.5) / NEAR_SAMPLES)
        near = self.focus.distance * np.exp(self._spread(errors) * errors)
        return np.asarray(np.union1d(far, near))

    @cached_property
    def _prior(self) -> Floats:
        band, usual = self.plain.band, thresholds.USUAL_CABLE_M
        weights = np.gradient(self._samples)
        if band.count > 1:
            cables = (self._first - self._samples) % band.period
            over_a_period = usual / (band.period + usual) / band.period
            weights *= self.cabled * (usual / (cables + usual) ** 2 + over_a_period)
        weights = np.concatenate([np.full_like(self._aliases, 1 - self.cabled), weights])
        return np.asarray(weights / self.ranges / (1 + (self.ranges / thresholds.BENCH_M) ** 6))

    def _spread(self, errors: Floats) -> Floats:
        """The scale of errors in the log of the focus's distance, to the side that each is on."""
        focus, band = self.focus, self.plain.band
        noisy = thresholds.NOISY_ERROR / math.sqrt(max(focus.significance, 1 / 2))
        sides = np.abs(np.log(np.array(focus.span) / focus.distance))
        own = (thresholds.LEAST_ERROR + noisy) * np.maximum(sides, sides.mean())
        resolution = min(focus.depth_of_focus, focus.distance / 4)
        resolution += band.cell if band.count > 1 else 0
        of_range = thresholds.RANGE_ERROR * resolution + thresholds.LEAST_ERROR * self.plain.doubt
        nearer, further = np.hypot(own, of_range / focus.distance).clip(max=1)
        return np.asarray(np.where(errors < 0, nearer, further))

    def _focus_density(self, near: Floats, far: Floats) -> Floats:
        """Of the distance that was found, if the true focus lies anywhere between these."""
        near = near.clip(min=1e-6)
        ends = np.array([near, np.maximum(far, near * (1 + 1e-6))])
        errors = np.log(ends / self.focus.distance)
        below = special.stdtr(thresholds.TAILS, errors / self._spread(errors))
        return np.asarray((below[1] - below[0]) / (ends[1] - ends[0]))

    def _behind(self, face: int) -> Floats:
        """How well that flat echo, as a material's face, explains the focus and the flat echoes.

        At an apparent depth t in a permittivity e, an echo comes into focus at a depth t / e.
        """
        focus, band, ranges = self.focus, self.plain.band, self.ranges
        # A flat echo is heard straight ahead, and the echo in focus at a slant.
        leads = [lead - focus.distance * (1 - focus.cosine) for lead in self._leads]
        depth = min((leads.pop(face) + band.cell) % band.period, thresholds.FARTHEST_M)
        to_back = min(((band.cell - lead) % band.period for lead in leads), default=math.inf)
        usual = thresholds.USUAL_DEPTH * ranges
        front, back = (np.exp(-at / usual) / usual / self._stray for at in (depth, to_back))
        faces = front * (thresholds.ONE_FACE + (1 - thresholds.ONE_FACE) * back)
        faces *= depth < ranges + band.cell
        antenna = self._as_strays + sum(self._as_antenna) - self._as_antenna[face]

        most = thresholds.MOST_PERMITTIVITY
        permittivity = 1 / (1 - (ranges - focus.distance) / depth).clip(1 / most, 1)
        density = self._focus_density(ranges - depth * (1 - 1 / most), ranges)
        return np.asarray(faces * antenna * density * permittivity / math.log(most))

    def _lead(self, echo: Echo) -> float:
        """How far it lies in front of the echo in focus, give or take periods."""
        return self._first - self.plain.unwrapped(echo.range, self._first)

    @cached_property
    def _leads(self) -> list[float]:
        return list(map(self._lead, self.flat))

    @property
    def _stray(self) -> float:
        """The density in range of flat echoes that are neither the antenna's nor a material's."""
        return thresholds.STRAY_FACES / min(self.plain.band.period, 1.0)

    @cached_property
    def _as_strays(self) -> Floats:
        """The strongest flat echo is seldom a connector's, or a wall's far behind the scene."""
        if not self.flat:
            return np.ones_like(self.ranges)
        band = self.plain.band
        at = (self.ranges - self._leads[0] + band.cell) % band.period - band.cell
        return np.where(at < thresholds.FARTHEST_GLINT * self.ranges, 1.0, thresholds.OFF_SCENE)

    @cached_property
    def _as_antenna(self) -> list[Floats]:
        """For each flat echo, how much likelier it is the antenna's own than a stray one."""
        if not self.flat:
            return []
        period, blur = self.plain.band.period, self.plain.band.cell / 8
        usual = (thresholds.NEAREST_FACE * self.ranges / 2).clip(max=thresholds.ANTENNA_M) + blur
        scale = thresholds.HEARD_ANTENNA / (usual * -np.expm1(-period / usual) * self._stray)
        places = ((self.ranges - lead + blur) % period for lead in self._leads)
        return [scale * np.exp(-at / usual) for at in places]


def _strongest(echoes: list[Echo]) -> list[Echo]:
    by_level = sorted(echoes, key=lambda echo: -echo.level)[:MOST_OTHERS]
    return [echo for echo in by_level if echo.level > by_level[0].level * thresholds.DYNAMIC_RANGE]
