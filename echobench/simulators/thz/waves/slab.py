"""What a dielectric slab reflects and lets through.

Its faces give one ray for each number of bounces between them. A gap of air is a thin film,
which scatters from patches as Kirchhoff's integral says. Gaps do not shade or light each other.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from echobench.simulators.thz.shapes import Array, turn
from echobench.simulators.thz.waves.link import Field, Horn, free_space, intercepted
from echobench.simulators.thz.waves.rays import Rays, trace
from echobench.simulators.thz.waves.settings import Slab, Void

FAINTEST_BOUNCE = 1e-5
PATCHES_PER_WAVELENGTH = 4
MOST_VALUES = 2_000_000


def reflected_and_passed(slab: Slab, sender: Horn, receiver: Horn, k: Array) -> tuple[Field, Field]:
    """The slab's echo, and the share of the straight wave that it leaves, at wavenumbers `k`."""
    echo = np.zeros((len(sender.places), len(k)), complex)
    share = np.ones_like(echo)
    axes = turn(2, slab.tilt[1]) @ turn(1, slab.tilt[0])
    back = slab.position + slab.thickness * axes[:, 0]
    for seen, origin, frame in (
        (slab, slab.position, axes),
        (_from_behind(slab), back, axes * (-1, 1, 1)),
    ):
        first, second = sender.in_frame(origin, frame), receiver.in_frame(origin, frame)
        lit = first.places[:, 0] < 0
        if (rows := lit & (second.places[:, 0] < 0)).any():
            echo[rows] = _reflected(seen, first.take(rows), second.take(rows), k)
        if (rows := lit & (second.places[:, 0] > slab.thickness)).any():
            share[rows] = _passed(seen, first.take(rows), second.take(rows), k)
    return echo, share


def _from_behind(slab: Slab) -> Slab:
    gaps = [
        gap.model_copy(update={"depth": slab.thickness - gap.depth - gap.thickness})
        for gap in slab.gaps
    ]
    return slab.model_copy(update={"voids": tuple(gaps), "delaminations": ()})


def _permittivity(slab: Slab) -> complex:
    return slab.permittivity * complex(1, -slab.loss_tangent)


def _reflected(slab: Slab, sender: Horn, receiver: Horn, k: Array) -> Field:
    field = _faces(slab, sender, receiver, 0, k) * _within_edges(slab, sender, receiver, k)
    for gap, patches in _pieces(slab, len(sender.places), k):
        there, there_weight = _into(slab, sender, gap.depth, patches)
        back, back_weight = _into(slab, receiver, gap.depth, patches)
        reflection, transmission = _film(gap, there, there_weight, k)
        field += reflection * _kirchhoff(gap, there, back, there_weight * back_weight, k)
        # The gap's shadow on the echo of the back face, half on the way in and half on the way out.
        for near, near_weight, horn in (there, there_weight, receiver), (back, back_weight, sender):
            far, far_weight = _into(slab, horn, 2 * slab.thickness - gap.depth, patches)
            weight = near_weight * far_weight * -far.reflection
            field += (transmission**2 - 1) / 2 * _kirchhoff(gap, near, far, weight, k)
    return field


def _passed(slab: Slab, sender: Horn, receiver: Horn, k: Array) -> Field:
    straight = free_space(sender, receiver, k)
    # Mirrored in the slab's middle, the receiver stands before a face as the sender does.
    flip = np.array([-1, 1, 1])
    places = receiver.places * flip + (slab.thickness, 0, 0)
    mirrored = replace(receiver, places=places, axis=receiver.axis * flip)
    change = _faces(slab, sender, mirrored, 1, k) - straight
    change *= _within_edges(slab, sender, receiver, k)
    for gap, patches in _pieces(slab, len(sender.places), k):
        there, there_weight = _into(slab, sender, gap.depth, patches)
        on, on_weight = _into(slab, mirrored, slab.thickness - gap.depth, patches)
        reflection, transmission = _film(gap, there, there_weight, k)
        change += (transmission - 1) * _kirchhoff(gap, there, on, there_weight * on_weight, k)
        # Between the gap and either face, the wave also bounces to and fro.
        behind = slab.thickness - gap.depth - gap.thickness
        for one, other, depth in (sender, mirrored, gap.depth), (mirrored, sender, behind):
            near, near_weight = _into(slab, one, depth, patches)
            far, far_weight = _into(slab, other, slab.thickness + depth, patches)
            weight = near_weight * far_weight * -far.reflection
            change += reflection * transmission * _kirchhoff(gap, near, far, weight, k)
    return 1 + np.divide(change, straight, out=np.zeros_like(change), where=straight != 0)


def _within_edges(slab: Slab, sender: Horn, receiver: Horn, k: Array) -> Field | float:
    if slab.size is None:
        return 1.0
    return intercepted(sender, receiver, (slab.size[0] / 2, slab.size[1] / 2), k)


def _faces(slab: Slab, sender: Horn, receiver: Horn, fewest: int, k: Array) -> Field:
    """The sum of the rays that cross the slab `fewest` times, and two, four, ... times more."""
    air = -sender.places[:, 0] - receiver.places[:, 0]
    way = receiver.places[:, 1:] - sender.places[:, 1:]
    field = np.zeros((len(air), len(k)), complex)
    for crossings in range(fewest, 64, 2):
        rays = trace(air, crossings * slab.thickness, np.hypot(*way.T), _permittivity(slab))
        r = rays.reflection
        fresnel = (1 - r**2) * (-r) ** (crossings - 1) if crossings else r
        gain = sender.gain(_leaving(rays, way)) * receiver.gain(_leaving(rays, -way))
        weight = 2 * fresnel * gain * rays.spreading
        field += weight[:, None] * np.exp(-1j * k * rays.path_m[:, None])
        if abs(fresnel).max() < FAINTEST_BOUNCE:
            break
    return field


def _leaving(rays: Rays, way: Array) -> Array:
    """The unit vectors (..., 3) along which rays leave a horn, to move `way` (..., 2) across."""
    heading = way / np.maximum(np.linalg.norm(way, axis=-1, keepdims=True), 1e-15)
    return np.concatenate([rays.cosine[..., None], rays.sine[..., None] * heading], axis=-1)


def _pieces(slab: Slab, rows: int, k: Array) -> Iterator[tuple[Void, Array]]:
    """Each gap with its patches. To fit memory, a wide one comes as rings of the same area."""
    for gap in slab.gaps:
        patches = _patches(gap, k)
        count = math.ceil(rows * len(patches) * math.sqrt(len(k)) / MOST_VALUES)
        for ring in np.array_split(patches, min(count, len(patches))):
            diameter = gap.diameter * math.sqrt(len(ring) / len(patches))
            yield gap.model_copy(update={"diameter": diameter}), ring


def _patches(gap: Void, k: Array) -> Array:
    """The y and z (P, 2) of patches of equal area, laid like a sunflower's seeds."""
    pitch = 2 * np.pi / k.max() / PATCHES_PER_WAVELENGTH
    count = math.ceil(np.pi / 4 * (gap.diameter / pitch) ** 2)
    radius = gap.diameter / 2 * np.sqrt((np.arange(count) + 0.5) / count)
    angle = np.pi * (3 - math.sqrt(5)) * np.arange(count)
    seeds = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    patches: Array = gap.centre + seeds - seeds.mean(axis=0)
    return patches


def _into(slab: Slab, horn: Horn, depth_m: float, patches: Array) -> tuple[Rays, Field]:
    """The rays (N, P) from a horn to patches in the slab, and the amplitudes that arrive."""
    way = patches - horn.places[:, None, 1:]
    rays = trace(-horn.places[:, :1], depth_m, np.linalg.norm(way, axis=-1), _permittivity(slab))
    return rays, (1 - rays.reflection) * rays.spreading * horn.gain(_leaving(rays, way))


def _film(gap: Void, rays: Rays, weight: Field, k: Array) -> tuple[Field, Field]:
    """What a film of air reflects, and what it passes of the wave that would be there without it.

    These are Airy's sums, for the ray that lights the gap most.
    """
    brightest = abs(weight).argmax(axis=1)[:, None]
    cosine, inside, r = (
        np.take_along_axis(each, brightest, axis=1)
        for each in (rays.cosine, rays.inside, rays.reflection)
    )
    round_trip = np.exp(-2j * k * cosine * gap.thickness)
    ringing = 1 - r**2 * round_trip
    gained = np.exp(1j * k * (inside - cosine) * gap.thickness)
    return np.asarray(-r * (1 - round_trip) / ringing), np.asarray((1 - r**2) * gained / ringing)


def _kirchhoff(gap: Void, there: Rays, back: Rays, weight: Field, k: Array) -> Field:
    """The sum over the gap's patches, for a coefficient of one. `k` is evenly spaced."""
    area = np.pi / 4 * gap.diameter**2 / weight.shape[1]
    path = there.path_m + back.path_m
    waves = area * weight * (there.inside + back.inside) / 2 * np.exp(-1j * k[0] * path)
    # Each k is some long strides and some short steps from the first, which makes a matrix product.
    steps, spacing = math.isqrt(len(k)), (k[-1] - k[0]) / max(len(k) - 1, 1)
    short = _powers(np.exp(-1j * spacing * path), steps)
    long = _powers(np.exp(-1j * spacing * steps * path), math.ceil(len(k) / steps))
    field = (waves[..., None] * long).transpose(0, 2, 1) @ short
    return np.asarray(1j * k / np.pi * field.reshape(len(waves), -1)[:, : len(k)])


def _powers(base: Field, count: int) -> Field:
    """The first `count`, from the zeroth, along a new last axis."""
    return np.vander(base.ravel(), count, increasing=True).reshape(*base.shape, count)
