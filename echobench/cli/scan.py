"""Commands that plan and measure."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import echobench
from echobench.cli.app import SCAN, Json, clock_time, command, show
from echobench.cli.options import BENCH_HELP, Bench, Record, RunFile, Speed, Text, option

PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan or campaign file.")]
OptionalBench = Annotated[Text, option("B", BENCH_HELP)]
Home = Annotated[bool, typer.Option("--home", help="Home the axes first. Clear their way.")]
Notify = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="A shell command to run when the scan ends or needs help. It gets ECHOBENCH_EVENT "
        "(end, failed or help), ECHOBENCH_MESSAGE and ECHOBENCH_RUN in its environment.",
    ),
]


@command(SCAN, "new thz my-scan")
def new(
    rig: Annotated[str, typer.Argument(help="The rig, such as thz.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    kind: Annotated[
        Text,
        typer.Option("--bench", metavar="NAME", help="Another kind of bench, such as printer."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a commented plan and bench to edit."""
    from echobench.rigs.rig import find_rig

    plan, bench = echobench.new(rig, folder, kind)
    simulated = f"sim:{kind.lower().removeprefix('sim:')}" if kind else find_rig(rig).demo_bench
    show(
        as_json,
        {"plan": plan, "bench": bench},
        f"Wrote {plan} and {bench}. Fill in the bench's addresses and limits.",
        f"To try the plan: echobench run {plan} --bench {simulated} --out try.h5",
    )


@command(SCAN, "check plan.toml --bench sim:thz-case-1")
def check(plan: PlanFile, bench: OptionalBench = None, as_json: Json = False) -> None:
    """Try a plan with no instrument: check its limits, sampling, time and disk."""
    from echobench.units import describe_figure
    from echobench.workflows.campaigns import is_campaign

    result = (echobench.check_campaign if is_campaign(plan) else echobench.check)(plan, bench)
    table = asdict(result)
    moves = "" if result.limits_checked else " and the moves (give --bench)"
    show(
        as_json,
        table.pop("figures") | table,
        f"points: {result.points_total:,}",
        *([f"measures: {', '.join(result.measures)}"] if result.measures else []),
        f"time: {clock_time(result.duration_s)}{moves}",
        f"disk: {result.disk_bytes / 1e6:,.0f} MB",
        *(": ".join(describe_figure(*figure)) for figure in result.figures.items()),
        f"limits: {'kept' if result.limits_checked else 'not checked (give --bench)'}",
        *(f"warning: {warning}" for warning in result.warnings),
    )


@command(SCAN, "run plan.toml --bench sim:thz-case-1 --out run.h5")
def run(
    plan: PlanFile,
    bench: Bench,
    out: Annotated[Path, option("RUN.h5", "The new run file, or a campaign's folder.")],
    home: Home = False,
    speed: Speed = None,
    record: Record = None,
    notify: Notify = None,
    as_json: Json = False,
) -> None:
    """Measure a plan or a campaign. Ctrl-C stops safely, and `resume` goes on."""
    from echobench.cli.terminal import in_terminal
    from echobench.workflows.campaigns import is_campaign

    options: dict[str, Any] = {"home": home, "speed": speed, "record": record}
    with in_terminal(out, notify) as terminal:
        options["control"] = terminal.control
        if is_campaign(plan):
            echobench.run_campaign(plan, bench, out, prompt=terminal.instruct, **options)
        else:
            echobench.run(plan, bench, out, **options)
    _show_outcome(out, as_json)


@command(SCAN, "resume run.h5")
def resume(
    path: RunFile,
    bench: OptionalBench = None,
    home: Home = False,
    accept_scene: Annotated[
        bool, typer.Option("--accept-scene", help="Go on even if the scene seems to have moved.")
    ] = False,
    speed: Speed = None,
    record: Record = None,
    notify: Notify = None,
    as_json: Json = False,
) -> None:
    """Measure what is missing or damaged, on the run's own bench unless given one."""
    from echobench.cli.terminal import in_terminal

    options: dict[str, Any] = {"home": home, "speed": speed, "record": record}
    with in_terminal(path, notify) as terminal:
        options |= {"accept_scene": accept_scene, "control": terminal.control}
        if path.is_dir():
            echobench.resume_campaign(path, bench, prompt=terminal.instruct, **options)
        else:
            echobench.resume(path, bench, **options)
    _show_outcome(path, as_json)


def _show_outcome(path: Path, as_json: bool) -> None:
    info = (echobench.campaign_info if path.is_dir() else echobench.info)(path)
    kind = "simulated points" if info["simulated"] else "points"
    show(as_json, info, f"{path}: {info['points_done']:,} of {info['points_total']:,} {kind}")


@command(SCAN, 'stream plan.toml --bench sim:doppler --out night/ --duration "10 min"')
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
    from echobench.cli.terminal import Terminal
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
