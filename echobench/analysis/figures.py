"""Figures for a paper: a stated width, axes with units, and colours on a stated scale."""

import math
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.analysis.figure_settings import FigureSettings
from echobench.analysis.panels import Axis, Panel
from echobench.errors import InputError
from echobench.lettering import lettered
from echobench.process.numerics import Floats

MAX_PANELS = 26
INCH_M = 0.0254
GAP_COLOUR = "#c8d0d8"
"""Where nothing was measured or imaged. It must not pass for a quiet region."""
MOST_CELLS = 1000
"""Along one side of a map of levels. More are merged, so that no narrow echo is lost in print."""
FLOOR = 1e-12
_LOOKS = {
    "phase": ("Phase (deg)", "viridis"),
    "delay": ("Delay (ps)", "viridis"),
    "range": ("Range (mm)", "viridis"),
}


class Scale(NamedTuple):
    label: str
    low: float
    high: float
    colours: str


def draw_panels(
    panels: Sequence[Panel], path: Path, kind: str, settings: FigureSettings, heading: str = ""
) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    if len(panels) > MAX_PANELS:
        raise InputError(f"a figure has at most {MAX_PANELS} panels, not {len(panels)}")
    if settings.titles and len(settings.titles) != len(panels):
        raise InputError(f"there are {len(panels)} panels and {len(settings.titles)} titles")
    if settings.colours not in mpl.colormaps:
        raise InputError(f"{settings.colours!r} is not a colour map: try inferno, viridis or gray")
    shown = on_scales(panels, settings)
    maps = [scale for panel, (_, scale) in zip(panels, shown, strict=True) if len(panel.axes) == 2]
    one_bar = len(maps) == len(panels) and len(set(maps)) == 1
    width = settings.width / INCH_M
    fitting = int(width / (1.4 if one_bar else 2.6 if maps else 9))
    columns = min(settings.columns or max(1, fitting), len(panels))
    rows = math.ceil(len(panels) / columns)
    title_room = (width / columns - 0.7) * 72 / (0.58 * settings.font_size)
    origins = list(dict.fromkeys(panel.origin for panel in panels))
    with mpl.rc_context({"font.size": settings.font_size, "axes.linewidth": 0.6}):
        height = rows * (width / columns * min(max(*map(_shape, panels), 0.25), 3) + 0.7) + 0.5
        figure = Figure(figsize=(width, height), layout="compressed")
        grid = figure.subplots(rows, columns, squeeze=False).ravel()
        for number, (panel, (values, scale)) in enumerate(zip(panels, shown, strict=True)):
            axes = grid[number]
            drawn = draw_panel(axes, panel, values, scale)
            letter = f"({chr(ord('a') + number)}) " * (len(panels) > 1)
            title = letter + (settings.titles[number] if settings.titles else panel.title)
            if not settings.titles and len(title) > title_room:
                title = title.replace(", ", ",\n", 1)
            title += f"\n{panel.origin.capitalize()}" * (len(origins) > 1)
            axes.set_title(title, loc="left", fontsize="medium")
            if (
                one_bar
                and number % columns
                and panel.axes[1].label == panels[number - 1].axes[1].label
            ):
                axes.set_ylabel("")
            if drawn and not one_bar:
                figure.colorbar(drawn, cax=axes.inset_axes((1.04, 0, 0.04, 1)), label=scale.label)
        for spare in grid[len(panels) :]:
            spare.remove()
        if one_bar:
            figure.colorbar(drawn, ax=list(grid[: len(panels)]), label=scale.label, aspect=25)
        if heading := heading or origins[0].capitalize() * (len(origins) == 1):
            room = int(width * 72 / (0.58 * settings.font_size))
            heading = "\n".join(fill(line, room) for line in heading.splitlines())
            figure.suptitle(heading, x=0.01, ha="left", fontsize="medium", color="0.3")
        with lettered(figure):
            # Equal scales leave blank space above and below, which is cut off. The width stays.
            for _ in range(2):
                figure.draw_without_rendering()
                boxes = [each.get_tightbbox() for each in figure.axes]
                used = max(box.y1 for box in boxes if box) - min(box.y0 for box in boxes if box)
                above = sum(text.get_window_extent().height + 8 for text in figure.texts)
                figure.set_figheight((used + above) / figure.dpi + 0.1)
            figure.savefig(path, format=kind, dpi=settings.dpi)


def on_scales(panels: Sequence[Panel], settings: FigureSettings) -> list[tuple[Any, Scale]]:
    """Each panel's values as they are shown, and their scale."""
    shown = []
    for panel in panels:
        alike = [each for each in panels if each.quantity == panel.quantity]
        peers = alike if settings.scale == "common" else [panel]
        limits = np.array([_limits(each.values) for each in peers])
        low, high = float(limits[:, 0].min()), float(limits[:, 1].max())
        if panel.quantity == "level":
            shown.append(_levels(panel, low, high or 1.0, settings, len(peers) < len(alike)))
        else:
            label, colours = _LOOKS[panel.quantity]
            if panel.quantity == "phase" and not 0 < high - low < 90:
                low, high, colours = -180, 180, "hsv"  # It may wrap, so the colours do too.
            shown.append((panel.values, Scale(label, low, high, colours)))
    return shown


def draw_panel(axes: Any, panel: Panel, values: Any, scale: Scale, smooth: bool = False) -> Any:
    """Returns what a colour bar would explain, or None for a curve."""
    import matplotlib as mpl

    first, drawn = panel.axes[0], None
    colours = mpl.colormaps[scale.colours].with_extremes(bad=GAP_COLOUR)
    look = {"cmap": colours, "vmin": scale.low, "vmax": scale.high}
    if len(panel.axes) == 1:
        _draw_curve(axes, panel, values, scale)
    elif values.ndim == 1:
        size = np.clip(8000 / len(values), 1, 36)
        places = first.values, panel.axes[1].values
        drawn = axes.scatter(*places, size, values, linewidths=0, rasterized=True, **look)
        axes.set_facecolor(GAP_COLOUR)
    else:
        edges = [_edges(axis) for axis in panel.axes]
        if panel.quantity == "level" and panel.unfocused:
            values, edges = _merged(values, edges)
        if all(np.ptp(np.diff(each)) < 1e-3 * np.diff(each).min() for each in edges):
            box = [each[end] for each in edges for end in (0, -1)]
            kind = "bilinear" if smooth else "none"
            drawn = axes.imshow(values.T, origin="lower", extent=box, interpolation=kind, **look)
        else:
            drawn = axes.pcolormesh(*edges, values.T, rasterized=True, **look)
    axes.set(xlabel=first.label, ylabel=panel.axes[1].label if drawn else scale.label)
    if panel.is_to_scale:
        axes.set_aspect("equal")
    else:
        axes.set(aspect="auto", box_aspect=_shape(panel))
    for axis, drawn_axis in zip(panel.axes, (axes.xaxis, axes.yaxis), strict=False):
        drawn_axis.set_inverted(axis.flipped)
    return drawn


def _draw_curve(axes: Any, panel: Panel, values: Floats, scale: Scale) -> None:
    # A line would join the two sides of each wrap of the phase, and miss a point with no neighbour.
    wraps = panel.quantity == "phase" and scale.high - scale.low == 360
    dotted = wraps or len(values) < 100 or np.isnan(values).any()
    style = "." * bool(dotted) + "-" * (not wraps)
    axes.plot(panel.axes[0].values, values, style, linewidth=0.7, markersize=2)
    axes.grid(alpha=0.3)
    axes.set_xmargin(0.01)
    if scale.high > scale.low:
        margin = 0.04 * (scale.high - scale.low)
        axes.set_ylim(scale.low - margin, scale.high + margin)
    if wraps:
        axes.set_yticks(range(-180, 181, 90))


def _levels(
    panel: Panel, least: float, peak: float, settings: FigureSettings, own_peak: bool
) -> tuple[Any, Scale]:
    absolute = panel.unfocused if settings.absolute is None else settings.absolute
    reference = 1.0 if absolute else peak
    amplitudes, top = panel.values / reference, peak / reference
    # Images are relative as a rule, and the data before focusing absolute. Anything else is said.
    how = "" if absolute == panel.unfocused else "absolute" if absolute else "relative"
    how = "per panel" if own_peak and not absolute else how
    if settings.linear:
        label = "Amplitude" if absolute else f"Amplitude ({how or 'relative'})"
        return amplitudes, Scale(label, 0, top, settings.colours)
    high = 20 * math.log10(top)
    low = high - settings.dynamic_range
    if panel.unfocused and 0 < least < peak:
        # A transmission map may span only a decibel or two.
        low = max(low, 20 * math.log10(least / reference))
    levels = 20 * np.log10(np.maximum(amplitudes, FLOOR * top))
    return levels, Scale(f"Level (dB{how and ', '}{how})", low, high, settings.colours)


def _limits(values: NDArray[Any]) -> tuple[float, float]:
    known = values[np.isfinite(values)]
    return (known.min(), known.max()) if known.size else (0.0, 0.0)


def _shape(panel: Panel) -> float:
    """Its height over its width."""
    if not panel.is_to_scale:
        return 0.62 if len(panel.axes) == 2 else 0.36
    width, height = (np.ptp(axis.values) for axis in panel.axes)
    return float(height / width) if width else 1.0


def _edges(axis: Axis) -> Floats:
    centres = axis.values
    middles = (centres[1:] + centres[:-1]) / 2
    return np.hstack([2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]])


def _merged(levels: Any, edges: Sequence[Floats]) -> tuple[Any, list[Floats]]:
    """With the highest of each few neighbours in their place."""
    kept = []
    for dimension, each in enumerate(edges):
        starts = np.arange(0, len(each) - 1, math.ceil((len(each) - 1) / MOST_CELLS))
        levels = np.fmax.reduceat(levels, starts, dimension)
        kept.append(np.append(each[starts], each[-1]))
    return levels, kept
