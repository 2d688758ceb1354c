"""Commands that describe runs, and hand their results on."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli import figure_options as figure
from echobench.cli import options
from echobench.cli.app import ANALYSE, Json, command, show
from echobench.cli.options import MethodName, Model, Settings, Text, Texts, argument, option

Where = Path | None
Paths = list[Path] | None
INFO_HELP = "A run, an image, or a campaign's or a stream's folder."


@command(ANALYSE, "info run.h5 --verify")
def info(
    path: Annotated[Path, argument("RUN.h5", INFO_HELP)],
    verify: Annotated[bool, typer.Option("--verify", help="Check every checksum.")] = False,
    log: Annotated[bool, typer.Option("--log", help="Print the run's log too.")] = False,
    as_json: Json = False,
) -> None:
    """Say what a run or an image holds, and whether a scan is still writing it."""
    from echobench.cli.summaries import info_lines
    from echobench.workflows.streams import stream_info, stream_parts

    parts = stream_parts(path) if path.is_dir() else [path]
    of_folder = stream_info if parts else echobench.campaign_info
    summary = of_folder(path, verify) if path.is_dir() else echobench.info(path, verify)
    lines = list(info_lines(summary))
    if log:
        runs = map(echobench.Run, parts) if parts else echobench.campaign_runs(path)
        summary["events"] = events = [dict(event) for run in runs for event in run.events()]
        lines += [f"{event['utc']} {event['kind']}: {event['message']}" for event in events]
    show(as_json, summary, *lines)
    raise typer.Exit(1 if summary.get("points_damaged") or summary.get("problems") else 0)


SEARCH_HELP = "Words that the path, label, specimen, notes or parameters must all hold."
STATE_HELP = "Such as complete, unfinished, running, stopped, failed or interrupted."


@command(ANALYSE, 'list scans --search "panel impact" --since 2026-03-01')
def list_(
    context: typer.Context,
    path: Annotated[Path, argument("FOLDER", "Its subfolders are searched too.")] = Path(),
    search: Annotated[Texts, option("TEXT", SEARCH_HELP)] = None,
    rig: Annotated[Text, option("NAME", "Only this rig's runs.")] = None,
    state: Annotated[Text, option("NAME", STATE_HELP)] = None,
    since: Annotated[Text, option("YYYY-MM-DD", "Begun on this day or later.")] = None,
    until: Annotated[Text, option("YYYY-MM-DD", "Begun on this day or earlier.")] = None,
    as_json: Json = False,
) -> None:
    """List the runs under a folder, oldest first, or search among them."""
    from echobench.cli.summaries import list_lines
    from echobench.notes import collecting_notes, tell

    wanted = options.given(context)
    with collecting_notes() as problems:
        rows = echobench.list_runs(path, **wanted)
    tell(*problems)
    nothing = f"No run under {path} fits." if wanted else f"There is no run under {path}"
    lines = list_lines(rows) if rows and not as_json else [nothing]
    show(as_json, {"folder": path, "runs": rows, "problems": problems}, *lines)


@command(ANALYSE, 'note run.h5 "The cable was knocked at 3 pm"')
def note(
    path: Annotated[Path, argument("RUN.h5", "A run of any rig.")],
    words: Annotated[Texts, argument("[TEXT]", "Without it, the notes are only shown.")] = None,
    remove: Annotated[int | None, option("N", "Delete the note with this number.")] = None,
    as_json: Json = False,
) -> None:
    """Add a note to a run, also while it is being measured. The note is kept beside it."""
    from echobench.cli.summaries import note_lines

    if remove is not None:
        echobench.remove_note(path, remove)
    notes = echobench.add_note(path, " ".join(words)) if words else echobench.later_notes(path)
    show(as_json, {"later_notes": notes}, *note_lines(notes) or [f"{path} has no later notes"])


@command(ANALYSE, "settings run.h5 --forget range")
def settings(
    path: Annotated[Path, argument("RUN.h5", "A run of any rig.")],
    changes: Settings = None,
    forget: Annotated[Texts, option("KEY", "Forget this setting. May be repeated.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget all, before any --set.")] = False,
    method: MethodName = None,
    as_json: Json = False,
) -> None:
    """Show, change or reset the analysis settings that are kept beside a run."""
    from echobench.analysis.settings import spelt_out

    chosen = options.parsed(changes)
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


SOURCES_HELP = "A run, an image or a campaign; for a figure, several images."
ENDINGS_HELP = "Ends in .npz, .mat, .nc, .csv, .vtk, .png, .svg or .pdf; or a folder."
SLICE_HELP = "A plane to show. A length alone is an x. May be repeated."
FORMAT_HELP = "For a folder: touchstone (default), or any of those endings."


@command(ANALYSE, 'export image.h5 --out figure.pdf --width "85 mm"')
def export(
    context: typer.Context,
    path: Annotated[list[Path], argument("SOURCE...", SOURCES_HELP)],
    out: Annotated[Path, option("FILE", ENDINGS_HELP)],
    format: Annotated[Text, option("NAME", FORMAT_HELP)] = None,
    table: Annotated[Text, option("NAME", "For CSV: values (default), points or events.")] = None,
    width: figure.Width = None,
    dynamic_range: figure.DynamicRange = None,
    titles: figure.Titles = None,
    slices: Annotated[Texts, option("z=3mm", SLICE_HELP, "--slice")] = None,
    view: Annotated[Text, option("NAME", "front (default), top or side.")] = None,
    scale: figure.Scale = None,
    linear: figure.Linear = None,
    absolute: figure.Absolute = None,
    x: figure.CropX = None,
    y: figure.CropY = None,
    z: figure.CropZ = None,
    flip: figure.Flip = None,
    columns: figure.Columns = None,
    colours: figure.Colours = None,
    font_size: figure.FontSize = None,
    dpi: figure.Dpi = None,
    as_json: Json = False,
) -> None:
    """Write data for other programs, a volume for ParaView, or a figure for a paper."""
    settings = options.given(context)
    if len(path) == 1:
        echobench.export(path[0], out, **settings)
    else:
        echobench.save_figure(path, out, **settings)
    show(as_json, {"out": out}, f"Wrote {out}")


@command(ANALYSE, "process my-campaign --model my.model")
def process(
    path: options.RunFile,
    out: Annotated[Where, option("DIR", "[default: results, beside the runs]")] = None,
    model: Model = None,
    method: MethodName = None,
    settings: Settings = None,
    cluster: options.Cluster = None,
    as_json: Json = False,
) -> None:
    """Recognise every run of a campaign or folder, and list the objects in one CSV file."""
    from echobench.workflows import batch

    def tell(outcome: batch.Outcome) -> None:
        labels = ", ".join(each["label"] or "unlabelled" for each in outcome.objects[:8])
        print(f"{outcome.path.name}: {outcome.error or labels or 'nothing'}", file=sys.stderr)

    chosen = {"model": model, "method": method, **options.parsed(settings)}
    results = batch.process_campaign(path, out, cluster=cluster, on_result=tell, **chosen)
    table = batch.results_folder(path, out) / "objects.csv"
    runs = [each.result or {"run": each.path, "error": each.error} for each in results]
    failed = sum(bool(each.error) for each in results)
    line = f"{len(runs) - failed} of {len(runs)} runs analysed: {table}"
    show(as_json, {"table": table, "failed": failed, "runs": runs}, line)
    raise typer.Exit(1 if failed else 0)


@command(ANALYSE, "report run.h5")
def report(
    path: options.RunFile,
    out: Annotated[Where, option("FILE", "[default: RUN.html, or FOLDER/report.html]")] = None,
    images: Annotated[Paths, option("IMAGE.h5", "Show it too. May be repeated.", "--image")] = None,
    model: Model = None,
    method: MethodName = None,
    settings: Settings = None,
    cluster: options.Cluster = None,
    as_json: Json = False,
) -> None:
    """Write one self-contained HTML page: pictures, results, settings and events."""
    from echobench.workflows.batch import Outcome

    def note_failure(outcome: Outcome) -> None:
        if outcome.error:
            failed.append(outcome)

    failed: list[Outcome] = []
    chosen = {"model": model, "method": method, "images": images or (), **options.parsed(settings)}
    page = echobench.report(path, out, cluster=cluster, on_result=note_failure, **chosen)
    errors = {each.path.name: each.error for each in failed}
    lines = (f"{name} is not analysed: {error}" for name, error in errors.items())
    show(as_json, {"report": page, "not_analysed": errors}, *lines, f"Report: {page}")
    raise typer.Exit(0 if all(each.usable for each in failed) else 1)
