"""What a patch of pixels says about its surface, whatever the distance, angle and shutter.

The radar equation turns amplitude into reflectance. A plane through the patch gives the angle of
incidence. How reflectance falls with that angle is gloss; what is left of it is texture, and what
is left of the distance is relief.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echobench.process.tof.history import History
from echobench.process.tof.lens import Raster

PATCH, STRIDE = 8, 4
LOW_ORDERS = 4
PHYSICAL = 29
"""So many of the features, the first, are each a property of the surface or of the view."""


def patches(image: Raster) -> Raster:
    """(patch rows, patch columns, ..., height, width). A small image is one patch."""
    size = min(PATCH, image.shape[0]), min(PATCH, image.shape[1])
    return sliding_window_view(image, size, (0, 1))[::STRIDE, ::STRIDE]


def describe(history: History, rays: Raster, shutter_s: float) -> Raster:
    """The features of each patch: (patch rows, patch columns, feature)."""
    usable = (history.valid >= 0.5) & (history.amplitude > 0)
    weights = patches(usable.astype(np.float32))
    count = np.maximum(_sum(weights), 1)

    def mean(image: Raster) -> Raster:
        return _sum(patches(np.where(usable, image, 0))) / count

    def departures(image: Raster) -> Raster:
        """From the patch's mean. A pixel with no reading has none."""
        return (patches(np.where(usable, image, 0)) - mean(image)[..., None, None]) * weights

    distance = np.where(usable, history.distance, 1)
    amplitude = np.where(usable, history.amplitude, 1)
    reflectance = np.log(amplitude * distance**2 / (shutter_s * rays[..., 2] ** 4))
    incidence, tilt, height = _plane(distance, rays, weights)
    range_m = np.maximum(mean(distance), 1e-3)
    shading = departures(reflectance)
    shade, relief = _spectrum(shading), _spectrum(height * weights)

    shade_noise = mean(history.amplitude_variance / amplitude**2)
    range_noise = mean(history.distance_variance)
    # The change in reflectance for each radian of incidence, and across that direction.
    pitch = np.linalg.norm(rays[0, 0] - rays[-1, -1]) / np.hypot(*rays.shape[:2]) + 1e-9
    slope = (shade[..., 0, 1] + 1j * shade[..., 1, 0]) * np.exp(-1j * tilt) / pitch
    common = (shade * relief)[..., _bands().any(axis=0)].sum(axis=-1)
    energies = [_energies(shade), _energies(relief)]
    features = [
        mean(reflectance),
        mean(reflectance) - np.log(np.cos(incidence)),
        incidence,
        np.log(range_m),
        np.arcsinh(slope.real),
        np.arcsinh(np.abs(slope.imag)),
        *_levels(energies[0], shade_noise / history.frames, 3e-3),
        *_levels(energies[1], range_noise / history.frames, 3e-4),
        np.tanh(common / np.sqrt(energies[0].sum(axis=0) * energies[1].sum(axis=0) + 1e-20) / 8),
        np.log(shade_noise + 1e-8),
        np.log(range_noise + 1e-8),
        np.log(mean(history.amplitude_variance / amplitude) + 1e-3),
        np.log((range_noise + 1e-8) / (shade_noise + 1e-8)),
        patches(history.valid).mean(axis=(-2, -1)),
        patches(history.saturated).mean(axis=(-2, -1)),
        *_quartiles(shading) + mean(reflectance),
        *_quartiles(departures(np.log(distance))) + mean(np.log(distance)),
        *_shape(shade, 1e-2),
        *_shape(relief, 1e-3),
    ]
    return np.stack(features, axis=-1, dtype=np.float32)


def mirror_images(features: Raster) -> list[Raster]:
    """Features as they are, and as they would be with the patch flipped down, across and both.

    Only the odd orders of the last features, the shapes of shade and relief, change: in sign.
    """
    down, across = np.tile(np.indices((LOW_ORDERS, LOW_ORDERS)).reshape(2, -1)[:, 1:], 2)
    orders = np.array([0 * down, down, across, down + across])
    odd = np.pad(orders % 2 > 0, ((0, 0), (features.shape[-1] - len(down), 0)))
    return [np.where(each, -features, features) for each in odd]


def _sum(windows: Raster) -> Raster:
    return np.asarray(np.einsum("...ij->...", windows))


def _quartiles(windows: Raster) -> Raster:
    ordered = np.sort(windows.reshape(*windows.shape[:2], -1))
    return np.moveaxis(ordered[..., np.linspace(0, ordered.shape[2] - 1, 5).astype(int)], -1, 0)


def _plane(distance: Raster, rays: Raster, weights: Raster) -> tuple[Raster, Raster, Raster]:
    """The angle of incidence, the direction in the picture in which it grows, and the height of
    each pixel over the plane. On a plane with normal n, 1 / distance is proportional to n . ray.
    """
    flat = *weights.shape[:2], -1, weights[0, 0].size
    directions = patches(rays.astype(float)).reshape(flat)
    inverse, weight = patches(1 / distance).reshape(flat), weights.reshape(flat)
    weighted = directions * weight
    gram = weighted @ directions.swapaxes(-1, -2) + 1e-9 * np.eye(3)
    normal = np.linalg.solve(gram, weighted @ inverse.swapaxes(-1, -2))
    height = (normal.swapaxes(-1, -2) @ directions - inverse) / inverse**2
    normal, sight = normal[..., 0], directions.mean(axis=-1)
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True) + 1e-12
    cosine = (normal * sight).sum(axis=-1).clip(0.05, 1)
    away = sight * cosine[..., None] - normal
    tilt = np.arctan2(away[..., 1], away[..., 0])
    return np.arccos(cosine), tilt, height.reshape(weights.shape).astype(np.float32)


@cache
def _polynomials(size: int) -> Raster:
    """(PATCH, size): orthogonal, of RMS 1 / size, and rising at the end. Surplus rows are 0."""
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, size), increasing=True))[0].T
    basis *= np.sign(basis[:, -1:]) / np.sqrt(size)
    return np.pad(basis, ((0, PATCH - size), (0, 0))).astype(np.float32)


def _spectrum(windows: Raster) -> Raster:
    """(..., PATCH, PATCH) by polynomial order, down and across. Squares add up to the variance."""
    rows, columns = windows.shape[-2:]
    return _polynomials(rows) @ windows @ _polynomials(columns).T


@cache
def _bands() -> Raster:
    """(band, PATCH, PATCH): curvature, then stripes in two pairs, then mottle, coarse and fine."""
    down, across = np.indices((PATCH, PATCH))
    order, both_ways = down + across, np.minimum(down, across) > 0
    bands = [order == 2]
    for low, high in (2, 4), (5, PATCH):
        stripes = (order >= low) & (order <= high)
        bands += [stripes & (down == 0), stripes & (across == 0)]
    for low, high in (3, 4), (5, 7), (8, 2 * PATCH):
        bands.append(both_ways & (order >= low) & (order <= high))
    return np.array(bands, np.float32)


def _energies(spectrum: Raster) -> Raster:
    """The variance that white noise would need, to put as much into each band."""
    weights = _bands() * PATCH**2 / _bands().sum(axis=(1, 2), keepdims=True)
    return np.tensordot(weights, spectrum**2, ((1, 2), (-2, -1)))


def _levels(energies: Raster, noise: Raster, floor: float) -> Raster:
    """Bands above the noise, on a log scale. Stripes count alike whichever way they run."""
    levels = np.arcsinh((energies - noise) / (floor**2 + noise))
    levels[1:3], levels[3:5] = np.sort(levels[1:3], axis=0), np.sort(levels[3:5], axis=0)
    return np.asarray(levels + np.log(floor**2 + noise))


def _shape(spectrum: Raster, scale: float) -> Raster:
    """The lowest orders with their signs. Near the sensor they show how light spreads in the
    material on its way from the lamp."""
    low = spectrum[..., :LOW_ORDERS, :LOW_ORDERS].reshape(*spectrum.shape[:2], -1)[..., 1:]
    return np.asarray(np.moveaxis(np.arcsinh(low / scale), -1, 0))
