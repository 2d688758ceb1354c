"""Every `echobench` command imports this file, so heavy imports wait inside the function."""

from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli.app import Json, command, show


@command("Beam profile", "beam-width beam.h5")
def beam_width(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="A scan of a beam.")],
    as_json: Json = False,
) -> None:
    """Give a beam's centre and its second-moment diameter."""
    from beam_profile.analysis import locate, read_profile

    run = echobench.Run(path)
    place = locate(read_profile(run, run.intact()))
    show(as_json, place, *(f"{key[:-2]}: {1e3 * value:z.2f} mm" for key, value in place.items()))
