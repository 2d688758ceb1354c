"""The slabs of an image as recognition searches them."""

from typing import NamedTuple

from echobench.process.sar import thresholds
from echobench.process.sar.estimate.reading import Reading
from echobench.process.sar.estimate.search import Search
from echobench.process.sar.estimate.slabs import Located, without_room
from echobench.process.sar.framing import joined
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import Extent, ImageSettings

# Over the noise of a single frequency.
WEAK = 10 ** (12 / 10)
# In range cells: the noise is measured in the planes in front of the scene.
MARGIN = 6


class Depths(NamedTuple):
    near_m: float
    far_m: float
    faint: bool = False
    """Whether even the strongest echo is as weak as the room's are."""


def depths_to_search(scan: SarScan, found: ImageSettings) -> list[Depths]:
    """The found slabs that may hold objects, each with the faint echoes beside it.

    Normalising shows what is too faint for a picture. It would also make objects of the room's
    points, so the room is searched only if it is by far the strongest.
    """
    assert found.range
    plane = float(scan.antenna_box[:, 0].mean())
    slabs = [(near - plane, far - plane) for near, far in found.slabs or [found.range]]
    search = Search(scan, with_flat=found.background != "mean")
    band = search.band
    if not band.has_profile or slabs[0][1] < band.lobe:
        return [Depths(plane + near, plane + far) for near, far in slabs]

    reading = Reading(band, bool(found.conjugate), (found.delay or 0) * scan.speed / 2)
    heard = [
        Located(echo, reading.unwrapped(echo.range, sum(slab) / 2), reading.conjugate)
        for slab in slabs
        for echo in search.echoes
    ]
    heard = [each for each in heard if each.range > (found.antenna_reach or 0)]
    slabs = [slab for slab in slabs if not _is_still_room(_within(heard, slab))]
    heard = without_room(heard, thresholds.ROOM_LEVEL)
    shown = [each for slab in slabs for each in _within(heard, slab)]
    brightest = max(shown, key=lambda each: each.brightness(scan), default=None)

    stretches = []
    for slab in slabs:
        own = _within(heard, slab)
        if brightest in own or _has_outline(own):
            wider = slab[0] - thresholds.GAP_M, slab[1] + thresholds.GAP_M
            beside = [each for each in _within(heard, wider) if each in own or not each.echo.flat]
            ends = [end for each in beside for end in each.stretch()]
            near, far = max(min(ends), wider[0]), min(max(ends), wider[1])
            stretches.append((max(near - MARGIN * band.cell, near / 2, slab[0] / 2), far))

    def is_faint(slab: Extent) -> bool:
        levels = [each.echo.mean_level for each in _within(heard, slab)]
        return max(levels, default=0.0) < WEAK * search.profile.noise

    searched = joined(stretches, thresholds.GAP_M) or slabs
    return [Depths(plane + near, plane + far, is_faint((near, far))) for near, far in searched]


def _within(echoes: list[Located], slab: Extent) -> list[Located]:
    return [each for each in echoes if slab[0] <= each.range <= slab[1]]


def _strongest(echoes: list[Located], flat: bool) -> float:
    return max((each.echo.level for each in echoes if each.echo.flat == flat), default=0.0)


def _is_still_room(echoes: list[Located]) -> bool:
    """Where the stages carry the scene, the room is a crowd of flat echoes."""
    room = [each for each in echoes if each.echo.room]
    return _strongest(room, flat=True) > _strongest(echoes, flat=False) * thresholds.ROOM_LEVEL


def _has_outline(echoes: list[Located]) -> bool:
    """Flexing cables and noise leave a little of a flat echo that seems to change."""
    residue = _strongest(echoes, flat=True) * thresholds.DYNAMIC_RANGE
    return _strongest(echoes, flat=False) > residue
