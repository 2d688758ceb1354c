"""What is assumed of an instrument, and what a check of that has to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from echobench.acquire.station import Station
from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.workflows.exercise.person import Person, sees

DeviceT = TypeVar("DeviceT", bound=Device[Any])
ResultT = TypeVar("ResultT")


class Broken(Exception):
    """The instrument does otherwise. The message says what it did."""


class NotChecked(Exception):
    """The message says why it could not be tried."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Broken(otherwise)


@dataclass
class Trial(Generic[DeviceT]):
    """One instrument under test."""

    device: DeviceT
    station: Station
    person: Person
    broken: set[str] = field(default_factory=set)
    """The names of the assumptions that have failed so far."""
    _done: dict[object, Any] = field(default_factory=dict)

    def once(self, experiment: Callable[["Trial[DeviceT]"], ResultT]) -> ResultT:
        """The result of an experiment that several checks look at. If it failed, only one knows."""
        if experiment not in self._done:
            self._done[experiment] = NotChecked("the check before it did not get that far")
            try:
                self._done[experiment] = experiment(self)
            except NotChecked as reason:
                self._done[experiment] = reason
        if isinstance(self._done[experiment], NotChecked):
            raise self._done[experiment]
        result: ResultT = self._done[experiment]
        return result

    def confirm(self, question: str, value: float, within: float, otherwise: str) -> None:
        """For a value that only a person can measure."""
        role = self.device.role
        answer = self.person.ask(f"{role}: {question}", lambda lab: sees(lab, role, value, within))
        if answer is None:
            raise NotChecked("it takes a person to see that, and there was no answer")
        require(answer, otherwise)


@dataclass(frozen=True)
class Assumption:
    name: str
    """Also that of the simulator's switch that breaks it."""
    statement: str
    check: Callable[[Trial[Any]], str]
    """Returns what it saw. Raises `Broken`, `NotChecked`, or the driver's own error."""
    needed: bool = True
    """False if the driver works either way, and only the simulator or an estimate is then off."""
    only_asks: bool = False
    """Whether it changes nothing, and so may run on an instrument that the driver has refused."""
    vital: bool = False
    """Whether it is unsafe to do more than ask, once this is found broken."""


Undo = Callable[[], Sequence[str]]
"""Puts settings back, and returns those that would not go back."""


@dataclass(frozen=True)
class Checklist:
    """All that is assumed of the drivers that derive from one class.

    A plug-in registers its own under the entry point group `echobench.checklists`.
    """

    title: str
    driver: type
    announcement: str = ""
    """What its checks will do, for the person who is asked first."""
    remember: Callable[[Any], Undo] | None = None
    """Is given the driver before any check, and reads the settings that the checks will change."""
    assumptions: list[Assumption] = field(default_factory=list)

    def assumes(
        self, name: str, *, needed: bool = True, only_asks: bool = False, vital: bool = False
    ) -> Callable[[Callable[[Trial[Any]], str]], Callable[[Trial[Any]], str]]:
        """Adds a check. Its docstring is the assumption, as the manual and the report give it."""

        def add(check: Callable[[Trial[Any]], str]) -> Callable[[Trial[Any]], str]:
            statement = " ".join((check.__doc__ or name).split())
            self.assumptions.append(Assumption(name, statement, check, needed, only_asks, vital))
            return check

        return add


def put_back(
    found: dict[str, str], read: Callable[[str], str], write: Callable[[str, str], object]
) -> list[str]:
    """Set each setting to what was found, in order, and return those that then read otherwise.

    It goes round again, because one setting may limit another.
    """
    refusals: dict[str, str] = {}
    for _ in range(3):
        for setting, value in found.items():
            try:
                if read(setting) != value:
                    write(setting, value)
            except Glitch:
                raise
            except InstrumentError as error:
                refusals[setting] = f" ({error.cause})"
        left = [setting for setting, value in found.items() if read(setting) != value]
        if not left:
            break
    return [f"{setting} was {found[setting]}{refusals.get(setting, '')}" for setting in left]
