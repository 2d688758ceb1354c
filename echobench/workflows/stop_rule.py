"""Ends a scan early, once its objects are stable."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from echobench.acquire.control import Control
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.analysis.live import LiveAnalysis

STABLE = "the objects are stable"


@contextmanager
def stop_rule(plan: Plan, run: Run, control: Control) -> Iterator[None]:
    """Ends the scan once its objects are stable, if the plan asks for that.

    A scan that this rule has ended is measured to the end when it is resumed.
    """
    if not getattr(plan, "stop_when_stable", False) or any(
        str(event.get("message")).startswith(STABLE) for event in run.events()
    ):
        yield
        return

    def warn(cause: str) -> None:
        if control.on_event:
            utc = datetime.now(UTC).isoformat(timespec="seconds")
            message = f"the stop rule is off, and the scan goes on: {cause}"
            control.on_event({"kind": "warning", "message": message, "utc": utc})

    def stop(reason: str) -> None:
        control.stop(f"{STABLE}: {reason}")

    with LiveAnalysis(run, on_stable=stop, on_error=warn):
        yield
