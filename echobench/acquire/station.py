"""A bench that is connected: its drivers, its axes and its clock."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from echobench.acquire.bench import AXES, Bench
from echobench.acquire.motion import Motion
from echobench.acquire.plan import Hold
from echobench.acquire.safety import Attempt, NotSafe, make_safe, require_safe
from echobench.clock import Clock
from echobench.errors import InputError
from echobench.instruments.device import Device, find_driver
from echobench.instruments.errors import Glitch
from echobench.instruments.stage import Stage

T = TypeVar("T")
QUICK_TRIES = 3
CLOSING_SECONDS = 0.5


def role_of(kind: type, bench: Bench, name: str) -> str:
    """The role of the bench's one instrument whose driver is of this kind."""
    drivers = {role: find_driver(each.driver) for role, each in bench.instruments.items()}
    roles = [role for role, driver in drivers.items() if issubclass(driver, kind)]
    if len(roles) != 1:
        raise InputError(f"the plan needs one {name}, and the bench has {len(roles)}")
    return roles[0]


class Station:
    """One thread at a time may use a station, but any thread may call `motion.halt`."""

    def __init__(
        self, bench: Bench, clock: Clock, devices: Mapping[str, Device[Any]], replayed: bool = False
    ) -> None:
        self.bench, self.clock, self.devices, self.replayed = bench, clock, devices, replayed
        self.motion = Motion(bench, self.of_kind(Stage), clock, replayed)
        self.checks_still_scenes = True
        """False for the replay of a transcript that holds no such check."""
        self._attempts: dict[str, Attempt] = {}

    def of_kind(self, kind: Callable[..., T]) -> dict[str, T]:
        devices: Mapping[str, Any] = self.devices
        return {role: each for role, each in devices.items() if kind in type(each).__mro__}

    @property
    def identities(self) -> dict[str, str]:
        return {role: device.identity for role, device in self.devices.items()}

    @property
    def simulated(self) -> bool:
        """Also true of a bench whose addresses lead to `echobench simulate`."""
        identities = " ".join(self.identities.values()).lower()
        return self.bench.simulation is not None or "simulated" in identities

    def connect(self, role: str) -> None:
        """Connect, or connect again, and refuse an instrument that does not fit the bench."""
        self._await_attempt(role)
        device = self.devices[role]
        before = device.identity
        device.connect()
        if before and device.identity != before:
            found, device.identity = device.identity, before
            raise Glitch(role, f"was {before} and is now {found}")
        if isinstance(device, Stage):
            device.check()

    def connect_all(self) -> None:
        for role in self.devices:
            with suppress(Glitch):
                self.connect(role)
                continue
            self.connect(role)

    def retrying(self, action: Callable[[], T]) -> T:
        """A few quick tries, for what comes before a scan, while a person is still waiting."""
        for _ in range(QUICK_TRIES - 1):
            try:
                return action()
            except Glitch as glitch:
                with suppress(Glitch):
                    self.connect(glitch.role)
        return action()

    def position(self) -> dict[str, float]:
        pose = self.motion.read()[1]
        return {name: float(pose[AXES.index(name)]) for name in self.bench.axes.present}

    def move_to(self, **coordinates: float | str) -> None:
        """Move the named axes, in metres and radians, and wait until they are there."""
        with self._stopping_on_failure():
            self.motion.go(self.motion.pose_with(_in_si(coordinates)))

    def jog(self, **steps: float | str) -> None:
        here = self.position()
        self.move_to(**{name: here.get(name, 0.0) + step for name, step in _in_si(steps).items()})

    def home(self) -> None:
        with self._stopping_on_failure():
            self.motion.home()

    def make_safe(self) -> None:
        """Stop the axes, then switch outputs off. One failure does not keep the rest from it.

        After a halt it takes a few seconds at most, whatever the instruments do.
        """
        self.motion.forget()
        stages_first = sorted(self.devices.items(), key=lambda each: not isinstance(each[1], Stage))
        connected = {role: device for role, device in stages_first if device.identity}
        if self.replayed:
            require_safe((device, make_safe(device)) for device in connected.values())
            return
        hurry, attempts = self.motion.halted, self._attempts
        for role, device in connected.items():
            if not self._is_stuck(role):
                attempts[role] = Attempt(role, device)
            attempts[role].give_head_start(hurry)
        require_safe((device, attempts[role].finish(hurry)) for role, device in connected.items())

    def close(self) -> None:
        # On threads, because saying goodbye to a frozen instrument takes a timeout too.
        closers = [
            threading.Thread(target=self._close_link, args=[role], daemon=True)
            for role in self.devices
        ]
        for closer in closers:
            closer.start()
        deadline = time.monotonic() + CLOSING_SECONDS
        for closer in closers:
            closer.join(deadline - time.monotonic() if self.motion.halted.is_set() else None)

    @contextmanager
    def safe_afterwards(self) -> Iterator[None]:
        """Make safe on every way out, without hiding the reason for leaving."""
        try:
            yield
        except BaseException as error:
            if isinstance(error, NotSafe) and self.motion.halted.is_set():
                raise  # It has just been tried, and someone is waiting.
            try:
                with self._hurrying(isinstance(error, KeyboardInterrupt)):
                    self.make_safe()
            except NotSafe as failure:
                if isinstance(error, NotSafe):
                    raise error from None
                raise NotSafe(f"{str(error) or 'interrupted'}; {failure}") from error
            raise
        self.make_safe()

    @contextmanager
    def _hurrying(self, wanted: bool) -> Iterator[None]:
        """Ctrl-C in a script, outside any scan, is as urgent as a halt but does not last."""
        if not wanted or self.motion.halted.is_set():
            yield
            return
        self.motion.halted.set()
        try:
            yield
        finally:
            self.motion.halted.clear()

    def _is_stuck(self, role: str) -> bool:
        return role in self._attempts and self._attempts[role].is_alive()

    def _await_attempt(self, role: str) -> None:
        """A link serves one thread at a time, and one that was given up may still be using it."""
        if self._is_stuck(role):
            self._attempts[role].join()

    def _close_link(self, role: str) -> None:
        self._await_attempt(role)
        self.devices[role].link.close()

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except BaseException:
            with self.safe_afterwards():
                raise


def _in_si(coordinates: Mapping[str, float | str]) -> dict[str, float]:
    return Hold.build(**coordinates).model_dump(exclude_none=True)
