"""The I and Q that a radar gives. All but the noise is a function of time alone."""

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.doppler import bodies
from echobench.simulators.doppler.settings import Scene, Target

SPEED_OF_LIGHT = 299_792_458.0
NOISE_BAND_HZ = 2000.0
NOISE_BLOCK = 4096
FADE_S = 0.5
Times = NDArray[np.float64]
Signal = NDArray[np.complex64]


def _turn(cycles: NDArray[np.floating]) -> Signal:
    """exp(2 pi j cycles). Single precision is several times faster, once whole turns are off."""
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


class Wander:
    """A smooth random function of time with unit variance, and its integral."""

    def __init__(self, low_hz: float, high_hz: float, rng: np.random.Generator) -> None:
        self._hz, self._phases = rng.uniform(low_hz, high_hz, (4, 1)), rng.random((4, 1))

    def __call__(self, t: Times) -> Times:
        return np.asarray(np.cos(2 * np.pi * (self._hz * t + self._phases)).sum(0) / np.sqrt(2))

    def integral(self, t: Times) -> Times:
        waves = np.sin(2 * np.pi * (self._hz * t + self._phases)) / (2 * np.pi * self._hz)
        return np.asarray(waves.sum(0) / np.sqrt(2))


class Site:
    """Still ground, and plants whose speeds in the wind fall off exponentially."""

    def __init__(self, number: int, day: np.random.Generator) -> None:
        rng = np.random.default_rng([1, number])
        self.grass_m = bool(number) * rng.uniform(0, 0.3)
        self.depression = rng.uniform(0, 0.2)
        level_db, spread = rng.uniform(0, 22) + day.normal(0, 3), rng.uniform(0.02, 0.12)
        self._speeds = day.laplace(0, spread * day.uniform(0.7, 1.4), (24, 1))
        self._speeds[0] = 0
        self._phases = day.random((24, 1))
        self._amplitude = bool(number) * float(10 ** (level_db / 20) / np.sqrt(24))
        self._gusts = Wander(0.05, 0.6, day)

    def clutter(self, t: Times, wavelength: float) -> Signal:
        blown = t + 0.3 * self._gusts.integral(t)
        plants = _turn(2 * self._speeds / wavelength * blown + self._phases)
        return np.asarray(self._amplitude * plants.sum(axis=0))


class Sensor:
    """In units of the noise's RMS. Number 0 is flawless."""

    def __init__(self, number: int) -> None:
        rng, flawed = np.random.default_rng([2, number]), bool(number)
        self.offset = flawed * complex(*rng.normal(0, 20, 2))
        self.gain, self.skew = 1 + flawed * rng.normal(0, 0.08), flawed * rng.normal(0, 0.08)
        self.slope = flawed * rng.uniform(0, 0.35)
        self._hum, self._mains_hz = flawed * rng.uniform(0, 0.5), rng.choice([50, 60])

    def output(self, signal: Signal, t: Times) -> Signal:
        hum = self._hum * _turn(2 * self._mains_hz * t).real
        q = self.gain * (signal.imag * np.cos(self.skew) + signal.real * np.sin(self.skew))
        return np.asarray(signal.real + 1j * q + (1 + 1j) * hum + self.offset, np.complex64)


class Walker:
    def __init__(self, target: Target, site: Site) -> None:
        rng = np.random.default_rng([3, target.specimen, target.kind == "human"])
        own_height = rng.uniform(1.45, 1.95) if target.kind == "human" else rng.uniform(0.3, 1.1)
        build = bodies.human if target.kind == "human" else bodies.animal
        body = build(target.height or own_height, target.speed, rng)
        self._target, self._stride_s = target, body.stride_s
        self._closing = np.cos(target.heading) * np.cos(site.depression)
        nearer = body.places.real * self._closing + body.places.imag * np.sin(site.depression)
        self._nearer = np.column_stack([nearer, nearer[:, 0]])
        hidden = np.clip(1 - body.places.imag.mean(axis=1) / (site.grass_m + 1e-9), 0, 0.9)
        amplitudes = 10 ** (target.snr / 20) * np.sqrt(body.powers) * (1 - hidden)
        self._amplitudes = amplitudes.astype(np.float32)
        # As the aspect changes, each part's phase slides, and the parts fade against each other.
        self._slide_hz = rng.normal(0, 0.4, (len(amplitudes), 1))
        self._phases, self._first_step = rng.random((len(amplitudes), 1)), rng.random()
        self._pace, self._rhythm = Wander(0.02, 0.25, rng), Wander(0.1, 0.6, rng)

    def closing_speed(self, t: Times) -> Times:
        """Of the trunk, averaged over a step."""
        target = self._target
        return np.asarray(self._closing * target.speed * (1 + target.unsteadiness * self._pace(t)))

    def presence(self, t: Times) -> Times:
        target = self._target
        inside = np.minimum(t - target.enters, target.enters + (target.stays or np.inf) - t)
        return np.sin(np.pi / 2 * np.clip(inside / FADE_S, 0, 1)) ** 2

    def echo(self, t: Times, wavelength: float) -> Signal:
        target = self._target
        walked_s = t + target.unsteadiness * self._pace.integral(t)
        rhythm_s = target.unsteadiness / 2 * self._rhythm.integral(t)
        strides = (walked_s + rhythm_s) / self._stride_s + self._first_step
        between, step = np.modf(strides % 1 * (bodies.STEPS - 1e-9))
        before, after = (self._nearer[:, step.astype(int) + ahead] for ahead in (0, 1))
        nearer = before + between * (after - before) + self._closing * target.speed * walked_s
        parts = _turn(2 / wavelength * nearer + self._slide_hz * t + self._phases)
        return np.asarray(np.einsum("p,pt->t", self._amplitudes, parts))


class World:
    def __init__(self, scene: Scene, seed: int = 0) -> None:
        self._scene, self._seed = scene, seed
        self.wavelength = SPEED_OF_LIGHT / scene.carrier
        self.site = Site(scene.site, np.random.default_rng([4, seed]))
        self.sensor = Sensor(scene.sensor)
        self.walkers = [Walker(target, self.site) for target in scene.targets]

    def signal(
        self, first_sample: int, count: int, sample_rate_hz: float, start_time_s: float = 0.0
    ) -> Signal:
        """I + jQ in volts, with sample 0 at `start_time_s`. Closing is a positive frequency."""
        signal = self._noise(first_sample, count, start_time_s)
        signal *= np.sqrt(sample_rate_hz / NOISE_BAND_HZ)
        for first in range(0, count, NOISE_BLOCK):
            part = signal[first : first + NOISE_BLOCK]
            t = start_time_s + (first_sample + first + np.arange(len(part))) / sample_rate_hz
            part += self.site.clutter(t, self.wavelength)
            for walker in self.walkers:
                presence = walker.presence(t % (self._scene.repeat or np.inf))
                if presence.any():
                    part += presence * walker.echo(t, self.wavelength)
            part[:] = self._scene.noise * self.sensor.output(part, t)
        return signal

    def _noise(self, first: int, count: int, start_time_s: float) -> Signal:
        """Seeded by the block, so that it does not depend on how a recording is cut into reads."""
        start = int(np.float64(start_time_s).view(np.uint64))
        blocks = [
            np.random.default_rng([5, self._seed, start, block])
            .standard_normal(2 * NOISE_BLOCK, np.float32)
            .view(np.complex64)
            for block in range(first // NOISE_BLOCK, (first + count) // NOISE_BLOCK + 1)
        ]
        white, slope = np.concatenate(blocks)[first % NOISE_BLOCK :][: count + 1], self.sensor.slope
        sloped = (white[1:] + slope * white[:-1]) / np.sqrt(2 * (1 + slope**2))
        return np.asarray(sloped, np.complex64)
