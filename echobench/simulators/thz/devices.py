"""Specimens of the kinds that the built-in classifier is taught. Layouts scale with the size."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from echobench.simulators.thz import shapes
from echobench.simulators.thz.shapes import MM, Array, Parts, Size, ellipse, face, rectangle

# Two shells and a circuit board let little through.
GADGET_TRANSMISSION = 0.03


def _case_finish(rng: Generator) -> shapes.Finish:
    return (shapes.PAINTED if rng.random() < 0.3 else shapes.PLASTIC).varied(rng)


def _cells(width: float, bottom: float, top: float, columns: int, rows: int) -> list[Array]:
    """Each cell of a centred grid as (y, z, width, height), the bottom row first."""
    w, h = width / columns, (top - bottom) / rows
    return [
        np.array([(column + 0.5) * w - width / 2, bottom + (row + 0.5) * h, w, h])
        for row in range(rows)
        for column in range(columns)
    ]


def keyboard(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    case, caps = _case_finish(rng), shapes.KEYCAP.varied(rng)
    bezel = height * rng.uniform(0.03, 0.07)
    brow = height * rng.choice([0, rng.uniform(0.03, 0.12)])
    field_width, field_height = width - 2 * bezel, height - 2 * bezel - brow
    letters = max(6, min(20, round(field_width / field_height * rng.uniform(5.0, 5.8)) - 3))
    space = rng.uniform(0.3, 0.45) * letters + 1
    rows = [  # bottom first: the row's height, and the widths of its keys
        (1.0, [1.2, 1, 1.2, space, 1.2, *[1.0] * max(1, round(letters - space - 1.6))]),
        (1.0, [2.3, *[1.0] * (letters - 1), 1.7]),
        (1.0, [1.8, *[1.0] * (letters - 1), 2.2]),
        (1.0, [1.5, *[1.0] * letters, 1.5]),
        (1.0, [*[1.0] * (letters + 1), 2.0]),
    ]
    if rng.random() < 0.6:
        rows.append((rng.uniform(0.55, 0.8), [1.0] * (letters + 4)))
    unit = field_height / sum(row_height for row_height, _ in rows)
    gap, radius = unit * rng.uniform(0.17, 0.27), unit * rng.uniform(0, 0.1)
    well = rectangle(field_width, field_height, (0, -brow / 2))
    parts: Parts = [
        face(rectangle(width, height, radius=bezel), case, min(0.6 * MM, depth / 4), well),
        face(well, shapes.RUBBER.varied(rng), depth * rng.uniform(0.2, 0.35)),
    ]
    z = bezel - height / 2
    for row_height, widths in rows:
        # Seen from the antenna, +y is on the left.
        edges = field_width * (0.5 - np.cumsum([0, *widths]) / sum(widths))
        for left, right in pairwise(edges):
            at = (left + right) / 2, z + row_height * unit / 2
            key_width = max(left - right - gap, (left - right) / 2)
            key = rectangle(key_width, row_height * unit - gap, at, radius)
            parts.append(shapes.button(key, caps, 0.0, rng))
        z += row_height * unit
    return parts + shapes.body(size, case, transmission=GADGET_TRANSMISSION)


def calculator(rng: Generator, size: Size) -> Parts:
    depth, width, height = size
    case, caps = _case_finish(rng), shapes.KEYCAP.varied(rng)
    inner = width * rng.uniform(0.82, 0.9)
    screen_height = height * rng.uniform(0.12, 0.2)
    top = height * rng.uniform(0.42, 0.46)
    windows = []
    if rng.random() < 0.6:  # a solar cell
        cell = rectangle(0.4 * inner, 0.06 * height, (rng.choice([-0.28, 0, 0.28]) * inner, 0))
        windows.append(cell + np.array([0, top - 0.03 * height]))
        top -= 0.09 * height
    screen = rectangle(inner * rng.uniform(0.9, 1), screen_height, (0, top - screen_height / 2))
    windows.append(screen)
    top -= screen_height + height * rng.uniform(0.04, 0.09)
    bottom = -height * rng.uniform(0.43, 0.46)
    columns = int(rng.integers(4, 6))
    if height > 1.8 * width and rng.random() < 0.6:  # scientific: small keys above the digits
        split = bottom + (top - bottom) * rng.uniform(0.52, 0.6)
        cells = _cells(inner, bottom, split, 5, 4) + _cells(inner, split, top, 6, 4)
    else:
        cells = _cells(inner, bottom, top, columns, int(rng.integers(5, 7)))
        if rng.random() < 0.5:  # a plus key of double height
            cells[0] += cells.pop(columns)[3] * np.array([0, 0.5, 0, 1])
    gap = min(cells[-1][2:]) * rng.uniform(0.28, 0.38)
    radius, raised = gap * rng.uniform(0, 0.7), MM * rng.uniform(0.5, 1.0)
    keys = [rectangle(w - gap, h - gap, (y, z), radius) for y, z, w, h in cells]
    sockets = [rectangle(w - gap / 2, h - gap / 2, (y, z)) for y, z, w, h in cells]
    outline = rectangle(width, height, radius=min(width, height) * rng.uniform(0.03, 0.1))
    glass, sunk = shapes.GLASS.varied(rng), min(depth / 2, MM * rng.uniform(0.4, 1.2))
    return [
        face(outline, case, 0.0, *windows, *sockets),
        *(face(window, glass, sunk) for window in windows),
        *(shapes.button(key, caps, -raised, rng) for key in keys),
        *shapes.body(size, case, transmission=GADGET_TRANSMISSION),
    ]


def phone(rng: Generator, size: Size) -> Parts:
    """A phone with a keypad: earpiece, screen, navigation ring, soft keys and twelve digits."""
    depth, width, height = size
    case, caps = _case_finish(rng), shapes.KEYCAP.varied(rng)
    inner = width * rng.uniform(0.78, 0.86)
    top, screen_height = height * rng.uniform(0.37, 0.41), height * rng.uniform(0.26, 0.38)
    screen = rectangle(inner * rng.uniform(0.85, 1), screen_height, (0, top - screen_height / 2))
    earpiece = rectangle(width * rng.uniform(0.15, 0.3), 0.018 * height, (0, 0.45 * height))
    top -= screen_height + height * rng.uniform(0.025, 0.05)
    bottom = -height * rng.uniform(0.42, 0.45)
    split = bottom + (top - bottom) * rng.uniform(0.66, 0.72)
    pad = rectangle(inner, top - bottom, (0, (top + bottom) / 2))
    soft = [cell for cell in _cells(inner, split, top, 3, 2) if abs(cell[0]) > inner / 6]
    cells = _cells(inner, bottom, split, 3, 4) + soft
    gap = min(cells[-1][2:]) * rng.uniform(0.32, 0.42)
    radius, raised = gap * rng.uniform(0.3, 1.3), MM * rng.uniform(0.1, 0.7)
    keys = [rectangle(w - gap, h - gap, (y, z), radius) for y, z, w, h in cells]
    shape = ellipse if rng.random() < 0.5 else rectangle
    ring_size = np.array([inner / 3 - gap / 2, top - split - gap / 2])
    ring, opening, select = (
        shape(*ring_size * share) + np.array([0, (top + split) / 2]) for share in (1, 0.6, 0.35)
    )
    outline = rectangle(width, height, radius=min(width, height) * rng.uniform(0.1, 0.24))
    return [
        face(outline, case, 0.0, screen, earpiece, pad),
        face(screen, shapes.GLASS.varied(rng), min(depth / 2, MM * rng.uniform(0, 0.8))),
        face(pad, shapes.RUBBER.varied(rng), min(depth / 2, 1.2 * MM)),
        face(ring, shapes.trim(rng), -raised, opening),
        *(shapes.button(key, caps, -raised, rng) for key in (*keys, select)),
        *shapes.body(size, case, transmission=GADGET_TRANSMISSION),
    ]


def usb_stick(rng: Generator, size: Size) -> Parts:
    """A grip below a type A plug, whose shell has two square holes."""
    depth, width, height = size
    case = (shapes.METAL if rng.random() < 0.15 else _case_finish(rng)).varied(rng)
    plug_width, plug_height = min(12 * MM, 0.9 * width), min(12.5 * MM, 0.4 * height)
    plug_z, grip_z, grip_height = (height - plug_height) / 2, -plug_height / 2, height - plug_height
    holes = [
        rectangle(0.21 * plug_width, 0.18 * plug_height, (side * plug_width, plug_z))
        for side in (-0.25, 0.25)
    ]
    openings, inlays = [], []
    if rng.random() < 0.6:  # for a lanyard
        at = 0, grip_z - 0.4 * grip_height
        openings.append(ellipse(width * rng.uniform(0.2, 0.45), 0.08 * grip_height, at))
    if rng.random() < 0.5:  # a slider or a label
        inlay = rectangle(width * rng.uniform(0.35, 0.6), 0.4 * grip_height, (0, grip_z))
        openings.append(inlay)
        inlays.append(face(inlay, shapes.KEYCAP.varied(rng), -MM * rng.uniform(0, 0.8)))
    grip = rectangle(width, grip_height, (0, grip_z), width * rng.uniform(0.05, 0.4))
    plug = rectangle(plug_width, plug_height, (0, plug_z))
    step = max(0.0, (depth - 4.5 * MM) / 2)
    return [
        face(grip, case, 0.0, *openings),
        *inlays,
        face(plug, shapes.METAL.varied(rng), step, *holes),
        shapes.Blind(plug_width, plug_height, (depth / 2, 0, plug_z)),
        *shapes.body((depth, width, grip_height), case, (0, grip_z), GADGET_TRANSMISSION),
    ]


def box(rng: Generator, size: Size) -> Parts:
    """Closed and hollow, of cardboard. Its front may have a taped seam, or a label."""
    _, width, height = size
    board, transmission = shapes.CARDBOARD.varied(rng), rng.uniform(0.15, 0.23)
    marks = []
    style = rng.choice(["plain", "seam", "label"])
    if style == "seam":
        marks.append(rectangle(0.98 * width, height * rng.uniform(0.1, 0.25)))
    if style == "label":
        y, z = rng.uniform(-0.2, 0.2, 2) * (width, height)
        marks.append(rectangle(0.4 * width, 0.25 * height, (y, z)))
    smoother = replace(board, roughness=0.7 * board.roughness)
    front = face(rectangle(width, height), board)
    parts: Parts = [replace(front, holes=tuple(marks))]
    parts += [face(mark, smoother, -0.1 * MM) for mark in marks]
    for wall in [front, *shapes.sides(size, board)]:
        # Walls stop just short of each other, so that rounding never decides what hides what.
        extent = np.ptp(wall.outline, axis=0)
        lining, shade = rectangle(*0.99 * extent), 0.9999 * extent
        inwards = wall.axes @ shapes.turn(2, np.pi)
        parts.append(shapes.Panel(lining, board, wall.origin, inwards, grain=2.5 * MM))
        parts.append(shapes.Blind(shade[0], shade[1], wall.origin, transmission, wall.axes))
    return [*parts, *shapes.sides(size, board)]
