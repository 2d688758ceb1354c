"""The process behind `LiveAnalysis`. It exits when its line goes dead."""

import os
import threading
import time
from dataclasses import replace

from echobench.analysis.live import Analyse, Analysed, Stable
from echobench.analysis.pipeline import Analysis
from echobench.analysis.result import Result
from echobench.ipc.line import Line
from echobench.ipc.messages import Failure
from echobench.notes import collecting_notes
from echobench.rigs.lookup import stored_plan

POLL_SECONDS = 0.02
# A slow analysis rests for as long as it has worked, so that a night's scan does not heat a core.
QUICK_SECONDS = 0.1
# A look that finds nothing new is followed by a rest this many times as long.
IDLE_REST = 10


def analyse(line: Line, request: Analyse) -> None:
    def exit_with_parent() -> None:
        line.receive()
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    analysis = Analysis(request.run, request.model, request.method, request.settings)
    if request.until_stable:
        _await_stable(analysis, line)
    else:
        _follow(analysis, line, request.keep)


def _follow(analysis: Analysis, line: Line, keep: bool) -> None:
    """Report a result whenever there are new points, until the run is complete.

    Damaged points are waited for too, since `resume` measures them again.
    """
    first = True
    while analysis.points_used < len(analysis.run):
        began, damaged = time.monotonic(), analysis.points_damaged
        if analysis.advance() or analysis.points_damaged != damaged:
            complete = analysis.points_used == len(analysis.run)
            if _attempt(analysis, line, keep=keep and (first or complete)):
                first = False
            rest = time.monotonic() - began - QUICK_SECONDS
        else:
            rest = IDLE_REST * (time.monotonic() - began)
        if analysis.points_used < len(analysis.run):
            time.sleep(max(rest, POLL_SECONDS))


def _await_stable(analysis: Analysis, line: Line) -> None:
    """Report a reason to stop, if the plan's rule finds one at any of its checkpoints."""
    if not (rule := analysis.recognizer.stop_rule(stored_plan(analysis.run))):
        return
    for checkpoint in rule.checkpoints:
        while analysis.points_used < checkpoint:
            if not analysis.advance(checkpoint):
                time.sleep(10 * POLL_SECONDS)
        result = _attempt(analysis, line, with_arrays=False)
        if result and (reason := rule.reason(result)):
            line.send(Stable(reason))
            return


def _attempt(
    analysis: Analysis, line: Line, with_arrays: bool = True, keep: bool = False
) -> Result | None:
    """A failure may pass with more points, so it is reported and no more."""
    try:
        result = analysis.result()
    except Exception as error:
        line.send(Failure.of(error, quiet=True))
        return None
    if keep:
        with collecting_notes() as notes:
            analysis.settings.keep()
        result.summary["notes"] = [*result.summary.get("notes", ()), *notes]
    line.send(Analysed(replace(result, arrays=result.arrays if with_arrays else {}, plot=None)))
    return result
