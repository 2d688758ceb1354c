"""Chooses the voxel grid that the settings leave open."""

import math

import numpy as np

from echobench.errors import InputError
from echobench.process.gaps import slabs_of
from echobench.process.sar.sampling import resolution
from echobench.process.sar.scan import Axes, SarScan, coordinates, require_voxels_fit
from echobench.process.sar.settings import Extent, ImageSettings
from echobench.process.sar.volume import Volume

# However coarse the step, views out to here are kept: a horn's beam is narrower.
LEAST_WIDEST_ANGLE = math.radians(20)


def choose_grid(scan: SarScan, settings: ImageSettings) -> ImageSettings:
    """The settings with every extent, pitch and angle filled in. `estimate` gives the range."""
    box = [(float(low), float(high)) for low, high in scan.antenna_box.T]
    y, z = settings.y or box[1], settings.z or box[2]
    if scan.faces_scene:
        assert settings.range
        x, plane = settings.range, sum(box[0]) / 2
        nearest = min(abs(end - plane) for end in x)
        pitch, range_pitch = _pitches(scan, settings, nearest, x[1] - x[0])
    else:
        if not all([settings.y or y[0] < y[1], settings.z or z[0] < z[1]]):
            raise InputError("the scan's plane does not face along x: give the y and z extents")
        x = settings.range or box[0]
        pitch = settings.pitch or round_down(scan.wavelength / 8)
        range_pitch = settings.range_pitch or pitch
    chosen = {"range": x, "y": y, "z": z, "pitch": pitch, "range_pitch": range_pitch}
    return settings.model_copy(update=chosen | {"widest_angle": _widest_angle(scan, settings)})


def around_echoes(
    scan: SarScan, settings: ImageSettings, ranges: list[Extent], finest: float, faces: list[float]
) -> ImageSettings:
    """The settings with slabs that hold echoes from these ascending stretches of range.

    The pitches suit an echo at the range `finest`. `faces` are the ranges of flat echoes.
    """
    pitch, range_pitch = _pitches(scan, settings, finest, ranges[-1][1] - ranges[0][0])
    plane, aside = float(scan.antenna_box[:, 0].mean()), _widest_gap(scan, settings)
    slabs: list[Extent] = []
    for near, far in ranges:
        if not any(near <= face <= far for face in faces):
            # An echo from beside the nearest position is not as deep as it is far.
            near = math.sqrt(max(near**2 - aside**2, (near / 2) ** 2))
        near = math.ceil((plane + near) / range_pitch - (near > 2 * range_pitch)) * range_pitch
        far = math.ceil((plane + far) / range_pitch) * range_pitch
        slabs.append((near, max(near, far)))
    update = _as_settings(joined(slabs, 2 * range_pitch))
    return settings.model_copy(update=update | {"pitch": pitch, "range_pitch": range_pitch})


def widened(scan: SarScan, given: ImageSettings, volume: Volume) -> ImageSettings | None:
    """The settings of a volume that reaches further wherever its peak lies on an edge.

    None if it lies on none that `given` left open.
    """
    settings, peak = volume.settings, volume.peak()
    distance = abs(peak.x_m - float(scan.antenna_box[:, 0].mean()))
    update: dict[str, object] = {}
    aside = 0.0
    for axis, name in (1, "y"), (2, "z"):
        (low, high), side = getattr(settings, name), float(np.ptp(scan.antenna_box[:, axis]))
        # What lies further out shows as sidelobes, the brightest of them near the edge.
        lobe = resolution(*scan.band_hz, side, distance, scan.permittivity).cross_range_m
        on_edge = not low + lobe <= peak[axis] <= high - lobe
        if on_edge and 4 * lobe < side and settings.pitch and not getattr(given, name):
            more = settings.pitch * math.ceil(side / 2 / settings.pitch)
            # To both sides, since the peak may be a ghost of something beyond the other.
            update[name] = low - more, high + more
            aside = max(aside, (high - low - side) / 2 + more)
    # Where the band resolves little, a blurred background can outshine what is in focus.
    range_cell = resolution(*scan.band_hz, 0, 0, scan.permittivity).range_m
    if not given.range and 2 * range_cell < distance:
        # From beside the aperture, an echo is not as deep as it is far.
        shallower = distance - math.sqrt(max(distance**2 - aside**2, distance**2 / 4))
        update |= _deepened(volume, peak.x_m, shallower, distance)
    return settings.model_copy(update=update) if update else None


def _deepened(volume: Volume, peak: float, shallower: float, distance: float) -> dict[str, object]:
    """The peak's slab, reaching that much nearer than the peak, and past it if it is on an edge."""
    slabs = [(float(volume.x_m[s][0]), float(volume.x_m[s][-1])) for s in slabs_of(volume.x_m)]
    near, far = own = next(slab for slab in slabs if slab[0] <= peak <= slab[1])
    step = volume.settings.range_pitch or 0.0
    more = (far - near + step) / 2
    nearest = peak - max(shallower, min(more, distance / 3) if peak == near else 0)
    near -= step * max(math.ceil((near - nearest) / step), 0)
    far += step * math.ceil(more / step) * (peak == far)
    return {} if (near, far) == own else _as_settings(joined([*slabs, (near, far)], 2 * step))


def joined(stretches: list[Extent], gap: float) -> list[Extent]:
    """In order, and with those made one that are no more than `gap` apart."""
    slabs: list[Extent] = []
    for near, far in sorted(stretches):
        if slabs and near - slabs[-1][1] <= gap:
            slabs[-1] = slabs[-1][0], max(slabs[-1][1], far)
        else:
            slabs.append((near, far))
    return slabs


def _as_settings(slabs: list[Extent]) -> dict[str, object]:
    return {"range": (slabs[0][0], slabs[-1][1]), "slabs": tuple(slabs) if slabs[1:] else None}


def voxel_axes(settings: ImageSettings) -> Axes:
    """The axes of filled settings: from the start of each extent, for as many pitches as fit."""
    stated = [settings.range, settings.y, settings.z]
    pitches = np.array([settings.range_pitch, settings.pitch, settings.pitch])
    if not (all(stated) and all(pitches)):
        raise InputError("the settings leave the grid open: fill them in with resolve_settings")
    extents = coordinates("the volume", np.array(stated), (3, 2))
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


def _steps(scan: SarScan) -> list[float]:
    return [] if scan.receivers_m is not None else [step for step in scan.steps_m if step]


def _widest_angle(scan: SarScan, settings: ImageSettings) -> float:
    steps = _steps(scan)
    grating_lobe = math.asin(min(scan.wavelength / (2 * max(steps)), 1)) if steps else math.pi / 2
    return settings.widest_angle or max(grating_lobe, LEAST_WIDEST_ANGLE)


def _pitches(
    scan: SarScan, settings: ImageSettings, nearest: float, depth: float
) -> tuple[float, float]:
    """The voxel pitches across and along range, for a volume from `nearest` on. All in metres."""
    side = float(np.ptp(scan.antenna_box[:, 1:], axis=0).max())
    # An antenna's beam, not the edge of a wide aperture, limits the views that count.
    aperture = min(side, 2 * nearest * math.tan(_widest_angle(scan, settings) / 2))
    along, across = resolution(*scan.band_hz, aperture, nearest, scan.permittivity)
    pitch = settings.pitch or _pitch(min(_steps(scan), default=0), across, scan.wavelength)
    along *= math.sqrt(scan.permittivity / settings.permittivity)  # finer behind a surface
    # With a narrow band, it is the depth of focus that resolves range.
    depth_of_focus = 8 * across**2 / scan.wavelength
    fine = min(0.6 * along, depth_of_focus / 4, max(depth, scan.wavelength))
    return pitch, settings.range_pitch or round_down(fine)


def _widest_gap(scan: SarScan, settings: ImageSettings) -> float:
    """How far to the side of the nearest position a voxel can be."""
    positions, box = scan.positions_m[scan.sample(4096), 1:], scan.antenna_box.T
    extents = settings.y or box[1], settings.z or box[2]
    y, z = (np.linspace(low, high, 17)[:, None] for low, high in extents)
    squares = (y - positions[:, 0])[:, None] ** 2 + (z - positions[:, 1]) ** 2
    return math.sqrt(squares.min(axis=-1).max())


def _pitch(step: float, across: float, wavelength: float) -> float:
    """The scan's own step where that suits the resolution, or else a part or multiple of it."""
    if math.isinf(across):
        return step or round_down(wavelength)
    if not step:
        return round_down(across / 2)
    if step > across:
        return step / math.ceil(0.8 * step / across)
    return step * max(1, math.floor(across / (4 * step)))


def round_down(length: float) -> float:
    """The nearest of 1, 2, 2.5 and 5 times a power of ten that is no longer than `length`."""
    exponent = math.floor(math.log10(length))
    choices = [float(f"{digits}e{exponent}") for digits in (0.5, 1, 2, 2.5, 5)]
    return max(choice for choice in choices if choice <= length)
