"""A 3-D image: its projection, three linked slices, and the profile along a line."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QGridLayout, QWidget

from echobench.gui.plots import MARK, Curves, Picture, decibels
from echobench.gui.widgets import STRETCH, button, column, label, row
from echobench.process.gaps import pitch_of, with_gaps_filled

X, Y, Z = range(3)
LABELS = "x (mm)", "y (mm)", "z (mm)"
PLANES = {X: (Y, Z), Y: (X, Z), Z: (Y, X)}
"""Across and up, for the slice at a fixed value of each axis."""
LEAST_SPAN_DB, MOST_SPAN_DB = 15, 40


class VolumeViewer(QWidget):
    """Levels are in dB below the strongest voxel inside the range gate."""

    crowded = Signal(bool)
    """Whether more than the projection is shown."""

    def __init__(self, *more_controls: QWidget) -> None:
        super().__init__()
        self._volume: NDArray[Any] | None = None
        self._axes: Sequence[NDArray[Any]] = ()
        self._gated, self._scaled, self._peak = False, False, 1.0
        self._along = X
        self.crossing: list[float] = []
        self.projection = Picture("Projection", "y (mm)", "z (mm)", square=True)
        self.slices = {
            axis: Picture("", LABELS[across], LABELS[up], square=axis == X, bar=False)
            for axis, (across, up) in PLANES.items()
        }
        self._hairs = {axis: self._add_hairs(axis) for axis in PLANES}
        self.profile = Curves("Line profile", "distance (mm)", "level (dB)")
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], pen=pg.mkPen(MARK, width=2))
        self.projection.item.addItem(self.line, ignoreBounds=True)
        self.near, self.far = (_number(" mm", -1e6, 1e6, 1) for _ in range(2))
        self.span = _number(" dB", 3, 120, 0)
        self.span.setValue(MOST_SPAN_DB)
        self.span.setToolTip("The span of the colour scale")
        toggle = partial(button, checkable=True)
        self.show_slices = toggle("Slices", self._lay_out, tip="Click a picture to move them")
        self.show_profile = toggle("Profile", self._place_line, tip="Drag the line or its ends")
        self.auto = button("Auto", self._reset, "link", "All ranges, and colours down to the noise")
        self._grid = QGridLayout()
        self._grid.setSpacing(6)
        gate = label("Range", "muted"), self.near, self.far
        scale = label(" Scale", "muted"), self.span, self.auto
        views = *more_controls, self.show_slices, self.show_profile
        controls = row(*gate, *scale, STRETCH, *views, spacing=4)
        self.setLayout(column(controls, self._grid, grows=1))
        for box in self.near, self.far:
            box.valueChanged.connect(self._gate_moved)
        self.span.valueChanged.connect(self._span_moved)
        self.line.sigRegionChanged.connect(self._draw_profile)
        self.projection.clicked.connect(self._cross_at_strongest)
        for axis, picture in self.slices.items():
            picture.clicked.connect(partial(self._cross, PLANES[axis]))
        self._lay_out()
        self.clear()

    def show_volume(
        self, amplitude: NDArray[Any], axes_mm: Sequence[NDArray[Any]], to_scale: bool = False
    ) -> None:
        """`amplitude` is shaped (x, y, z). A view from above is stretched, unless `to_scale`."""
        self._volume, self._axes = amplitude, axes_mm
        # A line scan has no extent in y or z, and is seen from that side.
        self._along = next((axis for axis in (Z, Y) if amplitude.shape[axis] == 1), X)
        self.projection.set_labels(*(LABELS[axis] for axis in PLANES[self._along]))
        self.projection.item.setAspectLocked(to_scale or self._along == X)
        for each in self.near, self.far, self.auto:
            each.setEnabled(True)
        for each in self.show_slices, self.show_profile:
            if each.isChecked() and self._along != X:
                each.setChecked(False)
                self._lay_out()
            each.setEnabled(self._along == X)
        self._draw()

    def clear(self) -> None:
        self._volume, self._gated, self.crossing = None, False, []
        self.show_profile.setChecked(False)
        for each in self.near, self.far, self.auto, self.show_profile:
            each.setEnabled(False)
        for box in self.near, self.far:
            _set_quietly(box, 0)
        for picture in self.projection, *self.slices.values():
            picture.clear()
            picture.item.enableAutoRange()
        self._lay_out()

    def _reset(self) -> None:
        self._gated = self._scaled = False
        self._draw()

    def _span_moved(self) -> None:
        self._scaled = True
        self._draw()

    def _gate_moved(self) -> None:
        self._gated = True
        self._draw()

    @property
    def _gate(self) -> slice:
        first, last = sorted(self._nearest(X, box.value()) for box in (self.near, self.far))
        return slice(first, last + 1)

    def _nearest(self, axis: int, value: float) -> int:
        return int(np.abs(self._axes[axis] - value).argmin())

    def _draw(self) -> None:
        if self._volume is None:
            return
        if not self._gated:
            _set_quietly(self.near, self._axes[X][0])
            _set_quietly(self.far, self._axes[X][-1])
        self._projected = self._volume[self._gate].max(axis=self._along)
        self._peak = float(self._projected.max())
        if not self._scaled:
            floor = float(decibels(np.quantile(self._projected[::3, ::3], 0.1), self._peak))
            _set_quietly(self.span, min(max(2 - floor, LEAST_SPAN_DB), MOST_SPAN_DB))
        self._paint(self.projection, self._projected, *PLANES[self._along])
        self._draw_slices()
        self._draw_profile()

    def _paint(self, picture: Picture, amplitude: NDArray[Any], across: int, up: int) -> None:
        axes = [self._axes[X][self._gate], *self._axes[1:]]
        levels, pitch = (-self.span.value(), 0.0), pitch_of(self._axes[X])
        values = decibels(amplitude.T if across > up else amplitude, self._peak)
        if X in (across, up):
            values, axes[X] = with_gaps_filled(values, axes[X], (across, up).index(X), pitch)
        picture.draw(values, axes[across], axes[up], levels)

    def _draw_slices(self) -> None:
        if self._volume is None or not self.show_slices.isChecked():
            return
        if not self.crossing:
            j, k = np.unravel_index(self._projected.argmax(), self._projected.shape)
            self._cross_at_strongest(self._axes[Y][j], self._axes[Z][k])
            return
        gate = self._gate
        for axis, (across, up) in PLANES.items():
            index = self._nearest(axis, self.crossing[axis])
            plane = (self._volume if axis == X else self._volume[gate]).take(index, axis)
            self._paint(self.slices[axis], plane, across, up)
            self.slices[axis].title.setText(f"{'xyz'[axis]} = {self._axes[axis][index]:.1f} mm")
            for hair, along in zip(self._hairs[axis], (across, up), strict=True):
                hair.setValue(self.crossing[along])

    def _cross(self, plane: tuple[int, int], across: float, up: float) -> None:
        if self.crossing:
            self.crossing[plane[0]], self.crossing[plane[1]] = across, up
            self._draw_slices()

    def _cross_at_strongest(self, y: float, z: float) -> None:
        if self._volume is not None and self._along == X:
            behind = self._volume[self._gate, self._nearest(Y, y), self._nearest(Z, z)]
            self.crossing = [float(self._axes[X][self._gate][behind.argmax()]), float(y), float(z)]
            self._draw_slices()

    def _add_hairs(self, axis: int) -> list[Any]:
        pen = pg.mkPen(MARK, style=Qt.PenStyle.DotLine)
        hairs = [pg.InfiniteLine(angle=angle, pen=pen, movable=True) for angle in (90, 0)]
        for hair in hairs:
            self.slices[axis].item.addItem(hair, ignoreBounds=True)
            hair.sigDragged.connect(lambda: self._cross(PLANES[axis], *(h.value() for h in hairs)))
        return hairs

    def _place_line(self) -> None:
        """Along y, through the strongest pixel."""
        y, z = self._axes[Y], self._axes[Z][self._projected.max(axis=0).argmax()]
        self.line.setPos((0, 0))
        for handle, share in zip(self.line.getHandles(), (0.05, 0.95), strict=True):
            self.line.movePoint(handle, (y[0] + share * (y[-1] - y[0]), z), finish=False)
        self._lay_out()

    def _draw_profile(self) -> None:
        if self._volume is None or not self.show_profile.isChecked():
            return
        start, end = [self.line.mapToParent(point).toTuple() for point in self.line.listPoints()]
        places = np.linspace(start, end, 2 * max(self._projected.shape))
        j, k = (
            np.interp(along, axis, np.arange(len(axis)), np.nan, np.nan).round()
            for along, axis in zip(places.T, self._axes[1:], strict=True)
        )
        inside = np.isfinite(j + k)
        amplitude = self._projected[j[inside].astype(int), k[inside].astype(int)]
        distances = np.linalg.norm(places - places[0], axis=1)[inside]
        self.profile.draw(distances, decibels(amplitude, self._peak))

    def _lay_out(self) -> None:
        sliced, profiled = self.show_slices.isChecked(), self.show_profile.isChecked()
        self._grid.addWidget(self.projection, 0, 0, 1, 1 if sliced else 2)
        self._grid.addWidget(self.profile, 2, 0, 1, 2)
        self.profile.setVisible(profiled)
        for axis, cell in {X: (1, 0), Y: (1, 1), Z: (0, 1)}.items():
            self._grid.addWidget(self.slices[axis], *cell)
            self.slices[axis].setVisible(sliced)
        for line, share in enumerate((3, 3 * sliced, (1 + sliced) * profiled)):
            self._grid.setRowStretch(line, share)
        for place in range(2):
            self._grid.setColumnStretch(place, 1)
        self.line.setVisible(profiled)
        self.crowded.emit(sliced or profiled)
        self._draw()


def _set_quietly(box: QDoubleSpinBox, value: float) -> None:
    """Not while someone is typing in it."""
    if not (box.hasFocus() and box.lineEdit().isModified()):
        with QSignalBlocker(box):
            box.setValue(value)


def _number(unit: str, low: float, high: float, decimals: int) -> QDoubleSpinBox:
    box = QDoubleSpinBox(suffix=unit, minimum=low, maximum=high, decimals=decimals)
    box.setKeyboardTracking(False)
    box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
    box.setFixedWidth(box.fontMetrics().horizontalAdvance("0" * (3 + 3 * decimals) + unit) + 12)
    return box
