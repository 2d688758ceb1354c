"""A transmitter and a receiver, and how much of the beam between them a rectangle takes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import erf

from echobench.simulators.thz.shapes import Array

Field = NDArray[np.complex128]
"""(N, F), in units of the echo of an endless mirror at 1 m."""


@dataclass(frozen=True)
class Horn:
    places: Array
    """(N, 3), in metres."""
    axis: Array
    narrowness: float
    """The one-way amplitude at an angle off the axis is nearly exp(-narrowness sin^2 / 2)."""

    def gain(self, directions: Array) -> Array:
        """The one-way amplitude along unit vectors (..., 3)."""
        cosine = directions @ self.axis
        gain: Array = np.maximum(1 - self.narrowness * (1 - cosine * abs(cosine)) / 8, 0) ** 4
        return gain

    def in_frame(self, origin: ArrayLike, axes: Array) -> "Horn":
        """The same horn, seen from `origin` along the columns of `axes`."""
        return replace(
            self, places=(self.places - np.asarray(origin)) @ axes, axis=self.axis @ axes
        )

    def take(self, rows: NDArray[np.bool_]) -> "Horn":
        return replace(self, places=self.places[rows])


def free_space(sender: Horn, receiver: Horn, wavenumbers: Array) -> Field:
    """The wave that goes straight from one horn to the other, with nothing between them."""
    way = receiver.places - sender.places
    distance = np.linalg.norm(way, axis=1, keepdims=True)
    gain = sender.gain(way / distance) * receiver.gain(-way / distance)
    field: Field = 2 * gain[:, None] / distance * np.exp(-1j * wavenumbers * distance)
    return field


def intercepted(
    sender: Horn, receiver: Horn, half_size: tuple[float, float], wavenumbers: Array
) -> Field:
    """The share of the wave that goes by way of a rectangle about the origin, in the plane x = 0.

    It is Fresnel's integral across the rectangle: 1 for an endless one, 1/2 on an edge, and 0
    far beside it. It holds for a wave that passes through the plane, or is mirrored in it.
    """
    before, after = (np.maximum(abs(horn.places[:, :1]), 1e-9) for horn in (sender, receiver))
    crossing = (sender.places * after + receiver.places * before)[:, 1:] / (before + after)
    across = crossing - sender.places[:, 1:]
    near = np.sqrt(before**2 + (across**2).sum(axis=1, keepdims=True))
    far = near * after / before
    foreshortening = np.sqrt(1 - (across / near) ** 2)

    def beyond(edge: Array) -> Field:
        detour = np.hypot(near, edge) - near + np.hypot(far, edge) - far
        fading = sender.narrowness / 2 * edge**2 * (1 / near**2 + 1 / far**2)
        integral: Field = np.sign(edge) * erf(np.sqrt(fading + 1j * wavenumbers * detour)) / 2
        return integral

    low = (-np.array(half_size) - crossing) * foreshortening
    high = (np.array(half_size) - crossing) * foreshortening
    return (beyond(high[:, :1]) - beyond(low[:, :1])) * (beyond(high[:, 1:]) - beyond(low[:, 1:]))


def past_blinds(sender: Horn, receiver: Horn, blinds: NDArray[np.void], k: Array) -> Field:
    """The share of the straight wave that the objects' shadows leave, by Babinet's principle."""
    share = np.ones((len(sender.places), len(k)), complex)
    for blind in blinds:
        axes = np.column_stack([blind["x"], blind["y"], blind["z"]])
        first, second = (horn.in_frame(blind["origin"], axes) for horn in (sender, receiver))
        between = first.places[:, 0] * second.places[:, 0] < 0
        half_size = blind["half_width"], blind["half_height"]
        taken = intercepted(first.take(between), second.take(between), half_size, k)
        share[between] *= 1 - taken * (1 - np.sqrt(blind["transmission"]))
    return share
