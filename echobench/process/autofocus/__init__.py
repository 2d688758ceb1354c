"""Finds a planar scan's sign convention, range and cable delay from its echoes alone.

A delay turns the phase of each frequency as a whole, so it cannot blur the image of a single
frequency. The sign and the range are those that make such images sharpest. The delay is then the
one that makes the frequencies add up at the brightest pixels of that plane.
"""

import math
from dataclasses import dataclass

import numpy as np

from echobench.errors import InputError
from echobench.process.autofocus.band import Band
from echobench.process.autofocus.planes import Planes
from echobench.process.sar.corrections import corrected
from echobench.process.sar.framing import framed
from echobench.process.sar.profile import MIN_FREQUENCIES
from echobench.process.sar.scan import Complexes, Floats, Scan, in_threads
from echobench.process.sar.settings import Extent, ImageSettings

# Noise, and whatever travels with the antenna, is about as sharp with either sign.
LEAST_CONTRAST = 2.0
# With fewer Fresnel zones in view, the fringes of an edge pass for a focus. One of low contrast
# needs twice as many.
LEAST_ZONES, PLAIN_CONTRAST = 7, 5.0


@dataclass(frozen=True)
class Focus:
    conjugate: bool
    range_m: float
    """The x of the sharpest plane."""
    delay_m: float
    """The range that cables add."""
    delay_s: float
    """The same, as a time there and back."""
    ambiguity_m: float | None
    """Delays this far apart fit equally well. None for a single frequency, which shows no delay."""
    depth_of_focus_m: float
    gain_db: float
    """What taking off the delay adds at the brightest pixels."""
    contrast: float
    """How many times sharper the plane is than with the other sign."""

    def applied(self, scan: Scan, settings: ImageSettings) -> ImageSettings:
        """The settings that image `scan` so. Unless they say otherwise, the mean sweep goes."""
        found: dict[str, object] = {"conjugate": self.conjugate, "delay": self.delay_s}
        if settings.background is None:
            found["background"] = "mean"
        if not settings.range and len(np.unique(scan.frequencies_hz)) < MIN_FREQUENCIES:
            half = self.depth_of_focus_m / 2
            found["range"] = self.range_m - half, self.range_m + half
        settings = settings.model_copy(update=found)
        if settings.range:
            return settings
        return framed(corrected(scan, settings), settings, self.range_m)

    def summary(self) -> list[str]:
        """Lines for people."""
        lines = [
            f"Conjugate: {'yes, the phase grows with delay' if self.conjugate else 'no'}",
            f"Range: {self.range_m:.3f} m (depth of focus {self.depth_of_focus_m:.3f} m)",
        ]
        if not self.ambiguity_m:
            return [*lines, "Delay: a single frequency shows none, and needs none"]
        return [
            *lines,
            f"Delay: {self.delay_m:.3f} m of range ({self.delay_s * 1e9:.3f} ns), "
            f"which gains {self.gain_db:.1f} dB",
            f"Ambiguity: delays {self.ambiguity_m:.2f} m apart fit equally well",
        ]


def autofocus(
    scan: Scan, range: Extent | None = None, y: Extent | None = None, z: Extent | None = None
) -> Focus:
    """The focus of what lies in the region. The mean sweep is taken off first."""
    planes, band = Planes.of(scan, y, z), Band.of(scan)
    scan = corrected(scan, ImageSettings(background="mean"))
    wavenumbers, bands = band.reduced(scan)
    spectra = planes.spectra(bands)
    depth, conjugate, contrast = _sharpest(planes, spectra, wavenumbers, planes.depths(range))
    if not range and planes.zones(depth) < LEAST_ZONES * (1 if contrast > PLAIN_CONTRAST else 2):
        raise InputError(
            f"the scene seems to be at {planes.x + depth:.2g} m, where so small or coarse a scan "
            "cannot tell depth by focus: scan a larger one in finer steps, or give a range"
        )

    delay, gain, period = 0.0, 1.0, 1 / band.spacing if band.spacing else None
    if period:
        power = planes.powers(spectra, wavenumbers, depth)[int(conjugate)]
        echoes = planes.brightest(scan, power, depth, conjugate)
        delay, gain = band.best_delay(echoes, depth, conjugate)
        # No cable is shorter than nothing, but the range may be found a little too long.
        if period - delay < min(planes.depth_of_focus(depth), period / 10):
            delay -= period
    return Focus(
        conjugate, planes.x + depth, delay, 2 * delay / scan.speed, period,
        planes.depth_of_focus(depth), 10 * math.log10(gain), contrast,
    )  # fmt: skip


def _sharpest(
    planes: Planes, spectra: Complexes, wavenumbers: Floats, depths: Floats
) -> tuple[float, bool, float]:
    """The depth, whether conjugated, and how many times sharper it is than with the other sign."""

    def sharpness(depth: float) -> Floats:
        return np.array([_sharpness(p) for p in planes.powers(spectra, wavenumbers, depth)])

    coarse = np.array(in_threads(sharpness, depths))
    other = coarse[:, ::-1]
    chance = LEAST_CONTRAST + 60 / math.sqrt(planes.pixels * len(wavenumbers))
    lead = (coarse - other) * (coarse > chance * other)
    best, sign = map(int, np.unravel_index(lead.argmax(), lead.shape))
    if not lead.any():
        raise InputError(
            f"nothing comes into focus between {planes.x + depths[0]:.3g} and "
            f"{planes.x + depths[-1]:.3g} m: check the positions and the frequencies, or "
            "give a range, or a y and z around one object"
        )
    fine = np.linspace(depths[max(best - 1, 0)], depths[min(best + 1, len(depths) - 1)], 13)
    depth = float(fine[np.array(in_threads(sharpness, fine))[:, sign].argmax()])
    return depth, bool(sign), float(coarse[best, sign] / other[best, sign])


def _sharpness(power: Floats) -> float:
    """The fourth power of the amplitude's slopes: it favours points and the edges of faces."""
    amplitude = np.sqrt(power)
    return float(sum((np.diff(amplitude, axis=axis) ** 4).sum(dtype=float) for axis in (0, 1)))
