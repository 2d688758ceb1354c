"""Commands that repeat what the papers did."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import STUDIES, Json, command, show
from echobench.cli.options import option
from echobench.rigs.tof.commands import Coefficients

SONAR_SPLITS = {"row": "each pass along y kept together", "x": "on ranges that were not trained on"}
TOF_SPLITS = "pixel", "recording"
CAMPAIGN = "A campaign like examples/sonar-campaign.toml. [default: simulate one]"


@command(STUDIES, "sonar-table")
def sonar_table(
    folder: Annotated[Path | None, typer.Argument(help=CAMPAIGN)] = None,
    noise: Annotated[str, typer.Option(help="Of the simulated campaign.")] = "1 mV",
    seed: Annotated[int, typer.Option(min=0, help="Of the simulated campaign.")] = 0,
    as_json: Json = False,
) -> None:
    """Print table 1 of Kroh, Simon and Rupitsch, and the default method beside it (2 min)."""
    from echobench.studies import sonar as table

    origin, rows = table.sonar_table(folder, noise, seed)
    lines = [f"Precision, recall (%) on {origin} echoes, {SONAR_SPLITS['row']}"]
    for classes in table.SHAPES, table.SIZES:
        lines += ["", f"{'':27}" + "".join(f"{name:>14}" for name in classes) + "   mean recall"]
        for row in rows["row"]:
            lines.append(_line(f"{row.chirp}, {row.method}", row.percentages(classes)))
            if (published := row.published(classes)) is not None:
                lines.append(_line("  the paper (measured)", published))
    lines += ["", f"Seven-class errors {SONAR_SPLITS['x']}"]
    for row in rows["x"]:
        lines.append(f"{f'{row.chirp}, {row.method}':27}{row.errors:5} of {len(row.truth)}")
    names = {"row": "passes_kept_together", "x": "unseen_ranges"}
    report = {names[by]: [row.to_json() for row in rows[by]] for by in SONAR_SPLITS}
    show(as_json, {"data": origin, **report}, *lines)


def _line(name: str, pairs: Any) -> str:
    cells = "".join(f"{precision:7.1f},{recall:6.1f}" for precision, recall in pairs)
    return f"{name:27}{cells}{pairs[:, 1].mean():14.1f}"


@command(STUDIES, "tof-paper --json")
def tof_paper(
    frames: Annotated[int, typer.Option(min=2, max=1000, help="To a recording.")] = 300,
    pixels: Annotated[int, typer.Option(min=5, max=500, help="Of each 20 x 25 region.")] = 500,
    coefficients: Coefficients = 32,
    seed: Annotated[int, typer.Option(min=0, help="Picks the specimens and the noise.")] = 0,
    as_json: Json = False,
) -> None:
    """Repeat the ToF paper's three experiments on simulated frames, for all 15 feature sets."""
    report = echobench.tof_paper(
        frames, pixels, coefficients, seed, lambda name: print(f"Learning {name}", file=sys.stderr)
    )
    lines: list[str] = []
    for name, sets in report["experiments"].items():
        lines += _experiment(name, sets, report["microseconds_per_pixel"])
    lines.append("fir: the share of a new fir recording taken for wood, untaught and then taught.")
    lines.append("--json has every set's figures, also by shutter and pose.")
    show(as_json, report, *lines)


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
        halves = (sets[best][split]["materials"][material].values() for split in TOF_SPLITS)
        yield f"{material:16}" + "  ".join("".join(map(_cell, half)) for half in halves)
    yield ""


def _cell(value: float | None) -> str:
    return f"{value:6.2f}" if isinstance(value, float) else f"{'-' if value is None else value:>6}"


@command(STUDIES, "mafat-sets sets/ --scale 0.2")
def mafat_sets(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    seed: Annotated[int, typer.Option(help="Other seeds give other tracks.")] = 0,
    scale: Annotated[float, typer.Option(help="1 is 6,656 training segments, 0.5 GB in all.")] = 1,
    as_json: Json = False,
) -> None:
    """Simulate five sets in the format of the MAFAT radar challenge, with its biases."""
    counts = echobench.write_simulated_sets(out, seed, scale)
    lines = (f"{out / name}.pkl: {count:,} simulated segments" for name, count in counts.items())
    show(as_json, counts, *lines)


@command(STUDIES, "mafat-submit my.model sets/test.pkl --out submission.zip")
def mafat_submit(
    model: Annotated[str, typer.Argument(help="A model file, or builtin:doppler.")],
    test: Annotated[Path, typer.Argument(metavar="SET.pkl", help="The challenge's test set.")],
    out: Annotated[Path, option("FILE.zip", "The new submission.")],
    as_json: Json = False,
) -> None:
    """Write a submission to the MAFAT radar challenge."""
    count = echobench.submit(model, test, out)
    show(as_json, {"path": out, "segments": count}, f"{out}: {count:,} segments")
