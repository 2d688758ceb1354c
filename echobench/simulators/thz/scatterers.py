"""Posed objects as the flat arrays that the echo kernel reads."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.thz.objects import parts_of, specimen_rng, truth_of
from echobench.simulators.thz.settings import SceneObject
from echobench.simulators.thz.shapes import MM, Array, Blind, Panel

EDGE_STEP_M = 0.5 * MM

_FRAME = [("origin", "f8", 3), ("x", "f8", 3), ("y", "f8", 3), ("z", "f8", 3)]
_SURFACE = [("radius", "f8"), ("reflection", "f8"), ("roughness", "f8"), ("slope", "f8")]
_SPANS = [("first_edge", "i8"), ("edges", "i8"), ("first_grain", "i8"), ("grains", "i8")]
PANEL = np.dtype([*_FRAME, *_SURFACE, *_SPANS])
BLIND = np.dtype([*_FRAME, ("half_width", "f8"), ("half_height", "f8"), ("transmission", "f8")])


class Scatterers(NamedTuple):
    panels: NDArray[np.void]
    blinds: NDArray[np.void]
    edges: Array
    """(4, n): the y and z of each short piece of outline on its panel, and its dy and dz."""
    grains: Array
    """(4, n): the y and z of each rough patch, sqrt(its area / pi), and its phase in cycles."""


def scatterers_of(items: Iterable[SceneObject]) -> Scatterers:
    panels, blinds = [], []
    edges, grains = [np.empty((4, 0))], [np.empty((4, 0))]
    edge_count = grain_count = 0
    for item in items:
        pose, rng = truth_of(item).axes, specimen_rng(item, "grain")
        for part in parts_of(item):
            frame = item.position + pose @ part.origin, *(pose @ part.axes).T
            if isinstance(part, Blind):
                blinds.append((*frame, part.width / 2, part.height / 2, part.transmission))
                continue
            finish, radius = part.finish, np.hypot(*part.outline.T).max(initial=0)
            roughness = finish.roughness if item.roughness is None else item.roughness
            counts = 0, 0
            if len(part.outline):
                starts, ends = _segments(part)
                edges.append(_edge_pieces(starts, ends))
                grains.append(_grains(starts, ends, part.grain, rng))
                counts = edges[-1].shape[1], grains[-1].shape[1]
            spans = edge_count, counts[0], grain_count, counts[1]
            panels.append((*frame, radius, finish.reflection, roughness, finish.slope, *spans))
            edge_count, grain_count = edge_count + counts[0], grain_count + counts[1]
    all_edges, all_grains = (np.ascontiguousarray(np.hstack(each)) for each in (edges, grains))
    return Scatterers(np.array(panels, PANEL), np.array(blinds, BLIND), all_edges, all_grains)


def _segments(panel: Panel) -> tuple[Array, Array]:
    """The starts and ends of its straight edges, with the surface on their left."""
    contours = [panel.outline, *(hole[::-1] for hole in panel.holes)]
    return np.vstack(contours), np.vstack([part for c in contours for part in (c[1:], c[:1])])


def _edge_pieces(starts: Array, ends: Array) -> Array:
    counts = np.ceil(np.hypot(*(ends - starts).T) / EDGE_STEP_M).astype(int).clip(1)
    steps = ((ends - starts) / counts[:, None]).repeat(counts, axis=0)
    index = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return np.hstack([starts.repeat(counts, axis=0) + (index[:, None] + 0.5) * steps, steps]).T


def _grains(starts: Array, ends: Array, pitch: float, rng: np.random.Generator) -> Array:
    """One patch near the middle of each grid cell. Random phases leave no grating lobes."""
    low, extent = starts.min(axis=0), np.ptp(starts, axis=0)
    columns, rows = np.ceil(extent / pitch).astype(int).clip(1)
    width, height = extent / (columns, rows)
    y, z = low[0] + (np.arange(columns) + 0.5) * width, low[1] + (np.arange(rows) + 0.5) * height
    # A cell is inside if an odd number of edges cross its row before it.
    row, edge = np.nonzero((starts[:, 1] > z[:, None]) != (ends[:, 1] > z[:, None]))
    (y0, z0), (y1, z1) = starts[edge].T, ends[edge].T
    crossings = np.zeros((rows, columns + 1), int)
    np.add.at(crossings, (row, np.searchsorted(y, y0 + (z[row] - z0) * (y1 - y0) / (z1 - z0))), 1)
    row, column = np.nonzero(crossings.cumsum(axis=1)[:, :-1] % 2)
    dy, dz, phase = rng.uniform(-0.5, 0.5, (3, len(row)))
    size = np.full(len(row), np.sqrt(width * height / np.pi))
    return np.array([y[column] + dy * width, z[row] + dz * height, size, phase])
