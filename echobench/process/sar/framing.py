"""Chooses the voxel grid that the settings leave open."""

import math

import numpy as np

from echobench.errors import InputError
from echobench.process.sar.ranging import find_depths
from echobench.process.sar.sampling import resolution
from echobench.process.sar.scan import Axes, Scan, coordinates, require_voxels_fit
from echobench.process.sar.settings import ImageSettings

# However coarse the step, views out to here are kept: a horn's beam is narrower.
LEAST_WIDEST_ANGLE = math.radians(20)


def framed(scan: Scan, settings: ImageSettings, focus_m: float | None = None) -> ImageSettings:
    """The settings with every extent, pitch and angle filled in. The scene may be at `focus_m`."""
    box = [(float(low), float(high)) for low, high in scan.antenna_box.T]
    depth, *sides = (high - low for low, high in box)
    y, z = settings.y or box[1], settings.z or box[2]
    band = float(scan.frequencies_hz.min()), float(scan.frequencies_hz.max())
    wavelength = 2 * scan.speed / sum(band)
    steps = [] if scan.receivers_m is not None else [step for step in scan.steps_m if step]
    grating_lobe = math.asin(min(wavelength / (2 * max(steps)), 1)) if steps else math.pi / 2
    widest_angle = settings.widest_angle or max(grating_lobe, LEAST_WIDEST_ANGLE)

    if depth > 0.1 * max(sides) + wavelength:
        # Antennas that do not face a scene from one side surround it.
        if not all([settings.y or sides[0], settings.z or sides[1]]):
            raise InputError("the scan's plane does not face along x: give the y and z extents")
        x = settings.range or box[0]
        pitch = settings.pitch or _round_down(wavelength / 8)
        range_pitch = settings.range_pitch or pitch
    else:
        plane = sum(box[0]) / 2
        if not (found := settings.range):
            expected = None if focus_m is None else focus_m - plane
            near, far = find_depths(scan, np.array([y, z]), bool(settings.delay), expected)
            found = plane + near, plane + far
        nearest = min(abs(end - plane) for end in found)
        # An antenna's beam, not the edge of a wide aperture, limits the views that count.
        aperture = min(max(sides), 2 * nearest * math.tan(widest_angle / 2))
        along, across = resolution(*band, aperture, nearest, scan.permittivity)
        pitch = settings.pitch or _pitch(min(steps, default=0), across, wavelength)
        # With a narrow band, it is the depth of focus that resolves range.
        depth_of_focus = 8 * across**2 / wavelength
        fine = min(0.6 * along, depth_of_focus / 4, max(found[1] - found[0], wavelength))
        range_pitch = settings.range_pitch or _round_down(fine)
        x = settings.range or (
            math.floor(found[0] / range_pitch) * range_pitch,
            math.ceil(found[1] / range_pitch) * range_pitch,
        )
    chosen = {"range": x, "y": y, "z": z, "pitch": pitch, "range_pitch": range_pitch}
    return settings.model_copy(update=chosen | {"widest_angle": widest_angle})


def voxel_axes(settings: ImageSettings) -> Axes:
    """The axes of framed settings: from the start of each extent, for as many pitches as fit."""
    if not (
        settings.range and settings.y and settings.z and settings.pitch and settings.range_pitch
    ):
        raise InputError("the settings leave the grid open: fill them in with resolve_settings")
    extents = coordinates("the volume", [settings.range, settings.y, settings.z], (3, 2))
    pitches = np.array([settings.range_pitch, settings.pitch, settings.pitch])
    counts = np.floor((extents[:, 1] - extents[:, 0]) / pitches + 1e-3) + 1
    spans = [(0.0, counts[0] - 1)]
    if settings.slabs:
        ends = (np.array(settings.slabs) - extents[0, 0]) / pitches[0]
        firsts = np.ceil(ends[:, 0] - 1e-3).clip(min=0)
        lasts = np.floor(ends[:, 1] + 1e-3).clip(max=counts[0] - 1)
        spans = [(first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last]
        if not spans:
            raise InputError("no slab holds a plane of the range")
    require_voxels_fit(sum(last - first + 1 for first, last in spans), *counts[1:])
    planes = np.unique(np.concatenate([np.arange(first, last + 1) for first, last in spans]))
    y, z = (extents[i, 0] + pitches[i] * np.arange(counts[i]) for i in (1, 2))
    return extents[0, 0] + pitches[0] * planes, y, z


def _pitch(step: float, across: float, wavelength: float) -> float:
    """The scan's own step where that suits the resolution, or else a part or multiple of it."""
    if math.isinf(across):
        return step or _round_down(wavelength)
    if not step:
        return _round_down(across / 2)
    if step > across:
        return step / math.ceil(0.8 * step / across)
    return step * max(1, math.floor(across / (4 * step)))


def _round_down(length: float) -> float:
    """The nearest of 1, 2, 2.5 and 5 times a power of ten that is no longer than `length`."""
    exponent = math.floor(math.log10(length))
    return max(v for m in (0.5, 1, 2, 2.5, 5) if (v := float(f"{m}e{exponent}")) <= length)
