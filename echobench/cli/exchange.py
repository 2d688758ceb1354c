"""Commands that bring data in, calibrate it, and hand results on."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from echobench.cli._options import (
    CalibrationFile,
    Cluster,
    Conjugate,
    EmptyRun,
    MethodName,
    Model,
    NewRun,
    RunFile,
    SarFile,
    Settings,
    Text,
    given,
    option,
    parsed,
    progress,
    with_corrections,
)
from echobench.cli.app import Json, command, show
from echobench.errors import InputError

Parameter = Annotated[Text, option("S21", "Which S-parameter, if there are several.")]


@command("import scan.mat --out run.h5 --axes z,y,frequency --frequencies 75GHz:110GHz --step 2mm")
def import_(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE",
            help="A folder of Touchstone files, or a .mat, .npy, .npz, HDF5, NetCDF or CSV file.",
        ),
    ],
    out: NewRun,
    range: Annotated[
        tuple[str, str] | None,
        option("NEAR FAR", "The x of the objects, kept with the run for every analysis."),
    ] = None,
    parameter: Parameter = None,
    data: Annotated[Text, option("NAME", "The array of sweeps, or its parts as RE,IM.")] = None,
    axes: Annotated[
        Text, option("LIST", "Its axes in order, from y, z, point, frequency and complex.")
    ] = None,
    frequencies: Annotated[
        Text, option("FIRST:LAST", "Or one frequency, an array's name, or a file.")
    ] = None,
    frequency_unit: Annotated[Text, option("GHz", "Of frequencies that are bare numbers.")] = None,
    positions: Annotated[
        Text, option("FILE", "A table or array of positions. [default: positions.csv]")
    ] = None,
    channels: Annotated[
        Text, option("FILE", "A table of transmitter and receiver numbers among the positions.")
    ] = None,
    names: Annotated[Text, option("scan_{z}_{y}", "How file names hold positions.")] = None,
    shape: Annotated[
        Text, option("z=11,y=21", "The grid of numbered files or points, slowest axis first.")
    ] = None,
    order: Annotated[Text, option("NAME", "raster, or snake if rows alternate.")] = None,
    y: Annotated[Text, option("FIRST:LAST", "The ends along y, or an array's name.")] = None,
    z: Annotated[Text, option("FIRST:LAST", "The ends along z, or an array's name.")] = None,
    step: Annotated[Text, option("LENGTH", "Between neighbours, or Y:Z for two steps.")] = None,
    unit: Annotated[Text, option("mm", "Of positions that are bare numbers.")] = None,
    irregular: Annotated[
        bool, typer.Option("--irregular", help="Allow gaps, repeats and files with no position.")
    ] = False,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Make a run file from a SAR scan that was measured elsewhere.

    Give only what the files leave open: an error names what was found and the option to add.
    """
    settings = given(locals())
    from echobench.rigs.thz.importing import import_run
    from echobench.workflows.runs import info

    run = import_run(path, out, progress=progress("points"), **settings)
    lines = [event["message"] for event in run.events()]
    show(as_json, info(run) | {"notes": lines}, f"{out}: {lines[0]}", *lines[1:])


@command('export image.h5 --out figure.pdf --width "85 mm"')
def export(
    path: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...", help="A run, an image or a campaign; for a figure, several images."
        ),
    ],
    out: Annotated[
        Path,
        option("FILE", "Ends in .npz, .mat, .nc, .csv, .vtk, .png, .svg or .pdf; or a folder."),
    ],
    format: Annotated[
        Text, option("NAME", "For a folder: touchstone (default), or any of those endings.")
    ] = None,
    table: Annotated[Text, option("NAME", "For CSV: values (default), points or events.")] = None,
    width: Annotated[Text, option("LENGTH", "Of a figure. [default: 85 mm]")] = None,
    dynamic_range: Annotated[Text, option("LEVEL", "Of its colours. [default: 35 dB]")] = None,
    titles: Annotated[
        list[str] | None, typer.Option("--title", metavar="TEXT", help="Once for each panel.")
    ] = None,
    slices: Annotated[
        list[str] | None,
        typer.Option("--slice", metavar="X", help="A plane to show. May be repeated."),
    ] = None,
    view: Annotated[Text, option("NAME", "front (default), top or side.")] = None,
    columns: Annotated[int | None, option("N", "Panels in a row.")] = None,
    colours: Annotated[Text, option("NAME", "A Matplotlib colour map. [default: inferno]")] = None,
    font_size: Annotated[float | None, option("POINTS", "[default: 8]")] = None,
    dpi: Annotated[int | None, option("N", "[default: 600]")] = None,
    as_json: Json = False,
) -> None:
    """Write data for other programs, a volume for ParaView, or a figure for a paper."""
    settings = given(locals())
    from echobench.workflows import exporting

    if len(path) == 1:
        exporting.export(path[0], out, **settings)
    else:
        exporting.save_figure(path, out, **settings)
    show(as_json, {"out": out}, f"Wrote {out}")


@command('calibrate-sar --plate plate.h5 --distance "1 m" --out calibration.h5')
def calibrate(
    out: Annotated[Path, option("FILE", "The new calibration.")],
    measured: Annotated[
        list[Path] | None, option("FILE", "A measured standard, repeated; or a folder of them.")
    ] = None,
    ideal: Annotated[
        list[Path] | None, option("FILE", "Each one's ideal; or a folder with the same names.")
    ] = None,
    parameter: Parameter = None,
    plate: Annotated[Path | None, option("RUN.h5", "A scan of a flat metal plate.")] = None,
    point: Annotated[Path | None, option("RUN.h5", "A scan of a small ball or corner.")] = None,
    distance: Annotated[Text, option("LENGTH", "The x of the reflector's face.")] = None,
    delay: Annotated[Text, option("TIME", "The rough cable delay. [default: the bench's]")] = None,
    conjugate: Conjugate = False,
    empty: EmptyRun = None,
    calibration: CalibrationFile = None,
    as_json: Json = False,
) -> None:
    """Make a calibration from one-port standards, from a reflector, or from both."""
    from echobench.rigs.thz.calibrating import calibrate_one_port, calibrate_reflector

    reflector, standards = plate or point, bool(measured or ideal)
    if not (reflector or standards) or (plate and point) or bool(measured) != bool(ideal):
        raise InputError("give --measured with --ideal, or one of --plate and --point")
    if standards and calibration:
        raise InputError("--calibration takes the place of --measured and --ideal: give one")
    if not reflector and (distance or delay or conjugate or empty):
        raise InputError("--distance, --delay, --conjugate and --empty need --plate or --point")
    if measured and ideal:
        files = [each[0] if len(each) == 1 else each for each in (measured, ideal)]
        made = calibrate_one_port(files[0], files[1], None if reflector else out, parameter)
    if reflector:
        target = given({"distance": distance, "delay": delay, "conjugate": conjugate})
        made = calibrate_reflector(
            reflector, out, empty=empty, calibration=made if standards else calibration,
            kind="plate" if plate else "point", **target,
        )  # fmt: skip
    show(as_json, made.describe() | {"file": out}, f"Wrote {out}", *made.summary())


@command("correct run.h5 --calibration calibration.h5 --empty empty.h5 --out corrected.h5")
@with_corrections
def correct(
    path: SarFile,
    out: NewRun,
    as_json: Json = False,
    **corrections: Any,
) -> None:
    """Write a corrected copy of a SAR run, to export or to recognise. The run stays as it is."""
    settings = given(locals())
    from echobench.rigs.thz.correcting import correct
    from echobench.workflows.runs import info

    run = correct(path, out, **settings)
    show(as_json, info(run), f"{out}: {len(run):,} points")


@command("process my-campaign --model my.model")
def process(
    path: RunFile,
    out: Annotated[Path | None, option("DIR", "[default: results, beside the runs]")] = None,
    model: Model = None,
    method: MethodName = None,
    settings: Settings = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Recognise every run of a campaign or folder, and list the objects in one CSV file."""
    from echobench.workflows import batch

    def tell(outcome: batch.Outcome) -> None:
        labels = ", ".join(each["label"] or "unlabelled" for each in outcome.objects[:8])
        print(f"{outcome.path.name}: {outcome.error or labels or 'nothing'}", file=sys.stderr)

    results = batch.process_campaign(
        path, out, model=model, method=method, cluster=cluster, on_result=tell, **parsed(settings)
    )
    table = batch.results_folder(path, out) / "objects.csv"
    runs = [each.result or {"run": each.path, "error": each.error} for each in results]
    failed = sum(bool(each.error) for each in results)
    line = f"{len(runs) - failed} of {len(runs)} runs analysed: {table}"
    show(as_json, {"table": table, "failed": failed, "runs": runs}, line)
    raise typer.Exit(1 if failed else 0)


@command("report run.h5")
def report(
    path: RunFile,
    out: Annotated[
        Path | None, option("FILE", "[default: RUN.html, or FOLDER/report.html]")
    ] = None,
    images: Annotated[
        list[Path] | None,
        typer.Option("--image", metavar="IMAGE.h5", help="Show it too. May be repeated."),
    ] = None,
    model: Model = None,
    method: MethodName = None,
    settings: Settings = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Write one self-contained HTML page: pictures, results, settings and events."""
    from echobench.workflows.batch import Outcome
    from echobench.workflows.report import report

    failed: list[Outcome] = []
    page = report(
        path, out, model=model, method=method, images=images or (), cluster=cluster,
        on_result=lambda each: failed.append(each) if each.error else None, **parsed(settings),
    )  # fmt: skip
    errors = {each.path.name: each.error for each in failed}
    lines = (f"{name} is not analysed: {error}" for name, error in errors.items())
    show(as_json, {"report": page, "not_analysed": errors}, *lines, f"Report: {page}")
    raise typer.Exit(0 if all(each.usable for each in failed) else 1)
