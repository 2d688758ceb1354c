"""What is done to sweeps before focusing: conjugate, background, delay, windows, in that order."""

from dataclasses import dataclass, replace

import numpy as np

from echobench.process.numerics import Complexes, Floats
from echobench.process.sar.scan import SarScan, Sweeps, mean_sweep, read_rows
from echobench.process.sar.settings import ImageSettings, Window

_COSINE_TERMS = {"hann": [0.5, 0.5], "hamming": [0.54, 0.46], "blackman": [0.42, 0.5, 0.08]}


@dataclass(frozen=True)
class _Corrected:
    """Sweeps that are corrected as they are read, so that a long run is never held whole."""

    raw: Sweeps
    conjugate: bool = False
    background: Complexes | None = None
    by_frequency: Complexes | None = None
    by_point: Complexes | None = None

    dtype = np.dtype(np.complex64)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    def __getitem__(self, rows: slice) -> Complexes:
        block = read_rows(self.raw, rows)
        # Values that are not finite are reported, with their row, by whoever reads these.
        with np.errstate(invalid="ignore", over="ignore"):
            if self.conjugate:
                block = block.conj()
            if self.background is not None:
                block = block - self.background
            if self.by_frequency is not None:
                block = block * self.by_frequency
            if self.by_point is not None:
                block = block * self.by_point[rows, None]
        return block


def corrected(scan: SarScan, settings: ImageSettings) -> SarScan:
    """sweep becomes (conj(sweep) - the mean sweep) exp(j 2 pi f delay), each if it is set."""
    sweeps = _Corrected(scan.sweeps, bool(settings.conjugate))
    if settings.background == "mean":
        sweeps = replace(sweeps, background=mean_sweep(sweeps))
    if settings.delay:
        advance = np.exp(2j * np.pi * scan.frequencies_hz * settings.delay)
        sweeps = replace(sweeps, by_frequency=advance.astype(np.complex64))
    return replace(scan, sweeps=sweeps)


def windowed(scan: SarScan, settings: ImageSettings, by_point: Floats | None = None) -> SarScan:
    """The scan tapered over frequency and over y and z, by windows whose mean is 1.

    `by_point` are further weights, such as for the density of the points.
    """
    sweeps = _Corrected(scan.sweeps)
    if settings.window != "none":
        weights = taper(settings.window, scan.frequencies_hz)
        sweeps = replace(sweeps, by_frequency=_unit_mean(weights))
    if settings.aperture_window != "none":
        y, z = (taper(settings.aperture_window, scan.positions_m[:, axis]) for axis in (1, 2))
        by_point = y * z if by_point is None else y * z * by_point
    if by_point is not None:
        sweeps = replace(sweeps, by_point=_unit_mean(by_point))
    return replace(scan, sweeps=sweeps)


def taper(window: Window, values: Floats) -> Floats:
    """The window over the span of `values`. It ends half a step outside, so that all count."""
    distinct = len(np.unique(values))
    if distinct == 1:
        return np.ones_like(values)
    width = np.ptp(values) * distinct / (distinct - 1)
    angles = 2 * np.pi * (values - (values.min() + values.max()) / 2) / width
    terms = _COSINE_TERMS[window]
    return np.asarray(sum(term * np.cos(order * angles) for order, term in enumerate(terms)))


def _unit_mean(weights: Floats) -> Complexes:
    return np.asarray(weights / weights.mean(), np.complex64)
