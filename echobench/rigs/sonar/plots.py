"""The picture of a sonar run: its last ping, its targets and their acoustic fingerprints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from echobench.analysis.plots import picture
from echobench.analysis.result import Result

MOST_FINGERPRINTS = 4
DYNAMIC_RANGE_DB = 60


def save_result(result: Result, png: Path) -> None:
    printed = "fingerprints_db" in result.arrays
    with picture(result, png, (11, 9 if printed else 6)) as figure:
        rows: Any = figure.subfigures(3 if printed else 2)
        _last_ping(rows[0], result)
        _matched_filter(rows[1].subplots(), result)
        if printed:
            _fingerprints(rows[2], result)


def _last_ping(row: Any, result: Result) -> None:
    arrays, (waveform, spectrogram) = result.arrays, row.subplots(1, 2)
    waveform.plot(1e3 * arrays["times_s"], arrays["recording_v"], linewidth=0.5)
    waveform.set(title="Last ping", xlabel="time (ms)", ylabel="microphone (V)", xmargin=0)
    times, frequencies = 1e3 * arrays["spectrogram_times_s"], arrays["spectrogram_frequencies_hz"]
    title = "Spectrogram of the last ping"
    _show(spectrogram, arrays["spectrogram_db"], times, frequencies, title, "time (ms)")


def _matched_filter(axes: Any, result: Result) -> None:
    level, ranges = result.arrays["correlation_db"], result.arrays["object_ranges_m"]
    axes.plot(result.arrays["ranges_m"], level, linewidth=0.6)
    title = "Matched filter of the last ping"
    if any(found["pings"] > 1 for found in result.objects):
        title += " (targets are from other pings too, and may have no peak here)"
    axes.set(title=title, xlabel="range (m)", ylabel="level (dB)", xmargin=0)
    axes.set_ylim(np.median(level) - 10, level.max() + 30)
    for row, number in enumerate(np.flatnonzero(np.isfinite(ranges))):
        range_m, height = ranges[number], 0.93 - 0.08 * (row % 3)
        text = f" {result.objects[number].name('echo')} at {1e3 * range_m:.1f} mm"
        axes.axvline(range_m, ymax=height + 0.05, color="C1", linewidth=0.8, zorder=0)
        axes.text(range_m, height, text, fontsize=9, transform=axes.get_xaxis_transform())


def _fingerprints(row: Any, result: Result) -> None:
    prints = result.arrays["fingerprints_db"][:MOST_FINGERPRINTS]
    frequencies = result.arrays["fingerprint_frequencies_hz"]
    label, columns = fingerprint_axis(result.arrays)
    panels = row.subplots(1, len(prints), squeeze=False)[0]
    for panel, values, found in zip(panels, prints, result.objects, strict=False):
        _show(panel, values, columns, frequencies, f"Fingerprint: {found.name('echo')}", label)


def _show(axes: Any, values: Any, x: Any, frequencies: Any, title: str, x_label: str) -> None:
    low, high = levels(values)
    half = np.ptp(x) / (2 * len(x) - 2) if len(x) > 1 else 0.5
    extent = x[0] - half, x[-1] + half, frequencies[0] / 1e3, frequencies[-1] / 1e3
    shown = axes.imshow(
        values.T, origin="lower", aspect="auto", extent=extent, cmap="inferno", vmin=low, vmax=high
    )
    axes.set(xlabel=x_label, ylabel="frequency (kHz)")
    axes.set_title(title, fontsize=10)
    axes.figure.colorbar(shown, label="dB")


def levels(decibels: Any) -> tuple[float, float]:
    top = float(np.nanmax(decibels))
    return top - DYNAMIC_RANGE_DB, top


def fingerprint_axis(arrays: Mapping[str, Any]) -> tuple[str, Any]:
    if "fingerprint_angles_deg" in arrays:
        return "rotation (deg)", arrays["fingerprint_angles_deg"]
    return "point", arrays["fingerprint_points"]
