"""Commands that work on run files."""

from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import Json, RunFile, command, show


def _extent(meaning: str) -> Any:
    return typer.Option(metavar="FROM TO", help=f'{meaning}, such as "-50 mm" "50 mm".')


def _value(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


Extent = tuple[str, str] | None
WINDOWS = "none (default), hann, hamming or blackman."


@command("info run.h5 --verify")
def info(
    path: RunFile,
    verify: Annotated[bool, typer.Option("--verify", help="Check every checksum.")] = False,
    log: Annotated[bool, typer.Option("--log", help="Print the run's log too.")] = False,
    as_json: Json = False,
) -> None:
    """Say what a run holds, also while it is being written."""
    summary = (echobench.campaign_info if path.is_dir() else echobench.info)(path, verify)
    lines = [
        f"{key.replace('_', ' ')}: {value}"
        for name, entry in summary.items()
        for key, value in (entry if isinstance(entry, dict) else {name: entry}).items()
        if value is not None
    ]
    if log:
        runs = echobench.campaign_runs(path) if path.is_dir() else [echobench.Run(path)]
        summary["events"] = events = [event for run in runs for event in run.events()]
        lines += [f"{event['utc']} {event['kind']}: {event['message']}" for event in events]
    show(as_json, summary, *lines)
    raise typer.Exit(1 if summary.get("points_damaged") else 0)


@command('image run.h5 --out image.h5 --range "0.98 m" "1.03 m"')
def image(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="A SAR run.")],
    out: Annotated[Path, typer.Option(metavar="IMAGE.h5", help="A PNG goes beside it.")],
    range: Annotated[Extent, _value("NEAR FAR", "The range gate. [default: the echoes]")] = None,
    y: Annotated[Extent, _extent("The extent along y")] = None,
    z: Annotated[Extent, _extent("The extent along z")] = None,
    pitch: Annotated[str | None, _value("LENGTH", "Between voxels along y and z.")] = None,
    range_pitch: Annotated[str | None, _value("LENGTH", "Between voxels along x.")] = None,
    window: Annotated[str | None, _value("NAME", f"Over frequency: {WINDOWS}")] = None,
    aperture_window: Annotated[str | None, _value("NAME", f"Over the aperture: {WINDOWS}")] = None,
    delay: Annotated[
        str | None, _value("TIME", "The round-trip delay to remove. [default: the bench's]")
    ] = None,
    background: Annotated[str | None, _value("NAME", "none (default), or mean.")] = None,
    conjugate: Annotated[
        bool, typer.Option("--conjugate", help="For data whose phase grows with delay.")
    ] = False,
    permittivity: Annotated[float | None, _value("NUMBER", "Of the medium. [default: 1]")] = None,
    widest_angle: Annotated[
        str | None, _value("ANGLE", "Views farther from boresight may be left out.")
    ] = None,
    method: Annotated[
        str | None, _value("NAME", "auto (default), backprojection or wavenumber.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Focus a SAR run, finished or not, into a 3-D image and a PNG of its projection."""
    given = dict(locals())
    fields = echobench.ImageSettings.model_fields
    settings = {name: given[name] for name in fields if given[name] is not None}
    volume = echobench.image(path, out, **settings)
    peak, png = volume.peak(), out.with_suffix(".png")
    place = ", ".join(f"{axis} = {at * 1e3:.1f} mm" for axis, at in zip("xyz", peak, strict=False))
    show(
        as_json,
        {"image": out, "png": png, "shape": volume.image.shape, "method": volume.method,
         "peak": peak._asdict(), "settings": volume.settings.to_table()},
        f"{out}: {' x '.join(map(str, volume.image.shape))} voxels, by {volume.method}",
        f"Peak at {place}",
        f"Picture: {png}",
    )  # fmt: skip


@command("import scan.npz --out run.h5")
def import_(
    source: Annotated[
        Path,
        typer.Argument(
            help="An .npz with sweeps (N, F), frequencies_hz (F), positions_m (N, 3) and, "
            "for separate receivers, receivers_m (N, 3)."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN.h5", help="The new run file.")],
    as_json: Json = False,
) -> None:
    """Make a run file from a scan that was measured elsewhere."""
    run = echobench.import_run(source, out)
    show(as_json, echobench.info(run), f"{out}: {len(run):,} points")
