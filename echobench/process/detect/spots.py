"""Objects in a volume of one frequency or a few, where only focus tells the depth."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from echobench.process.detect.growing import SearchVolume
from echobench.process.detect.outline import Outline, pictured, rough_outline

# Over the median amplitude of a plane. Noise passes it in one resolution cell of 2 ** 4.5 ** 2.
CERTAIN = 4.5
# An object reaches as far as this share of its peak.
EDGE = 0.55
# Sidelobes and blurred images of the strongest object stay under this share of it.
FAINTEST = 0.25


def find_spots(view: SearchVolume) -> list[Outline]:
    """Peaks over the noise, strongest first, each with all that hangs together with it.

    An object hides what is straight behind it, as its blurred image fills that line.
    """
    if view.slabs:
        return [spot for slab in view.slabs for spot in find_spots(slab)]
    amplitude = view.amplitude
    noise = np.maximum(np.median(amplitude, axis=(1, 2)), 1e-4 * amplitude.max() + 1e-30)
    contrast = amplitude / noise[:, None, None]
    best, planes = contrast.max(axis=0), contrast.argmax(axis=0)
    peaks = (best == ndimage.maximum_filter(best, 3)) & (best > max(CERTAIN, FAINTEST * best.max()))
    claimed, found = np.zeros(best.shape, bool), []
    for peak in sorted(map(tuple, np.argwhere(peaks)), key=lambda peak: -best[peak]):
        if claimed[peak]:
            continue
        labels, _ = ndimage.label(contrast[planes[peak]] >= EDGE * best[peak], np.ones((3, 3)))
        own = labels == labels[peak]
        fringe = (own & claimed).any()
        claimed |= ndimage.binary_dilation(own, np.ones((3, 3)))
        if fringe:
            continue
        rows, columns = np.nonzero(own)
        # Focus gathers the energy that a wrong depth spreads out.
        power = contrast[:, ndimage.binary_dilation(own, iterations=4)].astype(float) ** 2
        sharpness = (power**2).sum(axis=1) / power.sum(axis=1) ** 2
        brightness = contrast[:, own].mean(axis=1)
        focused = np.flatnonzero(brightness >= 0.7 * brightness[planes[peak]])
        x = view.x_m[focused[sharpness[focused].argmax()]]
        points = np.column_stack([np.full(len(rows), x), view.y_m[rows], view.z_m[columns]])
        face = rough_outline(points, view.pitch_m[0])
        face = replace(face, sides_m=face.sides_m + view.pitch_m[1:], thickness_m=view.pitch_m[0])
        found.append(pictured(view, noise.astype(float), face))
    return found
