"""The process that does one job for the window: see `background.Job`. It loads no Qt."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from echobench.acquire.runfile.reader import Run
from echobench.ipc.line import Line
from echobench.ipc.messages import Message
from echobench.ipc.worker import state_folder
from echobench.notes import collecting_notes


class Call(Message):
    function: str
    arguments: list[Any]
    options: dict[str, Any]
    with_progress: bool


class JobProgress(Message):
    values: list[Any]


class Done(Message):
    answer: Any
    notes: list[str]


def log_file() -> Path:
    """For the tracebacks of the window and of its workers."""
    return state_folder() / "window.log"


def work(line: Line, call: Call) -> None:
    """With the window closed, a file that is being written is still finished."""
    if call.with_progress:
        call.options["progress"] = lambda *values: line.send(JobProgress(list(values)))
    with collecting_notes() as notes:
        answer = resolve_name(call.function)(*call.arguments, **call.options)
    line.send(Done(answer.path if isinstance(answer, Run) else answer, notes))
