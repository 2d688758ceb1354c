"""Colours of materials, and the picture of a result."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.analysis.plots import picture
from echobench.analysis.result import Place, Result
from echobench.classify.dataset import UNKNOWN

_PALETTE = """
    #56b4e9 #7b5cc4 #f0e442 #39c6b4 #d1495b #2f6fd0 #e69f00 #f4a6d7
    #3aa655 #b9b2a3 #f7f3e8 #9c6b3c #a6d854 #ff7f50 #006d77 #b5179e
"""
COLOURS = _PALETTE.split()
UNKNOWN_COLOUR = "#2b2f36"
MOST_NAMED = 10
"""Of the largest surfaces, in a picture."""


def colour_of(number: int) -> str:
    return COLOURS[number % len(COLOURS)] if number >= 0 else UNKNOWN_COLOUR


def coloured(labels: NDArray[np.integer[Any]]) -> NDArray[np.uint8]:
    """(rows, columns, 3) for a map of class numbers."""
    table = [list(bytes.fromhex(colour_of(n)[1:])) for n in range(-1, int(labels.max()) + 1)]
    return np.array(table, np.uint8)[labels + 1]


def legend(result: Result) -> dict[str, str]:
    """The colour of each class that is on the map."""
    names = [*result.summary["classes"], UNKNOWN]
    return {names[n]: colour_of(n) for n in np.unique(result.arrays["materials"]).tolist()}


def edges(region: Place) -> tuple[float, float, float, float]:
    """Left, top, width and height, in a picture whose pixels are centred on whole numbers."""
    return region["left"] - 0.5, region["top"] - 0.5, region["width"], region["height"]


def save_result(result: Result, png: Path) -> None:
    with picture(result, png, (11, 8.2)) as figure:
        _draw(figure, result)


def _draw(figure: Any, result: Result) -> None:
    from matplotlib.patches import Patch, Rectangle

    arrays, summary = result.arrays, result.summary
    (top, left), (rows, columns) = summary["corner"], arrays["materials"].shape
    extent = left - 0.5, left + columns - 0.5, top + rows - 0.5, top - 0.5
    (depth, amplitude), (materials, history) = figure.subplots(2, 2)
    level = 20 * np.log10(np.maximum(arrays["amplitude"], 1))
    for axes, image, colours, title, unit in (
        (depth, arrays["distance_m"], "viridis", "Distance (white: no reading)", "m"),
        (amplitude, level, "gray", "Amplitude (red: saturated)", "dB over one count"),
    ):
        figure.colorbar(axes.imshow(image, colours, extent=extent), label=unit, shrink=0.9)
        axes.set(title=title, xlabel="column", ylabel="row")
    amplitude.set_facecolor("red")
    materials.imshow(coloured(arrays["materials"]), extent=extent, interpolation="nearest")
    materials.set(title="Materials (edges are unknown)", xlabel="column", ylabel="row")
    keys = [Patch(facecolor=c, edgecolor="grey", label=n) for n, c in legend(result).items()]
    region, *surfaces = result.objects
    left, top, width, height = edges(region)
    for axes in depth, amplitude, materials:
        box = axes.add_patch(Rectangle((left, top), width, height, fill=False, edgecolor="cyan"))
    box.set_label(f"region: {region.name('unnamed')}")
    (cross,) = depth.plot(*summary["pixel"][::-1], "+", color="red", label="plotted pixel")
    keys += [box, cross]
    figure.legend(handles=keys, loc="outside lower center", ncols=6, frameon=False, fontsize=9)
    for surface in surfaces[:MOST_NAMED] if summary["classes"] else ():
        left, top, width, height = edges(surface)
        middle = left + width / 2, top + height / 2
        tag = {"color": "white", "alpha": 0.7, "pad": 1}
        materials.text(*middle, surface.name(""), ha="center", va="center", fontsize=8, bbox=tag)
    frames = summary["first_frame"] + np.arange(len(arrays["history"]))
    history.plot(frames, 1000 * arrays["history"][:, 0], lw=0.8)
    title = "Pixel at row {}, column {}".format(*summary["pixel"])
    history.set(title=title, xlabel="frame", ylabel="distance (mm)")
