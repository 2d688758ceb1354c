"""Test targets, and everyday things that the built-in classifier is not taught."""

import numpy as np
from numpy.random import Generator

from echobench.simulators.thz import shapes
from echobench.simulators.thz.shapes import (
    MM,
    Array,
    Blind,
    Parts,
    Size,
    ellipse,
    face,
    rectangle,
    sheet,
)


def _arc(at: tuple[float, float], radii: tuple[float, float], start: float, stop: float) -> Array:
    angles = np.radians(np.linspace(start, stop, 16))
    points: Array = np.stack([np.cos(angles), np.sin(angles)], 1) * radii + at
    return points


def point(rng: Generator, size: Size) -> Parts:
    return [shapes.Panel(np.empty((0, 2)), shapes.POLISHED)]


def plate(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    shadow = Blind(width, height, (depth / 2, 0, 0))
    return [*sheet(rectangle(width, height), shapes.POLISHED, depth), shadow]


def coin(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    centre = ellipse(0.88 * width, 0.88 * height)
    return [
        *sheet(ellipse(width, height), shapes.METAL.varied(rng), depth, centre),
        *sheet(centre, shapes.FORGED.varied(rng), depth),
        Blind(0.85 * width, 0.85 * height, (depth / 2, 0, 0)),
    ]


def key(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    bow, half = rng.uniform(0.18, 0.22), rng.uniform(0.15, 0.19)
    cuts = np.stack([half * rng.uniform(0.5, 1, 11), np.linspace(0.44, 0.02, 11)], 1)[::-1]
    cuts[1::2, 0] -= half * rng.uniform(0.3, 0.8, 5)
    head = _arc((0, bow - 0.5), (0.5, bow), 110, 430)
    outline = np.vstack([head, [(half, 0)], cuts, [(-half / 2, 0.5), (-half, 0.46)]])
    hole = ellipse(rng.uniform(0.18, 0.4), 0.4 * bow, (0, 0.55 * bow - 0.5))
    return [
        *sheet(outline * (width, height), shapes.METAL.varied(rng), depth, hole * (width, height)),
        Blind(0.8 * width, 1.6 * bow * height, (depth / 2, 0, (bow - 0.5) * height)),
        Blind(1.6 * half * width, 0.6 * height, (depth / 2, 0, 0.18 * height)),
    ]


def wrench(rng: Generator, size: Size) -> Parts:
    """Open at the top, with a ring at the bottom."""
    depth, width, height = size
    head = min(0.2, 0.5 * width / height)
    half, jaw = rng.uniform(0.17, 0.23), rng.uniform(0.2, 0.25)
    ring_z = 0.8 * head - 0.5
    right = np.vstack([_arc((0, 0.5 - 0.88 * head), (0.5, head), -66, 62), [(jaw, 0.5 - head)]])
    right[0, 0] = half
    ring = _arc((0, ring_z), (0.4, 0.8 * head), 120, 420)
    outline = np.vstack([ring, right, [(0, 0.5 - 1.2 * head)], right[::-1] * (-1, 1)])
    hole = ellipse(0.5, head, (0, ring_z))
    return [
        *sheet(outline * (width, height), shapes.FORGED.varied(rng), depth, hole * (width, height)),
        Blind(2 * half * width, (1 - 3 * head) * height, (depth / 2, 0, 0)),
    ]


def scissors(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    steel, grip = shapes.METAL.varied(rng), shapes.trim(rng)
    loop, opening = rng.uniform(0.26, 0.34), rng.uniform(0.03, 0.3)
    blade = np.array([(0.14, loop - 0.5), (0.26, loop - 0.5), (0.08, 0.02), (-opening, 0.5)])
    blade = np.vstack([blade, [(-0.6 * opening - 0.08, 0.25), (-0.08, 0)]]) * (width, height)
    parts: Parts = [Blind(0.15 * width, 0.4 * height, (depth / 2, 0, 0.05 * height))]
    parts += [face(blade, steel), face((blade * (-1, 1))[::-1], steel, depth / 6)]
    for side in (-1, 1):
        at = side * 0.26 * width, (loop - 1) / 2 * height
        hole = ellipse(0.3 * width, 0.7 * loop * height, at)
        parts += sheet(ellipse(0.48 * width, loop * height, at), grip, depth, hole)
    return parts


def mug(rng: Generator, size: Size) -> Parts:
    """Upright, with its handle towards -y."""
    depth, width, height = size
    glaze, cup = shapes.CERAMIC.varied(rng), rng.uniform(0.68, 0.75)
    reach, at = 1 - cup, (0.5 - cup, 0.0)
    handle = np.vstack([_arc(at, (reach, 0.36), 90, 270), _arc(at, (0.65 * reach, 0.25), 270, 90)])
    return [
        *shapes.cylinder((depth, cup * width, height), glaze, (reach * width / 2, 0)),
        face(handle * (width, height), glaze, 0.45 * depth),
    ]


def pen(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    barrel, steel = shapes.trim(rng), shapes.METAL.varied(rng)
    cone = rng.uniform(0.08, 0.13)
    tip = np.array([(0, -0.5), (0.4, cone - 0.5), (-0.4, cone - 0.5)]) * (width, height)
    clip = rectangle(0.35 * width, height * rng.uniform(0.22, 0.3), (0, 0.33 * height))
    return [
        *shapes.cylinder((depth, width, (1 - cone) * height), barrel, (0, cone * height / 2), 0.2),
        face(tip, shapes.FORGED.varied(rng), depth / 4),
        face(clip, steel, -MM),
    ]


def circuit_board(rng: Generator, size: Size) -> Parts:
    """Chips, cans and rows of pads, scattered over a board with four mounting holes."""
    depth, width, height = size
    columns, rows = rng.integers(3, 7, 2)
    cell = np.array([0.84 * width / columns, 0.84 * height / rows])
    bore = 0.05 * min(width, height)
    holes = [ellipse(bore, bore, (y, z)) for y, z in rectangle(0.92 * width, 0.92 * height)]
    solder, epoxy = shapes.METAL.varied(rng), shapes.PLASTIC.varied(rng)
    parts: Parts = [Blind(width, height, (depth / 2, 0, 0), 0.05)]
    for index in np.ndindex(columns, rows):
        w, h = cell * rng.uniform(0.3, 0.9, 2)
        slack = rng.uniform(-0.5, 0.5, 2) * (cell - (w, h))
        y, z = cell * (np.array(index) - (columns / 2 - 0.5, rows / 2 - 0.5)) + slack
        part, raised = rng.choice(["chip", "can", "pads", "none"]), -MM * rng.uniform(0.5, 2.5)
        if part == "chip":
            holes.append(rectangle(w, h, (y, z)))
            parts.append(shapes.button(rectangle(0.7 * w, h, (y, z)), epoxy, raised, rng))
            pins = (rectangle(0.12 * w, h, (y + side * w, z)) for side in (-0.44, 0.44))
            parts += [face(row, shapes.FORGED, -0.3 * MM) for row in pins]
        elif part == "can":
            holes.append(ellipse(min(w, h), min(w, h), (y, z)))
            parts.append(shapes.button(holes[-1], solder, raised, rng))
        elif part == "pads":
            pads = (rectangle(w / 7, h / 2, (y + at * w, z)) for at in (-0.42, -0.14, 0.14, 0.42))
            parts += [face(pad, solder, -0.1 * MM) for pad in pads]
    return parts + sheet(rectangle(width, height), shapes.LAMINATE.varied(rng), depth, *holes)
