"""Commands of the Doppler rig."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from echobench.cli._options import NewRun, Picture, Text, option, picture_from
from echobench.cli.app import Json, command, show
from echobench.errors import InputError


@command('import-iq walk.wav --carrier "24.125 GHz" --out walk.h5')
def import_iq(
    source: Annotated[Path, typer.Argument(help="A stereo WAV file (I, Q), or an .npz file.")],
    carrier: Annotated[str, option("FREQUENCY", "The radar's own frequency.")],
    out: NewRun,
    sample_rate: Annotated[Text, option("RATE", "[default: the file's]")] = None,
    key: Annotated[Text, option("NAME", "Which array of an .npz file.")] = None,
    label: Annotated[Text, option("NAME", "What is in it, for training.")] = None,
    specimen: Annotated[Text, option("NAME", "Which one of its kind.")] = None,
    as_json: Json = False,
) -> None:
    """Make a run file from a Doppler radar's I and Q that were recorded elsewhere."""
    from echobench.rigs.doppler.importing import import_recording
    from echobench.rigs.doppler.plan import DopplerPlan
    from echobench.rigs.lookup import plan_of
    from echobench.workflows.runs import info

    run = import_recording(
        source, out, carrier, sample_rate=sample_rate, key=key, label=label, specimen=specimen
    )
    show(as_json, info(run), f"{out}: {len(run) * plan_of(run, DopplerPlan).dwell:.1f} s")


@command("tracks night/ --model my.model")
def tracks(
    source: Annotated[Path, typer.Argument(help="A stream's folder, or a run.")],
    model: Annotated[Text, option("M", "A model file, or builtin:doppler.")] = None,
    png: Picture = None,
    until: Annotated[Text, option("TIME", "Draw the minute that ends here.")] = None,
    as_json: Json = False,
) -> None:
    """List who passed a Doppler radar, when and how fast, and where samples are missing."""
    from echobench.acquire.runfile.reader import Run
    from echobench.rigs.doppler.following import follow_runs
    from echobench.rigs.doppler.recognizer import RECOGNIZER
    from echobench.rigs.doppler.showing import Settings
    from echobench.rigs.recognition import model_for
    from echobench.rigs.results import name_of
    from echobench.workflows.streams import stream_parts

    picture = picture_from(png, "tracks", source)
    if not (paths := stream_parts(source) if source.is_dir() else [source]):
        raise InputError(f"{source} holds no stream")
    until_s = Settings.parse({"until": until}, "").until
    result = follow_runs(map(Run, paths), model_for(Run(paths[0]), model, None), until_s)
    result = replace(result, run=str(source))
    if picture:
        with picture.drawing() as sketch:
            RECOGNIZER.draw(result, sketch)
    lines = [
        f"{each['start_s']:9.1f} to {each['end_s']:.1f} s: {name_of(each, 'track')}, "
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
    out: Annotated[Path, option("FILE.zip", "The new submission.")],
    as_json: Json = False,
) -> None:
    """Write a submission to the MAFAT radar challenge."""
    from echobench.rigs.doppler.mafat import submit

    count = submit(model, test, out)
    show(as_json, {"path": out, "segments": count}, f"{out}: {count:,} segments")
