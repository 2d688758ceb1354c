"""Commands of the time-of-flight rig."""

from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import Json, command, show
from echobench.cli.options import option
from echobench.errors import InputError

RIG = "Time-of-flight camera"

Squares = tuple[int, int]
Coefficients = Annotated[int, typer.Option(min=1, help="How many of each transform to keep.")]
FEATURES = "fourier, hilbert, dct, chirp, kl, or two with +."


@command(RIG, "calibrate boards/ --squares 8 6")
def calibrate(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs, or campaigns.")],
    squares: Annotated[Squares, option("ACROSS DOWN", "How many squares the board has.")] = (8, 6),
    as_json: Json = False,
) -> None:
    """Find a ToF camera's lens from five or more views of a checkerboard."""
    lens, error, views, missed = echobench.calibrate_lens(paths, squares)
    lines = [f"# For the bench file: {views} views agree to {error:.2f} pixels."]
    lines += [f"# No board was found in {path}." for path in missed]
    result = {"lens": lens.to_table(), "error_px": error, "missed": missed}
    keys = (f"{key} = {values}" for key, values in lens.to_table().items())
    show(as_json, result, *lines, "[instruments.camera.lens]", *keys)


@command(RIG, "undistort run.h5 --out frames.npz")
def undistort(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="A ToF run.")],
    out: Annotated[Path, option("FILE.npz", "The new file.")],
    as_json: Json = False,
) -> None:
    """Save a ToF run's frames with the lens's distortion taken out."""
    echobench.undistort(path, out)
    show(as_json, {"out": out}, f"Undistorted frames: {out}")


@command(RIG, "arff scans/ --out train.arff --test test.arff --features chirp+kl")
def arff(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="ToF runs or .npz files.")],
    out: Annotated[Path, option("FILE", "The new table.")],
    test: Annotated[Path | None, option("FILE", "Gets a fifth of the specimens instead.")] = None,
    features: Annotated[str, option("SET", FEATURES)] = "fourier+kl",
    coefficients: Coefficients = 32,
    as_json: Json = False,
) -> None:
    """Write the ToF paper's features as a table for Weka, one row to a pixel."""
    rows = echobench.export_arff(data, out, test, features, coefficients)
    counts = {str(path): count for path, count in rows.items()}
    show(as_json, {"rows": counts}, *(f"{path}: {count:,} rows" for path, count in counts.items()))


@command(RIG, "tree train.arff --test test.arff")
def tree(
    source: Annotated[
        Path, typer.Argument(help="An .arff table to learn, or a model of the ToF paper's method.")
    ],
    test: Annotated[Path | None, option("FILE", "A table to score on.")] = None,
    as_json: Json = False,
) -> None:
    """Print a pruned decision tree."""
    from echobench.classify.metrics import score
    from echobench.io.arff import read_arff

    grown = echobench.decision_tree(source)
    lines = list(grown.lines())
    result: dict[str, Any] = {"tree": lines.copy()}
    if test:
        tested = read_arff(test)
        if tuple(tested.attributes) != grown.attributes:
            raise InputError(f"{test} does not have the attributes of {source}")
        result |= score(tested.labels, grown.classify(tested.values)).to_json()
        lines.append(f"Accuracy on {test}: {result['accuracy']:.1%} of {len(tested.labels):,} rows")
    show(as_json, result, *lines)
