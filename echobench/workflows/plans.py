"""Load a plan, start a new one, and try one without any instrument."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from echobench.acquire.aperture import Coordinates, with_points
from echobench.acquire.bench import Bench
from echobench.acquire.logbook import blueprint
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.layout import POINTS
from echobench.errors import InputError
from echobench.files import replacing
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig, rig_names
from echobench.workflows.benches import BenchSource, load_bench, transcript_of

PlanSource = Plan | str | Path


def load_plan(source: PlanSource) -> Plan:
    """Read a plan's file, as the model of the rig that it names."""
    if isinstance(source, Plan):
        return with_points(source, _read_points)
    return parse_plan(read_plan(Path(source)), str(source))


def read_plan(path: Path) -> dict[str, Any]:
    return anchored(read_toml(path), path.parent)


def anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The plan, with the paths of its survey and its file of points counted from `folder`."""
    if (survey := table.get("survey")) and isinstance(survey, str):
        table = table | {"survey": str(folder.absolute() / survey)}
    aperture = table.get("aperture")
    file = aperture.get("points") if isinstance(aperture, dict) else None
    if not (file and isinstance(file, str)):
        return table
    return overlay(table, {"aperture": {"points": str(folder.absolute() / file)}})


def _read_points(file: str) -> Coordinates:
    from echobench.io.points import read_points

    return read_points(Path(file))


def parse_plan(
    table: dict[str, Any], source: str, points: Callable[[str], Coordinates] = _read_points
) -> Plan:
    """`points` gives those of a file that the plan names."""
    if "rig" not in table:
        example = f'rig = "{rig_names()[0]}"'
        raise InputError(f"{source}: rig is missing: begin a plan with {example}, say")
    plan: Plan = find_rig(str(table["rig"])).plan.parse(table, source)
    return with_points(plan, points)


def new(rig: str, folder: str | Path = ".", bench: str | None = None) -> list[Path]:
    """Write a commented plan and bench to edit. `bench` names another kind, such as "printer"."""
    files, paths = find_rig(rig).files, [Path(folder, name) for name in ("plan.toml", "bench.toml")]
    if bench is not None:
        kinds = {path.parent.name: path.parent for path in files.glob("benches/*/bench.toml")}
        if (kind := bench.lower().removeprefix("sim:")) not in kinds:
            choices = f"use {', '.join(sorted(kinds))}, or none" if kinds else "leave it out"
            raise InputError(f"the {rig} rig has no bench called {bench!r}: {choices}")
        files = kinds[kind]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already: choose another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:
        for path in paths:
            shutil.copyfile(files / path.name, drafts.enter_context(replacing(path)))
    return paths


@dataclass(frozen=True)
class DryRun:
    points_total: int
    duration_s: float
    disk_bytes: int
    limits_checked: bool
    """False without a bench: limits are then unknown, and the duration leaves the moves out."""
    figures: dict[str, float]
    warnings: list[str]
    measures: list[str] = field(default_factory=list)
    """What is measured at each point, where there is a choice, such as the S-parameters."""


def check(plan: PlanSource, bench: BenchSource | None = None) -> DryRun:
    """Try a plan with no instrument. Raises InputError if the bench does not allow it."""
    return dry_run(load_plan(plan), None if bench is None else safe_bench(bench))


def safe_bench(source: BenchSource) -> Bench:
    """Refuses a bench whose vertical axis could fall. In a replay, nothing can."""
    bench = load_bench(source)
    if not transcript_of(source):
        bench.require_held()
    return bench


def dry_run(plan: Plan, bench: Bench | None) -> DryRun:
    review = find_rig(plan.rig).review(plan, bench)
    layout = blueprint(plan, bench, duration=(duration := plan.duration(bench)))
    points, checked = layout.tables[POINTS].length, bench is not None
    warnings = review.warnings + [
        f"the plan leaves {name} out, so it stays where it stands, and is checked against the "
        "bench's limits when the scan starts; [hold] puts it in a place of your choice"
        for name in (plan.left_out(bench) if bench else ())
    ]
    return DryRun(points, duration, layout.size, checked, review.figures, warnings, review.measures)
