"""A sweep as a few narrow bands to focus, and the delay that joins its frequencies again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft, ndimage

from echobench.errors import InputError
from echobench.process.sar.scan import (
    Complexes,
    Floats,
    Integers,
    Scan,
    in_threads,
    pick_rows,
    row_blocks,
    turned,
)

BANDS, SAMPLED_POINTS = 6, 256


@dataclass(frozen=True)
class Band:
    """The frequencies as steps of an even grid, and where the scene seems to be in range."""

    steps: Integers
    spacing: float
    """In turns per metre."""
    echo: float = 0.0
    """The scene's apparent range, as a share of the unambiguous range."""
    width: int = 1
    """How many frequencies can be averaged at that range without losing any of the scene."""

    @classmethod
    def of(cls, scan: Scan) -> Self:
        distinct = np.unique(scan.wavenumbers)
        if len(distinct) == 1:
            return cls(np.zeros(len(scan.wavenumbers), np.intp), 0.0)
        gaps = np.diff(distinct)
        spacing = float(np.ptp(distinct) / np.rint(gaps / gaps.min()).sum())
        steps = (scan.wavenumbers - distinct[0]) / spacing
        if np.abs(steps - np.rint(steps)).max() > 0.05 or steps.max() > 16 * len(distinct):
            raise InputError("autofocus needs evenly spaced frequencies")
        band = cls(np.rint(steps).astype(np.intp), spacing)
        if (size := int(band.steps.max()) + 1) <= 4 * BANDS:
            return band
        sweeps = pick_rows(scan.sweeps, scan.sample(SAMPLED_POINTS)) * np.hanning(size)[band.steps]
        # The antenna's own echo is as strong at every point, and the scene's is not.
        change = band.profiles(sweeps, size).var(axis=0)
        change = ndimage.uniform_filter1d(change - np.median(change), 1 + size // 100, mode="wrap")
        peak = int(change.argmax())
        faint = np.roll(change, -peak) < change[peak] / 10
        cells = int(max(faint.argmax(), faint[::-1].argmax()))
        return replace(band, echo=peak / size, width=size // max(2 * cells + 2, BANDS))

    def profiles(self, sweeps: Complexes, size: int) -> Floats:
        """Amplitudes at `size` parts of the unambiguous range."""
        even = np.zeros((len(sweeps), size), complex)
        even[:, self.steps] = sweeps
        return np.asarray(np.abs(fft.ifft(even)))

    def reduced(self, scan: Scan) -> tuple[Floats, Complexes]:
        """A few wavenumbers, and at each the mean of its neighbours at the scene's range."""
        distinct = np.unique(self.steps)
        centres = np.unique(
            distinct[((np.arange(BANDS) + 0.5) * len(distinct) / BANDS).astype(int)]
        )
        apart = self.steps[:, None] - centres
        window = np.cos(np.pi * apart / self.width) ** 2 * (np.abs(apart) < self.width / 2)
        used = np.flatnonzero(window.any(axis=1))
        mix = (window * turned(apart * self.echo))[used].astype(np.complex64)
        parts = in_threads(lambda rows: scan.sweeps[rows][:, used] @ mix, row_blocks(scan.sweeps))
        bands = np.concatenate(parts)
        # The fourth power of a weak or a strong echo would leave single precision.
        return scan.wavenumbers.min() + centres * self.spacing, bands / (np.abs(bands).max() or 1)

    def best_delay(self, echoes: Complexes, depth: float, conjugate: bool) -> tuple[float, float]:
        """The range at which the frequencies add up, and the power there over that at zero."""
        size = fft.next_fast_len(max(8 * int(self.steps.max()), 4096))
        power = np.square(self.profiles(echoes, size)).mean(axis=0)
        off = np.arange(size) / size + depth * self.spacing + self.echo * (1 if conjugate else -1)
        peak = int((power * (np.abs((off + 0.5) % 1 - 0.5) <= 2 / self.width)).argmax())
        return peak / (size * self.spacing), float(power[peak] / max(power[0], 1e-12 * power[peak]))
