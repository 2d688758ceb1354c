"""A sweep of n frequencies hears each echo again every n - 1 range cells. What falls where?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from echobench.process.coherence import Sweeps
from echobench.process.numerics import Floats, phasor
from echobench.process.sar.estimate.profile import KAISER_BETA, SIDELOBES
from echobench.process.sar.settings import Extent

NOTCH_TERMS, NOTCH_CELLS = 9, 10
"""So many polynomials follow an echo that drifts by a range cell. They take nothing from echoes
that are so many cells away."""
SAMPLES_PER_CELL = 2
OTHER_ECHO, OVER_NOISE = 3.0, 5.0
"""In amplitude: an echo is another if it is so many times what was heard, plus so many times the
noise. Drift, and a stage that stops a little aside, change it less."""


def folds(stretches: Sequence[Extent], window: Extent, periods: Floats) -> NDArray[np.bool_]:
    """For each period, whether a repeat of one of the stretches of range falls into the window."""
    hit = np.zeros(len(periods), bool)
    for near, far in stretches:
        first, last = np.ceil((window[0] - far) / periods), np.floor((window[1] - near) / periods)
        hit |= (first <= last) & ((first != 0) | (last != 0))
    return hit


@dataclass(frozen=True, eq=False)
class Notch:
    """Takes echoes from known ranges off (point, frequency) sweeps.

    Each is a delay times a smooth spectrum. That is fitted to every sweep anew, so it follows drift
    and flexing cables, and unlike a gate it takes the echo's sidelobes along.
    """

    bases: Sweeps
    duals: Sweeps

    @classmethod
    def at(cls, ranges_m: Sequence[float], k: Floats) -> Self:
        """`k` are the spatial frequencies. The ranges are apparent: the cables' length is in."""
        smooth = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(k)), NOTCH_TERMS - 1).T
        bases = np.vstack([smooth * phasor(-k * each) for each in ranges_m])
        # Tapered, so that the sidelobes of other echoes stay out of the fit.
        taper = np.sqrt(np.kaiser(len(k), KAISER_BETA))
        left, sizes, right = np.linalg.svd(bases * taper, full_matrices=False)
        kept = sizes > 1e-3 * sizes[0]
        bases = (left[:, kept] / sizes[kept]).conj().T @ bases
        duals = (right[kept] * taper).conj().T
        return cls(bases.astype(np.complex64), duals.astype(np.complex64))

    def __call__(self, sweeps: Sweeps) -> Sweeps:
        return sweeps - sweeps @ self.duals @ self.bases


def amplitudes(sweeps: Sweeps) -> Floats:
    """Tapered profiles of (point, frequency) sweeps: one period, SAMPLES_PER_CELL to a cell."""
    taper = np.kaiser(count := sweeps.shape[1], KAISER_BETA)
    size = SAMPLES_PER_CELL * (count - 1)
    return np.asarray(np.abs(fft.ifft(sweeps * taper / taper.sum(), size, norm="forward")))


def changed_echoes(surveyed: Sweeps, short: Sweeps, cable_cells: float) -> tuple[bool, bool]:
    """Whether `short` sweeps have an echo that the survey's lack, and lack one that those have.

    Both are (point, frequency), from the same places and over the same band.
    """
    before, now = amplitudes(surveyed), amplitudes(short)
    # The quietest tenth of a profile holds only noise, whose amplitude follows Rayleigh's law.
    noise = [np.quantile(each, 0.1) / np.sqrt(-np.log(0.9)) for each in (before, now)]
    floor = OVER_NOISE * max(*noise, np.sqrt(SIDELOBES) * before.max())
    heard = np.where(before > OVER_NOISE * noise[0], before, 0.0)

    def folded(samples: NDArray[np.intp]) -> Floats:
        size, rows = now.shape[1], heard[:, samples % heard.shape[1]]
        return np.array([np.bincount(samples % size, row, size) for row in rows])

    def exceeds(one: Floats, other: Floats) -> NDArray[np.bool_]:
        nearby = ndimage.maximum_filter1d(other, 4 * SAMPLES_PER_CELL + 1, mode="wrap")
        return np.asarray(one > OTHER_ECHO * nearby + floor)

    # Echoes come from along the cables, and from up to one period beyond them.
    cable = round(cable_cells * SAMPLES_PER_CELL)
    lead = NOTCH_CELLS * SAMPLES_PER_CELL
    possible = folded(np.arange(-lead, cable + heard.shape[1]))
    likely = folded(cable - lead + np.arange(heard.shape[1]))
    # Echoes that fold on to each other may cancel, but not at every place.
    return bool(exceeds(now, possible).any()), bool(exceeds(likely, now).any(axis=1).all())
