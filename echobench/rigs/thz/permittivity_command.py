"""The command that measures a slab's material."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli.app import Json, command, show
from echobench.cli.options import Text, given, option
from echobench.notes import collecting_notes
from echobench.rigs.thz.commands import (
    RIG,
    CalibrationFile,
    EmptyRun,
    Extent,
    Parameter,
    ReceiverOffset,
    SarFile,
)


@command(RIG, 'permittivity run.h5 --thickness "20 mm"')
def permittivity(
    context: typer.Context,
    path: SarFile,
    thickness: Annotated[str, option("LENGTH", "From the slab's front face to its back.")],
    thickness_uncertainty: Annotated[
        Text, option("LENGTH", "One standard deviation of the thickness. [default: none]")
    ] = None,
    through: Annotated[
        Path | None, option("RUN.h5", "A run with no sample, to measure in transmission.")
    ] = None,
    backing: Annotated[
        Text, option("NAME", "What lies behind the slab, for its loss: air (default) or metal.")
    ] = None,
    surface: Annotated[
        Text, option("X", "Where its front face is. [default: the run's, or else found]")
    ] = None,
    y: Annotated[Extent, option("FROM TO", "Only the points within this y count.")] = None,
    z: Annotated[Extent, option("FROM TO", "Only the points within this z count.")] = None,
    delay: Annotated[Text, option("TIME", "The cables' delay. [default: the run's]")] = None,
    conjugate: Annotated[
        bool | None,
        typer.Option("--conjugate/--no-conjugate", help="Whether the phase grows with delay."),
    ] = None,
    parameter: Parameter = None,
    calibration: CalibrationFile = None,
    empty: EmptyRun = None,
    receiver_offset: ReceiverOffset = None,
    as_json: Json = False,
) -> None:
    """Find the permittivity and the loss of a flat slab whose thickness you know.

    They come from the echoes of its two faces, or with --through from what passes through it.
    """
    with collecting_notes() as notes:
        found = echobench.permittivity(path, **given(context))
    show(as_json, asdict(found) | {"notes": notes}, *found.summary(), *notes)
