"""Commands that find objects, teach their names and test what was learnt."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli import options
from echobench.cli.app import ANALYSE, LEARN, Json, command, show
from echobench.cli.options import MethodName, Settings, Text, Texts, argument, option, parsed
from echobench.errors import InputError

OneRun = Annotated[Path, argument("RUN.h5", "A run, finished or not.")]
ModelArgument = Annotated[str, argument("MODEL", options.MODEL_HELP)]
DATA_HELP = "Runs, .npz files, folders of them, or `simulated` for the rig's own training set."
Data = Annotated[list[str], argument("DATA...", DATA_HELP)]


@command(ANALYSE, "recognize run.h5 --model my.model")
def recognize(
    path: OneRun,
    model: options.Model = None,
    method: MethodName = None,
    png: Annotated[Path | None, option("FILE", "[default: RUN.objects.png]")] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Find and name the objects in a run, and draw them.

    What --set gives is kept beside the run, and later analyses use it: see `echobench settings`.
    """
    from echobench.acquire.identity import source_of
    from echobench.analysis.pipeline import Analysis
    from echobench.notes import collecting_notes
    from echobench.outputs import Output

    analysis = Analysis(path, model, method, parsed(settings))
    beside = path.with_suffix(".objects.png")
    picture = options.picture_from(png, "recognize", path)
    picture = picture or Output(beside, "recognize", source_of(beside, path)).or_numbered()
    with collecting_notes() as told:
        result = analysis.of_all_points()
        try:
            analysis.draw(result, picture)
            png, drawn = picture.path, f"Picture: {picture.path}"
        except OSError as error:
            if png:
                raise
            drawn = f"No picture could be written beside the run ({error.strerror}): give --png."
        analysis.settings.keep()
    notes = list(dict.fromkeys([*result.summary.get("notes", ()), *told]))
    if result.objects and not result.model:
        notes.append("No model names them: teach one with `label` and `train`, and give --model.")
    lines = [f"{number}. {_described(each)}" for number, each in enumerate(result.objects, 1)]
    table = result.to_json() | {"png": png}
    evidence = result.summary.get("evidence", ())
    show(as_json, table, result.caption, *lines or ["Nothing found"], *notes, *evidence, drawn)


@command(LEARN, "label run.h5 2 stapler --specimen red")
def label(
    path: OneRun,
    number: Annotated[int, typer.Argument(help="The object's number, as `recognize` lists it.")],
    name: Annotated[str, typer.Argument(help='What it is; "" takes its label away.')],
    specimen: Annotated[str, option("NAME", "Which one of its kind.")] = "",
    method: MethodName = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Say what an object in a run is, for `train`. The run itself is not altered."""
    from echobench.analysis.pipeline import Analysis

    analysis = Analysis(path, None, method, parsed(settings))
    objects = analysis.of_all_points().objects
    if not 1 <= number <= len(objects):
        raise InputError(f"there is no object {number}: {path} has {len(objects)}")
    marks = echobench.label(path, objects[number - 1], name, specimen)
    # Training must find the object again.
    analysis.settings.keep()
    lines = [_described({**mark.object, "label": mark.label}) for mark in marks]
    show(as_json, {"marks": [vars(mark) for mark in marks]}, *lines or ["No labels"])


@command(LEARN, "train scans/ --rig thz --out my.model")
def train(
    data: Data,
    out: Annotated[str, option("MODEL", "The model file to write.")],
    rig: Annotated[Text, option("NAME", "[default: the runs']")] = None,
    method: MethodName = None,
    cluster: options.Cluster = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Learn labelled examples, and save the model."""
    chosen = {"method": method or "default", "cluster": cluster, **parsed(settings)}
    model = echobench.train(data, rig, out, progress=options.progress("steps"), **chosen)
    about = model.describe()
    lines = [
        f"{name}: examples {count:,}, specimens or recordings {about['specimens'][name]:,}"
        for name, count in about["examples"].items()
    ]
    show(as_json, about, f"{out}: trained on {about['trained_on']} data", *lines)


@command(LEARN, "evaluate my.model scans/ --png scores.png")
def evaluate(
    model: ModelArgument,
    data: Data,
    png: Annotated[Path | None, option("FILE", "Draw confusion, ROC and t-SNE.")] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Score a model on specimens that it was not trained on."""
    picture = options.picture_from(png, "evaluate", model, *data)
    progress = options.progress("steps")
    evaluation = echobench.evaluate(model, data, progress=progress, **parsed(settings))
    table = evaluation.to_json()
    if picture:
        from echobench.classify.plots import save_evaluation

        with picture.drawing() as sketch:
            save_evaluation(evaluation, sketch)
    width = max(map(len, table["classes"]))
    examples = f"{table['examples']} {table['data']} examples ({table['split']})"
    lines = [f"{table['accuracy']:.1%} right of {examples}"]
    lines += [f"{'':{width}} precision    recall         F       AUC      taken for each class"]
    for row, name in enumerate(table["classes"]):
        scores = [table[column][row] for column in ("precision", "recall", "f_score", "auc")]
        cells = "".join(f"{'-':>10}" if score is None else f"{score:10.3f}" for score in scores)
        counts = "".join(f"{count:6}" for count in table["confusion"][row])
        lines.append(f"{name:{width}}{cells}  {counts}")
    show(as_json, table, *lines, *table["notes"])


@command(LEARN, "predict my.model echoes.npz --json")
def predict(
    model: ModelArgument, data: Data, settings: Settings = None, as_json: Json = False
) -> None:
    """Give a label for each example."""
    progress = options.progress("steps")
    prediction = echobench.predict(model, data, progress=progress, **parsed(settings))
    answers = zip(prediction.labels.tolist(), prediction.confidence.tolist(), strict=True)
    lines = (_described({"label": name, "confidence": sure}) for name, sure in answers)
    show(as_json, prediction.to_json(), *lines)


def _described(found: Mapping[str, Any]) -> str:
    name, sure = found.get("label") or "unlabelled", found.get("confidence")
    parts = [f"{name} ({sure:.0%})" if sure and name != "unknown" else name]
    for key, value in found.items():
        if key.endswith("_m") and value is not None:
            lengths = value if isinstance(value, list) else [value]
            parts.append(f"{key[:-2]} {' x '.join(f'{each * 1e3:z.1f}' for each in lengths)} mm")
        elif isinstance(value, bool):
            parts += [key] * value
        elif key.endswith("_deg"):
            angles = value if isinstance(value, list) else [value]
            parts.append(f"{key[:-4]} {' and '.join(f'{each:z.0f}' for each in angles)} deg")
        elif isinstance(value, int | float | str) and "label" not in key and key != "confidence":
            parts.append(f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}")
    return ", ".join(parts)


@command(LEARN, "audit sets/training.pkl --method baseline --png audit.png")
def audit(
    data: Annotated[list[str], argument("DATA...", "As for `train`.")],
    model: Annotated[Text, option("M", "A model file, or builtin:RIG.")] = None,
    test: Annotated[Texts, option("DATA", "A test set, labelled or not.")] = None,
    rig: Annotated[str, option("NAME", "With no model: the data's rig.")] = "doppler",
    method: Annotated[str, option("NAME", "With no model: the method to train.")] = "default",
    by: Annotated[Texts, option("COLUMN", "Break down by this too.")] = None,
    png: options.Picture = None,
    as_json: Json = False,
) -> None:
    """Show a data set's balance, its leaks, and a model's AUC by SNR and site."""
    picture = options.picture_from(png, "audit", *data, *test or ())
    report = echobench.audit(data, model, test=test, rig=rig, method=method, by=by or ())
    if picture:
        with picture.drawing() as sketch:
            report.draw(sketch)
    tables = report.to_json()
    show(as_json, tables, *(line for part in tables.items() for line in _lines(*part)))


def _lines(name: str, table: dict[str, Any]) -> Iterator[str]:
    def line(title: str, scores: dict[str, Any]) -> str:
        area = "    -" if scores["auc"] is None else f"{scores['auc']:.3f}"
        counts = ", ".join(f"{count:,} {label}" for label, count in scores["examples"].items())
        return f"{title:36} AUC {area}   {counts}"

    yield line(f"{name} ({table['data']})", table)
    if name != "training":
        leaking = len(table["leaking_groups"])
        yield f"  {leaking:,} of {table['groups']:,} tracks are also in training"
    for facet, values in table["by"].items():
        yield from (line(f"  {facet} {value}", scores) for value, scores in values.items())
