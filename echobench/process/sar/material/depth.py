"""The default volume behind a surface: down to the back face, or else to the deepest echo."""

import math

import numpy as np

from echobench.errors import InputError
from echobench.process.sar import thresholds
from echobench.process.sar.corrections import corrected
from echobench.process.sar.estimate import MARGIN, Estimate
from echobench.process.sar.estimate.profile import Band, Profile
from echobench.process.sar.estimate.reading import NoEcho, Reading, mm
from echobench.process.sar.estimate.slabs import Located
from echobench.process.sar.framing import choose_grid
from echobench.process.sar.material.layers import from_surface
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings


def down_to_back_face(scan: SarScan, settings: ImageSettings) -> Estimate:
    """The settings with a range. They must have the surface, the sign and the delay."""
    surface, band = Surface.of(settings), Band.of(scan)
    assert surface
    distance = float(surface.echo_ranges(scan).mean())
    if not band.has_profile or distance < band.lobe / 2:
        raise InputError("this band cannot show how deep the material is: give a range")
    level = from_surface(
        corrected(scan, settings.model_copy(update={"background": "none"})), surface
    )
    plain = Reading(band, conjugate=False, cable=0.0)

    def is_antennas(behind: float) -> bool:
        return plain.first(distance + behind) < (settings.antenna_reach or 0.0)

    # The ranges of these echoes are optical, and counted from the surface.
    echoes = [
        Located(e, plain.unwrapped(e.range, 0), False) for e in Profile.of(level, band).echoes
    ]
    echoes = [each for each in echoes if each.range > -band.lobe and not each.echo.room]
    echoes = [each for each in echoes if each.range < band.lobe or not is_antennas(each.range)]
    if not echoes:
        raise NoEcho
    faintest = thresholds.DYNAMIC_RANGE * max(each.echo.level for each in echoes)
    flat = [each for each in echoes if each.echo.flat and each.echo.level > faintest]
    layers = _without_ringing([each for each in flat if each.range > band.lobe / 2], band)
    changing = [each for each in echoes if not each.echo.flat] or flat
    faintest = thresholds.DYNAMIC_RANGE * max(each.echo.level for each in changing)
    changing = [each for each in changing if each.echo.level > faintest]
    if layers:
        deepest, end = layers[-1].range, "the last flat echo"
    else:
        deepest, end = max(each.stretch(faintest)[1] for each in changing), "the last echo"

    depth, margin = max(deepest, 0) / surface.index, MARGIN * band.cell
    filled = _framed(
        scan, settings, surface, -min(margin, distance / 2), depth + margin / surface.index
    )
    assert filled.range
    near, far = map(mm, filled.range)
    said = [f"Range: {near} to {far}, from the surface to {end}, which is {mm(depth)} deep."]
    beyond = [each for each in changing if each.range > deepest + margin]
    strongest = max(changing, key=lambda each: each.echo.level)
    if strongest in beyond:
        said.append(
            f"An echo from {mm(strongest.range / surface.index)} deep is left out, as it lies "
            "behind that. If the material reaches so far, give a range."
        )
    return Estimate(filled, tuple(said))


def _without_ringing(layers: list[Located], band: Band) -> list[Located]:
    """Nearest first, less the echoes that have gone to and fro between the surface and a layer."""

    def repeats(echo: Located, earlier: Located) -> bool:
        trips = round(echo.range / earlier.range)
        on_time = abs(echo.range - trips * earlier.range) < band.cell / 2
        return trips > 1 and on_time and echo.echo.level < earlier.echo.level / 2

    own = [each for each in layers if not any(repeats(each, other) for other in layers)]
    return sorted(own, key=lambda each: each.range)


def _framed(
    scan: SarScan, settings: ImageSettings, surface: Surface, first: float, last: float
) -> ImageSettings:
    """With planes that hold these depths everywhere across, at whole pitches from the surface."""
    y, z = np.meshgrid(settings.y or scan.antenna_box[:, 1], settings.z or scan.antenna_box[:, 2])
    near, far = float(surface.x_at(first, y, z).min()), float(surface.x_at(last, y, z).max())
    pitch = choose_grid(scan, settings.model_copy(update={"range": (near, far)})).range_pitch
    assert pitch
    near = surface.x_m + pitch * math.ceil((near - surface.x_m) / pitch)
    far = surface.x_m + pitch * math.ceil((far - surface.x_m) / pitch)
    return settings.model_copy(update={"range": (near, far), "range_pitch": pitch, "slabs": None})
