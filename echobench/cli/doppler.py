"""Commands of the Doppler rig."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from echobench.cli.app import Json, command, show
from echobench.errors import InputError

ModelOption = Annotated[
    str | None, typer.Option(metavar="M", help="A model file, or builtin:doppler.")
]
Png = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it.")]


def _text(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


@command('import-iq walk.wav --carrier "24.125 GHz" --out walk.h5')
def import_iq(
    source: Annotated[Path, typer.Argument(help="A stereo WAV file (I, Q), or an .npz file.")],
    carrier: Annotated[str, _text("FREQUENCY", "The radar's own frequency.")],
    out: Annotated[Path, _text("RUN.h5", "The new run file.")],
    sample_rate: Annotated[str | None, _text("RATE", "[default: the file's]")] = None,
    key: Annotated[str | None, _text("NAME", "Which array of an .npz file.")] = None,
    label: Annotated[str | None, _text("NAME", "What is in it, for training.")] = None,
    specimen: Annotated[str | None, _text("NAME", "Which one of its kind.")] = None,
    as_json: Json = False,
) -> None:
    """Make a run file from a Doppler radar's I and Q that were recorded elsewhere."""
    from echobench.rigs.doppler.recordings import import_recording, plan_of
    from echobench.workflows.runs import info

    run = import_recording(
        source, out, carrier, sample_rate=sample_rate, key=key, label=label, specimen=specimen
    )
    show(as_json, info(run), f"{out}: {len(run) * plan_of(run).dwell:.1f} s")


@command("tracks night/ --model my.model")
def tracks(
    source: Annotated[Path, typer.Argument(help="A stream's folder, or a run.")],
    model: ModelOption = None,
    png: Png = None,
    until: Annotated[str | None, _text("TIME", "Draw the minute that ends here.")] = None,
    as_json: Json = False,
) -> None:
    """List who passed a Doppler radar, when and how fast, and where samples are missing."""
    from echobench.acquire.runfile.reader import Run
    from echobench.rigs.doppler.following import follow_runs
    from echobench.rigs.doppler.recognizer import RECOGNIZER
    from echobench.rigs.doppler.showing import Settings, title_of
    from echobench.workflows.recognition import check_picture, model_for
    from echobench.workflows.streams import stream_parts

    if png:
        check_picture(png)
    if not (paths := stream_parts(source) if source.is_dir() else [source]):
        raise InputError(f"{source} holds no stream")
    until_s = Settings.parse({"until": until}, "").until
    result = follow_runs(map(Run, paths), model_for(Run(paths[0]), model, None), until_s)
    result = replace(result, run=str(source))
    if png:
        RECOGNIZER.draw(result, png)
    lines = [
        f"{each['start_s']:9.1f} to {each['end_s']:.1f} s: {title_of(each)}, "
        f"{each['speed_m/s']:+.2f} m/s"
        for each in result.objects
    ]
    table = result.to_json()
    show(as_json, table, result.caption, *lines or ["Nothing passed"], *table["notes"])


@command("mafat-sets sets/ --scale 0.2")
def mafat_sets(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    seed: Annotated[int, typer.Option(help="Other seeds give other tracks.")] = 0,
    scale: Annotated[float, typer.Option(help="1 is 6,656 training segments, 0.5 GB in all.")] = 1,
    as_json: Json = False,
) -> None:
    """Simulate five sets in the format of the MAFAT radar challenge, with its biases."""
    from echobench.rigs.doppler.mafat import write_simulated_sets

    counts = write_simulated_sets(out, seed, scale)
    lines = (f"{out / name}.pkl: {count:,} simulated segments" for name, count in counts.items())
    show(as_json, counts, *lines)


@command("mafat-submit my.model sets/test.pkl --out submission.zip")
def mafat_submit(
    model: Annotated[str, typer.Argument(help="A model file, or builtin:doppler.")],
    test: Annotated[Path, typer.Argument(metavar="SET.pkl", help="The challenge's test set.")],
    out: Annotated[Path, _text("FILE.zip", "The new submission.")],
    as_json: Json = False,
) -> None:
    """Write a submission to the MAFAT radar challenge."""
    from echobench.rigs.doppler.mafat import submit

    count = submit(model, test, out)
    show(as_json, {"path": out, "segments": count}, f"{out}: {count:,} segments")


@command("audit sets/training.pkl --method baseline --png audit.png")
def audit(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="As for `train`.")],
    model: ModelOption = None,
    test: Annotated[list[str] | None, _text("DATA", "A test set, labelled or not.")] = None,
    rig: Annotated[str, _text("NAME", "With no model: the data's rig.")] = "doppler",
    method: Annotated[str, _text("NAME", "With no model: the method to train.")] = "default",
    by: Annotated[list[str] | None, _text("COLUMN", "Break down by this too.")] = None,
    png: Png = None,
    as_json: Json = False,
) -> None:
    """Show a data set's balance, its leaks, and a model's AUC by SNR and site."""
    from echobench.workflows.audit import audit
    from echobench.workflows.recognition import check_picture

    if png:
        check_picture(png)
    report = audit(data, model, test=test, rig=rig, method=method, by=by or ())
    if png:
        report.draw(png)
    tables = report.to_json()
    show(as_json, tables, *(line for part in tables.items() for line in audit_lines(*part)))


def audit_lines(name: str, table: dict[str, Any]) -> Iterator[str]:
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
