"""Getting an instrument back after a glitch, without ever moving on a guess."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from echobench.acquire.bench import differences
from echobench.acquire.event import Log
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.stage import Stage

T = TypeVar("T")
# Seconds before each new try. They add up to the ten minutes that an analyser may need to restart.
WAITS = (0, 0, 0.5, 1, 2, 4, 8, 15, 30, 60, 60, 60, 120, 120, 120)


class Recovery:
    def __init__(self, station: Station, step: Step, settings: Mapping[str, Any], log: Log) -> None:
        self._station, self._step, self._settings, self._log = station, step, settings, log
        self._lost: dict[str, None] = {}
        self._unprepared = False

    def persist(self, action: Callable[[], T]) -> T:
        """Do `action`, from its beginning again after each glitch."""
        waits = iter(WAITS)
        while True:
            try:
                self._restore()
                return action()
            except Glitch as glitch:
                if (wait := next(waits, None)) is None:
                    cause = f"{glitch.cause}, still after {len(WAITS)} more tries"
                    raise InstrumentError(glitch.role, cause) from None
                self._log("glitch", str(glitch))
                self._lost[glitch.role] = None
                self._station.motion.interrupt()
                self._station.motion.wait(wait)

    def start_over(self) -> None:
        """After the bench was made safe: everything is connected and configured again."""
        self._lost = dict.fromkeys(self._station.of_kind(Stage))
        self._unprepared = True

    def _restore(self) -> None:
        for role in list(self._lost):
            self._station.connect(role)
            device = self._station.devices[role]
            if not isinstance(device, Stage):
                self._unprepared = True
            elif not device.halting_costs_reference:
                device.make_safe()
            del self._lost[role]
        if self._unprepared:
            _refuse_changes(self._settings, prepare(self._station, self._step))
            self._unprepared = False


def prepare(station: Station, step: Step) -> dict[str, Any]:
    """Configure the instruments, and return all that must be the same throughout a run."""
    return {"identities": station.identities, **step.prepare()}


def require_same(stored: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuse to resume a run if one of its settings has changed.

    A later release, or a later version of a lab's own step, may report more settings or fewer.
    Those cannot be compared, and are no change.
    """
    _refuse_changes(_shared(stored, _as_stored(now)), _shared(_as_stored(now), stored))


def _refuse_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if changes := differences(_as_stored(before), _as_stored(now)):
        raise InstrumentError("the settings differ from the run's", "; ".join(changes))


def _shared(value: Any, other: Any) -> Any:
    """`value` without the keys that `other` lacks, at any depth."""
    if isinstance(value, Mapping) and isinstance(other, Mapping):
        return {key: _shared(item, other[key]) for key, item in value.items() if key in other}
    return value


def _as_stored(settings: Mapping[str, Any]) -> Any:
    return json.loads(json.dumps(settings))
