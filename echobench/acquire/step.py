"""What a rig supplies to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from echobench.acquire.plan import Column, Row


class Step(ABC):
    """Measures one point. Raising `Glitch` makes the engine reconnect and repeat the point."""

    extra_columns: ClassVar[Mapping[str, Column]] = {}
    """Arrays that a lab's own step adds to the plan's."""
    measures: Sequence[str] = ()
    """What it measures, where there is a choice, for the run's log."""
    warnings: Sequence[str] = ()
    """What `prepare` found that the user should know of. They are logged as the scan starts."""

    @abstractmethod
    def prepare(self) -> Mapping[str, Any]:
        """Configure the instruments, and return their settings as read back, for JSON.

        Called again after a glitch and on resuming, when the settings must come out the same.
        """

    @abstractmethod
    def measure(self) -> None:
        """The part for which the axes must stand still."""

    @abstractmethod
    def collect(self) -> Row:
        """The transfer, while the axes are on their way to the next point."""
