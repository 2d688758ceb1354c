"""The sweeps that a transceiver measures in a scene."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from echobench.errors import InputError
from echobench.simulators.thz import physical_optics
from echobench.simulators.thz.scatterers import scatterers_of
from echobench.simulators.thz.settings import Scene
from echobench.simulators.thz.shapes import Array, turn
from echobench.simulators.thz.waves.link import Horn
from echobench.simulators.thz.waves.propagation import propagate

Sweeps = NDArray[np.complex64]

SPEED_OF_LIGHT = 299_792_458.0
MAX_FREQUENCIES = 100_001
MAX_FREQUENCY_HZ = 10e12
MAX_DISTANCE_M = 100.0
# G wavelength / (8 pi R), for the paper's 25 dB horn at 412.5 GHz and an endless mirror at 1 m.
MIRROR_ECHO = 10 ** (-41 / 20)
NOISE_BANDWIDTH_HZ = 10e3
FLANGE_RANGE_M = 0.02
CLUTTER_POINTS = 40
OVERSAMPLING = 4
BLOCK_SAMPLES = 100_000
PARAMETERS = ("S11", "S21", "S12", "S22")
"""Module 1 is the antenna, and module 2 is the scene's `second_module`."""


class Module(NamedTuple):
    offset: Array
    facing: float
    """1 if it looks along x, and -1 if it looks back."""


class Band:
    """Evenly spaced frequencies, and the transform to them from a range profile."""

    def __init__(self, frequencies_hz: Array) -> None:
        count = frequencies_hz.size
        if frequencies_hz.ndim != 1 or not 1 <= count <= MAX_FREQUENCIES:
            raise InputError(f"a sweep has 1 to {MAX_FREQUENCIES:,} frequencies, not {count:,}")
        first, last = frequencies_hz[0], frequencies_hz[-1]
        if not ((frequencies_hz > 0) & (frequencies_hz <= MAX_FREQUENCY_HZ)).all():
            raise InputError("the frequencies of a sweep must lie above zero, up to 10 THz")
        if np.abs(frequencies_hz - np.linspace(first, last, count)).max() > 1e-7 * max(first, last):
            raise InputError("the frequencies of a sweep must be evenly spaced")
        step = (last - first) / max(count - 1, 1)
        self.frequencies_hz = frequencies_hz.copy()
        self.wavenumber = float(np.pi * (first + last) / SPEED_OF_LIGHT)
        self.carrier = float(2 * (first + count // 2 * step) / SPEED_OF_LIGHT)
        self.step = float(2 * step / SPEED_OF_LIGHT)
        self.bins: int = scipy.fft.next_fast_len(max(OVERSAMPLING * count, 64), real=True)
        self._harmonics = np.arange(count) - count // 2
        cycles = self._harmonics / self.bins
        # Undoes the spline: its spectrum, and the one bin by which its taps lag.
        spline = np.sinc(cycles) ** physical_optics.SPLINE_TAPS
        self._gain = (MIRROR_ECHO * np.exp(2j * np.pi * cycles) / spline).astype(np.complex64)

    def sweeps(self, profiles: NDArray[np.complex128]) -> Sweeps:
        profiles[:, : physical_optics.SPLINE_TAPS] += profiles[:, self.bins :]
        spectra = scipy.fft.fft(profiles[:, : self.bins].astype(np.complex64), overwrite_x=True)
        sweeps: Sweeps = spectra.take(self._harmonics, axis=1) * self._gain
        return sweeps


class Ripple:
    """A smooth random function of y and z with a given RMS."""

    def __init__(self, rms_m: float, rng: np.random.Generator, waves: int = 6) -> None:
        heading, self._phases = rng.uniform(0, 2 * np.pi, (2, waves))
        wavenumbers = 2 * np.pi / rng.uniform(0.12, 0.5, waves)
        self._slopes = wavenumbers * np.array([0 * heading, np.cos(heading), np.sin(heading)])
        self._amplitudes = np.full(waves, rms_m * math.sqrt(2 / waves))

    def __call__(self, positions_m: Array) -> Array:
        values: Array = np.sin(positions_m @ self._slopes + self._phases) @ self._amplitudes
        return values


class World:
    """A scene, ready to be measured. `seed` drives the noise and nothing else."""

    def __init__(self, scene: Scene, seed: int = 0) -> None:
        self.scene = scene
        self._rng = np.random.default_rng(seed)
        self._scatterers = scatterers_of(scene.objects)
        self._band: Band | None = None
        self._modules = {"1": Module(np.zeros(3), 1.0)}
        if second := scene.second_module:
            facing = 1.0 if second.faces == "ahead" else -1.0
            self._modules["2"] = Module(np.array(second.offset), facing)
        room = np.random.default_rng(scene.room)
        self._flatness, self._flex = Ripple(scene.flatness, room), Ripple(scene.cable_flex, room)
        fronts = [each.position[0] for each in scene.objects] + [s.position[0] for s in scene.slabs]
        behind = max(fronts, default=1.0)
        low, high = (behind + 0.3, -0.4, -0.4), (behind + 0.6, 0.4, 0.4)
        self._clutter = room.uniform(low, high, (CLUTTER_POINTS if scene.clutter else 0, 3))

    def sweep(
        self,
        position_m: ArrayLike,
        frequencies_hz: ArrayLike,
        if_bandwidth_hz: float,
        *,
        rotation_rad: float = 0.0,
        drift_m: float = 0.0,
        averages: int = 1,
        parameter: str = "S11",
    ) -> Sweeps:
        """One of PARAMETERS (F,) with the stages truly at x, y, z. It goes as exp(-j 2 pi f delay).

        `rotation_rad` turns the objects on the turntable; `drift_m` adds to every one-way range.
        """
        noise = self._noise(if_bandwidth_hz, averages)
        band, positions = self._band_of(frequencies_hz), _positions(np.asarray(position_m)[None])
        if not (math.isfinite(rotation_rad) and abs(drift_m) <= MAX_DISTANCE_M):
            raise InputError("the turntable's angle must be finite, and the drift within 100 m")
        clean = self._measure(parameter, positions, band, rotation_rad, drift_m)
        return _noisy(clean[0], noise, self._rng)

    def sweeps(
        self,
        positions_m: ArrayLike,
        frequencies_hz: ArrayLike,
        if_bandwidth_hz: float,
        *,
        parameter: str = "S11",
    ) -> Sweeps:
        """One of PARAMETERS (N, F) at the stage positions (N, 3), on every core."""
        noise = self._noise(if_bandwidth_hz, 1)
        band, positions = self._band_of(frequencies_hz), _positions(positions_m)
        sweeps = np.empty((len(positions), len(band.frequencies_hz)), np.complex64)
        rows = min(128, 1 + BLOCK_SAMPLES // band.bins)
        starts = range(0, len(positions), rows)

        def fill(start: int, rng: np.random.Generator) -> None:
            block = slice(start, start + rows)
            clean = self._measure(parameter, positions[block], band, 0.0, 0.0)
            sweeps[block] = _noisy(clean, noise, rng)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(fill, starts, self._rng.spawn(len(starts))))
        return sweeps

    def _band_of(self, frequencies_hz: ArrayLike) -> Band:
        frequencies, band = np.asarray(frequencies_hz, float), self._band
        if band is None or not np.array_equal(band.frequencies_hz, frequencies):
            band = self._band = Band(frequencies)
        return band

    def _noise(self, if_bandwidth_hz: float, averages: int) -> float:
        """The RMS of the real part, and of the imaginary."""
        if not (0 < if_bandwidth_hz < math.inf and averages >= 1):
            raise InputError("the IF bandwidth must be above zero, and the averages at least one")
        power = 10 ** (self.scene.noise_level / 10) * if_bandwidth_hz / NOISE_BANDWIDTH_HZ
        return math.sqrt(self.scene.noise * power / averages / 2)

    def _measure(
        self, parameter: str, positions: Array, band: Band, rotation_rad: float, drift_m: float
    ) -> Sweeps:
        scene = self.scene
        if parameter not in PARAMETERS:
            raise InputError(f"a scene gives {', '.join(PARAMETERS)}, and not {parameter!r}")
        sweeps = np.zeros((len(positions), len(band.frequencies_hz)), np.complex64)
        if parameter != "S11" and scene.second_module is None:
            return sweeps
        extra = np.full(len(positions), drift_m + scene.cable_delay * SPEED_OF_LIGHT / 2)
        stages = positions.copy()
        stages[:, 0] += self._flatness(positions)
        if scene.stages_carry == "antenna":
            in_room = among_objects = stages
            extra += self._flex(positions)
        else:
            in_room, among_objects = np.zeros_like(stages), -stages
        # The beam is at half power where sin(angle) = wavelength / (2 size).
        half_power = np.pi / (band.wavenumber * scene.antenna.size)
        if scene.antenna.beamwidth:
            half_power = math.sin(scene.antenna.beamwidth / 2)
        narrowness = scene.antenna.beam * 8 * (1 - 0.5 ** (1 / 8)) / half_power**2
        # The scene is reciprocal, so S12 is S21.
        modules = [self._modules[port] for port in sorted(parameter[1:])]
        sender, receiver = modules
        same_way = sender.facing == receiver.facing
        if same_way:
            middle, apart = (sender.offset + receiver.offset) / 2, receiver.offset - sender.offset
            flange = scene.flange and sender is receiver
            profiles = np.zeros((len(positions), band.bins + physical_optics.SPLINE_TAPS), complex)
            physical_optics.range_profiles(
                *self._scatterers,
                among_objects + middle,
                sender.facing,
                tuple(apart / 2),
                scene.turntable,
                float(rotation_rad),
                self._clutter,
                in_room + middle,
                10 ** (scene.clutter_level / 20) / MIRROR_ECHO,
                FLANGE_RANGE_M,
                flange * 10 ** (scene.flange_level / 20) / MIRROR_ECHO,
                narrowness,
                band.wavenumber,
                extra,
                band.carrier,
                band.step,
                profiles.view(float),
            )
            sweeps = band.sweeps(profiles)
        if scene.slabs or not same_way:
            # Turning the objects one way is turning the antennas the other.
            pivot, turned = np.array([*scene.turntable, 0.0]), turn(2, rotation_rad)
            first, second = (
                Horn(
                    pivot + (among_objects + module.offset - pivot) @ turned,
                    module.facing * turned[0],
                    narrowness,
                )
                for module in modules
            )
            k = 2 * np.pi * band.frequencies_hz / SPEED_OF_LIGHT
            field = propagate(first, second, scene.slabs, self._scatterers.blinds, k)
            sweeps += MIRROR_ECHO * field * np.exp(-2j * k * extra[:, None])
        return sweeps


def _noisy(sweeps: Sweeps, noise: float, rng: np.random.Generator) -> Sweeps:
    if noise:
        parts = sweeps.view(np.float32)
        parts += noise * rng.standard_normal(parts.shape, np.float32)
    return sweeps


def _positions(positions_m: ArrayLike) -> Array:
    positions = np.asarray(positions_m, float)
    if positions.shape[1:] != (3,) or not (np.abs(positions) <= MAX_DISTANCE_M).all():
        raise InputError("a position is x, y and z in metres, each within 100 m")
    return positions
