"""What all commands share: the application, and how results are printed."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import typer

app = typer.Typer(
    help="Stop-and-go scans with waves: plan, measure, image.",
    epilog="Example: echobench demo --headless",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
F = TypeVar("F", bound=Callable[..., None])

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def command(example: str) -> Callable[[F], F]:
    """The command is named by its example's first word."""
    return app.command(example.split()[0], epilog=f"\b\nExample: echobench {example}")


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
