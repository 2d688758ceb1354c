"""Commands that open the window."""

import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

import echobench
from echobench.cli.app import START, Json, app, command, show
from echobench.cli.options import argument, option
from echobench.gui.launch import has_screen, obstacle

File = Annotated[Path | None, argument("[FILE]", "A run, a plan or a bench to open.")]


@command(START, "gui run.h5")
def gui(file: File = None) -> None:
    """Open the window. `echobench` alone does the same."""
    if file and not file.exists():
        raise echobench.InputError(f"there is no file {file}")
    if cause := obstacle():
        raise echobench.EchobenchError(f"{cause}. Without a window, see `echobench --help`")
    from echobench.gui.app import run

    run(lambda window: window.work.begin(file))


@command(START, "demo thz --headless")
def demo(
    rig: Annotated[str, typer.Argument(help="The rig to show.")] = "thz",
    headless: Annotated[bool, typer.Option("--headless", help="Stay in the terminal.")] = False,
    out: Annotated[Path, option("DIR", "Where the results go.")] = Path("echobench-demo"),
    as_json: Json = False,
) -> None:
    """Run a simulated scan through the real drivers: in the window, if there is a display."""
    from echobench.rigs.rig import find_rig

    rig = rig.lower()
    find_rig(rig)
    if not (headless or as_json) and has_screen():
        if not (cause := obstacle()):
            from echobench.gui.app import run

            run(lambda window: window.work.demo(rig, out))
            return
        print(f"echobench: {cause}\nThe demo goes on in the terminal.", file=sys.stderr)
    from echobench.cli.terminal import in_terminal
    from echobench.workflows.demo import demo_path

    with in_terminal(demo_path(rig, out)) as terminal:
        path, png = echobench.demo(rig, out, terminal.control)
    page = path.with_suffix(".html")
    lines = f"Simulated run: {path}", f"Picture: {png}", f"Report: {page}"
    show(as_json, {"run": path, "png": png, "report": page}, *lines)


def _version(wanted: bool) -> None:
    if wanted:
        print(metadata.version("echobench"))
        raise typer.Exit


Version = Annotated[bool, typer.Option("--version", help="Print the version.", callback=_version)]


@app.callback(invoke_without_command=True)
def start(context: typer.Context, version: Version = False) -> None:
    if context.invoked_subcommand is None:
        gui()
