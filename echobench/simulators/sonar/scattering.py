"""The echo of one target, frequency by frequency, in air that absorbs nothing."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.spatial.transform import Rotation
from scipy.special import j1

from echobench.simulators.sonar.kirchhoff import TOP_WAVENUMBER, Aspect, add_hollow, add_outside
from echobench.simulators.sonar.settings import Target
from echobench.simulators.sonar.surfaces import Array, surface

PATH_STEP_M = 0.08e-3
BEAM_STEP = 0.5
"""In k a sin(angle), of which the beam's first null is at 3.83."""


class Echo(NamedTuple):
    """The microphone gets `response` exp(-j k `path`) from 1 Pa at 1 m on the axis."""

    path: float
    response: NDArray[np.complex128]


def beam(wavenumbers: Array, radius: float, sines: Array | float) -> Array:
    """Of a piston."""
    u = np.maximum(np.multiply.outer(sines, wavenumbers * radius), 1e-9)
    return np.asarray(2 * j1(u) / u)


def path_spread(target: Target) -> float:
    """The most by which two paths by way of the target differ."""
    return 2 * (1 + math.pi / 2) * surface(target.shape, target.radius, target.height).reach


def scatter(
    target: Target, offset: float, speaker_radius: float, wavenumber_step: float, count: int
) -> Echo:
    """At `count` wavenumbers from zero. The sensor looks along x, its two halves `offset` apart."""
    shape, centre = surface(target.shape, target.radius, target.height), np.array(target.position)
    turn = Rotation.from_euler("ZY", [target.yaw, target.pitch]).as_matrix()
    speaker, microphone = np.array([[0, -offset / 2, 0], [0, offset / 2, 0]]) - centre
    distance = float(np.linalg.norm(speaker))
    sine, half_width = math.hypot(*speaker[1:]) / distance, min(1.05 * shape.reach / distance, 1)
    sine_step = BEAM_STEP / max(TOP_WAVENUMBER * speaker_radius, BEAM_STEP)
    sines = np.arange(max(sine - half_width, 0), sine + half_width + sine_step, sine_step)
    size = fft.next_fast_len(math.ceil(2 * np.pi / wavenumber_step / PATH_STEP_M))
    sensor = tuple(speaker @ turn), tuple(microphone @ turn), tuple(turn[0])
    first_path = distance + float(np.linalg.norm(microphone)) - 2 * shape.reach
    path_step = 2 * np.pi / wavenumber_step / size
    view = Aspect(*sensor, first_path, path_step, float(sines[0]), sine_step)
    bins = np.zeros((len(sines), size), np.complex64)
    add_outside(bins, view, shape.outside)
    add_hollow(bins, view, shape.hollow, target.radius)
    wavenumbers = wavenumber_step * np.arange(count, dtype=float)
    spectra = fft.fft(bins, overwrite_x=True)[:, :count]
    sums = (spectra * beam(wavenumbers, speaker_radius, sines)).sum(0)
    # Sharing a term between two bins is a low-pass filter, which is undone here.
    sharing = np.sinc(np.arange(count) / size) ** 2
    return Echo(view.first_path, 1j * wavenumbers / (4 * np.pi) * sums / sharing)
