"""The first half of the wavenumber method: gated sweeps, laid on a grid and transformed along y."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.process.sar.fourier import CELL, Strips, load_cell, store_cell
from echobench.process.sar.gate import Gate
from echobench.process.sar.lanes import (
    LANES,
    aligned_zeros,
    kernel,
    load_complex,
    times,
    whole_lanes,
)
from echobench.process.sar.scan import (
    Complexes,
    Floats,
    SarScan,
    energy_of,
    in_threads,
    phasor,
    read_rows,
    require_finite,
    row_blocks,
    shares,
    slices,
)
from echobench.process.sar.spectrum import LateralAxis
from echobench.process.sar.spreading import Layers

PART_BYTES = 1e9


class Part(NamedTuple):
    """Some spatial frequencies of one plane's spectrum. The next part overwrites it."""

    spectrum: NDArray[np.float32]
    """Shaped (ky, z, strip, cell's floats)."""
    spatial_frequencies: Floats
    plane: float


@dataclass(frozen=True)
class Aperture:
    """Positions in or near a plane. A large grid is held a few spatial frequencies at a time."""

    scan: SarScan
    gate: Gate | None
    y: LateralAxis
    z: LateralAxis
    layers: Layers

    @cached_property
    def spatial_frequencies(self) -> Floats:
        """Ascending, and padded to whole lanes."""
        k = self.gate.spatial_frequencies if self.gate else np.sort(self.scan.spatial_frequencies)
        return np.pad(k, (0, whole_lanes(len(k)) - len(k)), mode="edge")

    @cached_property
    def bands(self) -> list[slice]:
        width = len(self.spatial_frequencies)
        most = max(PART_BYTES // (8 * LANES * self.y.size * self.z.footprints.cells), 1) * LANES
        return slices(width, whole_lanes(math.ceil(width / math.ceil(width / most))))

    @property
    def memory(self) -> float:
        part = self.y.size * self.z.footprints.cells * int(self.bands[0].stop)
        return 8.0 * (part + self.scan.sweeps.shape[0] * len(self.spatial_frequencies))

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        (points, frequencies), y, z = self.scan.sweeps.shape, self.y.footprints, self.z.footprints
        per_wavenumber = points * (1 + 0.2 * y.taps * z.taps) + 1.5 * self.y.size * z.cells
        per_layer = len(self.spatial_frequencies) * per_wavenumber + 2e4 * z.cells * len(self.bands)
        return points * (2 * frequencies + 500) + len(self.layers.offsets) * per_layer

    def read(self) -> tuple[Iterator[Part], float]:
        """The parts of the spectrum, and the energy of the gated sweeps."""
        sweeps = self.scan.sweeps
        gated = aligned_zeros((sweeps.shape[0], len(self.spatial_frequencies)), np.complex64)
        detours = self.layers.cosine * (self.layers.middle - self.scan.positions_m[:, 0])

        def keep(rows: slice) -> float:
            if self.gate:
                block = self.gate(sweeps, rows)
            else:
                block = require_finite(read_rows(sweeps, rows), rows.start)
                block = block.take(np.argsort(self.scan.spatial_frequencies), axis=1)
            gated[rows, : block.shape[1]] = block
            if self.layers.cosine:
                gated[rows] *= phasor(
                    np.outer(detours[rows], self.spatial_frequencies), np.complex64
                )
            return energy_of(block)

        energy = sum(in_threads(keep, row_blocks(sweeps)))
        return self._parts(gated), energy

    def _parts(self, gated: Complexes) -> Iterator[Part]:
        y, z, layers = self.y.footprints, self.z.footprints, self.layers
        order = np.lexsort((y.firsts, z.firsts))
        bounds = np.searchsorted(z.firsts[order], np.arange(1 - z.taps, z.cells + 1))
        centring = phasor(self.y.centring + self.z.centring, np.complex64)
        footprints = y.firsts, y.weights, z.firsts, z.weights
        most = self.bands[0].stop // LANES
        spectrum = aligned_zeros((self.y.size, z.cells, most, CELL), np.float32)

        def transform(scales: Complexes, first: int, phases: Complexes, columns: slice) -> None:
            strips = Strips(len(phases) // LANES, self.y.size)
            for column in range(columns.start, columns.stop):
                points = order[bounds[column] : bounds[column + z.taps]]
                strips.cells[:, : y.cells] = 0
                _spread(gated, first, points, scales, footprints, column, strips.cells)
                strips.transform(slice(None), y.cells)
                _put_column(strips.cells, phases, spectrum, column)

        for layer, offset in enumerate(layers.offsets):
            scales = centring * layers.shares(self.scan.positions_m[:, 0], layer)
            phases = phasor(self.spatial_frequencies * layers.cosine * offset, np.complex64)
            for band in self.bands:
                in_threads(partial(transform, scales, band.start, phases[band]), shares(z.cells))
                yield Part(spectrum, self.spatial_frequencies[band], layers.middle + offset)


@kernel
def _spread(
    gated: Any, first: int, points: Any, scales: Any, footprints: Any, column: int, strips: Any
) -> None:
    """Adds `gated[points, first:]`, scaled, to their footprints in one column of the grid."""
    y_firsts, y_weights, z_firsts, z_weights = footprints
    for point in points:
        scale = scales[point] * z_weights[point, column - z_firsts[point]]
        for strip in range(len(strips)):
            value = load_complex(gated, point * gated.shape[1] + first + strip * LANES)
            real, imag = times(value, (scale.real, scale.imag))
            for tap in range(y_weights.shape[1]):
                cell, weight = (
                    strip * strips.shape[1] + y_firsts[point] + tap,
                    y_weights[point, tap],
                )
                held = load_cell(strips, cell)
                store_cell(strips, cell, (held[0] + weight * real, held[1] + weight * imag))


@kernel
def _put_column(strips: Any, phases: Any, spectrum: Any, column: int) -> None:
    rows, columns, most, _ = spectrum.shape
    for row in range(rows):
        for strip in range(len(strips)):
            value = load_cell(strips, strip * strips.shape[1] + row)
            value = times(value, load_complex(phases, strip * LANES))
            store_cell(spectrum, (row * columns + column) * most + strip, value)


@kernel
def take_row(spectrum: Any, row: int, strips: Any) -> None:
    """Copies one ky of a part's spectrum to the start of `strips`."""
    _, columns, most, _ = spectrum.shape
    for column in range(columns):
        for strip in range(len(strips)):
            value = load_cell(spectrum, (row * columns + column) * most + strip)
            store_cell(strips, strip * strips.shape[1] + column, value)
