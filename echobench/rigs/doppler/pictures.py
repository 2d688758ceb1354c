"""A recording's tracks as a picture."""

from pathlib import Path
from typing import Any

import numpy as np

from echobench.rigs.doppler.showing import levels_db, speed_span
from echobench.rigs.recognition import Result
from echobench.rigs.results import name_of, picture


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
    spectra.set(ylabel="speed towards the radar (m/s)", ylim=(-span, span))
    for found in result.objects:
        if found["end_s"] > times[0] and found["start_s"] < times[-1]:
            start, tag = max(found["start_s"], times[0]), {"facecolor": "white", "linewidth": 0}
            spectra.plot([start, found["end_s"]], [0.97 * span] * 2, color="white", linewidth=3)
            spectra.text(start, 0.92 * span, name_of(found, "track"), va="top", bbox=tag)
    speed.plot(arrays["reading_s"], arrays["speed"], ".-")
    speed.set(ylabel="body's speed (m/s)")
    speed.grid(alpha=0.3)
    for axes in chances:
        for n, name in enumerate(classes):
            axes.plot(arrays["reading_s"], arrays["each"][:, n], ".", color=f"C{n}", alpha=0.4)
            axes.plot(arrays["reading_s"], arrays["pooled"][:, n], color=f"C{n}", label=f" {name}")
        axes.set(ylabel="probability", ylim=(-0.05, 1.05))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    [speed, *chances][-1].set(xlabel="recorded time (s)", xlim=(times[0], np.max(times) + 0.05))
