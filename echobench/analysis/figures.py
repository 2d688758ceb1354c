"""Figures for a paper: a stated width, axes in mm, and one dB reference for all panels."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from echobench.errors import InputError
from echobench.files import printable
from echobench.model import Length, Level, Model
from echobench.process.gaps import pitch_of, with_gaps_filled
from echobench.process.sar.volume import Volume

Box = list[float]
"""Left, right, bottom and top, in mm."""
MAX_PANELS = 26
INCH_M = 0.0254
GAP_COLOUR = "#c8d0d8"
"""Between separate slabs, where nothing was imaged. It must not pass for a quiet region."""


class FigureSettings(Model):
    """How a figure for a paper is drawn."""

    width: Length = Field(0.085, ge=0.03, le=1)
    """Of the whole figure, as it will be printed."""
    dynamic_range: Level = Field(35.0, gt=0, le=200)
    """How far below the brightest pixel of all panels the colours reach."""
    titles: tuple[str, ...] = ()
    """One for each panel."""
    slices: tuple[Length, ...] = ()
    """A panel for the plane at each x, in place of the projection."""
    view: Literal["front", "top", "side"] = "front"
    """Project along x, z or y."""
    columns: int | None = Field(None, ge=1)
    """How many panels stand in a row."""
    colours: str = "inferno"
    """The name of a Matplotlib colour map."""
    font_size: float = Field(8, ge=4, le=40)
    """In points."""
    dpi: int = Field(600, ge=50, le=1200)


def draw_panels(volumes: Sequence[Volume], path: Path, kind: str, settings: FigureSettings) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    panels = [panel for volume in volumes for panel in panels_of(volume, settings)]
    if len(panels) > MAX_PANELS:
        raise InputError(f"a figure has at most {MAX_PANELS} panels, not {len(panels)}")
    if settings.titles and len(settings.titles) != len(panels):
        raise InputError(f"there are {len(panels)} panels and {len(settings.titles)} titles")
    if settings.colours not in mpl.colormaps:
        raise InputError(f"{settings.colours!r} is not a colour map: try inferno, viridis or gray")
    width = settings.width / INCH_M
    columns = min(settings.columns or max(1, int(width / 1.4)), len(panels))
    rows = math.ceil(len(panels) / columns)
    reference = max(np.nanmax(plane) for plane, *_ in panels) or 1
    tallest = max((box[3] - box[2]) / (box[1] - box[0]) for _, box, *_ in panels)
    # Text stays text in SVG, and journals ask for TrueType fonts in PDF.
    style: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "text.parse_math": False}
    with mpl.rc_context(style | {"font.size": settings.font_size, "axes.linewidth": 0.6}):
        height = rows * (width / columns * min(max(tallest, 0.25), 3) + 0.7)
        figure = Figure(figsize=(width, height), layout="compressed")
        grid = figure.subplots(rows, columns, squeeze=False).ravel()
        for number, (plane, box, names, where) in enumerate(panels):
            level = 20 * np.log10(np.maximum(plane / reference, 1e-12))
            axes = grid[number]
            shown = show_levels(axes, level, box, settings, interpolation="none")
            letter = f"({chr(ord('a') + number)}) " * (len(panels) > 1)
            title = letter + (printable(settings.titles[number]) if settings.titles else where)
            axes.set_title(title, loc="left", fontsize="medium")
            axes.set_xlabel(f"{names[0]} (mm)")
            axes.set_ylabel(f"{names[1]} (mm)" * (number % columns == 0))
        for spare in grid[len(panels) :]:
            spare.remove()
        figure.colorbar(shown, ax=list(grid[: len(panels)]), label="Level (dB)", aspect=25)
        # Equal scales leave blank space above and below, which is cut off. The width stays.
        for _ in range(2):
            figure.draw_without_rendering()
            figure.set_figheight(figure.get_tightbbox().height + 0.1)
        figure.savefig(path, format=kind, dpi=settings.dpi)


def show_levels(axes: Any, level_db: Any, box: Box, settings: FigureSettings, **look: Any) -> Any:
    import matplotlib as mpl

    colours = mpl.colormaps[settings.colours].with_extremes(bad=GAP_COLOUR)
    scale = {"vmin": -settings.dynamic_range, "vmax": 0}
    return axes.imshow(level_db.T, colours, origin="lower", extent=box, **scale, **look)


def panels_of(volume: Volume, settings: FigureSettings) -> list[tuple[Any, Box, str, str]]:
    """Each panel's amplitudes, its box, the names of its axes, and its default title.

    Amplitudes are NaN in the gaps between slabs.
    """
    if settings.slices:
        nearest = [volume.x_m[np.abs(volume.x_m - x).argmin()] for x in settings.slices]
        return [
            (volume.depth_slice(x), _box(volume, "yz"), "yz", f"x = {plane * 1e3:.4g} mm")
            for x, plane in zip(settings.slices, nearest, strict=True)
        ]
    view = settings.view
    if view == "front" and 1 in volume.image.shape[1:]:
        # A line scan has depth to show in place of its missing direction.
        view = "top" if volume.image.shape[2] == 1 else "side"
    along, names = {"front": (0, "yz"), "top": (2, "yx"), "side": (1, "xz")}[view]
    plane = volume.amplitude.max(axis=along)
    if "x" in names:
        plane, _ = with_gaps_filled(plane, volume.x_m, 0, pitch_of(volume.x_m))
    return [(plane.T if view == "top" else plane, _box(volume, names), names, "")]


def _box(volume: Volume, names: str) -> Box:
    edges = []
    for name in names:
        axis = 1e3 * getattr(volume, f"{name}_m")
        half = pitch_of(axis) / 2 if len(axis) > 1 else 0.5
        edges += [float(axis[0] - half), float(axis[-1] + half)]
    return edges
