"""What all commands share: the application, and how results are printed."""

import json
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperGroup

SCAN, BENCH, ANALYSE, LEARN = "Plan and scan", "Set a bench up", "Look at results", "Teach and test"
START, STUDIES = "Start here", "Repeat the papers"


class ByTask(TyperGroup):
    """Lists the commands by task and then by rig, each with a whole sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for name, each in self.commands.items():
            sentence = " ".join((each.help or "").split("\n\n")[0].split())
            groups.setdefault(vars(each)["rich_help_panel"], []).append((f"{name:13}", sentence))
        rigs = sorted(groups.keys() - {START, SCAN, BENCH, ANALYSE, LEARN, STUDIES})
        for title in START, SCAN, BENCH, ANALYSE, LEARN, *rigs, STUDIES:
            with formatter.section(title):
                formatter.write_dl(groups[title])


app = typer.Typer(
    cls=ByTask,
    help="Stop-and-go scans with waves: plan, measure, image.",
    epilog="Example: echobench demo --headless",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
F = TypeVar("F", bound=Callable[..., None])

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def command(group: str, example: str) -> Callable[[F], F]:
    """Adds a command, named by its example's first word, under that heading of `--help`."""
    epilog = f"\b\nExample: echobench {example}"
    return app.command(example.split()[0], epilog=epilog, rich_help_panel=group)


def add_commands() -> None:
    """Each module under `echobench.commands` adds its own, and imports nothing heavy to do so."""
    for entry in entry_points(group="echobench.commands"):
        try:
            entry.load()
        except Exception as error:
            # One broken plug-in must not keep anyone from resuming a scan.
            warning = f"echobench: the commands of {entry.value} are left out: {error}"
            print(warning, file=sys.stderr)


def show(as_json: bool, result: Mapping[str, Any], *lines: str) -> None:
    print(json.dumps(result, default=str) if as_json else "\n".join(lines), flush=True)


def fail(message: str, status: int) -> int:
    line = " ".join(message.splitlines())
    print(f"echobench: {line}", file=sys.stderr, flush=True)
    if "--json" in sys.argv:
        print(json.dumps({"error": line}), flush=True)
    return status


def clock_time(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
