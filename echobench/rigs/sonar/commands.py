"""Commands that only the sonar has."""

from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli.app import Json, command, show

RIG = "Sonar"


@command(RIG, 'sonar-delay disc.h5 --range "1 m"')
def sonar_delay(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="Pings of a disc, face on.")],
    distance: Annotated[
        str, typer.Option("--range", help="From the speaker's face to the disc's, at x = 0.")
    ],
    as_json: Json = False,
) -> None:
    """Measure the sonar's system delay, for the bench file."""
    delay = echobench.sonar_delay(path, distance)
    line = f'Under the bench\'s microphone, write: delay = "{delay * 1e6:.1f} us"'
    show(as_json, {"delay_s": delay}, line)
