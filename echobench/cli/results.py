"""Commands that work on run files."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli._options import (
    MethodName,
    SarFile,
    Settings,
    Text,
    given,
    option,
    parsed,
    with_corrections,
)
from echobench.cli.app import Json, command, show


def _extent(meaning: str) -> Any:
    return typer.Option(metavar="FROM TO", help=f'{meaning}, such as "-50 mm" "50 mm".')


Extent = tuple[str, str] | None
Permittivity = Annotated[float | None, option("NUMBER", "Of the medium. [default: 1]")]
WINDOWS = "none (default), hann, hamming or blackman."


@command("info run.h5 --verify")
def info(
    path: Annotated[
        Path, typer.Argument(metavar="RUN.h5", help="A run, or a campaign's or a stream's folder.")
    ],
    verify: Annotated[bool, typer.Option("--verify", help="Check every checksum.")] = False,
    log: Annotated[bool, typer.Option("--log", help="Print the run's log too.")] = False,
    as_json: Json = False,
) -> None:
    """Say what a run holds, also while it is being written."""
    describe, parts = echobench.info, [path]
    if path.is_dir():
        from echobench.workflows.streams import stream_info, stream_parts

        parts = stream_parts(path)
        describe = stream_info if parts else echobench.campaign_info
    summary = describe(path, verify)
    lines = [
        f"{key.replace('_', ' ')}: {value}"
        for name, entry in summary.items()
        for key, value in (entry if isinstance(entry, dict) else {name: entry}).items()
        if value is not None
    ]
    if log:
        runs = map(echobench.Run, parts) if parts else echobench.campaign_runs(path)
        summary["events"] = events = [event for run in runs for event in run.events()]
        lines += [f"{event['utc']} {event['kind']}: {event['message']}" for event in events]
    show(as_json, summary, *lines)
    raise typer.Exit(1 if summary.get("points_damaged") or summary.get("problems") else 0)


@command('image run.h5 --out image.h5 --range "0.98 m" "1.03 m"')
@with_corrections
def image(
    path: SarFile,
    out: Annotated[Path, option("IMAGE.h5", "A PNG goes beside it.")],
    range: Annotated[
        Extent, option("NEAR FAR", "The range gate. [default: the plan's, or else the echoes']")
    ] = None,
    y: Annotated[Extent, _extent("The extent along y")] = None,
    z: Annotated[Extent, _extent("The extent along z")] = None,
    pitch: Annotated[Text, option("LENGTH", "Between voxels along y and z.")] = None,
    range_pitch: Annotated[Text, option("LENGTH", "Between voxels along x.")] = None,
    window: Annotated[Text, option("NAME", f"Over frequency: {WINDOWS}")] = None,
    aperture_window: Annotated[Text, option("NAME", f"Over the aperture: {WINDOWS}")] = None,
    delay: Annotated[
        Text,
        option("TIME", "The round-trip delay to remove. [default: the bench's, or else found]"),
    ] = None,
    antenna_reach: Annotated[
        Text, option("LENGTH", "Nearer echoes are the antenna's own. [default: the bench's]")
    ] = None,
    background: Annotated[
        Text, option("NAME", "none, or mean to take off the mean sweep. [default: found]")
    ] = None,
    conjugate: Annotated[
        bool | None,
        typer.Option(
            "--conjugate/--no-conjugate",
            help="Whether the data's phase grows with delay. [default: found]",
        ),
    ] = None,
    permittivity: Permittivity = None,
    widest_angle: Annotated[
        Text, option("ANGLE", "Views farther from boresight may be left out.")
    ] = None,
    method: Annotated[Text, option("NAME", "auto (default), backprojection or wavenumber.")] = None,
    autofocus: Annotated[
        bool | None,
        typer.Option(
            "--autofocus/--no-autofocus",
            help="Take the sign and the delay from the sharpest plane, whatever the bench states.",
        ),
    ] = None,
    as_json: Json = False,
    **corrections: Any,
) -> None:
    """Focus a SAR run, finished or not, into a 3-D image and a PNG of its projection.

    Options are kept beside the run, and later analyses use them: see `echobench settings`.
    """
    options = given(locals())
    from echobench.notes import collecting_notes

    with collecting_notes() as notes:
        volume = echobench.image(path, out, **options)
    peak, png = volume.peak(), out.with_suffix(".png")
    slabs = [slab.peak() for slab in volume.slabs()]
    table = {
        "image": out,
        "png": png,
        "shape": volume.image.shape,
        "method": volume.method,
        "peak": peak._asdict(),
        "slab_peaks": [each._asdict() for each in slabs],
        "settings": volume.settings.to_table(),
        "kept_settings": json.loads(volume.attributes["kept_settings"]),
        "evidence": volume.evidence,
        "corrections": json.loads(volume.attributes["corrections"]),
        "points_used": volume.attributes["points_used"],
        "points_damaged": volume.attributes["points_damaged"],
        "notes": notes,
    }
    size = f"{out}: {' x '.join(map(str, volume.image.shape))} voxels, by {volume.method}"
    peaks = [f"Peak at {_place(peak)}"]
    peaks += [
        f"Another slab peaks {20 * math.log10(peak.amplitude / each.amplitude):.0f} dB lower, at "
        + _place(each)
        for each in slabs
        if 0 < each.amplitude < peak.amplitude
    ]
    show(as_json, table, *notes, *volume.evidence, size, *peaks, f"Picture: {png}")


def _place(peak: tuple[float, ...]) -> str:
    return ", ".join(f"{axis} = {at * 1e3:z.1f} mm" for axis, at in zip("xyz", peak, strict=False))


@command('autofocus run.h5 --range "0.1 m" "0.5 m"')
@with_corrections
def autofocus(
    path: SarFile,
    range: Annotated[
        Extent, option("NEAR FAR", "Where to look. [default: the plan's range]")
    ] = None,
    y: Annotated[Extent, _extent("The region along y")] = None,
    z: Annotated[Extent, _extent("The region along z")] = None,
    permittivity: Permittivity = None,
    as_json: Json = False,
    **corrections: Any,
) -> None:
    """Find a planar scan's sign convention, range and cable delay, and keep them for the run."""
    region = given(locals())
    from echobench.notes import collecting_notes

    with collecting_notes() as notes:
        focus = echobench.autofocus(path, keep=True, **region)
    options = " --conjugate" * focus.conjugate + f" --delay {focus.delay_s * 1e9:.4f}ns"
    hint = f"Analyses of this run now use these. For other scans of this rig:{options}"
    show(as_json, vars(focus) | {"notes": notes}, *focus.summary(), hint, *notes)


@command("settings run.h5 --forget range")
def settings(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="A run of any rig.")],
    changes: Settings = None,
    forget: Annotated[
        list[str] | None, option("KEY", "Forget this setting. May be repeated.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget all, before any --set.")] = False,
    method: MethodName = None,
    as_json: Json = False,
) -> None:
    """Show, change or reset the analysis settings that are kept beside a run."""
    from echobench.rigs.run_settings import spelt_out

    chosen = parsed(changes)
    if reset or forget:
        names = [] if reset else [name.lower().replace("-", "_") for name in forget or ()]
        echobench.reset_settings(path, *names)
    if chosen:
        echobench.keep_settings(path, method=method, **chosen)
    kept = echobench.kept_settings(path)
    lines = [f"Kept in {kept['file']}"]
    titles = {
        "chosen": "Chosen:",
        "for_images": "Chosen for images only:",
        "found": "Found by the last search:",
    }
    for key, title in titles.items():
        if kept[key]:
            lines += [title, *(f"  {spelt_out({k: v})}" for k, v in kept[key].items())]
    lines += [f"  {sentence}" for sentence in kept["evidence"]]
    show(as_json, kept, *lines if len(lines) > 1 else [f"No settings are kept for {path}"])
