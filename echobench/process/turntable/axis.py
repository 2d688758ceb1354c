"""Settles what the settings leave open of a turntable scan: its axis, delay, sign and sense.

The tracks of corners and pins show at what range the axis appears. Their bend shows how far away it
truly is, and so the cables' delay. An antenna that also moves along y shows the axis's bearing and
which way the table turns. What is stated is taken as it is, and what stays in doubt is refused.
"""

import math

import numpy as np

from echobench.errors import InputError
from echobench.process.numerics import Floats
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.turntable.distance import REMEDY, SIGMAS, distance_and_delay
from echobench.process.turntable.ring import Ring
from echobench.process.turntable.sideways import find_bearing, level_distance, sense_shown
from echobench.process.turntable.sinogram import Unsettled
from echobench.process.turntable.stated import about_stated_axis
from echobench.process.turntable.tracks import Tracks, no_tracks, tracks_of_outline

USUAL_SENSE = (
    "Sense: a growing angle is taken to turn the objects from +x towards +y. This scan cannot "
    "show it: if the table turns the other way, the image is mirrored, and --reverse-rotation "
    "puts it right."
)


def locate_axis(
    scan: SarScan, angles_rad: Floats, settings: ImageSettings, is_pin: bool = False
) -> Estimate:
    """The settings with `axis`, `reverse_rotation`, `delay` and `conjugate` filled in.

    `scan` holds the sweeps as measured, and the antenna's places in the room. `is_pin` says that a
    lone echo is that of a point, and not of the near side of something round.
    """
    try:
        if settings.axis:
            found = about_stated_axis(scan, angles_rad, settings)
        else:
            found = _from_echoes(Ring.of(scan, angles_rad, settings), is_pin)
    except Unsettled as doubt:
        if settings.axis:
            raise InputError(
                f'the scan does not show the cables\' delay, as {doubt}: state it ("0 s" for none)'
            ) from None
        raise InputError(f"the turntable's axis is not found, as {doubt}: {REMEDY}") from None
    filled = found.settings
    sense = (USUAL_SENSE,) * (filled.reverse_rotation is None)
    flags = {"conjugate": bool(filled.conjugate), "reverse_rotation": bool(filled.reverse_rotation)}
    return Estimate(filled.model_copy(update=flags), found.evidence + sense)


def _from_echoes(ring: Ring, is_pin: bool) -> Estimate:
    tracks = ring.tracks()
    if tracks and ring.settings.conjugate is None and tracks.bends_backwards:
        other_sign = ring.settings.model_copy(update={"conjugate": True})
        found = _from_echoes(Ring.of(ring.measured, ring.angles_rad, other_sign), is_pin)
        sign = "Sign: conjugate, as the echoes' tracks bend the other way."
        return Estimate(found.settings, (sign, *found.evidence))
    lone = bool(tracks and len(tracks.points_m) == 1 and not (is_pin or _is_thin(ring, tracks)))
    if lone or not tracks:
        tracks = tracks_of_outline(ring.sinogram, _rough_distance(ring, lone))
    if not tracks:
        raise no_tracks(lone)
    distance, delay, said = distance_and_delay(ring, tracks)
    bearing = find_bearing(ring, tracks, distance)
    distance = level_distance(ring, tracks, distance)
    # With a receiver beside the transmitter, half the path is a little longer than the distance.
    spread = np.ptp(ring.scan.antennas_m[:, ring.sinogram.rows[0]], axis=0)
    distance = math.sqrt(max(distance**2 - spread @ spread / 4, 0))
    heading = bearing.angle_rad if bearing else 0.0
    x, y = ring.antenna_m[:2] + distance * np.array([math.cos(heading), math.sin(heading)])
    count, settings = len(tracks.points_m), ring.settings
    where = (
        f"Axis: x = {x * 1e3:z.2f} mm, y = {y * 1e3:z.2f} mm. The echoes of {count} sharp "
        f"{'point' if count == 1 else 'points'} circle it to within {tracks.misfit_m * 1e3:.2f} "
        f"mm, at {tracks.heard:.0%} of the angles. Rounded corners would put it farther, by their "
        "radius."
    )
    if not bearing:
        where += (
            " Its y is taken to be the antenna's: another y would only turn and shift the image."
        )
    evidence, reverse = [where, *said], settings.reverse_rotation
    if bearing and bearing.reverse is not None and reverse is None:
        reverse = bearing.reverse
        evidence.append(sense_shown(reverse))
    update = {"axis": (float(x), float(y)), "delay": delay, "reverse_rotation": reverse}
    return Estimate(settings.model_copy(update=update), tuple(evidence))


def _is_thin(ring: Ring, track: Tracks) -> bool:
    """A rod's near side is nearer, by the rod's radius, than the bend of its track shows."""
    if not track.shows_distance:
        return False
    distance = 1 / track.curvature
    doubt = SIGMAS * track.curvature_error * distance**2 + ring.sinogram.cell_m / 2
    beyond = ring.sinogram.beyond(track.range_m, distance)
    if ring.knows_delay:
        return abs(beyond) < doubt
    # Cables would make it seem farther. Only a rod makes it seem a little nearer.
    return not -distance / 4 < beyond < -doubt


def _rough_distance(ring: Ring, lone: bool) -> float:
    far_m = ring.sinogram.far_m
    aliases = ring.aliases((ring.sinogram.near_m + far_m) / 2) if ring.knows_delay else []
    if len(aliases) == 1:
        return aliases[0]
    if ring.stated_distance_m:
        return ring.stated_distance_m
    if lone:
        raise no_tracks(lone)
    raise Unsettled("no echo can be followed round the turn, and no --range says how far they are")
