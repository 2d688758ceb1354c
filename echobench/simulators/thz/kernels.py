"""The echoes of flat panels, and their sum on a range profile.

Physical optics gives a panel at perpendicular distance h the echo

    (j k / pi) integral of exp(-2 j k R) (h / R^3) dS.

In polar coordinates about the foot of that perpendicular the radial integral is done by parts,
which for k R >> 1 leaves one along the outline alone:

    (1 / 2 pi) integral of [exp(-2 j k h) / h - exp(-2 j k R) h / R^2] dphi.

That is a mirror echo and a wave from each piece of edge, with weights free of frequency. It holds
in the near field, and there is no grid across the surface to raise grating lobes.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from echobench.simulators.thz.shapes import Array

Vector = Any  # three floats: a tuple or an array
Record = Any  # one of scatterers.PANEL or scatterers.BLIND

GRAZING_COSINE = 0.15
TOUCHING_M = 1e-6
SPLINE_TAPS = 4

kernel = njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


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
def beam_gain(cosine: float, narrowness: float) -> float:
    """The two-way amplitude at an angle off the axis: nearly exp(-narrowness sin^2)."""
    sine2 = 1.0 - cosine * abs(cosine)
    return max(1.0 - narrowness * sine2 / 8, 0.0) ** 8


@kernel
def _dim(blind: Record, panel: Record, antenna: Vector, y: Array, z: Array, weight: Array) -> None:
    """Dims the echoes whose rays cross the blind. y and z are from the foot on the panel."""
    bx, by, bz = _seen_from(antenna, blind)
    at = panel.origin
    ox, oy, oz = _along(blind, at[0] - antenna[0], at[1] - antenna[1], at[2] - antenna[2])
    side, gap = math.copysign(1.0, bx), abs(bx)
    if side * ox + panel.radius < gap:
        return
    if side * ox > 2 * panel.radius:
        margin = 2 * panel.radius * gap * math.sqrt(ox * ox + oy * oy + oz * oz) / (ox * ox)
        miss_y, miss_z = abs(oy * bx / ox - by), abs(oz * bx / ox - bz)
        if max(miss_y - blind.half_width, miss_z - blind.half_height) > margin:
            return
    h = _seen_from(antenna, panel)[0]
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
def trace(
    panels: NDArray[np.void], blinds: NDArray[np.void], edges: Array, grains: Array,
    antenna: Vector, axis: Vector, narrowness: float, wavenumber: float, work: Array,
) -> int:  # fmt: skip
    """Lists echoes in the first rows of `work` (range, weight, phase in cycles); gives their count.

    An endless mirror at 1 m has a weight of one, as has a point. `work` has five rows, with a
    column for every panel, edge piece and grain.
    """
    count = 0
    for p in range(len(panels)):
        panel = panels[p]
        h, oy, oz = _seen_from(antenna, panel)
        is_point = panel.edges == 0
        if not is_point and h <= GRAZING_COSINE * math.sqrt(h * h + oy * oy + oz * oz):
            continue
        span = slice(count, count + 1 + panel.edges + panel.grains)
        distance, weight, phase = work[0, span], work[1, span], work[2, span]
        y, z = work[3, span], work[4, span]
        count += len(weight)
        smooth = math.exp(-2 * (wavenumber * panel.roughness) ** 2)

        mirror, swept = panel.reflection * smooth * h / (2 * math.pi), 0.0
        span = slice(panel.first_edge, panel.first_edge + panel.edges)
        ey, ez, dy, dz = edges[0, span], edges[1, span], edges[2, span], edges[3, span]
        for i in range(len(ey)):
            u, v = oy + ey[i], oz + ez[i]
            dphi = (u * dz[i] - v * dy[i]) / (u * u + v * v + 1e-12)
            # A piece seen end-on spans some of a wavelength: nearly sinc(k dR) is left of it.
            lag2 = (wavenumber * (u * dy[i] + v * dz[i])) ** 2 / (h * h + u * u + v * v)
            y[i], z[i], phase[i] = u, v, 0.0
            weight[i] = -mirror * dphi * max(1.0 - lag2 / 12, 0.0) ** 2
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

        if is_point:
            y[-1], z[-1], weight[-1], phase[-1] = oy, oz, 1.0, 0.0
        else:
            y[-1], z[-1], weight[-1], phase[-1] = 0.0, 0.0, mirror * swept, 0.0

        ax, ay, az = _along(panel, axis[0], axis[1], axis[2])
        for i in range(len(weight)):
            distance[i] = math.sqrt(h * h + y[i] * y[i] + z[i] * z[i] + 1e-18)
            inverse = 1.0 / max(distance[i], 0.01)
            cosine = (h * ax + y[i] * ay + z[i] * az) / distance[i]
            weight[i] *= beam_gain(cosine, narrowness) * inverse * inverse
        for b in range(len(blinds)):
            _dim(blinds[b], panel, antenna, y, z, weight)
    return count


@kernel
def spread(
    echoes: Array, count: int, extra_m: float, carrier: float, step: float, profile: Array
) -> None:
    """Adds echoes to a periodic range profile through a cubic B-spline; overwrites `echoes`.

    `carrier` and `step` are the middle frequency and the frequency step, in cycles per metre of
    range. `profile` holds real and imaginary parts in turn, and SPLINE_TAPS bins to wrap round.
    """
    bins = len(profile) // 2 - SPLINE_TAPS
    place, real, imaginary = echoes[0, :count], echoes[1, :count], echoes[2, :count]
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
def range_profiles(
    panels: NDArray[np.void], blinds: NDArray[np.void], edges: Array, grains: Array,
    among_objects: Array, turntable: tuple[float, float], rotation: float,
    clutter: Array, in_room: Array, clutter_weight: float, flange_m: float, flange_weight: float,
    narrowness: float, wavenumber: float, extra_m: Array, carrier: float, step: float,
    profiles: Array,
) -> None:  # fmt: skip
    """Adds objects, clutter and flange to one profile for each place of the antenna."""
    work = np.empty((5, len(panels) + edges.shape[1] + grains.shape[1] + len(clutter) + 1))
    # Turning the objects one way is turning the antenna the other.
    cos, sin = math.cos(rotation), math.sin(rotation)
    for n in range(len(profiles)):
        x, y = among_objects[n, 0] - turntable[0], among_objects[n, 1] - turntable[1]
        x, y = turntable[0] + cos * x + sin * y, turntable[1] + cos * y - sin * x
        antenna, axis = (x, y, among_objects[n, 2]), (cos, -sin, 0.0)
        count = trace(panels, blinds, edges, grains, antenna, axis, narrowness, wavenumber, work)
        for i in range(len(clutter)):
            x, y = clutter[i, 0] - in_room[n, 0], clutter[i, 1] - in_room[n, 1]
            work[0, count] = math.sqrt(x * x + y * y + (clutter[i, 2] - in_room[n, 2]) ** 2)
            work[1, count], work[2, count] = clutter_weight / math.sqrt(len(clutter)), 0.0
            count += 1
        work[0, count], work[1, count], work[2, count] = flange_m, flange_weight, 0.0
        spread(work, count + 1, extra_m[n], carrier, step, profiles[n])
