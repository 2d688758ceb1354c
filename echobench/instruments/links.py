"""Byte links to instruments. Drivers see only `Link`, so any of them can be recorded."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from echobench.instruments.errors import Glitch, Silence

MAX_LINE_BYTES = 16_384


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
        self._role, self._address, self._open_timeout = role, address, timeout
        self._resource: Any = None
        self._mode: tuple[bool, float] | None = None

    def open(self) -> None:
        import pyvisa

        # A late reply survives a clear on a raw socket, and would answer the next query.
        self.close()
        try:
            self._resource = pyvisa.ResourceManager().open_resource(
                self._address, open_timeout=round(self._open_timeout * 1000), read_termination="\n"
            )
            if self._resource.resource_class == "INSTR":
                self._resource.clear()
            elif self._resource.visalib.library_path == "py":
                # PyVISA-py would take a sweep from its socket in 4 kB pieces, a wait for each.
                self._resource.visalib.sessions[self._resource.session].max_recv_size = 2**16
        except Exception as error:  # PyVISA-py raises a bare Exception when it cannot connect.
            raise Glitch(self._role, f"cannot open {self._address} ({error})") from None

    def write(self, data: bytes) -> None:
        with self._failures():
            self._resource.write_raw(data)

    def read(self, count: int | None, timeout: float) -> bytes:
        from pyvisa.constants import ResourceAttribute

        by_line = count is None
        with self._failures():
            if self._mode != (by_line, timeout):
                self._resource.set_visa_attribute(ResourceAttribute.termchar_enabled, by_line)
                self._resource.timeout = timeout * 1000
                self._mode = by_line, timeout
            size = MAX_LINE_BYTES if count is None else count
            return bytes(self._resource.read_bytes(size, size, break_on_termchar=by_line))

    def close(self) -> None:
        with suppress(Glitch), self._failures():
            self._resource.close()
        self._resource = self._mode = None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        from pyvisa import Error, VisaIOError, constants

        if self._resource is None:
            raise Glitch(self._role, f"not connected to {self._address}")
        try:
            yield
        except (Error, OSError) as error:
            if isinstance(error, VisaIOError) and error.error_code == constants.VI_ERROR_TMO:
                raise Silence(self._role, f"no answer from {self._address}") from None
            raise Glitch(self._role, f"no link to {self._address} ({error})") from None


class SerialLink:
    """A serial port, or a pyserial URL such as socket://HOST:PORT."""

    def __init__(self, role: str, address: str, timeout: float, **options: Any) -> None:
        self._role, self._address = role, address
        self._options = {"write_timeout": timeout, "exclusive": True, **options}
        self._port: Any = None
        self._broken, self._unread = False, b""

    def open(self) -> None:
        import serial

        # A working port stays open, because opening one resets some controllers.
        if self._broken:
            self.close()
        if self._port is None:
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
            with self._failures():
                if self._port.timeout != timeout:
                    self._port.timeout = timeout
                first = self._port.read(1) if time.monotonic() < deadline else b""
                if not first or len(self._unread) > (count or MAX_LINE_BYTES):
                    raise Silence(self._role, f"no answer from {self._address}")
                self._unread += first + self._arrived()
        data, self._unread = self._unread[:end], self._unread[end:]
        return data

    def _arrived(self) -> bytes:
        # A real port says how many bytes wait; a URL's only says whether any do.
        if "://" in self._address:
            self._port.timeout = 0
            return bytes(self._port.read(MAX_LINE_BYTES))
        return bytes(self._port.read(self._port.in_waiting))

    def close(self) -> None:
        # pyserial leaves a socket that was reset for the garbage collector to close.
        unclosed = warnings.catch_warnings(action="ignore", category=ResourceWarning)
        with suppress(Glitch), self._failures(), unclosed:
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
