"""IEEE 488.2's message exchange, which VXI-11 and HiSLIP carry and a raw socket does not.

The instrument has one parser, which obeys messages in the order of their arrival, whoever sent
them. It outlasts a connection, so only a device clear frees it from a message that it waits on.
"""

import threading
from abc import ABC, abstractmethod
from collections import deque
from typing import NamedTuple

from echobench.simulators.wire import MAX_MESSAGE_BYTES, Connection, Device, Reply, Server

MESSAGE_AVAILABLE = 16
"""The status byte's bit for a reply that waits to be read."""
PARSING_SECONDS = 0.05
QUERY_INTERRUPTED, QUERY_UNTERMINATED = -410, -420


class MessageDevice(Device):
    """What these protocols ask of an instrument, beside its answers."""

    clears = 0
    """How many device clears there have been."""

    @abstractmethod
    def device_clear(self) -> None:
        """End any wait for an operation. The operation, the settings and the errors all stay."""

    @abstractmethod
    def report(self, code: int) -> None:
        """Put an error in the queue."""

    @abstractmethod
    def status_byte(self, link_bits: int) -> int: ...


class Session(ABC):
    """One client's share of the instrument: its unfinished message, and its reply."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.unfinished = b""
        self.unread = False

    @abstractmethod
    def deliver(self, reply: Reply, message_id: int) -> None:
        """Hand the client the reply to its message, and set `unread`."""


class _Message(NamedTuple):
    text: bytes
    session: Session
    message_id: int
    clears: int
    """How many device clears there had been when it arrived."""


class MessageServer(Server):
    def __init__(self, device: MessageDevice) -> None:
        self.instrument = device
        self.changed = threading.Condition()
        self._input: deque[_Message] = deque()
        threading.Thread(target=self._parse, daemon=True).start()
        super().__init__(device)

    def take(self, session: Session, data: bytes, end: bool, message_id: int = 0) -> None:
        """Queue each message that `data` completes, by a line feed or by the END signal."""
        *texts, session.unfinished = (session.unfinished + data).split(b"\n")
        if len(session.unfinished) > MAX_MESSAGE_BYTES:
            raise ConnectionAbortedError
        if end and session.unfinished:
            texts.append(session.unfinished)
            session.unfinished = b""
        for text in texts:
            with self.lab.lock:
                self.admit(session.connection, text)
            with self.changed:
                self._input.append(_Message(text, session, message_id, self.instrument.clears))
                self.changed.notify_all()

    def wait_until_idle(self, seconds: float | None = None) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: not self._input, seconds)

    def begin_device_clear(self) -> None:
        """Give up every message that has not been answered. It has ended once the parser idles."""
        with self.lab.lock:
            self.instrument.device_clear()
        with self.changed:
            self.changed.notify_all()

    def status_byte(self, session: Session) -> int:
        """A serial poll, which gets through while the parser waits."""
        self.wait_until_idle(PARSING_SECONDS)
        with self.lab.lock:
            self.lab.update()
            return self.instrument.status_byte(MESSAGE_AVAILABLE * session.unread)

    def _parse(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self._input)
            self._answer(self._input[0])
            with self.changed:
                self._input.popleft()
                self.changed.notify_all()

    def _answer(self, message: _Message) -> None:
        def cleared() -> bool:
            return message.clears != self.instrument.clears

        with self.lab.lock:
            if cleared():
                return
            if message.session.unread:
                message.session.unread = False
                self.instrument.report(QUERY_INTERRUPTED)
            self.lab.update()
            reply = self.obey(message.text)
        with self.changed:
            if self.changed.wait_for(cleared, reply.delay):
                return
        if reply.data:
            message.session.deliver(reply, message.message_id)
