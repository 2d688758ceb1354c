"""The mean range profile of a scan, and which of its echoes can be the scene's."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.special import i0

from echobench.errors import InputError
from echobench.process.sar.aliases import is_lone_point
from echobench.process.sar.gate import Gate
from echobench.process.sar.scan import Floats, Integers, Scan, in_threads, pick_rows, slices

Mask = NDArray[np.bool_]

MIN_FREQUENCIES = 16
# Sidelobes of this window are under -90 dB, and its main lobe is four range cells to each side.
KAISER_BETA, MAIN_LOBE, DYNAMIC_RANGE = 12.0, 4, 1e-8
# An echo this near that hardly changes from point to point comes from the antenna itself.
ANTENNA_ZONE_M = 0.15
# Echoes down to FAINT beside the strongest, and no more than CLOSE_M apart, belong together.
FAINT, CLOSE_M = 10 ** (-27 / 10), 0.08
# A steady echo may mislead from this level on. A real face has texture or edges above TEXTURE.
MISLEADING, TEXTURE = 10 ** (-10 / 10), 10 ** (-40 / 10)


@dataclass(frozen=True)
class Profile:
    """Means over a sample of a scan's points, at apparent `ranges` that span one `period`."""

    rows: Integers
    cell: float
    """The range resolution."""
    period: float
    """The range after which echoes repeat."""
    ranges: Floats
    power: Floats
    amplitude: Floats
    coherent: Floats
    """The power of the complex mean."""
    echoes: Floats
    """The power over the noise, where neither chance nor the antenna explains it; else zero."""

    @classmethod
    def of(cls, scan: Scan, size: int, delay_known: bool) -> Self:
        """From `size` points. It is refused if the antenna's echo cannot be told from the scene."""
        require_band(scan.frequencies_hz)
        k = np.unique(scan.wavenumbers)
        cell = 1 / float(np.ptp(k))
        period = min(1 / float(np.median(np.diff(k))), 4 * len(k) * cell)
        rows = scan.sample(size)
        ranges, power, amplitude, coherent = _moments(scan, rows, period)
        whole = cls(
            rows, cell, period, ranges, power, amplitude, coherent, _excess(power, len(rows))
        )
        return whole._without_antenna(scan, delay_known)._unwrapped()

    @property
    def close(self) -> float:
        return max(CLOSE_M, 2 * MAIN_LOBE * self.cell)

    def at_antenna(self, ranges: Floats | float) -> Mask:
        wrapped = np.asarray(ranges) % self.period
        nearness = np.minimum(wrapped, self.period - wrapped)
        return np.asarray(nearness < min(ANTENNA_ZONE_M, self.period / 4))

    def spread(self, values: NDArray[Any], reach: float) -> NDArray[Any]:
        """The greatest of `values` within `reach` metres of each range."""
        samples = math.ceil(reach / (self.ranges[1] - self.ranges[0]))
        return np.asarray(ndimage.maximum_filter1d(values, 2 * samples + 1, mode="wrap"))

    def _without_antenna(self, scan: Scan, delay_known: bool) -> Self:
        ranges, lobe = self.ranges, MAIN_LOBE * self.cell
        # Flexing cables and drift move an echo's phase, but hardly its amplitude.
        steady = (self.echoes > 0) & (self.amplitude**2 > 0.95 * self.power)
        coherence = np.divide(self.coherent, self.power, np.zeros(len(ranges)), where=steady)
        zone = self.at_antenna(ranges)
        own = self.spread(steady & zone & (coherence >= coherence[zone].max() / 2), lobe)
        # A lone reflector is as steady, and may be folded to there.
        loudest = int((self.echoes * own).argmax())
        if own.any() and coherence[loudest] < 0.9:
            own &= not is_lone_point(scan, max(float(ranges[loudest]), self.cell), self.period)
        echoes = np.where(own, 0, self.echoes)

        # How much further a point is from the aperture's edge than from its middle. What seems
        # near may be the alias of something at a metre.
        sag = np.ptp(scan.antenna_box[:, 1:], axis=0).max() ** 2 / (8 * ranges.clip(1.0))
        steady &= ~own & ((coherence > 0.3) | (sag > 2 * self.cell))
        varying = np.where(self.spread(steady, lobe), 0, echoes)
        bare = steady & (self.spread(varying, self.close) < TEXTURE * echoes)
        suspect = int((echoes * bare).argmax())
        if not (bare[suspect] and echoes[suspect] >= MISLEADING * echoes.max()):
            return replace(self, echoes=echoes)

        in_doubt = self.echoes[own].max(initial=0) < FAINT * echoes[suspect]
        if sag[suspect] * scan.wavenumbers.mean() < 1:
            # From so small an aperture anything looks steady, so a lone echo is the scene.
            in_doubt &= echoes[np.abs(ranges - ranges[suspect]) > self.close].any()
        elif varying.max() >= FAINT * echoes.max():
            in_doubt |= suspect < varying.argmax()
            echoes = np.where(self.spread(bare, lobe), 0, echoes)
        if in_doubt and not delay_known:
            raise InputError(
                f"the echo from {ranges[suspect]:.3f} m is the same at every position, as the "
                "antenna's own is behind its cables: state their delay "
                f"({2e9 * ranges[suspect] / scan.speed:.2f} ns would put that echo at zero) or "
                "use autofocus; if it is a flat face, give a range"
            )
        return replace(self, echoes=echoes)

    def _unwrapped(self) -> Self:
        """If the strongest group of echoes runs over the period's end, begins before that group."""
        strongest = self.ranges[self.echoes.argmax()]
        found = self.ranges[self.echoes >= FAINT * self.echoes.max()]
        ahead = np.sort((found - strongest) % self.period)
        gaps = np.diff(ahead, append=self.period)
        after, before = np.flatnonzero(gaps >= min(self.close, gaps.max()))[[0, -1]]
        start = strongest + ahead[before] + gaps[before] - self.period
        if not self.echoes.any() or 0 <= start <= strongest + ahead[after] < self.period:
            return self
        start -= gaps[before] / 2
        ranges = start + (self.ranges - start) % self.period
        order = np.argsort(ranges)
        return replace(
            self, ranges=ranges[order], power=self.power[order], amplitude=self.amplitude[order],
            coherent=self.coherent[order], echoes=self.echoes[order],
        )  # fmt: skip


def require_band(frequencies_hz: Floats) -> None:
    if (count := len(np.unique(frequencies_hz))) < MIN_FREQUENCIES:
        raise InputError(
            f"finding the range takes {MIN_FREQUENCIES} frequencies and this scan has {count}: "
            "give a range"
        )


def _moments(scan: Scan, rows: Integers, period: float) -> tuple[Floats, Floats, Floats, Floats]:
    """Ranges, and at each the mean power, the mean amplitude and the power of the mean."""
    k = scan.wavenumbers
    across_band = 2 * (k - k.min()) / np.ptp(k) - 1
    window = i0(KAISER_BETA * np.sqrt((1 - across_band**2).clip(0))) / i0(KAISER_BETA)
    gate = Gate(k, 0.0, period)
    size = fft.next_fast_len(gate.size)
    ranges = np.arange(0, period, 1 / (size * gate.spacing))

    def add_up(part: slice) -> NDArray[np.complex128]:
        block = pick_rows(scan.sweeps, rows[part])
        gated = gate(block * window.astype(np.float32), slice(0, len(block)))
        profiles = fft.ifft(gated, size)[:, : len(ranges)]
        amplitude = np.abs(profiles).astype(np.float64)
        return np.array([each.sum(axis=0) for each in (amplitude**2, amplitude, profiles)])

    means = np.abs(np.sum(in_threads(add_up, slices(len(rows), 48)), axis=0)) / len(rows)
    return ranges, means[0], means[1], means[2] ** 2


def _excess(power: Floats, profiles: int) -> Floats:
    """The power over the noise floor, where chance and sidelobes cannot explain it; else zero."""
    # The median of a mean of n exponential variables is about 1 - 1 / 3n of its expectation.
    floor = np.median(power) / (1 - 1 / (3 * profiles))
    # Noise exceeds its floor by this much under once in a million ranges.
    chance = floor * (6 / math.sqrt(profiles) + 14 / profiles)
    return np.where(power - floor > max(chance, DYNAMIC_RANGE * power.max()), power - floor, 0.0)
