"""A TCP server on 127.0.0.1 for one instrument, with the faults that any link can have."""

import random
import re
import select
import socket
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from echobench.errors import InputError
from echobench.model import Model
from echobench.simulators.lab import Lab
from echobench.simulators.settings import LINK_FAULTS, Fault, Table

MAX_MESSAGE_BYTES = 65536


class RefusedError(Exception):
    """The instrument refuses a command, with one of its own error codes."""

    def __init__(self, code: int, message: str = "") -> None:
        super().__init__(message)
        self.code = code


class Device(ABC):
    """An instrument's side of a protocol. Register a subclass under `echobench.simulators`.

    `table` is the bench's `[instruments.ROLE]`, in SI units.
    """

    Options: ClassVar[type[Model]] = Model
    """The keys of `[simulation.instruments.ROLE]`. Their values are in `self.options`."""
    faults: ClassVar[tuple[str, ...]] = LINK_FAULTS
    """What a bench may inject. The server sees to those of the link, and `suffers` to the rest."""
    breakable: ClassVar[tuple[str, ...]] = ("connects",)
    """The assumptions that a bench may have it break. A class adds to those of its bases."""
    terminator = re.compile(rb"\n")
    """Matches the last byte of a message."""
    serial = False
    """A serial line outlasts a reboot, and a late reply reaches whoever has it open by then."""

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        self.role = role
        self.lab = lab
        options = lab.simulation.instruments.get(role, {})
        self.options: Any = self.Options.parse(options, f"simulation.instruments.{role}")
        self.broken = set(lab.simulation.broken.get(role, ()))
        known = [name for base in type(self).__mro__ for name in vars(base).get("breakable", ())]
        if unknown := self.broken - set(known):
            cause = f"{role} ({table['driver']}) cannot break {min(unknown)!r}"
            raise InputError(f"{cause}: use {', '.join(known)}")
        seed = lab.simulation.seed
        self.random = random.Random(f"{seed} {role}")
        own = [(n, each) for n, each in enumerate(lab.simulation.faults) if each.instrument == role]
        # A generator for each fault, so that adding one leaves the others where they were.
        self._faults = [(n, fault, random.Random(f"{seed} {n}")) for n, fault in own]
        for _, fault in own:
            if fault.kind not in self.faults:
                raise InputError(
                    f"{role} ({table['driver']}) cannot have a {fault.kind} fault: "
                    f"use {', '.join(self.faults)}"
                )
        self._opportunities: Counter[int] = Counter()
        self._strikes: Counter[int] = Counter()

    @abstractmethod
    def answer(self, message: bytes) -> bytes:
        """Obey one message, terminator included. An empty one asks for output that is due."""

    @abstractmethod
    def update(self, now: float) -> None:
        """Let everything happen that was due by `now`."""

    @abstractmethod
    def reboot(self) -> None:
        """Lose power for a moment."""

    def attach(self, what: str, distance_m: float = 0.0) -> None:
        """Do as a person does for a calibration: put a standard on the cables, or a plate ahead."""
        raise InputError(f"the simulator of {self.role} has no calibration standards")

    def listen(self) -> str:
        """Start serving on 127.0.0.1, and return the address to give the driver."""
        return Server(self).address

    def look(self) -> float | None:
        """What a person would measure beside it, such as a voltage or a distance."""
        return None

    def power_cycle(self) -> None:
        self.reboot()

    @property
    def radiating(self) -> bool:
        return False

    @property
    def may_speak(self) -> bool:
        """Whether output may fall due with no further message."""
        return False

    def suffers(self, kind: str) -> Fault | None:
        """Count an opportunity for this kind of fault, and give the fault if it strikes."""
        struck = None
        for index, fault, chance in self._faults:
            if fault.kind != kind:
                continue
            self._opportunities[index] += 1
            if fault.after is None:
                due, most = chance.random() < (fault.rate or 0), fault.count or float("inf")
            else:
                due, most = self._opportunities[index] >= fault.after, fault.count or 1
            if due and self._strikes[index] < most and not struck:
                self._strikes[index] += 1
                self.lab.record(kind, self.role, injected=True)
                struck = fault
        return struck


class _Outlet:
    """Sends replies in order, so those that follow a late one wait behind it."""

    def __init__(self) -> None:
        self.link: socket.socket | None = None
        self._backlog = b""
        self._turn = threading.Lock()

    def send(self, link: socket.socket, reply: bytes, delay: float) -> None:
        with self._turn:
            if not (self._backlog or delay):
                link.sendall(reply)
                return
            if not self._backlog:
                timer = threading.Timer(delay, self._flush)
                timer.daemon = True
                timer.start()
            self._backlog += reply

    def _flush(self) -> None:
        with self._turn, suppress(OSError):
            backlog, self._backlog = self._backlog, b""
            if self.link:
                self.link.sendall(backlog)


class Connection(NamedTuple):
    link: socket.socket
    outlet: _Outlet
    drops: int
    """How many times the link had been dropped when this was opened."""

    def receive_exactly(self, count: int) -> bytes:
        if count > 2 * MAX_MESSAGE_BYTES:
            raise ConnectionAbortedError
        data = b""
        while len(data) < count:
            piece = self.link.recv(count - len(data))
            if not piece:
                raise ConnectionResetError
            data += piece
        return data


class Reply(NamedTuple):
    data: bytes
    delay: float = 0.0
    whole: bool = True


class Server:
    """Gives each connection a thread. They take turns at the device under the lab's lock.

    It carries the device's bytes as they are. A subclass wraps them in a protocol.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self.lab = device.lab
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._drops = 0
        self._away_until = -float("inf")
        self._serial_line = _Outlet()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def address(self) -> str:
        """As VISA writes it."""
        return f"TCPIP::127.0.0.1::{self.port}::SOCKET"

    def converse(self, connection: Connection) -> None:
        """Serve one connection until it closes. `ConnectionAbortedError` drops it."""
        pending = b""
        while received := self._receive(connection):
            pending += received
            while end := self._device.terminator.search(pending):
                message, pending = pending[: end.end()], pending[end.end() :]
                if delay := self.write_delay():
                    time.sleep(delay)
                self._exchange(connection, message)
            if len(pending) > MAX_MESSAGE_BYTES:
                raise ConnectionAbortedError

    def hang_up(self, connection: Connection) -> None:
        # A reset, not a polite close, which PyVISA-py would take for silence.
        connection.link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def write_delay(self) -> float:
        """How long the device takes to accept the next message, in real time."""
        with self.lab.lock:
            fault = self._device.suffers("slow-write")
        return fault.delay if fault else 0.0

    def check_link(self, connection: Connection) -> None:
        """End a connection that has been dropped. The caller holds the lab's lock."""
        if connection.drops != self._drops or self.lab.now() < self._away_until:
            raise ConnectionAbortedError

    def admit(self, connection: Connection, message: bytes) -> None:
        """Let the faults strike that can meet a message. The caller holds the lab's lock."""
        device = self._device
        self.check_link(connection)
        self.lab.update()
        if not message:
            return
        connection.outlet.link = connection.link
        if fault := device.suffers("reboot"):
            device.reboot()
            if fault.outage or not device.serial:
                self._drop(fault)
        if fault := device.suffers("dropped-link"):
            if device.random.random() < 0.5:  # the client cannot tell whether it got through
                device.answer(message)
            self._drop(fault)

    def obey(self, message: bytes) -> Reply:
        """The device's answer, as the faults leave it. The caller holds the lab's lock."""
        device = self._device
        data = device.answer(message)
        if not data or "connects" in device.broken or device.suffers("missing-reply"):
            return Reply(b"")
        cut = device.suffers("cut-reply")
        if cut:
            data = data[: device.random.randint(1, max(1, len(data) - 2))]
        late = device.suffers("late-reply")
        return Reply(data, late.delay if late else 0.0, whole=not cut)

    def _accept(self) -> None:
        while True:
            with suppress(ConnectionError):
                link, _ = self._listener.accept()
                outlet = self._serial_line if self._device.serial else _Outlet()
                outlet.link = link
                connection = Connection(link, outlet, self._drops)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        with connection.link as link, suppress(OSError):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                self.converse(connection)
            except ConnectionAbortedError:
                self.hang_up(connection)

    def _receive(self, connection: Connection) -> bytes:
        link = connection.link
        while self._device.may_speak and not select.select([link], [], [], 0.001)[0]:
            if link is connection.outlet.link:
                self._exchange(connection, b"")
        return link.recv(MAX_MESSAGE_BYTES)

    def _exchange(self, connection: Connection, message: bytes) -> None:
        with self.lab.lock:
            self.admit(connection, message)
            reply = self.obey(message)
        if reply.data:
            connection.outlet.send(connection.link, reply.data, reply.delay)

    def _drop(self, fault: Fault) -> None:
        self._drops += 1
        self._away_until = self.lab.now() + fault.outage
        raise ConnectionAbortedError
