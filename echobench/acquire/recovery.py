"""Getting an instrument back after a glitch, without ever moving on a guess."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from echobench.acquire.bench import differences
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.stage import Stage

T = TypeVar("T")
# Seconds before each new try. They add up to the ten minutes that an analyser may need to restart.
WAITS = (0, 0, 0.5, 1, 2, 4, 8, 15, 30, 60, 60, 60, 120, 120, 120)


class Recovery:
    def __init__(
        self,
        station: Station,
        step: Step,
        settings: Mapping[str, Any],
        log: Callable[[str, str], None],
    ) -> None:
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
            if isinstance(device := self._station.devices[role], Stage):
                device.make_safe()
            else:
                self._unprepared = True
            del self._lost[role]
        if self._unprepared:
            require_same(self._settings, prepare(self._station, self._step))
            self._unprepared = False


def prepare(station: Station, step: Step) -> dict[str, Any]:
    """Configure the instruments, and return all that must be the same throughout a run."""
    return {"identities": station.identities, **step.prepare()}


def require_same(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if changes := differences(before, json.loads(json.dumps(now))):
        raise InstrumentError("the settings differ from the run's", "; ".join(changes))
