"""The first half of the wavenumber method: gated sweeps, laid on a grid and transformed along y."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from echobench.process.numerics import Complexes, Floats, energy_of, phasor, slices
from echobench.process.sar.gate import Gate
from echobench.process.sar.kernels import LANES, add_to_column, whole_lanes
from echobench.process.sar.scan import SarScan, in_threads, read_finite, row_blocks, shares
from echobench.process.sar.spectrum import LateralAxis
from echobench.process.sar.spreading import Layers

PART_BYTES = 1e9


class Part(NamedTuple):
    """Some spatial frequencies of one plane's spectrum. The next part overwrites it."""

    spectrum: Complexes
    """Shaped (ky, z, k)."""
    k: Floats
    x: float


@dataclass(frozen=True)
class Aperture:
    """Positions in or near a plane. A large grid is held a few spatial frequencies at a time."""

    scan: SarScan
    gate: Gate | None
    y: LateralAxis
    z: LateralAxis
    layers: Layers

    @cached_property
    def k(self) -> Floats:
        """The spatial frequencies in turns a metre: ascending, and padded to whole lanes."""
        k = self.gate.spatial_frequencies if self.gate else np.sort(self.scan.spatial_frequencies)
        return np.pad(k, (0, whole_lanes(len(k)) - len(k)), mode="edge")

    @cached_property
    def bands(self) -> list[slice]:
        """Stretches of `k`, as few and as equal as fit in PART_BYTES."""
        width = len(self.k)
        most = max(PART_BYTES // (8 * LANES * self.y.size * self.z.footprints.cells), 1) * LANES
        count = math.ceil(width / most)
        return slices(width, whole_lanes(math.ceil(width / count)))

    @property
    def memory(self) -> float:
        part = self.y.size * self.z.footprints.cells * int(self.bands[0].stop)
        return 8.0 * (part + self.scan.sweeps.shape[0] * len(self.k))

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        (points, frequencies), y, z = self.scan.sweeps.shape, self.y.footprints, self.z.footprints
        per_frequency = points * (1 + 0.2 * y.taps * z.taps) + 1.5 * self.y.size * z.cells
        per_layer = len(self.k) * per_frequency + 2e4 * z.cells * len(self.bands)
        return points * (2 * frequencies + 500) + len(self.layers.offsets) * per_layer

    def read(self) -> tuple[Iterator[Part], float]:
        """The parts of the spectrum, and the energy of the gated sweeps."""
        sweeps = self.scan.sweeps
        gated = np.zeros((sweeps.shape[0], len(self.k)), np.complex64)
        detours = self.layers.cosine * (self.layers.middle - self.scan.positions_m[:, 0])
        centring = self.y.centring + self.z.centring
        ascending = np.argsort(self.scan.spatial_frequencies)

        def keep(rows: slice) -> float:
            if self.gate:
                block = self.gate(sweeps, rows)
            else:
                block = read_finite(sweeps, rows).take(ascending, axis=1)
            gated[rows, : block.shape[1]] = block
            if self.layers.cosine:
                gated[rows] *= phasor(np.outer(detours[rows], self.k), np.complex64)
            if centring.any():
                gated[rows] *= phasor(centring[rows, None], np.complex64)
            return energy_of(block)

        energy = sum(in_threads(keep, row_blocks(sweeps)))
        return self._parts(gated), energy

    def _parts(self, gated: Complexes) -> Iterator[Part]:
        """From (point, k) sweeps. The grid is filled and transformed one z column at a time."""
        y, z, layers = self.y.footprints, self.z.footprints, self.layers
        order = np.lexsort((y.firsts, z.firsts))
        bounds = np.searchsorted(z.firsts[order], np.arange(1 - z.taps, z.cells + 1))
        room = np.empty((self.y.size, z.cells, self.bands[0].stop), np.complex64)

        def transform(in_layer: Any, band: slice, phases: Complexes, columns: slice) -> None:
            for column in range(columns.start, columns.stop):
                points = order[bounds[column] : bounds[column + z.taps]]
                in_column = in_layer[points] * z.weights[points, column - z.firsts[points]]
                weights = y.weights[points] * in_column[:, None]
                cells = np.zeros((self.y.size, len(phases)), np.complex64)
                # The weights are real, so a complex value is spread as two floats.
                sweeps, sums = gated.view(np.float32), cells.view(np.float32)
                add_to_column(sweeps, 2 * band.start, points, y.firsts[points], weights, sums)
                if layers.cosine:
                    cells *= phases
                room[:, column, : len(phases)] = fft.fft(cells, axis=0, overwrite_x=True)

        for layer, offset in enumerate(layers.offsets):
            in_layer = layers.shares(self.scan.positions_m[:, 0], layer)
            for band in self.bands:
                k = self.k[band]
                phases = phasor(k * layers.cosine * offset, np.complex64)
                in_threads(partial(transform, in_layer, band, phases), shares(z.cells))
                yield Part(room[:, :, : len(k)], k, layers.middle + offset)
