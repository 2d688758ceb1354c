"""Flaws in the volume of a material, whose faces have been taken out."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, signal

from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.outline import Outline, pictured, rough_outline
from echobench.process.numerics import Floats

# Over the median amplitude of the volume.
CERTAIN = 6
# A flaw reaches as far as this share of its peak. Its sidelobes stay well under it.
EDGE = 0.5
FAINTEST = 10 ** (-26 / 20)


def find_flaws(view: SearchVolume) -> list[Outline]:
    """Peaks that are neither noise, nor what is left of a face, nor a stronger flaw's sidelobes.

    A flaw casts a shadow on the back face, so of peaks in a line the nearest is the flaw.
    """
    if view.slabs:
        return [flaw for slab in view.slabs for flaw in find_flaws(slab)]
    amplitude, front = view.amplitude, view.amplitude.max(axis=0)
    noise = max(float(np.median(amplitude)), 1e-30)
    floor = np.full(front.shape, max(CERTAIN * noise, FAINTEST * front.max(), view.least_flaw))
    peaks = np.argwhere((front == ndimage.maximum_filter(front, 3)) & (front > floor))
    found = []
    for peak in sorted(map(tuple, peaks), key=lambda peak: -front[peak]):
        if front[peak] <= floor[peak]:
            continue
        labels, _ = ndimage.label(front >= EDGE * front[peak], np.ones((3, 3)))
        own = (labels == labels[peak]) & (front > floor / 2)
        floor = np.maximum(floor, front[peak] * _sidelobes(view, own))
        rows, columns = np.nonzero(own)
        x = _nearest_peak(view.x_m, amplitude[:, own].mean(axis=1, dtype=float))
        points = np.column_stack([np.full(len(rows), x), view.y_m[rows], view.z_m[columns]])
        if view.surface and view.surface.depth(points).mean() < view.resolution_m[0] / 2:
            continue  # an edge of the sample, or a mark on it
        face = rough_outline(points, view.pitch_m[0])
        face = replace(face, sides_m=face.sides_m + view.pitch_m[1:], thickness_m=view.pitch_m[0])
        found.append(pictured(view, np.full(len(view.x_m), noise), face))
    return found


def _sidelobes(view: SearchVolume, own: np.ndarray) -> Floats:
    """A bound on what a flaw of unit amplitude adds to each pixel: twice the envelope of a sinc."""
    cells = ndimage.distance_transform_edt(~own, view.pitch_m[1:] / view.resolution_m[1:])
    return np.asarray(2 / np.maximum(np.pi * cells, 1))


def _nearest_peak(x_m: Floats, amplitudes: Floats) -> float:
    """The x of the first strong peak, between the planes."""
    peak = signal.find_peaks(np.pad(amplitudes, 1), 0.4 * amplitudes.max())[0][0] - 1
    if peak in (0, len(x_m) - 1):
        return float(x_m[peak])
    before, top, after = amplitudes[peak - 1 : peak + 2]
    shift = (before - after) / (2 * (before - 2 * top + after) - 1e-30)
    return float(x_m[peak] + shift * (x_m[peak + 1] - x_m[peak]))
