"""An order of grid cells whose every pass covers the whole aperture, with no regular lattice."""

import numpy as np
from numpy.typing import NDArray

PASSES = (64, 32, 16, 4, 1)
"""When a pass ends, one cell in so many has been visited."""
STRIP_WIDTHS = (1.0, 1.3, 1.6, 2.0)
Cells = NDArray[np.intp]


def passes(mask: NDArray[np.bool_]) -> list[Cells]:
    """The (row, column) of each true cell of `mask`, by pass, in the order of travel.

    The grid is tiled with blocks of each size in PASSES, and every block has one cell at a random
    place in it, so that coverage is even and no grating lobe forms.
    """
    blocks = {size: _block(size, mask.shape) for size in PASSES}
    padded = -(-np.array(mask.shape) // blocks[PASSES[0]]) * blocks[PASSES[0]]
    lots = np.random.default_rng(0).permutation(padded.prod()).reshape(padded)
    waiting, routes, place = mask.copy(), [], np.zeros(2, np.intp)
    for size, (height, width) in blocks.items():
        tiles = lots.reshape(-1, height, padded[1] // width, width)
        drawn = (tiles == tiles.min(axis=(1, 3), keepdims=True)).reshape(padded)
        cells = np.argwhere(drawn[: mask.shape[0], : mask.shape[1]] & waiting)
        if len(cells):
            waiting[*cells.T] = False
            spacing = 1.0 if size == 1 else np.sqrt(mask.sum() / len(cells))
            routes.append(_route(cells, spacing, place))
            place = routes[-1][-1]
    return routes


def _block(size: int, shape: tuple[int, ...]) -> tuple[int, int]:
    """As square as the grid has room for. Each block is made of whole smaller ones."""
    height = width = 1
    while height * width < size:
        if height < shape[0] and (height < width or width >= shape[1]):
            height *= 2
        else:
            width *= 2
    return height, width


def _route(cells: Cells, spacing: float, start: Cells) -> Cells:
    """To and fro along strips of rows: the quickest of a few widths, from the nearer end."""

    def snake(width: int) -> Cells:
        strip = cells[:, 0] // width
        along = np.where(strip % 2, -cells[:, 1], cells[:, 1])
        across = np.where(cells[:, 1] % 2, -cells[:, 0], cells[:, 0])
        return cells[np.lexsort((across, along, strip))]

    def duration(route: Cells) -> float:
        # The axes move together, and a short move is all ramp.
        return float(np.sqrt(np.abs(np.diff(route, axis=0)).max(axis=1)).sum())

    route = min(map(snake, sorted({round(spacing * each) for each in STRIP_WIDTHS})), key=duration)
    first, last = np.abs(route[[0, -1]] - start).max(axis=1)
    return route if first <= last else route[::-1]
