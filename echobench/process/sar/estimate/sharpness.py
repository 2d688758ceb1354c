"""The focus of any scene, from where its image is sharpest. It takes a few Fresnel zones.

An image is sharp if its energy lies in few voxels: its mean amplitude is low beside its RMS. Unlike
a higher moment, that has no false peak where the Fresnel zones of a smooth plate add up.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft, ndimage

from echobench.process.numerics import Complexes, Floats, phasor
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus, Region
from echobench.process.sar.estimate.patch import Patch
from echobench.process.sar.scan import in_threads
from echobench.process.sar.settings import Extent

Refocus = Callable[[float], Complexes]
"""Gives the (wavenumber, y, z) field at a distance, which is negative for the other sign. Each
echo keeps its apparent range."""

MOST_DIRECTIONS = 64


def by_sharpness(patch: Patch, region: Region) -> Focus | None:
    """None unless some distance is clearly sharper with one sign than with the other."""
    depths = patch.depths(region.distances[1])
    depths = depths[np.searchsorted(depths, region.distances[0]).clip(min=1) - 1 :]
    # The first puts a rough face a little too near, and the second a smooth one too far.
    if region.y or region.z:
        refocusers = [_cropped(by_plane_waves(patch), patch.cells_within(region.y, region.z))]
    elif patch.fill < thresholds.THIN:
        refocusers = [by_directions(patch)]
        depths = depths[patch.zones(1.0) / depths < 2 * MOST_DIRECTIONS]
    else:
        refocusers = [by_plane_waves(patch), by_directions(patch)]
    if len(depths) < 3:
        return None

    # In a region, the blur of what lies outside would swamp the mean amplitude.
    sharpness = _peakedness if region.y or region.z else _sharpness

    def leads(depth: float) -> list[float]:
        # The aperture's gaps and edges, and whatever travels with the antenna, are as sharp with
        # one sign as with the other. So it is the lead of the usual sign that counts.
        return [sharpness(each(depth)) - sharpness(each(-depth)) for each in refocusers]

    tried = _thinned(depths)
    curves = np.array(in_threads(leads, tried))
    least = max(thresholds.CLEAR_LEAD * _chance(patch), thresholds.LEAST_LEAD * patch.fill)
    own = np.abs(curves[:, 0])
    wide = patch.zones(tried[own.argmax()]) > thresholds.MANY_ZONES
    if wide and not patch.sparse and own.max() > least:
        # One sphere cannot flatten a wide scene, and plane waves need no help there.
        refocusers, curves = refocusers[:1], curves[:, :1]
    strength = np.abs(curves.sum(axis=1))
    if tried[-1] > region.distances[1] - patch.depth_of_focus(tried[-1]):
        # A lead that still rises at the region's end belongs to something behind it.
        falls = np.flatnonzero(np.diff(strength) < 0)
        strength[falls.max(initial=-1) + 1 :] = 0
    best = int(strength.argmax())
    if best == 0 or abs(curves[best].mean()) < least:
        return None
    sign = float(np.sign(curves[best].sum()))
    lead = sign * curves.sum(axis=1)
    distance = float(tried[best])
    # Halve the steps beside the peak until they are a small part of the depth of focus.
    while True:
        best = int(np.searchsorted(tried, distance))
        beside = tried[max(best - 1, 0) : best + 2]
        if np.diff(beside).max() < patch.depth_of_focus(distance) / 8:
            break
        halves = (beside[1:] + beside[:-1]) / 2
        added = sign * np.sum(in_threads(leads, halves), axis=1)
        if added.max() > lead[best]:
            distance = float(halves[added.argmax()])
        tried, order = np.unique(np.append(tried, halves), return_index=True)
        lead = np.append(lead, added)[order]
    # What is left of a flat echo may be brighter than what focuses, but is so with either sign.
    focused, blurred = (
        refocusers[0](each * distance).reshape(len(patch.spatial_frequencies), -1)
        for each in (sign, -sign)
    )
    return Focus(
        conjugate=sign < 0,
        distance=distance,
        span=_around_peak(tried, lead, best, thresholds.IN_FOCUS),
        wide_span=_around_peak(tried, lead, best, thresholds.NEARLY_IN_FOCUS),
        # Focusing gathers an echo's tail at its nearest range.
        range=patch.strongest_range(focused, -sign / 5, blurred),
        zones=patch.zones(distance),
        contrast=math.exp(lead[best] / len(refocusers)),
        significance=max(min(sign * each for each in leads(distance)), 0) / _chance(patch),
        depth_of_focus=patch.depth_of_focus(distance),
    )


def _sharpness(field: Complexes) -> float:
    """A log. Only contrast within a plane counts, as a scan's gaps spread noise over each."""
    amplitude = np.abs(fft.ifft(field, axis=0, overwrite_x=True)).reshape(len(field), -1)
    rms = np.sqrt(np.einsum("ij,ij->i", amplitude, amplitude) / amplitude.shape[1]) + 1e-15
    return -2 * math.log((rms @ amplitude.mean(axis=1) + 1e-30) / (rms @ rms))


def _peakedness(field: Complexes) -> float:
    """The log of the fourth moment."""
    return math.log(np.mean(np.abs(fft.ifft(field, axis=0)).astype(float) ** 4) + 1e-300)


def by_plane_waves(patch: Patch) -> Refocus:
    """Carries each plane wave back. It is exact at any angle, but needs a grid with few gaps."""
    shape = tuple(fft.next_fast_len(n + n // 4) for n in patch.shape)
    k = patch.spatial_frequencies[:, None, None]
    ky, kz = (fft.fftfreq(n, step or 1) for n, step in zip(shape, patch.steps, strict=True))
    lateral = ky[:, None] ** 2 + kz**2
    waves = fft.fft2(patch.gridded(_tapered(patch), shape)) * (lateral < k**2)
    lag = (np.sqrt((k**2 - lateral).clip(0)) - k).astype(np.float32)

    def refocus(distance: float) -> Complexes:
        carried = waves * phasor(lag * np.float32(distance), np.complex64)
        return np.asarray(fft.ifft2(carried, overwrite_x=True))

    return refocus


def by_directions(patch: Patch) -> Refocus:
    """Flattens a sphere's wavefront, as a lens does, and forms a fan of directions.

    Gaps then add the same noise at every distance.
    """
    k, values = patch.spatial_frequencies, _tapered(patch)
    values = _range_normalised(values) if patch.sparse else values
    fans = []
    for size, step in zip(patch.shape, patch.steps, strict=True):
        count = min(size, MOST_DIRECTIONS)
        sines = (np.arange(count) - count // 2) / (size * k.mean())
        cells = np.arange(size) - (size - 1) / 2
        fans.append(phasor(k[:, None, None] * np.outer(sines, cells * bool(step)), np.complex64))

    def refocus(distance: float) -> Complexes:
        flattened = values * phasor(np.outer(k, patch.detours(1 / distance)), np.complex64)
        return np.asarray(fans[0] @ patch.gridded(flattened, patch.shape) @ fans[1].mT)

    return refocus


def _cropped(refocus: Refocus, cells: tuple[slice, slice]) -> Refocus:
    return lambda distance: refocus(distance)[:, *cells]


def _tapered(patch: Patch) -> Complexes:
    """The (wavenumber, point) values under Tukey's window, which is flat in its middle half."""
    inward = 1 - np.abs(
        np.linspace(-1, 1, len(patch.spatial_frequencies) + 2, dtype=np.float32)[1:-1]
    )
    return np.asarray((patch.values * np.sin(np.pi * inward.clip(max=0.5)) ** 2).T)


def _range_normalised(values: Complexes) -> Complexes:
    """Each range profile over its own local amplitude, so that no glint drowns the rest."""
    if len(values) == 1:
        return values
    profiles = fft.ifft(values, axis=0)
    power = ndimage.gaussian_filter1d(np.abs(profiles) ** 2, 1.5, axis=0, mode="wrap")
    return np.asarray(fft.fft(profiles / np.sqrt(power + 1e-4 * power.mean() + 1e-30), axis=0))


def _chance(patch: Patch) -> float:
    """The lead that noise gives. It falls as the root of the number of independent values."""
    power = np.abs(fft.ifft(_tapered(patch), axis=0)).astype(float) ** 2
    by_range = power.sum(axis=1)
    return 1 / math.sqrt(len(patch.cells) * by_range.sum() ** 2 / ((by_range**2).sum() or 1) or 1)


def _thinned(depths: Floats) -> Floats:
    """A lead falls off slowly, so every other depth finds it, or steps of a quarter."""
    kept = [depths[0]]
    for depth in depths[2::2]:
        if depth > 1.25 * kept[-1]:
            kept.append(depth)
    return np.unique([*kept, depths[-1]])


def _around_peak(distances: Floats, lead: Floats, peak: int, share: float) -> Extent:
    """Where the lead has fallen to that share of its peak, to either side."""
    places = np.arange(20 * len(lead) - 19) / 20
    dense, curve = (np.interp(places, range(len(lead)), each) for each in (distances, lead))
    labels, _ = ndimage.label(curve >= share * lead[peak])
    inside = dense[labels == labels[20 * peak]]
    # Beyond the last distance, the lead falls with the curvature.
    return float(inside[0]), float(inside[-1] / (share**2 if inside[-1] == dense[-1] else 1))
