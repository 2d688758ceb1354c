"""HiSLIP 1.0 (IVI-6.1) in synchronized mode. A session has two connections to the one port.

The synchronous one carries messages and replies. The asynchronous one carries what must get
through while the instrument is busy: the status query and the device clear.
"""

import itertools
import struct
import threading
import time
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from echobench.simulators.messages import MessageDevice, MessageServer, Session
from echobench.simulators.wire import MAX_MESSAGE_BYTES, Connection, Reply

HEADER = struct.Struct(">2sBBIQ")
VERSION = 0x0100
REPLY_WAS_READ = 1
"""The bit of a control code that the standard calls RMT-delivered."""
BAD_HEADER, BAD_INITIALIZATION = 1, 3
"""Codes of a fatal error."""
UNRECOGNIZED_TYPE = 1


class Kind(IntEnum):
    INITIALIZE = 0
    INITIALIZE_RESPONSE = 1
    FATAL_ERROR = 2
    ERROR = 3
    DATA = 6
    DATA_END = 7
    DEVICE_CLEAR_COMPLETE = 8
    DEVICE_CLEAR_ACKNOWLEDGE = 9
    ASYNC_REMOTE_LOCAL_CONTROL = 10
    ASYNC_REMOTE_LOCAL_RESPONSE = 11
    ASYNC_MAXIMUM_MESSAGE_SIZE = 15
    ASYNC_MAXIMUM_MESSAGE_SIZE_RESPONSE = 16
    ASYNC_INITIALIZE = 17
    ASYNC_INITIALIZE_RESPONSE = 18
    ASYNC_DEVICE_CLEAR = 19
    ASYNC_STATUS_QUERY = 21
    ASYNC_STATUS_RESPONSE = 22
    ASYNC_DEVICE_CLEAR_ACKNOWLEDGE = 23
    ASYNC_LOCK_INFO = 24
    ASYNC_LOCK_INFO_RESPONSE = 25


class _Packet(NamedTuple):
    kind: int
    control: int = 0
    parameter: int = 0
    payload: bytes = b""

    def __bytes__(self) -> bytes:
        header = HEADER.pack(b"HS", self.kind, self.control, self.parameter, len(self.payload))
        return header + self.payload


class _Session(Session):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._sending = threading.Lock()
        self.largest_payload = 2**20 - HEADER.size
        self.clearing = False

    def send(self, packet: _Packet) -> None:
        with self._sending:
            self.connection.link.sendall(bytes(packet))

    def deliver(self, reply: Reply, message_id: int) -> None:
        self.unread = True
        with suppress(OSError):  # The client has gone.
            for start in range(0, len(reply.data), self.largest_payload):
                end = start + self.largest_payload
                kind = Kind.DATA_END if reply.whole and end >= len(reply.data) else Kind.DATA
                self.send(_Packet(kind, 0, message_id, reply.data[start:end]))


class HislipServer(MessageServer):
    def __init__(self, device: MessageDevice) -> None:
        self._sessions: dict[int, _Session] = {}
        self._session_numbers = itertools.count(1)
        super().__init__(device)

    @property
    def address(self) -> str:
        return f"TCPIP::127.0.0.1::hislip0,{self.port}::INSTR"

    def hang_up(self, connection: Connection) -> None:
        """An orderly close, which is how the standard ends a session that has failed."""

    def converse(self, connection: Connection) -> None:
        first = self._receive_packet(connection)
        if first.kind == Kind.INITIALIZE and first.payload.lower() in (b"", b"hislip0"):
            number = next(self._session_numbers) % 2**16
            self._sessions[number] = session = _Session(connection)
            try:
                session.send(_Packet(Kind.INITIALIZE_RESPONSE, 0, VERSION << 16 | number))
                while True:
                    self._synchronous(session, self._receive_packet(connection))
            finally:
                del self._sessions[number]
        elif first.kind == Kind.ASYNC_INITIALIZE and first.parameter in self._sessions:
            session = self._sessions[first.parameter]
            answer = _Packet(Kind.ASYNC_INITIALIZE_RESPONSE)
            while True:
                connection.link.sendall(bytes(answer))
                answer = self._asynchronous(session, self._receive_packet(connection))
        else:
            connection.link.sendall(bytes(_Packet(Kind.FATAL_ERROR, BAD_INITIALIZATION)))

    def _receive_packet(self, connection: Connection) -> _Packet:
        header = connection.receive_exactly(HEADER.size)
        prologue, kind, control, parameter, length = HEADER.unpack(header)
        if prologue != b"HS":
            connection.link.sendall(bytes(_Packet(Kind.FATAL_ERROR, BAD_HEADER)))
            raise ConnectionAbortedError
        packet = _Packet(kind, control, parameter, connection.receive_exactly(length))
        with self.lab.lock:
            self.check_link(connection)
        return packet

    def _synchronous(self, session: _Session, packet: _Packet) -> None:
        if packet.kind == Kind.DEVICE_CLEAR_COMPLETE:
            self.wait_until_idle()
            session.unfinished, session.unread, session.clearing = b"", False, False
            session.send(_Packet(Kind.DEVICE_CLEAR_ACKNOWLEDGE))
        elif packet.kind not in (Kind.DATA, Kind.DATA_END):
            session.send(_Packet(Kind.ERROR, UNRECOGNIZED_TYPE))
        else:
            if delay := self.write_delay():
                time.sleep(delay)
            if packet.control & REPLY_WAS_READ:
                session.unread = False
            if not session.clearing:
                self.take(session, packet.payload, packet.kind == Kind.DATA_END, packet.parameter)

    def _asynchronous(self, session: _Session, packet: _Packet) -> _Packet:
        match packet.kind:
            case Kind.ASYNC_MAXIMUM_MESSAGE_SIZE:
                session.largest_payload = max(1, int.from_bytes(packet.payload) - HEADER.size)
                ours = MAX_MESSAGE_BYTES.to_bytes(8)
                return _Packet(Kind.ASYNC_MAXIMUM_MESSAGE_SIZE_RESPONSE, payload=ours)
            case Kind.ASYNC_DEVICE_CLEAR:
                session.clearing = True
                self.begin_device_clear()
                return _Packet(Kind.ASYNC_DEVICE_CLEAR_ACKNOWLEDGE)
            case Kind.ASYNC_STATUS_QUERY:
                if packet.control & REPLY_WAS_READ:
                    session.unread = False
                return _Packet(Kind.ASYNC_STATUS_RESPONSE, self.status_byte(session))
            case Kind.ASYNC_REMOTE_LOCAL_CONTROL:
                return _Packet(Kind.ASYNC_REMOTE_LOCAL_RESPONSE)
            case Kind.ASYNC_LOCK_INFO:
                return _Packet(Kind.ASYNC_LOCK_INFO_RESPONSE)
        return _Packet(Kind.ERROR, UNRECOGNIZED_TYPE)
