"""A scan as the imaging sees it: checked geometry, and sweeps that are read in blocks."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echobench.errors import InputError
from echobench.process.numerics import Complexes, Floats, Integers, slices
from echobench.process.sar.sampling import wave_speed

Axes = tuple[Floats, Floats, Floats]

MAX_VOXELS = 1_000_000_000
MAX_DISTANCE_M = 1e6
BLOCK_BYTES = 4_000_000
THREADS = min(16, os.cpu_count() or 1)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Sweeps(Protocol):
    """A (point, frequency) array, or a reader whose row slices may be taken from any thread."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def shares(length: int) -> list[slice]:
    """A few for each thread, so that none waits long for the last."""
    return slices(length, math.ceil(length / (8 * THREADS)))


def row_blocks(sweeps: Sweeps) -> list[slice]:
    """Blocks of rows that stay in cache."""
    return slices(sweeps.shape[0], BLOCK_BYTES // (8 * sweeps.shape[1]))


def read_rows(sweeps: Sweeps, rows: slice) -> Complexes:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(sweeps[rows], np.complex64)


def require_finite(block: Complexes, first_row: int, step: int = 1) -> Complexes:
    finite = np.isfinite(block.view(np.float32))
    if not finite.all():
        row = first_row + step * int(finite.all(axis=1).argmin())
        raise InputError(f"sweep {row} holds a value that is NaN, infinite or too large")
    return block


def read_finite(sweeps: Sweeps, rows: slice) -> Complexes:
    return require_finite(read_rows(sweeps, rows), rows.start, rows.step or 1)


def pick_rows(sweeps: Sweeps, rows: Integers) -> Complexes:
    """Some ascending rows. Those at even intervals are read at once, since each read is slow."""
    spans: list[range] = []
    for row in rows.tolist():
        last = spans[-1] if spans else None
        if last and (len(last) == 1 or row == last[-1] + last.step):
            spans[-1] = range(last.start, row + 1, row - last[-1])
        else:
            spans.append(range(row, row + 1))
    return np.concatenate([read_finite(sweeps, slice(s.start, s.stop, s.step)) for s in spans])


@dataclass(frozen=True)
class ChosenRows:
    """Some ascending rows of sweeps, which are read when they are sliced."""

    sweeps: Sweeps
    rows: Integers

    dtype = np.dtype(np.complex64)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), self.sweeps.shape[1]

    def __getitem__(self, part: slice) -> Complexes:
        return pick_rows(self.sweeps, self.rows[part])


def mean_sweep(sweeps: Sweeps) -> Complexes:
    def add_up(rows: slice) -> Complexes:
        return np.asarray(read_finite(sweeps, rows).sum(axis=0, dtype=np.complex128))

    total = np.sum(in_threads(add_up, row_blocks(sweeps)), axis=0)
    return np.asarray(total / sweeps.shape[0], np.complex64)


def real_array(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    """`values` as finite floats of the given shape, or else as a list of at least one."""
    try:
        array = np.atleast_1d(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers") from None
    if shape is None and (array.ndim != 1 or not array.size):
        raise InputError(f"{name} must list one value or more, but has the shape {array.shape}")
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} has the shape {array.shape}, but the sweeps need {shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is NaN or infinite")
    return array


def coordinates(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Floats:
    array = real_array(name, values, shape)
    if np.abs(array).max() > MAX_DISTANCE_M:
        raise InputError(f"{name} goes beyond {MAX_DISTANCE_M:g} m: give it in metres")
    return array


def require_voxels_fit(*counts: float) -> None:
    if np.prod(counts, dtype=float) > MAX_VOXELS:
        shape = " x ".join(f"{count:.0f}" for count in counts)
        raise InputError(f"{shape} voxels are over {MAX_VOXELS:,}: use a smaller or coarser grid")


@dataclass(frozen=True)
class Lattice:
    """Coordinates that equal `origin + step * indices`. A lone value has a step of zero."""

    origin: float
    step: float
    indices: Integers

    @cached_property
    def size(self) -> int:
        return int(self.indices.max()) + 1

    @classmethod
    def fit(cls, values: Floats, tolerance: float) -> "Lattice | None":
        """The coarsest lattice that holds all `values`, in any order and with any gaps."""
        distinct = np.unique(values)
        origin, span = float(distinct[0]), float(distinct[-1] - distinct[0])
        if span <= tolerance:
            return cls(origin, 0.0, np.zeros(len(values), np.intp))
        gaps = np.diff(distinct)
        smallest = gaps[gaps > 2 * tolerance].min(initial=span)
        for parts in range(1, 9):
            # Counting the steps gap by gap keeps rounding from adding up along the axis.
            step = span / max(np.rint(gaps * parts / smallest).sum(), 1)
            indices = np.rint((values - origin) / step)
            error = np.abs(origin + step * indices - values).max()
            if step > 50 * tolerance and error <= tolerance:
                return cls(origin, float(step), indices.astype(np.intp))
        return None


@dataclass(frozen=True)
class SarScan:
    """(point, frequency) sweeps, and the (point, 3) places of the antennas that took them."""

    sweeps: Sweeps
    frequencies_hz: Floats
    positions_m: Floats
    receivers_m: Floats | None
    permittivity: float

    @classmethod
    def checked(
        cls,
        sweeps: Sweeps,
        frequencies_hz: ArrayLike,
        positions_m: ArrayLike,
        receivers_m: ArrayLike | None,
        permittivity: float,
    ) -> Self:
        shape = tuple(getattr(sweeps, "shape", ()))
        if len(shape) != 2 or 0 in shape or np.dtype(sweeps.dtype).kind not in "iufc":
            wanted = "an array of numbers shaped (points, frequencies)"
            raise InputError(f"sweeps must be {wanted}, not {shape}")
        frequencies = real_array("frequencies_hz", frequencies_hz, shape[1:])
        if not 0 < frequencies.min() <= frequencies.max() < 1e16:
            raise InputError("frequencies_hz must lie above 0 and under 1e16 Hz")
        if not 0 < permittivity < 1e15:
            raise InputError(f"the permittivity must be a positive number, not {permittivity}")
        positions = coordinates("positions_m", positions_m, (shape[0], 3))
        receivers = None
        if receivers_m is not None and not np.array_equal(receivers_m, positions):
            receivers = coordinates("receivers_m", receivers_m, positions.shape)
        return cls(sweeps, frequencies, positions, receivers, float(permittivity))

    @classmethod
    def blank(cls, frequencies: Any, positions: Any, receivers: Any, permittivity: float) -> Self:
        """The geometry alone, with sweeps of zeros that take no memory."""
        shape = len(np.atleast_2d(positions)), np.size(frequencies)
        zeros = np.broadcast_to(np.complex64(0), shape)
        return cls.checked(zeros, frequencies, positions, receivers, permittivity)

    @property
    def speed(self) -> float:
        return wave_speed(self.permittivity)

    @cached_property
    def spatial_frequencies(self) -> Floats:
        """k = 2 f / c: the turns of phase for each metre of range, there and back."""
        return 2 * self.frequencies_hz / self.speed

    @cached_property
    def band_hz(self) -> tuple[float, float]:
        return float(self.frequencies_hz.min()), float(self.frequencies_hz.max())

    @property
    def tolerance_m(self) -> float:
        """A displacement that moves no phase by more than a milliradian."""
        return 1e-3 / (2 * np.pi * float(self.spatial_frequencies.max()))

    @property
    def antennas_m(self) -> Floats:
        """(1, point, 3), or (2, point, 3) for senders and separate receivers."""
        return np.array([each for each in (self.positions_m, self.receivers_m) if each is not None])

    @cached_property
    def antenna_box(self) -> Floats:
        """The lowest and the highest (x, y, z) of any antenna, shaped (2, 3)."""
        columns = self.antennas_m.reshape(-1, 3).T.copy()
        return np.array([columns.min(axis=1), columns.max(axis=1)])

    @cached_property
    def middles_m(self) -> Floats:
        """The places midway between each sender and its receiver."""
        return np.asarray(self.antennas_m.mean(axis=0))

    @property
    def wavelength(self) -> float:
        """At the middle of the band."""
        return 4 / float(self.spatial_frequencies.min() + self.spatial_frequencies.max())

    @property
    def faces_scene(self) -> bool:
        """Whether the antennas look along x from one side. Otherwise they surround the scene."""
        depth, *sides = np.ptp(self.antenna_box, axis=0)
        return bool(depth <= 0.1 * max(sides) + self.wavelength)

    @cached_property
    def grid(self) -> tuple[Lattice | None, Lattice | None]:
        """The lattices that the positions lie on along y and along z, where they do."""
        y, z = (Lattice.fit(self.positions_m[:, axis], self.tolerance_m) for axis in (1, 2))
        return y, z

    @cached_property
    def steps_m(self) -> tuple[float, float]:
        """The steps along y and z, also of stages that miss them slightly; or else zero."""

        def step(values: Floats, exact: Lattice | None) -> float:
            values = np.unique(values)
            # The loosest fit comes first, since an encoder's counts are a lattice too.
            for turns in 0.4 / 2 ** np.arange(7):
                near = Lattice.fit(values, turns / float(self.spatial_frequencies.max()))
                if near and not (exact and 2 * exact.step >= near.step):
                    return float(f"{near.step:.3g}")
            return exact.step if exact else 0.0

        y, z = map(step, self.positions_m.T[1:], self.grid)
        return y, z

    def subset(self, rows: Integers, sweeps: Sweeps) -> "SarScan":
        """The scan at some of its points, whose sweeps are `sweeps`."""
        receivers = None if self.receivers_m is None else self.receivers_m[rows]
        positions = self.positions_m[rows]
        return replace(self, sweeps=sweeps, positions_m=positions, receivers_m=receivers)

    def sample(self, count: int) -> Integers:
        """Up to `count` rows, ascending. A random choice cannot fall into step with a raster."""
        points = self.sweeps.shape[0]
        return np.sort(np.random.default_rng(0).choice(points, min(count, points), replace=False))

    def range_span(self, axes: Axes) -> tuple[float, float]:
        """Bounds on the distance from any antenna to any voxel."""
        low, high = np.array([(axis.min(), axis.max()) for axis in axes]).T
        below, above = low - self.antenna_box[1], self.antenna_box[0] - high
        nearest, farthest = np.maximum(below, above).clip(0), np.minimum(below, above)
        return float(np.linalg.norm(nearest)), float(np.linalg.norm(farthest))
