"""Settles what the settings leave open, for a scan of a material or of things in air."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from echobench.errors import InputError
from echobench.process.sar import thresholds
from echobench.process.sar.corrections import corrected
from echobench.process.sar.estimate import Estimate, estimate
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.profile import Band
from echobench.process.sar.estimate.reading import Reading, mm
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.material.depth import down_to_back_face
from echobench.process.sar.material.faces import STEEPEST_FOUND, Face, find_faces
from echobench.process.sar.material.layers import without_layers
from echobench.process.sar.material.surface import Surface, require_antennas_in_air
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings

# An echo is the stated surface's if it lies within so many range cells, and this share of the way.
NEAR_CELLS, NEAR_SHARE = 2, 0.03
# The other sign is taken if the surface echoes this many times as strongly with it.
OTHER_SIGN_ODDS = 2
# A greater permittivity is no dielectric's: it stands for the speed of sound.
DENSEST = 100
BEHIND_AIR = 'For a material behind air, give its surface too, as an x or as "auto"'
SIGN_BY_FLAWS = "Sign: the opposite of the usual one, with which the flaws come into focus."


def settle(scan: SarScan, settings: ImageSettings) -> Estimate:
    """As `estimate`, with the surface and its tilt filled in too. `scan` is as measured."""
    if settings.surface is None:
        if settings.surface_tilt or settings.remove_surface:
            name = "surface_tilt" if settings.surface_tilt else "remove_surface"
            raise InputError(f'{name} needs a surface: give its x, or "auto"')
        may_be_behind_air = 1 < scan.permittivity <= DENSEST
        return _in_medium(scan, settings) if may_be_behind_air else estimate(scan, settings)
    found = with_surface(scan, settings)
    filled = found.settings.model_copy(update={"background": settings.background or "none"})
    if settings.range:
        return replace(found, settings=filled)
    framed = down_to_back_face(scan, filled)
    return Estimate(framed.settings, found.evidence + framed.evidence)


def with_surface(scan: SarScan, settings: ImageSettings) -> Estimate:
    """Settings that have a surface, with its x and its tilt, the sign and the delay filled in."""
    find = _with_found_surface if settings.surface == "auto" else _with_stated_surface
    return find(scan, settings)


def _in_medium(scan: SarScan, settings: ImageSettings) -> Estimate:
    """A permittivity with no surface. If there is air after all, a false delay could hide that."""
    whole = f"a permittivity of {settings.permittivity:g} all the way from the antenna"
    try:
        found = estimate(scan, settings)
    except InputError as error:
        error.args = (f"{error}. This takes {whole}. {BEHIND_AIR}",)
        raise
    if settings.delay is None and found.settings.delay and _fits_air(scan, settings):
        raise InputError(
            f"the echoes focus as if the antenna stood in air, and do not fit {whole}. "
            f"{BEHIND_AIR}. If the medium does reach the antenna, state the delay"
        )
    said = (f"Medium: {whole}. {BEHIND_AIR}.",) if found.evidence else ()
    return replace(found, evidence=found.evidence + said)


def _fits_air(scan: SarScan, settings: ImageSettings) -> bool:
    """Whether, in air, an echo comes into focus with no delay."""
    in_air = replace(scan, permittivity=1.0)
    search = Search(in_air)
    try:
        return any(map(search.focus, search.candidates)) and not _as_if_air(in_air, settings).delay
    except InputError:
        return False


def _as_if_air(scan: SarScan, settings: ImageSettings) -> ImageSettings:
    air = {"permittivity": 1.0, "surface": None, "background": "none"}
    return estimate(scan, settings.model_copy(update=air)).settings


def _resolves(scan: SarScan, distance_m: float) -> bool:
    """Whether the band can part an echo from that far from the antenna's own."""
    band = Band.of(scan)
    return band.has_profile and band.lobe / 2 < distance_m


def _faces(scan: SarScan, settings: ImageSettings, near_m: float, far_m: float) -> list[Face]:
    """Those beyond the antenna's reach, with the sign and the delay of `settings`."""
    nearest = min(scan.wavelength, Band.of(scan).cell)
    first = scan.antenna_box[1, 0] + max(settings.antenna_reach or 0.0, nearest)
    return find_faces(_read(scan, settings), max(near_m, first), far_m) if far_m > first else []


def _read(scan: SarScan, settings: ImageSettings) -> SarScan:
    return corrected(scan, settings.model_copy(update={"background": "none"}))


def _x_ahead(scan: SarScan, surface: Surface) -> float:
    """Its x opposite the middle of the aperture."""
    return float(surface.x_at(0.0, *scan.antenna_box[:, 1:].mean(axis=0)))


def _is_crowded(scan: SarScan, face: Face, faces: list[Face]) -> bool:
    """Whether another lies so near that the two echoes overlap."""
    x, lobe = _x_ahead(scan, face.surface), Band.of(scan).lobe / 2
    others = (abs(_x_ahead(scan, each.surface) - x) for each in faces if each is not face)
    return face.preceded or any(apart < lobe for apart in others)


def _places(scan: SarScan, faces: list[Face]) -> str:
    return ", ".join(mm(_x_ahead(scan, face.surface)) for face in faces)


def _tilt(surface: Surface) -> str:
    about_y, about_z = (f"{math.degrees(angle):z.2f} deg" for angle in surface.tilt_rad)
    return (
        f"tilted by {about_y} about y and {about_z} about z" if any(surface.tilt_rad) else "level"
    )


def _filled(settings: ImageSettings, surface: Surface, *evidence: str) -> Estimate:
    update = {"surface": surface.x_m, "surface_tilt": surface.tilt_rad}
    return Estimate(settings.model_copy(update=update), evidence)


def _with_stated_surface(scan: SarScan, settings: ImageSettings) -> Estimate:
    """Its x is taken as it is. Its echo shows the tilt, and tests the sign and the delay."""
    stated = Surface.of(settings)
    assert stated
    require_antennas_in_air(scan, stated)
    x, plane = _x_ahead(scan, stated), float(scan.antenna_box[1, 0])
    signs = [False, True] if settings.conjugate is None else [settings.conjugate]
    plain = [
        settings.model_copy(update={"conjugate": sign, "delay": settings.delay or 0.0})
        for sign in signs
    ]
    if (settings.surface_tilt and len(signs) == 1) or not _resolves(scan, x - plane):
        taken = f"Surface: taken to be {_tilt(stated)}, as this band cannot show its echo."
        return _filled(plain[0], stated, *[taken] * (not settings.surface_tilt))

    band = Band.of(scan)
    slack = NEAR_CELLS * band.cell + NEAR_SHARE * (x - plane)
    heard = []
    for reading in plain:
        # The stronger echoes around are in view, so that no sidelobe of theirs passes for a face.
        around = _faces(scan, reading, x - 2 * slack - band.lobe, x + 2 * slack + band.lobe)
        face = min(around, key=lambda each: abs(_x_ahead(scan, each.surface) - x), default=None)
        if face and min(abs(_x_ahead(scan, face.surface) - x), abs(face.surface.x_m - x)) < slack:
            # An echo that is not parted from its neighbour does not show its own place.
            doubt = band.cell * (1 if _is_crowded(scan, face, around) else 1 / 4)
            # With the wrong sign, some faint echo from elsewhere may fall here by chance.
            level = face.amplitude / (OTHER_SIGN_ODDS if reading.conjugate else 1)
            heard.append((level, _heard(scan, reading, stated, face.surface, doubt)))
    if heard:
        return max(heard, key=lambda each: each[0])[1]

    reading = plain[-1] if _focuses_conjugated(scan) else plain[0]
    others = _faces(scan, reading, plane, plane + band.span - band.cell)
    if others and not settings.surface_tilt:
        raise InputError(
            f"no flat echo comes from the surface at {mm(x)}, but from {_places(scan, others)}: "
            'correct the surface or the delay, or give the surface as "auto". To take it as it '
            "is, state its tilt"
        )
    unheard = (
        f"Surface: no flat echo comes from it, so it is taken to be {_tilt(stated)}. "
        f"A tilt of over {math.degrees(STEEPEST_FOUND):.0f} deg must be stated."
    )
    return _filled(reading, stated, unheard)


def _focuses_conjugated(scan: SarScan) -> bool:
    search = Search(scan)
    foci = (search.focus(echo) for echo in search.candidates)
    clear = (focus for focus in foci if focus and focus.zones >= thresholds.FEWEST_ZONES)
    return next((focus.conjugate for focus in clear), False)


def _heard(
    scan: SarScan, settings: ImageSettings, stated: Surface, echo: Surface, doubt_m: float
) -> Estimate:
    surface = stated
    if not settings.surface_tilt:
        # Whoever knew no tilt has measured the x at y = z = 0, or in the middle of the aperture.
        tilted = replace(stated, tilt_rad=echo.tilt_rad)
        in_middle = replace(tilted, x_m=2 * stated.x_m - _x_ahead(scan, tilted))
        surface = min(tilted, in_middle, key=lambda each: abs(each.x_m - echo.x_m))
    said = [f"Surface: its echo comes from x = {echo.x_m * 1e3:.2f} mm, and is {_tilt(echo)}."]
    if abs(miss := echo.x_m - surface.x_m) > doubt_m:
        said.append(
            f"That is {mm(abs(miss))} {'behind' if miss > 0 else 'in front of'} the stated "
            'surface, from which depths are counted. To count from the echo, give it as "auto".'
        )
    if settings.conjugate:
        said.append("Sign: the opposite of the usual one, with which the surface echoes there.")
    return _filled(settings, surface, *said)


def _with_found_surface(scan: SarScan, settings: ImageSettings) -> Estimate:
    """The nearest flat echo that is not the antenna's own."""
    band, plane = Band.of(scan), float(scan.antenna_box[1, 0])
    if not (scan.faces_scene and band.has_profile):
        raise InputError(
            "to find a surface takes a scan in a plane, with at least "
            f"{thresholds.FEWEST_FREQUENCIES} frequencies: state its x"
        )
    air = _as_if_air(scan, settings)
    assert air.range
    read = settings.model_copy(update={"conjugate": air.conjugate, "delay": air.delay})
    near, far = air.range[0] - band.lobe, air.range[1] + band.lobe
    if not settings.range and far - plane < band.span - band.lobe:
        # That range leaves out what is too near to focus, which a surface may well be.
        near = plane
    faces = _faces(scan, read, near, far)
    if settings.range and not faces:
        # The stated range may begin inside the material.
        faces = _faces(scan, read, far - band.span, far)
    faces = [each for each in faces if _resolves(scan, _x_ahead(scan, each.surface) - plane)]
    if not faces:
        raise InputError("no flat echo shows where the surface is: state its x")
    if settings.conjugate is None and not air.conjugate:
        # A face shows no sign, and may have outshone the flaws that do.
        flaws = without_layers(_read(scan, read), faces[0].surface)
        if _focuses_conjugated(flaws):
            found = _with_found_surface(scan, settings.model_copy(update={"conjugate": True}))
            return replace(found, evidence=(*found.evidence, SIGN_BY_FLAWS))
    in_range = settings.range and settings.range[0] <= _x_ahead(scan, faces[0].surface)
    if len(faces) > 1 and settings.antenna_reach is None and not in_range:
        faces = _behind_antenna(scan, read, faces)
    if _is_crowded(scan, faces[0], faces):
        raise InputError(
            f"this band cannot part the flat echoes near {_places(scan, faces[:1])}, as of a thin "
            "slab's two faces: state the surface's x"
        )
    echo = faces[0].surface
    if air.delay and settings.delay is None:
        delay = _delay_through(scan, read, echo)
        # The face moves along the line of sight, which is its normal.
        moved = (air.delay - delay) * scan.speed / 2 / math.prod(map(math.cos, echo.tilt_rad))
        echo, read = replace(echo, x_m=echo.x_m + moved), read.model_copy(update={"delay": delay})
    surface = Surface(echo.x_m, settings.permittivity, settings.surface_tilt or echo.tilt_rad)
    said = f"Surface: at x = {echo.x_m * 1e3:.2f} mm by its echo, which is {_tilt(echo)}."
    if read.delay and settings.delay is None:
        said += f" That is with a delay of {read.delay * 1e9:.3f} ns, which the focus shows."
    return _filled(read, surface, said)


def _behind_antenna(scan: SarScan, settings: ImageSettings, faces: list[Face]) -> list[Face]:
    """Without the first flat echoes, if a tilt or a focus shows that they are the antenna's own.

    The antenna's echoes are level. And an echo from an apparent depth t in a permittivity e comes
    into focus at a depth t / e, which points to the surface that it lies behind.
    """
    plane, side = float(scan.antenna_box[1, 0]), np.ptp(scan.antenna_box, axis=0).max()
    tilted = [
        each for each in faces if max(np.abs(each.surface.tilt_rad)) * side > scan.wavelength / 8
    ]
    if tilted:
        return tilted
    ranges = np.array([_x_ahead(scan, each.surface) - plane for each in faces])
    for apparent, focus in _flaws(scan, settings):
        expected = ranges + (apparent - ranges) / settings.permittivity
        fits = (ranges < apparent) & (focus.wide_span[0] <= expected)
        fits &= expected <= focus.wide_span[1]
        if fits.sum() == 1:
            return faces[fits.argmax() :]
    raise InputError(
        f"flat echoes come from {_places(scan, faces)}, and the first may be the antenna's own: "
        'state the surface\'s x, or antenna_reach ("0 mm" if it has no echo)'
    )


def _flaws(scan: SarScan, settings: ImageSettings) -> Iterator[tuple[float, Focus]]:
    """The range and the focus of each echo that has one, as if there were only air."""
    search = Search(scan)
    reading = Reading(search.band, bool(settings.conjugate), (settings.delay or 0) * scan.speed / 2)
    for echo in search.candidates:
        if echo and not echo.flat and (focus := search.focus(echo)):
            yield reading.unwrapped(focus.range, focus.distance), focus


def _delay_through(scan: SarScan, settings: ImageSettings, surface: Surface) -> float:
    """A flaw seems farther than it focuses. Taken for a cable, that gives too long a delay."""
    assert settings.delay is not None
    face = float(surface.echo_ranges(scan).mean())
    for apparent, focus in _flaws(scan, settings):
        if apparent > face + Band.of(scan).cell:
            cable = settings.delay * scan.speed / 2
            expected = face + (apparent - face) / settings.permittivity
            if focus.wide_span[0] <= expected + cable <= focus.wide_span[1]:
                return 0.0
            return 2 * (cable + expected - focus.distance) / scan.speed
    return settings.delay
