"""The three error terms of one S-parameter, from standards or from a reflector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.coherence import Sweeps
from echobench.process.numerics import Floats
from echobench.process.sar.sampling import SPEED_OF_LIGHT

Spectrum = NDArray[np.complex128]
# An echo within 40 dB of the strongest could be the reflector's.
RIVAL = 0.01
# The share of the echoes' power that one response must explain.
LEAST_FIT = 0.5


@dataclass(frozen=True)
class ErrorTerms:
    """measured = directivity + tracking * true / (1 - source_match * true), at each frequency.

    In transmission the directivity is the leakage between the ports, and there is no match.
    """

    directivity: Spectrum
    source_match: Spectrum
    tracking: Spectrum

    @classmethod
    def perfect(cls, count: int) -> Self:
        return cls(np.zeros(count, complex), np.zeros(count, complex), np.ones(count, complex))

    @classmethod
    def solve(
        cls, frequencies_hz: Floats, measured: Sequence[Spectrum], ideal: Sequence[Spectrum]
    ) -> Self:
        """By scikit-rf, from three standards, or from more by least squares."""
        import skrf

        if len(measured) < 3:
            raise InputError(f"a one-port calibration takes three standards, not {len(measured)}")
        for name, standards in ("ideal", np.array(ideal)), ("measured", np.array(measured)):
            apart = np.abs(standards[:, None] - standards) > 1e-6 * np.abs(standards).max()
            distinct = (np.tril(~apart.transpose(2, 0, 1), -1).sum(axis=2) == 0).sum(axis=1)
            if distinct.min() < 3:
                at = frequencies_hz[distinct.argmin()] / 1e9
                raise InputError(f"fewer than three {name} standards differ at {at:g} GHz")
        axis = skrf.Frequency.from_f(frequencies_hz, unit="Hz")
        networks = [[skrf.Network(frequency=axis, s=s) for s in each] for each in (measured, ideal)]
        terms = skrf.calibration.OnePort(measured=networks[0], ideals=networks[1]).coefs
        return cls(terms["directivity"], terms["source match"], terms["reflection tracking"])

    @classmethod
    def of_through(cls, through: Spectrum, isolation: Spectrum | None = None) -> Self:
        """From a transmission with the cables joined, and if it was measured, with them apart."""
        leakage = np.zeros(len(through), complex) if isolation is None else isolation
        return cls(leakage, np.zeros(len(through), complex), through - leakage)

    def correct(self, measured: NDArray[Any]) -> NDArray[Any]:
        """In the precision of `measured`."""
        terms = self.directivity, self.source_match, self.tracking
        directivity, source_match, tracking = np.array(terms, measured.dtype)
        excess = measured - directivity
        return np.asarray(excess / (tracking + source_match * excess))

    def divided_by(self, response: Spectrum) -> Self:
        """Terms that correct as these do, and then take off `response`."""
        return type(self)(self.directivity, self.source_match * response, self.tracking * response)


@dataclass(frozen=True)
class Response:
    """What the instrument adds to an echo: a delay, and a phase at each frequency."""

    delay_s: float
    phase_rad: Floats
    """With the delay taken off."""

    def spectrum(self, frequencies_hz: Floats) -> Spectrum:
        return np.asarray(np.exp(1j * (self.phase_rad - 2 * np.pi * frequencies_hz * self.delay_s)))


def echo_of(frequencies_hz: Floats, ranges_m: Floats) -> Spectrum:
    """Of a metal reflector, shaped (point, frequency)."""
    return np.asarray(-np.exp(-4j * np.pi * np.outer(ranges_m, frequencies_hz) / SPEED_OF_LIGHT))


def reflector_response(
    sweeps: Sweeps, frequencies_hz: Floats, ranges_m: Floats, delay_s: float | None, alone: bool
) -> Response:
    """From (point, frequency) sweeps of a reflector at `ranges_m`.

    `delay_s`, if it is roughly known, tells the reflector's echo from the antenna's own. So does
    `alone`, which says that an empty scene has been subtracted.
    """
    from scipy import fft, ndimage

    steps = np.diff(frequencies_hz)
    if not len(steps) or not steps.min() > 0.99 * steps.max() > 0:
        raise InputError("a reflector calibration needs rising, evenly spaced frequencies")
    period, flight = 1 / float(steps.mean()), 2 * float(ranges_m.min()) / SPEED_OF_LIGHT
    # The antenna's echo comes one flight earlier and the second bounce one later, modulo a period.
    cell, gap = period / len(frequencies_hz), abs((flight + period / 2) % period - period / 2)
    if not alone and gap < 8 * cell:
        raise InputError(
            "this sweep cannot tell the reflector's echo from the antenna's own at that "
            "distance: give a scan of the empty scene too, with --empty"
        )
    aligned = sweeps / echo_of(frequencies_hz, ranges_m)
    size = fft.next_fast_len(32 * len(frequencies_hz))
    profile = np.abs(fft.ifft(aligned.mean(axis=0) * np.hanning(len(steps) + 3)[1:-1], size))
    delays = np.arange(size) * period / size

    def near(delay: float, within: float) -> Floats:
        off = (delays - delay + period / 2) % period - period / 2
        return np.asarray(profile * (np.abs(off) <= within))

    known = delay_s is not None and not alone
    delay = float(delays[(near(delay_s or 0, gap / 2) if known else profile).argmax()])
    before, after = (near(delay + way * flight, gap / 4).max() for way in (-1, 1))
    if not (alone or known) and after > max(before, RIVAL * profile.max()):
        raise InputError(
            "the strongest echo may be the antenna's own: give a scan of the empty scene with "
            "--empty, or the rough delay with --delay"
        )
    # Of delays a period apart, the nearest to the one expected, or else the least.
    expected = period * 0.45 if delay_s is None else delay_s
    delay += period * round((expected - delay) / period)

    echoes = aligned * np.exp(2j * np.pi * frequencies_hz * delay)
    if gap >= 8 * cell:
        # Smoothing over frequency is a gate in time, here a fifth of the way to the next echo.
        echoes = ndimage.gaussian_filter1d(echoes, 5 * period / (2 * np.pi * gap), mode="constant")
    response = echoes.mean(axis=0)
    fit = float(np.sum(np.abs(response) ** 2) / (np.mean(np.abs(echoes) ** 2, axis=0).sum() or 1))
    clear = near(delay, cell).max() > 5 * np.median(profile) or len(steps) < 32
    if not (fit >= LEAST_FIT and clear):
        raise InputError("no clear echo fits the reflector: check its kind and its distance")
    return Response(delay, np.unwrap(np.angle(response)))


def locate_point(
    sweeps: Sweeps, frequencies_hz: Floats, positions_m: Floats, x_m: float
) -> tuple[float, float]:
    """The y and z of a point reflector at `x_m`, whatever the phase at each frequency."""
    from scipy import optimize

    from echobench.process.sar.reconstruction import reconstruct

    low, high = positions_m[:, 1:].min(axis=0), positions_m[:, 1:].max(axis=0)
    depth, wavelength = x_m - positions_m[:, 0].mean(), SPEED_OF_LIGHT / frequencies_hz.max()
    resolution = wavelength * np.maximum(depth / (2 * np.maximum(high - low, 1e-9)), 1 / 4)
    if (high - low < resolution).all():
        return float(low[0] + high[0]) / 2, float(low[1] + high[1]) / 2
    few = np.unique(np.linspace(0, len(frequencies_hz) - 1, 6).astype(int))
    # What is the same at every point is the antenna's own echo.
    sweeps, frequencies_hz = (sweeps - sweeps.mean(axis=0))[:, few], frequencies_hz[few]
    counts = np.minimum(np.ceil(2 * (high - low) / resolution), 512).astype(int) + 1
    y, z = map(np.linspace, low, high, counts)
    power = np.zeros(counts, np.float32)
    for i, frequency in enumerate(frequencies_hz):
        power += np.abs(reconstruct(sweeps[:, [i]], [frequency], positions_m, [x_m], y, z)[0]) ** 2
    row, column = np.unravel_index(power.argmax(), power.shape)
    start, free = np.array([y[row], z[column]]), np.where(high > low, resolution, 0)

    def dimness(shift: Floats) -> float:
        ranges = np.linalg.norm(positions_m - [x_m, *(start + shift * free)], axis=1)
        echo = echo_of(frequencies_hz, ranges)
        echo -= echo.mean(axis=0)
        match = np.abs((sweeps * echo.conj()).sum(axis=0)) ** 2 / (np.abs(echo) ** 2).sum(axis=0)
        return -float(match.sum() / ((np.abs(sweeps) ** 2).sum() or 1))

    options = {"initial_simplex": [[0, 0], [0.3, 0], [0, 0.3]], "xatol": 1e-3}
    shift = optimize.minimize(dimness, [0, 0], method="Nelder-Mead", options=options).x
    y_m, z_m = (start + free * shift).tolist()
    return y_m, z_m
