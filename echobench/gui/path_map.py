"""The path on the aperture, and how much of it is measured."""

from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtGui import QColor

from echobench.acquire.bench import AXES
from echobench.acquire.routes import Poses
from echobench.gui.plots import Picture
from echobench.gui.theme import THEME
from echobench.workflows.editing import axis_kind

MOST_CELLS, MOST_TURNS, SHADES = 320, 2000, 32
POINT = "point"
PIXELS_FOR_A_LINE = 4
"""In smaller cells the line would be a blot, and shading shows the order in its place."""


class Route:
    """Poses laid out for drawing. Any thread may make one.

    The first two axes that move go across and up. With fewer, the point's number goes across.
    """

    def __init__(self, poses: Poses) -> None:
        moving = [name for name, length in zip(AXES, np.ptp(poses, axis=0), strict=True) if length]
        self.axes = moving[:2] if len(moving) > 1 else [POINT, *moving, ""][:2]
        self.moves = bool(moving)
        columns = dict(zip(AXES, poses.T, strict=True))
        columns |= {POINT: np.arange(len(poses), dtype=float), "": np.zeros(len(poses))}
        self.units = [axis_kind(n).shown_in[-1] if n in AXES else "" for n in self.axes]
        pairs = list(zip(self.axes, self.units, strict=True))
        self.labels = [f"{name} ({unit})" if unit else name for name, unit in pairs]
        self.sizes = [axis_kind(name).units.get(unit, 1) for name, unit in pairs]
        self.places = np.column_stack([columns[name] for name in self.axes]) / self.sizes
        (self.x, across), (self.y, up) = map(_cells, self.places.T)
        self._cell = across * len(self.y) + up
        self.planned = self.count(slice(None))
        self.earliness = np.zeros(self.planned.shape)
        self.earliness.flat[self._cell] = np.linspace(1, 0, len(poses))
        legs = np.diff(self.places[: 100 * MOST_TURNS], axis=0)
        turns = np.flatnonzero(np.abs(np.diff(legs, axis=0)).sum(axis=1) > 1e-6) + 1
        self.line = self.places[[0, *turns, len(legs)][:MOST_TURNS]]

    def count(self, points: NDArray[np.bool_] | slice) -> NDArray[np.intp]:
        shape = len(self.x), len(self.y)
        return np.bincount(self._cell[points], minlength=shape[0] * shape[1]).reshape(shape)


def _cells(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The centres of cells along one axis, and the cell of each value."""
    distinct = np.unique(values.round(6))
    length = distinct[-1] - distinct[0]
    pitch = max(np.diff(distinct).min(initial=length or 1), length / MOST_CELLS)
    cells = np.rint((values - distinct[0]) / pitch).astype(np.intp)
    return distinct[0] + pitch * np.arange(cells.max() + 1), cells


class PathMap(Picture):
    def __init__(self) -> None:
        self._route: Route | None = None
        self._done: NDArray[np.bool_] | None = None
        super().__init__("Planned path", "y (mm)", "z (mm)", square=True, bar=False)
        self.line = pg.PlotCurveItem()
        self.start = pg.ScatterPlotItem(size=8, pen=None)
        self.here = pg.ScatterPlotItem(size=13, symbol="+", pen=None)
        for each in self.line, self.start, self.here:
            self.item.addItem(each, ignoreBounds=True)
        self.item.vb.setDefaultPadding(0.04)
        self.item.vb.sigTransformChanged.connect(self._fit_line)
        self.setToolTip("The dot is the first point, and the cross is where the axes stand.")

    def show_route(self, route: Route, done: NDArray[np.bool_] | None = None) -> None:
        """With `done` it shows a run's coverage; without, a plan."""
        if route is not self._route:
            self.set_labels(*route.labels)
            self.item.showAxis("left", route.moves)
            self.item.setAspectLocked(route.units == ["mm", "mm"])
            self.item.enableAutoRange()
            self.start.setVisible(route.moves)
            self.here.hide()
            self.start.setData(pos=route.places[:1])
            self.line.setData(*(route.line if route.moves else route.line[:0]).T)
        self._route, self._done = route, done
        self._paint()

    def show_position(self, position: Mapping[str, float]) -> None:
        known = (route := self._route) and position.keys() >= set(route.axes)
        if route and known:
            at = np.array([position[name] for name in route.axes]) / route.sizes
            self.here.setData(pos=[at])
        self.here.setVisible(bool(known))

    def show_point(self, index: int) -> None:
        if self._route:
            self.here.setData(pos=self._route.places[index : index + 1])
            self.here.show()

    def restyle(self) -> None:
        super().restyle()
        self._paint()

    def _fit_line(self) -> None:
        if route := self._route:
            pitch = float(route.y[1] - route.y[0]) if len(route.y) > 1 else np.inf
            low, high = self.item.vb.viewRange()[1]
            self.line.setVisible(pitch * self.item.vb.height() >= PIXELS_FOR_A_LINE * (high - low))

    def _paint(self) -> None:
        if not (route := self._route):
            return
        colours, done = THEME.colours, self._done
        share = route.earliness * 0.35
        if done is not None:
            share = route.count(done) / np.maximum(route.planned, 1)
        waiting, measured = np.array([QColor(c).getRgb() for c in (colours.line, colours.accent)])
        shades = np.linspace(waiting, measured, SHADES + 1).astype(np.uint8)
        levels = np.where(route.planned, 1 + np.ceil(share * SHADES).astype(np.intp), 0)
        self.draw(np.vstack([np.zeros(4, np.uint8), shades])[levels], route.x, route.y)
        self.line.setPen(colours.accent if done is None else colours.text)
        self._fit_line()
        self.start.setBrush(colours.good)
        self.here.setBrush(colours.warning)
        title = "Planned path" if route.moves else "No axis moves"
        self.title.setText(title if done is None else f"Coverage {100 * done.sum() // len(done)}%")
