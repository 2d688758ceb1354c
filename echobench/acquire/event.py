"""One line of a run's log."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, Self

Cause = Literal["complete", "stopped", "stable", "failed"]
"""Why a scan ended. "stable" is the plan's stop rule, and "stopped" any other request."""
Log = Callable[[str, str], None]
"""Takes the kind and the message of an event."""


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True, eq=False)
class Event(Mapping[str, Any]):
    """One line of the log. `event.kind` is `event["kind"]`, and `dict(event)` is its JSON."""

    utc: str = field(default_factory=_now, kw_only=True)
    kind: str
    """start, end, glitch, warning, help, homing, pause, drift or import."""
    message: str
    """For a person to read. Its wording may change."""
    time_s: float | None = None
    """Scan time, as the points have it. None outside a scan."""
    failed: bool | None = None
    """Of an end."""
    cause: Cause | None = None
    """Of an end."""

    @classmethod
    def from_json(cls, table: Mapping[str, Any]) -> Self:
        """Keys that a later release has added are left out."""
        known = {each.name: table.get(each.name) for each in fields(cls)}
        texts = {name: str(table.get(name, "")) for name in ("utc", "kind", "message")}
        values: dict[str, Any] = known | texts
        if values["kind"] == "end" and not values["cause"]:
            values["cause"] = _cause_in_first_release(values["message"], values["failed"])
        return cls(**values)

    def __iter__(self) -> Iterator[str]:
        return (name for name, value in vars(self).items() if value is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        if vars(self)[key] is None:
            raise KeyError(key)
        return vars(self)[key]


def _cause_in_first_release(message: str, failed: bool | None) -> Cause:
    """Its logs give the cause only in words."""
    if failed:
        return "failed"
    if message.startswith("the objects are stable"):
        return "stable"
    return "complete" if message == "complete" else "stopped"
