"""Walkers as point scatterers over one stride: x forwards from the hips, z up, as x + jz.

Feet stand still on the ground and swing in between; knees follow from the lengths of the bones.
People's stride time, stance and proportions are those of Boulic, Thalmann and Thalmann (1990).
An animal's stride is Alexander's: 2.3 hip heights times the Froude number to the power 0.3.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

GRAVITY = 9.81
STEPS = 512
PHASE = np.arange(STEPS) / STEPS
Path = NDArray[np.complex128]
Part = tuple[Path, float]
"""A scatterer's place at each `PHASE` of the stride, and its share of the echo's power."""


@dataclass(frozen=True)
class Body:
    stride_s: float
    places: Path
    """(scatterer, phase), in metres."""
    powers: NDArray[np.float64]


def human(height: float, speed: float, rng: np.random.Generator) -> Body:
    hip_height = 0.53 * height
    running = speed**2 / (GRAVITY * hip_height) > rng.uniform(0.45, 0.6)
    if running:
        stride_s = (0.82 - 0.025 * speed) * np.sqrt(height / 1.75) * rng.uniform(0.93, 1.07)
        duty = np.clip(0.5 - 0.04 * speed, 0.22, 0.45)
    else:
        stride_s = 1.346 / np.sqrt(min(speed / (0.491 * height), 3)) * rng.uniform(0.93, 1.07)
        duty = 0.752 - 0.143 / stride_s
    # A walker vaults over the standing leg, and a runner sinks into it.
    midstance = np.cos(4 * np.pi * (PHASE - duty / 2))
    bounce = height * rng.uniform(0.008, 0.016) * (-2 if running else 1)
    surge = rng.uniform(0.06, 0.16) * min(speed, 1.6) * stride_s / (4 * np.pi)
    hips = -surge * np.sin(4 * np.pi * (PHASE - duty / 2)) + 1j * (hip_height + bounce * midstance)
    shoulders = hips + 0.288j * height
    legs, arms = rng.uniform(0.08, 0.2), rng.uniform(0.02, 0.07)
    parts = [
        (hips, 0.15),
        ((hips + shoulders) / 2, 0.3),
        (shoulders, 0.15),
        (shoulders + 0.13j * height, 0.06),
    ]
    # Some people carry things, or keep their hands in their pockets.
    swing = rng.uniform(0.02, 0.5) + 0.2 * running
    for lag in 0.0, 0.5:
        foot = _foot(speed * stride_s, duty, (0.2 if running else 0.08) * height, lag)
        parts += _leg(hips, foot, 0.27 * height, legs)
        angle = -swing * np.cos(2 * np.pi * (PHASE - lag))
        elbow = shoulders - 0.188j * height * np.exp(1j * angle)
        hand = elbow - 0.152j * height * np.exp(1j * (1.4 * angle + (1.5 if running else 0.3)))
        parts += [((shoulders + elbow) / 2, arms / 2), ((elbow + 2 * hand) / 3, arms / 2)]
    return _body(stride_s, parts, rng)


def animal(hip_height: float, speed: float, rng: np.random.Generator) -> Body:
    froude = speed**2 / (GRAVITY * hip_height)
    stride = 2.3 * hip_height * froude**0.3 * rng.uniform(0.88, 1.12)
    # The lags are those of the left hind, left fore, right hind and right fore foot.
    if froude < rng.uniform(0.35, 0.6):
        lags, duty, beats = (0, 0.25, 0.5, 0.75), rng.uniform(0.6, 0.72), 2
    elif froude < rng.uniform(2, 3):
        lags, duty, beats = (0, 0.5, 0.5, 0), rng.uniform(0.38, 0.5), 2
    else:
        lags, duty, beats = (0, 0.5, 0.12, 0.62), rng.uniform(0.25, 0.35), 1
    length = hip_height * rng.uniform(0.9, 1.4)
    beat = 2 * np.pi * beats * (PHASE - duty / 2)
    surge = rng.uniform(0.03, 0.1) * stride / (2 * np.pi * beats)
    bounce = hip_height * rng.uniform(0.01, 0.04)
    hips = -surge * np.sin(beat) + 1j * (hip_height + bounce * np.cos(beat))
    shoulders = hips + length
    nod = rng.uniform(-0.4, 0.8) + rng.uniform(0.03, 0.15) * np.cos(beat + rng.uniform(0, 6.3))
    wag = rng.uniform(0.05, 0.4) * np.sin(2 * np.pi * PHASE)
    parts = [
        (hips, 0.2),
        ((hips + shoulders) / 2, 0.25),
        (shoulders, 0.2),
        (shoulders + 0.5 * hip_height * np.exp(1j * nod), rng.uniform(0.05, 0.15)),
        (hips - 0.35 * hip_height * np.exp(1j * (0.8 + wag)), 0.01),
    ]
    legs = rng.uniform(0.03, 0.09)
    for lag, fore in zip(lags, (False, True, False, True), strict=True):
        foot = _foot(stride, duty, 0.14 * hip_height, lag + rng.normal(0, 0.02)) + fore * length
        parts += _leg(shoulders if fore else hips, foot, 0.55 * hip_height, legs)
    return _body(stride / speed, parts, rng)


def _foot(stride: float, duty: float, lift: float, lag: float) -> Path:
    phase = (PHASE - lag) % 1
    swing = np.clip((phase - duty) / (1 - duty), 0, 1)
    over_ground = (1 - np.cos(np.pi * swing)) / 2
    path: Path = stride * (over_ground - phase + duty / 2) + 1j * lift * np.sin(np.pi * swing) ** 2
    return path


def _leg(hip: Path, foot: Path, bone: float, power: float) -> Iterator[Part]:
    reach = foot - hip
    # The softened root keeps the knee from snapping straight.
    slack = bone**2 - np.abs(reach) ** 2 / 4
    bend = np.sqrt((slack + np.hypot(slack, 0.1 * bone**2)) / 2)
    knee = (hip + foot) / 2 + 1j * bend * reach / np.abs(reach)
    yield (2 * hip + knee) / 3, 0.25 * power
    yield (hip + 3 * knee) / 4, 0.3 * power
    yield (knee + foot) / 2, 0.3 * power
    yield foot, 0.15 * power


def _body(stride_s: float, parts: list[Part], rng: np.random.Generator) -> Body:
    places, shares = zip(*parts, strict=True)
    powers = np.array(shares) * rng.lognormal(0, 0.4, len(shares))
    return Body(float(stride_s), np.array(places), powers / powers.sum())
