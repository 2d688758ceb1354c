"""The inner loop of the wavenumber method: carries plane waves to every depth and sums them.

Over evenly spaced depths a wave obeys u[i + 1] = 2 cos(step) u[i] - u[i - 1], which costs one
multiplication for each part and needs no interpolation in spatial frequency.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from echobench.process.numerics import Complexes, Floats, Integers
from echobench.process.sar.kernels import lanes
from echobench.process.sar.kernels.lanes import LANES, aligned_zeros, inlined, kernel, load, store

CHAINS = 4
STATE = 5 * LANES
# Rounding grows along the recurrence, and the near-field term is taken once a run.
MAX_RUN, MAX_RUN_RATIO = 96, 1.1
# In Fresnel lengths: from the last slope needed to the middle of the fade, half the fade, and
# from that slope to where waves are too faint to carry.
MARGIN, FADE, END = 6.0, 4.0, 9.2
# The integral of (1 - t^2)^8, which is close to an error function, but ends.
_TERMS = [(-1) ** n * math.comb(8, n) / (2 * n + 1) for n in range(8, -1, -1)]
_FADE = tuple(term / (2 * sum(_TERMS)) for term in _TERMS)


def even_runs(depths: Floats, tolerance: float) -> Integers:
    """Start and stop indices of the stretches of `depths` that one recurrence can cover."""
    runs, start = [], 0
    while start < len(depths):
        run = depths[start : start + MAX_RUN]
        counts = np.arange(len(run))
        steps = (run - run[0]) / counts.clip(1)
        # A run is even while one step keeps all its depths within the tolerance.
        slack = np.where(counts, tolerance / (2 * counts.clip(1)), np.inf)
        even = np.maximum.accumulate(steps - slack) <= np.minimum.accumulate(steps + slack)
        close = np.abs(np.log(run / run[0])) < math.log(MAX_RUN_RATIO)
        stop = start + int((even & close).cumprod().sum())
        runs.append((start, stop))
        start = stop
    return np.array(runs)


class Waves(NamedTuple):
    """Plane waves along one lateral axis. Those of one bin look alike at the voxels."""

    bounds: Integers
    """Bin n holds the waves from bounds[n] up to bounds[n + 1]."""
    k: Floats
    """Each wave's ky or kz, in turns a metre."""
    sources: Integers
    """Its index in the transform of the aperture."""
    turns: Floats
    """Its phase at the first voxel."""
    gains: Floats


class Propagator:
    """Carries waves of the spatial frequencies `k`, whole lanes of them, to `depths` in metres.

    Those within the (axis, 2) `slopes` are kept, and the rest fade over the (axis, k) `fresnel`.
    """

    def __init__(
        self, k: Floats, depths: Floats, tolerance: float, slopes: Floats, fresnel: Floats
    ) -> None:
        steepest = np.abs(slopes).max(axis=1, keepdims=True) + END * fresnel
        fades = slopes, (1 / (FADE * fresnel)).astype(np.float32), 1 / steepest
        self._k, self._depths = k, depths
        self._tables = k, fades, depths, even_runs(depths, tolerance)

    def __call__(self, spectra: Complexes, y: Waves, z: Waves) -> Complexes:
        """From (y source, z source, k) `spectra` and the waves of one y bin, to (z bin, depth)."""
        most = len(y.k) * np.diff(z.bounds).max() * len(self._k) // LANES
        states = aligned_zeros(((most + CHAINS) * STATE,), np.float32)
        sums = aligned_zeros((len(self._depths) + 1, 2, LANES), np.float32)
        line = np.empty((len(z.bounds) - 1, len(self._depths)), np.complex64)
        _propagate(np.ascontiguousarray(spectra), y, z, self._tables, (states, sums), line)
        return line


@inlined
def _fade(slope: Any, low: float, high: float, sharpness: Any) -> Any:
    """One for slopes from `low` to `high`, and falling smoothly to zero some way outside."""
    t = MARGIN / FADE + lanes.minimum(slope - low, high - slope) * sharpness
    t = lanes.maximum(lanes.minimum(t, 1.0), -1.0)
    return 0.5 + t * lanes.polynomial(_FADE, t * t)


@inlined
def _room(lateral: float, low: float, high: float) -> float:
    """The 1 / kx up to which a wave's slope needs no fade."""
    return (high if lateral > 0 else -low) / abs(lateral) if low <= 0 <= high else 0.0


@inlined
def _start(states: Any, at: int) -> Any:
    now = load(states, at), load(states, at + LANES)
    then = load(states, at + 2 * LANES), load(states, at + 3 * LANES)
    return now, then, load(states, at + 4 * LANES)


@inlined
def _advance(state: Any) -> Any:
    """The same wave two planes on."""
    now, then, factor = state
    now = factor * then[0] - now[0], factor * then[1] - now[1]
    return now, (factor * now[0] - then[0], factor * now[1] - then[1]), factor


@inlined
def _add(sums: Any, plane: int, a: Any, b: Any, c: Any, d: Any) -> None:
    real, imag = 2 * LANES * plane, 2 * LANES * plane + LANES
    store(sums, real, load(sums, real) + ((a[0] + b[0]) + (c[0] + d[0])))
    store(sums, imag, load(sums, imag) + ((a[1] + b[1]) + (c[1] + d[1])))


@kernel
def _propagate(spectra: Any, y: Any, z: Any, tables: Any, scratch: Any, line: Any) -> None:
    _, kys, rows, y_turns, y_gains = y
    bounds, kzs, columns, z_turns, z_gains = z
    ks, (slopes, sharpness, flatness), depths, runs = tables
    states, sums = scratch
    width = len(ks)
    y_low, y_high, z_low, z_high = slopes[0, 0], slopes[0, 1], slopes[1, 0], slopes[1, 1]
    for index in range(len(line)):
        for run in range(len(runs)):
            first, stop = runs[run, 0], runs[run, 1]
            depth, last = depths[first], depths[stop - 1]
            step = (last - depth) / max(stop - first - 1, 1)
            near_field = 1 / (math.pi * (depth + last))
            end = 0
            for i in range(len(kys)):
                for j in range(bounds[index], bounds[index + 1]):
                    ky, kz, turns = kys[i], kzs[j], y_turns[i] + z_turns[j]
                    lateral, gain = ky * ky + kz * kz, y_gains[i] * z_gains[j]
                    source = (rows[i] * spectra.shape[1] + columns[j]) * width
                    # Two short loops keep the processor busier than one long dependent chain.
                    at, lowest = end, width
                    for m in range(width - LANES, -1, -LANES):
                        least_kx2 = max((ky * flatness[0, m]) ** 2, (kz * flatness[1, m]) ** 2)
                        if ks[m + LANES - 1] ** 2 <= lateral + least_kx2:
                            break
                        k = load(ks, m)
                        # Evanescent waves get slopes so steep that the fade removes them.
                        kx = lanes.sqrt(lanes.maximum(k * k - lateral, least_kx2 / 4))
                        inverse = 1.0 / lanes.single(kx)
                        store(states, at, inverse)
                        store(states, at + LANES, gain * lanes.single(k) * inverse * inverse)
                        store(states, at + 2 * LANES, lanes.fraction(kx * depth + turns))
                        store(states, at + 3 * LANES, lanes.fraction(kx * step))
                        at, lowest = at + STATE, m
                    y_room, z_room = _room(ky, y_low, y_high), _room(kz, z_low, z_high)
                    for m in range(width - LANES, lowest - 1, -LANES):
                        inverse, weight = load(states, end), load(states, end + LANES)
                        if states[end] > y_room:
                            weight *= _fade(ky * inverse, y_low, y_high, load(sharpness, m))
                        if states[end] > z_room:
                            weight *= _fade(kz * inverse, z_low, z_high, load(sharpness, width + m))
                        wave = lanes.load_complex(spectra, source + m)
                        wave = lanes.times(wave, lanes.cos_sin(load(states, end + 2 * LANES)))
                        now = lanes.times(wave, (weight, weight * inverse * near_field))
                        turn = lanes.fine_cos_sin(load(states, end + 3 * LANES))
                        then = lanes.times(now, turn)
                        store(states, end, now[0])
                        store(states, end + LANES, now[1])
                        store(states, end + 2 * LANES, then[0])
                        store(states, end + 3 * LANES, then[1])
                        store(states, end + 4 * LANES, turn[0] + turn[0])
                        end += STATE
            for at in range(end, end + -end % (CHAINS * STATE), LANES):
                store(states, at, lanes.zeros())
            for at in range(0, 2 * LANES * (stop - first + 1), LANES):
                store(sums, at, lanes.zeros())
            # Four independent recurrences at once hide the latency of each.
            for at in range(0, end, CHAINS * STATE):
                a, b = _start(states, at), _start(states, at + STATE)
                c, d = _start(states, at + 2 * STATE), _start(states, at + 3 * STATE)
                for plane in range(0, stop - first, 2):
                    _add(sums, plane, a[0], b[0], c[0], d[0])
                    _add(sums, plane + 1, a[1], b[1], c[1], d[1])
                    a, b, c, d = _advance(a), _advance(b), _advance(c), _advance(d)
            for plane in range(stop - first):
                real, imag = load(sums, 2 * LANES * plane), load(sums, 2 * LANES * plane + LANES)
                total = complex(-lanes.total(imag), lanes.total(real))
                line[index, first + plane] = total * depths[first + plane]
