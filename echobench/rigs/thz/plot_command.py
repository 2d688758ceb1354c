"""The command that draws a SAR run's data before focusing."""

from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli import figure_options as figure
from echobench.cli.app import Json, command, show
from echobench.cli.options import Text, Texts, argument, given, option
from echobench.errors import InputError
from echobench.notes import collecting_notes
from echobench.rigs.thz.commands import RIG, CalibrationFile, EmptyRun, Inverse, Parameter, SarFile

KINDS = {
    "sweep": "sweep",
    "profile": "range_profile",
    "b-scan": "b_scan",
    "c-scan": "c_scan",
    "transmission": "transmission",
}
PLACE = "y=3mm,z=0mm"
SIGN_HELP = "Whether the data's phase grows with delay. [default: as kept or found]"


@command(RIG, "plot b-scan run.h5 --at z=0mm --out b-scan.png")
def plot(
    context: typer.Context,
    kind: Annotated[str, argument("KIND", f"One of {', '.join(KINDS)}.")],
    path: SarFile,
    out: Annotated[Path, option("FILE", f"{figure.ENDINGS}.")],
    parameter: Parameter = None,
    at: Annotated[Text, option(PLACE, "Where the other axes stand. [default: the middle]")] = None,
    point: Annotated[int | None, option("N", "A point's number, in place of --at.")] = None,
    along: Annotated[Text, option("AXIS", "x, y, z, rotation or point, for a B-scan.")] = None,
    frequency: Annotated[Text, option("FREQUENCY", "Map the nearest measured one.")] = None,
    range: Annotated[
        figure.Extent, option("NEAR FAR", "From the antenna: a profile's span, or a map's gate.")
    ] = None,
    through: Annotated[Path | None, option("RUN.h5", "Transmission with no sample.")] = None,
    clear: Annotated[Text, option(PLACE, "Or a place in this scan with no sample.")] = None,
    window: Annotated[Text, option("NAME", "none, hann (default), hamming or blackman.")] = None,
    background: Annotated[Text, option("NAME", "mean takes off the mean sweep.")] = None,
    delay: Annotated[Text, option("TIME", "To take off. [default: as kept or stated]")] = None,
    conjugate: Annotated[
        bool | None, typer.Option("--conjugate/--no-conjugate", help=SIGN_HELP)
    ] = None,
    calibration: CalibrationFile = None,
    empty: EmptyRun = None,
    inverse: Inverse = None,
    quantities: Annotated[
        Texts, option("NAME", "level, phase, delay or range. May be repeated.", "--show")
    ] = None,
    width: figure.Width = None,
    dynamic_range: figure.DynamicRange = None,
    titles: figure.Titles = None,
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
    """Draw a run before focusing: a sweep, a range profile, a B-scan, a C-scan or transmission.

    The settings that are kept for the run apply. Options given here are not kept.
    """
    settings = given(context)
    if (name := settings.pop("kind").lower()) not in KINDS:
        raise InputError(f"there is no plot {kind!r}: name one of {', '.join(KINDS)}, then the run")
    if name != "transmission" and (through or clear):
        raise InputError("--through and --clear are for `plot transmission`")
    looks = {k: settings.pop(k) for k in settings.keys() & echobench.FigureSettings.model_fields}
    if quantities:
        looks["show"] = [each.lower() for each in settings.pop("quantities")]
    with collecting_notes() as notes:
        data = getattr(echobench, KINDS[name])(path, **settings)
        echobench.export(data, out, **looks)
    record = {"out": out, "caption": data.attrs["caption"], "sizes": dict(data.sizes)}
    show(as_json, record | {"notes": notes}, *notes, data.attrs["caption"], f"Wrote {out}")
