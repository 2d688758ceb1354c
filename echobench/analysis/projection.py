"""Pictures of SAR images. Matplotlib is used without pyplot, so no window or thread matters."""

from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from echobench import lettering
from echobench.acquire.runfile.reader import Run
from echobench.analysis.figure_settings import FigureSettings
from echobench.analysis.figures import draw_panel, on_scales
from echobench.analysis.panels import image_panels
from echobench.files import printable
from echobench.process.gaps import slabs_of
from echobench.process.sar.thresholds import DYNAMIC_RANGE_DB
from echobench.process.sar.volume import Volume

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SLABS = 4


def origin_of(run: Run) -> str:
    return "simulated" if run.simulated else "measured" if "plan" in run.attributes else "imported"


def caption(run: Run, points_used: int | None = None, points_damaged: int = 0) -> str:
    used = len(run.done()) if points_used is None else points_used
    share = f"{used:,}" if used == len(run) else f"{used:,} of {len(run):,}"
    damage = f" ({points_damaged:,} are damaged)" if points_damaged else ""
    points = f"{share} point" + "s" * (len(run) > 1)
    return f"{printable(run.path.name)}: {origin_of(run)}, {points}{damage}"


def projection_figure(
    volume: Volume, title: str, range_db: float = DYNAMIC_RANGE_DB, flip: str = ""
) -> "Figure":
    """The maximum intensity projection, in dB below the peak, with y to the right and z up."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 7), dpi=140, layout="compressed")
    settings = FigureSettings(dynamic_range=range_db, flip=flip)
    if shown := _draw_projection(figure.subplots(), volume, title, settings):
        figure.colorbar(shown, label="dB below the peak")
    return figure


def _draw_projection(axes: Any, volume: Volume, title: str, settings: FigureSettings) -> Any:
    (panel,) = image_panels(volume, settings)
    ((level, scale),) = on_scales([panel], settings)
    slabs = (1e3 * volume.x_m[slab] for slab in slabs_of(volume.x_m))
    depths = fill(f"x from {', '.join(f'{x[0]:.1f} to {x[-1]:.1f}' for x in slabs)} mm", 80)
    if volume.settings.axis:
        x, y = (1e3 * at for at in volume.settings.axis)
        depths = f"from above, at 0 deg of the turntable about x = {x:z.1f}, y = {y:z.1f} mm"
    if isinstance(surface := volume.settings.surface, float):
        taken_out = ", taken out" * volume.settings.remove_surface
        depths += f"\npermittivity {volume.settings.permittivity:.4g} behind the surface at "
        depths += f"{surface * 1e3:.1f} mm{taken_out}"
    axes.set_title(f"{title}\n{depths}", fontsize=10)
    return draw_panel(axes, panel, np.maximum(level, scale.low), scale, smooth=True)


def slabs_figure(volume: Volume, title: str, flip: str = "") -> "Figure":
    """Under the whole, each of its brightest slabs alone, since one may outshine the others."""
    from matplotlib.figure import Figure

    slabs = volume.slabs()
    brightest = sorted(slabs, key=lambda slab: -slab.peak().amplitude)[:MOST_SLABS]
    slabs = [slab for slab in slabs if slab in brightest]
    shape = float(np.clip(len(volume.z_m) / len(volume.y_m), 0.5, 1.25))
    height = 2 + 7 * shape * (1 + 1 / len(slabs))
    figure = Figure(figsize=(9, height), dpi=110, layout="constrained")
    grid = figure.add_gridspec(2, len(slabs), height_ratios=(len(slabs), 1))
    settings = FigureSettings(dynamic_range=DYNAMIC_RANGE_DB, flip=flip)
    shown = _draw_projection(figure.add_subplot(grid[0, :]), volume, title, settings)
    for column, slab in enumerate(slabs):
        down = 20 * np.log10(volume.peak().amplitude / (slab.peak().amplitude or np.nan))
        name = f"{down:.0f} dB down" if down else "The brightest"
        _draw_projection(figure.add_subplot(grid[1, column]), slab, name, settings)
    if shown:
        figure.colorbar(shown, ax=figure.axes, label="dB below each panel's peak", shrink=0.6)
    return figure


def save_projection(volume: Volume, png: Path, title: str, flip: str = "") -> None:
    if len(volume.slabs()) > 1:
        figure = slabs_figure(volume, title, flip)
    else:
        figure = projection_figure(volume, title, flip=flip)
    lettering.save(figure, png, bbox_inches="tight")
