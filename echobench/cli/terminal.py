"""A scan in the terminal: a progress bar, its log, and questions for the person at the bench."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich import progress as bars
from rich.console import Console

from echobench.acquire.control import Control, Progress
from echobench.acquire.event import Event
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.rescue import RunLost
from echobench.acquire.safety import NotSafe
from echobench.cli.app import clock_time
from echobench.errors import EchobenchError
from echobench.workflows.console import Unbreakable
from echobench.workflows.guards import Interrupted
from echobench.workflows.notify import notify

REDRAW_SECONDS, PLAIN_LINE_SECONDS = 0.2, 10.0


class Terminal:
    def __init__(self, run: Path, command: str | None) -> None:
        # Not only during the scan: its summary must not turn a success into a failure either.
        sys.stdout, sys.stderr = Unbreakable(sys.stdout), Unbreakable(sys.stderr)
        attended = sys.stdin is not None and sys.stdin.isatty()
        self.control = Control(self._advance, self._report, self._may_home if attended else None)
        self._run, self._command = run, command
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self.bar = bars.Progress(
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.description}"),
            console=self._console,
            refresh_per_second=4,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("connecting", total=None)
        self._first: tuple[float, Progress] | None = None
        self._drawn = 0.0
        self.last_end: Event | None = None

    def _advance(self, progress: Progress) -> None:
        now, plain = time.monotonic(), self.bar.disable
        began, first = self._first = self._first or (now, progress)
        if now - max(self._drawn, began) < (PLAIN_LINE_SECONDS if plain else REDRAW_SECONDS):
            return
        self._drawn = now
        # A simulated bench outruns its own clock, and then the pace so far tells more.
        pace = (now - began) / max(progress.done - first.done, 1)
        by_pace = pace * (progress.total - progress.done)
        seconds = by_pace if by_pace < progress.seconds_left / 2 else progress.seconds_left
        left = f"{clock_time(seconds)} left"
        if plain:
            self._console.print(f"{progress.done} of {progress.total} points, {left}")
        self.bar.update(self._task, completed=progress.done, total=progress.total, description=left)

    def _report(self, event: Event) -> None:
        if event.kind == "end":
            self.last_end = event
        if event.kind == "start":
            self._first = None
        if self._command and event.kind == "help":
            notify(self._command, self._run, event)
        # With nobody to ask, a call for help comes back as the command's own error.
        asks = self.control.state == "asking"
        if event.kind in ("glitch", "warning", "help") and not asks:
            self._console.print(f"{event.kind}: {event.message}")

    def _may_home(self, cause: str) -> bool:
        return self.ask(f"{cause}\nClear the way. Home the axes and go on?")

    def instruct(self, task: str) -> bool:
        return self.ask(f"{task}\nDone?")

    def ask(self, question: str) -> bool:
        self.bar.stop()
        self._console.print(f"{question} [y/N] ", end="")
        answer: list[str] = []
        # Read on a thread, so that a signal still ends the scan while the question is open.
        reader = threading.Thread(target=lambda: answer.append(sys.stdin.readline()), daemon=True)
        reader.start()
        while reader.is_alive() and not self.control.stop_reason:
            reader.join(0.1)
        self.bar.start()
        return "".join(answer).strip().lower() in ("y", "yes")


@contextmanager
def in_terminal(run: Path, command: str | None = None) -> Iterator[Terminal]:
    """Errors gain a line on how to go on, once there is something to resume."""
    terminal = Terminal(run, command)
    outcome = Event("end", "failed unexpectedly", failed=True)
    try:
        with terminal.bar:
            yield terminal
        outcome = terminal.last_end or Event("end", "complete")
    except (EchobenchError, Interrupted) as error:
        outcome = Event("end", str(error), failed=not isinstance(error, Interrupted))
        if advice := how_to_go_on(run, error, began=terminal.last_end is not None):
            raise (NotSafe if isinstance(error, NotSafe) else EchobenchError)(advice) from None
        if isinstance(error, Interrupted):
            raise EchobenchError(str(error)) from None
        raise
    finally:
        if command:
            notify(command, run, outcome)


def how_to_go_on(out: Path, error: BaseException, began: bool) -> str:
    """The error with advice, if there is any. It speaks of kept points only if it finds them."""
    if lost := _find_loss(error):
        message = str(error) if str(lost) in str(error) else f"{error}. {lost}"
        if lost.rescued is None:
            return message
        if out.is_dir():
            return f"{message}. Give it the lost file's name, then: echobench resume {out}"
        return f"{message}. To go on: echobench resume {lost.rescued}"
    if not (began and out.exists()):
        return ""
    for path in out.glob("*.h5") if out.is_dir() else [out]:
        with suppress(EchobenchError, OSError):
            if len(Run(path).done()):
                return f"{error}. Finished points are kept: echobench resume {out}"
    return f"{error}. To go on: echobench resume {out}"


def _find_loss(error: BaseException | None) -> RunLost | None:
    """Also behind a later error, such as that the bench could not be made safe."""
    if error is None or isinstance(error, RunLost):
        return error
    return _find_loss(error.__context__)
