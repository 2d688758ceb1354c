"""Options that several commands share."""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def given(arguments: Mapping[str, Any], *others: str) -> dict[str, Any]:
    """Of a command's `locals()`, the options that were given and are passed on by name."""
    skipped = "path", "out", "as_json", *others
    return {k: v for k, v in arguments.items() if k not in skipped and v is not None}


def progress(things: str) -> Callable[[int, int], None]:
    """A line on stderr now and then."""
    shown = time.monotonic()

    def tell(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > 5:
            shown = time.monotonic()
            print(f"{done:,} of {total:,} {things}", file=sys.stderr)

    return tell


SarFile = Annotated[Path, typer.Argument(metavar="RUN.h5", help="A SAR run.")]
CalibrationFile = Annotated[Path | None, option("FILE", "A file from `calibrate-sar`, to apply.")]
EmptyRun = Annotated[Path | None, option("RUN.h5", "A scan of the empty scene, to subtract.")]
Inverse = Annotated[
    bool | None,
    typer.Option("--inverse/--no-inverse", help="The stages moved the scene, not the antenna."),
]
Offset = Annotated[
    tuple[str, str, str] | None, option("X Y Z", "Of a separate receiver, from the transmitter.")
]
Cluster = Annotated[
    str | None, option("ADDRESS", "A Dask scheduler to work on. [default: this computer's cores]")
]
