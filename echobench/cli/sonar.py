"""Commands that only the sonar has."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echobench.cli.app import Json, command, show

if TYPE_CHECKING:
    from echobench.rigs.sonar.table import Row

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
    from echobench.acquire.runfile.reader import Run
    from echobench.rigs.sonar.delay import measure_delay
    from echobench.units import LENGTH

    delay = measure_delay(Run(path), LENGTH.parse(distance))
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
    from functools import partial

    import numpy as np

    from echobench.rigs.sonar import table
    from echobench.rigs.sonar.pings import Scan
    from echobench.rigs.sonar.plan import RECORDINGS
    from echobench.rigs.sonar.simulated import PAPER_SCENE, paper_campaign
    from echobench.workflows.campaign_folder import campaign_runs

    if folder:
        runs = campaign_runs(folder)
        origin = "simulated" if any(run.simulated for run in runs) else "measured"
        scans = ((Scan.of(run), partial(run.read, RECORDINGS), run.intact()) for run in runs)
        examples = table.gather(scans)
    else:
        origin, scene = (
            "simulated",
            PAPER_SCENE.parse(PAPER_SCENE.to_table() | {"noise": noise}, ""),
        )
        examples = table.gather(
            (scan, pings.__getitem__, np.arange(len(pings)))
            for scan, pings in paper_campaign(seed, scene)
        )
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
    report = {names[by]: [_described(row) for row in rows[by]] for by in SPLITS}
    show(as_json, {"data": origin, **report}, *lines)


def _line(name: str, pairs: Any) -> str:
    cells = "".join(f"{precision:7.1f},{recall:6.1f}" for precision, recall in pairs)
    return f"{name:27}{cells}{pairs[:, 1].mean():14.1f}"


def _described(row: "Row") -> dict[str, Any]:
    from echobench.rigs.sonar.table import SHAPES, SIZES

    facts = {"chirp": row.chirp, "method": row.method, "errors": row.errors}
    return {**facts, "examples": len(row.truth)} | {
        name: dict(zip(classes, row.percentages(classes).tolist(), strict=True))
        for name, classes in {"shape": SHAPES, "size": SIZES}.items()
    }
