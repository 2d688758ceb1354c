"""Load a plan, start a new one, and try one without any instrument."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from echobench.acquire.bench import Bench
from echobench.acquire.logbook import blueprint
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.layout import POINTS
from echobench.errors import InputError
from echobench.files import replacing
from echobench.model import read_toml
from echobench.rigs.rig import find_rig, rig_names
from echobench.workflows.benches import BenchSource, load_bench, transcript_of

PlanSource = Plan | str | Path


def load_plan(source: PlanSource) -> Plan:
    """Read a plan's file, as the model of the rig that it names."""
    return source if isinstance(source, Plan) else parse_plan(read_toml(source), str(source))


def parse_plan(table: dict[str, Any], source: str) -> Plan:
    if "rig" not in table:
        example = f'rig = "{rig_names()[0]}"'
        raise InputError(f"{source}: rig is missing: begin a plan with {example}, say")
    plan: Plan = find_rig(str(table["rig"])).plan.parse(table, source)
    return plan


def new(rig: str, folder: str | Path = ".") -> list[Path]:
    """Write a commented plan and bench to edit."""
    files, paths = find_rig(rig).files, [Path(folder, name) for name in ("plan.toml", "bench.toml")]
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
    return DryRun(points, duration, layout.size, checked, review.figures, review.warnings)
