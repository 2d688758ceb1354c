"""From a run file to an image."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from echobench.acquire.damage import sound_points
from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.analysis.figure_settings import flipped_axes
from echobench.analysis.image import Image, picture_beside
from echobench.analysis.projection import save_projection
from echobench.analysis.settings import FRAMING_SETTINGS, RunSettings
from echobench.errors import InputError
from echobench.model import merged
from echobench.notes import collecting_notes
from echobench.process.autofocus import Autofocus
from echobench.process.sar.settings import ImageSettings
from echobench.rigs.thz.sar.focusing import NOT_FOCUSING, Focusing
from echobench.rigs.thz.sar.joining import joined_image
from echobench.rigs.thz.sar.run import RunSource


def image(
    run: RunSource | Sequence[RunSource],
    out: str | Path | None = None,
    settings: ImageSettings | None = None,
    *,
    autofocus: bool | None = None,
    **changes: Any,
) -> Image:
    """Focus the run's finished, undamaged points, or those of a list of runs as one aperture.

    `changes` are single fields of `settings`, and `parameter`, `calibration`, `empty`, `inverse`
    and `receiver_offset`. Both go before those that are kept for the run; None takes one away.
    `flip`, such as "z", reverses axes in the image's pictures, and not in its arrays.
    `autofocus` finds the sign, the delay and the range, and takes off the mean sweep.

    With `out`, the volume is saved there with a PNG of its projection beside it, and the settings
    are kept for the run. Without it, nothing is written. The settings of an image of several runs
    are kept in its own file only. The PNG has a material's surface taken out, unless
    `remove_surface` is False.

    A turntable scan takes `pin`: a run of a pin on the same table, which shows its axis.
    """
    sources = [run] if isinstance(run, Run | str | PathLike) else list(run)
    runs, given = [Run.of(each) for each in sources], merged(settings, changes)
    if not runs:
        raise InputError("give at least one run to image")
    if autofocus and len(runs) > 1:
        raise InputError("autofocus takes one run: state the sign and the delay that it finds")
    if autofocus and (given.get("conjugate") or given.get("delay") is not None):
        raise InputError("autofocus finds the sign and the delay: leave them out")
    if given.get("flip") is not None:
        given["flip"] = flipped_axes(given["flip"]) or None
    if len(runs) == 1:
        focusing = _focusing(runs[0], given, autofocus)
        form = partial(_formed, focusing)
    else:
        form = partial(joined_image, [_focusing_among_others(each, given) for each in runs], given)
    if out is None:
        return form()
    picture = picture_beside(Path(out), runs[0])
    formed = shown = form()
    if formed.settings.surface is not None and given.get("remove_surface") is None:
        formed, shown = _with_inside(formed, runs, given)
    with picture.drawing() as sketch:
        save_projection(shown, sketch, formed.caption, formed.flip)
        formed.save(Path(out))
    if len(runs) == 1:
        focusing.choices.keep()
    return formed


def _with_inside(formed: Image, runs: list[Run], given: Mapping[str, Any]) -> tuple[Image, Image]:
    """The image, and the one to draw: from the front, a slab's faces hide what is in it."""
    if formed.settings.remove_surface:
        return formed, formed
    with collecting_notes(), suppress(InputError):  # The first image has told them.
        inside = image(runs, **{**given, "remove_surface": True})
        x, y, z, _ = inside.peak()
        depth = inside.depth_at(x, y, z) or 0.0
        said = (
            "The picture has the surface taken out, and its peak is "
            f"{depth * 1e3:z.1f} mm deep at y = {y * 1e3:z.1f} mm, z = "
            f"{z * 1e3:z.1f} mm. --remove-surface takes it out of the volume too."
        )
        return replace(formed, evidence=(*formed.evidence, said)), inside
    return formed, formed


def autofocus(run: RunSource, *, keep: bool = False, **settings: Any) -> Autofocus:
    """The sign convention, range and cable delay, from the data alone.

    `range`, `y` and `z` limit the region. Other `settings` are as for `image`. With `keep`, later
    analyses of the run use them, and the result.
    """
    focusing = _focusing(Run.of(run), settings, autofocus=True)
    with focusing.choices.in_use():
        points = focusing.sar.finished()
        focus = focusing.autofocus(points, focusing.take(points))
    if keep:
        focusing.choices.keep()
    return focus


def _focusing_among_others(run: Run, settings: Mapping[str, Any]) -> Focusing:
    """The framing that was kept for the run's own image does not suit a wider one."""
    return _focusing(run, dict.fromkeys([*FRAMING_SETTINGS, "autofocus"]) | dict(settings), None)


def _focusing(run: Run, settings: Mapping[str, Any], autofocus: bool | None) -> Focusing:
    # Those of recognition may be among the kept settings, but are a mistake here.
    own = {k: v for k, v in settings.items() if k not in NOT_FOCUSING and v is not None}
    ImageSettings.build(**own)
    given = settings if autofocus is None else {**settings, "autofocus": autofocus}
    return Focusing(run, RunSettings(run, given, for_image=True))


def _formed(focusing: Focusing) -> Image:
    run = focusing.sar.run
    points = done = run.done()
    with focusing.choices.in_use():
        try:
            # Checking each point as it is read spares a sound run one pass over its file.
            volume = focusing.volume(points, verify=True)
        except InputError:
            points = sound_points(run)
            if len(points) == len(done):
                raise
            volume = focusing.volume(points, verify=False)
    if not volume.peak().amplitude:
        raise InputError(
            f"the image of {run.path} is all zero, and so has no peak: check that its sweeps hold "
            "echoes, and that --empty or --background does not take them all off"
        )
    made = focusing.sar.describe()
    if focusing.focus:
        made["autofocus"] = asdict(focusing.focus)
    records = {"kept_settings": focusing.choices.kept, "corrections": made}
    records["flip"] = focusing.choices.get("flip", "")
    formed = Image.of(volume, run, len(points), len(done) - len(points), **records)
    if len(parameters_of(run)) > 1:
        formed.attributes["caption"] += f"; {focusing.sar.parameter}"
    return formed
