"""The echoes of a surface and of the layers parallel to it: made level, or taken out."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echobench.process.numerics import Complexes, Floats, phasor
from echobench.process.sar.corrections import windowed
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import SarScan, Sweeps, in_threads, read_finite, row_blocks
from echobench.process.sar.settings import ImageSettings


@dataclass(frozen=True)
class _Moved:
    """Sweeps whose echoes come nearer by a range for each point, as they are read."""

    raw: Sweeps
    k: Floats
    ranges: Floats

    dtype = np.dtype(np.complex64)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    def __getitem__(self, rows: slice) -> Complexes:
        turns = np.outer(self.ranges[rows], self.k)
        return np.asarray(self.raw[rows] * phasor(turns, np.complex64))


@dataclass(frozen=True)
class _Less:
    """Sweeps with one sweep taken off those of some points, as they are read."""

    raw: Sweeps
    sweep: Complexes
    points: NDArray[np.bool_]

    dtype = np.dtype(np.complex64)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    def __getitem__(self, rows: slice) -> Complexes:
        return np.asarray(self.raw[rows] - self.points[rows, None] * self.sweep)


def from_surface(scan: SarScan, surface: Surface) -> SarScan:
    """The scan with every range counted from the surface's own echo."""
    moved = _Moved(scan.sweeps, scan.spatial_frequencies, surface.echo_ranges(scan))
    return replace(scan, sweeps=moved)


def over_material(level: SarScan) -> NDArray[np.bool_]:
    """Which points of a scan `from_surface` hear the surface. If none does, all count."""
    tapered = windowed(level, ImageSettings(window="hann")).sweeps
    blocks = in_threads(lambda rows: read_finite(tapered, rows).mean(axis=1), row_blocks(tapered))
    echoes = np.concatenate(blocks)
    loud = np.abs(echoes) >= np.quantile(np.abs(echoes), 0.9) / 2
    alike = abs(echoes[loud].mean()) > 0.7 * np.abs(echoes[loud]).mean()
    return np.asarray(loud | (not alike))


def mean_over(scan: SarScan, points: NDArray[np.bool_]) -> Complexes:
    def add_up(rows: slice) -> Complexes:
        return np.asarray(read_finite(scan.sweeps, rows)[points[rows]].sum(axis=0, dtype=complex))

    total = np.sum(in_threads(add_up, row_blocks(scan.sweeps)), axis=0)
    return np.asarray(total / points.sum(), np.complex64)


def without_layers(scan: SarScan, surface: Surface) -> SarScan:
    """Less the mean sweep along the surface, which holds the back face and the ringing too.

    Nothing is fitted point by point, since that would also take a shallow flaw away.
    """
    level = from_surface(scan, surface)
    points = over_material(level)
    rest = _Less(level.sweeps, mean_over(level, points), points)
    return replace(scan, sweeps=_Moved(rest, scan.spatial_frequencies, -surface.echo_ranges(scan)))
