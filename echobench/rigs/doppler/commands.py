"""Commands of the Doppler rig."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import Json, command, show
from echobench.cli.options import NewRun, Picture, Text, option, picture_from

RIG = "Doppler radar"


@command(RIG, 'import-iq walk.wav --carrier "24.125 GHz" --out walk.h5')
def import_iq(
    source: Annotated[
        Path, typer.Argument(help="A WAV, .npy or .npz file, with I and Q or with one channel.")
    ],
    carrier: Annotated[str, option("FREQUENCY", "The radar's own frequency.")],
    out: NewRun,
    sample_rate: Annotated[Text, option("RATE", "[default: the file's]")] = None,
    key: Annotated[Text, option("NAME", "Which array of an .npz file.")] = None,
    label: Annotated[Text, option("NAME", "What is in it, for training.")] = None,
    specimen: Annotated[Text, option("NAME", "Which one of its kind.")] = None,
    as_json: Json = False,
) -> None:
    """Make a run file from a Doppler radar's signal that was recorded elsewhere."""
    from echobench.rigs.doppler.plan import DopplerPlan
    from echobench.rigs.lookup import plan_of

    run = echobench.import_recording(
        source, out, carrier, sample_rate=sample_rate, key=key, label=label, specimen=specimen
    )
    seconds = len(run) * plan_of(run, DopplerPlan).dwell
    show(as_json, echobench.info(run), f"{out}: {seconds:.1f} s")


@command(RIG, "tracks night/ --model my.model")
def tracks(
    source: Annotated[Path, typer.Argument(help="A stream's folder, or a run.")],
    model: Annotated[Text, option("M", "A model file, or builtin:doppler.")] = None,
    png: Picture = None,
    until: Annotated[Text, option("TIME", "Draw the minute that ends here.")] = None,
    as_json: Json = False,
) -> None:
    """List who passed a Doppler radar, when and how fast, and where samples are missing."""
    picture = picture_from(png, "tracks", source)
    result = echobench.tracks(source, model, until)
    if picture and result.plot:
        with picture.drawing() as sketch:
            result.plot(result, sketch)
    lines = [
        f"{each['start_s']:9.1f} to {each['end_s']:.1f} s: {each.name('track')}, {_speed(each)}"
        for each in result.objects
    ]
    table = result.to_json()
    show(as_json, table, result.caption, *lines or ["Nothing passed"], *table["notes"])


def _speed(track: Mapping[str, Any]) -> str:
    speed = track["speed_m/s"]
    return f"{speed:.2f} m/s, direction unknown" if "direction" in track else f"{speed:+.2f} m/s"
