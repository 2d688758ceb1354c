"""Whether two sets of sweeps show the same scene, and the drift between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echobench.process.numerics import Floats, phasor
from echobench.process.sar.sampling import SPEED_OF_LIGHT

Sweeps = NDArray[np.complexfloating]
FLANGE_REACH_M = 0.05
FEWEST_FOR_A_PROFILE = 32
ECHO_OVER_NOISE, CLEAR_OF_NOISE = 20.0, 1000.0
SIDELOBES = 2e-6
"""Of the Blackman window, in power."""
SURE = 5.0
"""Standard deviations."""
LARGEST_CHANGE = 0.03
"""The share of the echoes' energy that may differ, once drift and noise are accounted for."""
LARGEST_JUMP_M = 0.2e-3
"""A greater shift in range between two looks is a move, and not drift."""


class Match(NamedTuple):
    phase_rad: float
    """At the centre frequency."""
    delay_s: float
    change: float
    """The share of the echoes' energy that the offset and the noise leave unexplained."""
    phase_error_rad: float = 0.0
    """The standard deviation that noise gives the phase."""
    delay_error_s: float = 0.0


def remove_offset(
    sweeps: Sweeps, frequencies_hz: Floats, phase_rad: ArrayLike, delay_s: ArrayLike
) -> Sweeps:
    """Undo exp(j phase - j 2 pi (f - centre) delay) in (N, F) sweeps, given one or N offsets."""
    from_centre = (frequencies_hz - frequencies_hz.mean()).astype(np.float32)
    phase, delay = (np.asarray(value, np.float32)[..., None] for value in (phase_rad, delay_s))
    turn = phasor(from_centre * delay - phase / (2 * np.pi), np.complex64)
    return np.asarray(sweeps * turn)


def compare_sweeps(
    before: Sweeps, now: Sweeps, frequencies_hz: Floats, flange_delay_s: float | None = 0.0
) -> Match | None:
    """Fit one offset to (N, F) sweeps taken twice at the same N places, at even frequencies.

    The flange's echo is left out where there are others, because it is strong and says nothing
    of the scene. A transmission has no flange, and so None for its delay. Returns None if no echo
    stands above the noise.
    """
    count = len(frequencies_hz)
    if count < FEWEST_FOR_A_PROFILE:
        return _compare_without_profiles(before, now)
    step = (frequencies_hz[-1] - frequencies_hz[0]) / (count - 1)
    window = np.blackman(count)
    # The window spreads each bin's noise over its neighbours, and narrows the band.
    noise_bins = count * (window**4).sum() / (window**2).sum() ** 2
    rms_bandwidth = np.sqrt(np.average((frequencies_hz - frequencies_hz.mean()) ** 2, 0, window**2))
    old, new = np.fft.ifft(before * window), np.fft.ifft(now * window)
    noise, echoes = _noise_and_echoes(old, new)
    reach = min(2 * FLANGE_REACH_M / SPEED_OF_LIGHT * step, 0.1)

    def away_from(place: float) -> NDArray[np.bool_]:
        far = np.abs((np.arange(count) / count - place + 0.5) % 1 - 0.5) > reach
        return np.asarray(echoes & far)

    def fit(chosen: NDArray[np.bool_]) -> Match:
        cross = (np.fft.fft(new * chosen) * np.fft.fft(old * chosen).conj()).sum(axis=0)
        delay = _strongest_delay(cross, step)
        phase = float(np.angle(remove_offset(cross, frequencies_hz, 0.0, delay).sum()))
        aligned = np.fft.ifft(remove_offset(now, frequencies_hz, phase, delay) * window)
        change, energy = _change_and_energy(old[chosen], aligned[chosen], noise)
        phase_error = float(np.sqrt(noise_bins * noise / energy))
        delay_error = phase_error / (2 * np.pi * float(rms_bandwidth))
        # Whole turns cannot be seen in the phase, but a delay that is sure tells how many.
        centre = frequencies_hz.mean()
        if SURE * delay_error * centre < 0.5:
            phase += 2 * np.pi * round((-2 * np.pi * centre * delay - phase) / (2 * np.pi))
        return Match(phase, delay, change, phase_error, delay_error)

    if not echoes.any():
        return None
    strongest = int(np.abs(old).sum(axis=0).argmax())
    if flange_delay_s is not None:
        scene = away_from(flange_delay_s * step)
        if (scene != echoes).any() if flange_delay_s else not scene[:, strongest].any():
            return fit(scene if scene.any() else echoes)
    # The flange is not where the bench says, so it may be the strongest echo, as may the leak from
    # one antenna to the other. Both that echo and the rest must then agree.
    whole, rest = fit(echoes), away_from(strongest / count)
    if (np.abs(old[rest]) ** 2).sum() < CLEAR_OF_NOISE * noise:
        return whole
    match = fit(rest)
    apart = is_jump(match.delay_s - whole.delay_s, match.delay_error_s)
    change = max(match.change, whole.change, float(apart))
    return (whole if flange_delay_s is None else match)._replace(change=change)


def is_jump(delay_s: float, error_s: float) -> bool:
    """Whether a change of delay is more than drift, and than the noise of a weak echo explains."""
    return abs(delay_s) > 2 * LARGEST_JUMP_M / SPEED_OF_LIGHT + SURE * error_s


def is_clear_of_noise(before: Sweeps, looks: Sweeps) -> bool:
    """Whether (N, F) sweeps, or (N, looks, F) at the same places, stand far above the scatter."""
    noise = np.var(looks, axis=1, ddof=1).mean()
    power = max(np.mean(np.abs(before) ** 2), np.mean(np.abs(looks) ** 2))
    return bool(power > CLEAR_OF_NOISE * noise)


def change_behind_antenna(before: Sweeps, now: Sweeps, frequencies_hz: Floats) -> float:
    """As `Match.change`, of what differs from place to place in (N, F) sweeps, with N above 1.

    That shows a faint scene beside an antenna's own echo, even if the cable bends that a little.
    """
    if len(frequencies_hz) < FEWEST_FOR_A_PROFILE:
        return 0.0
    window = np.blackman(len(frequencies_hz))

    def profiles(sweeps: Sweeps) -> Sweeps:
        own = sweeps.mean(axis=0) * window
        # A small change of gain, phase or delay adds a mix of these two.
        bends = np.linalg.qr(np.column_stack([own, own * frequencies_hz / frequencies_hz[-1]]))[0]
        rest = sweeps * window
        return np.fft.ifft(rest - rest @ bends.conj() @ bends.T)

    old, new = profiles(before), profiles(now)
    noise, echoes = _noise_and_echoes(old, new)
    return _change_and_energy(old[echoes], new[echoes], noise)[0] if echoes.any() else 0.0


def _noise_and_echoes(old: Sweeps, new: Sweeps) -> tuple[float, NDArray[np.bool_]]:
    """The noise's power in two sets of range profiles, and the bins where either has more."""
    # The quietest quarter of a profile holds only noise, whose power is exponential.
    power = np.abs([old, new]) ** 2
    noise = float(np.quantile(power, 0.25) / np.log(4 / 3))
    # Where there is next to no noise, the window's sidelobes would pass for further echoes.
    noise = max(noise, SIDELOBES / ECHO_OVER_NOISE * float(power.max()))
    return noise, power.max(axis=0) > ECHO_OVER_NOISE * noise


def _change_and_energy(old: Sweeps, new: Sweeps, noise: float) -> tuple[float, float]:
    """The share of these bins' energy that differs by more than noise, and that energy."""
    from_noise = 2 * noise * (1.5 * old.size + 8 * np.sqrt(old.size))
    energy = float((np.abs(old) ** 2 + np.abs(new) ** 2).sum() / 2)
    return max(float((np.abs(new - old) ** 2).sum() - from_noise), 0) / energy, energy


def _strongest_delay(cross: Sweeps, step_hz: float) -> float:
    size = 16 * len(cross)
    response = np.abs(np.fft.ifft(cross, size))
    peak = int(response.argmax())
    left, top, right = response[np.arange(peak - 1, peak + 2) % size]
    between = (left - right) / (2 * (left - 2 * top + right)) if left + right < 2 * top else 0.0
    return float(((peak + between) / size + 0.5) % 1 - 0.5) / step_hz


def _compare_without_profiles(before: Sweeps, now: Sweeps) -> Match | None:
    """Too few frequencies to tell delay, or noise from change: only the phase is fitted."""
    cross = np.vdot(before, now)
    energy = float(np.linalg.norm(before) * np.linalg.norm(now))
    return Match(float(np.angle(cross)), 0.0, 2 * (1 - abs(cross) / energy)) if energy else None
