"""The image of a turntable scan, in the frame of the objects as they stand at 0 degrees."""

import math
from contextlib import suppress

import numpy as np

from echobench.errors import InputError
from echobench.process.numerics import Floats
from echobench.process.sar.corrections import corrected, windowed
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.framing import round_down, voxel_axes
from echobench.process.sar.reconstruction import focus
from echobench.process.sar.sampling import alias_free_radius, resolution
from echobench.process.sar.scan import Axes, SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.sar.volume import Volume
from echobench.process.turntable.frame import as_objects_see, in_object_frame
from echobench.process.turntable.sinogram import Sinogram, Unsettled, liveliest, rings_of


def choose_grid(scan: SarScan, angles_rad: Floats, found: Estimate) -> Estimate:
    """With a square about the axis that holds the echoes, wherever the settings leave it open."""
    settings, evidence = found.settings, found.evidence
    assert settings.axis
    x, y = settings.axis
    pitch = settings.range_pitch or settings.pitch or round_down(scan.wavelength / 6)
    reach = 0.0
    if not (settings.range and settings.y):
        reach = reach_of_echoes(corrected(scan, settings), angles_rad, settings) or 0.0
        if reach:
            evidence += (f"The echoes lie within {reach * 1e3:.0f} mm of the axis.",)
        elif not settings.range:
            raise InputError("the scan does not show how far out the objects reach: give a range")
    if settings.range:
        reach = max(reach, *(abs(end - x) for end in settings.range))

    evidence += _ghosts(scan, angles_rad, settings.axis, reach)

    def about(middle: float) -> tuple[float, float]:
        first, last = math.floor((middle - reach) / pitch), math.ceil((middle + reach) / pitch)
        return first * pitch, last * pitch

    heights = scan.middles_m[:, 2]
    grid = {
        "range": settings.range or about(x),
        "y": settings.y or about(y),
        "z": settings.z or (float(heights.min()), float(heights.max())),
        "range_pitch": pitch,
        "background": settings.background or "none",
    }
    return Estimate(settings.model_copy(update=grid), evidence)


def _ghosts(
    scan: SarScan, angles_rad: Floats, axis_m: tuple[float, float], reach_m: float
) -> tuple[str, ...]:
    """A sentence, if the directions from which the objects were seen are too few for their size."""
    seen_from = in_object_frame(scan.middles_m, angles_rad, axis_m)[:, :2] - axis_m
    gaps = np.diff(np.unique(np.arctan2(seen_from[:, 1], seen_from[:, 0]).round(5)))
    step = float(np.quantile(gaps, 0.9)) if len(gaps) else 0.0
    radius = alias_free_radius(step, scan.band_hz[1], scan.permittivity) if step else math.inf
    if reach_m <= radius:
        return ()
    return (
        f"Views {math.degrees(step):.2g} deg apart sample fully only what lies within "
        f"{radius * 1e3:.0f} mm of the axis: what shows farther out may be a ghost.",
    )


def volume_of(
    scan: SarScan, angles_rad: Floats, found: Estimate, weights: Floats | None = None
) -> Volume:
    """`found` comes from `choose_grid`, and `scan` has the antenna's places in the room."""
    settings = found.settings
    assert settings.axis
    axes, scan = _axes(scan, settings), windowed(corrected(scan, settings), settings, weights)
    angles = -angles_rad if settings.reverse_rotation else angles_rad
    image, method = focus(as_objects_see(scan, angles, settings.axis), axes, settings.method)
    return Volume(image, *axes, settings, method, evidence=found.evidence)


def _axes(scan: SarScan, settings: ImageSettings) -> Axes:
    """Without a stated pitch, y is as fine as x, and z only as fine as the aperture resolves."""
    if settings.pitch:
        return voxel_axes(settings)
    assert settings.axis
    assert settings.range_pitch
    distance = float(np.linalg.norm(scan.middles_m[:, :2] - settings.axis, axis=1).min())
    height = float(np.ptp(scan.middles_m[:, 2]))
    across = resolution(*scan.band_hz, height, distance, scan.permittivity).cross_range_m
    along_z = round_down(min(across, height) / 2) if height else settings.range_pitch
    x, y, _ = voxel_axes(settings.model_copy(update={"pitch": settings.range_pitch, "z": (0, 0)}))
    _, _, z = voxel_axes(settings.model_copy(update={"pitch": along_z}))
    return x, y, z


def reach_of_echoes(scan: SarScan, angles_rad: Floats, settings: ImageSettings) -> float | None:
    """How far from the axis the changing echoes lie. `scan` has been corrected."""
    assert settings.axis
    rings, reaches = rings_of(scan), []
    main = liveliest(scan, rings)
    for rows in main, *rings[:: 1 + len(rings) // 4]:
        distance = float(np.linalg.norm(scan.middles_m[rows[0], :2] - settings.axis))
        with suppress(Unsettled):
            sinogram = Sinogram.of(scan, angles_rad, rows)
            before = -sinogram.beyond(sinogram.near_m, distance)
            # From above or below, an echo seems farther than it is from the axis.
            behind = sinogram.beyond(sinogram.far_m, distance) if rows is main else 0.0
            reaches.append(min(max(before, behind) + 1.5 * sinogram.cell_m, 0.8 * distance))
    return max(reaches) if reaches and max(reaches) > 0 else None
