"""What a rig supplies to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.drift import Drift, Offset
from echobench.acquire.plan import Column, Row


class Step(ABC):
    """Measures one point. Raising `Glitch` makes the engine reconnect and repeat the point."""

    extra_columns: ClassVar[Mapping[str, Column]] = {}
    """Arrays that a lab's own step adds to the plan's."""
    scene_stands_still: ClassVar[bool] = False
    """Whether finished points are measured again for `compare`, on resuming and after homing."""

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

    def look(self) -> Row:
        """A reading for aligning, outside any scan. A device that streams gives its newest."""
        self.measure()
        return self.collect()

    def compare(
        self, before: Sequence[Row], times: NDArray[np.float64], now: Sequence[Row], drift: Drift
    ) -> Offset | None:
        """Raise SceneChanged if `now` differs from rows stored at `times` by more than drift.

        A coherent rig returns the offset between them, or None if there is no echo to go by.
        """
        return None

    def check_offset(self, before: Offset, now: Offset) -> None:  # noqa: B027
        """Raise SceneChanged if so large a jump between two looks cannot be drift."""
