"""The options of the commands that draw a figure. Each is a field of FigureSettings."""

from typing import Annotated

import typer

from echobench.cli.options import Text, Texts, option

Extent = tuple[str, str] | None
ENDINGS = "Ends in .npz, .mat, .nc, .csv, .png, .svg or .pdf"
SCALE_HELP = "common (default), or panel for each panel's own peak."
ABSOLUTE_HELP = "Levels as they are, or over the peak. [default: relative for images]"
FLIP_HELP = "The axes that run the other way in the picture: y, z, yz, x or none."

Width = Annotated[Text, option("LENGTH", "Of a figure. [default: 85 mm; before focusing 160 mm]")]
DynamicRange = Annotated[
    Text, option("LEVEL", "Of its colours. [default: 35 dB; before focusing 60 dB]")
]
Titles = Annotated[Texts, option("TEXT", "Once for each panel.", "--title")]
Scale = Annotated[Text, option("NAME", SCALE_HELP)]
Linear = Annotated[bool | None, typer.Option("--linear", help="Amplitudes in place of decibels.")]
Absolute = Annotated[bool | None, typer.Option("--absolute/--relative", help=ABSOLUTE_HELP)]
CropX = Annotated[Extent, option("FROM TO", "Crop the figure along x.")]
CropY = Annotated[Extent, option("FROM TO", "Crop the figure along y.")]
CropZ = Annotated[Extent, option("FROM TO", "Crop the figure along z.")]
Flip = Annotated[Text, option("AXES", FLIP_HELP)]
Columns = Annotated[int | None, option("N", "Panels in a row.")]
Colours = Annotated[Text, option("NAME", "A Matplotlib colour map. [default: inferno]")]
FontSize = Annotated[float | None, option("POINTS", "[default: 8]")]
Dpi = Annotated[int | None, option("N", "[default: 600]")]
