"""Commands of the time-of-flight rig."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import Json, command, show
from echobench.errors import InputError

Coefficients = Annotated[int, typer.Option(min=1, help="How many of each transform to keep.")]
SPLITS = "pixel", "recording"


@command("calibrate boards/ --squares 8 6")
def calibrate(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs, or campaigns.")],
    squares: Annotated[tuple[int, int], typer.Option(metavar="ACROSS DOWN")] = (8, 6),
    as_json: Json = False,
) -> None:
    """Find a ToF camera's lens from five or more views of a checkerboard."""
    from echobench.rigs.tof import tools

    folders = (echobench.campaign_runs(p) if p.is_dir() else [echobench.Run(p)] for p in paths)
    runs = [run for folder in folders for run in folder]
    lens, error, missed = tools.calibrate(runs, squares)
    show(
        as_json,
        {"lens": lens.to_table(), "error_px": error, "missed": missed},
        f"# For the bench file: {len(runs) - len(missed)} views agree to {error:.2f} pixels.",
        *(f"# No board was found in {path}." for path in missed),
        "[instruments.camera.lens]",
        *(f"{key} = {values}" for key, values in lens.to_table().items()),
    )


@command("undistort run.h5 --out frames.npz")
def undistort(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="A ToF run.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="The new file.")],
    as_json: Json = False,
) -> None:
    """Save a ToF run's frames with the lens's distortion taken out."""
    from echobench.rigs.tof import tools

    tools.undistort(echobench.Run(path), out)
    show(as_json, {"out": out}, f"Undistorted frames: {out}")


@command("arff scans/ --out train.arff --test test.arff --features chirp+kl")
def arff(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="ToF runs or .npz files.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new table.")],
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Gets a fifth of the specimens instead.")
    ] = None,
    features: Annotated[
        str, typer.Option(metavar="SET", help="fourier, hilbert, dct, chirp, kl, or two with +.")
    ] = "fourier+kl",
    coefficients: Coefficients = 32,
    as_json: Json = False,
) -> None:
    """Write the ToF paper's features as a table for Weka, one row to a pixel."""
    from echobench.rigs.tof import tools
    from echobench.workflows.learning import load_examples

    rows = tools.export_arff(load_examples(data, "tof", "paper"), features, out, test, coefficients)
    counts = {str(path): count for path, count in rows.items()}
    show(as_json, {"rows": counts}, *(f"{path}: {count:,} rows" for path, count in counts.items()))


@command("tree train.arff --test test.arff")
def tree(
    source: Annotated[
        Path, typer.Argument(help="An .arff table to learn, or a model of the ToF paper's method.")
    ],
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="A table to score on.")] = None,
    as_json: Json = False,
) -> None:
    """Print a pruned decision tree."""
    from echobench.classify.metrics import score
    from echobench.rigs.recognition import load_model
    from echobench.rigs.tof.arff import read_arff
    from echobench.rigs.tof.paper import PixelVote
    from echobench.rigs.tof.tree import Tree

    if source.suffix.lower() == ".arff":
        table = read_arff(source)
        grown = Tree.fit(table.attributes, table.values, table.labels)
    elif isinstance(classifier := load_model(source).classifier, PixelVote):
        grown = classifier.tree
    else:
        raise InputError(f"{source} has no tree: train it with --rig tof --method paper")
    lines = list(grown.lines())
    result: dict[str, Any] = {"tree": lines.copy()}
    if test:
        tested = read_arff(test)
        if tuple(tested.attributes) != grown.attributes:
            raise InputError(f"{test} does not have the attributes of {source}")
        result |= score(tested.labels, grown.classify(tested.values)).to_json()
        lines.append(f"Accuracy on {test}: {result['accuracy']:.1%} of {len(tested.labels):,} rows")
    show(as_json, result, *lines)


@command("tof-paper --json")
def tof_paper(
    frames: Annotated[int, typer.Option(min=2, max=1000, help="To a recording.")] = 300,
    pixels: Annotated[int, typer.Option(min=5, max=500, help="Of each 20 x 25 region.")] = 500,
    coefficients: Coefficients = 32,
    seed: Annotated[int, typer.Option(min=0, help="Picks the specimens and the noise.")] = 0,
    as_json: Json = False,
) -> None:
    """Repeat the ToF paper's three experiments on simulated frames, for all 15 feature sets."""
    from echobench.rigs.tof.experiments import run_experiments

    report = run_experiments(
        frames, pixels, coefficients, seed, lambda name: print(f"Learning {name}", file=sys.stderr)
    )
    lines = [
        line
        for name, sets in report["experiments"].items()
        for line in _experiment(name, sets, report["microseconds_per_pixel"])
    ]
    legend = (
        "fir: the share of a new fir recording taken for wood, untaught and then taught.",
        "--json has every set's figures, also by shutter and pose.",
    )
    show(as_json, report, *lines, *legend)


def _experiment(name: str, sets: Mapping[str, Any], times: Mapping[str, float]) -> Iterator[str]:
    columns = list(next(iter(sets.values())))
    yield f"{name.replace('_', ' ').capitalize()} (simulated): % of pixels right, split by"
    yield f"{'':16}{''.join(f'{each:>11}' for each in columns)}   us/pixel"
    for features, splits in sets.items():
        cells = "".join(f"{100 * splits[each]['accuracy']:11.1f}" for each in columns)
        yield f"{features:16}{cells}{times[features]:11.1f}"
    best = max(sets, key=lambda features: sets[features]["pixel"]["accuracy"])
    heads = "".join(f"{each:>6}" for each in ("TP", "TN", "FP", "FN", "prec.", "rec.", "F"))
    yield f"\n{best:16}{'split by pixel':^42}  {'split by recording':^42}\n{'':16}{heads}  {heads}"
    for material in sets[best]["pixel"]["materials"]:
        halves = (sets[best][split]["materials"][material].values() for split in SPLITS)
        yield f"{material:16}" + "  ".join("".join(map(_cell, half)) for half in halves)
    yield ""


def _cell(value: float | None) -> str:
    return f"{value:6.2f}" if isinstance(value, float) else f"{'-' if value is None else value:>6}"
