"""Byte links to instruments. Drivers see only `Link`, so any of them can be recorded."""

import select
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from echobench.instruments.errors import Glitch, Silence

MAX_LINE_BYTES = 16_384
SERIAL_WAIT_SECONDS = 0.02
RECONNECT_SECONDS = 0.3
"""What pyserial gives a server that takes one connection, to notice that the last has closed."""
_reopen_at: dict[str, float] = {}


class Link(Protocol):
    """Failures are raised as `Glitch`. Timeouts are in seconds of wall time."""

    def open(self) -> None:
        """Connect, or connect again and drop whatever is unread."""

    def write(self, data: bytes) -> None: ...

    def read(self, count: int | None, timeout: float) -> bytes:
        """Exactly `count` bytes or, for None, a line with its closing LF."""

    def close(self) -> None: ...


class VisaLink:
    """Any VISA resource, through the vendor's library if one is installed, else PyVISA-py."""

    def __init__(self, role: str, address: str, timeout: float) -> None:
        self._role, self._address, self._timeout = role, address, timeout
        self._resource: Any = None

    def open(self) -> None:
        import pyvisa

        # A late reply survives a clear on a raw socket, and would answer the next query.
        self.close()
        timeouts = dict.fromkeys(("open_timeout", "timeout"), round(self._timeout * 1000))
        try:
            manager: Any = pyvisa.ResourceManager()
            self._resource = manager.open_resource(self._address, read_termination="\n", **timeouts)
            self._reads_lines, self._allowed = True, self._timeout
            if self._resource.resource_class == "INSTR":
                self._clear()
            elif self._resource.visalib.library_path == "py":
                # PyVISA-py would take a sweep from its socket in 4 kB pieces, a wait for each.
                self._resource.visalib.sessions[self._resource.session].max_recv_size = 2**16
        except Exception as error:  # PyVISA-py raises a bare Exception when it cannot connect.
            raise Glitch(self._role, f"cannot open {self._address} ({_reason(error)})") from None

    def write(self, data: bytes) -> None:
        with self._failures():
            # VISA has one timeout for both directions, and the last read may have left it short.
            if self._allowed < self._timeout:
                self._allow(self._timeout)
            self._resource.write_raw(data)

    def read(self, count: int | None, timeout: float) -> bytes:
        from pyvisa.constants import ResourceAttribute

        by_line, data = count is None, b""
        with self._failures():
            if self._reads_lines != by_line:
                self._resource.set_visa_attribute(ResourceAttribute.termchar_enabled, by_line)
                self._reads_lines = by_line
            if self._allowed != timeout:
                self._allow(timeout)
            while len(data) < (1 if count is None else count):
                size = MAX_LINE_BYTES if count is None else count - len(data)
                # Past a HiSLIP reply's end PyVISA-py reads nothing, and PyVISA would ask for ever.
                piece = self._resource.read_bytes(size, size, break_on_termchar=True)
                if not piece:
                    raise TimeoutError
                data += piece
        return data

    def close(self) -> None:
        with suppress(Glitch), self._failures():
            self._resource.close()
        self._resource = None

    def _allow(self, seconds: float) -> None:
        self._resource.timeout = seconds * 1000
        self._allowed = seconds

    def _clear(self) -> None:
        """Free the instrument from a query that it still works on, where VISA can."""
        from pyvisa import VisaIOError, constants

        try:
            self._resource.clear()
        except VisaIOError as error:
            # PyVISA-py has no device clear for USB or for serial ports.
            if error.error_code != constants.VI_ERROR_NSUP_OPER:
                raise

    @contextmanager
    def _failures(self) -> Iterator[None]:
        from pyvisa.constants import VI_ERROR_TMO

        if self._resource is None:
            raise Glitch(self._role, f"not connected to {self._address}")
        try:
            yield
        except Exception as error:  # Each of PyVISA-py's protocols has exceptions of its own.
            if isinstance(error, TimeoutError) or getattr(error, "error_code", 0) == VI_ERROR_TMO:
                raise Silence(self._role, f"no answer from {self._address}") from None
            raise Glitch(self._role, f"no link to {self._address} ({_reason(error)})") from None


def _reason(error: BaseException) -> str:
    return str(error.__cause__ or error) or type(error).__name__


class SerialLink:
    """A serial port, or a pyserial URL such as socket://HOST:PORT.

    The port's timeout is set once. Changing it reconfigures the port, and on Windows some USB
    adapters then lose what they were sending.
    """

    def __init__(self, role: str, address: str, timeout: float, **options: Any) -> None:
        self._role, self._address = role, address
        self._is_socket = address.lower().startswith("socket://")
        wait = 0 if self._is_socket else SERIAL_WAIT_SECONDS
        self._options = {"timeout": wait, "write_timeout": timeout, "exclusive": True, **options}
        self._port: Any = None
        self._broken, self._unread = False, b""

    def open(self) -> None:
        import serial

        # A working port stays open, because opening one resets some controllers.
        if self._broken:
            self.close()
        if self._port is None:
            time.sleep(max(0, _reopen_at.pop(self._address, 0) - time.monotonic()))
            try:
                self._port = serial.serial_for_url(self._address, **self._options)
            except (OSError, ValueError) as error:
                raise Glitch(self._role, f"cannot open {self._address} ({error})") from None
        with self._failures():
            self._arrived()
        self._unread = b""

    def write(self, data: bytes) -> None:
        with self._failures():
            self._port.write(data)

    def read(self, count: int | None, timeout: float) -> bytes:
        # pyserial's own readline makes two system calls for each byte.
        deadline = time.monotonic() + timeout
        while not 0 < (end := count or self._unread.find(b"\n") + 1) <= len(self._unread):
            left = deadline - time.monotonic()
            if left <= 0 or len(self._unread) > (count or MAX_LINE_BYTES):
                raise Silence(self._role, f"no answer from {self._address}")
            with self._failures():
                self._unread += self._await_some(left)
        data, self._unread = self._unread[:end], self._unread[end:]
        return data

    def _await_some(self, seconds: float) -> bytes:
        """What has arrived, after a wait for its first byte. It may give up early, with none."""
        if self._is_socket:
            select.select([self._port], [], [], seconds)
            return self._arrived()
        return bytes(self._port.read(1)) + self._arrived()

    def _arrived(self) -> bytes:
        # A real port says how many bytes wait; a socket only says whether any do.
        return bytes(self._port.read(MAX_LINE_BYTES if self._is_socket else self._port.in_waiting))

    def close(self) -> None:
        with suppress(Glitch), self._failures():
            if self._is_socket:
                # pyserial would sleep even if nobody reconnects, and leave a reset socket open.
                self._port.is_open = False
                _reopen_at[self._address] = time.monotonic() + RECONNECT_SECONDS
                self._port._socket.close()
            else:
                self._port.close()
        self._port, self._broken = None, False

    @contextmanager
    def _failures(self) -> Iterator[None]:
        if self._port is None:
            raise Glitch(self._role, f"not connected to {self._address}")
        try:
            yield
        except OSError as error:
            self._broken = True
            raise Glitch(self._role, f"no link to {self._address} ({error})") from None
