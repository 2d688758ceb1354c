"""What a run or an image holds, and how its scan stands."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from echobench.acquire.bench import AXES
from echobench.acquire.event import Event
from echobench.acquire.heartbeat import Beat, live_scans
from echobench.acquire.logbook import stored_poses
from echobench.acquire.runfile.reader import Indices, Run, may_be_run
from echobench.errors import InputError
from echobench.model import Table
from echobench.notes import tell
from echobench.parsing import load_json
from echobench.process.numerics import Floats
from echobench.rigs.rig import find_rig
from echobench.workflows.run_notes import Note, later_notes

STATES = "complete", "running", "paused", "asking", "suspended", "stopped", "failed", "interrupted"
POSE_KEYS = [f"{name}_rad" if name == "rotation" else f"{name}_m" for name in AXES]
SAME_PLACE_DIGITS = 9


def info(run: Run | str | Path, verify: bool = False) -> Table:
    """A summary of a run or an image, for JSON. `verify` checks every point's checksum.

    A run's `state` is complete; running, paused, asking (for a person) or suspended while a scan
    holds it; or else stopped, failed, or interrupted if the scan died without a word.
    """
    if not isinstance(run, Run) and not may_be_run(Path(run)):
        from echobench.analysis.image import is_image

        if is_image(Path(run)):
            return _image_info(Path(run))
    run = Run.of(run)
    # Asked first, or a scan that ends meanwhile would seem to have died.
    beat = live_scans([run.path]).get(run.path) if len(run.done()) < len(run) else None
    counts, done, poses = tally(run, verify), run.done(), stored_poses(run)
    identity = {key: counts.pop(key) for key in ("path", "rig", "simulated", "created")}
    state = state_of(run, len(done), beat)
    summary = identity | names_of(run) | {"later_notes": readable_notes(run)} | facts_of(run)
    summary["aperture"] = {
        key: _span(values) for key, values in zip(POSE_KEYS, poses.T, strict=True) if values.any()
    }
    summary |= {"state": state, "running": beat is not None and state != "complete"}
    if state != "complete":
        summary |= _progress(run, done, poses, beat)
    return summary | counts


def tally(run: Run | str | Path, verify: bool = False) -> Table:
    """The part of `info` that the file alone tells."""
    run = Run.of(run)
    done, events = run.done(), run.events()
    good = run.intact(done) if verify else done
    end = _last_end(events)
    settings = load_json(run.attributes.get("settings", "{}"), f"the set-up in {run.path}")
    summary = {
        "path": str(run.path),
        "rig": run.rig,
        "simulated": run.simulated,
        "created": str(run.attributes.get("created", "")),
        "points_done": len(good),
        "points_total": len(run),
        "complete": len(good) == len(run),
        "ended": end.message if end else None,
        "glitches": sum(event.kind == "glitch" for event in events),
        "instruments": settings.pop("identities", {}),
        "settings": settings,
    }
    if verify:
        run.check_constants()
        summary["points_damaged"] = len(done) - len(good)
    return summary


def names_of(run: Run) -> Table:
    plan = run.stored("plan")
    names = {key: plan.get(key) for key in ("label", "specimen", "notes")}
    return names | {"source": run.attributes.get("source")}


def readable_notes(run: Run) -> list[Note]:
    """A damaged file of notes is named, and hides nothing else of its run."""
    try:
        return later_notes(run)
    except InputError as error:
        tell(str(error))
        return []


def facts_of(run: Run) -> Table:
    try:
        rig = find_rig(run.rig)
    except InputError:
        return {}  # The run of a plug-in that is not installed here.
    return rig.facts(run)


def state_of(run: Run, points_done: int, beat: Beat | None) -> str:
    """One of STATES. `beat` is that of the scan which holds the run, if one does."""
    if points_done == len(run):
        return "complete"
    if beat:
        return beat.state if beat.state in STATES else "running"
    if not (end := _last_end(run.events())):
        return "interrupted"
    return "failed" if end.failed else "stopped"


def folder_state(held: Sequence[Path], newest: Path | None, complete: bool) -> Table:
    """Of a campaign or a stream, whose scan would hold one of these files."""
    if beat := next(iter(live_scans(held).values()), None):
        return {"state": beat.state if beat.state in STATES else "running", "running": True}
    state = "complete" if complete else "stopped"
    if newest and not complete:
        with suppress(InputError):
            run = Run(newest)
            state = state_of(run, len(run.done()), None).replace("complete", "stopped")
    return {"state": state, "running": False}


def _last_end(events: Sequence[Event]) -> Event | None:
    """None if the last session has not ended."""
    marks = [event for event in events if event.kind in ("start", "end")]
    return marks[-1] if marks and marks[-1].kind == "end" else None


def _span(values: Floats) -> Table:
    """An axis's distinct positions. They have a `step` if they are evenly spaced."""
    places = np.unique(values.round(SAME_PLACE_DIGITS))
    gaps = np.diff(places)
    even = len(gaps) and np.ptp(gaps) < 0.01 * gaps.min()
    step = float(f"{gaps.mean():.9g}") if even else None
    return {
        "start": float(places[0]),
        "stop": float(places[-1]),
        "count": len(places),
        "step": step,
    }


def _progress(run: Run, done: Indices, poses: Floats, beat: Beat | None) -> Table:
    written = datetime.fromtimestamp(run.path.stat().st_mtime, UTC).isoformat(timespec="seconds")
    progress: Table = {"host": beat.host or None if beat else None, "last_written": written}
    progress |= {"last_point": None, "seconds_left": None}
    if len(done) and "time_s" in run.extents:
        times = np.nan_to_num(run.read("time_s", done))
        last = int(done[len(done) - 1 - times[::-1].argmax()])
        place = zip(POSE_KEYS, poses[last].tolist(), map(np.any, poses.T), strict=True)
        progress["last_point"] = {"number": last} | {key: at for key, at, used in place if used}
        progress["seconds_left"] = float(times.max()) / len(done) * (len(run) - len(done))
    if beat and beat.seconds_left is not None:
        progress["seconds_left"] = beat.seconds_left
    return progress


def _image_info(path: Path) -> Table:
    from echobench.analysis.image import Image

    image = Image.load(path)
    record = image.attributes
    return {
        "path": str(path),
        "image_of": str(record.get("run", "")),
        "simulated": bool(record.get("simulated")),
        "created": str(record.get("created", "")),
        "points_used": int(record.get("points_used", 0)),
        "method": image.method,
        "voxels": {key: _span(getattr(image, key)) for key in POSE_KEYS[:3]},
        "peak": image.peak()._asdict(),
        "settings": image.settings.to_table(),
        "corrections": load_json(record.get("corrections", "{}"), str(path)),
        "evidence": list(image.evidence),
    }
