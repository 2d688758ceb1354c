"""Ends a scan early, once its objects are stable."""

from collections.abc import Iterator
from contextlib import contextmanager

from echobench.acquire.control import Control
from echobench.acquire.event import Event
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.analysis.live import LiveAnalysis


@contextmanager
def stop_rule(plan: Plan, run: Run, control: Control) -> Iterator[None]:
    """Ends the scan once its objects are stable, if the plan asks for that.

    A scan that this rule has ended is measured to the end when it is resumed.
    """
    wanted = getattr(plan, "stop_when_stable", False)
    if not wanted or any(event.cause == "stable" for event in run.events()):
        yield
        return

    def warn(cause: str) -> None:
        control.tell(Event("warning", f"the stop rule is off, and the scan goes on: {cause}"))

    def stop(reason: str) -> None:
        control.stop(f"the objects are stable: {reason}", "stable")

    with LiveAnalysis(run, on_stable=stop, on_error=warn):
        yield
    # The rule ends this scan, and not the campaign that it is part of.
    if control.stop_cause == "stable" and not control.halting:
        control.stop_reason, control.stop_cause = "", "stopped"
