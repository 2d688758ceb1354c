"""A recording's tracks as a picture, and the scales that the window shares with it."""

from pathlib import Path
from typing import Any

import numpy as np

from echobench.analysis.plots import picture
from echobench.analysis.result import Result
from echobench.classify.estimators import Matrix

NARROWEST_M_S = 4.0


def save_result(result: Result, png: Path) -> None:
    with picture(result, png, (12, 7)) as figure:
        _draw(figure, result)


def _draw(figure: Any, result: Result) -> None:
    arrays, classes = result.arrays, result.summary["classes"]
    rows = [3, 1, 1] if classes else [3, 1]
    spectra, speed, *chances = figure.subplots(len(rows), sharex=True, height_ratios=rows)
    times, speeds, shown = arrays["column_s"], arrays["bin_speeds"], arrays["spectrogram_db"]
    low, high = levels_db(shown)
    image = spectra.pcolormesh(times, speeds, shown.T, cmap="inferno", vmin=low, vmax=high)
    figure.colorbar(image, ax=spectra, label="dB over the noise", pad=0.01)
    span = speed_span(shown, speeds)
    signed = result.summary["signed"]
    way = "towards the radar" if signed else "in either direction"
    spectra.set(ylabel=f"speed {way} (m/s)", ylim=(-span if signed else 0, span))
    for found in result.objects:
        if found["end_s"] > times[0] and found["start_s"] < times[-1]:
            start, tag = max(found["start_s"], times[0]), {"facecolor": "white", "linewidth": 0}
            spectra.plot([start, found["end_s"]], [0.97 * span] * 2, color="white", linewidth=3)
            spectra.text(start, 0.92 * span, found.name("track"), va="top", bbox=tag)
    speed.plot(arrays["reading_s"], arrays["speed"], ".-")
    speed.set(ylabel="body's speed (m/s)" if signed else "|speed| (m/s)")
    speed.grid(alpha=0.3)
    for axes in chances:
        for n, name in enumerate(classes):
            axes.plot(arrays["reading_s"], arrays["each"][:, n], ".", color=f"C{n}", alpha=0.4)
            axes.plot(arrays["reading_s"], arrays["pooled"][:, n], color=f"C{n}", label=f" {name}")
        axes.set(ylabel="probability", ylim=(-0.05, 1.05))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    [speed, *chances][-1].set(xlabel="recorded time (s)", xlim=(times[0], np.max(times) + 0.05))


def shown_bins(spectrogram_db: Matrix, bin_speeds: Matrix, signed: bool) -> tuple[Matrix, Matrix]:
    """With one output, the negative half only mirrors the other."""
    shown = signed | (bin_speeds >= 0)
    return spectrogram_db[:, shown], bin_speeds[shown]


def levels_db(spectrogram_db: Matrix) -> tuple[float, float]:
    """From the noise up to the strong echoes, in steps so that the colours do not flicker."""
    seen = spectrogram_db[::3]
    strong = np.percentile(np.nan_to_num(seen), 99.5) if seen.size else 0
    return 0.0, max(20.0, 5 * float(np.ceil(strong / 5)))


def speed_span(spectrogram_db: Matrix, bin_speeds: Matrix) -> float:
    """The speed to each side that takes in the limbs, in steps of 2 m/s."""
    busy = (spectrogram_db > 12).sum(axis=0) > max(3, len(spectrogram_db) / 200)
    needed = 2 * np.ceil(np.abs(bin_speeds[busy]).max(initial=0) / 2 + 0.5)
    return float(min(max(needed, NARROWEST_M_S), bin_speeds[-1]))
