"""Rays through flat layers of air and of one dielectric.

A ray is known by the sine of its angle in air, which Snell's law keeps from layer to layer.
"""

from dataclasses import dataclass

import numpy as np

from echobench.simulators.thz.shapes import Array
from echobench.simulators.thz.waves.link import Field

NEWTON_STEPS = 50


@dataclass(frozen=True)
class Rays:
    sine: Array
    """Of the angle in air."""
    cosine: Array
    """Likewise."""
    inside: Field
    """The refractive index times the cosine of the angle in the dielectric."""
    path_m: Field
    """The optical length. Its imaginary part is the loss."""
    spreading: Array
    """The amplitude, which in air alone would be one over the distance."""

    @property
    def reflection(self) -> Field:
        """Fresnel's coefficient from air, with the electric field along the face.

        Its sign is that of the scene's metal, which reflects +1.
        """
        return (self.inside - self.cosine) / (self.inside + self.cosine)


def trace(air_m: Array, dielectric_m: float, across_m: Array, permittivity: complex) -> Rays:
    """The rays that cross these thicknesses while they move `across_m` along the layers."""
    real = permittivity.real
    # As a function of the tangent in air, the way across is concave: Newton cannot overshoot.
    tangent = np.zeros(np.broadcast(air_m, across_m).shape)
    for _ in range(NEWTON_STEPS):
        root = np.sqrt(real + (real - 1) * tangent**2)
        short = across_m - tangent * (air_m + dielectric_m / root)
        if not (short > 1e-10).any():
            break
        tangent += short / (air_m + dielectric_m * real / root**3)
    cosine = 1 / np.sqrt(1 + tangent**2)
    sine = tangent * cosine
    inside = np.sqrt(permittivity - sine**2 + 0j)
    # A tube of rays widens at one rate in its plane of incidence, and at another out of it.
    in_plane = air_m / cosine**3 + dielectric_m * real / (real - sine**2) ** 1.5
    out_of_plane = air_m / cosine + dielectric_m / np.sqrt(real - sine**2)
    path = np.asarray(sine * across_m + cosine * air_m + inside * dielectric_m, complex)
    return Rays(sine, cosine, inside, path, 1 / (cosine * np.sqrt(in_plane * out_of_plane)))
