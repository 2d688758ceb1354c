"""An endless stream: a folder of run files, with the instruments kept going between them."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from echobench.acquire.control import Control, Progress
from echobench.acquire.locks import lock_run
from echobench.acquire.logbook import blueprint
from echobench.acquire.runfile.reader import Run
from echobench.acquire.station import Station
from echobench.errors import InputError
from echobench.files import require_new_folder
from echobench.rigs.lookup import bench_of, stored_plan
from echobench.rigs.rig import find_rig
from echobench.workflows.benches import BenchSource, load_bench, transcript_of
from echobench.workflows.plans import PlanSource, load_plan
from echobench.workflows.runs import folder_state, tally
from echobench.workflows.session import Session, guarded, steered

PART = "part-{:06}.h5"
PART_STEMS = "part-" + "[0-9]" * 6


def is_part(path: Path) -> bool:
    """Whether a run is one file of a stream, which as a whole is one recording."""
    return path.match(f"{PART_STEMS}.h5")


def stream_parts(folder: str | Path) -> list[Path]:
    return sorted(filter(is_part, Path(folder).glob("*.h5")))


def stream_info(folder: str | Path, verify: bool = False) -> dict[str, Any]:
    """The sum of what `info` says of each file. It is `complete` if every file is full."""
    parts, unreadable = [], []
    for path in stream_parts(folder):
        try:
            parts.append(tally(path, verify))
        except InputError:
            unreadable.append(path.name)
    counts = "points_done", "points_total", "glitches", *["points_damaged"] * verify
    complete = bool(parts) and not unreadable and all(part["complete"] for part in parts)
    newest = stream_parts(folder)[-1:]
    return {
        "path": str(folder),
        **folder_state(newest, newest[0] if newest else None, complete),
        "rig": parts[0]["rig"] if parts else None,
        "simulated": any(part["simulated"] for part in parts),
        "created": parts[0]["created"] if parts else None,
        "files": len(parts),
        "files_unreadable": unreadable or None,
        **{key: sum(part[key] for part in parts) for key in counts},
        "complete": complete,
        "ended": parts[-1]["ended"] if parts else None,
    }


def stream(
    plan: PlanSource,
    bench: BenchSource | Station,
    out: str | Path,
    *,
    duration: float | None = None,
    on_run: Callable[[Run], None] | None = None,
    speed: float | None = None,
    record: str | Path | None = None,
    control: Control | None = None,
) -> list[Path]:
    """Measure `plan` again and again into the folder `out`, until stopped or for `duration` s.

    A folder that holds a stream of this plan and bench is added to. `on_run` gets each file as it
    ends, while the instruments wait, so it must be quick. Returns the folder's files.
    """
    plan, described, folder = load_plan(plan), load_bench(bench), Path(out)
    find_rig(plan.rig).check_limits(plan, described)
    plan.duration(described)  # Refuses a forbidden move before the folder is made.
    control = control or Control()
    if duration is not None and duration <= 0:
        raise InputError("a stream's duration must be over 0 s")
    timed = isinstance(bench, Station) or transcript_of(bench)
    if duration is None and speed is None and described.simulation is not None and not timed:
        speed = 1.0  # In instant time, a stream with no end would only fill the disk.
    parts = stream_parts(folder)
    if last := _newest_readable(parts):
        stored = stored_plan(last)
        plan = plan.standing_as(stored)
        same = stored.without_notes() == plan.without_notes()
        if not (same and np.array_equal(stored.poses().round(9), plan.poses().round(9))):
            raise InputError(f"{folder} holds a stream of another plan: choose another folder")
        bench_of(last).require_same(described, "stream's")
    elif not _holds_only_parts(folder):
        require_new_folder(folder)
    folder.mkdir(exist_ok=True)
    poses = plan.poses()
    seconds_to_a_point = plan.duration(described) / len(poses)
    left = math.inf if duration is None else math.ceil(duration / seconds_to_a_point - 1e-9)
    report = control.on_progress

    def count_down(progress: Progress) -> None:
        if left <= progress.done < progress.total:
            control.stop("the stream has lasted as long as asked")
        if report:
            report(progress)

    control.on_progress = count_down
    try:
        with steered(bench, control, speed, record) as station:
            session = Session(plan, station, control)
            layout = blueprint(session.plan, described)
            for number in count(int(parts[-1].stem[-6:]) + 1 if parts else 1):
                path = folder / PART.format(number)
                with lock_run(path), guarded(session.create(layout, path), control) as writer:
                    session.measure(writer, keep_going=True)
                if on_run:
                    on_run(writer.run)
                left -= len(poses)
                if left <= 0 or control.stop_reason:
                    break
    finally:
        control.on_progress = report
    return stream_parts(folder)


def _newest_readable(parts: list[Path]) -> Run | None:
    for path in reversed(parts):
        with suppress(InputError):
            return Run(path)
    return None


def _holds_only_parts(folder: Path) -> bool:
    """Counting the draft and the lock that a stream leaves if it is killed as it begins a file."""
    return folder.is_dir() and all(path.match(f"{PART_STEMS}.*") for path in folder.iterdir())
