"""One self-contained HTML page for a run or a campaign."""

import base64
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from echobench import lettering
from echobench.acquire.drift import DRIFT, Drift
from echobench.acquire.identity import source_of
from echobench.acquire.runfile.reader import Run
from echobench.analysis.image import Image
from echobench.analysis.projection import caption
from echobench.analysis.recognizer import ModelSource
from echobench.analysis.result import readable
from echobench.analysis.settings import spelt_out
from echobench.errors import InputError
from echobench.files import printable
from echobench.model import Table, leaves
from echobench.outputs import Output, checked_picture, png_bytes
from echobench.parsing import load_json
from echobench.rigs.rig import find_rig
from echobench.workflows.batch import Outcome, outcomes
from echobench.workflows.campaign_folder import MANIFEST, Unusable, campaign_table, run_files
from echobench.workflows.exporting import save_figure
from echobench.workflows.runs import info

MOST_ROWS = 200
# Beyond this many runs, pictures are made small enough for the page to be mailed.
MOST_FULL_PICTURES = 12
_PROGRESS = "complete", "points_done", "points_total", "problem"
NOT_IN_OVERVIEW = "file", "simulated", "created", *_PROGRESS


def report(
    source: Run | str | Path,
    out: str | Path | None = None,
    *,
    model: ModelSource | None = None,
    method: str | None = None,
    images: Sequence[str | Path] = (),
    cluster: str | None = None,
    png: str | Path | None = None,
    on_result: Callable[[Outcome], None] | None = None,
    **settings: Any,
) -> Path:
    """Pictures, results, settings and events. By default RUN.html, or report.html in a folder.

    `images` are image files to show too. `png` also saves a single run's picture. The rest is as
    for `process_campaign`.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    path = source.path if isinstance(source, Run) else Path(source)
    files, folder = run_files(source), path.is_dir()
    runs = [each for each in files if isinstance(each, Run)]
    problems = {each.path.name: each.problem for each in files if isinstance(each, Unusable)}
    name = Path(out or (path / "report.html" if folder else path.with_suffix(".html")))
    output = Output(name, "report", source_of(name, path), "a report")
    output = output if out else output.or_numbered()
    output.check()
    picture = None if png is None else checked_picture(png, "report", source_of(png, path))
    shown, sections = [_image(Path(each)) for each in images], []
    for outcome, run in zip(outcomes(files, model, method, settings, cluster), files, strict=True):
        if isinstance(run, Run):
            sections.append(_section(run, outcome, small=len(runs) > MOST_FULL_PICTURES))
        if picture and outcome.png and not folder:
            picture.write(outcome.png)
        if on_result:
            on_result(outcome)
    planned = campaign_table(path) if folder and (path / MANIFEST).exists() else []
    loader = PackageLoader("echobench.workflows", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    page = environment.get_template("report.html").render(
        title=path.absolute().name,
        overview=_overview(planned, sections, problems) if folder else None,
        sections=sections,
        images=shown,
        simulated=any(run.simulated for run in runs),
        version=version("echobench"),
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    output.write(printable(page).encode())
    return output.path


def _section(run: Run, outcome: Outcome, small: bool) -> Table:
    summary, attributes = info(run, verify=True), run.attributes
    plan, bench = run.stored("plan"), run.stored("bench")
    model = outcome.result.get("model") or {}
    later = enumerate(summary["later_notes"], 1)
    facts = {
        "Rig": run.rig,
        "Data": "simulated" if run.simulated else "measured" if plan else "imported",
        "Label": plan.get("label"),
        "Specimen": plan.get("specimen"),
        "Notes": plan.get("notes"),
        **{f"Note {n}, {each['utc'][:10]}": each["text"] for n, each in later},
        "Source": attributes.get("source"),
        "Created": summary["created"].replace("T", " ").replace("+00:00", " UTC"),
        "Points": f"{summary['points_done']:,} of {summary['points_total']:,}",
        "Damaged points": summary["points_damaged"],
        "State": summary["state"] != "complete" and summary["state"],
        "Ended": summary["ended"],
        "Glitches": summary["glitches"],
        "Method": outcome.result.get("method"),
        "Kept settings": spelt_out(outcome.result.get("kept_settings", {})),
        "Model": model and f"{model.get('name', '')}, trained on {model['trained_on']} data",
    }
    tables = {
        "Plan": plan,
        "Bench": bench,
        "Instruments": summary["instruments"] | summary["settings"],
        "Import": load_json(attributes.get("import_settings", "{}"), str(run.path)),
        "Corrections": load_json(attributes.get("corrections", "{}"), str(run.path)),
    }
    picture = outcome.png or _unfocused_picture(run)
    events, objects = run.events(), enumerate(outcome.objects[:MOST_ROWS], 1)
    return {
        "name": run.path.name,
        "complete": summary["complete"],
        "facts": {key: value for key, value in facts.items() if value},
        "picture": picture and _embedded(picture, small),
        "trends": _trends(run, small),
        "error": outcome.error,
        "notes": outcome.result.get("notes", ()),
        "evidence": outcome.result.get("evidence", ()),
        "found": len(outcome.objects),
        "labels": [each.get("label") or "unlabelled" for each in outcome.objects],
        "objects": _table([{"No.": number, **readable(each)} for number, each in objects]),
        "settings": {name: dict(_flat(table)) for name, table in tables.items() if table},
        "events": _table(list(_event_rows(events))),
        "events_total": len(events),
    }


def _unfocused_picture(run: Run) -> bytes:
    """Of a run that could not be analysed because it has nothing to focus."""
    with suppress(InputError):
        if (name := find_rig(run.rig).unfocused) and (data := resolve_name(name)(run)):
            return png_bytes(partial(save_figure, data, dpi=150))
    return b""


def _event_rows(events: Sequence[Mapping[str, Any]]) -> Iterator[Table]:
    """Of a long log, the start and the end tell most."""
    if len(events) > MOST_ROWS:
        events = [*events[: MOST_ROWS // 2], *events[-MOST_ROWS // 2 :]]
    for event in events:
        time = str(event.get("utc", ""))[:19].replace("T", " ")
        yield {"Time (UTC)": time, "Kind": event.get("kind"), "Message": event.get("message")}


def _overview(planned: list[Table], sections: list[Table], problems: Mapping[str, str]) -> Table:
    begun = {section["name"]: section for section in sections}
    rows = []
    for entry in planned or [{"file": name} for name in sorted([*begun, *problems])]:
        section, problem = begun.get(entry["file"]), problems.get(entry["file"])
        labels = section["labels"] if section else []
        counts = [f"{labels.count(name)} × {name}" for name in dict.fromkeys(labels)]
        row = {"Run": entry["file"]}
        for key, value in entry.items():
            if key not in NOT_IN_OVERVIEW and value != "":
                row[key if "." in key else key.capitalize()] = value
        if section:
            row["Points"] = section["facts"]["Points"]
            row["Found"] = section["error"] or ", ".join(counts) or "nothing"
        else:
            row |= {"Points": "none" if problem else "not begun", "Found": problem}
        rows.append(row)
    return _table(rows) | {"links": {name: i for i, name in enumerate(begun, 1)}}


def _image(path: Path) -> Table:
    image = Image.load(path)
    made = image.settings.to_table() | {"method": image.method}
    made |= load_json(image.attributes.get("corrections", "{}"), str(path))
    return {
        "name": path.name,
        "picture": _embedded(image._repr_png_()),
        "evidence": image.evidence,
        "made": dict(_flat(made)),
    }


def _table(rows: Sequence[Mapping[str, Any]]) -> Table:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    cells = [["" if row.get(key) is None else row[key] for key in keys] for row in rows]
    return {"header": keys, "rows": cells}


def _flat(table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in leaves(table):
        if value in (None, "", []):
            continue
        if isinstance(value, list) and isinstance(value[0], Mapping):
            yield from _flat({key: {str(i): each for i, each in enumerate(value, 1)}})
        elif isinstance(value, list):
            yield key, ", ".join(map(str, value))
        else:
            yield key, f"{value:.6g}" if isinstance(value, float) else str(value)


def _trends(run: Run, small: bool) -> str:
    """The drift and the logged sensors over time, if there are any."""
    from matplotlib.figure import Figure

    curves, done = {}, run.done()
    for drift in (Drift.of(run, table) for table in run.tables if table.startswith(DRIFT)):
        if len(drift.offsets) > 1:
            phases = np.degrees([offset.phase_rad for offset in drift.offsets])
            curves[f"{drift.table.replace('_', ' ')} (deg)"] = np.array(drift.times), phases
    for name in run.extents:
        if name.startswith("log_") and np.isfinite(values := run.read(name, done)).any():
            valid = np.isfinite(values)
            curves[name.removeprefix("log_")] = run.read("time_s", done)[valid], values[valid]
    if not curves:
        return ""
    figure = Figure(figsize=(7.5, 0.6 + 1.4 * len(curves)), dpi=120, layout="constrained")
    grid = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    start = min(times.min() for times, _ in curves.values())
    for axes, (name, (times, values)) in zip(grid, curves.items(), strict=True):
        axes.plot((times - start) / 60, values, ".-", markersize=3, linewidth=0.8)
        axes.set_ylabel(name)
    grid[-1].set_xlabel("time (min)")
    figure.suptitle(caption(run), fontsize=10)
    lettering.save(figure, png := io.BytesIO())
    return _embedded(png.getvalue(), small)


def _embedded(png: bytes, small: bool = False) -> str:
    if small:
        import PIL.Image

        picture = PIL.Image.open(io.BytesIO(png)).convert("RGB")
        picture.thumbnail((720, 720))
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=80)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
