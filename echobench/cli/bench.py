"""Commands for setting a bench up."""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import echobench
from echobench.cli.app import BENCH, Json, command, fail, show
from echobench.cli.options import BENCH_HELP, Speed, Text, argument, option

if TYPE_CHECKING:
    from echobench.acquire.station import Station

BenchArgument = Annotated[str, typer.Argument(metavar="BENCH", help=BENCH_HELP)]
EXERCISE_HELP = (
    "Ask first, then try each assumption of the manual with small, slow moves and weak signals, "
    "and save a report."
)
Coordinate = Annotated[Text, option("VALUE", 'Such as "10 mm".')]


@command(BENCH, "doctor bench.toml")
def doctor(
    bench: BenchArgument,
    out: Annotated[
        Path | None, option("FILE", "The transcript. [default: doctor-DATE-TIME.jsonl]")
    ] = None,
    exercise: Annotated[bool, typer.Option("--exercise", help=EXERCISE_HELP)] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Begin the exercise without asking.")] = False,
    as_json: Json = False,
) -> None:
    """Check the libraries and each instrument. Nothing moves or switches on without --exercise."""
    transcript = out or Path(time.strftime("doctor-%Y%m%d-%H%M%S.jsonl"))
    if exercise:
        raise typer.Exit(_exercise(bench, transcript, yes, as_json))
    if yes:
        raise echobench.InputError("--yes goes with --exercise")
    findings = echobench.doctor(bench, transcript)
    healthy = all(finding.ok for finding in findings)
    listed = [each._asdict() for each in findings]
    result = {"ok": healthy, "findings": listed, "transcript": transcript}
    lines = [f"{'ok  ' if ok else 'FAIL'} {subject}: {detail}" for subject, ok, detail in findings]
    show(as_json, result, *lines, f"Transcript, for a bug report: {transcript}")
    raise typer.Exit(0 if healthy else 1)


def _exercise(bench: str, transcript: Path, yes: bool, as_json: bool) -> int:
    from echobench.workflows.exercise.running import announcement
    from echobench.workflows.guards import Interrupted

    if yes:
        print(announcement(echobench.load_bench(bench)), end="\n\n", file=sys.stderr)
    try:
        report = echobench.exercise(
            bench,
            transcript,
            agreed=yes,
            on_outcome=None if as_json else lambda outcome: print(outcome, flush=True),
        )
    except Interrupted as stop:
        return fail(". ".join([str(stop), *getattr(stop, "__notes__", [])]), 128 + signal.SIGINT)
    result = {
        "ok": report.ok,
        "outcomes": [each._asdict() for each in report.outcomes],
        "problems": report.problems,
        "report": report.path,
        "transcript": transcript,
    }
    show(as_json, result, report.summary, f"To send in: {report.path} and {transcript}")
    return 0 if report.ok else 1


@command(BENCH, "make-test doctor-20270104-101500.jsonl --out tests")
def make_test(
    transcript: Annotated[Path, argument("TRANSCRIPT", "The transcript of a doctor --exercise.")],
    out: Annotated[Path, option("FOLDER", "Where the test and a copy of it go.")] = Path("tests"),
    as_json: Json = False,
) -> None:
    """Turn the transcript of an exercise into a test of the drivers that needs no hardware."""
    test = echobench.make_test(transcript, out)
    show(as_json, {"test": test}, f"Written. To run it: pytest {test}")


@command(BENCH, "home bench.toml")
def home(bench: BenchArgument, as_json: Json = False) -> None:
    """Reference every axis, in the bench's homing order. Clear their way first."""
    from echobench.workflows.guards import Interrupted
    from echobench.workflows.session import steered

    try:
        with steered(bench) as station:
            station.home()
            _show_position(station, as_json)
    except Interrupted as stop:
        raise typer.Exit(fail(str(stop), 128 + signal.SIGINT)) from None


@command(BENCH, 'move bench.toml --y "10 mm" --z "-5 mm"')
def move(
    bench: BenchArgument,
    x: Coordinate = None,
    y: Coordinate = None,
    z: Coordinate = None,
    rotation: Annotated[Text, option("VALUE", 'Such as "30 deg".')] = None,
    relative: Annotated[bool, typer.Option("--relative", help="Jog by these amounts.")] = False,
    as_json: Json = False,
) -> None:
    """Move axes within the bench's limits, and print where they are."""
    from echobench.acquire.plan import Hold
    from echobench.workflows.session import steered

    typed = {"x": x, "y": y, "z": z, "rotation": rotation}
    given = Hold.parse({name: text for name, text in typed.items() if text}, "move")
    with steered(bench) as station:
        (station.jog if relative else station.move_to)(**given.model_dump(exclude_none=True))
        _show_position(station, as_json)


@command(BENCH, "simulate sim:thz-point --json")
def simulate(bench: BenchArgument, speed: Speed = None, as_json: Json = False) -> None:
    """Serve a simulated bench on 127.0.0.1, for any client, until interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), echobench.simulate(bench, speed) as simulator:
        addresses = simulator.addresses
        show(as_json, addresses, *(f"{role}: {json.dumps(at)}" for role, at in addresses.items()))
        while True:
            time.sleep(1)


def _show_position(station: "Station", as_json: bool) -> None:
    position, axes = station.position(), station.bench.axes.present
    result = {f"{name}_{'rad' if name == 'rotation' else 'm'}": at for name, at in position.items()}
    lines = [f"{name}: {axes[name].kind.format(round(at, 9), 7)}" for name, at in position.items()]
    show(as_json, result, *lines)
