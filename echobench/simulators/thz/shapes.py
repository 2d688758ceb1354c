"""The flat panels that objects are made of, in the object's own frame.

That frame has its origin at the centre of the front face, with x (depth) pointing away from the
antenna. An outline is an anticlockwise (n, 2) array of (y, z), in metres.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Size = tuple[float, float, float]
Point = tuple[float, float]

MM = 1e-3
UM = 1e-6


@dataclass(frozen=True)
class Finish:
    reflection: float
    """The amplitude that a smooth, endless sheet returns."""
    roughness: float
    """RMS height, in metres."""
    slope: float = 0.3
    """The tangent of the angle at which the rough echo is 6 dB down."""

    def varied(self, rng: np.random.Generator) -> "Finish":
        reflection = min(1.0, self.reflection * rng.uniform(0.85, 1.15))
        roughness = self.roughness * rng.uniform(0.6, 1.4)
        return Finish(reflection, roughness, self.slope * rng.uniform(0.8, 1.25))


# A dielectric reflects (n - 1) / (n + 1): n is near 1.6 for plastics and 2.5 for glass.
POLISHED = Finish(1.0, 3 * UM)
METAL = Finish(0.9, 14 * UM)
FORGED = Finish(0.85, 35 * UM)
PLASTIC = Finish(0.23, 30 * UM)
PAINTED = Finish(0.33, 25 * UM)
KEYCAP = Finish(0.36, 30 * UM)
RUBBER = Finish(0.1, 35 * UM)
GLASS = Finish(0.43, 5 * UM)
CERAMIC = Finish(0.42, 20 * UM)
LAMINATE = Finish(0.35, 20 * UM)
CARDBOARD = Finish(0.22, 35 * UM)


def trim(rng: np.random.Generator) -> Finish:
    """Of a ring, a grip or a barrel: metal or painted."""
    return (METAL if rng.random() < 0.3 else PAINTED).varied(rng)


def turn(axis: int, angle: float) -> Array:
    """The right-handed rotation about x (0), y (1) or z (2)."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


@dataclass(frozen=True)
class Panel:
    """A flat surface that echoes on the side of its own -x. A panel with no outline is a point."""

    outline: Array
    finish: Finish
    origin: Size = (0.0, 0.0, 0.0)
    axes: Array = field(default_factory=lambda: np.eye(3))
    """Its own x, y and z, as columns."""
    holes: tuple[Array, ...] = ()
    grain: float = 1.2 * MM
    """The spacing of the scatterers that stand for its roughness."""


@dataclass(frozen=True)
class Blind:
    """A rectangle that dims whatever is seen through it."""

    width: float
    height: float
    origin: Size
    transmission: float = 0.0
    """The amplitude left after passing there and back."""
    axes: Array = field(default_factory=lambda: np.eye(3))


Parts = list[Panel | Blind]


def rectangle(width: float, height: float, at: Point = (0, 0), radius: float = 0.0) -> Array:
    signs = np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)])
    radius = min(radius, 0.49 * width, 0.49 * height)
    corners: Array = at + signs * (width / 2 - radius, height / 2 - radius)
    if not radius:
        return corners
    steps = 5 if radius > 2 * MM else 2
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, steps)).ravel() * np.pi / 2
    arcs: Array = radius * np.stack([np.cos(angles), np.sin(angles)], 1)
    return corners.repeat(steps, axis=0) + arcs


def ellipse(width: float, height: float, at: Point = (0, 0)) -> Array:
    angles = np.linspace(0, 2 * np.pi, 32 if max(width, height) > 8 * MM else 12, endpoint=False)
    outline: Array = at + np.stack([width * np.cos(angles), height * np.sin(angles)], 1) / 2
    return outline


def face(outline: Array, finish: Finish, depth: float = 0.0, *holes: Array) -> Panel:
    return Panel(outline, finish, (depth, 0.0, 0.0), holes=holes)


def button(outline: Array, finish: Finish, depth: float, rng: np.random.Generator) -> Panel:
    """A face that sits a little askew, as keys and soldered parts do."""
    y, z = centre = outline.mean(axis=0)
    about_y, about_z = rng.normal(0, math.radians(0.7), 2)
    return Panel(outline - centre, finish, (depth, y, z), turn(1, about_y) @ turn(2, about_z))


def sides(size: Size, finish: Finish, at: Point = (0, 0)) -> list[Panel]:
    """The five outer faces of a cuboid other than its front, seldom seen and so coarser."""
    depth, width, height = size
    y, z = at
    faces = [
        (width, height, (depth, y, z), turn(2, np.pi)),
        (depth, height, (depth / 2, y - width / 2, z), turn(2, np.pi / 2)),
        (depth, height, (depth / 2, y + width / 2, z), turn(2, -np.pi / 2)),
        (width, depth, (depth / 2, y, z + height / 2), turn(1, np.pi / 2)),
        (width, depth, (depth / 2, y, z - height / 2), turn(1, -np.pi / 2)),
    ]
    return [Panel(rectangle(w, h), finish, o, axes, grain=2 * MM) for w, h, o, axes in faces]


def body(size: Size, finish: Finish, at: Point = (0, 0), transmission: float = 0.0) -> Parts:
    """All of a cuboid but its front: sides, back and shadow."""
    depth, width, height = size
    return [*sides(size, finish, at), Blind(width, height, (0.8 * depth, *at), transmission)]


def sheet(outline: Array, finish: Finish, thickness: float, *holes: Array) -> Parts:
    """Both faces of a shape cut from flat stock."""
    mirrored = [(contour * (-1, 1))[::-1] for contour in (outline, *holes)]
    back = Panel(mirrored[0], finish, (thickness, 0, 0), turn(2, np.pi), tuple(mirrored[1:]))
    return [face(outline, finish, 0.0, *holes), back]


def cylinder(size: Size, finish: Finish, at: Point = (0, 0), transmission: float = 0.0) -> Parts:
    """An upright elliptic cylinder, in strips that stray 30 um at most from the true surface."""
    depth, width, height = size
    count = 2 * math.ceil(np.pi / 4 * math.sqrt(max(depth, width) / (30 * UM))) + 2
    angles = (np.arange(count + 1) - 0.5) * 2 * np.pi / count
    rim = np.stack([depth * (1 - np.cos(angles)), width * np.sin(angles)], 1) / 2
    parts: Parts = [Blind(0.98 * width, height, (depth / 2, *at), transmission)]
    for (x, y), (dx, dy) in zip((rim[1:] + rim[:-1]) / 2, np.diff(rim, axis=0), strict=True):
        strip = rectangle(math.hypot(dx, dy), height)
        parts.append(Panel(strip, finish, (x, y + at[0], at[1]), turn(2, math.atan2(-dx, dy))))
    return parts
