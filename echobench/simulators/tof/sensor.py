"""A four-phase time-of-flight sensor: from the light that returns to distance and amplitude."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.tof.materials import Raster

SPEED_OF_LIGHT = 299_792_458.0
Window = tuple[slice, slice]
WHOLE: Window = slice(None), slice(None)


class Light(NamedTuple):
    """What reaches each pixel. A white matt panel 1 m ahead returns 1 of the camera's light."""

    phasor: NDArray[np.complex64]
    """The modulated part, summed over paths with their phases."""
    steady: Raster
    """The mean level: the camera's light on every path, and ambient light."""


class Frames(NamedTuple):
    """Each is (frames, rows, columns), in the camera's own steps. Invalid distances are 0."""

    distance_mm: NDArray[np.uint16]
    amplitude: NDArray[np.uint16]
    saturated: NDArray[np.bool_]
    weak: NDArray[np.bool_]


@dataclass(frozen=True)
class Sensor:
    rows: int
    columns: int
    focal_px: float
    k1: float
    """Radial distortion."""
    modulation_hz: float
    electrons_per_s: float
    """The amplitude from a white matt panel 1 m ahead."""
    full_well: float
    longest_shutter_s: float
    contrast: float = 0.5
    """Amplitude over offset, with no ambient light."""
    read_noise: float = 40.0
    electrons_per_count: float = 8.0
    least_amplitude: float = 10.0
    """In counts. Weaker pixels are marked as invalid."""

    @property
    def radians_per_m(self) -> float:
        return 4 * math.pi * self.modulation_hz / SPEED_OF_LIGHT

    @cached_property
    def rays(self) -> Raster:
        """Unit vectors (rows, columns, 3): to the right, down, and along the optical axis."""
        down, right = np.indices((self.rows, self.columns), float)
        seen = np.dstack([right - (self.columns - 1) / 2, down - (self.rows - 1) / 2])
        seen = true = seen / self.focal_px
        for _ in range(20):
            true = seen / (1 + self.k1 * (true**2).sum(axis=2, keepdims=True))
        rays = np.dstack([true, np.ones_like(right)])
        return np.asarray(rays / np.linalg.norm(rays, axis=2, keepdims=True), np.float32)

    @cached_property
    def _response(self) -> NDArray[np.complex64]:
        """The cos^4 law, and each pixel's own error of 0.5 % in gain and 1 mm in distance."""
        gain, delay = np.random.default_rng(self.rows).normal(size=(2, self.rows, self.columns))
        errors = 0.005 * gain + 1j * self.radians_per_m * 1e-3 * delay
        return np.asarray(self.rays[..., 2] ** 4 * np.exp(errors), np.complex64)

    def expose(
        self,
        light: Light,
        shutter_s: float,
        frames: int,
        random: np.random.Generator,
        window: Window = WHOLE,
    ) -> Frames:
        response = self._response[window] * np.float32(self.electrons_per_s * shutter_s)
        signal, offset = light.phasor * response, light.steady * np.abs(response) / self.contrast
        mean = offset + np.stack([signal.real, signal.imag, -signal.real, -signal.imag])
        # Shot noise is Gaussian at these counts: read noise alone is worth 1600 electrons.
        samples = random.standard_normal((frames, *mean.shape), np.float32)
        samples *= np.sqrt(mean + self.read_noise**2)
        samples += mean
        saturated = samples.max(axis=1) >= self.full_well
        s0, s1, s2, s3 = np.minimum(samples, self.full_well).swapaxes(0, 1)
        cosine, sine = s0 - s2, s1 - s3
        amplitude = np.sqrt(cosine**2 + sine**2) / (2 * self.electrons_per_count)
        distance_m = (np.pi + np.arctan2(-sine, -cosine)) / self.radians_per_m
        weak = (amplitude < self.least_amplitude) & ~saturated
        distance_mm = (np.rint(1000 * distance_m) * ~(saturated | weak)).astype(np.uint16)
        return Frames(distance_mm, np.rint(amplitude).astype(np.uint16), saturated, weak)


SENSORS = {
    "o3d303": Sensor(132, 176, 160.0, -0.14, 30e6, 4e6, 100e3, 10e-3),
    # Its published repeatability of 7 mm is reached at 1 m and 10 ms, on 70 % reflectance.
    "fotonic-e70": Sensor(
        120, 160, 122.0, -0.12, 15e6, 9.6e6, 600e3, 30e-3, electrons_per_count=32
    ),
}
