"""What each panel of a figure shows, of an image or of the data before focusing."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.analysis.figure_settings import FigureSettings, Slice
from echobench.errors import InputError
from echobench.process.gaps import pitch_of, with_gaps_filled
from echobench.process.numerics import Floats
from echobench.process.sar.volume import Volume

if TYPE_CHECKING:
    import xarray as xr

Box = list[float]
"""Left, right, bottom and top, in mm."""
# For each coordinate: its label, the factor from SI, and the name that crops and flips it.
_COORDINATES = {
    "x_m": ("x (mm)", 1e3, "x"),
    "y_m": ("y (mm)", 1e3, "y"),
    "z_m": ("z (mm)", 1e3, "z"),
    "range_m": ("range (mm)", 1e3, "x"),
    "rotation_rad": ("rotation (deg)", 180 / np.pi, ""),
    "frequency_hz": ("frequency (GHz)", 1e-9, ""),
    "point": ("point", 1, ""),
}
# For each quantity: the variable that holds it, and the factor to the unit that is shown.
_QUANTITIES = {
    "level": ("level_db", 1),
    "phase": ("phase_deg", 1),
    "delay": ("delay_s", 1e12),
    "range": ("peak_range_m", 1e3),
}


class Axis(NamedTuple):
    label: str
    values: Floats
    """The middle of each cell, in the label's unit."""
    flipped: bool = False


@dataclass(frozen=True)
class Panel:
    """A curve over one axis, or a map over two. For scattered points the two axes go in step."""

    values: NDArray[Any]
    """Amplitudes, if the quantity is "level". NaN where nothing was measured or imaged."""
    axes: tuple[Axis, ...]
    title: str = ""
    quantity: str = "level"
    origin: str = ""
    """Whether it is simulated, measured or imported."""
    unfocused: bool = False

    @property
    def is_to_scale(self) -> bool:
        """Whether a millimetre is as long along both axes. A thin strip is stretched instead."""
        if [axis.label[1:] for axis in self.axes] != [" (mm)"] * 2:
            return False
        narrow, wide = sorted(np.ptp(axis.values) for axis in self.axes)
        return bool(wide <= 8 * narrow)


def image_panels(volume: Volume, settings: FigureSettings, origin: str = "") -> list[Panel]:
    panels = []
    for plane, box, names, title in panels_of(volume, settings):
        axes = []
        for name, count, ends in zip(names, plane.shape, (box[:2], box[2:]), strict=True):
            edges = np.linspace(ends[0], ends[1], count + 1)
            flipped = name in (settings.flip or "")
            axes.append(Axis(f"{name} (mm)", (edges[1:] + edges[:-1]) / 2, flipped))
        if 1 in plane.shape:
            plane, axes = plane.ravel(), [max(axes, key=lambda axis: len(axis.values))]
        panels.append(Panel(plane, tuple(axes), title, origin=origin))
    return panels


def panels_of(volume: Volume, settings: FigureSettings) -> list[tuple[Any, Box, str, str]]:
    """Each plane's amplitudes, its box, the names of its axes, and its default title.

    Amplitudes are NaN in the gaps between slabs.
    """
    view = settings.view
    if volume.settings.axis and "view" not in settings.model_fields_set:
        view = "top"  # What was seen from all round has no front.
    if view == "front" and 1 in volume.image.shape[1:]:
        # A line scan has depth to show in place of its missing direction.
        view = "top" if volume.image.shape[2] == 1 else "side"
    axes = {name: getattr(volume, f"{name}_m") for name in "xyz"}
    crop = {name: _within(axis, getattr(settings, name), name) for name, axis in axes.items()}

    def plane(across: str, part: dict[str, slice], title: str) -> tuple[Any, Box, str, str]:
        names = {"x": "yz", "y": "xz", "z": "yx"}[across]
        values = volume.amplitude[tuple(part.values())].max(axis="xyz".index(across))
        if "x" in names:
            values, _ = with_gaps_filled(values, volume.x_m[part["x"]], 0, _pitch(volume.x_m))
        box = [edge for name in names for edge in _edges_mm(axes[name], part[name])]
        return values.T if names == "yx" else values, box, names, title

    planes = []
    for each in settings.slices:
        index = _nearest_plane(volume, each)
        title = f"{each.axis} = {axes[each.axis][index] * 1e3:z.4g} mm"
        if each.axis == "x":
            title += _depth_in_material(volume, float(volume.x_m[index]))
        planes.append(plane(each.axis, crop | {each.axis: slice(index, index + 1)}, title))
    return planes or [plane({"front": "x", "top": "z", "side": "y"}[view], crop, "")]


def _depth_in_material(volume: Volume, x_m: float) -> str:
    """Of the plane at that x, for its title. Under a tilted surface it is a span."""
    corners = [volume.depth_at(x_m, y, z) for y in volume.y_m[[0, -1]] for z in volume.z_m[[0, -1]]]
    depths = sorted(depth for depth in corners if depth is not None)
    if not depths or depths[-1] < 0:
        return ""
    ends = dict.fromkeys(f"{depth * 1e3:z.1f}" for depth in (depths[0], depths[-1]))
    return f", {' to '.join(ends)} mm deep"


def unfocused_panels(data: "xr.Dataset", settings: FigureSettings) -> list[Panel]:
    """Of what `sweep`, `range_profile`, `b_scan`, `c_scan` or `transmission` returned."""
    if "level_db" not in data or "origin" not in data.attrs:
        raise InputError("a figure takes the data of sweep, range_profile, b_scan or the like")
    names = [str(name) for name in data["level_db"].dims]
    scattered = data.attrs.get("scattered_over", "").split()
    for name in scattered or names:
        if (key := _COORDINATES[name][2]) and (extent := getattr(settings, key)):
            inside = _inside(data[name].values, extent, key)
            data = data.isel({data[name].dims[0]: inside})
    axes = []
    for name in scattered or names or ["point"]:
        label, factor, key = _COORDINATES[name]
        flipped = bool(key) and key in (settings.flip or "")
        # As in any radargram, depth goes down the page.
        downwards = name == "range_m" and len(names) == 2
        values = np.atleast_1d(data[name].values) if name in data.coords else np.zeros(1)
        axes.append(Axis(label, factor * values, flipped != downwards))
    panels = []
    for quantity in settings.show or data.attrs["shown"].split():
        variable, factor = _QUANTITIES[quantity]
        if variable not in data:
            held = [name for name, (each, _) in _QUANTITIES.items() if each in data]
            raise InputError(f"this {data.attrs['kind']} has no {quantity}: show {', '.join(held)}")
        values = factor * np.atleast_1d(data[variable].values)
        values = 10 ** (values / 20) if quantity == "level" else values
        title = data[variable].attrs["long_name"]
        panels.append(Panel(values, tuple(axes), title, quantity, data.attrs["origin"], True))
    return list(map(_as_curve_if_thin, panels))


def _as_curve_if_thin(panel: Panel) -> Panel:
    if panel.values.ndim < 2 or 1 not in panel.values.shape:
        return panel
    longer = max(panel.axes, key=lambda axis: len(axis.values))
    return replace(panel, values=panel.values.ravel(), axes=(longer,))


def _nearest_plane(volume: Volume, wanted: Slice) -> int:
    axis = getattr(volume, f"{wanted.axis}_m")
    distances = np.abs(axis - wanted.at)
    pitch = volume.settings.range_pitch if wanted.axis == "x" else volume.settings.pitch
    if distances.min() > (pitch or _pitch(axis)) + 1e-9:
        raise InputError(f"no plane at {wanted.at * 1e3:g} mm: {_reach(axis, wanted.axis)}")
    return int(distances.argmin())


def _within(axis: Floats, extent: tuple[float, float] | None, name: str) -> slice:
    inside = _inside(axis, extent, name) if extent else np.arange(len(axis))
    return slice(inside[0], inside[-1] + 1)


def _inside(values: Floats, extent: tuple[float, float], name: str) -> NDArray[np.intp]:
    low, high = sorted(extent)
    if not len(inside := np.flatnonzero((values >= low - 1e-9) & (values <= high + 1e-9))):
        asked = f"{low * 1e3:g} to {high * 1e3:g} mm"
        raise InputError(f"there is nothing to show from {asked}: {_reach(values, name)}")
    return inside


def _reach(values: Floats, name: str) -> str:
    return f"{name} runs from {values.min() * 1e3:.6g} to {values.max() * 1e3:.6g} mm"


def _pitch(axis: Floats) -> float:
    return pitch_of(axis) if len(axis) > 1 else 1e-3


def _edges_mm(axis: Floats, part: slice) -> tuple[float, float]:
    half = _pitch(axis) / 2
    return 1e3 * float(axis[part][0] - half), 1e3 * float(axis[part][-1] + half)
