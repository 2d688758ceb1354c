"""Finds the depths at which a planar scan has its scene."""

import math

import numpy as np

from echobench.errors import InputError
from echobench.process.sar.aliases import true_alias
from echobench.process.sar.profile import FAINT, Profile
from echobench.process.sar.scan import Floats, Scan

SAMPLE_SIZES = 384, 6144
# Beside the strongest echo, the scene takes in faint ones close by and strong ones anywhere.
STRONG = 10 ** (-8 / 10)
# A group of echoes this many times deeper than the gaps that it may have is clutter.
SMEARED = 2.5


def find_depths(
    scan: Scan, box: Floats, delay_known: bool, expected: float | None = None
) -> tuple[float, float]:
    """The least and greatest distance of the scene from the aperture, over the (y, z) `box`."""
    for size in SAMPLE_SIZES:
        profile = Profile.of(scan, size, delay_known)
        if profile.echoes.any():
            near, far = true_ranges(scan, profile, *_scene(profile, expected), expected)
            sideways = _widest_gap(scan.positions_m[profile.rows, 1:], box)
            return math.sqrt(max(near**2 - sideways**2, (near / 2) ** 2)), far
        if size >= scan.sweeps.shape[0]:
            break
    raise InputError("no echo stands out from the noise and the antenna's own: give a range")


def true_ranges(
    scan: Scan, profile: Profile, near: float, far: float, expected: float | None = None
) -> tuple[float, float]:
    """Where the echoes are that the profile shows from `near` to `far`.

    That is the alias nearest to `expected`, or else the one that the scan shows: see `true_alias`.
    """
    inside, period = (near <= profile.ranges) & (profile.ranges <= far), profile.period
    strongest = float(profile.ranges[(profile.echoes * inside).argmax()])
    expected = expected or true_alias(scan, max(strongest % period, profile.cell), period)
    hidden = round((expected - strongest) / period) * period
    return max(near + hidden, profile.cell), far + hidden


def _scene(profile: Profile, expected: float | None) -> tuple[float, float]:
    """The slant ranges that hold the strong echoes and their faint neighbours, with a margin."""
    ranges, echoes = profile.ranges, profile.echoes
    if expected and not profile.at_antenna(expected):
        # Where cables flex, the mean sweep leaves some of the antenna's echo.
        echoes = np.where(profile.at_antenna(ranges), FAINT**2 * echoes, echoes)
    echoes = echoes / echoes.max()
    found = np.flatnonzero(echoes >= FAINT)
    groups = np.split(found, np.flatnonzero(np.diff(ranges[found]) > profile.close) + 1)
    strong = [group for group in groups if echoes[group].max() >= STRONG]
    # Clutter is smeared over range, so it counts only where nothing compact is as strong.
    compact = [group for group in strong if np.ptp(ranges[group]) < SMEARED * profile.close]
    kept = ranges[np.concatenate(compact or strong)]
    return float(kept[0]) - 2 * profile.cell, float(kept[-1]) + profile.cell


def _widest_gap(positions: Floats, box: Floats) -> float:
    """How far to the side of the nearest position a target in the box can be."""
    y, z = (np.linspace(low, high, 17)[:, None] for low, high in box)
    squares = (y - positions[:, 0])[:, None] ** 2 + (z - positions[:, 1]) ** 2
    return math.sqrt(squares.min(axis=-1).max())
