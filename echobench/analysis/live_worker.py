"""The process behind `LiveAnalysis`. It exits when its stdin closes."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from echobench.notes import collecting_notes

if TYPE_CHECKING:
    from echobench.analysis.pipeline import Analysis

POLL_SECONDS = 0.02
# A slow analysis rests for as long as it has worked, so that a night's scan does not heat a core.
QUICK_SECONDS = 0.1
# A look that finds nothing new is followed by a rest this many times as long.
IDLE_REST = 10
Report = Callable[..., None]


def follow(analysis: "Analysis", report: Report, keep: bool) -> None:
    """Report a result whenever there are new points, until the run is complete.

    Damaged points are waited for too, since `resume` measures them again.
    """
    first = True
    while analysis.points_used < len(analysis.run):
        began, damaged = time.monotonic(), analysis.points_damaged
        if analysis.advance() or analysis.points_damaged != damaged:
            complete = analysis.points_used == len(analysis.run)
            if _attempt(analysis, report, keep=keep and (first or complete)):
                first = False
            rest = time.monotonic() - began - QUICK_SECONDS
        else:
            rest = IDLE_REST * (time.monotonic() - began)
        if analysis.points_used < len(analysis.run):
            time.sleep(max(rest, POLL_SECONDS))


def judge(analysis: "Analysis", report: Report) -> None:
    """Report a reason to stop, if the plan's rule finds one at any of its checkpoints."""
    from echobench.rigs.lookup import stored_plan

    if not (rule := analysis.recognizer.stop_rule(stored_plan(analysis.run))):
        return
    for checkpoint in rule.checkpoints:
        while analysis.points_used < checkpoint:
            if not analysis.advance(checkpoint):
                time.sleep(10 * POLL_SECONDS)
        if (result := _attempt(analysis, report, with_arrays=False)) and (
            reason := rule.reason(result)
        ):
            report({"stable": reason}, {})
            return


def _attempt(
    analysis: "Analysis", report: Report, with_arrays: bool = True, keep: bool = False
) -> Any:
    """A failure may pass with more points, so it is reported and no more."""
    try:
        result = analysis.result()
    except Exception as error:
        report({"error": _cause(error)}, {})
        return None
    if keep:
        with collecting_notes() as notes:
            analysis.settings.keep()
        result.summary["notes"] = [*result.summary.get("notes", ()), *notes]
    table = dict(vars(result))
    arrays, _ = table.pop("arrays"), table.pop("plot")
    table["objects"] = list(map(dict, result.objects))
    report({"result": table}, arrays if with_arrays else {})
    return result


def _cause(error: Exception) -> str:
    from echobench.errors import EchobenchError

    known = isinstance(error, EchobenchError)
    return str(error) if known else f"the analysis failed ({type(error).__name__}: {error})"


def _exit_with_client() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def main() -> None:
    # On Windows the client sets the priority.
    if nice := getattr(os, "nice", None):
        nice(10)
    from echobench.analysis.live import send
    from echobench.analysis.pipeline import Analysis

    # Whatever a library prints must stay out of the results.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_client, daemon=True).start()
    request = json.loads(sys.argv[1])

    def report(message: Any, arrays: Any) -> None:
        try:
            send(pipe, message, arrays)
        except OSError:
            os._exit(0)

    judging, keep = request.pop("judge"), request.pop("keep")
    try:
        if judging:
            judge(Analysis(**request), report)
        else:
            follow(Analysis(**request), report, keep)
    except Exception as error:
        report({"error": _cause(error)}, {})
    pipe.close()


if __name__ == "__main__":
    main()
