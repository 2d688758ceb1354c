"""Analyse every run of a campaign, on this computer's cores or on a Dask cluster."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from echobench.acquire.identity import source_of
from echobench.acquire.runfile.reader import Run
from echobench.analysis.pipeline import Analysis, picture_of
from echobench.analysis.recognizer import NO_MODEL, ModelSource, find_recognizer, load_model
from echobench.errors import EchobenchError, InputError
from echobench.files import head, replacing, require_folder_of, require_replaceable, write_csv
from echobench.model import leaves
from echobench.outputs import Output, png_bytes
from echobench.rigs.rig import find_rig
from echobench.spread import spread
from echobench.workflows.campaign_folder import Unusable, run_files

# Each analysis has threads of its own and may need gigabytes, so more gain little.
MOST_WORKERS = 4


@dataclass(frozen=True)
class Outcome:
    """What came of one run. One that cannot be analysed has an `error`, and stops no other."""

    path: Path
    result: dict[str, Any]
    """As `echobench recognize --json` prints it."""
    png: bytes = b""
    error: str = ""
    usable: bool = True
    """False if the file itself is missing, damaged or not the run that it should be."""

    @property
    def objects(self) -> list[dict[str, Any]]:
        return list(self.result.get("objects", ()))


def outcomes(
    files: Sequence[Run | Unusable],
    model: ModelSource | None,
    method: str | None,
    settings: Mapping[str, Any],
    cluster: str | None,
) -> Iterator[Outcome]:
    runs = [each for each in files if isinstance(each, Run)]
    # A wrong name is one error, and not one for each run.
    if model is not None and model != NO_MODEL:
        load_model(model)
        if isinstance(model, str | Path) and Path(model).exists():
            model = Path(model).absolute()
    for rig in {run.rig for run in runs} if method else ():
        find_recognizer(rig).method(str(method))
    work = partial(_examine, model, method, settings)
    examined = spread(work, [run.path.absolute() for run in runs], cluster, MOST_WORKERS)
    return _in_order(files, examined)


def _in_order(files: Sequence[Run | Unusable], examined: Iterator[Outcome]) -> Iterator[Outcome]:
    for each in files:
        if isinstance(each, Unusable):
            yield Outcome(each.path.absolute(), {}, error=each.problem, usable=False)
        else:
            yield next(examined)
    yield from examined  # There is no more, but its workers end only when it does.


def _examine(
    model: ModelSource | None, method: str | None, settings: Mapping[str, Any], path: Path
) -> Outcome:
    try:
        if not find_rig((run := Run(path)).rig).recognizer:
            return Outcome(path, {}, picture_of(run))
        analysis = Analysis(run, model, method, settings)
        if analysis.refusal:
            analysis.settings.keep()  # The picture is made with what is kept.
            with suppress(InputError):  # It may have nothing to focus.
                return Outcome(path, {}, picture_of(run), analysis.refusal)
            return Outcome(path, {}, error=analysis.refusal)
        result = analysis.of_all_points()
        png = png_bytes(partial(analysis.recognizer.draw, result))
        analysis.settings.keep()
        return Outcome(path, result.to_json(), png)
    except EchobenchError as error:
        return Outcome(path, {}, error=str(error))


def object_rows(outcome: Outcome) -> list[dict[str, Any]]:
    """One flat row for each object, or one row if there is none."""
    plan = Run(outcome.path).stored("plan") if outcome.usable else {}
    run = {"run": outcome.path.name, "run_label": plan.get("label", "")}
    run |= {"specimen": plan.get("specimen", ""), "simulated": outcome.result.get("simulated", "")}
    rows = [
        run | {"object": number, **dict(_cells(found))}
        for number, found in enumerate(outcome.objects, 1)
    ]
    return rows or [run | ({"error": outcome.error} if outcome.error else {})]


def _cells(found: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A list gets a column for each item: `size_m` becomes `size_x_m` and so on."""
    for key, value in leaves(found):
        if isinstance(value, list | tuple):
            stem, _, unit = key.rpartition("_") if "_" in key else (key, "", "")
            parts = "xyz" if len(value) == 3 and unit == "m" else range(len(value))
            yield from zip((f"{stem}_{p}_{unit}".rstrip("_") for p in parts), value, strict=True)
        else:
            yield key, value


def process_campaign(
    source: Run | str | Path,
    out: str | Path | None = None,
    *,
    model: ModelSource | None = None,
    method: str | None = None,
    cluster: str | None = None,
    on_result: Callable[[Outcome], None] | None = None,
    **settings: Any,
) -> list[Outcome]:
    """Recognise each run, into `out`: its picture and its JSON, and objects.csv for all.

    `out` is by default the folder `results` beside the runs. The rest is as for `recognize`.
    """
    if not (runs := run_files(source)):
        raise InputError(f"{source} has no run yet")
    folder = results_folder(source.path if isinstance(source, Run) else Path(source), out)
    require_folder_of(folder)
    table = folder / "objects.csv"
    if table.exists():
        require_replaceable(table, "a table of objects", lambda csv: b"run_label" in head(csv, 20))
    results, kept = outcomes(runs, model, method, settings, cluster), []
    folder.mkdir(exist_ok=True)
    for outcome in results:
        if outcome.usable:
            _save(outcome, folder)
        kept.append(replace(outcome, png=b""))
        if on_result:
            on_result(outcome)
    write_csv(table, [row for each in kept for row in object_rows(each)])
    return kept


def _save(outcome: Outcome, folder: Path) -> None:
    """Its picture and its JSON. Those of a run that has since been renamed are left alone."""
    png = folder / f"{outcome.path.stem}.objects.png"
    picture = Output(png, "process", source_of(png, outcome.path)).or_numbered()
    if outcome.png:
        picture.write(outcome.png)
    else:
        picture.path.unlink(missing_ok=True)
    stored = json.dumps(outcome.result or {"error": outcome.error}, indent=1, default=str)
    with replacing(picture.path.with_suffix(".json")) as draft:
        draft.write_text(stored, encoding="utf-8")


def results_folder(source: Path, out: str | Path | None) -> Path:
    return Path(out or (source if source.is_dir() else source.parent) / "results")
