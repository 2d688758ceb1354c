"""The stretches of range that hold a scan's echoes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from echobench.process.numerics import Floats
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.patch import Patch
from echobench.process.sar.estimate.profile import Band, Echo
from echobench.process.sar.estimate.reading import Reading
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.estimate.sharpness import by_plane_waves
from echobench.process.sar.scan import SarScan, in_threads
from echobench.process.sar.settings import Extent


@dataclass(frozen=True, eq=False)
class Located:
    """An echo, and the true range of its peak."""

    echo: Echo
    range: float
    conjugate: bool

    def stretch(self, faintest: float = 0.0) -> Extent:
        """The true ranges between which it reaches that level."""
        offsets = self.echo.ranges[self.echo.levels >= faintest] - self.echo.range
        ranges = self.range + (-offsets if self.conjugate else offsets)
        return float(ranges.min()), float(ranges.max())

    def reaches_beyond(self, nearest: float, band: Band) -> bool:
        """Whether it, or something that its main lobe hides, lies further than that."""
        far = self.stretch(self.echo.level * thresholds.DYNAMIC_RANGE)[1]
        return self.range > nearest or far > nearest + band.lobe

    def brightness(self, scan: SarScan) -> float:
        """Focusing leaves of a flat echo only its first Fresnel zone's share of the aperture."""
        if not self.echo.flat:
            return self.echo.level
        zone = scan.wavelength * max(self.range, scan.wavelength) / 2
        sides = np.ptp(scan.antenna_box[:, 1:], axis=0)
        return self.echo.level * float(np.prod(zone / np.maximum(sides**2, zone)))


def locate(search: Search, echo: Echo, reading: Reading, antenna_reach: float | None) -> Located:
    """In the period of the reading's anchor, unless its own focus shows another."""
    at = reading.of(echo)
    behind_antenna = at < -reading.band.lobe and not echo.flat
    # A flexing cable leaves a faint, changing part of the antenna's echo, which has no focus.
    strongest = max((each.level for each in search.echoes if not each.flat), default=0.0)
    flexed = echo.level < strongest * thresholds.FAINT and not behind_antenna
    antennas = antenna_reach is not None and at <= antenna_reach and (echo.flat or flexed)
    nearest = reading.unwrapped(echo.range, reading.anchor)
    beside_anchor = abs(nearest - reading.anchor) < min(thresholds.GAP_M, reading.band.period / 4)
    if (beside_anchor or behind_antenna or reading.anchor > reading.band.period) and not antennas:
        at = nearest
    has_rival = at + reading.band.period < thresholds.FARTHEST_M and not beside_anchor
    if has_rival and not (antennas or echo.flat or echo.room) and echo in search.candidates:
        focus = search.focus(echo)
        if focus and focus.conjugate == reading.conjugate:
            own = search.rivals(echo, focus, reading, thresholds.MISSTATED).plain
            if own.chance > thresholds.CLEAR_WIN:
                at = reading.unwrapped(echo.range, own.anchor)
    return Located(echo, at, reading.conjugate)


def without_room(echoes: list[Located], level: float) -> list[Located]:
    """The room goes if it is under that level beside the strongest thing with an outline."""
    things = [each for each in echoes if not each.echo.room]
    room = [each for each in echoes if each.echo.room]
    ends = [end for each in room for end in each.stretch()]
    if not room or max(ends) - min(ends) < thresholds.ROOM_DEPTH_M:
        # The tails of strong objects can make a crowd round a faint one.
        return echoes
    strongest = max((each.echo.level for each in things if not each.echo.flat), default=0.0)
    return things if max(each.echo.level for each in room) < level * strongest else echoes


def depths_in_focus(patch: Patch, focus: Focus, farthest: float) -> Extent:
    """Where the band cannot tell depths apart: from the nearest to the farthest spot in focus."""
    patch = patch.without_background() if focus.under_mean else patch
    depths = patch.depths(farthest)
    refocus = by_plane_waves(patch)
    sign, axes = -1 if focus.conjugate else 1, np.count_nonzero(patch.steps)

    def plane(depth: float) -> Floats:
        return np.asarray((np.abs(refocus(sign * depth)) ** 2).sum(axis=0))

    power = np.array(in_threads(plane, depths))
    peaks = power == ndimage.maximum_filter(power, (7, 3, 3), mode=("nearest", "wrap", "wrap"))
    peaks &= power > thresholds.SPOT_LEVEL * power.max()
    spots = [focus.distance]
    for depth, values, own in zip(depths[1:-1], power[1:-1], peaks[1:-1], strict=True):
        resolution = math.sqrt(patch.wavelength * patch.depth_of_focus(depth)) / 4
        window = [1 + 2 * math.ceil(5 * resolution / step) if step else 1 for step in patch.steps]
        around = ndimage.uniform_filter(np.sqrt(values), window, mode="wrap") ** 2
        if (values[own] > thresholds.SPOT_CONTRAST**axes * around[own]).any():
            spots.append(depth)
    near, far = min(spots), max(spots)
    near = max(near - patch.depth_of_focus(near) / 2, near / 2)
    far = min(far + patch.depth_of_focus(far) / 2, 2 * far)
    if axes == 1:
        # Along a line, objects hide in each other's sidelobes.
        return min(near, focus.wide_span[0], focus.distance / 2), max(far, focus.wide_span[1])
    return min(near, focus.wide_span[0]), max(far, focus.span[1])
