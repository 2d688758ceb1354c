"""A rig's sign convention and cable delay, from the focus of what a planar scan shows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from echobench.errors import InputError
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Region
from echobench.process.sar.estimate.hypotheses import with_cable
from echobench.process.sar.estimate.reading import Reading
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.imaging import volume_of
from echobench.process.sar.scan import SarScan, pick_rows
from echobench.process.sar.settings import Extent, ImageSettings

SAMPLED_POINTS = 2048


@dataclass(frozen=True)
class Autofocus:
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

    def applied(self, settings: ImageSettings) -> ImageSettings:
        """With this sign and delay. Unless the settings say otherwise, the mean sweep goes."""
        found = {"conjugate": self.conjugate, "delay": self.delay_s}
        return settings.model_copy(update=found | {"background": settings.background or "mean"})

    def summary(self) -> list[str]:
        """Lines for people."""
        lines = [
            f"Conjugate: {'yes, the phase grows with delay' if self.conjugate else 'no'}",
            f"Range: {self.range_m:.3f} m (depth of focus {self.depth_of_focus_m:.3f} m)",
        ]
        if not (self.ambiguity_m or self.delay_m):
            return [*lines, "Delay: these frequencies show none"]
        return [
            *lines,
            f"Delay: {self.delay_m:.3f} m of range ({self.delay_s * 1e9:.3f} ns), "
            f"which gains {self.gain_db:.1f} dB",
            f"Ambiguity: delays {self.ambiguity_m or math.inf:.2f} m apart fit equally well",
        ]


def autofocus(
    scan: SarScan, range: Extent | None = None, y: Extent | None = None, z: Extent | None = None
) -> Autofocus:
    """The focus of what lies in the region."""
    plane = float(scan.middles_m[:, 0].mean())
    distances = (range[0] - plane, range[1] - plane) if range else (0.0, math.inf)
    search = Search(scan, region=Region(distances, y, z))
    if not search.can_focus:
        raise InputError(
            "autofocus needs 16 positions or more in a plane of constant x, over a wavelength "
            "wide, by one antenna or a fixed pair"
        )
    # With no delay, what lies in the region also seems to: it is tried first.
    echoes = filter(None, search.candidates) if range else ()
    parts = (echo.within(*distances, search.band.period) for echo in echoes)
    foci = (search.focus(echo) for echo in [*filter(None, parts), *search.candidates])
    focus = next((each for each in foci if each and each.zones >= thresholds.FEWEST_ZONES), None)
    if not focus:
        where = f" between {range[0]:.3g} and {range[1]:.3g} m" if range else ""
        raise InputError(
            f"nothing comes into focus{where}: that takes something with an outline, and an "
            f"aperture of {thresholds.FEWEST_ZONES:g} Fresnel zones or more"
        )
    plain = Reading(search.band, focus.conjugate, 0.0)
    rivals = search.rivals(None, focus, plain, thresholds.CABLED)
    reading = rivals.winner or with_cable(focus, search.band, focus.distance)
    found = Autofocus(
        conjugate=focus.conjugate,
        range_m=plane + reading.anchor * focus.cosine,
        delay_m=reading.cable,
        delay_s=2 * reading.cable / scan.speed,
        ambiguity_m=search.band.period if math.isfinite(search.band.period) else None,
        depth_of_focus_m=focus.depth_of_focus,
        gain_db=0.0,
        contrast=focus.contrast,
    )
    return replace(found, gain_db=_gain_db(scan, found, y, z)) if reading.cable else found


def _gain_db(scan: SarScan, focus: Autofocus, y: Extent | None, z: Extent | None) -> float:
    """From the plane in focus, as a sample of the points shows it with the delay and without."""
    rows = scan.sample(SAMPLED_POINTS)
    sample = scan.subset(rows, pick_rows(scan.sweeps, rows))
    box = [(float(low), float(high)) for low, high in scan.antenna_box.T]
    plane = ImageSettings(range=(focus.range_m, focus.range_m), y=y or box[1], z=z or box[2])
    settings = focus.applied(plane), replace(focus, delay_s=0.0).applied(plane)
    after, before = (volume_of(sample, each).amplitude.astype(float) ** 2 for each in settings)
    bright = after >= after.max() / 2
    return 10 * float(np.log10(after[bright].sum() / max(before[bright].sum(), 1e-30)))
