"""The ToF rig's pane: distance, amplitude, the material map, and one pixel's history."""

import html
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QLabel

from echobench.acquire.plan import Plan
from echobench.analysis.result import Result
from echobench.gui.plots import MARK, Box, Curves, Picture, decibels
from echobench.gui.view import DOWN, RigView, split
from echobench.instruments.depth import INVALID, SATURATED
from echobench.rigs.tof.plan import Region, TofPlan
from echobench.rigs.tof.plots import coloured, edges, legend
from echobench.rigs.tof.settings import TofSettings
from echobench.workflows.tail import Points


class TofView(RigView):
    """Drag the region on the distance picture, and click any picture to pick a pixel."""

    columns = ("kind", "distance_m")
    settings = TofSettings

    def __init__(self) -> None:
        super().__init__()
        self.distance = Picture("Distance", "column", "row", "m", "viridis", square=True)
        self.amplitude = Picture("Amplitude", "column", "row", "dB", "CET-L1", square=True)
        self.materials = Picture("Materials", "column", "row", "", square=True, bar=False)
        self.key = QLabel(wordWrap=True, margin=6)
        layout = self.materials.layout()
        assert layout
        layout.addWidget(self.key)
        self.distance_history = Curves("Pixel", "frame", "distance (mm)")
        self.amplitude_history = Curves("Pixel", "frame", "amplitude")
        self._pixel_marks = []
        for picture in self.distance, self.amplitude, self.materials:
            picture.item.invertY()
            picture.clicked.connect(self._pick_pixel)
            self._pixel_marks.append(pg.ScatterPlotItem(symbol="+", size=13, pen=None, brush=MARK))
            picture.item.addItem(self._pixel_marks[-1], ignoreBounds=True)
        self.distance.region_dragged.connect(self._drag_region)
        histories = split(DOWN, [self.distance_history, self.amplitude_history])
        self.arrange([self.distance, self.amplitude], [self.materials, histories])
        self._shown: Region | None = None

    def show_plan(self, plan: Plan) -> None:
        if isinstance(plan, TofPlan):
            self._shown = self._shown or plan.frame
            self.distance.draw_region(*edges(plan.interest.model_dump()))

    def show_points(self, points: Points) -> None:
        assert isinstance(points.plan, TofPlan)
        self._shown = points.plan.stored
        distance, amplitude, flags = (
            points.latest(name)[-1].T for name in ("distance_mm", "amplitude", "flags")
        )
        metres = np.where(flags & INVALID, np.nan, distance / 1000)
        level = np.where(flags & SATURATED, np.nan, decibels(np.maximum(amplitude, 1)))
        self.distance.draw(metres, *self._axes(), _steady_range(metres, 0.25))
        self.amplitude.draw(level, *self._axes(), _steady_range(level, 10))
        saturated = np.mean(flags & SATURATED > 0)
        shutter_ms = points.latest("shutter_s")[-1] * 1000
        self.amplitude.title.setText(f"Amplitude at {shutter_ms:g} ms, {saturated:.1%} saturated")

    def show_result(self, result: Result) -> None:
        super().show_result(result)
        labels, summary = result.arrays["materials"], result.summary
        (top, left), (height, width) = summary["corner"], labels.shape
        self._shown = Region(top=top, left=left, height=height, width=width)
        self.materials.draw(coloured(labels.T), *self._axes())
        entries = (
            f'<span style="color:{colour}">■</span>&nbsp;{html.escape(name)}'
            for name, colour in legend(result).items()
        )
        self.key.setText(" &nbsp;".join(entries))
        row, column = summary["pixel"]
        for mark in self._pixel_marks:
            mark.setData([column], [row])
        history = result.arrays["history"]
        frames = summary["first_frame"] + np.arange(len(history))
        self.distance_history.draw(frames, 1000 * history[:, 0])
        self.amplitude_history.draw(frames, history[:, 1])
        for curves in self.distance_history, self.amplitude_history:
            curves.title.setText(f"Pixel at row {row}, column {column}")

    def select_object(self, index: int | None) -> None:
        objects, captions = self.result.objects if self.result else [], self.captions()
        shown = [n for n in dict.fromkeys((0, index)) if n is not None and n < len(objects)]
        boxes = [Box(*edges(objects[n]), captions[n]) for n in shown]
        self.materials.draw_boxes(boxes, None if index is None else len(boxes) - 1)

    def clear(self) -> None:
        super().clear()
        self.key.clear()

    def _axes(self) -> tuple[Any, Any]:
        assert self._shown
        rows, columns = self._shown.slices
        return np.r_[columns], np.r_[rows]

    def _drag_region(self, left: float, top: float, width: float, height: float) -> None:
        """It snaps to whole pixels, within the picture."""
        columns, rows = self._axes()
        x, y = (
            np.clip(np.rint([start + 0.5, start + length - 0.5]), axis[0], axis[-1]).astype(int)
            for start, length, axis in ((left, width, columns), (top, height, rows))
        )
        values = y.min(), x.min(), np.ptp(y) + 1, np.ptp(x) + 1
        region = dict(zip(Region.model_fields, map(int, values), strict=True))
        self.distance.draw_region(*edges(region))
        self.plan_edited.emit({"region": region})
        self.settings_edited.emit(region)

    def _pick_pixel(self, x: float, y: float) -> None:
        if self._shown:
            columns, rows = self._axes()
            if round(x) in columns and round(y) in rows:
                self.settings_edited.emit({"row": round(y), "column": round(x)})


def _steady_range(values: Any, step: float) -> tuple[float, float] | None:
    """In whole steps and without outliers, so that the colours do not flicker with the noise."""
    if not len(finite := values[np.isfinite(values)][::7]):
        return None
    low, high = np.percentile(finite, [1, 99]) / step
    return step * np.floor(low), step * (np.floor(high) + 1)
