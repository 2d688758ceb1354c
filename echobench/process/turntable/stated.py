"""About an axis that is stated: the delay, sign and sense that bring the echoes into focus."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from echobench.process.numerics import Floats
from echobench.process.sar.corrections import corrected
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.estimate.reading import mm
from echobench.process.sar.reconstruction import focus
from echobench.process.sar.scan import SarScan, pick_rows
from echobench.process.sar.settings import ImageSettings
from echobench.process.turntable.distance import CLEARLY_SHARPER, MOST_ROWS, SIGMAS
from echobench.process.turntable.frame import as_objects_see
from echobench.process.turntable.imaging import reach_of_echoes
from echobench.process.turntable.ring import Ring
from echobench.process.turntable.sideways import level_distance, sense_shown
from echobench.process.turntable.sinogram import Unsettled, liveliest, rings_of
from echobench.process.turntable.tracks import Tracks, no_tracks, tracks_of_outline

MOST_VOXELS_ACROSS = 400
OTHER_SIGN = "Sign: conjugate, with which the echoes fit the axis."


def about_stated_axis(scan: SarScan, angles_rad: Floats, settings: ImageSettings) -> Estimate:
    """Of the signs and senses that focus about as well as any, the most usual."""
    rivals = [Estimate(settings)]
    if settings.conjugate is None:
        rivals.append(Estimate(settings.model_copy(update={"conjugate": True}), (OTHER_SIGN,)))
    if settings.delay is None:
        rivals = _with_delays(scan, angles_rad, rivals)
    may_show_sense = (
        settings.reverse_rotation is None and np.ptp(scan.middles_m[:, 1]) > scan.wavelength
    )
    if may_show_sense:
        rivals = [_with_sense(each, reverse) for reverse in (False, True) for each in rivals]
    sharp = _in_focus(scan, angles_rad, rivals)
    found, said = sharp[0], []
    if settings.delay is not None:
        misses = [(_miss(scan, angles_rad, each.settings), each) for each in sharp]
        # The near side of something round circles a place in front of the axis, but never behind.
        miss, found = min(misses, key=lambda each: each[0] > 0)
        said += [_misfit(miss)] * bool(miss)
    if len({each.settings.reverse_rotation for each in sharp}) > 1:
        found = _with_sense(found, None)
    elif may_show_sense:
        said.append(sense_shown(bool(found.settings.reverse_rotation)))
    return replace(found, evidence=(*found.evidence, *said))


def _with_sense(found: Estimate, reverse: bool | None) -> Estimate:
    return replace(found, settings=found.settings.model_copy(update={"reverse_rotation": reverse}))


def _miss(scan: SarScan, angles_rad: Floats, settings: ImageSettings) -> float:
    """How far behind the axis the echoes circle. Zero unless that is clearly so."""
    with suppress(Unsettled):
        ring = Ring.of(scan, angles_rad, settings)
        if tracks := ring.tracks():
            miss = _beyond_axis(ring, tracks)
            return miss if abs(miss) > ring.sinogram.cell_m / 2 else 0.0
    return 0.0


def _misfit(miss_m: float) -> str:
    if miss_m > 0:
        return (
            f"The echoes circle a place {mm(miss_m)} behind the axis. So the axis, the delay or "
            "the sign is wrong, and the image is blurred."
        )
    return (
        f"The echoes circle a place {mm(-miss_m)} in front of the axis, as those of something "
        "round of that radius do. If they are those of corners, the axis or the delay is wrong."
    )


def _with_delays(scan: SarScan, angles_rad: Floats, signs: list[Estimate]) -> list[Estimate]:
    """Those for which a delay can be found. That none is needed is no chance, so those go first."""
    found, doubts = [], []
    for each in signs:
        try:
            delayed = _delay_to_stated_axis(Ring.of(scan, angles_rad, each.settings))
            found.append(replace(delayed, evidence=each.evidence + delayed.evidence))
        except Unsettled as doubt:
            doubts.append(doubt)
    if not found or (doubts and found[0].settings.conjugate and found[0].settings.delay):
        raise doubts[0]
    return sorted(found, key=lambda each: bool(each.settings.delay))


def _distance_to_axis(ring: Ring) -> float:
    assert ring.settings.axis
    antennas = ring.scan.antennas_m[:, ring.sinogram.rows[0], :2]
    return float(np.linalg.norm(antennas - ring.settings.axis, axis=1).mean())


def _beyond_axis(ring: Ring, tracks: Tracks) -> float:
    """How much farther than the stated axis the tracks' middle lies."""
    distance = _distance_to_axis(ring)
    by_height = distance - level_distance(ring, tracks, distance)
    return ring.sinogram.beyond(tracks.range_m, distance) - by_height


def _delay_to_stated_axis(ring: Ring) -> Estimate:
    settings, sinogram, distance = ring.settings, ring.sinogram, _distance_to_axis(ring)
    delay, why = 0.0, "none, as the antenna's own echo lies within its reach"
    if not ring.hears_antenna:
        tracks = ring.tracks()
        if not (tracks and (len(tracks.points_m) > 1 or tracks.shows_distance)):
            tracks = tracks_of_outline(sinogram, distance)
        if not tracks:
            raise no_tracks(lone=False)
        cable = _beyond_axis(ring, tracks)
        why = "none, as the echoes circle the stated axis"
        if abs(cable) > max(SIGMAS * tracks.range_error_m, sinogram.cell_m / 8):
            # A small shortfall is the stated axis's, or a corner's rounding, and no long cable.
            cable = cable if abs(cable) < distance / 10 else cable % sinogram.period_m
            delay = 2 * cable / ring.scan.speed
            why = f"{delay * 1e9:.3f} ns, which makes the echoes circle the stated axis"
    return Estimate(settings.model_copy(update={"delay": delay}), (f"Delay: {why}.",))


def _in_focus(scan: SarScan, angles_rad: Floats, rivals: list[Estimate]) -> list[Estimate]:
    """Less the rivals that give a clearly duller image than another does."""
    reaches = (
        reach_of_echoes(corrected(scan, each.settings), angles_rad, each.settings)
        for each in rivals
    )
    if len(rivals) == 1 or not (reach := min(filter(None, reaches), default=None)):
        return rivals
    heights = scan.middles_m[:, 2]
    z = heights[liveliest(scan, rings_of(scan))[:1]]
    rows = np.flatnonzero(np.abs(heights - z) < scan.wavelength / 16)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])
    sweeps = pick_rows(scan.sweeps, rows)
    changing = scan.subset(rows, sweeps - sweeps.mean(axis=0))
    across = np.arange(-reach, reach, max(scan.wavelength / 6, 2 * reach / MOST_VOXELS_ACROSS))

    def peak(rival: Estimate) -> float:
        settings = rival.settings
        assert settings.axis
        angles = -angles_rad[rows] if settings.reverse_rotation else angles_rad[rows]
        turned = as_objects_see(corrected(changing, settings), angles, settings.axis)
        x, y = settings.axis
        return float(np.abs(focus(turned, (x + across, y + across, z), "backprojection")[0]).max())

    peaks = list(map(peak, rivals))
    return [r for r, p in zip(rivals, peaks, strict=True) if CLEARLY_SHARPER * p >= max(peaks)]
