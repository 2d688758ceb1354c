"""Options that several commands share."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echobench.errors import InputError

if TYPE_CHECKING:
    from echobench.outputs import Output


def option(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning)


def argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning)


Text = str | None
Texts = list[str] | None
BENCH_HELP = "A bench file, sim:NAME, replay:FILE or replay:bytes:FILE."
MODEL_HELP = "A model file, or builtin:RIG."
RunFile = Annotated[Path, argument("RUN.h5", "A run file, or a campaign's folder.")]
NewRun = Annotated[Path, option("RUN.h5", "The new run file.")]
Bench = Annotated[str, option("B", BENCH_HELP)]
SPEED_HELP = "Simulate at this multiple of real time, in place of instantly."
Speed = Annotated[float | None, typer.Option(help=SPEED_HELP)]
Record = Annotated[Path | None, option("FILE", "Save a transcript to replay.")]
CLUSTER_HELP = "A Dask scheduler to work on. [default: this computer's cores]"
Cluster = Annotated[Text, option("ADDRESS", CLUSTER_HELP)]
MODEL_DEFAULT = "[default: built in if the run is simulated, or none]"
Model = Annotated[Text, option("M", f"{MODEL_HELP} {MODEL_DEFAULT}")]
MethodName = Annotated[Text, option("NAME", "Such as default or paper.")]
Picture = Annotated[Path | None, option("FILE", "Draw it.")]
SET_HELP = 'A setting of the analysis, such as "range=25 mm, 100 mm". May be repeated.'
Settings = Annotated[Texts, option("KEY=VALUE", SET_HELP, "--set")]
# The workflows take these beside the settings of an analysis.
_INPUTS = {"run", "source", "data", "rig", "model", "method", "images", "folds", "settings"}
_ARGUMENTS = _INPUTS | {"out", "png", "keep", "cluster", "progress", "on_result"}


def given(context: typer.Context) -> dict[str, Any]:
    """The options of a command that were given, less those that are no settings."""
    options = {k: v for k, v in context.params.items() if k not in ("path", "out", "as_json")}
    return {name: value for name, value in options.items() if value not in (None, (), [])}


def parsed(settings: list[str] | None) -> dict[str, Any]:
    """What `--set` gave. Commas make a list."""
    table: dict[str, Any] = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        key, values = key.strip().lower().replace("-", "_"), [v.strip() for v in value.split(",")]
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {setting!r}")
        if key in _ARGUMENTS:
            raise InputError(f"{key} is not a setting of the analysis")
        table[key] = values if len(values) > 1 else values[0]
    return table


def picture_from(png: Path | None, command: str, *sources: str | Path) -> "Output | None":
    """The picture that `--png` asks for, if it may be written."""
    from echobench.acquire.identity import source_of
    from echobench.outputs import checked_picture

    return checked_picture(png, command, source_of(png, *sources)) if png else None


def progress(things: str) -> Callable[[int, int], None]:
    """A line on stderr now and then."""
    shown = time.monotonic()

    def tell(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > 5:
            shown = time.monotonic()
            print(f"{done:,} of {total:,} {things}", file=sys.stderr)

    return tell
