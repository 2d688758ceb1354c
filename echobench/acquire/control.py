"""How other threads watch and steer a scan."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from echobench.acquire.event import Cause, Event
from echobench.acquire.plan import Row

State = Literal["starting", "running", "paused", "asking", "stopping", "ended"]


class Progress(NamedTuple):
    done: int
    total: int
    seconds_left: float
    """In bench time."""


@dataclass
class Control:
    """Watches and steers a scan. Its methods suit any thread.

    Callbacks run on the scan's thread, so they must be quick.
    One that raises ends the scan: the bench is made safe, and the exception is passed on.
    """

    on_progress: Callable[[Progress], None] | None = None
    on_event: Callable[[Event], None] | None = None
    """Gets each line of the log. Kind "end" closes a scan, and kind "help" asks for a person."""
    may_home: Callable[[str], bool] | None = None
    """Asked, with the cause, when a position is in doubt. True homes the axes and goes on."""

    on_point: Callable[[int, Row], None] | None = None
    """Gets each point's number and arrays, once they are stored."""

    state: State = field(default="starting", init=False)
    progress: Progress = field(default=Progress(0, 0, 0.0), init=False)
    pausing: threading.Event = field(default_factory=threading.Event, init=False)
    stop_reason: str = field(default="", init=False)
    stop_cause: Cause = field(default="stopped", init=False)
    halting: bool = field(default=False, init=False)
    halt_motion: Callable[[], None] | None = field(default=None, init=False, repr=False)
    suspension: Callable[[], None] | None = field(default=None, init=False, repr=False)
    """Set by `suspend`, until the engine has called it."""

    def tell(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)

    def call_for_help(self, message: str) -> None:
        """For a question that comes before there is a run to log it in."""
        self.state = "asking"
        self.tell(Event("help", message))

    def pause(self) -> None:
        """Wait after the present segment, which in a stop-and-go scan is one point."""
        self.pausing.set()

    def unpause(self) -> None:
        self.pausing.clear()

    def stop(self, reason: str = "stopped on request", cause: Cause = "stopped") -> None:
        """End after the present segment."""
        if not self.stop_reason:
            self.stop_cause, self.stop_reason = cause, reason

    def halt(self, reason: str = "stopped on request") -> None:
        """Stop the axes now, and end without the present segment."""
        self.stop(reason)
        self.halting = True
        if halt_motion := self.halt_motion:
            halt_motion()

    def suspend(self, sleep: Callable[[], None]) -> None:
        """Stop the axes now and make the bench safe. The scan then calls `sleep`, and goes on."""
        self.suspension = sleep
        if halt_motion := self.halt_motion:
            halt_motion()
