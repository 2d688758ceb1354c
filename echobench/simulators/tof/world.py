"""The light that a scene returns to each pixel, with the lamp beside the lens."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.tof.materials import Raster, Surface, specimen
from echobench.simulators.tof.sensor import SENSORS, WHOLE, Frames, Light, Sensor, Window
from echobench.simulators.tof.settings import Panel, Scene

LAMP_RAD = 0.02
"""The lamp's size, which widens the narrowest highlight."""
ROOM_M, ROOM_ALBEDO = 2.0, 0.4
"""What a mirror shows: a grey room, this far away."""
SQUARES = 8, 6
"""Of a checkerboard, which has a margin of one more on each side."""


class Hits(NamedTuple):
    """Where the rays that meet a panel do so."""

    mask: NDArray[np.bool_]
    distance: Raster
    places: Raster
    """(n, 2), on the panel."""
    rays: Raster
    """(n, 3), along the panel's two edges and its normal."""


def illuminate(scene: Scene, window: Window = WHOLE) -> Light:
    sensor = SENSORS[scene.camera]
    rays = sensor.rays[window]
    phasor, steady = np.zeros(rays.shape[:2], np.complex64), np.zeros(rays.shape[:2], np.float32)
    wall = Panel.model_construct(material="wall", distance=scene.wall, size=(1e3, 1e3))
    for panel in sorted([wall, *scene.panels], key=lambda panel: -panel.distance):
        hits = intersect(panel, rays)
        light, passed = _reflect(panel, hits, sensor, scene.ambient)
        phasor[hits.mask] = light.phasor + passed * phasor[hits.mask]
        steady[hits.mask] = light.steady + passed * steady[hits.mask]
    return Light(phasor, steady)


def record(
    scene: Scene, shutter_s: float, frames: int, seed: int, window: Window = WHOLE
) -> Frames:
    """Frames straight from the physics, without the wire."""
    light, random = illuminate(scene, window), np.random.default_rng(seed)
    return SENSORS[scene.camera].expose(light, shutter_s, frames, random, window)


def intersect(panel: Panel, rays: Raster) -> Hits:
    (ca, ct), (sa, st) = np.cos([panel.angle, panel.tilt]), np.sin([panel.angle, panel.tilt])
    axes = np.array([[ca, 0, sa], [-sa * st, ct, ca * st], [-sa * ct, -st, ca * ct]], np.float32)
    centre = axes @ np.array([panel.offset[0], -panel.offset[1], panel.distance], np.float32)
    local = rays @ axes.T
    distance = centre[2] / np.maximum(local[..., 2], 1e-6)
    places = distance[..., None] * local[..., :2] - centre[:2]
    mask = (distance > 0) & (np.abs(places) <= np.divide(panel.size, 2)).all(axis=-1)
    return Hits(mask, distance[mask], places[mask], local[mask])


def _reflect(panel: Panel, hits: Hits, sensor: Sensor, ambient: float) -> tuple[Light, float]:
    """What the panel returns, and the share that it lets through from behind, there and back."""
    surface, mottle, relief = specimen(panel.material, panel.specimen)
    footprint = hits.distance[:, None] / sensor.focal_px / np.sqrt(1 - hits.rays[:, :2] ** 2)
    spot = np.hypot(0.4 * footprint, surface.scattering_mm / 1e4)
    shade = np.exp(surface.mottle * mottle.at(hits.places, spot))
    if panel.material == "checkerboard":
        shade = _squares(hits.places, np.divide(panel.size, np.add(SQUARES, 2)), spot)
    height = surface.relief_mm / 1000
    distance = hits.distance + height * relief.at(hits.places, spot) / hits.rays[:, 2]
    slopes = height * relief.slopes(hits.places)
    cosine = hits.rays[:, 2] - (slopes * hits.rays[:, :2]).sum(axis=1)
    cosine = np.clip(cosine / np.sqrt(1 + (slopes**2).sum(axis=1)), 0.02, 1)

    diffuse = shade * surface.albedo * _oren_nayar(cosine, surface) / distance**2
    highlight = shade * surface.gloss * _beckmann(cosine, surface) / distance**2
    mirrored = surface.gloss * np.exp(-((surface.roughness / 0.05) ** 2))
    room = mirrored**2 * ROOM_ALBEDO / (distance + ROOM_M) ** 2
    # Paths under the surface are spread exponentially, which delays the phase and lowers contrast.
    beneath = 1 / (1 - 0.5j * sensor.radians_per_m * surface.scattering_mm / 1000)
    phasor = diffuse * beneath + highlight + room * np.exp(1j * sensor.radians_per_m * ROOM_M)
    daylight = ambient * (shade * surface.albedo + mirrored * ROOM_ALBEDO)
    steady = diffuse + highlight + room + daylight
    light = Light(phasor * np.exp(1j * sensor.radians_per_m * distance), steady)
    return light, surface.transmission**2


def _oren_nayar(cosine: Raster, surface: Surface) -> Raster:
    """Diffuse light sent back to its source. For a smooth surface it is Lambert's cosine."""
    variance = surface.roughness**2
    a, b = 1 - 0.5 * variance / (variance + 0.33), 0.45 * variance / (variance + 0.09)
    return np.asarray(a * cosine + b * (1 - cosine**2), np.float32)


def _beckmann(cosine: Raster, surface: Surface) -> Raster:
    """Specular light sent back to its source, relative to a white matt surface."""
    variance = surface.roughness**2 + LAMP_RAD**2
    facets = np.exp((1 - 1 / cosine**2) / variance) / (variance * cosine**4)
    return np.asarray(facets / (4 * cosine), np.float32)


def _squares(places: Raster, square_m: NDArray[np.float64], spot: Raster) -> Raster:
    cells, sharpness = places / square_m, square_m / spot
    signs = np.tanh(np.sin(np.pi * cells) * sharpness / np.pi).prod(axis=1)
    inside = (1 + np.tanh((np.divide(SQUARES, 2) - np.abs(cells)) * sharpness)).prod(axis=1) / 4
    return np.asarray(1 - 0.4 * inside * (1 + signs), np.float32)
