"""Plots for every rig's view. They follow the theme, and take values in the units they show."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSizePolicy, QWidget

from echobench.gui import widgets
from echobench.gui.theme import THEME

MARK, TAG_TEXT = "#5ee6ff", "#06121a"
"""Of marks on a picture, whose colour map is the same in both themes."""
Centres = ArrayLike | None
"""The evenly spaced centres of the pixels along an axis: by default, their numbers."""
Levels = tuple[float, float] | None
"""The ends of the colour scale: by default, the least and the greatest value."""


def decibels(amplitude: ArrayLike, reference: float = 1.0) -> NDArray[np.float32]:
    ratio = np.abs(np.asarray(amplitude)).astype(np.float32) / np.float32(reference or 1)
    levels: NDArray[np.float32] = 20 * np.log10(np.maximum(ratio, np.float32(1e-12)))
    return levels


class Plot(QWidget):
    """A titled pair of axes, with the cursor's read-out. `item` is pyqtgraph's PlotItem.

    Axis labels read like "range (mm)". Dragging pans, the wheel zooms, a double click resets.
    """

    clicked = Signal(float, float)

    def __init__(self, title: str, x_label: str, y_label: str) -> None:
        super().__init__()
        self.title = widgets.label(title, "caption")
        self.readout = widgets.readout(alignment=Qt.AlignmentFlag.AlignRight)
        self.canvas = pg.PlotWidget(enableMenu=False)
        self.item = self.canvas.getPlotItem()
        self.item.hideButtons()
        self.item.layout.setContentsMargins(2, 6, 10, 2)
        self._axis_items = [self.item.getAxis("bottom"), self.item.getAxis("left")]
        for axis in self._axis_items:
            # Before the axis has a label, or pyqtgraph keeps a factor of 1000 on its numbers.
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, maxTextLevel=1)
        self.set_labels(x_label, y_label)
        header = widgets.row(self.title, self.readout, margin=(10, 6, 10, 0), grows=1)
        layout = widgets.column(header, self.canvas, spacing=0, margin=(1, 1, 1, 3), grows=1)
        widgets.dress(self, layout)
        self.setMinimumSize(140, 110)
        self.canvas.scene().sigMouseMoved.connect(self._hover)
        self.canvas.scene().sigMouseClicked.connect(self._click)
        THEME.changed.connect(self.restyle)
        Plot.restyle(self)
        self._empty = False

    def set_labels(self, x_label: str, y_label: str) -> None:
        self._labels = x_label, y_label
        for side, text in ("bottom", x_label), ("left", y_label):
            self.item.getAxis(side).setLabel(html.escape(text))

    def clear(self) -> None:
        self.set_empty(True)

    def set_empty(self, empty: bool) -> None:
        """Axes with nothing on them show no numbers."""
        if empty != self._empty:
            self._empty = empty
            for side in "bottom", "left":
                self.item.getAxis(side).setTicks([[]] if empty else None)

    def restyle(self) -> None:
        self.canvas.setBackground(THEME.colours.panel)
        for axis in self._axis_items:
            axis.setPen(THEME.colours.line)
            axis.setTextPen(THEME.colours.muted)

    def describe(self, x: float, y: float) -> str:
        """The read-out at a place."""
        return "   ".join(map(_reading, self._labels, (x, y)))

    def _hover(self, place: QPointF) -> None:
        inside, at = self.item.vb.sceneBoundingRect().contains(place), self._at(place)
        self.readout.setText(self.describe(*at) if inside else "")

    def _click(self, event: Any) -> None:
        if event.double():
            self.item.enableAutoRange()
        elif self.item.vb.sceneBoundingRect().contains(event.scenePos()):
            self.clicked.emit(*self._at(event.scenePos()))

    def _at(self, place: QPointF) -> tuple[float, float]:
        point = self.item.vb.mapSceneToView(place)
        return point.x(), point.y()


class Curves(Plot):
    """Lines or dots. Each name keeps its colour; a name other than "" enters the legend."""

    def __init__(self, title: str, x_label: str, y_label: str, legend_aside: bool = False) -> None:
        super().__init__(title, x_label, y_label)
        self.curves: dict[str, Any] = {}
        self.item.showGrid(x=True, y=True, alpha=0.35)
        self._legend = self.item.legend = pg.LegendItem(verSpacing=-6)
        if legend_aside:
            self.item.layout.addItem(self._legend, 2, 3, Qt.AlignmentFlag.AlignTop)
            self._legend.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        else:
            self._legend.setParentItem(self.item.vb)
            self._legend.anchor((1, 0), (1, 0), (-4, 4))
        self.set_empty(True)
        self.restyle()

    def draw(self, x: ArrayLike, y: ArrayLike, name: str = "", dots: bool = False) -> None:
        if name not in self.curves:
            style = {"symbol": "o", "symbolSize": 8} if dots else {}
            curve = self.curves[name] = self.item.plot(name=html.escape(name) or None, **style)
            curve.setDownsampling(auto=not dots, method="peak")
            self.restyle()
        self.set_empty(False)
        self.curves[name].setData(np.asarray(x), np.asarray(y))

    def clear(self) -> None:
        while self.curves:
            self.item.removeItem(self.curves.popitem()[1])
        super().clear()

    def restyle(self) -> None:
        super().restyle()
        self._legend.setLabelTextColor(THEME.colours.text)
        for _, label in self._legend.items:
            label.setText(label.text)
        for number, curve in enumerate(self.curves.values()):
            # A wider pen would take Qt twenty times as long to draw.
            curve.setPen(None if curve.opts["symbol"] else pg.mkPen(THEME.trace(number)))
            curve.setSymbolBrush(THEME.trace(number))
            curve.setSymbolPen(None)


class Box(NamedTuple):
    left: float
    bottom: float
    width: float
    height: float
    label: str = ""
    turn: float = 0.0
    """About its centre, in radians from the first axis towards the second."""


class Picture(Plot):
    """An image on its axes, with a colour bar, labelled boxes and a region to drag."""

    region_dragged = Signal(float, float, float, float)
    """Left, bottom, width and height, once the mouse lets go."""

    def __init__(
        self,
        title: str,
        x_label: str,
        y_label: str,
        unit: str = "dB",
        colour_map: str = "inferno",
        square: bool = False,
        bar: bool = True,
    ) -> None:
        """`square` gives both axes one scale. For rows that count down, `item.invertY()`."""
        super().__init__(title, x_label, y_label)
        self.image, self._unit = pg.ImageItem(axisOrder="col-major"), unit
        self.item.addItem(self.image)
        self.item.setAspectLocked(square)
        self.item.vb.setDefaultPadding(0.0)
        self.bar = pg.ColorBarItem(colorMap=colour_map, width=10, interactive=False)
        self._axis_items += [self.bar.getAxis("left"), self.bar.getAxis("right")]
        self.bar.axis.setWidth(34)
        self.bar.getAxis("left").setLabel(html.escape(unit))
        self.bar.setImageItem(self.image, insert_in=self.item if bar else None)
        self._boxes: list[Any] = []
        self.region: Any = None
        self.set_empty(True)
        self.restyle()

    def draw(
        self, values: ArrayLike, x: Centres = None, y: Centres = None, levels: Levels = None
    ) -> None:
        """`values` are (x, y), with NaN for nothing, or (x, y, 3 or 4) in bytes of colour."""
        values = np.asarray(values)
        if values.ndim == 2 and levels is None:
            finite = values[np.isfinite(values)]
            levels = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
        low, high = levels or (0, 255)
        self.set_empty(False)
        self.image.setImage(values, autoLevels=False)
        self.bar.setLevels((low, high if high > low else low + 1))
        (left, width), (bottom, height) = map(_extent, (x, y), values.shape)
        self.image.setRect(QRectF(left, bottom, width, height))

    def draw_boxes(self, boxes: Sequence[Box], selected: int | None = None) -> None:
        while self._boxes:
            self.item.removeItem(self._boxes.pop())
        for number, (left, bottom, width, height, label, turn) in enumerate(boxes):
            colour = "white" if number == selected else MARK
            centre = complex(left + width / 2, bottom + height / 2)
            around = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) @ (width, 1j * height)
            corners = centre + around / 2 * np.exp(1j * turn)
            x, y = corners.real.copy(), corners.imag.copy()
            pen = pg.mkPen(colour, width=2 if number == selected else 1)
            tag = pg.TextItem(label, TAG_TEXT, anchor=(0, 1), fill=QColor(colour))
            tag.textItem.document().setDocumentMargin(1)
            tag.setPos(x.min(), y.min() if self.item.vb.yInverted() else y.max())
            tag.setVisible(bool(label))
            self._boxes += [pg.PlotCurveItem(x, y, pen=pen), tag]
        for each in self._boxes:
            self.item.addItem(each, ignoreBounds=True)

    def draw_region(self, left: float, bottom: float, width: float, height: float) -> None:
        """Show the region here. That does not count as dragging it."""
        if self.region is None:
            self.region = pg.RectROI((0, 0), (1, 1), pen=pg.mkPen(MARK, width=2))
            self.region.addScaleHandle((0, 0), (1, 1))
            self.region.sigRegionChangeFinished.connect(self._dragged)
            self.item.addItem(self.region, ignoreBounds=True)
        self.region.setPos((left, bottom), finish=False)
        self.region.setSize((width, height), finish=False)

    def clear(self) -> None:
        self.image.clear()
        self.draw_boxes([])
        super().clear()

    def set_empty(self, empty: bool) -> None:
        super().set_empty(empty)
        self.bar.setOpacity(0 if empty else 1)

    def describe(self, x: float, y: float) -> str:
        text, values = super().describe(x, y), self.image.image
        if values is not None and values.ndim == 2:
            pixel = self.image.mapFromParent(QPointF(x, y))
            if 0 <= pixel.x() < values.shape[0] and 0 <= pixel.y() < values.shape[1]:
                value = values[int(pixel.x()), int(pixel.y())]
                text += "" if np.isnan(value) else f"   {value:.3g} {self._unit}"
        return text

    def _dragged(self) -> None:
        self.region_dragged.emit(*self.region.pos(), *self.region.size())


def _extent(centres: Centres, count: int) -> tuple[float, float]:
    """The outer edge of the first pixel, and the length of all."""
    axis = np.arange(count) if centres is None else np.asarray(centres)
    pitch = float(axis[-1] - axis[0]) / (count - 1) if count > 1 else 1.0
    return float(axis[0]) - pitch / 2, pitch * count


def _reading(label: str, value: float) -> str:
    name, _, unit = label.partition(" (")
    return f"{name} {value:.5g} {unit.removesuffix(')')}".strip()
