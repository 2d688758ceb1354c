"""Sorts the echoes of a survey into the antenna's own, the scene's and the room's."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echobench.errors import InputError
from echobench.process.coherence import FLANGE_REACH_M
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.profile import SIDELOBES, Band, Profile
from echobench.process.sar.estimate.reading import Reading, mm
from echobench.process.sar.estimate.slabs import Located
from echobench.process.sar.framing import joined
from echobench.process.sar.sampling import resolution
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import Extent
from echobench.process.survey.folding import NOTCH_CELLS, SAMPLES_PER_CELL, Notch, amplitudes

MOST_NOTCHES = 4
CLEAR_OF_NOISE = 10 ** (15 / 10)
"""A rough face gains nothing from focusing, so its echo must stay this far above the noise."""


def hull(echoes: list[Located]) -> Extent:
    ends = [end for each in echoes for end in each.stretch()]
    return min(ends), max(ends)


def strongest(echoes: list[Located]) -> Located:
    return max(echoes, key=lambda each: each.echo.level)


@dataclass(frozen=True, eq=False)
class Heard:
    """The echoes of one S-parameter, at their distances from the antenna."""

    scan: SarScan
    reading: Reading
    antenna: list[Located]
    scene: list[Located]
    room: list[Located]
    noise: float
    """The noise power of one frequency at one place."""

    @classmethod
    def of(
        cls, scan: SarScan, delay_s: float, reach_m: float | None, stated: Extent | None = None
    ) -> Self:
        """Echoes from within `reach_m` are the antenna's, and those within `stated` the scene's."""
        reading = Reading(band := Band.of(scan), False, delay_s * scan.speed / 2)
        echoes, noise = _located(scan, reading, stated)
        if reach_m is None:
            flat = [each.range for each in echoes if each.echo.flat]
            own = [at for at in flat if -band.cell < at < FLANGE_REACH_M]
            reach_m = min(own, default=0.0) + band.cell
        reach_m = min(reach_m, stated[0]) if stated else reach_m
        antenna = [each for each in echoes if not each.reaches_beyond(reach_m, band)]
        others = [each for each in echoes if each not in antenna]
        heard = cls(scan, reading, antenna, others, [], noise)
        # The sidelobes of the antenna's echo would hide the faintest objects, and the noise.
        if others and (notch := heard.notch(hull(others), scan)):
            echoes, noise = _located(replace(scan, sweeps=notch(scan.sweeps[:])), reading, stated)
            others = [each for each in echoes if each.range > reach_m]
        scene = _within(others, stated) if stated else _less_the_room(others)
        room = [each for each in others if each not in scene]
        return replace(heard, scene=scene, room=room, noise=noise)

    @property
    def band(self) -> Band:
        return self.reading.band

    @property
    def noise_in_cell(self) -> float:
        return self.noise / self.band.count

    def notch(self, window: Extent, scan: SarScan) -> Notch | None:
        """For the sweeps of `scan`: the antenna's echoes, less any that fall near `window`."""
        period, guard = Band.of(scan).period, NOTCH_CELLS * self.band.cell
        near, depth = window[0] - guard, window[1] - window[0] + 2 * guard
        own = sorted(self.antenna, key=lambda each: -each.echo.level)
        clear = [
            each.range for each in own if each.echo.flat and (each.range - near) % period > depth
        ]
        apparent = [at + self.reading.cable for at in clear[:MOST_NOTCHES]]
        return Notch.at(apparent, scan.spatial_frequencies) if apparent else None

    def require_known_origin(self, delay_is_stated: bool) -> None:
        """So few places cannot be focused, so only the antenna's echo shows where range begins."""
        flat = [each for each in self.antenna + self.scene + self.room if each.echo.flat]
        if not flat or self.hears_antenna:
            return
        first = strongest(flat)
        mirrored = replace(self.reading, conjugate=True).first(first.echo.range)
        if mirrored < FLANGE_REACH_M and first.echo.level > strongest(self.echoes).echo.level / 2:
            raise InputError(
                "the antenna's own echo seems to come from behind it: correct the bench's delay, "
                "or if the phase grows with delay, name a calibration made with --conjugate"
            )
        changing = [each for each in self.scene + self.room if not each.echo.flat]
        behind = changing and strongest(changing).range > first.range + thresholds.GAP_M
        if behind and not delay_is_stated and not first.echo.room:
            raise InputError(
                f"the echo from {mm(first.range)} is the same at every place, as the antenna's own "
                "is behind its cables: state their delay in the bench "
                f"({2e9 * first.range / self.scan.speed:.2f} ns would put that echo at zero). "
                "If it is an object's, state the range under [scene]"
            )

    @property
    def echoes(self) -> list[Located]:
        return self.antenna + self.scene + self.room

    @property
    def hears_antenna(self) -> bool:
        return any(each.echo.flat and each.range > -self.band.cell for each in self.antenna)

    def stretches(self, faintest: float) -> list[Extent]:
        """Where echoes reach that power, at some place."""
        return [each.stretch(faintest) for each in self.echoes if each.echo.level >= faintest]

    def bearable_noise(self, positions: int) -> float:
        """The noise power in a range cell that an image from so many positions can bear.

        The picture's noise must stay under its dynamic range, even if the scene's echo is spread
        over every voxel of a plane. And a glint must not speak for the rest, so each group of
        echoes must stay clear of the noise at three places out of four.
        """
        if not self.scene:
            return 0.0
        scan, cell = self.scan, self.band.cell
        power = amplitudes(scan.sweeps[:]) ** 2
        levels = []
        for ends in joined([each.stretch() for each in self.scene], thresholds.GAP_M / 2):
            first, last = (
                round((at + self.reading.cable) / cell * SAMPLES_PER_CELL) for at in ends
            )
            levels.append(power.take(range(first, last + 1), axis=1, mode="wrap").max(axis=1))
        distance, voxels = max(strongest(self.scene).range, cell), 1.0
        for side in np.ptp(scan.antenna_box[:, 1:], axis=0):
            across = resolution(*scan.band_hz, side, distance, scan.permittivity).cross_range_m
            voxels *= max(side / across, 1)
        peak = np.mean(levels, axis=1).max() / min(voxels, positions)
        faintest = np.quantile(levels, 0.25, axis=1).min()
        return float(min(peak * thresholds.DYNAMIC_RANGE * positions, faintest / CLEAR_OF_NOISE))


def _located(scan: SarScan, reading: Reading, stated: Extent | None) -> tuple[list[Located], float]:
    profile, echoes = Profile.of(scan, reading.band), []
    # The sidelobes of a flat echo are flat too, and the first of them stand out of the floor.
    sidelobes = 10 * SIDELOBES * max((echo.level for echo in profile.echoes), default=0.0)
    for echo in (each for each in profile.echoes if not each.flat or each.level > sidelobes):
        at = reading.of(echo)
        if stated and stated[1] > reading.band.period and not (echo.flat and at < FLANGE_REACH_M):
            at = reading.unwrapped(echo.range, sum(stated) / 2)
        echoes.append(Located(echo, at, False))
    return echoes, profile.noise


def _within(echoes: list[Located], stated: Extent) -> list[Located]:
    return [each for each in echoes if stated[0] <= each.range <= stated[1]]


def _less_the_room(echoes: list[Located]) -> list[Located]:
    """What lies in front of the room's crowd of echoes, however faint, or else outshines it."""
    room = [each for each in echoes if each.echo.room]
    if not room or np.ptp(hull(room)) < thresholds.ROOM_DEPTH_M:
        return echoes
    front, level = hull(room)[0], strongest(room).echo.level * thresholds.ROOM_LEVEL
    return [each for each in echoes if each.range < front or each.echo.level > level]


def decibels(power: float) -> float:
    return 10 * math.log10(power)
