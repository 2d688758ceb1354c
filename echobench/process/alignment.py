"""Moves a scan of the empty scene in phase and delay, so that it cancels despite drift.

Cables that warm up move every echo alike. A frame that warms up moves the scene, but not the
antenna's own echo. So the empty scene is split into parts, and each is moved by its own offset.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize

from echobench.process.coherence import ECHO_OVER_NOISE, FEWEST_FOR_A_PROFILE, Sweeps
from echobench.process.numerics import Floats
from echobench.process.sar.sampling import SPEED_OF_LIGHT

Part = Callable[[Sweeps], Sweeps]
"""Picks one part out of (point, frequency) sweeps of the empty scene."""

ENOUGH_POINTS = 128
"""Spread over the aperture, these fix an offset as well as all would."""
LONGEST_DRIFT_S = 2 * 0.5e-3 / SPEED_OF_LIGHT
"""0.5 mm in range. A face that is farther off is another object, and must stay."""
CLEAR_GAIN = 2.0
"""A move that does not halve what is left may only be fitting the object, or noise."""
MOST_ECHOES = 4
MAIN_LOBE = 7
"""Of a tapered profile, in range cells."""
ECHO_WIDTH = MAIN_LOBE + 2
"""It holds the drift too."""
DYNAMIC_RANGE = 1e3
"""In power. Echoes that are this much weaker than the strongest decide nothing."""
ROUNDING = 1e-9
"""In power. It keeps what a perfect match leaves above zero, so that it has a logarithm."""


class Offset(NamedTuple):
    phase_rad: float = 0.0
    """At the centre frequency."""
    delay_s: float = 0.0

    def phasor(self, frequencies_hz: Floats) -> Sweeps:
        from_centre = frequencies_hz - frequencies_hz.mean()
        return np.asarray(np.exp(1j * self.phase_rad - 2j * np.pi * from_centre * self.delay_s))


@dataclass(frozen=True)
class Alignment:
    frequencies_hz: Floats
    parts: list[Part]
    offsets: list[Offset]
    """Of each part, strongest first, and last of all that the parts leave over."""
    cancelled_db: float
    """How far subtraction lowers the empty scene's echoes, at the median point."""
    cancelled_unaligned_db: float

    def apply(self, empty: Sweeps) -> Sweeps:
        """Any (point, frequency) sweeps of the empty scene, ready to be subtracted."""
        if not any(map(any, self.offsets)):
            return empty
        *own, rest = (each.phasor(self.frequencies_hz).astype(empty.dtype) for each in self.offsets)
        moved = empty * rest
        for part, phasor in zip(self.parts, own, strict=True):
            if (phasor != rest).any():
                moved += part(empty) * (phasor - rest)
        return moved

    def describe(self) -> dict[str, Any]:
        """For the record. The offset is that of the strongest echo that had moved."""
        offset = next(filter(any, self.offsets), Offset())
        return offset._asdict() | {
            "cancelled_db": round(self.cancelled_db, 1),
            "cancelled_unaligned_db": round(self.cancelled_unaligned_db, 1),
        }


def align_empty(sweeps: Sweeps, empty: Sweeps, frequencies_hz: Floats) -> Alignment:
    """Find how `empty` must be moved to cancel best in `sweeps`, which also hold the objects.

    Both are (point, frequency), taken at the same places; `empty` may be a single sweep. A part
    stays as it was measured unless a move explains the data clearly better than an object does.
    """
    sweeps = np.asarray(sweeps, complex)
    empty = np.broadcast_to(np.asarray(empty, complex), sweeps.shape)
    parts = _separate_echoes(empty) or [_mean_sweep(empty)]
    pieces = [part(empty) for part in parts]
    pieces.append(empty - sum(pieces))
    # All move together first, which takes along those that are too weak to be fitted alone.
    together = _fit_offset(sweeps, pieces, frequencies_hz) or Offset()
    offsets = [together] * len(pieces)
    left = sweeps - empty * together.phasor(frequencies_hz)
    # Twice over, because parts that overlap in range fit better once the others are in place.
    for number, piece in 2 * list(enumerate(pieces)):
        target = left + piece * offsets[number].phasor(frequencies_hz)
        offset = _fit_offset(target, [piece], frequencies_hz)
        if offset is None:
            # It shows no move by itself, but may share one that others have shown.
            shown = list(dict.fromkeys([together, Offset(), *offsets]))
            moves = (piece * each.phasor(frequencies_hz) for each in shown)
            gains_db = np.array([_cancelled_db(target - moved, piece) for moved in moves])
            clearly_better = gains_db.max() > gains_db[0] + 10 * np.log10(CLEAR_GAIN)
            offset = shown[gains_db.argmax()] if clearly_better else together
        offsets[number], left = offset, target - piece * offset.phasor(frequencies_hz)
    cancelled = _cancelled_db(left, empty), _cancelled_db(sweeps - empty, empty)
    return Alignment(frequencies_hz, parts, offsets, *cancelled)


def _profiles(sweeps: Sweeps) -> Sweeps:
    taper = np.blackman(sweeps.shape[1] + 2)[1:-1]
    return np.asarray(fft.ifft(sweeps * taper))


def _separate_echoes(empty: Sweeps) -> list[Part]:
    """The strongest echoes, or none unless the band tells two apart."""
    count = empty.shape[1]
    if count < FEWEST_FOR_A_PROFILE:
        return []
    power = (np.abs(_profiles(empty)) ** 2).mean(axis=0)
    is_peak = power == ndimage.maximum_filter1d(power, 2 * ECHO_WIDTH - 1, mode="wrap")
    least = max(power.max() / DYNAMIC_RANGE, ECHO_OVER_NOISE * np.quantile(power, 0.25))
    peaks = np.flatnonzero(is_peak & (power > least))
    peaks = peaks[np.argsort(-power[peaks])][:MOST_ECHOES]
    if len(peaks) < 2:
        return []
    # An echo is a delay times a smooth spectrum. Unlike a gate, that takes its sidelobes along.
    smooth = np.polynomial.legendre.legvander(np.linspace(-1, 1, count), ECHO_WIDTH - 1).T
    bases = [smooth * np.exp(-2j * np.pi * peak * np.arange(count) / count) for peak in peaks]
    duals = np.hsplit(np.linalg.pinv(np.vstack(bases)), len(peaks))
    return [_projection(dual, basis) for dual, basis in zip(duals, bases, strict=True)]


def _projection(dual: Sweeps, basis: Sweeps) -> Part:
    return lambda sweeps: sweeps @ dual.astype(sweeps.dtype) @ basis.astype(sweeps.dtype)


def _mean_sweep(empty: Sweeps) -> Part:
    """Where range cannot tell the antenna's echo, this does: it is the same at every point."""
    mean = empty.mean(axis=0)
    return lambda sweeps: np.broadcast_to(mean.astype(sweeps.dtype), sweeps.shape)


def _at_echoes_of(empty: Sweeps, *others: Sweeps) -> list[Sweeps]:
    """All, tapered and gated to the ranges where `empty` has echoes, at the points that do."""
    profiles = _profiles(empty)
    power = np.abs(profiles) ** 2
    # Where echoes fill the whole profile, what seems to be its noise is not.
    over_noise = min(ECHO_OVER_NOISE * np.median(power), power.max() / 10)
    echoes = power > max(over_noise, power.max() / DYNAMIC_RANGE)
    gate = ndimage.maximum_filter1d(echoes, ECHO_WIDTH // 2 + 1, mode="wrap")
    points = gate.any(axis=1)
    return [fft.fft(each * gate)[points] for each in (profiles, *map(_profiles, others))]


def _energy(sweeps: Sweeps) -> Floats:
    return np.asarray((np.abs(sweeps) ** 2).sum(axis=1))


def _cancelled_db(left: Sweeps, empty: Sweeps) -> float:
    empty, left = _at_echoes_of(empty, left)
    if not len(empty):
        return 0.0
    share = np.median(_energy(left) / _energy(empty))
    return float(-10 * np.log10(max(float(share), ROUNDING)))


def _cost(shares: Floats) -> Floats:
    """Of (hypothesis, point) shares. Points that cancel count for much, the others for little."""
    typical = np.quantile(shares, 0.25, axis=1, keepdims=True)
    return np.asarray(np.log(shares + typical).mean(axis=1))


def _left_by_a_flat_object(
    target: Sweeps, part: Sweeps, echo: Sweeps, frequencies_hz: Floats
) -> Floats:
    """The share of `part` left if nothing moved, but a flat object lies near its `echo`.

    Shaped (hypothesis, point). The object is square to the antenna or parallel to the echo, and
    farther from the echo than any drift.
    """
    band_hz = np.ptp(frequencies_hz)
    # Up to two range cells off. Beyond that, no move can imitate an object.
    delays_s = LONGEST_DRIFT_S + (np.linspace(0, 2, 65) / band_hz if band_hz else np.zeros(1))
    ramps = np.exp(2j * np.pi * np.outer(frequencies_hz, np.r_[-delays_s, delays_s]))
    # One object has one face, so of several echoes it can imitate only the strongest.
    profiles = fft.ifft(echo)
    power = _energy(profiles.T)
    lobe = ndimage.maximum_filter1d(power == power.max(), MAIN_LOBE, mode="wrap")
    echo = fft.fft(profiles * lobe)
    change, shares = target - part, []
    for shape in np.broadcast_to(echo.mean(axis=0), echo.shape), echo:
        unit = shape / np.sqrt(np.maximum(_energy(shape), np.finfo(float).tiny))[:, None]
        overlap = ((change * unit.conj()) @ ramps).T
        amplitude = np.median(overlap.real, axis=1) + 1j * np.median(overlap.imag, axis=1)
        left = _energy(change) - np.abs(overlap) ** 2 + np.abs(overlap - amplitude[:, None]) ** 2
        shares.append(left / _energy(part) + ROUNDING)
    return np.vstack(shares)


def _fit_offset(target: Sweeps, pieces: list[Sweeps], frequencies_hz: Floats) -> Offset | None:
    """The move of all the `pieces` that cancels them in `target`, if the data clearly show one."""
    part, target, *echoes = _at_echoes_of(np.sum(pieces, axis=0), target, *pieces)
    if not len(part):
        return None
    # |target - part x phasor|^2 = |target|^2 + |part|^2 - 2 Re(target* part phasor)
    both = 1 + _energy(target) / _energy(part)
    cross = target.conj() * part / _energy(part)[:, None]
    widest_rad = 2 * np.pi * frequencies_hz.mean() * LONGEST_DRIFT_S

    def misfits(phases_rad: Floats, delay_s: float) -> Floats:
        """The share of the part that is left, shaped (phase, point)."""
        overlap = cross @ Offset(0.0, delay_s).phasor(frequencies_hz)
        return np.asarray(both - 2 * np.outer(np.exp(1j * phases_rad), overlap).real + ROUNDING)

    phases = np.linspace(-1, 1, 65) * min(widest_rad, np.pi)
    # A sixteenth of a range cell apart. With one frequency there is no delay to be seen.
    steps = int(np.ceil(16 * LONGEST_DRIFT_S * np.ptp(frequencies_hz)))
    delays = np.arange(-steps, steps + 1) / max(steps, 1)
    coarse = np.array([_cost(misfits(phases, delay * LONGEST_DRIFT_S)) for delay in delays])
    row, column = np.unravel_index(coarse.argmin(), coarse.shape)
    start = np.array([phases[column], delays[row]])
    phase, delay = optimize.minimize(
        lambda x: _cost(misfits(x[:1], x[1] * LONGEST_DRIFT_S))[0],
        start,
        method="Nelder-Mead",
        bounds=[(-widest_rad, widest_rad), (-1, 1)],
        options={"initial_simplex": start - 0.05 * np.copysign(np.eye(3, 2), start), "xatol": 1e-3},
    ).x
    offset = Offset(float(phase), float(delay * LONGEST_DRIFT_S) if steps else 0.0)
    before = misfits(np.zeros(1), 0.0)
    after = misfits(np.array([offset.phase_rad]), offset.delay_s)
    gains_overall = _cost(before)[0] - _cost(after)[0] > np.log(CLEAR_GAIN)
    # If some points cancel as they are, nothing has drifted, and the others show an object.
    gains_at_best = np.quantile(before, 0.1) > CLEAR_GAIN * np.quantile(after, 0.1)
    cancels = np.quantile(after, 0.1) < 0.1
    # A delay that ends on its limit, and is not just free to wander, would have gone further.
    undelayed = misfits(np.array([offset.phase_rad]), 0.0)
    too_far = abs(delay) > 0.99 and _cost(undelayed)[0] - _cost(after)[0] > 0.1
    if not (gains_overall and gains_at_best and cancels) or too_far:
        return None
    # In a narrow band, a flat object beside a flat echo turns its phase just as drift does.
    objects = [_left_by_a_flat_object(target, part, echo, frequencies_hz) for echo in echoes]
    beats_an_object = _cost(np.vstack(objects)).min() - _cost(after)[0] > np.log(CLEAR_GAIN)
    return offset if beats_an_object else None
