"""The picture of a sonar run: its last ping, its targets and their acoustic fingerprints."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from echobench.rigs.recognition import Result
from echobench.rigs.sonar.legends import fingerprint_axis, levels, name_of

MOST_FINGERPRINTS = 4


def save_picture(result: Result, png: Path) -> None:
    arrays, objects = result.arrays, result.objects
    prints = arrays.get("fingerprints_db", np.empty(0))[:MOST_FINGERPRINTS]
    figure = Figure(figsize=(11, 9 if len(prints) else 6), dpi=120, layout="constrained")
    title = "\n".join([result.caption, *result.summary.get("notes", ())])
    figure.suptitle(title, fontsize=10, parse_math=False)
    rows: Any = figure.subfigures(3 if len(prints) else 2)
    waveform, spectrogram = rows[0].subplots(1, 2)
    waveform.plot(1e3 * arrays["times_s"], arrays["recording_v"], linewidth=0.5)
    waveform.set(title="Last ping", xlabel="time (ms)", ylabel="microphone (V)", xmargin=0)
    times, frequencies = arrays["spectrogram_times_s"], arrays["spectrogram_frequencies_hz"]
    _show(
        spectrogram, arrays["spectrogram_db"], 1e3 * times, frequencies, "Spectrogram", "time (ms)"
    )

    correlation = rows[1].subplots()
    correlation.plot(arrays["ranges_m"], arrays["correlation_db"], linewidth=0.6)
    top, floor = arrays["correlation_db"].max() + 30, np.median(arrays["correlation_db"]) - 10
    correlation.set(
        title="Matched filter",
        xlabel="range (m)",
        ylabel="level (dB)",
        xmargin=0,
        ylim=(floor, top),
    )
    for row, number in enumerate(np.flatnonzero(np.isfinite(arrays["object_ranges_m"]))):
        range_m, height = arrays["object_ranges_m"][number], 0.93 - 0.08 * (row % 3)
        correlation.axvline(range_m, ymax=height + 0.05, color="C1", linewidth=0.8, zorder=0)
        correlation.text(
            range_m, height, f" {name_of(objects[number])}, {1e3 * range_m:.1f} mm", fontsize=9,
            transform=correlation.get_xaxis_transform(), parse_math=False,
        )  # fmt: skip

    if len(prints):
        label, columns = fingerprint_axis(arrays)
        panels = rows[2].subplots(1, len(prints), squeeze=False)[0]
        for panel, values, found in zip(panels, prints, objects, strict=False):
            frequencies, title = arrays["fingerprint_frequencies_hz"], name_of(found)
            _show(panel, values, columns, frequencies, f"Fingerprint: {title}", label)
    figure.savefig(png)


def _show(axes: Any, values: Any, x: Any, frequencies: Any, title: str, x_label: str) -> None:
    low, high = levels(values)
    half = np.ptp(x) / (2 * len(x) - 2) if len(x) > 1 else 0.5
    extent = x[0] - half, x[-1] + half, frequencies[0] / 1e3, frequencies[-1] / 1e3
    shown = axes.imshow(
        values.T, origin="lower", aspect="auto", extent=extent, cmap="inferno", vmin=low, vmax=high
    )
    axes.set(xlabel=x_label, ylabel="frequency (kHz)")
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.figure.colorbar(shown, label="dB")
