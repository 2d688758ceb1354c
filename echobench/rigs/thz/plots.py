"""The picture of a result."""

from pathlib import Path
from textwrap import fill

import numpy as np

from echobench import lettering
from echobench.analysis.projection import projection_figure
from echobench.analysis.result import Result
from echobench.model import Table
from echobench.process.sar.settings import ImageSettings
from echobench.process.sar.thresholds import DYNAMIC_RANGE_DB
from echobench.process.sar.volume import Volume

_ABOVE: Table = {"xytext": (0, 3), "textcoords": "offset points", "ha": "center", "va": "bottom"}
_BACKING = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1.5}
_TAG: Table = {"fontsize": 7, "bbox": _BACKING}


def save_result(result: Result, png: Path) -> None:
    """The projection, with each object's outline, number, label and range."""
    from matplotlib.figure import Figure

    if not (arrays := result.arrays):
        figure = Figure(figsize=(7.5, 2))
        lines = result.caption, *result.summary["notes"]
        figure.suptitle("\n".join(fill(line, 90) for line in lines), fontsize=10)
        lettering.save(figure, png)
        return
    x, y, z = (arrays[key] for key in ("x_m", "y_m", "z_m"))
    volume = Volume(arrays["amplitude"], x, y, z, ImageSettings(), "")
    plane = volume.projection()
    over_floor = 20 * np.log10((plane.max() + 1e-30) / (np.quantile(plane, 0.1) + 1e-30))
    title = result.caption + "\nlevelled sweeps" * result.summary["levelled"]
    figure = projection_figure(volume, title, float(np.clip(over_floor, 6, DYNAMIC_RANGE_DB)))
    axes = figure.axes[0]
    axes.set_autoscale_on(False)
    outlines = zip(result.objects, 1e3 * arrays["outlines_m"], strict=True)
    for number, (found, corners) in enumerate(outlines, 1):
        colour = "white" if found["label"] in (None, "unknown") else "springgreen"
        axes.fill(*corners.T, fill=False, color=colour, linewidth=1.2)
        name = f"{number} {found.name('')}".rstrip()
        text = f"{name}\nx = {found['x_m'] * 1e3:.1f} mm"
        top = corners[:, 0].mean(), min(corners[:, 1].max(), axes.get_ylim()[1])
        axes.annotate(text, top, color=colour, annotation_clip=False, **_ABOVE, **_TAG)
    lettering.save(figure, png, bbox_inches="tight")
