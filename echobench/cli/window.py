"""Commands that open the window."""

from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli.app import Json, app, command, show


@command("demo thz --headless")
def demo(
    rig: Annotated[str, typer.Argument(help="The rig to show.")] = "thz",
    headless: Annotated[bool, typer.Option("--headless", help="Stay in the terminal.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path(
        "echobench-demo"
    ),
    as_json: Json = False,
) -> None:
    """Run a simulated scan through the real drivers, and draw the result."""
    from echobench.cli._watch import watched
    from echobench.workflows.demo import demo_path

    with watched(demo_path(rig, out)) as control:
        path, png = echobench.demo(rig, out, control)
    show(as_json, {"run": path, "png": png}, f"Simulated run: {path}", f"Picture: {png}")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("echobench"))
        raise typer.Exit


@app.callback()
def start(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass
