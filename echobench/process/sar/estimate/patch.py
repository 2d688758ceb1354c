"""One echo over a small grid of the aperture: enough of a scan to try many distances quickly."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echobench.errors import InputError
from echobench.process.numerics import Complexes, Floats, Integers, phasor, slices
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.profile import Band
from echobench.process.sar.framing import LEAST_WIDEST_ANGLE
from echobench.process.sar.scan import SarScan, in_threads, pick_rows
from echobench.process.sar.settings import Extent

# These bound the cost: samples of the band, and cells along a side of the grid.
MOST_SAMPLES, FEWEST_SAMPLES = 20, 8
GRID_CELLS, SPARSE_CELLS, LINE_CELLS = 64, 128, 512
# An ellipse holds 0.79 of its rectangle.
FULL = 0.7


@dataclass(frozen=True)
class Patch:
    values: Complexes
    """Shaped (point, wavenumber), with `origin` taken off the range."""
    spatial_frequencies: Floats
    origin: float
    places: Floats
    """The y and z of each point, from the middle of the patch."""
    middle: Floats
    cells: Integers
    """The same, as indices of the grid."""
    steps: Floats
    """Of the grid, along y and z."""
    whole: bool
    """Whether it spans the aperture."""

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.cells.max(axis=0) + 1
        return int(rows), int(columns)

    @property
    def wavelength(self) -> float:
        return 2 / float(self.spatial_frequencies.mean())

    @property
    def length(self) -> float:
        return float(np.ptp(self.places, axis=0).max())

    @property
    def fill(self) -> float:
        return len(self.cells) / math.prod(self.shape)

    @property
    def sparse(self) -> bool:
        return self.fill < FULL

    def zones(self, distance: float) -> float:
        """How many Fresnel zones of a point so far away lie across the patch."""
        return self.length**2 / (self.wavelength * abs(distance))

    def depth_of_focus(self, distance: float) -> float:
        return depth_of_focus(distance, self.wavelength, self.length, self.steps.max())

    def depths(self, farthest: float) -> Floats:
        """Distances a third of the depth of focus apart, as far as focus means anything."""
        focusable = self.length**2 / (self.wavelength * thresholds.FEWEST_ZONES)
        depths = [self.wavelength]
        while depths[-1] < min(farthest, focusable, thresholds.FARTHEST_M):
            depths.append(depths[-1] + self.depth_of_focus(depths[-1]) / 3)
        return np.array(depths)

    def cells_within(self, y: Extent | None, z: Extent | None) -> tuple[slice, slice]:
        def along(axis: int, extent: Extent | None) -> slice:
            if not extent or self.shape[axis] == 1:
                return slice(None)
            places = self.middle[axis] + self.places[:, axis]
            inside = np.unique(self.cells[(extent[0] <= places) & (places <= extent[1]), axis])
            if len(inside) < 3:
                raise InputError(f"{'yz'[axis]} must cover three steps of the aperture")
            return slice(inside[0], inside[-1] + 1)

        return along(0, y), along(1, z)

    def without_background(self) -> Self:
        """The median leaves the surroundings of a small plate dark, as the mean would not."""
        background = np.median(self.values.view(np.float32), axis=0).view(np.complex64)
        return replace(self, values=self.values - background)

    def without_flex(self) -> Self:
        """Less the background, at whatever gain and phase it has at each point."""
        background = self.values.mean(axis=0)
        gains = self.values @ background.conj() / np.vdot(background, background)
        return replace(self, values=self.values - np.outer(gains, background))

    def gridded(self, values: Complexes, shape: tuple[int, ...]) -> Complexes:
        """(..., point) values as (..., y, z), with zeros where there is no point."""
        grid = np.zeros((*values.shape[:-1], *shape), np.complex64)
        grid[..., self.cells[:, 0], self.cells[:, 1]] = values
        return grid

    def strongest_range(
        self, spectra: Complexes, moved: float = 0.0, blurred: Complexes | None = None
    ) -> float:
        """The apparent range at which (wavenumber, pixel) spectra are brightest.

        With `blurred`, the same pixels out of focus, it is where focusing gains most.
        So few frequencies repeat in range. `moved` shifts the search by that share of a period.
        """
        k = self.spatial_frequencies
        if len(k) == 1:
            return 0.0
        brightest = np.argsort((np.abs(spectra) ** 2).sum(axis=0))[-256:]
        periods = moved + np.linspace(-0.5, 0.5, 32 * len(k), endpoint=False)
        ranges = periods / np.median(np.diff(k))
        compress = phasor(np.outer(ranges, k))
        brightness = np.abs(compress @ spectra[:, brightest]) ** 4
        if blurred is not None:
            brightness -= np.abs(compress @ blurred[:, brightest]) ** 4
        return self.origin + float(ranges[brightness.sum(axis=1).argmax()])

    def detours(self, curvature: float, slope_y: float = 0.0, slope_z: float = 0.0) -> Floats:
        """How much further a source is from each point than from the middle of the patch.

        It lies 1 / curvature from the middle. Written so, a plane wave needs no special case.
        """
        places = self.places
        square = curvature * (places**2).sum(axis=1) - 2 * places @ (slope_y, slope_z)
        return np.asarray(square / (1 + np.sqrt(np.abs(1 + curvature * square))))

    @classmethod
    def of(
        cls,
        scan: SarScan,
        band: Band,
        ranges: tuple[float, float],
        centre: int,
        thinning: int = 1,
        widening: int = 1,
    ) -> Self:
        """The echoes from some apparent `ranges`, round the point `centre`.

        `thinning` widens the patch by taking only every so many rows and columns of the scan,
        and `widening` by taking so many times more of them.
        """
        middles = scan.middles_m
        rows, cells, steps, whole = _grid_around(scan, middles[:, 1:], centre, thinning, widening)
        spatial_frequencies, origin, filters = _filter_bank(scan.spatial_frequencies, band, ranges)

        def read(part: slice) -> Complexes:
            return np.asarray(pick_rows(scan.sweeps, rows[part]) @ filters)

        values = np.concatenate(in_threads(read, slices(len(rows), 128)))
        values /= np.abs(values).max() or 1
        places = middles[rows, 1:]
        middle = (places.min(axis=0) + places.max(axis=0)) / 2
        return cls(
            values, spatial_frequencies, origin, places - middle, middle, cells, steps, whole
        )


def depth_of_focus(distance: float, wavelength: float, side: float, step: float) -> float:
    """Of an aperture with that side and step."""
    unaliased = math.asin(min(wavelength / (4 * step), 1)) if step else math.pi / 2
    angle = min(max(unaliased, LEAST_WIDEST_ANGLE), math.atan2(side / 2, abs(distance)))
    return wavelength / (4 * math.sin(angle / 2) ** 2)


def _filter_bank(
    k: Floats, band: Band, ranges: tuple[float, float]
) -> tuple[Floats, float, Complexes]:
    """A few spatial frequencies that stand for the sweep `k` within `ranges`, and how to get them.

    Returns those spatial frequencies, the range that is taken off, and a (measured, few) matrix.
    """
    if not band.has_profile:
        distinct = np.unique(k)
        same = k[:, None] == distinct
        return distinct, 0.0, (same / same.sum(axis=0)).astype(np.complex64)
    origin = (ranges[0] + ranges[1]) / 2
    wanted = round(2 * (ranges[1] - ranges[0]) / band.cell)
    count = min(max(wanted, FEWEST_SAMPLES), MOST_SAMPLES)
    spacing = np.ptp(k) / (count + 3)
    centres = k.min() + spacing * (2 + np.arange(count))
    offsets = (k[:, None] - centres) / (2 * spacing)
    weights = np.where(np.abs(offsets) < 1, np.cos(np.pi * offsets / 2) ** 3, 0)
    weights /= weights.sum(axis=0).clip(min=1e-9)
    return centres, origin, (weights * phasor(k * origin)[:, None]).astype(np.complex64)


def _grid_around(
    scan: SarScan, places: Floats, centre: int, thinning: int, widening: int
) -> tuple[Integers, Integers, Floats, bool]:
    """Rows on or near a grid, their cells, its steps, and whether it spans the aperture."""
    spans = np.ptp(places, axis=0)
    scanned = spans > 0.1 / scan.spatial_frequencies.max()
    spacing = (spans[scanned].prod() / len(places)) ** (1 / scanned.sum())
    # Positions on no lattice go into cells that are fine enough for few of them to share one.
    steps = np.array([step or spacing / 3 for step in scan.steps_m])
    steps = np.where(steps < spacing / 16, spacing / 3, steps) * thinning
    full = len(places) > FULL * np.prod(spans / steps + 1)
    most = LINE_CELLS if scanned.sum() == 1 else GRID_CELLS if full else SPARSE_CELLS
    most *= widening

    exact = (places - places[centre]) / steps * scanned
    cells = np.rint(exact).astype(np.intp)
    misses = np.abs(exact - cells).max(axis=1)
    cells -= cells.min(axis=0)
    whole = bool(cells.max() < most)
    cells -= np.minimum(cells[centre] - most // 2, cells.max(axis=0) + 1 - most).clip(0)
    rows = np.flatnonzero(((cells >= 0) & (cells < most)).all(axis=1))
    rows = rows[np.argsort(misses[rows], kind="stable")]
    rows = np.sort(rows[np.unique(cells[rows] @ (most, 1), return_index=True)[1]])
    return rows, cells[rows] - cells[rows].min(axis=0), steps * scanned, whole
