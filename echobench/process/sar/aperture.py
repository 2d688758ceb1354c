"""The first half of the wavenumber method: gated sweeps, laid on a grid and transformed along y."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from echobench.process.sar.gate import Gate, aligned_zeros, turned, whole_lanes
from echobench.process.sar.lanes import LANES
from echobench.process.sar.scan import (
    Complexes,
    Floats,
    Scan,
    energy_of,
    in_threads,
    read_rows,
    require_finite,
    row_blocks,
    slices,
)
from echobench.process.sar.spectrum import LateralAxis
from echobench.process.sar.spreading import Layers, spread

PART_BYTES = 1e9


class Part(NamedTuple):
    """Some wavenumbers of one plane's spectrum, shaped (ky, z, k). The next part overwrites it."""

    spectrum: Complexes
    band: slice
    plane: float


@dataclass(frozen=True)
class GridAperture:
    """Positions on a grid in one plane. Sweeps go straight to their cells, as they are read."""

    scan: Scan
    gate: Gate | None
    y: LateralAxis
    z: LateralAxis
    layers: Layers

    @property
    def width(self) -> int:
        return whole_lanes(self.gate.size if self.gate else len(self.scan.wavenumbers))

    @property
    def wavenumbers(self) -> Floats:
        wavenumbers = self.gate.wavenumbers if self.gate else np.sort(self.scan.wavenumbers)
        return np.pad(wavenumbers, (0, self.width - len(wavenumbers)), mode="edge")

    @property
    def bands(self) -> list[slice]:
        return [slice(0, self.width)]

    @property
    def memory(self) -> float:
        return 8.0 * self.y.size * self.z.footprints.cells * int(self.bands[0].stop)

    @property
    def cost(self) -> float:
        """Roughly, nanoseconds of one core."""
        transforms = 2.5 * self.width * self.y.size * self.z.footprints.cells
        return 2 * math.prod(self.scan.sweeps.shape) + transforms * len(self.layers.offsets)

    def read(self) -> tuple[Iterator[Part], float]:
        """The parts of the spectrum, and the energy of the gated sweeps."""
        y, z = self.y.footprints, self.z.footprints
        aperture = np.zeros((self.y.size, z.cells, self.width), np.complex64)
        cells, places = aperture.reshape(-1, self.width), y.firsts * z.cells + z.firsts
        repeats, lock = np.bincount(places).max() > 1, threading.Lock()

        def place(rows: slice) -> float:
            block = self._gated(rows)
            if repeats:
                with lock:
                    np.add.at(cells[:, : block.shape[1]], places[rows], block)
            else:
                cells[places[rows], : block.shape[1]] = block
            return energy_of(block)

        def transform(column: int) -> None:
            aperture[:, column] = fft.fft(aperture[:, column], axis=0, overwrite_x=True)

        energy = sum(in_threads(place, row_blocks(self.scan.sweeps)))
        in_threads(transform, range(z.cells))
        return iter([Part(aperture, self.bands[0], self.layers.middle)]), energy

    def _gated(self, rows: slice) -> Complexes:
        if self.gate:
            return self.gate(self.scan.sweeps, rows)
        block = require_finite(read_rows(self.scan.sweeps, rows), rows.start)
        return block.take(np.argsort(self.scan.wavenumbers), axis=1)


@dataclass(frozen=True)
class SpreadAperture(GridAperture):
    """Any positions near a plane. Their grid is finer, so it holds a few wavenumbers at a time."""

    @property
    def bands(self) -> list[slice]:
        most = max(PART_BYTES // (8 * LANES * self.y.size * self.z.footprints.cells), 1) * LANES
        return slices(self.width, whole_lanes(math.ceil(self.width / math.ceil(self.width / most))))

    @property
    def memory(self) -> float:
        return super().memory + 8.0 * self.scan.sweeps.shape[0] * self.width

    @property
    def cost(self) -> float:
        taps, layers = self.y.footprints.taps * self.z.footprints.taps, len(self.layers.offsets)
        spreading = self.scan.sweeps.shape[0] * (500 + self.width * (5 + 0.2 * taps * layers))
        return super().cost + spreading + 5e4 * self.z.footprints.cells * len(self.bands) * layers

    def read(self) -> tuple[Iterator[Part], float]:
        sweeps, wavenumbers = self.scan.sweeps, self.wavenumbers
        gated = aligned_zeros((sweeps.shape[0], self.width), np.complex64)
        shifts = turned(self.y.centring + self.z.centring).astype(np.complex64)
        detours = self.layers.cosine * (self.layers.middle - self.scan.positions_m[:, 0])

        def keep(rows: slice) -> float:
            block = self._gated(rows)
            np.multiply(block, shifts[rows, None], out=gated[rows, : block.shape[1]])
            if self.layers.cosine:
                turns = np.outer(detours[rows], wavenumbers)
                angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
                gated[rows] *= np.cos(angles) + 1j * np.sin(angles)
            return energy_of(block)

        energy = sum(in_threads(keep, row_blocks(sweeps)))
        return self._parts(gated.view(np.float32)), energy

    def _parts(self, gated: NDArray[np.float32]) -> Iterator[Part]:
        y, z, layers = self.y.footprints, self.z.footprints, self.layers
        order = np.lexsort((y.firsts, z.firsts))
        bounds = np.searchsorted(z.firsts[order], np.arange(1 - z.taps, z.cells + 1))
        spectrum = np.empty((self.y.size, z.cells, self.bands[0].stop), np.complex64)
        y_weights, z_weights = y.weights, z.weights

        def transform(
            shares: NDArray[np.float32], band: slice, phases: Complexes, column: int
        ) -> None:
            points = order[bounds[column] : bounds[column + z.taps]]
            scales = shares[points] * z_weights[points, column - z.firsts[points]]
            cells = aligned_zeros((self.y.size, len(phases)), np.complex64)
            floats = cells.view(np.float32)
            spread(gated, 2 * band.start, points, scales, y.firsts, y_weights, floats)
            if len(layers.offsets) > 1:
                cells[: y.cells] *= phases
            spectrum[:, column, : len(phases)] = fft.fft(cells, axis=0, overwrite_x=True)

        for layer, offset in enumerate(layers.offsets):
            shares = layers.shares(self.scan.positions_m[:, 0], layer)
            phases = turned(self.wavenumbers * layers.cosine * offset).astype(np.complex64)
            for band in self.bands:
                in_threads(partial(transform, shares, band, phases[band]), range(z.cells))
                yield Part(spectrum[..., : band.stop - band.start], band, layers.middle + offset)
