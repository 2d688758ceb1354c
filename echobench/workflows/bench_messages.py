"""What the window and the process that holds its bench say to each other."""

from dataclasses import field
from typing import Any

from numpy.typing import NDArray

from echobench.ipc.messages import Message
from echobench.model import Table
from echobench.workflows.remote import ScanStatus


class Connect(Message):
    bench: Table
    speed: float | None


class Move(Message):
    coordinates: dict[str, float]
    relative: bool = False


class Home(Message):
    pass


class StartLive(Message):
    """Measure again and again where the axes stand, within the limits that a scan keeps."""

    plan: Table


class EndLive(Message):
    pass


class Measure(Message):
    plan: Table
    out: str


class Stream(Message):
    plan: Table
    out: str


class Resume(Message):
    out: str
    accept_scene: bool = False


class MayHome(Message):
    """The answer to the status's `question`."""

    yes: bool


JOBS: dict[type[Message], str] = {
    Move: "moving",
    Home: "homing",
    StartLive: "preparing",
    Measure: "scanning",
    Stream: "scanning",
    Resume: "scanning",
}
"""The orders that run one at a time, and the activity that each has in the status."""


class BenchStatus(Message):
    activity: str = "offline"
    orders: int = 0
    """How many have come, so that every order is answered by a status."""
    live: bool = False
    identities: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    faults: dict[str, str] = field(default_factory=dict)
    position: dict[str, float] = field(default_factory=dict)
    unreferenced: list[str] = field(default_factory=list)
    question: str = ""
    """Why the position is in doubt, while a scan waits to hear whether it may home."""
    scan: ScanStatus | None = None


class LiveReading(Message):
    arrays: dict[str, NDArray[Any]]


class ScanStarted(Message):
    run: str
