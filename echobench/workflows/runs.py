"""What a run file holds."""

from pathlib import Path
from typing import Any

from echobench.acquire.runfile.reader import Run
from echobench.parsing import load_json


def info(run: Run | str | Path, verify: bool = False) -> dict[str, Any]:
    """A summary for JSON. It trusts the `done` flags unless asked to verify the checksums."""
    run = Run.of(run)
    done, events = run.done(), run.events()
    good = run.intact(done) if verify else done
    ends = [event for event in events if event.kind in ("start", "end")]
    settings = load_json(run.attributes.get("settings", "{}"), f"the set-up in {run.path}")
    summary = {
        "path": str(run.path),
        "rig": run.rig,
        "simulated": run.simulated,
        "created": str(run.attributes.get("created", "")),
        "points_done": len(good),
        "points_total": len(run),
        "complete": len(good) == len(run),
        "ended": ends[-1].message if ends and ends[-1].kind == "end" else None,
        "glitches": sum(event.kind == "glitch" for event in events),
        "instruments": settings.pop("identities", {}),
        "settings": settings,
    }
    if verify:
        run.check_constants()
        summary["points_damaged"] = len(done) - len(good)
    return summary
