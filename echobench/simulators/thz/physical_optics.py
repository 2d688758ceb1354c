"""The echoes of flat panels, and their sum on a range profile.

Physical optics gives a panel at perpendicular distance h the echo

    (j k / pi) integral of exp(-2 j k R) (h / R^3) dS.

In polar coordinates about the foot of that perpendicular the radial integral is done by parts,
which for k R >> 1 leaves one along the outline alone:

    (1 / 2 pi) integral of [exp(-2 j k h) / h - exp(-2 j k R) h / R^2] dphi.

That is a mirror echo and a wave from each piece of edge, with weights free of frequency. It holds
in the near field, and there is no grid across the surface to raise grating lobes. The rim of a
shadow that falls on the panel is an edge like any other.

The kernels call each other, and Numba's cache watches only one file, so they share this one.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.compiled import compiled
from echobench.simulators.thz.scatterers import EDGE_STEP_M
from echobench.simulators.thz.shapes import Array

Vector = Any  # three floats: a tuple or an array
Record = Any  # one of scatterers.PANEL or scatterers.BLIND

GRAZING_COSINE = 0.15
TOUCHING_M = 1e-6
NEAREST_M = 0.01
SPLINE_TAPS = 4
CLEAR, PARTLY_HIDDEN, HIDDEN = 0, 1, 2

kernel = partial(compiled, fastmath=True, error_model="numpy")


class Viewpoint(NamedTuple):
    """The antenna among the objects, and its sweep."""

    antenna: tuple[float, float, float]
    axis: tuple[float, float, float]
    apart: tuple[float, float, float]
    """From `antenna` to a separate receiver. The transmitter is as far to the other side."""
    narrowness: float
    """The two-way amplitude at an angle off the axis is nearly exp(-narrowness sin^2)."""
    wavenumber: float
    extra_m: float
    carrier: float
    """The middle frequency, in cycles per metre of range."""
    step: float
    """The frequency step, likewise."""


@kernel
def _along(record: Record, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A vector in the room, along the record's own axes."""
    return (
        record.x[0] * x + record.x[1] * y + record.x[2] * z,
        record.y[0] * x + record.y[1] * y + record.y[2] * z,
        record.z[0] * x + record.z[1] * y + record.z[2] * z,
    )


@kernel
def _seen_from(antenna: Vector, record: Record) -> tuple[float, float, float]:
    """The way from the antenna to the record's origin, along the record's own axes."""
    at = record.origin
    return _along(record, at[0] - antenna[0], at[1] - antenna[1], at[2] - antenna[2])


@kernel
def _spread(work: Array, count: int, view: Viewpoint, profile: Array) -> None:
    """Adds echoes to a periodic range profile through a cubic B-spline.

    The rows of `work`, which is overwritten, hold their ranges, weights and phases in cycles.
    `profile` holds real and imaginary parts in turn, and SPLINE_TAPS bins to wrap round.
    """
    extra_m, carrier, step = view.extra_m, view.carrier, view.step
    bins = len(profile) // 2 - SPLINE_TAPS
    place, real, imaginary = work[0, :count], work[1, :count], work[2, :count]
    for i in range(count):
        distance = place[i] + extra_m
        cycles = imaginary[i] - carrier * distance
        # The library's sine does not vectorise. This is a quarter of the angle, doubled twice.
        a = (cycles - np.floor(cycles + 0.5)) * (math.pi / 2)
        a2 = a * a
        sine = a * (1 - a2 / 6 * (1 - a2 / 20 * (1 - a2 / 42)))
        cosine = 1 - a2 / 2 * (1 - a2 / 12 * (1 - a2 / 30 * (1 - a2 / 56)))
        sine, cosine = 2 * sine * cosine, cosine * cosine - sine * sine
        real[i], imaginary[i] = real[i] * (1 - 2 * sine * sine), real[i] * 2 * sine * cosine
        place[i] = (step * distance - np.floor(step * distance)) * bins
    for i in range(count):
        first = np.uint64(place[i])
        t = place[i] - first
        s = 1.0 - t
        taps = (s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6)
        re, im = real[i], imaginary[i]
        for tap in range(SPLINE_TAPS):
            at = np.uint64(2) * (first + np.uint64(tap))
            profile[at] += taps[tap] * re
            profile[at + np.uint64(1)] += taps[tap] * im


@kernel
def _cover(blind: Record, panel: Record, antenna: Vector) -> int:
    """How the blind covers the circle round the panel; PARTLY_HIDDEN if in doubt."""
    bx, by, bz = _seen_from(antenna, blind)
    at = panel.origin
    ox, oy, oz = _along(blind, at[0] - antenna[0], at[1] - antenna[1], at[2] - antenna[2])
    gap, depth = abs(bx), math.copysign(1.0, bx) * ox
    lean = _along(blind, panel.x[0], panel.x[1], panel.x[2])[0]
    reach = panel.radius * math.sqrt(max(1.0 - lean * lean, 0.0))
    if depth + reach < gap + TOUCHING_M:
        return CLEAR
    if depth < 2 * reach:
        return PARTLY_HIDDEN
    margin = panel.radius * gap * math.sqrt(ox * ox + oy * oy + oz * oz) / (depth * (depth - reach))
    miss = max(
        abs(oy * bx / ox - by) - blind.half_width, abs(oz * bx / ox - bz) - blind.half_height
    )
    if miss > margin:
        return CLEAR
    return HIDDEN if miss < -margin and depth - reach > gap else PARTLY_HIDDEN


@kernel
def _dim(blind: Record, panel: Record, antenna: Vector, y: Array, z: Array, weight: Array) -> None:
    """Dims the echoes whose rays cross the blind. y and z are from the foot on the panel."""
    bx, by, bz = _seen_from(antenna, blind)
    side, gap, h = math.copysign(1.0, bx), abs(bx), _seen_from(antenna, panel)[0]
    fx, fy, fz = _along(blind, h * panel.x[0], h * panel.x[1], h * panel.x[2])
    yx, yy, yz = _along(blind, panel.y[0], panel.y[1], panel.y[2])
    zx, zy, zz = _along(blind, panel.z[0], panel.z[1], panel.z[2])
    half_width, half_height, transmission = blind.half_width, blind.half_height, blind.transmission
    for i in range(len(weight)):
        depth = side * (fx + y[i] * yx + z[i] * zx)
        hit = (
            (depth > gap + TOUCHING_M)
            & (abs((fy + y[i] * yy + z[i] * zy) * gap - by * depth) < half_width * depth)
            & (abs((fz + y[i] * yz + z[i] * zz) * gap - bz * depth) < half_height * depth)
        )
        weight[i] *= transmission if hit else 1.0


@kernel
def _foreshortened(h: float, u: float, v: float, du: float, dv: float, wavenumber: float) -> float:
    """A piece of edge seen end-on spans some of a wavelength: nearly sinc(k dR) is left of it."""
    lag2 = (wavenumber * (u * du + v * dv)) ** 2 / (h * h + u * u + v * v)
    return max(1.0 - lag2 / 12, 0.0) ** 2


@kernel
def _surface(
    panel: Record, edges: Array, grains: Array, smooth: float, view: Viewpoint, work: Array
) -> int:
    """Lists the panel's edge waves, rough echoes and mirror echo in `work`; gives their count."""
    h, oy, oz = _seen_from(view.antenna, panel)
    weight, phase, y, z = work[1], work[2], work[3], work[4]
    if not panel.edges:
        y[0], z[0], weight[0], phase[0] = oy, oz, 1.0, 0.0
        return 1
    mirror, swept = panel.reflection * smooth * h / (2 * math.pi), 0.0
    span = slice(panel.first_edge, panel.first_edge + panel.edges)
    ey, ez, dy, dz = edges[0, span], edges[1, span], edges[2, span], edges[3, span]
    for i in range(len(ey)):
        u, v = oy + ey[i], oz + ez[i]
        dphi = (u * dz[i] - v * dy[i]) / (u * u + v * v + 1e-12)
        y[i], z[i], phase[i] = u, v, 0.0
        weight[i] = -mirror * dphi * _foreshortened(h, u, v, dy[i], dz[i], view.wavenumber)
        swept += dphi
    # What roughness takes from the mirror echo is spread over a lobe of slopes.
    rough = panel.reflection * math.sqrt(1.0 - smooth * smooth) / panel.slope
    span = slice(panel.first_grain, panel.first_grain + panel.grains)
    gy, gz, size, luck = grains[0, span], grains[1, span], grains[2, span], grains[3, span]
    lobe, first = (h * panel.slope) ** 2, len(ey)
    for i in range(len(gy)):
        u, v = oy + gy[i], oz + gz[i]
        y[first + i], z[first + i], phase[first + i] = u, v, luck[i]
        weight[first + i] = rough * size[i] * lobe / (lobe + u * u + v * v)
    last = first + len(gy)
    y[last], z[last], weight[last], phase[last] = 0.0, 0.0, mirror * swept, 0.0
    return last + 1


@kernel
def _corner(blind: Record, corner: int, panel: Record, antenna: Vector) -> Vector:
    """The way to one of the blind's corners, counted anticlockwise, along the panel's axes."""
    y = blind.half_width * (1 if corner % 4 in (0, 3) else -1)
    z = blind.half_height * (1 if corner % 4 in (0, 1) else -1)
    return _along(
        panel,
        blind.origin[0] + y * blind.y[0] + z * blind.z[0] - antenna[0],
        blind.origin[1] + y * blind.y[1] + z * blind.z[1] - antenna[1],
        blind.origin[2] + y * blind.y[2] + z * blind.z[2] - antenna[2],
    )


@kernel
def _shadow_rim(
    blind: Record,
    side: int,
    panel: Record,
    edges: Array,
    smooth: float,
    view: Viewpoint,
    work: Array,
) -> int:
    """Lists in `work` the waves from where one side of the blind's shadow crosses the panel."""
    h, oy, oz = _seen_from(view.antenna, panel)
    ax, ay, az = _corner(blind, side, panel, view.antenna)
    bx, by, bz = _corner(blind, side + 1, panel, view.antenna)
    # Only what lies between antenna and panel casts a shadow. Points on the panel are y + j z.
    near, far = 1e-3 * h, h - TOUCHING_M
    if max(ax, bx) < near or min(ax, bx) > far:
        return 0
    cut_a, cut_b = min(max(ax, near), far), min(max(bx, near), far)
    a, b, origin = complex(ay, az), complex(by, bz), complex(oy, oz)
    start = h / cut_a * (a if cut_a == ax else a + (b - a) * ((cut_a - ax) / (bx - ax)))
    end = h / cut_b * (b if cut_b == bx else b + (a - b) * ((cut_b - bx) / (ax - bx)))
    if abs(end - start) < TOUCHING_M:
        return 0
    heading = (end - start) / abs(end - start)
    centre = (origin - start) * heading.conjugate()
    low, high = (
        max(centre.real - panel.radius, 0),
        min(centre.real + panel.radius, abs(end - start)),
    )
    if abs(centre.imag) > panel.radius or high - low < TOUCHING_M:
        return 0
    pieces = math.ceil((high - low) / EDGE_STEP_M)
    length = (high - low) / pieces

    # The panel's outline marks where the line enters and leaves it. Rounding must not decide
    # on which side a corner lies, hence the nanometre.
    changes, offset = work[0], centre - low + 1.2345e-9j
    changes[: pieces + 2] = 0.0
    for i in range(panel.first_edge, panel.first_edge + panel.edges):
        middle = offset + complex(edges[0, i], edges[1, i]) * heading.conjugate()
        along = complex(edges[2, i], edges[3, i]) * heading.conjugate()
        if 2 * abs(middle.imag) < abs(along.imag):
            at = min(max((middle.real - middle.imag * along.real / along.imag) / length, 0), pieces)
            entering = -math.copysign(1.0, along.imag)
            changes[int(at)] += entering * (1 - at % 1)
            changes[int(at) + 1] += entering * (at % 1)

    lost = math.copysign(1.0 - blind.transmission, _seen_from(view.antenna, blind)[0])
    mirror = lost * panel.reflection * smooth * h / (2 * math.pi)
    count, inside, piece = 0, 0.0, heading * length
    for i in range(pieces):
        inside += changes[i]
        if inside > 1e-6:
            p = start + heading * (low + (i + 0.5) * length)
            # The exact angle, because the mirror echo switches exactly at the rim.
            turn = (p + piece / 2) * (p - piece / 2).conjugate()
            small = turn.real > 100 * abs(turn.imag)
            dphi = turn.imag / turn.real if small else math.atan2(turn.imag, turn.real)
            left = _foreshortened(h, p.real, p.imag, piece.real, piece.imag, view.wavenumber)
            work[1, count], work[2, count] = inside * mirror * dphi * left, 0.0
            work[3, count], work[4, count] = p.real, p.imag
            count += 1
    return count


@kernel
def _there_and_back(panel: Record, count: int, view: Viewpoint, work: Array) -> None:
    """Gives the listed echoes their ranges, beams and spreading loss, for two antennas."""
    distance, weight, y, z = work[0, :count], work[1, :count], work[3, :count], work[4, :count]
    h = _seen_from(view.antenna, panel)[0]
    ax, ay, az = _along(panel, view.axis[0], view.axis[1], view.axis[2])
    bx, by, bz = _along(panel, view.apart[0], view.apart[1], view.apart[2])
    distance[:] = 0.0
    for side in (-1.0, 1.0):
        for i in range(count):
            u, v, w = h + side * bx, y[i] + side * by, z[i] + side * bz
            leg = math.sqrt(u * u + v * v + w * w + 1e-18)
            cosine = (u * ax + v * ay + w * az) / leg
            beam = max(1.0 - view.narrowness * (1.0 - cosine * abs(cosine)) / 8, 0.0) ** 4
            distance[i] += leg / 2
            weight[i] *= beam / max(leg, NEAREST_M)


@kernel
def _receive(
    panel: Record,
    blinds: NDArray[np.void],
    covers: NDArray[np.int64],
    count: int,
    view: Viewpoint,
    work: Array,
    profile: Array,
) -> None:
    """Takes the listed echoes through beam, spreading loss and blinds on to the profile."""
    distance, weight, y, z = work[0, :count], work[1, :count], work[3, :count], work[4, :count]
    h = _seen_from(view.antenna, panel)[0]
    ax, ay, az = _along(panel, view.axis[0], view.axis[1], view.axis[2])
    if view.apart[0] or view.apart[1] or view.apart[2]:
        _there_and_back(panel, count, view, work)
    else:
        for i in range(count):
            distance[i] = math.sqrt(h * h + y[i] * y[i] + z[i] * z[i] + 1e-18)
            inverse = 1.0 / distance[i]
            cosine = (h * ax + y[i] * ay + z[i] * az) * inverse
            beam = max(1.0 - view.narrowness * (1.0 - cosine * abs(cosine)) / 8, 0.0) ** 8
            weight[i] *= beam * min(inverse, 1 / NEAREST_M) ** 2
    for b in range(len(blinds)):
        if covers[b] != CLEAR:
            _dim(blinds[b], panel, view.antenna, y, z, weight)
    _spread(work, count, view, profile)


@kernel
def _echo(
    panel: Record,
    blinds: NDArray[np.void],
    edges: Array,
    grains: Array,
    view: Viewpoint,
    covers: NDArray[np.int64],
    work: Array,
    profile: Array,
) -> None:
    """An endless mirror at 1 m adds a weight of one to the profile, as does a point."""
    h, oy, oz = _seen_from(view.antenna, panel)
    if panel.edges and h < max(GRAZING_COSINE * math.sqrt(h * h + oy * oy + oz * oz), NEAREST_M):
        return
    for b in range(len(blinds)):
        covers[b] = _cover(blinds[b], panel, view.antenna)
    smooth = math.exp(-2 * (view.wavenumber * panel.roughness) ** 2)
    count = _surface(panel, edges, grains, smooth, view, work)
    _receive(panel, blinds, covers, count, view, work, profile)
    for b in range(len(blinds)):
        if panel.edges and covers[b] == PARTLY_HIDDEN:
            covers[b] = CLEAR  # a rim does not lie in its own shadow
            for side in range(4):
                count = _shadow_rim(blinds[b], side, panel, edges, smooth, view, work)
                if count:
                    _receive(panel, blinds, covers, count, view, work, profile)
            covers[b] = PARTLY_HIDDEN


@kernel
def range_profiles(
    panels: NDArray[np.void],
    blinds: NDArray[np.void],
    edges: Array,
    grains: Array,
    among_objects: Array,
    facing: float,
    apart: tuple[float, float, float],
    turntable: tuple[float, float],
    rotation: float,
    clutter: Array,
    in_room: Array,
    clutter_weight: float,
    flange_m: float,
    flange_weight: float,
    narrowness: float,
    wavenumber: float,
    extra_m: Array,
    carrier: float,
    step: float,
    profiles: Array,
) -> None:
    """Adds objects, clutter and flange to one profile for each place of the antenna.

    `facing` is 1 for an antenna that looks along x, and -1 for one that looks back.
    """
    most = len(clutter)
    for panel in panels:
        most = max(most, panel.edges + panel.grains, int(2 * panel.radius / EDGE_STEP_M))
    # For each echo: range, weight, phase, and y and z from the foot on its panel.
    work, covers = np.empty((5, most + 4)), np.empty(len(blinds), np.int64)
    # Turning the objects one way is turning the antenna the other.
    cos, sin = math.cos(rotation), math.sin(rotation)
    apart = (cos * apart[0] + sin * apart[1], cos * apart[1] - sin * apart[0], apart[2])
    for n in range(len(profiles)):
        x, y = among_objects[n, 0] - turntable[0], among_objects[n, 1] - turntable[1]
        x, y = turntable[0] + cos * x + sin * y, turntable[1] + cos * y - sin * x
        antenna, axis = (x, y, among_objects[n, 2]), (facing * cos, -facing * sin, 0.0)
        view = Viewpoint(antenna, axis, apart, narrowness, wavenumber, extra_m[n], carrier, step)
        for panel in panels:
            _echo(panel, blinds, edges, grains, view, covers, work, profiles[n])
        work[0, 0], work[1, 0], work[2, 0] = flange_m, flange_weight, 0.0
        for i in range(len(clutter)):
            x, y = clutter[i, 0] - in_room[n, 0], clutter[i, 1] - in_room[n, 1]
            work[0, i + 1] = math.sqrt(x * x + y * y + (clutter[i, 2] - in_room[n, 2]) ** 2)
            work[1, i + 1], work[2, i + 1] = clutter_weight / math.sqrt(len(clutter)), 0.0
        _spread(work, len(clutter) + 1, view, profiles[n])
