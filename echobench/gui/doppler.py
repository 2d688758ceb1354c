"""The Doppler rig's pane: a scrolling spectrogram, the body's speed, and probability over time."""

from typing import Any

import numpy as np

from echobench.analysis.result import Result
from echobench.gui.plots import Box, Curves, Picture
from echobench.gui.view import RigView
from echobench.process.doppler import spectra
from echobench.rigs.doppler.plan import DopplerPlan
from echobench.rigs.doppler.plots import levels_db, shown_bins, speed_span
from echobench.rigs.doppler.settings import DopplerSettings
from echobench.workflows.tail import Points

LIVE_S = 15.0
COLUMNS = "start_s", "end_s", "speed_m/s"
TIME, SPEED = "recorded time (s)", "speed (m/s)"
TOWARDS, NO_SIGN = "Speed of the body, towards the radar", "Speed of the body, in either direction"


class DopplerView(RigView):
    """While recording, it scrolls. A finished run shows a minute, to zoom into."""

    history = 24
    settings = DopplerSettings
    columns: tuple[str, ...] = COLUMNS

    def __init__(self) -> None:
        super().__init__()
        self.spectrogram = Picture("Spectrogram, in dB over the noise", TIME, SPEED, bar=False)
        self.speed = Curves(TOWARDS, TIME, SPEED)
        self.chances = Curves("Probability, pooled along the track", TIME, "probability")
        self.chances.item.setYRange(-0.05, 1.05)
        for plot in self.spectrogram, self.speed, self.chances:
            plot.item.getAxis("left").setWidth(48)
        for plot in self.speed, self.chances:
            plot.item.setXLink(self.spectrogram.item)
        self.arrange([self.spectrogram], [self.speed], [self.chances], heights=[5, 2, 2])

    def show_points(self, points: Points) -> None:
        """Only readings that are not stored: a run's spectrogram comes with its analysis."""
        if points.indices is None and isinstance(points.plan, DopplerPlan):
            recording = points.plan.recording
            rate = spectra.working_rate(recording.sample_rate, recording.carrier)
            since = np.flatnonzero(points.rows["gap_s"] != 0).max(initial=0)
            iq = spectra.resample(points.rows["iq"][since:].ravel(), recording.sample_rate, rate)
            hop = max(round(rate / 60), 1)
            levels = spectra.spectrogram_db(iq, rate, hop)
            times = np.arange(-len(levels), 0) * hop / rate
            speeds = spectra.BINS * spectra.speed_per_bin(rate, recording.carrier)
            levels, speeds = shown_bins(levels, speeds, bool(iq.imag.any()))
            self._draw(levels, times, speeds, times[0])

    def show_result(self, result: Result) -> None:
        super().show_result(result)
        unsigned = any("direction" in found for found in result.objects)
        self.columns = COLUMNS + ("direction",) * unsigned
        arrays, growing = result.arrays, result.points_used < result.points_total
        times, at = arrays["column_s"], arrays["reading_s"]
        self._from_s = times[-1] - LIVE_S if growing else times[0]
        self._draw(arrays["spectrogram_db"], times, arrays["bin_speeds"], self._from_s)
        self.speed.draw(at, arrays["speed"])
        for name, pooled in zip(result.summary["classes"], arrays["pooled"].T, strict=True):
            self.chances.draw(at, pooled, name)

    def select_object(self, index: int | None) -> None:
        boxes, captions = {}, self.captions("track")
        for number, found in enumerate(self.result.objects if self.result else []):
            start = max(found.start_s, self._from_s)
            if start < found.end_s:
                low, high = self._speeds_shown
                box = start, low + 0.025 * (high - low), found.end_s - start, 0.875 * (high - low)
                boxes[number] = Box(*box, captions[number])
        selected = list(boxes).index(index) if index in boxes else None
        self.spectrogram.draw_boxes(list(boxes.values()), selected)

    def _draw(self, levels: Any, times: Any, speeds: Any, first_s: float) -> None:
        span, signed = speed_span(levels, speeds), speeds[0] < 0
        self._speeds_shown = -span if signed else 0.0, span
        self.speed.title.setText(TOWARDS if signed else NO_SIGN)
        self.spectrogram.draw(levels, times, speeds, levels_db(levels))
        self.spectrogram.item.setRange(
            xRange=(first_s, times[-1]), yRange=self._speeds_shown, padding=0
        )
