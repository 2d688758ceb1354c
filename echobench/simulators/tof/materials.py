"""Materials at 850 nm, as ranges from which each specimen is drawn.

The ranges are plausible, not measured. They overlap, as those of real materials do.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Raster = NDArray[np.float32]
WAVES = 32


class Surface(NamedTuple):
    albedo: float
    """Diffuse reflectance."""
    gloss: float
    """Specular reflectance."""
    roughness: float
    """RMS slope of the facets that are too small to see."""
    scattering_mm: float
    """The mean extra path of diffuse light under the surface."""
    mottle: float
    """RMS variation of the reflectance, relative."""
    grain_mm: float
    """Its correlation length, across the grain."""
    stretch: float
    """How many times longer it is along the grain."""
    relief_mm: float
    """RMS height of warps and folds."""
    transmission: float


def _between(*ranges: tuple[float, float], transmission: tuple[float, float] = (0, 0)) -> Raster:
    return np.array([*ranges, transmission], np.float32).T


# fmt: off
RANGES = {
    #                         albedo        gloss        roughness     scattering
    #                         mottle        grain        stretch       relief
    "iron":         _between((0.10, 0.30), (0.15, 0.40), (0.20, 0.40), (0, 0),
                             (0.08, 0.22), (10, 30),     (1, 1.5),     (0.1, 0.5)),
    "fir":          _between((0.65, 0.85), (0.01, 0.03), (0.35, 0.60), (1, 3),
                             (0.06, 0.14), (4, 10),      (5, 12),      (0.3, 1.0)),
    "plywood":      _between((0.50, 0.72), (0.02, 0.05), (0.20, 0.35), (0.5, 2),
                             (0.03, 0.09), (7, 18),      (3, 8),       (0.1, 0.4)),
    "plastic":      _between((0.35, 0.85), (0.04, 0.06), (0.06, 0.16), (3, 12),
                             (0.00, 0.015), (20, 50),    (1, 1.5),     (0.05, 0.3)),
    "polystyrene":  _between((0.78, 0.95), (0.01, 0.03), (0.30, 0.50), (8, 25),
                             (0.03, 0.07), (2, 4),       (1, 1),       (0.2, 0.7)),
    "reflective":   _between((0.01, 0.05), (0.70, 0.95), (0.01, 0.04), (0, 0),
                             (0.02, 0.10), (5, 30),      (1, 2),       (0.02, 0.2)),
    "white-fabric": _between((0.55, 0.85), (0.00, 0.01), (0.60, 0.90), (1, 5),
                             (0.01, 0.04), (2, 5),       (1, 2),       (1.0, 4.0)),
    "dark-fabric":  _between((0.03, 0.15), (0.00, 0.01), (0.60, 0.90), (0.2, 1),
                             (0.02, 0.06), (2, 5),       (1, 2),       (1.0, 4.0)),
    "aluminium":    _between((0.08, 0.25), (0.50, 0.80), (0.12, 0.28), (0, 0),
                             (0.03, 0.10), (2, 5),       (8, 20),      (0.05, 0.3)),
    "glass":        _between((0.003, 0.02), (0.07, 0.09), (0.005, 0.02), (0, 0),
                             (0.02, 0.10), (5, 30),      (1, 2),       (0.0, 0.05),
                             transmission=(0.80, 0.90)),
    "wall":         _between((0.55, 0.85), (0.00, 0.02), (0.40, 0.70), (0.2, 1),
                             (0.005, 0.02), (10, 50),    (1, 1.5),     (0.1, 0.5)),
    "checkerboard": _between((0.85, 0.85), (0, 0),       (0.3, 0.3),   (0, 0),
                             (0, 0),       (10, 10),     (1, 1),       (0, 0)),
}
# fmt: on
FOLD_MM = 30, 70


@dataclass(frozen=True)
class Pattern:
    """A random field of unit variance: a sum of plane waves, so it has no edge and no grid."""

    wavenumbers: Raster
    """(2, waves), in rad/m."""
    phases: Raster

    @classmethod
    def draw(cls, random: np.random.Generator, across_m: float, stretch: float) -> "Pattern":
        wavenumbers = random.normal(size=(2, WAVES)) / [[across_m], [across_m * stretch]]
        # The grain runs along one edge of the panel or the other.
        wavenumbers = random.permutation(wavenumbers)
        phases = random.uniform(0, 2 * np.pi, WAVES)
        return cls(wavenumbers.astype(np.float32), phases.astype(np.float32))

    def at(self, places: Raster, blur_m: Raster) -> Raster:
        """At (n, 2) places, averaged over a Gaussian spot of (n, 2) widths."""
        weights = np.exp(-0.5 * blur_m**2 @ self.wavenumbers**2)
        waves = np.cos(places @ self.wavenumbers + self.phases)
        values: Raster = (weights * waves).sum(axis=1) * np.float32(np.sqrt(2 / WAVES))
        return values

    def slopes(self, places: Raster) -> Raster:
        waves = np.sin(places @ self.wavenumbers + self.phases)
        slopes: Raster = waves @ self.wavenumbers.T * np.float32(-np.sqrt(2 / WAVES))
        return slopes


class Specimen(NamedTuple):
    surface: Surface
    mottle: Pattern
    relief: Pattern


def specimen(material: str, number: int) -> Specimen:
    random = np.random.default_rng([zlib.crc32(material.encode()), number])
    surface = Surface(*random.uniform(RANGES[material][0], RANGES[material][1]).tolist())
    mottle = Pattern.draw(random, surface.grain_mm / 1000, surface.stretch)
    return Specimen(surface, mottle, Pattern.draw(random, random.uniform(*FOLD_MM) / 1000, 1.5))
