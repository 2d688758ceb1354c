"""The command that writes a quicker plan."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import echobench
from echobench.cli.app import SCAN, Json, command, show
from echobench.cli.options import Bench, Record, Speed, argument, option
from echobench.cli.scan import Home


@command(SCAN, "survey plan.toml --bench sim:thz-case-1 --out quick.toml")
def survey(
    plan: Annotated[Path, argument("PLAN", "A SAR plan with the full sweep.")],
    bench: Bench,
    out: Annotated[Path, option("PLAN2", "The new plan. The survey's run is saved beside it.")],
    home: Home = False,
    speed: Speed = None,
    record: Record = None,
    as_json: Json = False,
) -> None:
    """Measure a few dozen places, and write the quickest plan that gives the same image.

    It changes the number of frequencies, the IF bandwidth and the scene's range, and nothing else.
    """
    from echobench.cli.terminal import in_terminal

    # The terminal finds no run under the plan's name, and so does not advise to resume one.
    with in_terminal(out) as terminal:
        control = terminal.control
        found = echobench.survey(
            plan, bench, out, home=home, speed=speed, record=record, control=control
        )
    lines = *found.summary(), f"Wrote {out}, which needs {found.run} until its scan has begun."
    show(as_json, asdict(found) | {"gain": found.gain}, *lines)
