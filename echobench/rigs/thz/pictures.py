"""Pictures of SAR images. Matplotlib is used without pyplot, so no window or thread matters."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echobench.acquire.runfile.reader import Run
from echobench.process.sar import Volume

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DYNAMIC_RANGE_DB = 35


def caption(run: Run, points_used: int | None = None) -> str:
    used = len(run.done()) if points_used is None else points_used
    share = f"{used:,}" if used == len(run) else f"{used:,} of {len(run):,}"
    origin = (
        "simulated" if run.simulated else "measured" if "plan" in run.attributes else "imported"
    )
    return f"{run.path.name}: {origin}, {share} points"


def projection_figure(volume: Volume, title: str) -> "Figure":
    """The maximum intensity projection, in dB below the peak, with y to the right and z up."""
    from matplotlib.figure import Figure

    plane, axes_m, labels = volume.projection(), [volume.y_m, volume.z_m], ["y", "z"]
    if 1 in plane.shape:
        # A line scan has depth to show in place of its missing direction.
        flat = int(plane.shape[1] == 1)
        plane = volume.amplitude.max(axis=1 + flat).T
        axes_m, labels = [axes_m[1 - flat], volume.x_m], [labels[1 - flat], "x"]
    relative = plane / (plane.max() or 1)
    level = 20 * np.log10(np.maximum(relative, 10 ** (-DYNAMIC_RANGE_DB / 20)))
    halves = [np.ptp(axis) / (2 * len(axis) - 2) if len(axis) > 1 else 5e-4 for axis in axes_m]
    (left, right), (bottom, top) = (
        (1e3 * (axis[0] - half), 1e3 * (axis[-1] + half))
        for axis, half in zip(axes_m, halves, strict=True)
    )
    figure = Figure(figsize=(7.5, 7), dpi=140, layout="compressed")
    axes = figure.subplots()
    shown = axes.imshow(
        level.T, origin="lower", extent=(left, right, bottom, top), cmap="inferno",
        vmin=-DYNAMIC_RANGE_DB, vmax=0, interpolation="bilinear",
    )  # fmt: skip
    axes.set(xlabel=f"{labels[0]} (mm)", ylabel=f"{labels[1]} (mm)")
    depths = f"x from {volume.x_m[0] * 1e3:.1f} to {volume.x_m[-1] * 1e3:.1f} mm"
    axes.set_title(f"{title}\n{depths}", fontsize=10, parse_math=False)
    figure.colorbar(shown, label="dB below the peak")
    return figure


def save_projection(volume: Volume, png: Path, title: str) -> None:
    projection_figure(volume, title).savefig(png, bbox_inches="tight")
