"""How far away the axis truly is: which alias of its range is meant, and what cables add."""

import numpy as np

from echobench.errors import InputError
from echobench.process.sar.estimate.reading import mm
from echobench.process.sar.reconstruction import focus
from echobench.process.sar.scan import pick_rows
from echobench.process.turntable.frame import as_objects_see
from echobench.process.turntable.ring import Ring
from echobench.process.turntable.tracks import Tracks

SIGMAS, LEEWAY = 3.0, 0.007
"""A distance fits the tracks' bend within so many errors, each at least this share of itself."""
CLEAR_WIN = 6.0
"""In squared errors. It makes one alias twenty times as likely as another."""
CLEARLY_SHARPER, MOST_ROWS, MOST_ALIASES = 1.25, 1000, 16
REMEDY = "state --axis X Y, or give --pin with a scan of a thin pin off the table's centre"


def distance_and_delay(ring: Ring, tracks: Tracks) -> tuple[float, float, list[str]]:
    """The axis's true distance, the cables' delay, and what was chosen besides."""
    sinogram, stated = ring.sinogram, ring.settings.delay

    def misfit(distance_m: float) -> float:
        """In standard errors."""
        error = tracks.curvature_error + LEEWAY / distance_m
        return abs(tracks.curvature - 1 / distance_m) / error

    aliases = sorted(ring.aliases(tracks.range_m), key=misfit)
    fitting = [each for each in aliases if misfit(each) <= SIGMAS]
    if 1 < len(fitting) <= MOST_ALIASES and ring.knows_delay:
        fitting = _in_focus(ring, tracks, fitting)
    fitting = [each for each in fitting if misfit(each) ** 2 < misfit(fitting[0]) ** 2 + CLEAR_WIN]
    bent = mm(1 / tracks.curvature) if tracks.curvature > 0 else "the other side of the antenna"
    if ring.knows_delay and not fitting:
        where = f"at {mm(aliases[0])}" if aliases else "outside the stated range"
        raise InputError(
            f"by their range the turntable's axis is {where}, but the echoes' tracks bend as if it "
            f"were at {bent}: correct the delay, the range or the sign, or {REMEDY}"
        )
    if ring.knows_delay and len(fitting) > 1:
        near, far, *_ = sorted(fitting)
        raise InputError(
            f"this sweep's echoes repeat every {mm(sinogram.period_m)}, and the scan does not show "
            f"whether the turntable's axis is at {mm(near)} or {mm(far)}: give a range"
        )
    if stated is not None:
        return fitting[0], stated, []
    if ring.knows_delay:
        return fitting[0], 0.0, ["Delay: none, as the antenna's own echo lies within its reach."]
    if len(fitting) == 1 and (ring.settings.range or tracks.shows_distance):
        why = "their tracks' bend" if tracks.shows_distance else "the stated range"
        return fitting[0], 0.0, [f"Delay: none, as the echoes' range agrees with {why}."]
    if tracks.shows_distance:
        distance = 1 / tracks.curvature
        doubt_m = SIGMAS * tracks.curvature_error * distance**2
        why = f"where the tracks' bend shows it, give or take {mm(doubt_m)}"
    elif ring.stated_distance_m and misfit(ring.stated_distance_m) <= SIGMAS:
        distance, why = ring.stated_distance_m, "in the middle of the stated range"
    else:
        raise InputError(
            "the scan does not show whether cables add to the range of the turntable's axis: "
            'state their delay ("0 s" for none), or the range, or the axis'
        )
    delay = 2 * ((tracks.range_m - distance) % sinogram.period_m) / ring.scan.speed
    sentence = f"Delay: {delay * 1e9:.3f} ns, which puts the axis {why}. Every x shares that doubt."
    return distance, delay, [sentence]


def _in_focus(ring: Ring, tracks: Tracks, distances_m: list[float]) -> list[float]:
    """Those of the axis's distances at which the tracked points focus about as well as at any."""
    rows = np.flatnonzero(np.abs(ring.scan.middles_m - ring.antenna_m)[:, :2].max(axis=1) < 1e-6)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_ROWS])
    scan, heights = (
        ring.scan.subset(rows, pick_rows(ring.scan.sweeps, rows)),
        ring.scan.middles_m[:, 2],
    )
    beside = scan.wavelength * np.linspace(-0.5, 0.5, 9)
    z = np.linspace(heights.min(), heights.max(), 17 if np.ptp(heights) else 1)

    def sharpness(distance_m: float) -> float:
        axis = float(ring.antenna_m[0] + distance_m), float(ring.antenna_m[1])
        turned = as_objects_see(scan, ring.angles_rad[rows], axis)
        spots = ((x + beside, y + beside, z) for x, y in tracks.points_m[:4] + axis)
        return sum(float(np.abs(focus(turned, spot, "backprojection")[0]).max()) for spot in spots)

    peaks = {each: sharpness(each) for each in distances_m}
    return [each for each in distances_m if CLEARLY_SHARPER * peaks[each] > max(peaks.values())]
