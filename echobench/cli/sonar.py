"""Commands that only the sonar has."""

from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import Json, command, show

SPLITS = {"row": "each pass along y kept together", "x": "on ranges that were not trained on"}


@command('sonar-delay disc.h5 --range "1 m"')
def sonar_delay(
    path: Annotated[Path, typer.Argument(metavar="RUN.h5", help="Pings of a disc, face on.")],
    distance: Annotated[
        str, typer.Option("--range", help="From the speaker's face to the disc's, at x = 0.")
    ],
    as_json: Json = False,
) -> None:
    """Measure the sonar's system delay, for the bench file."""
    from echobench.rigs.sonar.delay import measure_delay
    from echobench.units import LENGTH

    delay = measure_delay(echobench.Run(path), LENGTH.parse(distance))
    line = f'Under the bench\'s microphone, write: delay = "{delay * 1e6:.1f} us"'
    show(as_json, {"delay_s": delay}, line)


@command("sonar-table")
def sonar_table(
    folder: Annotated[
        Path | None,
        typer.Argument(
            help="A campaign like examples/sonar-campaign.toml. [default: simulate one]"
        ),
    ] = None,
    noise: Annotated[str, typer.Option(help="Of the simulated campaign.")] = "1 mV",
    seed: Annotated[int, typer.Option(min=0, help="Of the simulated campaign.")] = 0,
    as_json: Json = False,
) -> None:
    """Print table 1 of Kroh, Simon and Rupitsch, and the default method beside it (2 min)."""
    from echobench.rigs.sonar import table

    runs = echobench.campaign_runs(folder) if folder else []
    examples = table.gather_runs(runs) if folder else table.gather_simulated(seed, noise)
    origin = "measured" if folder and not any(run.simulated for run in runs) else "simulated"
    rows = {by: list(table.compare(examples, by)) for by in SPLITS}
    lines = [f"Precision, recall (%) on {origin} echoes, {SPLITS['row']}"]
    for classes in table.SHAPES, table.SIZES:
        lines += ["", f"{'':27}" + "".join(f"{name:>14}" for name in classes) + "   mean recall"]
        for row in rows["row"]:
            lines.append(_line(f"{row.chirp}, {row.method}", row.percentages(classes)))
            if (published := row.published(classes)) is not None:
                lines.append(_line("  the paper (measured)", published))
    lines += ["", f"Seven-class errors {SPLITS['x']}"]
    lines += [
        f"{f'{row.chirp}, {row.method}':27}{row.errors:5} of {len(row.truth)}" for row in rows["x"]
    ]
    names = {"row": "passes_kept_together", "x": "unseen_ranges"}
    report = {names[by]: [row.to_json() for row in rows[by]] for by in SPLITS}
    show(as_json, {"data": origin, **report}, *lines)


def _line(name: str, pairs: Any) -> str:
    cells = "".join(f"{precision:7.1f},{recall:6.1f}" for precision, recall in pairs)
    return f"{name:27}{cells}{pairs[:, 1].mean():14.1f}"
