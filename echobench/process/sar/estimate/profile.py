"""The range profile of a scan, and the echoes in it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, special

from echobench.process.numerics import Floats, Integers, slices
from echobench.process.sar import thresholds
from echobench.process.sar.gate import Gate
from echobench.process.sar.scan import SarScan, in_threads, pick_rows

Mask = NDArray[np.bool_]

# The sidelobes of this Kaiser window are under -80 dB. Its main lobe is given in range cells, to
# each side of the peak.
KAISER_BETA, SIDELOBES, MAIN_LOBE = 12.0, 1e-8, 4
SAMPLED_VALUES, FEWEST_ROWS = 2_000_000, 256


@dataclass(frozen=True)
class Band:
    """What a sweep's frequencies resolve in range. All three are infinite for one frequency."""

    cell: float
    """The range resolution."""
    period: float
    """The range after which echoes repeat."""
    span: float
    """How much range a profile covers: one period, if there is one."""
    count: int

    @classmethod
    def of(cls, scan: SarScan) -> Self:
        k = np.unique(scan.spatial_frequencies)
        if len(k) == 1:
            return cls(math.inf, math.inf, math.inf, 1)
        cell, steps = 1 / float(np.ptp(k)), np.diff(k)
        multiples = steps / np.median(steps)
        period = cell * float(np.rint(multiples).sum())
        # Frequencies that were written with few digits still count as evenly spaced.
        even = np.abs(multiples - np.rint(multiples)).max() < 0.05 and period <= 4 * len(k) * cell
        if even:
            return cls(cell, period, period, len(k))
        return cls(cell, math.inf, 2 * len(k) * cell, len(k))

    @property
    def has_profile(self) -> bool:
        return self.count >= thresholds.FEWEST_FREQUENCIES

    @property
    def lobe(self) -> float:
        return MAIN_LOBE * self.cell


@dataclass(frozen=True, eq=False)
class Echo:
    """A stretch of a profile. Its ranges are apparent: sign, delay and alias are still open."""

    ranges: Floats
    levels: Floats
    """The power at each range, at the position where it is strongest."""
    mean_level: float
    """At its peak, the mean power over the positions."""
    flat: bool
    """Whether it is the same at every position, as a bare face's and the antenna's own are."""
    loudest: int
    """The point of the scan at which it is heard best."""
    room: bool
    """Whether it is one of a crowd of like strength that runs deep, as the room's echoes are."""

    @property
    def level(self) -> float:
        return float(self.levels.max())

    @property
    def range(self) -> float:
        """Of its peak, between the samples."""
        peak = int(self.levels.argmax())
        around = slice(max(peak - 1, 0), peak + 2)
        return float(np.average(self.ranges[around], weights=self.levels[around] ** 2))

    def within(self, near: float, far: float, period: float) -> "Echo | None":
        inside = (self.ranges - near) % period <= far - near
        part = replace(self, ranges=self.ranges[inside], levels=self.levels[inside])
        return part if inside.any() else None


@dataclass(frozen=True)
class Profile:
    echoes: list[Echo]
    """What is flat and what changes are separate echoes, also where their ranges overlap."""
    noise: float
    """The noise power of one frequency at one position."""

    @classmethod
    def of(cls, scan: SarScan, band: Band) -> Self:
        """From a sample of the scan's points."""
        rows = scan.sample(max(SAMPLED_VALUES // scan.sweeps.shape[1], FEWEST_ROWS))
        ranges, profiles, noise_gain = _compress(scan, band, rows)
        count, amplitudes, mean = len(rows), np.abs(profiles), profiles.mean(axis=0)
        power, steady = np.mean(amplitudes**2, axis=0, dtype=float), np.abs(mean) ** 2

        # The mean of n noise powers follows a gamma law. A scene may fill most ranges.
        floor = np.quantile(power, 0.05) * count / special.gammaincinv(count, 0.05)
        floor = max(floor, SIDELOBES * power.max())
        chance_mean = floor * special.gammainccinv(count, thresholds.FALSE_ALARM) / count
        chance_peak = floor * math.log(count / thresholds.FALSE_ALARM)

        flat = (steady > thresholds.FLAT * power) & (power > chance_mean)
        # Flexing cables and drift turn the phase of a flat echo, but hardly change its amplitude.
        # Whatever does change that is something else at the same range.
        changes = np.where(flat, amplitudes - amplitudes.mean(axis=0), amplitudes) ** 2
        typical, strongest = changes.mean(axis=0, dtype=float), changes.max(axis=0).astype(float)
        # Under the loudest noise, the strongest sample says more about the noise than the echo.
        levels = np.where(typical > chance_mean, typical - floor, 0)
        levels = np.where(strongest > chance_peak, strongest, levels)

        def echoes(levels: Floats, means: Floats, flat: bool) -> Iterator[Echo]:
            for cells, room in _stretches(levels, means, band, smooth=flat):
                own = cells % len(ranges)
                yield Echo(
                    ranges=ranges[0] + (ranges[1] - ranges[0]) * cells,
                    levels=levels[own],
                    mean_level=float(means[own].max()),
                    flat=flat,
                    loudest=int(rows[changes[:, own[levels[own].argmax()]].argmax()]),
                    room=room,
                )

        found = [*echoes(levels, typical, flat=False), *echoes(power * flat, power, flat=True)]
        return cls(found, float(floor / noise_gain))


def _compress(
    scan: SarScan, band: Band, rows: Integers
) -> tuple[Floats, NDArray[np.complex64], float]:
    """Ranges over the band's span, the (row, range) profiles, and what is left of the noise.

    An echo of unit amplitude peaks at 1.
    """
    k = scan.spatial_frequencies
    across_band = 2 * (k - k.min()) / np.ptp(k) - 1
    window = special.i0(KAISER_BETA * np.sqrt((1 - across_band**2).clip(0)))
    window = (window / window.sum()).astype(np.float32)
    start = 0.0 if math.isfinite(band.period) else -band.span / 2
    gate = Gate(k, start, start + band.span)
    # The gate's samples are 1 / (1.25 span) apart, so four fifths of this size are one span.
    size = 5 * fft.next_fast_len(math.ceil(gate.size / 5))
    ranges = start + np.arange(size * 4 // 5) / (size * gate.spacing)
    shift = np.exp(2j * np.pi * gate.spatial_frequencies * start).astype(np.complex64)

    def compress(part: slice) -> NDArray[np.complex64]:
        block = pick_rows(scan.sweeps, rows[part]) * window
        gated = gate(block, slice(0, len(block))) * shift
        return np.asarray(fft.ifft(gated, size, norm="forward")[:, : len(ranges)])

    profiles = np.concatenate(in_threads(compress, slices(len(rows), 64)))
    return ranges, profiles, float(window @ window)


def _runs(mask: Mask) -> list[Integers]:
    """The indices of each run of true values. The last may go on past the end, into the first."""
    starts = np.flatnonzero(mask != np.roll(mask, 1))
    starts = starts if len(starts) else np.zeros(1, int)
    stops = np.append(starts[1:], starts[0] + len(mask))
    return [np.arange(a, b) for a, b in zip(starts, stops, strict=True) if mask[a]]


def _stretches(
    levels: Floats, means: Floats, band: Band, smooth: bool
) -> Iterator[tuple[Integers, bool]]:
    """The cells of each echo, and whether it is the room's."""
    size = len(levels)
    # In a smooth profile, each valley parts two echoes.
    valleys = smooth & (levels < np.roll(levels, 1)) & (levels < np.roll(levels, -1))
    for run in _runs((levels > 0) & ~valleys):
        order = run[np.argsort(levels[run % size])] % size
        middling = int(order[len(order) // 2])
        parts = [run]
        if not smooth and _is_room(levels, means, middling, band):
            # A short sweep folds the room on to the scene.
            above = levels[run % size] > levels[middling] * thresholds.ROOM_LEVEL
            above = ndimage.binary_dilation(above, iterations=MAIN_LOBE)
            parts = np.split(run, np.flatnonzero(np.diff(above)) + 1)
        for cells in parts:
            peak = int(cells[levels[cells % size].argmax()] % size)
            yield cells, _is_room(levels, means, peak, band)


def _is_room(levels: Floats, means: Floats, cell: int, band: Band) -> bool:
    """Whether the echo in that cell is one of a crowd of like strength, which runs deep."""
    size, level = len(levels), levels[cell]
    pitch = band.span / size
    alike = (levels > level / thresholds.ROOM_LEVEL) & (levels < level * thresholds.ROOM_LEVEL)
    joined = ndimage.maximum_filter1d(alike, math.ceil(thresholds.GAP_M / pitch), mode="wrap")
    crowd = next(run for run in _runs(joined) if cell in run % size)
    members = crowd[alike[crowd % size]]
    # One point fills many ranges too, but only two cells at each position.
    own = members % size
    echoes = means[own].sum() * pitch / (2 * band.cell * np.median(levels[own]))
    deep = np.ptp(members) * pitch > thresholds.ROOM_DEPTH_M + 4 * band.lobe
    return bool(deep and echoes > thresholds.ROOM_ECHOES)
