"""The core channel of VXI-11: ONC RPC calls (RFC 5531) whose values are in XDR (RFC 4506).

There is no portmapper, because that has a fixed port. The address gives the channel's own port.
"""

import io
import struct
import time
from enum import IntEnum

from echobench.simulators.messages import QUERY_UNTERMINATED, MessageServer, Session
from echobench.simulators.wire import MAX_MESSAGE_BYTES, Connection, Reply

CORE_PROGRAM = 0x0607AF
LAST_FRAGMENT = 1 << 31
SUCCESS, PROGRAM_UNAVAILABLE, PROCEDURE_UNAVAILABLE, GARBAGE_ARGUMENTS = 0, 1, 3, 4
"""How an RPC call was taken."""
NO_ERROR, NOT_ACCESSIBLE, NOT_SUPPORTED, IO_TIMEOUT = 0, 3, 8, 15
"""How the device answered it."""
END_FLAG, TERMCHAR_FLAG = 8, 128
COUNT_REACHED, TERMCHAR_SEEN, END_SEEN = 1, 2, 4
"""Why a read ended."""


class Procedure(IntEnum):
    NULL = 0
    CREATE_LINK = 10
    WRITE = 11
    READ = 12
    READ_STATUS_BYTE = 13
    TRIGGER = 14
    CLEAR = 15
    REMOTE = 16
    LOCAL = 17
    LOCK = 18
    UNLOCK = 19
    ENABLE_SERVICE_REQUEST = 20
    DESTROY_LINK = 23


class _Arguments(io.BytesIO):
    def numbers(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f">{count}I", self.read(4 * count))

    def opaque(self) -> bytes:
        (length,) = self.numbers(1)
        return self.read(length + -length % 4)[:length]


def _pack(*values: int | bytes) -> bytes:
    return b"".join(
        struct.pack(">I", value)
        if isinstance(value, int)
        else struct.pack(">I", len(value)) + value + bytes(-len(value) % 4)
        for value in values
    )


class _Link(Session):
    """Keeps a reply until the client asks for it."""

    def deliver(self, reply: Reply, message_id: int) -> None:
        self._output, self._whole = reply.data, reply.whole
        self.unread = True

    def give(self, count: int, termchar: bytes | None) -> tuple[int, bytes]:
        """Up to `count` bytes of the reply, after the reasons for stopping there."""
        data, reasons = self._output[:count], 0
        if termchar and termchar in data:
            data, reasons = data[: data.index(termchar) + 1], TERMCHAR_SEEN
        self._output = self._output[len(data) :]
        self.unread = bool(self._output)
        if len(data) == count:
            reasons |= COUNT_REACHED
        if self._whole and not self._output:
            reasons |= END_SEEN
        return reasons, data


class Vxi11Server(MessageServer):
    """One link to a connection, as VISA libraries make them."""

    @property
    def address(self) -> str:
        return f"TCPIP::127.0.0.1,{self.port}::inst0::INSTR"

    def converse(self, connection: Connection) -> None:
        link = _Link(connection)
        while True:
            call = _Arguments(self._receive_record(connection))
            with self.lab.lock:
                self.check_link(connection)
            try:
                call_id, _, _, program, _, procedure = call.numbers(6)
                for _ in "credentials", "verifier":
                    call.numbers(1)
                    call.opaque()
            except struct.error:
                raise ConnectionAbortedError from None
            outcome = self._outcome(link, program, procedure, call)
            # A reply (1) that was accepted (0), with an empty verifier.
            record = _pack(call_id, 1, 0, 0, b"") + outcome
            connection.link.sendall(_pack(LAST_FRAGMENT | len(record)) + record)

    @staticmethod
    def _receive_record(connection: Connection) -> bytes:
        record, mark = b"", 0
        while not mark & LAST_FRAGMENT:
            if len(record) > MAX_MESSAGE_BYTES:
                raise ConnectionAbortedError
            mark = int.from_bytes(connection.receive_exactly(4))
            record += connection.receive_exactly(mark & ~LAST_FRAGMENT)
        return record

    def _outcome(self, link: _Link, program: int, procedure: int, call: _Arguments) -> bytes:
        if program != CORE_PROGRAM:
            return _pack(PROGRAM_UNAVAILABLE)
        if procedure not in list(Procedure):
            return _pack(PROCEDURE_UNAVAILABLE)
        try:
            return _pack(SUCCESS, *self._run(link, procedure, call))
        except struct.error:
            return _pack(GARBAGE_ARGUMENTS)

    def _run(self, link: _Link, procedure: int, call: _Arguments) -> tuple[int | bytes, ...]:
        match procedure:
            case Procedure.NULL:
                return ()
            case Procedure.CREATE_LINK:
                call.numbers(3)
                error = NO_ERROR if call.opaque().lower() == b"inst0" else NOT_ACCESSIBLE
                link_id, abort_port = 1, 0
                return error, link_id, abort_port, MAX_MESSAGE_BYTES
            case Procedure.WRITE:
                return self._write(link, call)
            case Procedure.READ:
                return self._read(link, call)
            case Procedure.READ_STATUS_BYTE:
                return NO_ERROR, self.status_byte(link)
            case Procedure.CLEAR:
                self.begin_device_clear()
                self.wait_until_idle()
                link.unfinished, link.unread = b"", False
                return (NO_ERROR,)
            case Procedure.REMOTE | Procedure.LOCAL | Procedure.DESTROY_LINK:
                return (NO_ERROR,)
        return (NOT_SUPPORTED,)

    def _write(self, link: _Link, call: _Arguments) -> tuple[int, int]:
        _, timeout_ms, _, flags = call.numbers(4)
        data, delay = call.opaque(), self.write_delay()
        if delay:
            time.sleep(min(delay, timeout_ms / 1000))
            if delay > timeout_ms / 1000:
                return IO_TIMEOUT, 0
        self.take(link, data, end=bool(flags & END_FLAG))
        return NO_ERROR, len(data)

    def _read(self, link: _Link, call: _Arguments) -> tuple[int, int, bytes]:
        _, count, timeout_ms, _, flags, termchar = call.numbers(6)
        deadline = time.monotonic() + timeout_ms / 1000
        # A reply that an unparsed message is about to discard must not be read.
        if not self.wait_until_idle(timeout_ms / 1000):
            return IO_TIMEOUT, 0, b""
        if link.unread:
            wanted = bytes([termchar % 256]) if flags & TERMCHAR_FLAG else None
            return NO_ERROR, *link.give(count, wanted)
        with self.lab.lock:
            self.instrument.report(QUERY_UNTERMINATED)
        time.sleep(max(0.0, deadline - time.monotonic()))
        return IO_TIMEOUT, 0, b""
