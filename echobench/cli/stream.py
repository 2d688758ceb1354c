"""Recording without end."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from echobench.cli._options import Bench, Record, Speed, Text, option
from echobench.cli.app import Json, command, show


@command('stream plan.toml --bench sim:doppler --out night/ --duration "10 min"')
def stream(
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="The plan of each file.")],
    bench: Bench,
    out: Annotated[Path, option("DIR", "A new folder, or a stream to add to.")],
    duration: Annotated[Text, option("TIME", "[default: until Ctrl-C]")] = None,
    speed: Speed = None,
    record: Record = None,
    as_json: Json = False,
) -> None:
    """Measure a plan again and again into a folder, losing nothing between the files."""
    from echobench.cli._watch import Terminal
    from echobench.units import DURATION
    from echobench.workflows import streams
    from echobench.workflows.guards import Interrupted

    seconds, terminal = DURATION.parse(duration) if duration else None, Terminal(out, None)
    # Ctrl-C is how a stream is meant to end.
    with suppress(Interrupted), terminal.bar:
        streams.stream(
            plan, bench, out, duration=seconds, speed=speed, record=record, control=terminal.control
        )
    summary = streams.stream_info(out)
    points = f"{summary['points_done']:,} {'simulated ' * summary['simulated']}points"
    line = f"{out}: {points} in {summary['files']:,} files, {summary['glitches']} glitches"
    warnings = (f"warning: {name} cannot be read" for name in summary["files_unreadable"] or ())
    show(as_json, summary, line, *warnings)
