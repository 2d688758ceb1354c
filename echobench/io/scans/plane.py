"""Which of a file's axes span the scan. Here x is range, but a gantry scans in x and y."""

import numpy as np

from echobench.errors import InputError
from echobench.process.numerics import Floats

STILL = 1e-3
"""An axis stands still if it moves by less than this share of the scan's size."""


def scan_plane(positions: Floats) -> str:
    """The two axes of (point, 3) positions that become y and z."""
    extents = np.ptp(positions, axis=0)
    still = extents <= STILL * extents.max()
    if still[0]:
        return "yz"
    plane = "xy" if still[2] or extents[2] <= extents[1] else "xz"
    across, depth = positions[:, ["xyz".index(axis) for axis in plane]], 3 - "xyz".index(plane[1])
    raster = still[1:].all() or _is_raster(across)
    if raster and still[depth]:
        return plane
    flat = extents[depth] < min(0.1 * extents.max(), extents[0])
    # A wavering line along y faces along x as it is, and a ring surrounds its scene.
    wavering = extents[0] < 0.1 * extents.max()
    if flat and (raster or not (wavering or _is_outline(across))):
        raise InputError(
            f"the positions spread over {plane[0]} and {plane[1]}, and hardly move along "
            f"{'xyz'[depth]}: give --plane {plane} if the antenna looks along {'xyz'[depth]}, "
            "or --plane yz to keep the axes as they are, with x as range"
        )
    return "yz"


def _is_raster(across: Floats) -> bool:
    """Whether (point, 2) positions fill most of a grid, allowing for an encoder's jitter."""
    cells = []
    for values in across.T:
        distinct = np.unique(values)
        gaps = np.diff(distinct)
        starts = distinct[1:][gaps > 0.3 * gaps.max(initial=0)]
        cells.append(np.searchsorted(starts, values, side="right"))
    columns, rows = (int(each.max()) + 1 for each in cells)
    return len(np.unique(cells[0] * rows + cells[1])) >= 0.7 * columns * rows


def _is_outline(across: Floats) -> bool:
    """Whether (point, 2) positions lie on a ring, an arc or a line, with none well inside it."""
    from scipy.spatial import ConvexHull

    some = across[np.random.default_rng(0).permutation(len(across))[:500]]
    if len(some) < 4:
        return True
    edges = ConvexHull(some, qhull_options="QJ").equations
    inside = -(some @ edges[:, :2].T + edges[:, 2]).max(axis=1)
    return bool(inside.max() < 0.05 * np.ptp(some, axis=0).max())
